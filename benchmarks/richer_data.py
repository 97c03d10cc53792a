"""Weights, direction, types, text by meaning, and new nodes. See docs/benchmarks-data.md."""

import time
import warnings

import numpy as np
import pandas as pd
from common import main, means, over, seeds, show
from hard_cases import measured
from kinds import fitted
from suite import data_folder, load, score, with_budget

import bgat_pyro as bp

WITH_ATTRIBUTES = {
    "fly_larva+direction+weights": {"5": 5, "50%": 3},
    "treebank+direction": {"50%": 2},
    "school+weights": {"1": 20},
    "yelp_types+types": {"5": 5},
}


def attributes() -> None:
    """Accuracy with a graph's direction, weights or types, and without."""
    rows = {}
    for name, budgets in WITH_ATTRIBUTES.items():
        for budget, count in budgets.items():
            both = name, name.split("+")[0]
            runs = [
                over(fitted, dataset=[each], budget=[budget], seed=seeds(count)) for each in both
            ]
            rows[name, budget] = [count, *(each["score"].mean() for each in runs)]
    show(pd.DataFrame(rows, ["splits", "with", "without"]).T)


def meaningless(dataset: str, seed: int) -> dict[str, float]:
    plain, generator = load(dataset), np.random.default_rng(seed)
    flipped = np.where(
        generator.random((plain.num_edges, 1)) < 0.5, plain.edges, plain.edges[:, ::-1]
    )
    noisy = bp.Graph(
        flipped,
        plain.features,
        plain.labels,
        directed=True,
        weights=generator.lognormal(size=plain.num_edges),
        edge_types=generator.integers(3, size=plain.num_edges),
    )
    return {
        name: measured(bp.BGAT(), each, "5", seed)
        for name, each in (("without", plain), ("with", noisy))
    }


def noise() -> None:
    """Random weights, directions and types all at once, at 5 labels per class, over 5 splits."""
    runs = over(meaningless, dataset=("cora", "airports_usa", "school"), seed=seeds(5))
    show(means(runs, ["with", "without"], "dataset"))


def worded(dataset: str, meaning: bool, seed: int) -> dict[str, float]:
    folder = data_folder() / dataset
    graph = bp.read_graph(
        folder / "edges.csv", folder / "nodes.csv", "label", text_model=meaning or None
    )
    return {"accuracy": measured(bp.BGAT(), graph, "5", seed)}


def text() -> None:
    """Word counts against the default text model, at 5 labels per class, over 5 splits."""
    runs = over(
        worded, dataset=("m10_titles", "cora_abstracts"), meaning=(False, True), seed=seeds(5)
    )
    show(means(runs, "accuracy", "dataset", "meaning"))


def withheld(dataset: str, seed: int) -> dict[str, float]:
    graph = load(dataset)
    visible, test = with_budget(graph, "20", seed)
    new = np.random.default_rng(seed).choice(test, graph.num_nodes // 5, replace=False)
    old, place = np.setdiff1d(np.arange(graph.num_nodes), new), np.full(graph.num_nodes, -1)
    place[old] = np.arange(len(old))
    ends, features = place[graph.edges], None if graph.features is None else graph.features[old]
    earlier = bp.Graph(
        ends[(ends >= 0).all(axis=1)], features, visible.labels[old], ids=old, classes=graph.classes
    )
    fit, clock = bp.BGAT().fit(earlier, seed), [time.process_time()]
    with warnings.catch_warnings(record=True, action="always") as warned:
        predicted = fit.predict(visible).filter(regex="^p_").to_numpy()
    clock.append(time.process_time())
    refitted = bp.BGAT().fit(visible, seed).probabilities
    return {
        "predict": score(predicted[new], graph.labels[new]),
        "refit": score(refitted[new], graph.labels[new]),
        "% of a refit's time": 100 * (clock[1] - clock[0]) / (time.process_time() - clock[1]),
        "% warned": 100.0 * bool(warned),
    }


def new_nodes() -> None:
    """A fifth of the nodes withheld with their edges, at 20 labels per class, over 3 splits."""
    runs = over(withheld, dataset=("cora", "amazon_photo", "lastfm", "county"), seed=seeds(3))
    show(runs.drop(columns="seed").groupby("dataset", sort=False).mean())


if __name__ == "__main__":
    main(attributes, noise, text, new_nodes)
