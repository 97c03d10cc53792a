"""One SVI step on Cora, against the same with torch's Dirichlet, or a dense N × N likelihood."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from unittest.mock import patch

import numpy as np
import pyro.distributions as dist
import torch

import bgat_pyro as bp
from bgat_pyro.inference.engines import dirichlet
from bgat_pyro.models.priors.communities import adjacency
from bgat_pyro.models.priors.likelihood import ObservedPairs
from bgat_pyro.models.protocols import Params
from bgat_pyro.readers.datasets import load_dataset

ROUNDS = 9
CORA = load_dataset("cora")
LINKS = torch.from_numpy(adjacency(CORA).toarray())
UPPER = torch.ones_like(LINKS, dtype=torch.bool).triu(1)


@dataclass(frozen=True, repr=False)
class Dense(bp.MMSBM):
    """The likelihood as one would first write it. The guide and the optimiser stay the same."""

    def log_likelihood(self, params: Params, pairs: ObservedPairs) -> torch.Tensor:
        memberships = params["memberships"]
        chance = memberships @ self.block_matrix(params) @ memberships.T
        return dist.Bernoulli(chance).mask(UPPER).log_prob(LINKS).sum()


def seconds_per_step(make: Callable[[], bp.MMSBM], steps: int) -> float:
    """Time two fits that differ by `steps`, so that the start and the draws cancel."""
    times = []
    for total in (1, 1 + steps):
        began = time.process_time()
        bp.fit_prior(make(), CORA, bp.SVI(steps=total, draws=1))
        times.append(time.process_time() - began)
    return (times[1] - times[0]) / steps


def with_torchs_dirichlet(steps: int) -> float:
    with patch.object(dirichlet, "PLAIN_SIZE", math.inf):
        return seconds_per_step(bp.MMSBM, steps)


def main() -> None:
    seconds_per_step(bp.MMSBM, 1)
    rounds = [
        (seconds_per_step(bp.MMSBM, 100), with_torchs_dirichlet(100), seconds_per_step(Dense, 6))
        for _ in range(ROUNDS)
    ]
    ours, *others = np.transpose(rounds)
    print(f"a step takes {np.median(ours) * 1e3:.1f} ms")
    for name, seconds in zip(("torch's Dirichlet", "a dense likelihood"), others, strict=True):
        low, ratio, high = np.quantile(seconds / ours, [0.25, 0.5, 0.75])
        print(f"with {name}, {ratio:.1f} times as long; quartiles {low:.1f} and {high:.1f}")


if __name__ == "__main__":
    main()
