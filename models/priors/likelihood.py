"""log p(G_obs | ζ) for any prior, and the Pyro model that joins it to the prior."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyro
import torch
from pyro.poutine.messenger import Messenger
from pyro.poutine.util import site_is_subsample
from torch import Tensor

from bgat_pyro.graph import Graph
from bgat_pyro.models.priors.observations import ObservedLabels, ObservedMarks
from bgat_pyro.models.priors.pairs import CHUNK, all_pairs, among, count_pairs
from bgat_pyro.models.protocols import Params, Prior

SMALL_NODES = 300
"""Up to this size, the likelihood always visits every pair."""

EXACT_NODES = 3_000
"""Past this size, a likelihood that must visit every pair is refused."""

Probabilities = Callable[[Params, Tensor, Tensor], Tensor]


def log_bernoulli(probabilities: Tensor, linked: Tensor) -> Tensor:
    """Return each pair's log-probability, finite even where the outcome was held impossible."""
    return torch.where(linked, probabilities, 1 - probabilities).clamp(min=1e-30).log()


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

    def log_likelihood(self, prior: Prior, params: Params) -> Tensor:
        """Return log p(G_obs | ζ) in the cheapest way that the engine allows."""
        if hasattr(prior, "log_likelihood"):
            return prior.log_likelihood(params, self)
        if self.small or not self.may_sample:
            return self.exact(prior.edge_probabilities, params)
        return self.subsampled(prior.edge_probabilities, params)

    def exact(self, probabilities: Probabilities, params: Params) -> Tensor:
        """Sum over every observed pair, holding one chunk's intermediate values at a time."""
        if self.graph.num_nodes > EXACT_NODES:
            raise ValueError(
                f"this engine needs the exact likelihood, which visits every pair and is limited "
                f"to {EXACT_NODES:,} nodes; the graph has {self.graph.num_nodes:,}. "
                'The engines "svi" and "langevin" subsample pairs'
            )
        if self.graph.num_nodes**2 <= CHUNK:
            source, target, linked = self._only_chunk
            return log_bernoulli(probabilities(params, source, target), linked).sum()

        def terms(*values: Tensor) -> Iterator[Tensor]:
            named = dict(zip(params, values, strict=True))
            for source, target, linked in self._chunks():
                yield log_bernoulli(probabilities(named, source, target), linked).sum()

        return _SumOfChunks.apply(terms, *params.values())

    def subsampled(self, probabilities: Probabilities, params: Params) -> Tensor:
        """Estimate the sum without bias, from all edges and a fresh sample of non-edges."""
        edges = self.graph.num_edges
        source, target, weight = self.sample_non_edges()
        chance = probabilities(
            params,
            torch.cat([self.source[:edges], source]),
            torch.cat([self.target[:edges], target]),
        )
        present = chance[:edges].clamp(min=1e-30).log().sum()
        return present + weight * log_absent(chance[edges:]).sum()

    def sample_non_edges(self) -> tuple[Tensor, Tensor, float]:
        """Return uniformly drawn non-edges, and how many pairs each one stands for."""
        nodes = self.graph.num_nodes
        size = max(10_000, 2 * (nodes + self.graph.num_edges))
        source = torch.randint(nodes, (size,), device=self.device)
        target = (source + torch.randint(1, nodes, (size,), device=self.device)) % nodes
        if not self.graph.directed:
            source, target = torch.minimum(source, target), torch.maximum(source, target)
        keys = source * nodes + target
        kept = self._keys[torch.searchsorted(self._keys, keys)] != keys
        return source[kept], target[kept], count_pairs(self.graph) / size

    @cached_property
    def _keys(self) -> Tensor:
        nodes = self.graph.num_nodes
        keys = (self.source * nodes + self.target).sort().values
        return torch.cat([keys, keys.new_tensor([nodes**2])])

    @cached_property
    def _only_chunk(self) -> tuple[Tensor, Tensor, Tensor]:
        return next(self._chunks())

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


class _Collect(Messenger):
    def __init__(self) -> None:
        self.params: Params = {}

    def _pyro_post_sample(self, site: Any) -> None:
        if not site_is_subsample(site):
            self.params[site["name"]] = site["value"]


def run_prior(prior: Prior, graph: Graph) -> Params:
    """Run the prior's model, and return the value of each of its sites."""
    collect = _Collect()
    with collect:
        prior.model(graph)
    return collect.params


@dataclass(frozen=True, eq=False)
class JointModel:
    """The Pyro model that engines fit: p(ζ) · p(G_obs | ζ), and any labels and marks given ζ."""

    prior: Any
    pairs: ObservedPairs
    labels: ObservedLabels | None = None
    marks: ObservedMarks | None = None

    def __call__(self, graph: Graph) -> None:
        # The device context slows every operation, so the CPU goes without it.
        with nullcontext() if self.pairs.device == "cpu" else torch.device(self.pairs.device):
            params = run_prior(self.prior, graph)
            pyro.factor("observed_edges", self.pairs.log_likelihood(self.prior, params))
            if self.labels is not None:
                self.labels.observe(self.prior.memberships(params))
            if self.marks is not None:
                self.marks.observe(self.prior, params, graph)
