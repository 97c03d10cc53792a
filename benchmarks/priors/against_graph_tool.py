"""The degree-corrected model against graph-tool's, neither given K, without 10% of the edges."""

import argparse
import json
import subprocess
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from graphs import real_graph
from sklearn.metrics import normalized_mutual_info_score, roc_auc_score

import bgat_pyro as bp
from bgat_pyro.comparison import HeldOut

PEER = Path(__file__).with_name("graph_tool_fit.py")
SCORED = 1000
"""Masked edges, and as many masked non-edges, at most."""

SHORT = bp.Gibbs(sweeps=40, warmup=20, chains=1)
OURS = {
    "assortative": (bp.DegreeCorrected("auto"), SHORT),
    "full B": (bp.DegreeCorrected("auto", assortative=False), SHORT),
}
Result = tuple[float, np.ndarray, np.ndarray]


def ours(prior: Any, engine: Any, graph: bp.Graph, pairs: np.ndarray, seed: int) -> Result:
    began = time.process_time()
    posterior = bp.fit_prior(prior, graph, engine, seed)
    blocks = posterior.memberships.argmax(1)
    return time.process_time() - began, blocks, posterior.edge_probabilities(pairs)


def theirs(python: str, graph: bp.Graph, pairs: np.ndarray, seed: int) -> Result:
    job = {"nodes": graph.num_nodes, "edges": graph.edges.tolist(), "pairs": pairs.tolist()}
    command, text = [python, "-W", "ignore", PEER], json.dumps(job | {"seed": seed})
    done = subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True)
    seconds, blocks, scores = json.loads(done.stdout)
    return seconds, np.array(blocks), np.array(scores)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", nargs="*", default=["football", "polblogs", "cora", "lastfm"])
    parser.add_argument("--python", default="/usr/bin/python3", help="one that has graph-tool")
    parser.add_argument("--seeds", type=int, default=3)
    options, rows = parser.parse_args(), []
    bp.fit_prior(bp.DegreeCorrected("auto"), real_graph("football"), SHORT)
    for name in options.graphs:
        graph = real_graph(name)
        for seed in range(100, 100 + options.seeds):
            generator = np.random.default_rng(seed)
            split = HeldOut.of(graph, 0.1, generator)
            sides = (np.flatnonzero(split.linked == linked) for linked in (True, False))
            chosen = np.concatenate([generator.permutation(side)[:SCORED] for side in sides])
            # graph-tool has no masked pairs, so both see the masked edges as absent.
            task = graph.with_edges(split.training.edges), split.pairs[chosen], seed
            runs = {tool: ours(*parts, *task) for tool, parts in OURS.items()}
            runs["graph-tool"] = theirs(options.python, *task)
            for tool, (seconds, blocks, scores) in runs.items():
                row = {"graph": name, "tool": tool, "seconds": seconds, "K": len(set(blocks))}
                row["NMI"] = normalized_mutual_info_score(graph.labels, blocks)
                areas = [roc_auc_score(split.linked[chosen], s) for s in np.atleast_2d(scores)]
                rows.append(row | {"AUC": max(areas)})
    print(pd.DataFrame(rows).groupby(["graph", "tool"], sort=False).mean().round(3).to_string())


if __name__ == "__main__":
    main()
