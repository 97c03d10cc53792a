"""p(G | what was observed): each pair's probability, whole graphs, and the likeliest pairs."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch

from bgat_pyro.graph import Graph, key_pairs, places_among
from bgat_pyro.inference.engines.draws import params_at
from bgat_pyro.inference.isolation import isolated
from bgat_pyro.inference.reconstruction.odds import FEW, PairOdds, Pool, chances, mean_chance
from bgat_pyro.models.measurements.edge_noise import possible_pairs
from bgat_pyro.models.priors.likelihood import EXACT_NODES
from bgat_pyro.models.priors.link_model import LinkModel
from bgat_pyro.models.priors.pairs import CHUNK, all_pairs, among, count_pairs
from bgat_pyro.models.protocols import Draws

GRAPHS_PER_POOL = 12
SEARCH_ROUNDS, SEARCHED, POOL_LIMIT = 4, 100, 2**21
"""The likeliest pairs are sought in a few pools, each this many times their number."""


@dataclass(frozen=True, eq=False)
class TieState:
    """All that a reconstruction learnt.

    Attributes
    ----------
    shifts
        (2, draws): what is added to the log odds of the edges, and of the absent pairs, so that
        their totals agree with that draw's rates. Zero where the posterior is the model's own.
    p_real
        The probability of each observed edge.
    """

    prior: Any
    measurement: Any
    engine: Any
    draws: Draws
    seed: int
    shifts: np.ndarray
    p_real: np.ndarray


class Ties:
    """The posterior over the ties of `graph`. Pairs are row positions, the smaller first unless
    the graph is directed."""

    def __init__(self, graph: Graph, state: TieState, odds: PairOdds | None = None) -> None:
        self.graph, self.state, self.p_real = graph, state, state.p_real
        self.odds = odds or PairOdds(graph, state.prior, state.measurement, state.draws, state.seed)
        self._found: tuple[np.ndarray, np.ndarray] | None = None

    def probabilities(self, pairs: np.ndarray) -> np.ndarray:
        """Return the posterior probability of a tie for each of the (M, 2) `pairs`."""
        graph, shifts, found = self.graph, self.state.shifts, np.zeros(len(pairs))
        at = places_among(pairs, graph.edges, graph.num_nodes)
        listed, unseen = at >= 0, among(pairs, graph.unobserved, graph.num_nodes)
        found[listed] = self.p_real[at[listed]]
        possible = graph.possible(pairs) & (pairs[:, 0] != pairs[:, 1]) & ~listed
        for chosen, shift in ((possible & ~unseen, shifts[1]), (possible & unseen, 0 * shifts[1])):
            for rows in np.array_split(np.flatnonzero(chosen), 1 + len(pairs) // CHUNK):
                found[rows] = mean_chance(self.odds(pairs[rows]), shift)
        return found

    def draw(self, generator: np.random.Generator, pool: Pool | None = None) -> np.ndarray:
        """Return the (E, 2) edges of one graph. Its missing ties come from a `pool` of pairs."""
        odds, pool = self.odds, pool or self.odds.pool
        draw = generator.integers(self.state.shifts.shape[1])
        row, (listed, absent) = draw % len(odds.params), self.state.shifts[:, draw].tolist()
        added = (pool.odds[row] + absent).sigmoid() / pool.chance
        # A pair that stands for more than one tie passes the rest on, so that the total holds.
        added *= 1 + (added - 1).clamp(min=0).sum() / added[added < 1].sum().clamp(min=1)
        parts = (
            (self.graph.edges, (odds.edges[row] + listed).sigmoid()),
            (pool.pairs, added),
            (odds.unobserved.pairs, odds.unobserved.odds[row].sigmoid()),
        )
        return np.vstack([pairs[generator.random(len(p)) < p.numpy()] for pairs, p in parts])

    def graphs(self, size: int, seed: int) -> Iterator[np.ndarray]:
        """Yield `size` draws, from pools that are renewed so that any pair can be drawn."""
        generator, pool = np.random.default_rng([seed, self.state.seed]), self.odds.pool
        for number in range(size):
            if number % GRAPHS_PER_POOL == 0 and self.odds.pool_size < count_pairs(self.graph):
                pool = self.odds.fresh_pool(generator)
            yield self.draw(generator, pool)

    def totals(self) -> np.ndarray:
        """Return each draw's expected numbers of false edges and of missing ties, (2, draws)."""
        odds, (listed, absent) = self.odds, self.state.shifts
        unseen = float(odds.unobserved.odds.sigmoid().sum(1).mean())
        false = [float((1 - each).sum()) for each in chances(odds.edges, listed)]
        missing = [float((p / odds.pool.chance).sum()) for p in chances(odds.pool.odds, absent)]
        return np.array([false, np.add(missing, unseen)])

    def rates(self) -> list[pd.DataFrame]:
        """Return each draw's rates. A measurement that names none gets those of the whole list."""
        measurement, graph = self.odds.measurement, self.graph
        if hasattr(measurement, "rates"):
            with isolated(0), torch.no_grad():
                return [measurement.rates(params_at(self.state.draws, i)) for i in self.odds.chosen]
        false, missing = self.totals()
        ties = graph.num_edges - false + missing
        hits, untied = 1 - missing / ties, np.maximum(possible_pairs(graph) - ties, 1)
        rates = pd.DataFrame({"hit_rate": hits, "false_rate": false / untied})
        return [rates.iloc[[draw]].set_axis(["edges"]) for draw in range(len(rates))]

    def likeliest(self, size: int, node: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Return up to `size` absent pairs, at `node` if given, and their falling probabilities."""
        graph = self.graph
        if node is not None:
            pairs = np.column_stack([np.full(graph.num_nodes, node), np.arange(graph.num_nodes)])
            pairs = np.vstack([pairs, pairs[:, ::-1]]) if graph.directed else np.sort(pairs)
            return self._best(pairs, size)
        if self._found is None or len(self._found[0]) < size:
            room = max(size, 1000)
            kept = [self._shortlist(*each, room) for each in self._candidates(room)]
            keys = np.unique(np.vstack([graph.unobserved, *kept]) @ [graph.num_nodes, 1])
            self._found = self._best(key_pairs(keys, graph.num_nodes), room)
        return self._found[0][:size], self._found[1][:size]

    def _candidates(self, room: int) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
        """Yield pairs and any path counts: every pair if that is cheap, and else several pools."""
        graph, size = self.graph, max(self.odds.pool_size, CHUNK, min(SEARCHED * room, POOL_LIMIT))
        plain = not isinstance(self.state.prior, LinkModel) and graph.num_nodes <= EXACT_NODES
        if plain or count_pairs(graph) <= SEARCH_ROUNDS * size:
            yield from ((self._absent(pairs), None) for pairs in all_pairs(graph))
            return
        generator = np.random.default_rng(self.state.seed)
        for _ in range(SEARCH_ROUNDS):
            pairs, _, paths = self.odds.propose(size, generator)
            yield pairs, paths

    def _shortlist(self, pairs: np.ndarray, paths: np.ndarray | None, room: int) -> np.ndarray:
        rough = self.odds(pairs, paths, FEW).sigmoid().mean(0)
        return pairs[torch.topk(rough, min(2 * room, len(pairs))).indices.numpy()]

    def _best(self, pairs: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
        pairs = self._absent(pairs)
        chance = self.probabilities(pairs)
        best = np.argsort(-chance, kind="stable")[:size]
        return pairs[best], chance[best]

    def _absent(self, pairs: np.ndarray) -> np.ndarray:
        graph = self.graph
        listed = among(pairs, graph.edges, graph.num_nodes)
        return pairs[graph.possible(pairs) & ~listed & (pairs[:, 0] != pairs[:, 1])]
