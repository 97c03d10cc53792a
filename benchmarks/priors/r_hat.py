"""R-hat of four Gibbs chains from the edges alone: by default, or with a given number of sweeps."""

import argparse
import time

import numpy as np
from graphs import real_graph

import bgat_pyro as bp
from bgat_pyro.checks.engine_checks import R_HAT_LIMIT, compared_quantities, mixing_statistics

COMMUNITIES = {"karate": 2, "polbooks": 3, "football": 12, "cora": 7}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", nargs="+", choices=COMMUNITIES)
    parser.add_argument("--sweeps", type=int)
    parser.add_argument("--degree-corrected", action="store_true")
    options = parser.parse_args()
    family = bp.DegreeCorrected if options.degree_corrected else bp.MMSBM
    for name in options.graphs:
        graph, engine = real_graph(name), bp.Gibbs(options.sweeps, jobs=1)
        began = time.process_time()
        posterior = bp.fit_prior(family(COMMUNITIES[name]), graph, engine, 100)
        sweeps = posterior.draws.history["sweeps"][0]
        print(f"{name}: {sweeps} sweeps, {time.process_time() - began:.0f} s")
        for quantity, values in compared_quantities(posterior).items():
            r_hat = mixing_statistics({quantity: values})[0]
            within = np.mean(r_hat <= R_HAT_LIMIT)
            print(f"  {quantity:30} largest {r_hat.max():.3f}, {within:.0%} within {R_HAT_LIMIT}")


if __name__ == "__main__":
    main()
