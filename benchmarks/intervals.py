"""Whether variances, intervals and warnings are true. See docs/benchmarks-uncertainty.md."""

import numpy as np
import pandas as pd
import scipy.sparse as sp
from common import main, means, over, seeds, show
from hard_cases import twitch, with_counts
from suite import load, with_budget

import bgat_pyro as bp

COVERED = (
    *("cora", "citeseer", "airports_europe", "airports_usa", "amherst_year", "chameleon"),
    *("county", "fly_larva", "polblogs", "yelp_types"),
)
WARNINGS = {"labels_unlike_other_nodes", "nodes_fit_no_class"}
SOURCES = ["from_parameters", "from_graph", "from_weights"]


def across_label_sets(dataset: str, budget: str) -> dict[str, float]:
    fits = [bp.BGAT().fit(with_budget(load(dataset), budget, seed)[0], seed) for seed in seeds(6)]
    return {
        "reported": np.mean([fit.to_frame()[SOURCES].sum(axis=1).mean() for fit in fits]),
        "across label sets": np.var([fit.probabilities for fit in fits], axis=0, ddof=1)
        .sum(axis=1)
        .mean(),
    }


def variance() -> None:
    """The variance that a fit reports, beside that of its probabilities over 6 real label sets."""
    runs = over(
        across_label_sets,
        dataset=("cora", "citeseer", "airports_usa", "yelp_types"),
        budget=("1", "5", "20"),
    )
    show(means(runs, ["reported", "across label sets"], "dataset", "budget"), 3)


def judged(fit: bp.Fit, graph: bp.Graph) -> dict[str, float]:
    """Score a fit's 90% intervals against the truth, on the nodes whose class is known."""
    known = graph.labels >= 0
    hidden = known & (fit.graph.labels < 0)
    guesses = fit.graph.classes[fit.probabilities.argmax(axis=1)]
    right, estimate = (
        (guesses == graph.classes[graph.labels])[hidden].mean(),
        fit.estimated_accuracy(),
    )
    found = {
        "accuracy covered": float(estimate["low"] <= right <= estimate["high"]),
        "accuracy width": estimate["high"] - estimate["low"],
        "warned": float(bool(WARNINGS & set(fit.diagnose().names))),
    }
    if fit.graph.num_classes < graph.num_classes:
        return found
    shares, truth = fit.class_shares(), np.bincount(graph.labels[known]) / known.sum()
    return found | {
        "shares covered": ((shares["low"] <= truth) & (truth <= shares["high"])).mean(),
        "shares width": (shares["high"] - shares["low"]).mean(),
    }


def known_part(name: str) -> bp.Graph:
    """Return a graph whose nodes of unknown class are a kind of their own, not classified."""
    graph = load(name)
    return bp.Graph(
        graph.edges,
        graph.features,
        graph.labels,
        node_types=np.where(graph.labels < 0, "other", "known"),
    )


def random_labels(dataset: str, budget: str, seed: int) -> dict[str, float]:
    graph = known_part(dataset)
    return judged(bp.BGAT().fit(with_budget(graph, budget, seed)[0], seed), graph)


def coverage() -> None:
    """90% intervals and false alarms, with random labels of every class: 10 graphs, 10 splits."""
    runs = pd.concat(
        over(random_labels, dataset=COVERED, budget=[budget], seed=seeds(count))
        for budget, count in (("5", 10), ("20", 5), ("10%", 3))
    )
    show(runs.drop(columns=["dataset", "seed"]).groupby("budget", sort=False).mean(), 2)


def from_one_region(graph: bp.Graph, seed: int) -> bp.Fit:
    """Label each class's 10 nodes that are fewest hops from a random node."""
    generator = np.random.default_rng(seed)
    links = sp.csr_array((np.ones(graph.num_edges), tuple(graph.edges.T)), (graph.num_nodes,) * 2)
    component = sp.csgraph.connected_components(links, directed=False)[1]
    root = generator.choice(np.flatnonzero(component == np.bincount(component).argmax()))
    order = sp.csgraph.breadth_first_order(links, root, directed=False, return_predecessors=False)
    rows = [order[graph.labels[order] == k][:10] for k in range(graph.num_classes)]
    return bp.BGAT().fit(graph.keep_labels(np.concatenate(rows)), seed)


def without_a_class(graph: bp.Graph, seed: int) -> bp.Fit:
    """Give 10 labels to every class but a random one."""
    counts = tuple(10 * (k != seed % graph.num_classes) for k in range(graph.num_classes))
    return bp.BGAT().fit(with_counts(graph, counts, seed)[0], seed)


def after_suggestions(graph: bp.Graph, seed: int) -> bp.Fit:
    """Start from 2 labels per class, and add three rounds of 10 suggested ones."""
    fit = bp.BGAT().fit(with_budget(graph, "2", seed)[0], seed)
    for _ in range(3):
        fit = fit.refit({row: graph.classes[graph.labels[row]] for row in fit.suggest_labels(10)})
    return fit


WAYS = {way.__name__: way for way in (from_one_region, without_a_class, after_suggestions)}


def biased_labels(dataset: str, way: str, seed: int) -> dict[str, float]:
    found = judged(WAYS[way](graph := known_part(dataset), seed), graph)
    return found | {"either": max(found["accuracy covered"], found["warned"])}


def bias() -> None:
    """Labels that are no random sample: 3 graphs, 5 splits."""
    runs = over(
        biased_labels, dataset=("cora", "citeseer", "amherst_year"), way=list(WAYS), seed=seeds(5)
    )
    show(means(runs, ["accuracy covered", "warned", "either"], "way"), 2)


def flagged(given: str, seed: int) -> dict[str, float]:
    graph = twitch()
    partners = int((graph.labels == 1).sum())
    shares = None if given == "inferred" else {graph.classes[1]: partners / graph.num_nodes}
    visible, _ = with_counts(graph, (0 if given == "positives only" else 15, 15), seed)
    fit = bp.BGAT(class_shares=shares).fit(visible, seed)
    top = fit.ranking(graph.classes[1]).head(100)
    return {
        "flagged over true": (fit.to_frame()["label"] == graph.classes[1]).sum() / partners,
        "precision of the top 100": graph.labels[graph.ids.get_indexer(top["id"])].mean(),
        "expected": top["expected_precision"].iloc[-1],
    }


def rare_class() -> None:
    """Twitch partners from 15 + 15 labels, or from the 15 positives alone, over 10 splits."""
    runs = over(flagged, given=("inferred", "given", "positives only"), seed=seeds(10))
    show(runs.drop(columns="seed").groupby("given", sort=False).agg(["mean", "min", "max"]), 2)


if __name__ == "__main__":
    main(variance, coverage, bias, rare_class)
