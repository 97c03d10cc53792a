"""p(G | ζ) without regard to the observed edges: the paper's way, or a user's own function."""

from dataclasses import dataclass

import numpy as np
import torch

from bgat_pyro.graph import Graph, pair_keys
from bgat_pyro.models.measurements.doubts import EdgeDoubts
from bgat_pyro.models.priors.redraw import check_drawable, pair_probabilities, redraw_edges
from bgat_pyro.models.protocols import GraphSampler, Params, Prior

# Graphs drawn for each ζ, to estimate edge probabilities under a user's own sampler.
_COUNTED_GRAPHS = 32


@dataclass(frozen=True, eq=False)
class WholeGraphs:
    """Draws every pair afresh from the prior, as `Redraw` asks."""

    prior: Prior
    hardened: bool
    candidates: np.ndarray

    judges_edges = False

    def __call__(self, params: Params, graph: Graph, generator: np.random.Generator) -> np.ndarray:
        return redraw_edges(self.prior, self._harden(params), graph, generator)

    def chances(
        self, params: Params, graph: Graph, generator: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the probability that a draw holds each observed edge, and each candidate."""
        params = self._harden(params)
        held = pair_probabilities(self.prior, params, graph.edges)
        return held, pair_probabilities(self.prior, params, self.candidates)

    def _harden(self, params: Params) -> Params:
        if not self.hardened or "memberships" not in params:
            return params
        soft = params["memberships"]
        hard = torch.zeros_like(soft).scatter_(1, soft.argmax(1, keepdim=True), 1.0)
        return params | {"memberships": hard}


@dataclass(frozen=True)
class Redraw:
    """Draw each graph afresh from the prior's edge probabilities, as the paper does.

    Parameters
    ----------
    hardened
        Whether to first put each node wholly in its likeliest community.
    """

    hardened: bool = False

    def noise_model(self, prior: Prior) -> None:
        """No edge is judged."""

    def check(self, prior: Prior, graph: Graph) -> None:
        """Refuse a graph that is too large to redraw."""
        check_drawable(prior, graph)

    def sampler(self, prior: Prior, doubts: EdgeDoubts) -> WholeGraphs:
        """Return p(G | ζ)."""
        return WholeGraphs(prior, self.hardened, doubts.evidence.candidates)


@dataclass(frozen=True, eq=False)
class OwnGraphs:
    """A user's function ``(params, graph, generator) -> edges``, with what ours can do besides."""

    function: GraphSampler
    candidates: np.ndarray | None = None

    judges_edges = False

    def noise_model(self, prior: Prior) -> None:
        """No edge is judged."""

    def check(self, prior: Prior, graph: Graph) -> None:
        """Its limits are its author's."""

    def sampler(self, prior: Prior, doubts: EdgeDoubts) -> "OwnGraphs":
        """Return p(G | ζ)."""
        return OwnGraphs(self.function, doubts.evidence.candidates)

    def __call__(self, params: Params, graph: Graph, generator: np.random.Generator) -> np.ndarray:
        return graph.with_edges(self.function(params, graph, generator)).edges

    def chances(
        self, params: Params, graph: Graph, generator: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the share of some draws that hold each observed edge, and each candidate."""
        assert self.candidates is not None
        asked = np.vstack([graph.edges, self.candidates]) @ [graph.num_nodes, 1]
        draws = (self(params, graph, generator) for _ in range(_COUNTED_GRAPHS))
        held = sum(
            np.isin(asked, pair_keys(edges, graph.num_nodes, graph.directed)) for edges in draws
        )
        real, absent = np.split(np.asarray(held) / _COUNTED_GRAPHS, [graph.num_edges])
        return real, absent
