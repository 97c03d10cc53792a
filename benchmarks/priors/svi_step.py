"""What each of the engines' own parts saves: on an SVI step on Cora, and on a gradient of NUTS."""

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
from bgat_pyro.inference.engines.nuts import traced
from bgat_pyro.inference.engines.target import FlatTarget, Target, unvalidated, value_and_gradient
from bgat_pyro.models.joint import JointModel
from bgat_pyro.models.priors.communities import adjacency
from bgat_pyro.models.priors.likelihood import ObservedPairs
from bgat_pyro.models.protocols import Params
from bgat_pyro.readers.datasets import load_dataset

ROUNDS = 3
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


def plain_over_compiled() -> float:
    club, times = load_dataset("karate"), []
    with unvalidated():
        flat = FlatTarget(Target(JointModel(bp.DegreeCorrected(), ObservedPairs(club)), club, {}))
        position = flat.displaced_start()
        for function in (flat.log_density, traced(flat, position)):
            began = time.process_time()
            for _ in range(100):
                value_and_gradient(function, position)
            times.append(time.process_time() - began)
    return times[0] / times[1]


def main() -> None:
    seconds_per_step(bp.MMSBM, 1)
    rounds = [
        (seconds_per_step(bp.MMSBM, 60), with_torchs_dirichlet(60), seconds_per_step(Dense, 3))
        for _ in range(ROUNDS)
    ]
    ours, *others = np.transpose(rounds)
    print(f"a step takes {np.median(ours) * 1e3:.1f} ms")
    for name, seconds in zip(("torch's Dirichlet", "a dense likelihood"), others, strict=True):
        print(f"with {name}, {np.median(seconds / ours):.1f} times as long")
    print(f"a gradient without torch.jit takes {plain_over_compiled():.1f} times as long")
    began = time.process_time()
    torch.optim.Adam([torch.zeros(1, requires_grad=True)])
    print(
        f"torch.optim's first use takes {(time.process_time() - began) / np.median(ours):.0f} steps"
    )


if __name__ == "__main__":
    main()
