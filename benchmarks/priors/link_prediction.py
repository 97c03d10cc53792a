"""Held-out link AUC and log score on Cora, with 10% of the edges masked."""

import pandas as pd

import bgat_pyro as bp
from bgat_pyro.readers.datasets import load_dataset

PRIORS = {
    "latent-space, with features": bp.LatentSpace(),
    "latent-space, edges only": bp.LatentSpace(use_features=False),
    "mmsbm": bp.MMSBM(),
    "degree-corrected": bp.DegreeCorrected(),
    "node-copying": bp.NodeCopying(),
}


def main() -> None:
    # The labels give the number of communities, and nothing else.
    cora, tables = load_dataset("cora"), []
    for seed in (100, 101):
        tables.append(bp.compare_priors(PRIORS, cora, seed=seed, classify=False))
        print(f"seed {seed}\n{tables[-1].to_string()}", flush=True)
    scores = pd.concat(tables)
    print(f"mean\n{scores.groupby('prior', sort=False).mean().round(3).to_string()}")


if __name__ == "__main__":
    main()
