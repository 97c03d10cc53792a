"""Whether removing what an explanation names moves a prediction more than removing as much else."""

import numpy as np
import scipy.sparse as sp
from common import main, means, over, seeds, show
from suite import load, with_budget

import bgat_pyro as bp

NODES, NAMED = 6, 2
LEAST_DEGREE = 5


def log_odds(probabilities: np.ndarray, row: int, pair: np.ndarray) -> float:
    return float(np.subtract(*np.log(probabilities[row, pair])))


def without(fit: bp.Fit, kind: str, row: int, taken: np.ndarray) -> np.ndarray:
    """Return the probabilities without some labels, some of a node's edges, or its words."""
    graph = fit.graph
    if kind == "labels":
        return fit.refit(dict.fromkeys(taken)).probabilities
    if kind == "neighbours":
        cut = (graph.edges == row).any(axis=1) & np.isin(graph.edges, taken).any(axis=1)
        changed = graph.with_edges(graph.edges[~cut])
    else:
        features = sp.lil_array(graph.features)
        features[np.ix_(surroundings(graph, row), taken)] = 0
        changed = bp.Graph(graph.edges, features.tocsr(), graph.labels)
    return fit.predict(changed).filter(regex="^p_").to_numpy()


def surroundings(graph: bp.Graph, row: int) -> np.ndarray:
    return np.unique(graph.edges[(graph.edges == row).any(axis=1)])


def removed(dataset: str, seed: int) -> dict[str, float]:
    graph, test = with_budget(load(dataset), "5", seed)
    fit, generator, found = bp.BGAT().fit(graph, seed), np.random.default_rng(seed), {}
    linked = test[np.bincount(graph.edges.ravel(), minlength=graph.num_nodes)[test] >= LEAST_DEGREE]
    for row in generator.choice(linked, NODES, replace=False):
        why, pair = fit.explain(row, top=20), np.argsort(-fit.probabilities[row])[:2]
        near = surroundings(graph, row)
        choices = {
            "labels": (why.labels["id"], np.flatnonzero(graph.labels >= 0)),
            "neighbours": (why.neighbours["id"], near[near != row]),
            "columns": (why.columns["column"], np.unique(graph.features[near].indices)),
        }
        for kind, (named, others) in choices.items():
            for how, taken in (
                ("named", named[:NAMED].to_numpy()),
                ("random", generator.choice(others, NAMED, False)),
            ):
                fall = log_odds(fit.probabilities, row, pair) - log_odds(
                    without(fit, kind, row, taken), row, pair
                )
                found[f"{kind}, {how}"] = found.get(f"{kind}, {how}", 0) + fall / NODES
    return found


def removal() -> None:
    """The mean fall in a label's log odds without two things, for 12 nodes of degree 5 or more."""
    runs = over(removed, dataset=["cora"], seed=seeds(2))
    show(means(runs, list(runs.columns[2:]), "dataset").T, 2)


if __name__ == "__main__":
    main(removal)
