"""Held-out link AUC and log score on Cora, with 10% of the edges masked."""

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
    table = bp.compare_priors(PRIORS, load_dataset("cora"), bp.SVI(250, 50), 100, classify=False)
    print(table.round(3).to_string())


if __name__ == "__main__":
    main()
