"""log p(G_obs | ζ) for any prior and measurement: a sum over pairs, exact or sampled."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bgat_pyro.graph import Graph
from bgat_pyro.models.priors.abilities import (
    has_fast_likelihood,
    is_written_for,
)
from bgat_pyro.models.priors.pairs import CHUNK, SMALL_NODES, TINY, all_pairs, among, count_pairs
from bgat_pyro.models.protocols import Measurement, Params

EXACT_NODES = 3_000
"""Past this size, a likelihood that must visit every pair is refused."""

LEAST_SAMPLE = 10_000
"""Fewer sampled pairs than this would save no time."""

HUB_SAMPLE = 40_000
"""With a much smaller sample by degree, a dense graph's fit understates its largest hubs."""

SAMPLED_DEGREE = 20
"""A uniform sample has at most this many pairs for each node, however dense the graph."""

TABLE_BYTES = 128
"""A dense graph's pairs are looked up in a table, if it takes no more than this for each edge."""

Probabilities = Callable[[Params, Tensor, Tensor], Tensor]
Terms = Callable[[Params, Tensor, Tensor, Tensor], Tensor]
"""From ζ, the pairs' two ends and whether each is an edge, to each pair's log-likelihood."""


def pair_terms(probabilities: Probabilities, measurement: Measurement | None = None) -> Terms:
    """Return each pair's log-likelihood, finite even where the outcome was held impossible.

    With a `measurement` the true tie is summed out: log(p·L₁ + (1 − p)·L₀).
    """

    def terms(params: Params, source: Tensor, target: Tensor, linked: Tensor) -> Tensor:
        chance = probabilities(params, source, target)
        no_tie, tie = log_absent(chance), chance.clamp(min=TINY).log()
        if measurement is None:
            return torch.where(linked, tie, no_tie)
        if_no_tie, if_tie = measurement.log_likelihoods(params, source, target)
        return torch.logaddexp(no_tie + if_no_tie, tie + if_tie)

    return terms


class ObservedPairs:
    """A graph's pairs as tensors, with the sums over them that likelihoods are made of.

    Attributes
    ----------
    source, target : Tensor
        The E edges, followed by the unobserved pairs. Every other pair is a non-edge.
    may_sample : bool
        Whether the engine accepts an unbiased estimate in place of the sum.
    choices : dict
        Where a likelihood keeps a decision that must hold for a whole run.
    """

    def __init__(self, graph: Graph, may_sample: bool = False, device: str = "cpu") -> None:
        self.graph, self.may_sample, self.device = graph, may_sample, device
        self.source, self.target = self._columns(np.vstack([graph.edges, graph.unobserved]))
        self.small = graph.num_nodes <= SMALL_NODES
        self.choices: dict[str, bool] = {}

    def log_likelihood(self, prior: Any, params: Params, measurement: Any = None) -> Tensor:
        """Return log p(G_obs | ζ), or with a `measurement` log p(reports | ζ, rates).

        A fast path serves where one was written for this very model.
        """
        if measurement is None and has_fast_likelihood(prior):
            return prior.log_likelihood(params, self)
        if is_written_for(measurement, "log_likelihood", "log_likelihoods"):
            return measurement.log_likelihood(prior, params, self)
        return self.total(pair_terms(prior.edge_probabilities, measurement), params)

    def total(self, terms: Terms, params: Params) -> Tensor:
        """Sum `terms` over every observed pair, or estimate that if the engine allows.

        The estimate is unbiased, from all edges and a fresh sample of non-edges.
        """
        if self.small or not self.may_sample:
            return self._exact_total(terms, params)
        *sample, weights = self.weighted_sample()
        return (weights * terms(params, *sample)).sum()

    def exact(self, probabilities: Probabilities, params: Params) -> Tensor:
        """Return the log-likelihood of edges that have these `probabilities`, from every pair."""
        return self._exact_total(pair_terms(probabilities), params)

    @cached_property
    def every_pair(self) -> tuple[Tensor, Tensor, Tensor]:
        """Both ends of every observed pair, and whether it is an edge. For small graphs only."""
        source, target, linked = map(torch.cat, zip(*self._chunks(), strict=True))
        return source, target, linked

    def _exact_total(self, terms: Terms, params: Params) -> Tensor:
        """Hold one chunk's intermediate values at a time."""
        if self.graph.num_nodes > EXACT_NODES:
            raise ValueError(
                f"this engine needs the exact likelihood, which visits every pair and is limited "
                f"to {EXACT_NODES:,} nodes; the graph has {self.graph.num_nodes:,}. "
                'The engines "svi" and "langevin" subsample pairs'
            )
        if self.graph.num_nodes**2 <= CHUNK:
            return terms(params, *self.every_pair).sum()

        def sums(*values: Tensor) -> Iterator[Tensor]:
            named = dict(zip(params, values, strict=True))
            return (terms(named, *chunk).sum() for chunk in self._chunks())

        return _SumOfChunks.apply(sums, *params.values())

    def sample_non_edges(self) -> tuple[Tensor, Tensor, float]:
        """Return uniformly drawn non-edges, and how many pairs each one stands for."""
        nodes = self.graph.num_nodes
        size = max(LEAST_SAMPLE, min(2 * (nodes + self.graph.num_edges), SAMPLED_DEGREE * nodes))
        source = torch.randint(nodes, (size,), device=self.device)
        target = (source + torch.randint(1, nodes, (size,), device=self.device)) % nodes
        return *self._non_edges(source, target), count_pairs(self.graph) / size

    def weighted_sample(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Return the edges and sampled non-edges: both ends, which are edges, and weights."""
        edges = self.graph.num_edges
        source, target, weight = self.sample_non_edges()
        linked = torch.arange(edges + len(source), device=self.device) < edges
        ends = torch.cat([self.source[:edges], source]), torch.cat([self.target[:edges], target])
        return *ends, linked, torch.where(linked, 1.0, weight)

    def sample_by_degree(self) -> tuple[Tensor, Tensor, Tensor]:
        """Return non-edges whose ends are drawn by degree, and how many pairs each stands for.

        What a series leaves out lies mostly between hubs, so a small sample of this kind will do.
        """
        size = max(min(2 * self.graph.num_edges, HUB_SAMPLE), 2 * self.graph.num_nodes)
        ends, rarity = self._ends
        drawn = ends[torch.randint(len(ends), (2, size), device=self.device)]
        source, target = self._non_edges(*drawn)
        draws = size * (1 if self.graph.directed else 2)
        return source, target, rarity[source] * rarity[target] / draws

    def _non_edges(self, source: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        if not self.graph.directed:
            source, target = torch.minimum(source, target), torch.maximum(source, target)
        nodes = self.graph.num_nodes
        keys = source * nodes + target
        if keys.is_cpu:  # In order, they find the listed pairs, and later their rows, in the cache.
            keys.numpy().sort()
        if nodes**2 <= TABLE_BYTES * len(self.source):
            keys = keys.masked_select(self._is_non_edge.take(keys))
        else:
            unlisted = self._keys[torch.searchsorted(self._keys, keys)] != keys
            keys = keys.masked_select(unlisted & (keys % (nodes + 1) != 0))  # Nor on the diagonal.
        source = keys // nodes
        return source, keys - source * nodes

    @cached_property
    def _ends(self) -> tuple[Tensor, Tensor]:
        """Each node, repeated the more the higher its degree, and 1 / the share that it has."""
        degrees = np.bincount(self.graph.edges.ravel(), minlength=self.graph.num_nodes)
        repeats = 1 + np.round(3 * degrees / max(degrees.mean(), 1)).astype(np.int64)
        ends = torch.as_tensor(np.repeat(np.arange(len(repeats)), repeats), device=self.device)
        return ends, torch.as_tensor(len(ends) / repeats, dtype=torch.float32, device=self.device)

    @cached_property
    def _is_non_edge(self) -> Tensor:
        table = torch.ones((self.graph.num_nodes,) * 2, dtype=torch.bool, device=self.device)
        table[self.source, self.target] = False
        return table.fill_diagonal_(False)

    @cached_property
    def _keys(self) -> Tensor:
        nodes = self.graph.num_nodes
        keys = np.vstack([self.graph.edges, self.graph.unobserved]) @ [nodes, 1]
        return torch.as_tensor(np.append(np.sort(keys), nodes**2), device=self.device)

    def _chunks(self) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        graph = self.graph
        for pairs in all_pairs(graph):
            pairs = pairs[~among(pairs, graph.unobserved, graph.num_nodes)]
            linked = among(pairs, graph.edges, graph.num_nodes)
            yield *self._columns(pairs), torch.as_tensor(linked, device=self.device)

    def _columns(self, pairs: np.ndarray) -> tuple[Tensor, Tensor]:
        source, target = torch.as_tensor(pairs.T.copy(), device=self.device)
        return source, target


def log_absent(probabilities: Tensor) -> Tensor:
    """Return log(1 − p), precise for the tiny p of a large graph."""
    return torch.log1p(-probabilities.clamp(max=1 - torch.finfo(probabilities.dtype).eps))


class _SumOfChunks(torch.autograd.Function):
    """Differentiate each term as it is made, so that none of them has to be kept."""

    @staticmethod
    def forward(ctx: Any, terms: Callable[..., Iterator[Tensor]], *values: Tensor) -> Tensor:
        wanted = ctx.needs_input_grad[1:]
        leaves = [v.detach().requires_grad_(w) for v, w in zip(values, wanted, strict=True)]
        sums = []
        with torch.enable_grad():
            for term in terms(*leaves):
                if term.requires_grad:
                    term.backward()
                sums.append(term.detach())
        ctx.gradients = [leaf.grad for leaf in leaves]
        return torch.stack(sums).sum()

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> Any:
        return None, *(None if grad is None else upstream[0] * grad for grad in ctx.gradients)
