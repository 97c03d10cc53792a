"""The smallest effective sample size for each second of CPU, warm-up included, on one model."""

import argparse
import json
import subprocess
import time
from pathlib import Path
from typing import Any

import numpy as np
from graphs import real_graph

import bgat_pyro as bp
from bgat_pyro.checks.engine_checks import mixing_statistics
from bgat_pyro.inference.engines.alignment import align_draws
from bgat_pyro.models.protocols import Draws

FIXED = bp.MMSBM(communities=2, concentration=0.2, off_diagonal=1e-4)
SEED = 100
Run = tuple[float, dict[str, np.ndarray]]


def ours(prior: bp.MMSBM, graph: bp.Graph, engine: Any) -> Run:
    began = time.process_time()
    samples = bp.fit_prior(prior, graph, engine, SEED).draws.samples
    return time.process_time() - began, samples


def peer(python: str, script: str, graph: bp.Graph, chains: int) -> Run:
    job = {"nodes": graph.num_nodes, "edges": graph.edges.tolist(), "seed": SEED, "chains": chains}
    job |= {"communities": 2, "alpha": FIXED.concentration, "delta": FIXED.off_diagonal}
    command, text = [python, Path(__file__).with_name(script)], json.dumps(job)
    done = subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True)
    seconds, runs = zip(*json.loads(done.stdout), strict=True)
    draws = Draws({name: np.float32([run[name] for run in runs]) for name in runs[0]}, "mcmc")
    align_draws(bp.pyro_model(FIXED, graph), draws, {})
    print(f"  ({script}: its chains took {np.round(seconds, 1)} s)")
    return sum(seconds), draws.samples


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", nargs="*", default=["karate", "polbooks"])
    parser.add_argument("--chains", type=int, default=2)
    parser.add_argument("--numpyro", help="a Python that has NumPyro")
    options = parser.parse_args()
    chains, gibbs = options.chains, bp.Gibbs(1000, draws=1000, chains=options.chains, jobs=1)
    nuts = bp.NUTS(chains=chains, jobs=1)
    for name in options.graphs:
        graph = real_graph(name)
        ours(bp.MMSBM(2), graph, bp.Gibbs(2, chains=1))
        runs = {"Gibbs": ours(FIXED, graph, gibbs)}
        if name == "karate":
            runs["NUTS"] = ours(FIXED, graph, nuts)
        runs["Gibbs, learnt hyperparameters"] = ours(bp.MMSBM(2), graph, gibbs)
        if options.numpyro:
            runs["NumPyro"] = peer(options.numpyro, "numpyro_fit.py", graph, chains)
        for engine, (seconds, samples) in runs.items():
            r_hat, ess, _ = mixing_statistics(samples)
            figures = f"{seconds:5.1f} s  R-hat {r_hat.max():.2f}  ESS {ess.min():4.0f}"
            print(
                f"{name:9} {engine:30} {figures}  {ess.min() / seconds:6.1f} a second", flush=True
            )


if __name__ == "__main__":
    main()
