"""The observed graph as a noisy measurement of the true one, as a Pyro model."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyro
import pyro.distributions as dist
import torch
from torch import Tensor

from bgat_pyro.graph import Graph
from bgat_pyro.models.measurements.conditioned import HIGHEST_ODDS, TEMPERING, Conditioned
from bgat_pyro.models.measurements.doubts import EdgeDoubts
from bgat_pyro.models.measurements.unconditioned import Redraw, WholeGraphs
from bgat_pyro.models.protocols import Prior, has_likelihood

# The first Beta parameter of a node's rate is this, plus so many times its group's level.
_LEAST_SHAPE, _SHAPE_BY_LEVEL = 0.2, 4.0


class Seen(NamedTuple):
    """What the noise model sees of a graph."""

    source: Tensor
    target: Tensor
    ratios: Tensor
    """Each edge's likelihood ratio, real edge against random pair."""
    labelled: Tensor
    """1 for a labelled node, else 0."""


def rate_prior(level: Tensor) -> tuple[Tensor, Tensor]:
    """Return the Beta parameters, with mean `level`, of a node's spurious rate.

    The lower the level, the more evidence a node needs to stand out from it.
    """
    spurious = _LEAST_SHAPE + _SHAPE_BY_LEVEL * level
    return spurious, spurious * (1 - level) / level


@dataclass(frozen=True)
class Conditioning:
    """Draw graphs conditioned on the observed one, which may have spurious and missing edges.

    Parameters
    ----------
    missing_rate
        The share of true edges assumed to be absent from the observed graph. It cannot be
        inferred: a sparser true graph and a higher rate look the same.
    spurious_level
        The prior mean of a node's spurious rate. The rates themselves are inferred.
    """

    missing_rate: float = 0.1
    spurious_level: float = 0.01

    def noise_model(self, prior: Prior) -> "Conditioning | None":
        """Return this model, unless `prior` already draws its graphs from the observed one."""
        return self if has_likelihood(prior) else None

    def check(self, prior: Prior, graph: Graph) -> None:
        """Refuse a graph that would have to be redrawn whole, and is too large for that."""
        if not has_likelihood(prior):
            Redraw().check(prior, graph)

    def sampler(self, prior: Prior, doubts: EdgeDoubts) -> Conditioned | WholeGraphs:
        """Return p(G | ζ, G_obs)."""
        if not has_likelihood(prior):
            return Redraw().sampler(prior, doubts)
        rates = np.zeros((1, 0), np.float32)
        if doubts.rates is not None:
            rates = doubts.rates.samples["spurious_rate"][0]
        numbers = self.missing_rate, doubts.noisy, TEMPERING, HIGHEST_ODDS
        return Conditioned(prior, doubts.evidence, rates, *numbers)

    def level_prior(self) -> tuple[float, float]:
        """Return the Beta parameters of a group's mean spurious rate."""
        return 1.0, (1 - self.spurious_level) / self.spurious_level

    def model(self, seen: Seen) -> None:
        """Each end of an edge is spurious at its node's own rate; an edge is real if neither is.

        Labelled and unlabelled nodes have their own levels, since tampering and careless linking
        need not fall on both alike.
        """
        spurious, rest = (seen.ratios.new_full((2,), shape) for shape in self.level_prior())
        level = pyro.sample("spurious_level", dist.Beta(spurious, rest).to_event(1))
        prior = dist.Beta(*rate_prior(level[seen.labelled]))
        clean = 1 - pyro.sample("spurious_rate", prior.to_event(1))
        real = clean.index_select(0, seen.source) * clean.index_select(0, seen.target)
        pyro.factor("observed_edges", torch.log1p(real * (seen.ratios - 1)).sum())
