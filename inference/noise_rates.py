"""Inferring spurious rates: message passing finds a start, and SVI fits the Pyro model."""

from typing import NamedTuple

import pyro
import pyro.distributions as dist
import torch
from torch import Tensor

from bgat_pyro.inference.engines.svi import SVI
from bgat_pyro.models.measurements.conditioned import real_probability
from bgat_pyro.models.measurements.noise import Conditioning, Seen, rate_prior
from bgat_pyro.models.protocols import Draws

_SWEEPS = 25
_FIRST_RATE, _LEAST_BLAME = 0.02, 1e-4
_STEPS, _DRAWS, _LEARNING_RATE = 10, 8, 0.03


class Estimate(NamedTuple):
    """Beta approximations to the levels (2, 2) and the rates (2, N), and each edge's p_real."""

    level: Tensor
    rate: Tensor
    p_real: Tensor

    def guide(self, seen: Seen) -> None:
        """A Pyro guide that starts at this estimate."""
        for name, start in (("spurious_level", self.level), ("spurious_rate", self.rate)):
            shapes = pyro.param(f"{name}_shapes", start.log()).exp().clamp_min(0.1)
            pyro.sample(name, dist.Beta(*shapes).to_event(1))


def estimate_rates(noise: Conditioning, seen: Seen) -> Estimate:
    """Alternate between blaming edges and rating nodes.

    An edge is judged by its ends' *other* edges, so that it cannot condemn itself.
    """
    ends, size = torch.stack([seen.source, seen.target]), len(seen.labelled)

    def by_node(values: Tensor) -> Tensor:
        return values.new_zeros(size).index_add_(0, ends.ravel(), values.ravel())

    def by_group(values: Tensor) -> Tensor:
        return values.new_zeros(2).index_add_(0, seen.labelled, values)

    rates = seen.ratios.new_full(ends.shape, _FIRST_RATE)
    degrees, prior = by_node(torch.ones_like(rates)), noise.level_prior()
    for _ in range(_SWEEPS):
        blame = rates / (1 + (1 - rates[0]) * (1 - rates[1]) * (seen.ratios - 1))
        blamed = by_node(blame)
        level = torch.stack([by_group(blamed) + prior[0], by_group(degrees - blamed) + prior[1]])
        spurious, real = rate_prior((level[0] / level.sum(0))[seen.labelled])
        rate = torch.stack([spurious + blamed, real + degrees - blamed])
        rates = (rate[0].take(ends) - blame).clamp_min(_LEAST_BLAME) / (rate.sum(0) - 1).take(ends)
    return Estimate(level, rate, real_probability(rates[0], rates[1], seen.ratios))


def draw_rates(noise: Conditioning, seen: Seen, start: Estimate, seed: int) -> Draws:
    """Return draws of the levels and rates. From so near a start, SVI needs few steps."""
    engine = SVI(_STEPS, _DRAWS, learning_rate=_LEARNING_RATE, guide=start.guide)
    return engine.run(
        noise.model, seen, {"spurious_level": start.level[0] / start.level.sum(0)}, seed
    )
