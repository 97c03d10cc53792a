"""Fit graph-tool's block model to the job on standard input. It runs in graph-tool's Python."""

import json
import sys
import time

import graph_tool
import graph_tool.inference
import numpy as np

job = json.load(sys.stdin)
graph_tool.seed_rng(job["seed"])
np.random.seed(job["seed"])  # noqa: NPY002 (graph-tool draws from NumPy's global generator)
graph = graph_tool.Graph(directed=False)
graph.add_vertex(job["nodes"])
graph.add_edge_list(job["edges"])
began = time.process_time()
state = graph_tool.inference.minimize_blockmodel_dl(
    graph,
    state_args={"deg_corr": job["corrected"]},
    multilevel_mcmc_args={"B_min": job["blocks"], "B_max": job["blocks"]},
)
json.dump([time.process_time() - began, state.get_blocks().a.tolist()], sys.stdout)
