"""Everything that a fit answers, as plain arrays, through public names alone.

Run with a release's own code, this file saves that release's fixtures: ``answers.py FOLDER``.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyro
import torch

import bgat_pyro as bp


def answers(fit):
    frame, doubts, missing = fit.to_frame(), fit.doubted_labels(), fit.missing_edges(20)
    prior, first = fit.posterior.prior, fit.graph.ids[0]
    draw = {name: torch.tensor(value[0, 0]) for name, value in fit.posterior.draws.samples.items()}
    trace = pyro.poutine.trace(pyro.condition(prior.model, draw)).get_trace(fit.graph)
    found = {f"frame {name}": frame[name].to_numpy() for name in frame.select_dtypes(float)}
    found |= {
        "label": frame["label"].to_numpy(str),
        "probabilities": fit.probabilities,
        "raw_probabilities": fit.raw_probabilities,
        "p_real": fit.observed_edges()["p_real"].to_numpy(),
        "missing pairs": missing[["source", "target"]].to_numpy(str),
        "p_missing": missing["p_missing"].to_numpy(),
        "doubted ids": doubts["id"].to_numpy(str),
        "doubt": doubts["doubt"].to_numpy(),
        "suggested": np.array(fit.suggest_labels(4), str),
        "attention": fit.attention(first)["attention"].to_numpy(),
        "trust": np.array([fit.trust.own_share, fit.trust.reach, *fit.trust.views.values()]),
        "memberships": fit.posterior.memberships,
        "edge_probabilities": fit.posterior.edge_probabilities(),
        "log prior density": trace.log_prob_sum().numpy(),
    }
    counts = np.zeros((fit.graph.num_nodes,) * 2, np.int16)
    for drawn in fit.sample_graphs(200, seed=3):
        counts[tuple(drawn.edges.T)] += 1
    return found | {"times drawn": counts}


def later_answers(fit):
    """What only a fit of format 2 or later can answer without being fitted again."""
    old = fit.graph
    grown = bp.Graph(
        np.vstack([old.edges, [[0, 48], [3, 48]]]),
        np.vstack([old.features, old.features[:1]]),
        ids=[*old.ids, "new"],
        directed=old.directed,
        weights=None if old.weights is None else np.append(old.weights, [1, 1]),
        edge_types=None if old.edge_types is None else [*old.edge_types, *old.edge_types[:2]],
    )
    return {
        "predicted": fit.predict(grown).filter(regex="^p_").to_numpy(),
        "experts": fit.experts["weight"].to_numpy(),
        "shares": fit.class_shares()["share"].to_numpy(),
    }


def fits():
    generator = np.random.default_rng(0)
    classes = np.arange(48) % 3
    linked = generator.random((48, 48)) < np.where(classes[:, None] == classes, 0.2, 0.03)
    features = generator.normal(size=(48, 12)) + 1.5 * np.eye(3, 12)[classes]
    labels = [["ash", "elm", "oak"][k] if row < 12 else None for row, k in enumerate(classes)]
    parts = {"features": features.astype(np.float32), "labels": labels}
    parts["ids"] = [f"n{row}" for row in range(48)]
    graph = bp.Graph(np.argwhere(linked), **parts)
    yield "default", bp.BGAT().fit(graph, seed=1)
    yield "paper", bp.BGAT.paper().fit(graph, seed=1)
    directed = bp.Graph(np.argwhere(linked), **parts, directed=True)
    yield "directed", bp.BGAT(prior="directed").fit(directed, seed=1)
    chains = bp.NUTS(chains=2, warmup=30, draws=10)
    yield "mcmc", replace(bp.BGAT(), prior="degree-corrected", inference=chains).fit(graph, seed=1)
    if bp.__version__ != "0.1.0":
        edges = np.argwhere(np.triu(linked | linked.T, 1))
        inside = classes[edges[:, 0]] == classes[edges[:, 1]]
        marks = {"weights": 1.0 + 5 * inside, "edge_types": np.where(inside, "kin", "trade")}
        model = bp.BGAT(inference=bp.Gibbs(10, chains=2), class_shares={"ash": 0.3, "elm": 0.3})
        yield "marked", model.fit(bp.Graph(edges, **parts, **marks), seed=1)


if __name__ == "__main__":
    for name, fit in fits():
        fit.save(Path(sys.argv[1]) / f"{name}.bgat")
        found = answers(fit) | ({} if bp.__version__ == "0.1.0" else later_answers(fit))
        np.savez_compressed(Path(sys.argv[1]) / f"{name}.npz", **found)
