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
from bgat_pyro.models.priors.abilities import HasSweeps, NoSweeps, Sweeper
from bgat_pyro.models.priors.distributions import base_distribution
from bgat_pyro.models.priors.observations import ObservedAttributes, ObservedLabels
from bgat_pyro.models.priors.pairs import CHUNK, SMALL_NODES, TINY, all_pairs, among, count_pairs
from bgat_pyro.models.protocols import Params, Prior
from bgat_pyro.models.settings import label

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


def log_bernoulli(probabilities: Tensor, linked: Tensor) -> Tensor:
    """Return each pair's log-probability, finite even where the outcome was held impossible."""
    return torch.where(linked, probabilities, 1 - probabilities).clamp(min=TINY).log()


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
        source, target, _, weights = self.weighted_sample()
        chance, edges = probabilities(params, source, target), self.graph.num_edges
        present = chance[:edges].clamp(min=TINY).log().sum()
        return present + (weights[edges:] * log_absent(chance[edges:])).sum()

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
    def __init__(self, given: Params) -> None:
        self.given = given
        self.sites: dict[str, Any] = {}

    def _pyro_sample(self, site: Any) -> None:
        if site["name"] in self.given:
            site["value"] = self.given[site["name"]]

    def _pyro_post_sample(self, site: Any) -> None:
        if not site_is_subsample(site):
            self.sites[site["name"]] = site


def prior_sites(prior: Prior, graph: Graph, given: Params | None = None) -> dict[str, Any]:
    """Run the prior's model, with any sites `given`, and return Pyro's record of each site."""
    collect = _Collect(given or {})
    with collect:
        prior.model(graph)
    return collect.sites


def run_prior(prior: Prior, graph: Graph, given: Params | None = None) -> Params:
    """Return the value of each of `prior_sites`."""
    return {name: site["value"] for name, site in prior_sites(prior, graph, given).items()}


@dataclass(frozen=True, eq=False)
class JointModel:
    """The Pyro model that engines fit: p(ζ) · p(G_obs | ζ), and any labels and marks given ζ."""

    prior: Any
    pairs: ObservedPairs
    labels: ObservedLabels | None = None
    attributes: ObservedAttributes | None = None

    def __call__(self, graph: Graph) -> None:
        # The device context slows every operation, so the CPU goes without it.
        with nullcontext() if self.pairs.device == "cpu" else torch.device(self.pairs.device):
            params = run_prior(self.prior, graph)
            pyro.factor("observed_edges", self.pairs.log_likelihood(self.prior, params))
            if self.labels is not None:
                self.labels.observe(self.prior.memberships(params))
            if self.attributes is not None:
                self.attributes.observe(self.prior, params, graph)

    @property
    def num_nodes(self) -> int:
        """The length of a site that has a value for each node."""
        return self.pairs.graph.num_nodes

    def sweeper(self, start: Params, generator: np.random.Generator) -> Sweeper:
        """Return a chain of the prior's own sampler for this model, for the engine ``"gibbs"``."""
        if not isinstance(self.prior, HasSweeps):
            raise NoSweeps(
                f'the engine "gibbs" needs a prior with a sweeper method, such as a block model. '
                f'{label(self.prior)} has none, but "svi", "nuts" and "langevin" fit any prior'
            )
        return self.prior.sweeper(self, start, generator)

    def class_scores(self, values: Params, name: str, options: Tensor) -> tuple[Tensor, Tensor]:
        """Return a random half of the nodes, and their log-probability of each of `options`.

        `name` is a site with a class for each node. The estimate is unbiased, up to a constant for
        each node, given all other `values`. The whole half takes each option at once, so only its
        pairs with the other half count, and they count twice.
        """
        moved = torch.rand(self.num_nodes, device=options.device) < 0.5
        sample = self.pairs.weighted_sample()
        across = moved[sample[0]] != moved[sample[1]]
        source, target, linked, weights = (part[across] for part in sample)
        owner, scores = torch.where(moved[source], source, target), []
        for option in options:
            trial = values | {name: torch.where(moved, option, values[name])}
            sites = prior_sites(self.prior, self.pairs.graph, trial)
            params = {key: site["value"] for key, site in sites.items()}
            chance = self.prior.edge_probabilities(params, source, target)
            terms = 2 * weights * log_bernoulli(chance, linked)
            score = terms.new_zeros(self.num_nodes).index_add_(0, owner, terms)
            score += sum(_node_terms(site, self.num_nodes) for site in sites.values())
            if self.labels is not None:
                score += self.labels.node_terms(self.prior.memberships(params))
            scores.append(score)
        return moved, torch.stack(scores, 1)


def _node_terms(site: dict[str, Any], nodes: int) -> Tensor | float:
    """Return each node's part of a site's log-density, if the site has a row for each node."""
    terms = base_distribution(site).log_prob(site["value"])
    return terms.reshape(nodes, -1).sum(1) if terms.shape[:1] == (nodes,) else 0.0
