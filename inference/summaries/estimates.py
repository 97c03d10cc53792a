"""Figures about all nodes together, with intervals from joint draws of their classes."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from bgat_pyro.graph import positions
from bgat_pyro.inference.state import FitRecord
from bgat_pyro.inference.summaries.joint_draws import JointDraws
from bgat_pyro.models.inputs.nodes import classified_nodes
from bgat_pyro.models.settings import check_count, check_positive

_DRAWS = 400
# Intervals come from an even sample of the nodes, with at most this many nodes × classes.
_CELLS = 20_000
_ASKED_DISCOUNT = 0.5


def open_rows(fit: FitRecord) -> np.ndarray:
    """Return the rows that are classified and have no label."""
    return np.flatnonzero((fit.graph.labels < 0) & classified_nodes(fit.graph))


def sample_labels(fit: FitRecord, n: int, seed: int) -> np.ndarray:
    """See `Fit.sample_labels`."""
    check_count("n", n, least=0)
    check_count("seed", seed, least=0)
    rows, drawn = open_rows(fit), np.tile(fit.graph.labels, (n, 1))
    for number, classes in enumerate(_joint(fit, rows)(n, seed) if len(rows) else []):
        drawn[number, rows] = classes
    return drawn


def class_shares(fit: FitRecord, level: float) -> pd.DataFrame:
    """See `Fit.class_shares`."""
    graph, rows = fit.graph, open_rows(fit)
    given = np.bincount(graph.labels[graph.labels >= 0], minlength=graph.num_classes)
    expected = fit.state.probabilities[rows].sum(axis=0)
    gaps = np.zeros((1, graph.num_classes))
    if len(rows):
        some = _thinned(fit, rows)
        counts = [
            np.bincount(each, minlength=graph.num_classes)
            for each in _joint(fit, some)(_DRAWS, fit.seed)
        ]
        gaps = (counts - fit.state.probabilities[some].sum(axis=0)) * len(rows) / len(some)
    total = given.sum() + len(rows)
    low, high = (given + (expected + _around_zero(gaps, level)).clip(0, len(rows))) / total
    return pd.DataFrame(
        {"share": (given + expected) / total, "low": low, "high": high}, graph.classes
    )


def estimated_accuracy(fit: FitRecord, level: float) -> pd.Series:
    """See `Fit.estimated_accuracy`."""
    if not len(rows := open_rows(fit)):
        raise ValueError("every node has a label, so there is no accuracy to estimate")
    some = _thinned(fit, rows)
    chances = fit.state.probabilities[some]
    guesses, expected = chances.argmax(axis=1), fit.state.probabilities[rows].max(axis=1).mean()
    right = np.array([(each == guesses).mean() for each in _joint(fit, some)(_DRAWS, fit.seed)])
    low, high = (expected + _around_zero(right - chances.max(axis=1).mean(), level)).clip(0, 1)
    return pd.Series({"accuracy": expected, "low": low, "high": high})


def ranking(fit: FitRecord, name: Any) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Return the open rows by their probability of a class, and the columns of `Fit.ranking`."""
    classes, rows = fit.graph.classes.tolist(), open_rows(fit)
    if (index := positions(fit.graph.classes, [name])[0]) < 0:
        raise ValueError(
            f"no class is called {name!r}: choose from {', '.join(map(repr, classes))}"
        )
    chances = fit.state.probabilities[:, index]
    rows = rows[np.argsort(-chances[rows], kind="stable")]
    found = chances[rows].cumsum()
    return rows, {
        "probability": chances[rows],
        "expected_precision": found / np.arange(1, len(rows) + 1),
        "expected_recall": found / max(chances[rows].sum(), 1e-300),
    }


def _joint(fit: FitRecord, rows: np.ndarray) -> JointDraws:
    state = fit.state
    # Asked labels come from the top of a list or from a boundary, and say less of the whole.
    labelled = fit.graph.labels >= 0
    labels = labelled.sum() - _ASKED_DISCOUNT * labelled[state.asked].sum()
    return JointDraws(
        state.probabilities[rows],
        state.marginals.kept[:, rows],
        float(labels),
        fit.model.class_shares is not None,
    )


def _thinned(fit: FitRecord, rows: np.ndarray) -> np.ndarray:
    most = max(_CELLS // fit.graph.num_classes, 1000)
    return (
        rows
        if len(rows) <= most
        else np.random.default_rng(fit.seed).choice(rows, most, replace=False)
    )


def _around_zero(gaps: np.ndarray, level: float) -> np.ndarray:
    """Return the central interval of `gaps` from a mean, widened to hold it if they are skewed."""
    check_positive("level", level, below=1)
    low, high = np.quantile(gaps, [(1 - level) / 2, (1 + level) / 2], axis=0)
    return np.stack([np.minimum(low, 0), np.maximum(high, 0)])
