"""Run graph-tool's MeasuredBlockState on the job on standard input, in graph-tool's Python."""

import json
import sys

import graph_tool.all as gt
import numpy as np

WARMUP, SWEEPS = 300, 1000

job = json.load(sys.stdin)
gt.seed_rng(job["seed"])
np.random.seed(job["seed"])  # noqa: NPY002 (graph-tool draws from NumPy's global generator)
rows = np.array(job["rows"])
usual = np.bincount(rows[:, 3]).argmax()
measured, start = (gt.Graph(job["nodes"], directed=job["directed"]) for _ in range(2))
yes, chances = measured.new_ep("int"), measured.new_ep("int")
measured.add_edge_list(rows[(rows[:, 2] > 0) | (rows[:, 3] != usual)], eprops=[yes, chances])
start.add_edge_list(rows[rows[:, 2] > 0, :2])
state = gt.MeasuredBlockState(
    measured, chances, yes, n_default=int(usual), x_default=0, state_args={"g": start}
)
marginal = None
for sweep in range(WARMUP + SWEEPS):
    state.mcmc_sweep(niter=1)
    if sweep >= WARMUP:
        marginal = state.collect_marginal(marginal)
json.dump(marginal.get_edges([marginal.ep.eprob]).tolist(), sys.stdout)
