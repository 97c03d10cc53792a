"""A pair's posterior log odds of a tie: the prior's, plus the measurement's log ratio."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from bgat_pyro.graph import Graph
from bgat_pyro.inference.engines.draws import count, params_at
from bgat_pyro.inference.isolation import isolated
from bgat_pyro.inference.reconstruction.proposals import Proposal, propose
from bgat_pyro.models.kernels.threads import in_threads
from bgat_pyro.models.measurements.edge_noise import MISSING_SHAPES
from bgat_pyro.models.priors.abilities import bound
from bgat_pyro.models.priors.link_model import LinkModel
from bgat_pyro.models.priors.link_paths import Neighbourhoods
from bgat_pyro.models.priors.pairs import CHUNK, TINY, as_modelled, count_pairs
from bgat_pyro.models.protocols import Draws, Params

MOST_DRAWS, LEAST_DRAWS, CELLS = 400, 4, 2**20
"""A table has a row for as many draws of ζ as fit in these cells. A large graph's vary little."""

FEW = 16
"""Enough draws to rank pairs by."""

POOL_PER_EDGE, POOL_RANGE = 8, (2**15, 2**18)
"""A pool has this many pairs for each edge, within this range."""
POOL_PER_MISSING = 2
"""It also has at least this many for each tie that the list may lack."""
LEAST_CAP = 5.0
"""A pair of the pool may always stand for this many ties."""
ROWS = 2**15


class Pool(NamedTuple):
    """Absent `pairs`, each one's `chance` of being among them, and its column of log odds."""

    pairs: np.ndarray
    chance: Tensor
    odds: Tensor


class PairOdds:
    """Tables of log odds, with a row for each of a few draws and a column for each pair."""

    def __init__(self, graph: Graph, prior: Any, measurement: Any, draws: Draws, seed: int) -> None:
        self.graph, self.seed, self.draws = graph, seed, draws
        self.prior = bound(prior, seen := as_modelled(prior, graph))
        self.measurement = bound(measurement, graph if graph.reports is None else seen)
        size = np.clip(POOL_PER_EDGE * graph.num_edges, *POOL_RANGE)
        rate = getattr(measurement, "missing_rate", 0.5) or MISSING_SHAPES[0] / sum(MISSING_SHAPES)
        size = max(size, POOL_PER_MISSING * graph.num_edges * min(rate / (1 - rate), 1))
        self.pool_size = int(min(size, count_pairs(graph)))
        # In any order, so that the first few span the chains.
        self.chosen = np.random.default_rng(0).permutation(count(draws))[:MOST_DRAWS].tolist()
        rows = min(len(self.chosen), max(CELLS // max(self.pool_size, 1), LEAST_DRAWS))
        self.params = [params_at(draws, self.chosen[row]) for row in range(rows)]

    def __call__(
        self, pairs: np.ndarray, paths: np.ndarray | None = None, rows: int | None = None
    ) -> Tensor:
        """Return the table, or its first `rows`, for `pairs` whose `paths` may be known."""
        draws = self.params[:rows]
        with isolated(0), torch.no_grad():
            table = self._prior(draws, pairs, paths)
            for first in range(0, len(pairs), CHUNK):
                ends = torch.as_tensor(pairs[first : first + CHUNK].T.copy()).unbind()
                for row, params in zip(table, draws, strict=True):
                    no_tie, tie = self.measurement.log_likelihoods(params, *ends)
                    row[first : first + CHUNK] += tie - no_tie
        return table

    def before(self, pairs: np.ndarray) -> np.ndarray:
        """Return the prior's mean log odds, which do not count a pair's own measurement."""
        with isolated(0), torch.no_grad():
            return self._prior(self.params[:FEW], pairs, None).mean(0).numpy()

    def contributions(self, pairs: np.ndarray) -> dict[str, np.ndarray]:
        """Return `before`, split into the link model's terms if that is the prior."""
        if not isinstance(self.prior, LinkModel):
            return {"prior": self.before(pairs)}
        with isolated(0):
            weights = torch.stack([params["weights"] for params in self.params]).mean(0)
            return self.prior.contributions({"weights": weights}, pairs)

    def _prior(self, draws: list[Params], pairs: np.ndarray, paths: np.ndarray | None) -> Tensor:
        table, prior = torch.empty(len(draws), len(pairs)), self.prior
        if isinstance(prior, LinkModel):
            weights = {"weights": torch.stack([params["weights"] for params in draws])}
            counts = self.around.paths(pairs) if paths is None else paths

            def fill(part: slice) -> None:
                table[:, part] = prior.log_odds(weights, prior.inputs(pairs[part], counts[part]))

            in_threads(fill, [slice(at, at + ROWS) for at in range(0, len(pairs), ROWS)])
            return table
        for first in range(0, len(pairs), CHUNK):
            ends = torch.as_tensor(pairs[first : first + CHUNK].T.copy())
            for row, params in zip(table, draws, strict=True):
                row[first : first + CHUNK] = prior.edge_probabilities(params, *ends)
        return table.clamp_(TINY, 1 - 1e-7).logit_()

    @cached_property
    def edges(self) -> Tensor:
        """The table for the observed edges."""
        return self(self.graph.edges)

    @cached_property
    def unobserved(self) -> Pool:
        """The pairs that nobody looked at."""
        pairs = self.graph.unobserved[self.graph.possible(self.graph.unobserved)]
        return Pool(pairs, torch.ones(len(pairs)), self(pairs))

    @cached_property
    def pool(self) -> Pool:
        """The usual sample of absent pairs."""
        return self.fresh_pool(np.random.default_rng(self.seed))

    def fresh_pool(self, generator: np.random.Generator) -> Pool:
        """Return another sample of absent pairs."""
        pairs, chance, paths = self.propose(self.pool_size, generator)
        odds, sampled = self(pairs, paths), torch.tensor(chance, dtype=torch.float32)
        # A likely pair that was unlikely to be sampled would stand for much of the total, and so
        # skew every other's probability. This is truncated importance sampling.
        ties = odds.sigmoid().mean(0)
        most = max(float((ties / sampled).sum()) / (len(pairs) + 1) ** 0.5, LEAST_CAP)
        return Pool(pairs, sampled.maximum(ties / most), odds)

    def propose(self, size: int, generator: np.random.Generator) -> Proposal:
        """Return about `size` absent pairs."""
        with isolated(0):
            alike = self.prior.terms.alike if isinstance(self.prior, LinkModel) else None
        return propose(self.graph, self.around, size, generator, alike)

    @cached_property
    def around(self) -> Neighbourhoods:
        """The observed graph, as walks see it."""
        if isinstance(self.prior, LinkModel):
            return self.prior.terms.around
        return Neighbourhoods(self.graph, np.ones(self.graph.num_edges))


def chances(table: Tensor, shifts: np.ndarray) -> Iterator[Tensor]:
    """Yield each draw's probabilities: its shift, added to the table's rows in turn."""
    for draw, shift in enumerate(shifts.tolist()):
        yield (table[draw % len(table)] + shift).sigmoid_()


def mean_chance(table: Tensor, shifts: np.ndarray) -> np.ndarray:
    """Return the mean of `chances`."""
    total = torch.zeros(table.shape[1], dtype=torch.float64)
    for chance in chances(table, shifts):
        total += chance
    return total.numpy() / len(shifts)
