"""Cross-validation on the user's own labels."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.stats import binomtest

from bgat_pyro.benchmark.baselines import BASELINES, COLUMN_SCALED, Method, bgat_method
from bgat_pyro.graph import Graph
from bgat_pyro.models.settings import check_count

if TYPE_CHECKING:
    from bgat_pyro.bgat import BGAT


@dataclass(frozen=True, repr=False, eq=False)
class Validation:
    """The result of `cross_validate`.

    Attributes
    ----------
    summary
        Each method's ``accuracy``, between ``low`` and ``high``, a 95% Wilson interval. The folds
        share labels, so the interval is somewhat narrow.
    predictions
        Each held-out node's ``id`` and ``given_label``, with BGAT's ``label`` and ``confidence``.
    """

    summary: pd.DataFrame
    predictions: pd.DataFrame

    def __repr__(self) -> str:
        return self.summary.to_string(float_format="{:.1%}".format)


def cross_validate(model: BGAT, graph: Graph, folds: int = 5, seed: int = 0) -> Validation:
    """Hide each part of the labels in turn, and score `model`, features only and a plain GAT.

    Every stage is refitted in each fold. A class's only label is never hidden, nor scored. The
    folds are joblib tasks, so ``joblib.parallel_config`` spreads them.
    """
    methods = {"BGAT": bgat_method(model), "features only": BASELINES["Logistic regression"]}
    methods["plain GAT"] = COLUMN_SCALED["GAT"]
    if graph.features is None:
        del methods["features only"]
    found = {name: out_of_fold(method, graph, folds, seed) for name, method in methods.items()}
    rows, ours = found["BGAT"]
    given, summary = graph.labels[rows], {}
    for name, (_, probabilities) in found.items():
        test = binomtest(int((probabilities.argmax(axis=1) == given).sum()), len(rows))
        summary[name] = test.statistic, *test.proportion_ci(method="wilson")
    predictions = {
        "id": graph.ids[rows],
        "given_label": graph.classes[given],
        "label": graph.classes[ours.argmax(axis=1)],
        "confidence": ours.max(axis=1),
    }
    table = pd.DataFrame.from_dict(summary, "index", columns=["accuracy", "low", "high"])
    return Validation(table, pd.DataFrame(predictions))


def out_of_fold(
    method: Method, graph: Graph, folds: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows that can be held out, and each one's probabilities while it is."""
    check_count("folds", folds, least=2)
    labelled = np.flatnonzero(graph.labels >= 0)
    sizes = np.bincount(graph.labels[labelled])
    rows = labelled[sizes[graph.labels[labelled]] > 1]
    if not len(rows):
        raise ValueError("cross-validation needs at least 2 labels in some class")
    # Dealing each class round the folds leaves it a label in every one.
    fold_of = np.empty(len(rows), int)
    order = np.lexsort([np.random.default_rng(seed).permutation(len(rows)), graph.labels[rows]])
    fold_of[order] = np.arange(len(rows)) % folds
    parts = [fold_of == fold for fold in range(min(folds, len(rows)))]
    tasks = (delayed(_predict_hidden)(method, graph, rows[part], seed) for part in parts)
    probabilities = np.empty((len(rows), graph.num_classes))
    for part, found in zip(parts, Parallel(max_nbytes=None)(tasks), strict=True):
        probabilities[part] = found
    return rows, probabilities


def _predict_hidden(method: Method, graph: Graph, hidden: np.ndarray, seed: int) -> np.ndarray:
    return method(graph.keep_labels(np.setdiff1d(np.arange(graph.num_nodes), hidden)), seed)[hidden]
