"""R-hat of four chains on large graphs: with 20 labels per class, and from the edges alone."""

import argparse
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import bgat_pyro as bp
from bgat_pyro.benchmark.splits import split
from bgat_pyro.checks.engine_checks import R_HAT_LIMIT, mixing_statistics
from bgat_pyro.inference.engines.draws import varying

SEED = 100


def timed(call: Callable[[], Any]) -> tuple[float, Any]:
    began = time.process_time()
    result = call()
    return time.process_time() - began, result


def report(name: str, seconds: float, usual: float, posterior: bp.Posterior) -> None:
    print(f"{name}: {seconds:.0f} s, {seconds / usual:.1f} default fits")
    for site, values in varying(posterior.draws).items():
        r_hat = mixing_statistics({site: values})[0]
        print(
            f"  {site:14} median {np.median(r_hat):.2f}, largest {r_hat.max():.2f}, "
            f"{np.mean(r_hat <= R_HAT_LIMIT):.0%} within {R_HAT_LIMIT}, "
            f"{np.mean(r_hat <= 1.1):.0%} within 1.1",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graph", choices=["cora", "dblp"])
    parser.add_argument("sweeps", type=int)
    parser.add_argument("--prior", default="mmsbm")
    options = parser.parse_args()
    graph = split(bp.load_dataset(options.graph), 20, SEED)[0]
    engine = bp.Gibbs(options.sweeps, options.sweeps // 3, draws=100, jobs=1)
    bp.BGAT().fit(bp.load_dataset("karate").keep_labels([0, 33]))
    usual = timed(partial(bp.BGAT().fit, graph, SEED))[0]
    seconds, fit = timed(partial(bp.BGAT(options.prior, engine).fit, graph, SEED))
    report("with labels", seconds, usual, fit.posterior)
    seconds, posterior = timed(partial(bp.fit_prior, options.prior, graph, engine, SEED))
    report("edges only", seconds, usual, posterior)


if __name__ == "__main__":
    main()
