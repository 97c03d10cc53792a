"""Fit graph-tool's block model to the job on standard input. It runs in graph-tool's Python."""

import json
import sys
import time

import graph_tool.all as gt
import numpy as np

job = json.load(sys.stdin)
gt.seed_rng(job["seed"])
np.random.seed(job["seed"])  # noqa: NPY002 (graph-tool draws from NumPy's global generator)
graph = gt.Graph(directed=False)
graph.add_vertex(job["nodes"])
graph.add_edge_list(job["edges"])
began = time.process_time()
state = gt.minimize_blockmodel_dl(graph)
seconds = time.process_time() - began
scores = [
    state.get_edges_prob([pair], entropy_args={"partition_dl": False}) for pair in job["pairs"]
]
# The partition's own expected edges often rank pairs better, so both scores are offered.
blocks, between = state.get_blocks().a, state.get_matrix().toarray()
occupied, blocks = np.unique(blocks, return_inverse=True)
between = between[np.ix_(occupied, occupied)] + 0.5
weights = (graph.get_total_degrees(graph.get_vertices()) + 0.5) / between.sum(1)[blocks]
i, j = np.transpose(job["pairs"])
expected = weights[i] * weights[j] * between[blocks[i], blocks[j]]
json.dump([seconds, blocks.tolist(), [scores, expected.tolist()]], sys.stdout)
