"""Draw graph-tool's partitions of the graph on standard input. It runs in graph-tool's Python."""

import json
import sys

import graph_tool.all as gt
import numpy as np

job = json.load(sys.stdin)
gt.seed_rng(job["seed"])
np.random.seed(job["seed"])  # noqa: NPY002 (graph-tool draws from NumPy's global generator)
graph = gt.Graph(job["nodes"], directed=False)
graph.add_edge_list(job["edges"])
# One start often ends far from the best partition.
starts = (gt.minimize_blockmodel_dl(graph) for _ in range(5))
state, partitions = min(starts, key=lambda each: each.entropy()), []
for _ in range(20):
    state.mcmc_sweep(niter=5)
    partitions.append(state.get_blocks().a.tolist())
json.dump(partitions, sys.stdout)
