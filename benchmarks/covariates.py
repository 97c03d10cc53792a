"""The figures of docs/covariates.md. Real graphs come from the folder in ``BGAT_PYRO_DATA``."""

import os
import time
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
from common import main, means, over, seeds, show
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import normalized_mutual_info_score

import bgat_pyro as bp

WIDTH = 3.29
"""Of a normal's 90% interval, in standard deviations."""


def drawn(log_odds: np.ndarray, generator: np.random.Generator) -> bp.Graph:
    links = np.triu(generator.random(log_odds.shape) < expit(log_odds))
    return bp.Graph(np.argwhere(links), ids=range(len(links)))


def against_regression(nodes: int, seed: int) -> dict[str, float]:
    generator = np.random.default_rng(seed)
    kind, age = generator.integers(3, size=nodes), generator.uniform(0, 10, nodes)
    km = abs(np.subtract.outer(*[age + generator.normal(0, 2, nodes)] * 2))
    columns = [kind[:, None] == kind, abs(age[:, None] - age), km]
    graph = drawn(np.log(20 / nodes) + columns[0] - 0.2 * columns[1] - 0.1 * km, generator)
    terms = {"kind": bp.same(kind), "age": bp.difference(age), "km": km}
    effects = bp.fit_prior(bp.Covariates(terms), graph, seed=seed).effects()

    upper, linked = np.triu_indices(nodes, 1), np.zeros((nodes, nodes))
    linked[tuple(graph.edges.T)] = 1
    table = np.column_stack([*(column[upper] for column in columns), np.ones(len(upper[0]))])
    peer = LogisticRegression(C=1e9, fit_intercept=False, solver="newton-cholesky", tol=1e-9)
    chance = peer.fit(table, linked[upper]).predict_proba(table)[:, 1]
    errors = np.sqrt(np.linalg.inv((table.T * chance * (1 - chance)) @ table).diagonal())
    ratios = (effects["high"] - effects["low"]) / WIDTH / errors
    return {
        "largest gap in means": abs(effects["mean"] - peer.coef_[0]).max(),
        "least ratio of errors": ratios.min(),
        "greatest ratio of errors": ratios.max(),
    }


def regression() -> None:
    """Without a base, against scikit-learn's logistic regression on every pair."""
    runs = over(against_regression, nodes=[100, 600], seed=seeds(3))
    worst = dict(zip(runs.columns[-3:], ["max", "min", "max"], strict=True))
    show(runs.groupby("nodes").agg(worst), 3)


def confounded(base: str, seed: int) -> dict[str, float]:
    generator = np.random.default_rng(seed)
    group, pull = np.arange(90) % 3, generator.normal(0, 0.4, 90)
    kind = np.where(generator.random(90) < 0.6, group, generator.integers(3, size=90))
    odds = 2.5 * (group[:, None] == group) + 0.8 * (kind[:, None] == kind) + pull[:, None] + pull
    prior = bp.Covariates(
        {"kind": bp.same(kind)}, None if base == "none" else bp.DegreeCorrected(3)
    )
    effect = bp.fit_prior(prior, drawn(odds - 3.7, generator), seed=seed).effects().loc["kind"]
    return {"mean": effect["mean"], "covered": float(effect["low"] < 0.8 < effect["high"])}


def coverage() -> None:
    """A true effect of 0.8, for a trait that follows three unknown communities."""
    runs = over(confounded, base=["degree-corrected", "none"], seed=seeds(20))
    show(means(runs, ["mean", "covered"], "base"), 2)


def school_effect(given: str, seed: int) -> dict[str, float]:
    path = Path(os.environ["BGAT_PYRO_DATA"]) / "school_gexf" / "sp_data_school_day_1_g.gexf"
    contacts = nx.read_gexf(path)
    contacts.remove_nodes_from(
        [n for n, name in contacts.nodes("classname") if name[0] not in "45"]
    )
    contacts.remove_edges_from([(a, b) for a, b, s in contacts.edges(data="duration") if s < 120])
    terms = {"gender": bp.same(dict(contacts.nodes("gender")))}
    if given == "true classes":
        terms["class"] = bp.same(dict(contacts.nodes("classname")))
    base = {"true classes": bp.DegreeCorrected(1), "4 communities": bp.DegreeCorrected(4)}
    graph = bp.Graph(contacts, weights=False)
    posterior = bp.fit_prior(bp.Covariates(terms, base.get(given)), graph, seed=seed)
    return posterior.effects().loc["gender"].to_dict()


def school() -> None:
    """The same-gender effect in grades 4 and 5, on contacts of 120 s or more."""
    runs = over(school_effect, given=["nothing", "true classes"], seed=seeds(1))
    runs = pd.concat([runs, over(school_effect, given=["4 communities"], seed=seeds(3))])
    show(runs.set_index(["given", "seed"])[["mean", "low", "high"]], 2)


def topic_agreement(name: str, features: bool, seed: int) -> dict[str, float]:
    graph = bp.load_dataset(name)
    prior, known = bp.DegreeCorrected(graph.num_classes, features=features), graph.labels >= 0
    found = bp.fit_prior(prior, graph.keep_labels([]), seed=seed).memberships.argmax(1)
    return {"nmi": normalized_mutual_info_score(graph.labels[known], found[known])}


def features() -> None:
    """NMI between the communities, found without labels, and the papers' topics."""
    runs = over(topic_agreement, name=["cora", "citeseer"], features=[False], seed=seeds(1))
    more = over(topic_agreement, name=["cora", "citeseer"], features=[True], seed=seeds(2))
    show(pd.concat([runs, more]).set_index(["name", "features", "seed"])[["nmi"]], 3)


def seconds(nodes: int) -> dict[str, float]:
    ends = np.random.default_rng(0).integers(nodes, size=(12 * nodes, 2))
    kept = (np.diff(ends)[:, 0] % 4 == 0) | (np.arange(len(ends)) % 4 == 0)
    graph, base = bp.Graph(ends[kept], ids=range(nodes)), bp.DegreeCorrected(2)
    spent = {}
    covariates = bp.Covariates({"kind": bp.same(np.arange(nodes) % 4)}, base)
    for name, prior in {"base": base, "covariates": covariates}.items():
        bp.fit_prior(prior, graph, bp.SVI(1, 1)).predictive_check(2)  # Loads the compiled code.
        began = time.process_time()
        posterior = bp.fit_prior(prior, graph, bp.SVI(50, 5))
        fitted = time.process_time()
        posterior.predictive_check(3)
        spent |= {f"{name}: fit": fitted - began, f"{name}: check": time.process_time() - fitted}
    return spent | {"edges": graph.num_edges}


def cost() -> None:
    """CPU seconds for 50 steps, and for a check of 3 graphs, beside those of the base alone."""
    show(over(seconds, nodes=[4_000, 40_000]).set_index("nodes"), 2)


if __name__ == "__main__":
    main(regression, coverage, school, features, cost)
