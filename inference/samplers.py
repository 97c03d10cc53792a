"""Where Eq. 11's graphs come from: the reconstruction, the prior alone, or a user's function."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
import torch

from bgat_pyro.graph import Graph
from bgat_pyro.inference.reconstruction.odds import chances
from bgat_pyro.inference.reconstruction.ties import Ties, TieState
from bgat_pyro.models.priors.pairs import among
from bgat_pyro.models.priors.redraw import pair_probabilities, redraw_edges
from bgat_pyro.models.protocols import GraphSampler, Params, Prior

# Graphs drawn for each ζ, to estimate edge probabilities under a user's own sampler.
_COUNTED_GRAPHS = 32
_EXPORTED_DRAWS = 8


class FittedSampler(GraphSampler, Protocol):
    """A `GraphSampler` as a fit holds it."""

    @property
    def judges_edges(self) -> bool:
        """Whether it leaves an edge out because the edge is likely to be false."""

    def chances(self, params: Params, graph: Graph, generator: np.random.Generator) -> np.ndarray:
        """Return the probability that a draw holds each observed edge."""


@dataclass(eq=False)
class Reconstructed:
    """Draws from the posterior over the true network, which has its own draws of ζ."""

    state: TieState
    _ties: Ties | None = field(default=None, kw_only=True)

    judges_edges = True

    def ties(self, graph: Graph) -> Ties:
        """Return that posterior, whose tables are worked out once."""
        if self._ties is None or self._ties.graph is not graph:
            self._ties = Ties(graph, self.state)
        return self._ties

    def __call__(self, params: Params, graph: Graph, generator: np.random.Generator) -> np.ndarray:
        return self.ties(graph).draw(generator)

    def chances(self, params: Params, graph: Graph, generator: np.random.Generator) -> np.ndarray:
        """See `FittedSampler`."""
        return self.state.p_real

    def false_shares(self, graph: Graph) -> np.ndarray:
        """Return a few draws of the share of each node's edges that is false, (draws, N)."""
        ends, size = graph.edges.ravel(), graph.num_nodes
        real = chances(self.ties(graph).odds.edges, self.state.shifts[0, :_EXPORTED_DRAWS])
        false = [np.bincount(ends, 1 - each.numpy().repeat(2), size) for each in real]
        return np.array(false) / np.bincount(ends, minlength=size).clip(1)


@dataclass(frozen=True)
class Redraw:
    """Draw each graph afresh from the prior's edge probabilities, as the paper does.

    Parameters
    ----------
    hardened
        Whether to first put each node wholly in its likeliest community.
    """

    hardened: bool = False


@dataclass(frozen=True, eq=False)
class WholeGraphs:
    """Draws every pair afresh from the prior, as `Redraw` asks."""

    prior: Prior
    hardened: bool

    judges_edges = False

    def __call__(self, params: Params, graph: Graph, generator: np.random.Generator) -> np.ndarray:
        return redraw_edges(self.prior, self._harden(params), graph, generator)

    def chances(self, params: Params, graph: Graph, generator: np.random.Generator) -> np.ndarray:
        """See `FittedSampler`."""
        return pair_probabilities(self.prior, self._harden(params), graph.edges)

    def _harden(self, params: Params) -> Params:
        if not self.hardened or "memberships" not in params:
            return params
        soft = params["memberships"]
        hard = torch.zeros_like(soft).scatter_(1, soft.argmax(1, keepdim=True), 1.0)
        return params | {"memberships": hard}


@dataclass(frozen=True, eq=False)
class OwnGraphs:
    """A user's function ``(params, graph, generator) -> edges``."""

    function: GraphSampler

    judges_edges = False

    def __call__(self, params: Params, graph: Graph, generator: np.random.Generator) -> np.ndarray:
        return graph.with_edges(self.function(params, graph, generator)).edges

    def chances(self, params: Params, graph: Graph, generator: np.random.Generator) -> np.ndarray:
        """See `FittedSampler`."""
        draws = (self(params, graph, generator) for _ in range(_COUNTED_GRAPHS))
        return np.mean([among(graph.edges, edges, graph.num_nodes) for edges in draws], 0)
