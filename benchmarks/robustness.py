"""The tables of docs/benchmarks-doubts.md."""

import json
import os
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from common import main, means, over, seeds, show
from sklearn.metrics import roc_auc_score

import bgat_pyro as bp
from bgat_pyro.benchmark.baselines import BASELINES
from bgat_pyro.benchmark.reproduce import OURS, cached_dataset
from bgat_pyro.benchmark.scores import scores
from bgat_pyro.benchmark.simulation import corrupted
from bgat_pyro.benchmark.splits import split
from bgat_pyro.models.priors.pairs import among
from bgat_pyro.readers.matrices import read_npz

JACCARD = "Jaccard GCN"


def metattack(name: str, share: float) -> tuple[bp.Graph, bp.Graph, dict[str, list[int]]]:
    """Return Pro-GNN's clean graph, its attacked graph and its split."""
    folder = Path(os.environ["BGAT_PYRO_DATA"]) / f"prognn_{name}"
    whole = read_npz(folder / f"{name}.npz")
    links = sp.csr_array((np.ones(whole.num_edges), whole.edges.T), (whole.num_nodes,) * 2)
    component = sp.csgraph.connected_components(links, directed=False)[1]
    kept = np.flatnonzero(component == np.bincount(component).argmax())
    features = None if whole.features is None else whole.features[kept]
    graphs = [links[kept][:, kept]] * 2
    if share:
        graphs[1] = sp.load_npz(folder / f"{name}_meta_adj_{share}.npz")
    clean, attacked = (bp.Graph(edges, features, whole.labels[kept]) for edges in graphs)
    return clean, attacked, json.loads((folder / f"{name}_prognn_splits.json").read_text())


def jaccard_pruned(graph: bp.Graph) -> bp.Graph:
    """Drop the edges whose ends' words have a Jaccard similarity under 0.01, after Wu et al."""
    first, second = ((graph.features != 0)[ends] for ends in graph.edges.T)
    shared, either = (first * second).sum(axis=1), (first + second).sum(axis=1)
    return graph.with_edges(graph.edges[shared >= 0.01 * either])


def judged(method: str, clean: bp.Graph, visible: bp.Graph, test: np.ndarray, seed: int) -> dict:
    """Score a method's classes and, if it is ours, its view of the edges."""
    if method == JACCARD:
        method, visible = "GCN", jaccard_pruned(visible)
    if method != OURS:
        return scores(BASELINES[method](visible, seed)[test], clean.labels[test])
    fit = bp.BGAT().fit(visible, seed)
    p_real = fit.observed_edges()["p_real"]
    real = among(visible.edges, clean.edges, clean.num_nodes)
    found = {"share real": real.mean(), "mean p_real": p_real.mean()}
    if 0.1 < real.mean() < 1:
        found["p_real AUC"] = roc_auc_score(real, p_real)
    found["confidence"] = fit.probabilities[test].max(axis=1).mean()
    return scores(fit.probabilities[test], clean.labels[test]) | found


def attacked(dataset: str, changed: float, seed: int, method: str) -> dict[str, float]:
    clean, graph, rows = metattack(dataset, changed)
    return judged(method, clean, graph.keep_labels(rows["idx_train"]), rows["idx_test"], seed)


def attack() -> None:
    """Pro-GNN's Metattack graphs, with their training labels only, over 5 seeds."""
    for names, rivals in ((["cora", "citeseer"], ["GAT", JACCARD]), (["polblogs"], ["GAT"])):
        runs = over(
            attacked, dataset=names, changed=(0, 0.1, 0.25), seed=seeds(5), method=[OURS, *rivals]
        )
        show(means(runs, "accuracy", ["dataset", "changed"], "method"))
        show(
            means(
                runs,
                ["p_real AUC", "mean p_real", "share real", "confidence"],
                ["dataset", "changed"],
            ),
            3,
        )


CORRUPTIONS = {"as many added": (1, 0), "half deleted": (0, 0.5), "all replaced": (1, 1)}


def randomised(dataset: str, edges: str, seed: int, method: str) -> dict[str, float]:
    clean = cached_dataset(dataset)
    visible, test = split(corrupted(clean, *CORRUPTIONS[edges], seed), 5, seed)
    return judged(method, clean, visible, test, seed)


def corruption() -> None:
    """Random changes to the edges at 5 labels per class, over 5 splits."""
    methods = [OURS, "GAT", JACCARD, "Logistic regression"]
    names = ("cora", "citeseer")
    runs = over(randomised, dataset=names, edges=list(CORRUPTIONS), seed=seeds(5), method=methods)
    show(means(runs, "accuracy", ["dataset", "edges"], "method"))
    show(means(runs, ["p_real AUC", "mean p_real", "share real"], ["dataset", "edges"]), 3)


if __name__ == "__main__":
    main(attack, corruption)
