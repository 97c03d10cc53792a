"""The graphs, label budgets and score that the accuracy and uncertainty benchmarks share."""

import os
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.metrics import roc_auc_score

import bgat_pyro as bp
from bgat_pyro.benchmark.splits import split
from bgat_pyro.inference.fitting import fit_model
from bgat_pyro.inference.pipeline import preprocess_for
from bgat_pyro.inference.preprocessing import Preprocessed

KINDS_TUNED = (
    *("airports_europe", "airports_usa", "amherst_gender", "amherst_year", "chameleon", "county"),
    *("dblp_bipartite", "fly_larva", "minesweeper", "school", "treebank", "yelp_types"),
)
KINDS_KEPT_APART = ("actor", "lastfm", "reddit", "tolokers")
KINDS = (*KINDS_TUNED, *KINDS_KEPT_APART)
TUNED = (*KINDS_TUNED, "cora", "citeseer", "dblp", "amazon_photo", "flickr", "texas", "facebook")
KEPT_APART = (*KINDS_KEPT_APART, "coauthor_cs", "wisconsin")
SMALL = (
    *("airports_europe", "airports_usa", "amherst_gender", "amherst_year", "chameleon", "county"),
    *("fly_larva", "school", "yelp_types", "cora", "citeseer", "texas"),
)
"""The tuning graphs of under 4,000 nodes."""
BUDGETS = {"5": 5, "20": 5, "10%": 3, "50%": 3}
"""Labels per class, or a share of each class, and the number of splits at each."""


def data_folder() -> Path:
    """Return the folder of real graphs."""
    return Path(os.environ["BGAT_PYRO_DATA"])


@lru_cache(maxsize=4)
def load(name: str) -> bp.Graph:
    """Return a graph, plain unless its name goes on: ``"fly_larva+direction+weights"``."""
    name, *extras = name.split("+")
    if name == "twitch":
        folder = data_folder() / "twitch"
        return bp.read_graph(folder / "edges.csv", folder / "nodes.csv", "partner")
    if name not in KINDS:
        return bp.load_dataset(name)
    arrays = np.load(data_folder() / "kinds" / f"{name}.npz")

    def matrix(prefix: str) -> sp.csr_array:
        parts = tuple(arrays[f"{prefix}_{part}"] for part in ("data", "indices", "indptr"))
        return sp.csr_array(parts, shape=arrays[f"{prefix}_shape"])

    links = matrix("adj").tocoo()
    given = {"weights": links.data} if "weights" in extras else {}
    if "types" in extras:
        given["edge_types"] = arrays["edge_type"]
    return bp.Graph(
        np.column_stack(links.coords),
        matrix("attr") if "attr_data" in arrays else None,
        arrays["labels"],
        directed="direction" in extras,
        **given,
    )


def split_by_share(graph: bp.Graph, share: float, seed: int) -> tuple[bp.Graph, np.ndarray]:
    """Return the graph with a `share` of each class visible (at least one), and all other rows."""
    order = np.random.default_rng(seed).permutation(graph.num_nodes)
    members = [order[graph.labels[order] == index] for index in range(graph.num_classes)]
    visible = np.concatenate([rows[: max(1, round(share * len(rows)))] for rows in members])
    return graph.keep_labels(visible), np.setdiff1d(np.concatenate(members), visible)


def with_budget(graph: bp.Graph, budget: str, seed: int) -> tuple[bp.Graph, np.ndarray]:
    """Return the graph with only the budget's labels, and the rows to test on."""
    if budget.endswith("%"):
        return split_by_share(graph, float(budget[:-1]) / 100, seed)
    return split(graph, int(budget), seed)


def with_counts(graph: bp.Graph, counts: tuple[int, ...], seed: int) -> tuple[bp.Graph, np.ndarray]:
    """Keep so many labels of each class, and return the other labelled rows too."""
    order = np.random.default_rng(seed).permutation(graph.num_nodes)
    rows = np.concatenate([order[graph.labels[order] == k][:n] for k, n in enumerate(counts)])
    return graph.keep_labels(rows), np.setdiff1d(np.flatnonzero(graph.labels >= 0), rows)


@lru_cache(maxsize=len(SMALL))
def preprocessed(name: str) -> Preprocessed:
    """Reconstruct a graph once for all its splits. That stage sees no node's class."""
    return preprocess_for(bp.BGAT(), with_budget(load(name), "5", 0)[0], 0)


def fit_on(name: str, visible: bp.Graph, seed: int, asked: Any = (), **settings: Any) -> bp.Fit:
    """Return ``BGAT(**settings).fit(visible, seed, asked=asked)``, from `preprocessed`."""
    model, rows = bp.BGAT(**settings), np.array(asked, np.int64)
    made = fit_model(model, visible, seed, preprocessed=preprocessed(name), asked=rows)
    return bp.Fit(model, made.graph, seed, made.state)


def score(probabilities: np.ndarray, classes: np.ndarray) -> float:
    """Return the accuracy or, with two classes, the ROC area, in %."""
    if probabilities.shape[1] == 2:
        return 100 * roc_auc_score(classes, probabilities[:, 1])
    return 100 * float((probabilities.argmax(axis=1) == classes).mean())
