"""A degree-corrected block model with triadic closure: neighbours introduce their neighbours."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import ClassVar
from weakref import WeakKeyDictionary

import numpy as np
import pyro
import pyro.distributions as dist
import torch
from torch import Tensor

from bgat_pyro.graph import Graph
from bgat_pyro.models.priors.abilities import is_written_for
from bgat_pyro.models.priors.communities import adjacency
from bgat_pyro.models.priors.degree_corrected import DegreeCorrected
from bgat_pyro.models.priors.likelihood import ObservedPairs, pair_terms
from bgat_pyro.models.priors.pairs import TINY
from bgat_pyro.models.priors.redraw import draw_pair_by_pair, pair_probabilities
from bgat_pyro.models.priors.wedges import Offers, close_wedges, mean_offers, observed_offers
from bgat_pyro.models.protocols import Params
from bgat_pyro.models.settings import check_count, check_positive

# A model runs at every step of a fit, and what it takes from the edges alone must not.
_offers: WeakKeyDictionary[Graph, dict[int, Offers]] = WeakKeyDictionary()
_neighbours: WeakKeyDictionary[Graph, dict[str, np.ndarray]] = WeakKeyDictionary()


@dataclass(frozen=True, repr=False)
class TriadicClosure(DegreeCorrected):
    """`DegreeCorrected`, where an edge also arises because its ends have a neighbour in common.

    Pairs are decided one at a time, in a fixed shuffled order. Whenever a node gains a neighbour,
    it introduces the newcomer to Poisson(τ) of its earlier ones, and a pair that is introduced
    before its turn is linked. So the likelihood is exact, though edges depend on each other.
    τ is the site ``introductions``. Direction is dropped.

    Parameters
    ----------
    typical_introductions
        The mean of τ's exponential prior.
    memory
        A node introduces a newcomer only to this many of its latest neighbours, which keeps a
        hub's cost in proportion to its degree. The other settings are those of `DegreeCorrected`.

    Examples
    --------
    >>> TriadicClosure(communities="auto")
    TriadicClosure(communities='auto')
    """

    directed: bool | None = False
    _: KW_ONLY
    typical_introductions: float = 0.5
    memory: int = 50

    independent_edges: ClassVar[bool] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive("typical_introductions", self.typical_introductions)
        check_count("memory", self.memory)
        if self.directed is not False:
            raise ValueError("TriadicClosure drops direction, so directed must be False")

    def model(self, graph: Graph) -> Params:
        """Record the observed neighbours, and draw the block model and τ."""
        if graph not in _neighbours:
            links = adjacency(graph).sorted_indices()
            _neighbours[graph] = {"first_neighbours": links.indptr, "neighbours": links.indices}
        params = {
            name: pyro.deterministic(name, torch.as_tensor(array))
            for name, array in _neighbours[graph].items()
        }
        params |= super().model(graph)
        belief = dist.Exponential(1 / self.typical_introductions)
        return params | {"introductions": pyro.sample("introductions", belief)}

    def offers(self, graph: Graph) -> Offers:
        """Return the introductions that the observed edges could have made."""
        if self.memory not in _offers.setdefault(graph, {}):
            _offers[graph][self.memory] = observed_offers(graph, self.memory)
        return _offers[graph][self.memory]

    def edge_probabilities(self, params: Params, source: Tensor, target: Tensor) -> Tensor:
        """Return each pair's chance of an edge if it were decided after all the observed ones."""
        arrays = params["first_neighbours"], params["neighbours"], source, target
        offers = mean_offers(*(array.numpy(force=True) for array in arrays))
        chance = super().edge_probabilities(params, source, target)
        return (
            chance - (1 - chance) * (-params["introductions"] * chance.new_tensor(offers)).expm1()
        )

    def log_likelihood(self, params: Params, pairs: ObservedPairs) -> Tensor:
        """Return log p(G_obs | π, B, θ, τ). Unobserved pairs make no introductions."""
        rate, (to_edges, declined) = params["introductions"], self.offers(pairs.graph)
        if self._is_changed:
            unaided = pairs.total(pair_terms(self._unaided), params)
        else:
            unaided = super().log_likelihood(params, pairs)
        offered = np.flatnonzero(to_edges)
        ends = torch.as_tensor(pairs.graph.edges[offered].T.copy(), device=rate.device)
        chance = self._unaided(params, *ends).clamp(min=TINY)
        closing = 1 - (-rate * rate.new_tensor(to_edges[offered])).exp()
        gain = ((chance + (1 - chance) * closing).log() - chance.log()).sum()
        return unaided + gain - rate * declined

    @property
    def _is_changed(self) -> bool:
        return not is_written_for(self, "_unaided", "model", "edge_probabilities")

    def _unaided(self, params: Params, source: Tensor, target: Tensor) -> Tensor:
        """Return each pair's chance without introductions, with whatever a subclass has added."""
        if not self._is_changed:
            return self._block_probabilities(params, source, target)
        none = torch.zeros_like(params["introductions"])
        return self.edge_probabilities(params | {"introductions": none}, source, target)

    def draw_edges(
        self, params: Params, graph: Graph, generator: np.random.Generator
    ) -> np.ndarray:
        """Draw the block model's edges, and then the introductions, in O(N + E log E)."""
        if self._is_changed:
            unaided = params | {"introductions": torch.zeros_like(params["introductions"])}
            edges = draw_pair_by_pair(partial(pair_probabilities, self, unaided), graph, generator)
        else:
            edges = super().draw_edges(params, graph, generator)
        rate = params["introductions"].item()
        return close_wedges(edges, graph.num_nodes, rate, self.memory, generator)

    def start(
        self, graph: Graph, generator: np.random.Generator, memberships: np.ndarray | None = None
    ) -> Params:
        """Start as `DegreeCorrected` does, with τ at the share of offers that were taken."""
        to_edges, declined = self.offers(graph)
        rate = (np.count_nonzero(to_edges) + 1) / (declined + to_edges.sum() + 2)
        return super().start(graph, generator, memberships) | {
            "introductions": torch.tensor(rate).float()
        }
