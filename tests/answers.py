"""Everything that a fit answers, as plain arrays, through release 0.1.0's public names alone.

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


if __name__ == "__main__":
    for name, fit in fits():
        fit.save(Path(sys.argv[1]) / f"{name}.bgat")
        np.savez_compressed(Path(sys.argv[1]) / f"{name}.npz", **answers(fit))
