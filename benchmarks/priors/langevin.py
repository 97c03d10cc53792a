"""Four Langevin chains on DBLP, with R-hat across them: from edges alone, and with labels."""

import argparse
import time

import numpy as np

import bgat_pyro as bp
from bgat_pyro.benchmark.splits import split
from bgat_pyro.checks.engine_checks import mixing_statistics
from bgat_pyro.inference.engines.draws import over_draws
from bgat_pyro.models.edges.redraw import pair_probabilities
from bgat_pyro.readers.datasets import load_dataset


def report(prior: bp.MMSBM, graph: bp.Graph, jobs: int) -> None:
    began = time.perf_counter()
    posterior = bp.fit_prior(prior, graph, bp.Langevin(jobs=jobs), seed=100)
    print(f"{posterior}: {time.perf_counter() - began:.0f} s")

    draws = posterior.draws
    edges = np.random.default_rng(0).permutation(graph.edges)[:300]
    chances = over_draws(draws, lambda params: pair_probabilities(posterior.prior, params, edges))
    for name, values in (draws.samples | {"p_ij of edges": chances} | draws.stats).items():
        r_hat, ess, _ = mixing_statistics({name: values})
        print(
            f"{name:14} R-hat median {np.median(r_hat):.2f}, largest {r_hat.max():.2f}, "
            f"{np.mean(r_hat > 1.05):.0%} above 1.05; median ESS {np.median(ess):.0f}"
        )
    print(posterior.diagnose(), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=2)
    jobs = parser.parse_args().jobs
    graph = split(load_dataset("dblp"), 5, 100)[0]
    report(bp.MMSBM(), graph, jobs)
    report(bp.BGAT().fit(graph).posterior.prior, graph, jobs)


if __name__ == "__main__":
    main()
