"""Whether variances, yields and warnings are true, and what the labelling loop gains."""

import numpy as np
from common import main, means, over, seeds, show
from suite import SMALL, fit_on, load, with_budget, with_counts

import bgat_pyro as bp
from bgat_pyro.benchmark.scores import scores

SOURCES = ["from_parameters", "from_graph", "from_weights"]
LOOPED = (
    *("cora", "citeseer", "airports_usa", "amherst_year", "chameleon", "county", "fly_larva"),
    "yelp_types",
)


def across_label_sets(dataset: str, budget: str) -> dict[str, float]:
    fits = [fit_on(dataset, with_budget(load(dataset), budget, seed)[0], seed) for seed in seeds(4)]
    return {
        "reported": np.mean([fit.to_frame()[SOURCES].sum(axis=1).mean() for fit in fits]),
        "real": np.var([fit.probabilities for fit in fits], axis=0, ddof=1).sum(axis=1).mean(),
    }


def variance() -> None:
    """The variance that a fit reports, beside that of its probabilities over 4 real label sets."""
    runs = over(across_label_sets, dataset=("cora", "airports_usa"), budget=("5", "20"))
    show(means(runs, ["reported", "real"], "dataset", "budget"), 3)


def changed(dataset: str) -> dict[str, float]:
    visible, _ = with_budget(load(dataset), "5", 100)
    first, second = (fit_on(dataset, visible, seed).probabilities.argmax(1) for seed in (0, 1))
    return {"changed": 100 * (first != second).mean()}


def reordered(dataset: str) -> dict[str, float]:
    visible, _ = with_budget(load(dataset), "5", 100)
    order = np.random.default_rng(0).permutation(visible.num_nodes)
    features = None if visible.features is None else visible.features[order]
    shuffled = bp.Graph(order.argsort()[visible.edges], features, visible.labels[order])
    first = fit_on(dataset, visible, 0).probabilities.argmax(1)[order]
    return {"changed": 100 * (first != bp.BGAT().fit(shuffled).probabilities.argmax(1)).mean()}


def steadiness() -> None:
    """Labels, in %, that a new seed changes, and a new order of the nodes, at 5 per class."""
    show(over(changed, dataset=SMALL).set_index("dataset"))
    show(over(reordered, dataset=("cora", "airports_usa")).set_index("dataset"))


def without_a_class(dataset: str, seed: int) -> dict[str, float]:
    graph = load(dataset)
    counts = tuple(10 * (k != seed % graph.num_classes) for k in range(graph.num_classes))
    fit = fit_on(dataset, with_counts(graph, counts, seed)[0], seed)
    return {"noticed": float("nodes_fit_no_class" in fit.diagnose(finish=False).names)}


def new_class() -> None:
    """How often a class without labels is noticed, the others having 10, over 5 splits."""
    runs = over(without_a_class, dataset=("cora", "citeseer", "amherst_year"), seed=seeds(5))
    show(means(runs, "noticed", "dataset"), 2)


def hunted(start: str, seed: int) -> dict[str, float]:
    graph, found = load("twitch"), {}
    partner, truth = graph.classes[1], graph.labels == 1
    shares = {partner: truth.mean()} if start == "15 + 15, share given" else None
    visible = with_counts(graph, (15, 15), seed)[0]
    if start == "200 at random":
        visible = graph.keep_labels(np.random.default_rng(seed).permutation(graph.num_nodes)[:200])
    fit = fit_on("twitch", visible, seed, class_shares=shares)
    found["flagged over true"] = (fit.probabilities.argmax(1) == 1).sum() / truth.sum()
    asked = graph.ids.get_indexer(fit.ranking(partner)["id"][:100])
    visible = graph.keep_labels(np.append(np.flatnonzero(visible.labels >= 0), asked))
    left = fit_on("twitch", visible, seed, asked, class_shares=shares).ranking(partner)
    found["expected over left"] = left["probability"].sum() / truth[visible.labels < 0].sum()
    return found | {"precision of the first 100": truth[asked].mean()}


def rare_class() -> None:
    """Twitch partners, before and after reviewing the ranking's first 100, over 4 splits."""
    runs = over(hunted, start=("200 at random", "15 + 15", "15 + 15, share given"), seed=seeds(4))
    show(runs.drop(columns="seed").groupby("start", sort=False).agg(["mean", "min", "max"]), 2)


def grown(dataset: str, order: str, seed: int) -> dict[str, float]:
    """From 2 labels per class, add batches of as many."""
    graph, found = load(dataset), {}
    visible, batch = with_budget(graph, "2", seed)[0], max(2 * graph.num_classes, 8)
    given, asked = np.flatnonzero(visible.labels >= 0), []
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(graph.labels >= 0))
    rows = rows[~np.isin(rows, given)]
    if order == "degree":
        degrees = np.bincount(graph.edges.ravel(), minlength=graph.num_nodes)
        rows = rows[np.argsort(-degrees[rows], kind="stable")]
    for batches in {"suggested": (0, 1, 2), "degree": (2,), "random": (2, 4)}[order]:
        asked = asked if order == "suggested" else rows[: batches * batch]
        fit = fit_on(dataset, graph.keep_labels([*given, *asked]), seed, asked)
        test = (fit.graph.labels < 0) & (graph.labels >= 0)
        found[f"{batches} batches"] = scores(fit.probabilities[test], graph.labels[test])[
            "accuracy"
        ]
        if order == "suggested":
            asked = [*asked, *graph.ids.get_indexer(fit.suggest_labels(batch))]
    return found


def loop() -> None:
    """Accuracy after labelling in suggested, random and degree order, over 2 splits."""
    runs = over(grown, dataset=LOOPED, order=("suggested", "random", "degree"), seed=seeds(2))
    show(means(runs, ["2 batches", "4 batches"], "dataset", "order"))


if __name__ == "__main__":
    main(variance, steadiness, new_class, rare_class, loop)
