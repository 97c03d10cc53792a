"""NUTS at its defaults on the karate club, over several seeds."""

import time

import bgat_pyro as bp
from bgat_pyro.readers.datasets import load_dataset


def main() -> None:
    club = load_dataset("karate")
    for seed in (100, 101, 102):
        began = time.perf_counter()
        posterior = bp.fit_prior(bp.MMSBM(communities=2), club, "nuts", seed)
        seconds = time.perf_counter() - began
        same = (posterior.memberships.argmax(1) == club.labels).sum()
        diagnosis = posterior.diagnose()
        measures = {name: round(value, 3) for name, value in diagnosis.measures.items()}
        print(f"seed {seed}: {max(same, 34 - same)} of 34, {seconds:.0f} s, {measures}")
        print(diagnosis, flush=True)


if __name__ == "__main__":
    main()
