"""Problems on which one part must carry the answer, and labels or columns that mislead."""

import numpy as np
import pandas as pd
from common import main, means, over, seeds, show
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import average_precision_score
from suite import data_folder, load, score, with_budget, with_counts

import bgat_pyro as bp


def measured(model: bp.BGAT, graph: bp.Graph, budget: str, seed: int) -> float:
    visible, test = with_budget(graph, budget, seed)
    return score(model.fit(visible, seed).probabilities[test], graph.labels[test])


def by_prior(dataset: str, prior: str, seed: int) -> dict[str, float]:
    graph = load(dataset)
    visible, test = with_budget(graph, "5", seed)
    guesses = bp.BGAT(prior, experts=["prior"]).fit(visible, seed).probabilities.argmax(axis=1)
    return {"accuracy": 100 * (guesses == graph.labels)[test].mean()}


def prior_alone() -> None:
    """Accuracy of each block model as the only expert, at 5 labels per class, over 5 splits."""
    names = ("airports_europe", "amherst_year", "polblogs", "football")
    runs = over(by_prior, dataset=names, prior=("mmsbm", "degree-corrected"), seed=seeds(5))
    show(means(runs, "accuracy", "dataset", "prior"))


def partners(seed: int) -> dict[str, float]:
    visible, test = with_counts(graph := load("twitch"), (95, 5), seed)
    table = pd.read_csv(data_folder() / "twitch" / "nodes.csv", dtype={"id": str}).set_index("id")
    table, known = table.loc[graph.ids].drop(columns="partner"), visible.labels >= 0
    forest = RandomForestClassifier(random_state=seed).fit(table[known], graph.labels[known])
    found = {
        "BGAT()": bp.BGAT().fit(visible, seed).probabilities,
        "random forest": forest.predict_proba(table),
    }
    return {
        name: 100 * average_precision_score(graph.labels[test], p[test, 1])
        for name, p in found.items()
    }


def useless_column(seed: int) -> dict[str, float]:
    graph = bp.read_graph(
        data_folder() / "school_gexf" / "sp_data_school_day_1_g.gexf", label="classname"
    )
    plain = bp.Graph(graph.edges, None, graph.labels, weights=graph.weights)
    return {
        "with gender": measured(bp.BGAT(), graph, "1", seed),
        "without": measured(bp.BGAT(), plain, "1", seed),
    }


def chain(seed: int) -> dict[str, float]:
    rows = np.arange(5000)
    graph = bp.Graph(np.column_stack([rows[:-1], rows[1:]]), None, rows // 1250)
    return {"accuracy": measured(bp.BGAT(), graph, "20", seed)}


def lone_label(seed: int) -> dict[str, float]:
    graph, rare = load("cora"), seed % 7
    visible, test = with_counts(graph, tuple(1 if k == rare else 10 for k in range(7)), seed)
    guesses = bp.BGAT().fit(visible, seed).probabilities.argmax(axis=1)[test]
    return {"recall of that class": 100 * (guesses == rare)[graph.labels[test] == rare].mean()}


def awkward() -> None:
    """Rare partners on Twitch, a useless column, a long chain, and a class with one label."""
    for measure, count in ((partners, 10), (useless_column, 10), (chain, 3), (lone_label, 7)):
        show(
            over(measure, seed=seeds(count)).drop(columns="seed").mean().to_frame(measure.__name__)
        )


if __name__ == "__main__":
    main(prior_alone, awkward)
