"""Dirichlet and Beta distributions that stay right at the extremes of a sparse graph."""

import math
from typing import Any, ClassVar

import pyro.distributions as dist
import torch
from torch import Tensor

LOG_FLOOR = -25.0
"""Shares are held above exp(this), since products of smaller ones are slow subnormal numbers."""


def draw_shares(concentration: Tensor) -> Tensor:
    """Draw π in logs, as Gamma(a) = Gamma(a + 1) · U^(1/a), which holds for the smallest a."""
    boosted = dist.Gamma(concentration + 1, torch.ones_like(concentration)).rsample()
    logs = boosted.log() - torch.empty_like(concentration).exponential_() / concentration
    return logs.log_softmax(-1).clamp(min=LOG_FLOOR).exp()


class SparseDirichlet(dist.Dirichlet):
    """A Dirichlet that draws rightly at any concentration. Torch's underflows below about 0.05."""

    def rsample(self, sample_shape: Any = ()) -> Tensor:
        return draw_shares(self.concentration.expand(self.shape(sample_shape)))


class RateBeta(dist.Beta):
    """A Beta with its density in double precision, which a mean of one in a million needs."""

    def log_prob(self, value: Tensor) -> Tensor:
        a, b = self.concentration1.double(), self.concentration0.double()
        rate = value.double()
        terms = torch.xlogy(a - 1, rate) + torch.special.xlog1py(b - 1, -rate)
        return (terms + (a + b).lgamma() - a.lgamma() - b.lgamma()).to(value.dtype)


class LogUniform(dist.TorchDistribution):
    """One value between two bounds, whose logarithm is uniform."""

    arg_constraints: ClassVar[dict[str, Any]] = {}
    has_rsample = True

    def __init__(self, low: float, high: float) -> None:
        self.low, self.high = float(low), float(high)
        super().__init__()

    @property
    def support(self) -> Any:
        return dist.constraints.interval(self.low, self.high)

    def rsample(self, sample_shape: Any = ()) -> Tensor:
        return self.low * (self.high / self.low) ** torch.rand(self.shape(sample_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        return -(value * math.log(self.high / self.low)).log()


def informed_as_by(observations: Tensor | float) -> Any:
    """Return the ``infer`` of a Dirichlet site that about this many observations will inform."""
    return {"observations": observations}


def base_distribution(site: dict[str, Any]) -> torch.distributions.Distribution:
    """Return a site's distribution without its ``to_event`` wrappers."""
    distribution = site["fn"]
    while isinstance(distribution, torch.distributions.Independent):
        distribution = distribution.base_dist
    return distribution


def shapes_about(mean: Any) -> tuple[Any, Any]:
    """Return the Beta's (a, b) with this mean that is as wide as it can be without a spike.

    For a small mean it is nearly an exponential distribution.
    """
    return 1 / (1 - mean), 1 / mean
