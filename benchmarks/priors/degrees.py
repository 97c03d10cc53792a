"""Posterior predictive checks on the political blogs, whose degrees are heavy-tailed."""

import bgat_pyro as bp
from bgat_pyro.readers.datasets import load_dataset


def main() -> None:
    blogs = load_dataset("polblogs")
    for prior in ("mmsbm", "degree-corrected"):
        check = bp.fit_prior(prior, blogs, bp.SVI(250, 100), 100).predictive_check(100, seed=100)
        print(f"{prior}\n{check}", flush=True)


if __name__ == "__main__":
    main()
