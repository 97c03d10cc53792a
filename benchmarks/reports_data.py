"""Real surveys and simulated reporters, as graphs of reports."""

import numpy as np
import pandas as pd
from suite import data_folder

import bgat_pyro as bp

OBSERVED = ["bk_fraternity", "bk_office", "highschool2013"]
LEFT_OUT = ["celegans", "karnataka1", "krackhardt_advice"]


def survey(name: str, layers: list[int] | None = None) -> bp.Graph:
    """Return some layers of a file of reports, by default all."""
    data = np.load(data_folder() / "reports" / f"{name}_reports.npz")
    names, directed = data["layer_names"], bool(data["directed"])
    layers = list(range(len(names))) if layers is None else layers
    frame = pd.DataFrame({key: data[key] for key in ("source", "target", "reporter", "value")})
    frame = frame.assign(layer=names[data["layer"]])[np.isin(data["layer"], layers)]
    asked = {}
    for layer in layers:
        mask = data["mask"][layer]
        nodes = np.flatnonzero(mask.any(1))
        # A few masks lack a pair or two of the nodes that they cover.
        whole = mask.sum() >= 0.99 * len(nodes) * (len(nodes) - 1)
        asked[names[layer]] = nodes if whole else np.argwhere(mask)
    return bp.Graph(bp.Reports(frame, asked, directed), ids=range(data["n"]))


def task(name: str) -> tuple[bp.Graph, np.ndarray, np.ndarray]:
    """Return the reports to fit, the pairs to score, and which of those are ties.

    Without an independent observation, a relation's last layer is predicted by up to three before.
    """
    data = np.load(data_folder() / "reports" / f"{name}_reports.npz")
    ties = np.zeros((data["n"], data["n"]), bool)
    if name in OBSERVED:
        graph, value = survey(name), data["gold_value"]
        strong = value > (np.median(value) if name.startswith("bk") else 0)
        ties[data["gold_source"][strong], data["gold_target"][strong]] = True
        seen = np.triu(np.outer(data["gold_nodes"], data["gold_nodes"]), 1)
    else:
        *layers, held = np.flatnonzero(data["layer_relation"] == 0).tolist()
        graph, rows, seen = survey(name, layers[-3:]), data["layer"] == held, data["mask"][held]
        ties[data["source"][rows], data["target"][rows]] = True
    pairs = np.argwhere(seen)
    pairs = pairs[graph.reports.count(*pairs.T)[1] > 0]
    return graph, pairs, ties[tuple(pairs.T)]


def simulated(
    truth: bp.Graph, hit: np.ndarray, false: np.ndarray, generator: np.random.Generator
) -> pd.DataFrame:
    """Return a layer for each hit rate, with `false` random pairs for each true edge."""
    layers = []
    for layer, (rate, noise) in enumerate(zip(hit, false, strict=True)):
        found = truth.edges[generator.random(truth.num_edges) < rate]
        made_up = generator.integers(truth.num_nodes, size=(int(noise * truth.num_edges), 2))
        rows = pd.DataFrame(np.vstack([found, made_up]), columns=["source", "target"])
        layers.append(rows.assign(layer=layer))
    return pd.concat(layers, ignore_index=True)
