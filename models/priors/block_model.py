"""The prior over memberships and block rates that all the block models share."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyro
import pyro.distributions as dist
import torch
from torch import Tensor

from bgat_pyro.graph import Graph
from bgat_pyro.models.priors import communities as shared
from bgat_pyro.models.priors.abilities import Presented
from bgat_pyro.models.priors.block_settings import BlockSettings
from bgat_pyro.models.priors.block_start import starting_values
from bgat_pyro.models.priors.distributions import (
    LogUniform,
    RateBeta,
    SparseDirichlet,
    informed_as_by,
    shapes_about,
)
from bgat_pyro.models.priors.features import observed_features
from bgat_pyro.models.protocols import Observation, Params

LEAST_CONCENTRATION = 1e-12
"""Added to that of an empty community, which would otherwise underflow to zero."""


@dataclass(frozen=True, repr=False)
class BlockModel(BlockSettings):
    """Dirichlet memberships π and Beta block rates B. See `MMSBM` for the settings."""

    def informed_by(self, beliefs: np.ndarray) -> Self:
        """Return this prior with a full B and π_i ~ Dirichlet(0.05 + 2·Q_i), Q being `beliefs`.

        A `concentration` that was set replaces the 0.05. Past 20 communities the 2 grows to K/10,
        so that the beliefs keep their share of the total. With more communities than classes,
        community k takes an equal share of class k mod C. With fewer, the smallest classes share
        the last community.
        """
        return replace(self, beliefs=beliefs, assortative=False)

    def model(self, graph: Graph) -> Params:
        """Draw the hyperparameters that are learnt, then each node's π_i and the rates in B."""
        return self._sample_sites(graph, pyro.plate("nodes", graph.num_nodes))

    def _sample_sites(self, graph: Graph, nodes: pyro.plate) -> Params:
        params: Params = {}
        memberships = self._membership_prior(graph, params)
        with nodes:
            params["memberships"] = pyro.sample("memberships", memberships)
        for name, mean in self.level_means(graph).items():
            params[name] = pyro.sample(name, RateBeta(*shapes_about(torch.tensor(mean))))
        params["block_rates"] = pyro.sample("block_rates", self._rate_prior(graph, params))
        return params

    def observations(self, graph: Graph) -> tuple[Observation, ...]:
        """Return the nodes' features, if the communities generate them."""
        return (observed_features(graph),) if self.features else ()

    def memberships(self, params: Params) -> Tensor:
        """Return π, (N, K)."""
        return params["memberships"]

    def block_matrix(self, params: Params) -> Tensor:
        """Return B, (K, K), from its free entries."""
        rates = params["block_rates"]
        nodes, size = params["memberships"].shape
        if not self.assortative:
            return shared.as_matrix(rates, size)
        if self.has_background:
            return params["between_rate"] + (1 - params["between_rate"]) * rates.diag()
        diagonal = torch.eye(size, dtype=torch.bool, device=rates.device)
        return torch.where(diagonal, rates, self.fixed_between(nodes))

    def presented(self) -> Presented:
        """Return B as ``block_matrix``, and with ``"auto"`` the number of occupied communities."""
        shown: Presented = {"block_matrix": (self.block_matrix, ("community", "to_community"))}
        if self.automatic:
            shown["communities"] = lambda draw: shared.count_occupied(draw["memberships"]), ()
        return shown

    def start(
        self, graph: Graph, generator: np.random.Generator, memberships: np.ndarray | None = None
    ) -> Params:
        """Start π at `memberships`, the beliefs or clusters, and all else at what suits that π."""
        return starting_values(self, graph, self.node_weights(graph), generator, memberships)

    def node_weights(self, graph: Graph) -> np.ndarray:
        """Return a first guess at each node's weight as a sender and as a receiver, (N, 2)."""
        return np.ones((graph.num_nodes, 2), np.float32)

    def align(self, params: Params, reference: Params) -> Params:
        """Relabel the communities to match `reference`, unless beliefs have fixed the labels."""
        if self.beliefs is not None:
            return params
        order = shared.matching_order(params["memberships"], reference["memberships"])
        if order.equal(torch.arange(len(order))):
            return params
        rates = params["block_rates"]
        matrix = rates.diag() if self.assortative else shared.as_matrix(rates, len(order))
        moved = {"block_rates": self.free_entries(matrix[order][:, order], rates.ndim == 2)}
        for name in params.keys() & {"memberships", "community_weights"}:
            moved[name] = params[name][..., order]
        for name in params.keys() & {"feature_means", "feature_rates"}:
            moved[name] = params[name][order]
        if (shares := params.get("attribute_shares")) is not None:
            blocks = shared.as_matrix(shares, len(order), shares.ndim == 3)[order][:, order]
            moved["attribute_shares"] = shared.as_entries(blocks, shares.ndim == 3)
        return params | moved

    def _membership_prior(self, graph: Graph, params: Params) -> dist.Dirichlet:
        """Return the Dirichlet of π, after drawing its own parameters into `params`."""
        nodes, size = graph.num_nodes, self.num_communities(graph)
        if self.beliefs is not None:
            shared.check_rows(self.beliefs, graph)
            return dist.Dirichlet(torch.as_tensor(self.informed_concentration))
        if self.concentration is not None and not self.automatic:
            return dist.Dirichlet(torch.full((size,), float(self.concentration)).expand(nodes, -1))
        if self.concentration is None:
            belief = LogUniform(*self.concentration_bounds(graph))
            alpha = params["concentration"] = pyro.sample("concentration", belief)
        else:
            alpha = torch.tensor(float(self.concentration))
        if self.automatic:
            sparse = SparseDirichlet(torch.full((size,), self.community_mass / size))
            weights = pyro.sample("community_weights", sparse, infer=informed_as_by(nodes))
            params["community_weights"] = weights
            return SparseDirichlet(alpha[..., None] * weights + LEAST_CONCENTRATION)
        return SparseDirichlet(alpha[..., None].expand(*alpha.shape, size))

    def _rate_prior(self, graph: Graph, params: Params) -> Any:
        size = self.num_communities(graph)
        diagonal = self.free_entries(torch.eye(size, dtype=torch.bool), graph.directed)
        if self.learns_within:
            entries = (..., *[None] * diagonal.ndim)
            means = params["within_rate"][entries].where(diagonal, params["between_rate"][entries])
            return RateBeta(*shapes_about(means)).to_event(diagonal.ndim)
        shapes = zip(*self.fixed_shapes(graph), strict=True)
        a, b = (torch.where(diagonal, float(on), float(off)) for on, off in shapes)
        return dist.Beta(a, b).to_event()

    @cached_property
    def informed_concentration(self) -> np.ndarray:
        """The (N, K) parameters of π's Dirichlet, in a prior with beliefs."""
        assert self.beliefs is not None
        size = self.given_communities or self.beliefs.shape[1]
        floor, weight = self.informed_weights(size)
        return np.ascontiguousarray(floor + weight * shared.regroup(self.beliefs, size), np.float32)
