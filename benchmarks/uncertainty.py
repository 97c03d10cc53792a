"""The tables of docs/benchmarks-uncertainty.md on calibration, sets and labels."""

from functools import partial

import numpy as np
import pandas as pd
from common import RESULTS, main, means, over, seeds, show
from sklearn.metrics import roc_auc_score

import bgat_pyro as bp
from bgat_pyro.benchmark.baselines import BASELINES, COLUMN_SCALED, Method
from bgat_pyro.benchmark.reproduce import METHODS, OURS, cached_dataset, compare
from bgat_pyro.benchmark.splits import split

CITATION = ("cora", "citeseer")


def five_of(method: Method, graph: bp.Graph, seed: int) -> np.ndarray:
    return np.mean([method(graph, seed + 1000 * member) for member in range(5)], axis=0)


def calibration() -> None:
    """Calibration error, log loss and Brier score at 5 and 20 labels per class, over 5 splits."""
    figures = ["calibration error", "log loss", "Brier score"]
    for kind, gat, names in (
        ("GAT", BASELINES["GAT"], (*CITATION, "dblp")),
        # Row-normalised, a GAT underfits Photo, and would be too easy to beat.
        ("GAT by column", COLUMN_SCALED["GAT"], ("amazon_photo",)),
    ):
        methods = {OURS: METHODS[OURS], kind: gat, f"Five of {kind}": partial(five_of, gat)}
        runs = pd.concat(compare(name, (5, 20), 5, methods, RESULTS) for name in names)
        show(means(runs, figures, ["dataset", "labels"], "method"), 3)


def covered(dataset: str, kind: str, seed: int) -> dict[str, float]:
    graph = cached_dataset(dataset)
    pools, test = split(graph, 20, seed)
    if kind == "split":
        # Half of each class's 20 labels fit the model, and the other half set its threshold.
        fitted, _ = split(graph, 10, seed)
        rows = np.flatnonzero((pools.labels >= 0) & (fitted.labels < 0))
        held_out = dict(zip(rows, graph.classes[graph.labels[rows]], strict=True))
        sets = bp.BGAT().fit(fitted, seed).prediction_sets(0.9, held_out)
    else:
        sets = bp.BGAT().fit(pools, seed).prediction_sets(0.9)
    hits = pd.Series(sets.to_numpy()[test, graph.labels[test]]).groupby(graph.labels[test]).mean()
    return {"coverage": hits.mean(), "size": sets.to_numpy()[test].sum(axis=1).mean()}


def sets() -> None:
    """90% class-conditional sets from 20 labels per class, over 10 splits."""
    runs = over(covered, dataset=CITATION, kind=("split", "cross-validated"), seed=seeds(10))
    show(runs.groupby(["dataset", "kind"])[["coverage", "size"]].agg(["mean", "sem"]), 3)


def unseen(hidden: str, seed: int) -> dict[str, float]:
    graph = cached_dataset("cora")
    visible, test = split(graph, 20, seed)
    classes = [4, 5, 6] if hidden == "the last" else np.random.default_rng(seed).permutation(7)[:3]
    novel = np.isin(graph.labels, classes)
    frame = bp.BGAT().fit(visible.keep_labels(~novel), seed).to_frame().iloc[test]
    return {name: roc_auc_score(novel[test], frame[name]) for name in ("novelty", "entropy")}


def novelty() -> None:
    """AUROC for three of Cora's classes that have no label, the others 20, over 10 splits."""
    runs = over(unseen, hidden=("random", "the last"), seed=seeds(10))
    show(means(runs, ["novelty", "entropy"], "hidden"), 3)


def flipped(dataset: str, seed: int) -> dict[str, float]:
    visible, _ = split(cached_dataset(dataset), 20, seed)
    generator, labelled = np.random.default_rng([seed, 1]), np.flatnonzero(visible.labels >= 0)
    rows = generator.choice(labelled, len(labelled) // 10, replace=False)
    shifts = generator.integers(1, visible.num_classes, len(rows))
    wrong = visible.classes[(visible.labels[rows] + shifts) % visible.num_classes]
    fit = bp.BGAT().fit(visible.with_labels(dict(zip(rows, wrong, strict=True))), seed)
    doubts = fit.doubted_labels()
    return {"AUC": roc_auc_score(doubts["id"].isin(rows), doubts["doubt"])}


def wrong_labels() -> None:
    """How well `doubted_labels` finds a flipped 10% of 20 labels per class, over 10 splits."""
    show(means(over(flipped, dataset=CITATION, seed=seeds(10)), "AUC", "dataset"), 3)


if __name__ == "__main__":
    main(calibration, sets, novelty, wrong_labels)
