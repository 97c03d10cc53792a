"""p(G | ζ): graphs redrawn whole, or conditioned on the observed one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from bgat_pyro.graph import Graph, key_pairs, pair_keys
from bgat_pyro.models.edges.noise import real_probability
from bgat_pyro.models.edges.redraw import pair_probabilities, redraw_edges
from bgat_pyro.models.protocols import Params, Prior

# ζ was fitted to the same edges that the evidence has looked at, so its say is tempered.
_TEMPERING = 0.5
# However alike two nodes are, the odds that they are linked stay below this.
_HIGHEST_ODDS = 4.0


def undirected(edges: np.ndarray, graph: Graph) -> np.ndarray:
    """Return distinct edges of `graph`'s kind with their direction, if any, dropped."""
    return (
        key_pairs(pair_keys(edges, graph.num_nodes), graph.num_nodes) if graph.directed else edges
    )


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
class Redrawn:
    """The graph sampler that `Redraw` describes."""

    prior: Prior
    hardened: bool
    candidates: np.ndarray

    def __call__(self, params: Params, graph: Graph, generator: np.random.Generator) -> np.ndarray:
        return redraw_edges(self.prior, self._harden(params), graph, generator)

    def chances(self, params: Params, graph: Graph) -> tuple[np.ndarray, np.ndarray]:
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


@dataclass(frozen=True, eq=False)
class PairEvidence:
    """What features and neighbourhoods say about pairs of nodes, with direction dropped.

    Attributes
    ----------
    ratios
        Each observed edge's likelihood ratio, real against random.
    candidates, odds
        The likeliest absent pairs, and the odds that pairs like them are observed edges.
    random_pairs
        Random pairs with the degrees of the observed edges' ends.
    """

    ratios: np.ndarray
    candidates: np.ndarray
    odds: np.ndarray
    random_pairs: np.ndarray


class Conditioned:
    """Keep each observed edge with its posterior probability, and add plausible missing ones.

    An edge's odds of being real multiply its evidence, its ends' spurious rates and how much
    likelier ζ finds it than a random pair. Each graph takes its own draw of the `rates`.
    """

    def __init__(
        self, prior: Prior, graph: Graph, evidence: PairEvidence, rates: np.ndarray, missing: float
    ) -> None:
        self.prior, self.graph, self.evidence = prior, graph, evidence
        self.rates, self.missing = rates, missing
        self.edges = undirected(graph.edges, graph)
        self._known: list[tuple[Params, np.ndarray, np.ndarray]] = []

    def __call__(self, params: Params, graph: Graph, generator: np.random.Generator) -> np.ndarray:
        ratios, absent = self._given(params)
        real = self._real(self.rates[generator.integers(len(self.rates))], ratios)
        kept = generator.random(len(real), np.float32) < real
        added = self.evidence.candidates[generator.random(len(absent), np.float32) < absent]
        if graph.directed:
            added = np.vstack([added, added[:, ::-1]])
        return np.vstack([graph.edges.compress(kept[self._pair_of_edge], axis=0), added])

    def chances(self, params: Params, graph: Graph) -> tuple[np.ndarray, np.ndarray]:
        """Return the probability that a draw holds each observed edge, and each candidate."""
        ratios, absent = self._given(params)
        real = sum(self._real(rates, ratios) for rates in self.rates) / len(self.rates)
        return np.asarray(real)[self._pair_of_edge], absent

    @cached_property
    def _pair_of_edge(self) -> np.ndarray | slice:
        if not self.graph.directed:
            return slice(None)
        place = [self.graph.num_nodes, 1]
        return np.searchsorted(self.edges @ place, np.sort(self.graph.edges, axis=1) @ place)

    def _real(self, rates: np.ndarray, ratios: np.ndarray) -> np.ndarray:
        return real_probability(rates[self.edges[:, 0]], rates[self.edges[:, 1]], ratios)

    def _given(self, params: Params) -> tuple[np.ndarray, np.ndarray]:
        """Return the edges' ratios and the candidates' probabilities, for this very ζ object."""
        for known, ratios, absent in self._known:
            if known is params:
                return ratios, absent
        evidence = self.evidence
        edges, candidates, random = (
            self._either_way(params, pairs) + 1e-12
            for pairs in (self.edges, evidence.candidates, evidence.random_pairs)
        )
        usual = random.mean() if len(random) else 1.0
        ratios = evidence.ratios * (edges / usual) ** _TEMPERING

        # The candidates' odds already count their likeness, so ζ only shifts weight among them.
        typical = np.average(candidates, weights=evidence.odds + 1e-30) if len(candidates) else 1.0
        odds = evidence.odds * (candidates / typical) ** _TEMPERING
        odds = odds / (1 + odds / _HIGHEST_ODDS)
        unseen = self.missing / (1 - self.missing)
        absent = unseen * odds / (1 + unseen * odds)
        absent *= min(1, unseen * len(self.edges) / max(absent.sum(), 1e-30))
        if len(self.graph.unobserved):
            # Nobody looked at these pairs, so their absence says nothing.
            place = [self.graph.num_nodes, 1]
            masked = np.isin(
                evidence.candidates @ place, np.sort(self.graph.unobserved, axis=1) @ place
            )
            absent[masked] = (odds / (1 + odds))[masked]
        found = ratios.astype(np.float32), absent.astype(np.float32)
        self._known = [*self._known[-7:], (params, *found)]
        return found

    def _either_way(self, params: Params, pairs: np.ndarray) -> np.ndarray:
        chance = pair_probabilities(self.prior, params, pairs)
        if self.graph.directed:
            chance += pair_probabilities(self.prior, params, pairs[:, ::-1])
        return chance
