"""Cross-validation on the user's own labels."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.special import softmax
from scipy.stats import binomtest
from sklearn.metrics import average_precision_score, roc_auc_score

from bgat_pyro.checks.simple_models import Method, label_propagation, logistic_regression, plain_gat
from bgat_pyro.frames import row_frame
from bgat_pyro.graph import Graph, rows_of
from bgat_pyro.inference.config import Config
from bgat_pyro.inference.fitting import check_fittable, fit_model
from bgat_pyro.inference.isolation import usual_torch
from bgat_pyro.inference.pipeline import preprocess_for
from bgat_pyro.inference.preprocessing import Preprocessed
from bgat_pyro.inference.state import FitRecord
from bgat_pyro.models.experts.labels import FOLDS
from bgat_pyro.models.networks.usual_inputs import column_scaled
from bgat_pyro.models.settings import check_count, check_graph


@dataclass(frozen=True, repr=False, eq=False)
class Validation:
    """The result of `cross_validate`. It describes your labels, which other nodes may be unlike.

    Attributes
    ----------
    summary
        Each method's ``accuracy``, between ``low`` and ``high``, a 95% Wilson interval. The folds
        share labels, so the interval is somewhat narrow.
    predictions
        Each held-out node's ``id`` and ``given_label``, with BGAT's ``label`` and ``confidence``.
    classes
        For each class, its number of held-out ``labels``, BGAT's ``precision`` and ``recall``, and
        how well its probability ranks the nodes: ``roc_auc`` and ``average_precision``.
    """

    summary: pd.DataFrame
    predictions: pd.DataFrame
    classes: pd.DataFrame

    def __repr__(self) -> str:
        return self.summary.to_string(float_format="{:.1%}".format)


@usual_torch()
def cross_validate(
    model: Config, graph: Graph, folds: int = 5, seed: int = 0, *, asked: Iterable[Any] = ()
) -> Validation:
    """Hide each part of the labels in turn, and score `model` beside three simple methods.

    Whatever depends on the labels' classes is refitted in each fold, and the rest is shared. A
    class's only label is never hidden, nor scored. The folds are joblib tasks, so
    ``joblib.parallel_config`` spreads them. The labels of nodes that were `asked` (see `Fit.asked`)
    are learnt from and not scored, since they are no sample.
    """
    check_graph(graph)
    rows = rows_of(graph.ids, list(asked))
    methods = {"BGAT": refitting(model, graph, seed, rows), **_cheap_methods(graph)}
    methods["plain GAT"] = partial(plain_gat, prepare=column_scaled)
    found = {name: out_of_fold(method, graph, folds, seed) for name, method in methods.items()}
    return _scored(graph, found["BGAT"][0], {name: each[1] for name, each in found.items()}, rows)


@usual_torch()
def validate_stack(fit: FitRecord) -> Validation:
    """Score the held-out logits that a guided fit already has, beside the cheap simple methods.

    That takes no further fit. It leaves out the network, which helps only with many labels.
    """
    graph, state = fit.graph, fit.state
    _check_two_classes(graph)
    found = {
        name: out_of_fold(method, graph, FOLDS, fit.seed)
        for name, method in _cheap_methods(graph).items()
    }
    rows, labelled = found["label propagation"][0], np.flatnonzero(graph.labels >= 0)
    sampled = graph.labels[np.setdiff1d(labelled, state.asked)]
    sizes = np.bincount(sampled, minlength=graph.num_classes).clip(0.5)
    ours = softmax(state.held_out + np.log(sizes), axis=1)[np.searchsorted(labelled, rows)]
    others = {name: each[1] for name, each in found.items()}
    return _scored(graph, rows, {"BGAT": ours, **others}, state.asked)


def refitting(model: Config, graph: Graph, seed: int, asked: np.ndarray | None = None) -> Method:
    """Return `model` as a method for subsets of this graph's labels, preprocessed once."""
    if not isinstance(model, Config):
        raise TypeError(f"model must be a BGAT, not {type(model).__name__}")
    _check_two_classes(graph)
    check_count("seed", seed, least=0)
    check_fittable(model, graph)
    return partial(_refitted, model, preprocess_for(model, graph, seed), asked)


def _refitted(
    model: Config, preprocessed: Preprocessed, asked: np.ndarray | None, graph: Graph, seed: int
) -> np.ndarray:
    fit = fit_model(model, graph, seed, preprocessed=preprocessed, asked=asked)
    return fit.state.probabilities[:, : graph.num_classes]


def _check_two_classes(graph: Graph) -> None:
    if len(np.unique(graph.labels[graph.labels >= 0])) < max(graph.num_classes, 2):
        raise ValueError("cross-validation needs labels of every class, and of at least two")


def _cheap_methods(graph: Graph) -> dict[str, Callable[[Graph, int], np.ndarray]]:
    methods = {} if graph.features is None else {"features only": logistic_regression}
    return methods | {"label propagation": label_propagation}


def _scored(
    graph: Graph, rows: np.ndarray, found: dict[str, np.ndarray], asked: np.ndarray
) -> Validation:
    if (kept := ~np.isin(rows, asked)).any():
        rows, found = rows[kept], {name: each[kept] for name, each in found.items()}
    given, ours, summary = graph.labels[rows], found["BGAT"], {}
    for name, probabilities in found.items():
        test = binomtest(int((probabilities.argmax(axis=1) == given).sum()), len(rows))
        summary[name] = test.statistic, *test.proportion_ci(method="wilson")
    predictions = {"given_label": graph.classes[given], "label": graph.classes[ours.argmax(axis=1)]}
    return Validation(
        pd.DataFrame.from_dict(summary, "index", columns=["accuracy", "low", "high"]),
        row_frame(graph, rows, predictions | {"confidence": ours.max(axis=1)}),
        pd.DataFrame(
            [_class_scores(given, ours, k) for k in range(graph.num_classes)], graph.classes
        ),
    )


def _class_scores(given: np.ndarray, probabilities: np.ndarray, index: int) -> dict[str, float]:
    member, called = given == index, probabilities.argmax(axis=1) == index
    rankable = 0 < member.sum() < len(member)
    return {
        "labels": int(member.sum()),
        "precision": member[called].mean() if called.any() else np.nan,
        "recall": called[member].mean() if member.any() else np.nan,
        "roc_auc": roc_auc_score(member, probabilities[:, index]) if rankable else np.nan,
        "average_precision": average_precision_score(member, probabilities[:, index])
        if rankable
        else np.nan,
    }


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
