"""Drawing a graph of given log odds, by thinning graphs that are cheap to draw."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bgat_pyro.graph import Graph
from bgat_pyro.models.priors.abilities import has_fast_draws
from bgat_pyro.models.priors.block_draws import poisson_edges
from bgat_pyro.models.priors.likelihood import EXACT_NODES
from bgat_pyro.models.priors.pairs import SMALL_NODES, TINY, count_pairs, uniform_pairs
from bgat_pyro.models.priors.redraw import REDRAW_NODES, draw_pair_by_pair, pair_probabilities
from bgat_pyro.models.protocols import Params

PROBED_PAIRS = 50_000
"""Searched beside the edges for the pair that needs most rounds."""

FLAT_DEGREE = 8
"""Without a base, a round proposes about this many pairs for each node."""


@dataclass(frozen=True, eq=False)
class Thinning:
    """Joins rounds of edges from `base`, or of uniform pairs, each thinned to its share of a rate.

    An edge of probability p is a Poisson count of rate −log(1 − p) that is not zero. The rounds
    must cover each pair's rate, and the largest need is read from the observed edges and a sample
    of pairs. If those edges could be a draw, about one edge of another lies past it, and that one
    is drawn a little too seldom.
    """

    log_odds: Callable[[Tensor, Tensor], Tensor]
    base: Any
    params: Params
    graph: Graph

    def draw(self, generator: np.random.Generator) -> np.ndarray:
        """Return the (E, 2) edges, some perhaps twice. Where it costs less, visit every pair."""
        graph = self.graph
        if self._cost > REDRAW_NODES**2:
            raise ValueError(
                f"drawing a graph with these covariates would visit {self._cost:,.0f} pairs, and "
                f"the limit is {REDRAW_NODES**2:,}. See docs/covariates.md on large graphs"
            )
        if self._cost == count_pairs(graph):
            return draw_pair_by_pair(lambda pairs: -np.expm1(-self._rates(pairs)), graph, generator)
        kept = []
        for _ in range(rounds := math.ceil(self._rounds)):
            pairs = self._propose(generator)
            chance = -np.expm1(-self._rates(pairs) / rounds)
            kept.append(pairs[generator.random(len(pairs)) * self._proposed(pairs) < chance])
        return np.vstack(kept)

    @property
    def is_cheap(self) -> bool:
        """Whether `draw` takes no more than about a second."""
        return self._cost <= EXACT_NODES**2

    @cached_property
    def _cost(self) -> float:
        """The number of pairs that a draw visits."""
        if self.graph.num_nodes <= SMALL_NODES or not (
            self.base is None or has_fast_draws(self.base)
        ):
            return count_pairs(self.graph)
        each = self._proposed(self._sample).mean() * count_pairs(self.graph) + self.graph.num_nodes
        return min(self._rounds * each, count_pairs(self.graph))

    @cached_property
    def _rounds(self) -> float:
        pairs = np.vstack([self.graph.edges, self._sample])
        offered = -np.log1p(-self._proposed(pairs).clip(TINY, 1 - 1e-9))
        return max(float((self._rates(pairs) / offered).max()), 1)

    @cached_property
    def _sample(self) -> np.ndarray:
        return uniform_pairs(self.graph, PROBED_PAIRS, np.random.default_rng(0))

    def _rates(self, pairs: np.ndarray) -> np.ndarray:
        with torch.no_grad():
            return np.logaddexp(
                0, self.log_odds(*torch.from_numpy(pairs.T.copy())).double().numpy()
            )

    def _propose(self, generator: np.random.Generator) -> np.ndarray:
        if self.base is not None:
            return np.asarray(self.base.draw_edges(self.params, self.graph, generator), np.int64)
        ones, rate = np.ones((self.graph.num_nodes, 1)), FLAT_DEGREE / self.graph.num_nodes
        return poisson_edges((ones, ones), np.array([[rate]]), self.graph.directed, generator)

    def _proposed(self, pairs: np.ndarray) -> np.ndarray:
        """Return the chance that `_propose` holds each pair."""
        if self.base is not None:
            return pair_probabilities(self.base, self.params, pairs)
        return np.full(len(pairs), -math.expm1(-FLAT_DEGREE / self.graph.num_nodes))
