"""Conformal prediction sets."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bgat_pyro.checks.validation import out_of_fold, refitting
from bgat_pyro.graph import positions, rows_of
from bgat_pyro.inference.state import FitRecord
from bgat_pyro.models.experts.labels import FOLDS
from bgat_pyro.models.inputs.nodes import classified_nodes
from bgat_pyro.models.settings import check_positive

# Keeps rounding from moving a product such as 0.9 × 10 past a whole number.
_SLACK = 1e-9


def threshold(true_probabilities: np.ndarray, coverage: float) -> float:
    """Return the level that a new node's true class reaches with probability `coverage`."""
    rank = math.ceil(coverage * (len(true_probabilities) + 1) - _SLACK)
    return float(np.sort(true_probabilities)[-rank])


def prediction_sets(
    fit: FitRecord, coverage: float, held_out: Mapping[Any, Any] | None, by_class: bool
) -> pd.DataFrame:
    """See `Fit.prediction_sets`."""
    check_positive("coverage", coverage, below=1)
    if held_out is not None and not hasattr(held_out, "items"):
        raise TypeError(f"held_out must map ids to classes, not be {type(held_out).__name__}")
    graph = fit.graph
    probabilities = np.where(classified_nodes(graph)[:, None], fit.state.probabilities, np.nan)
    needed = math.ceil(coverage / (1 - coverage) - _SLACK)
    if held_out is None:
        classes = graph.labels[graph.labels >= 0]
        _check_enough(
            fit, classes[np.bincount(classes)[classes] > 1], coverage, needed, by_class, ""
        )
        method = refitting(fit.model, graph, fit.seed, fit.state.asked)
        rows, scores = out_of_fold(method, graph, FOLDS, fit.seed)
        classes = graph.labels[rows]
    else:
        rows, classes = _read_held_out(fit, dict(held_out.items()))
        _check_enough(fit, classes, coverage, needed, by_class, " held-out")
        scores = probabilities[rows]
    true = scores[np.arange(len(rows)), classes]
    levels = [
        threshold(true[classes == index] if by_class else true, coverage)
        for index in range(graph.num_classes)
    ]
    return pd.DataFrame(probabilities >= levels, index=graph.ids, columns=graph.classes)


def _read_held_out(fit: FitRecord, held_out: dict[Any, Any]) -> tuple[np.ndarray, np.ndarray]:
    ids, names = list(held_out), list(held_out.values())
    rows = rows_of(fit.graph.ids, ids)
    classes = positions(fit.graph.classes, names)
    if (seen := fit.graph.labels[rows] >= 0).any():
        raise ValueError(f"node {ids[seen.argmax()]!r} is not held out: the fit saw its label")
    if (classes < 0).any():
        at = classes.argmin()
        raise ValueError(
            f"node {ids[at]!r} has the label {names[at]!r}, not one of the fit's classes"
        )
    return rows, classes


def _check_enough(
    fit: FitRecord, classes: np.ndarray, coverage: float, needed: int, by_class: bool, kind: str
) -> None:
    sizes = np.bincount(classes, minlength=fit.graph.num_classes)
    wanted = f"{100 * coverage:g}% coverage needs at least {needed}{kind} labels"
    if by_class and sizes.min() < needed:
        name = fit.graph.classes.tolist()[sizes.argmin()]
        raise ValueError(
            f"{wanted} in each class, and {name!r} has {sizes.min()} to check against: add labels, "
            "lower the coverage, or pass by_class=False"
        )
    if sizes.sum() < needed:
        raise ValueError(f"{wanted}, and there are {sizes.sum()} to check against")
