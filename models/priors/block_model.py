"""The settings and bookkeeping common to the plain and the degree-corrected block model."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyro
import pyro.distributions as dist
import torch
from torch import Tensor

from bgat_pyro.graph import Graph
from bgat_pyro.limits import check_limit
from bgat_pyro.models.priors import communities as shared
from bgat_pyro.models.priors.communities import SMALLEST_CONCENTRATION
from bgat_pyro.models.priors.pairs import density
from bgat_pyro.models.protocols import Params
from bgat_pyro.models.settings import check_count, check_positive, describe

MEMBERSHIP_LIMIT = 200_000_000
"""The most nodes × communities."""


@dataclass(frozen=True, repr=False)
class BlockModel:
    """Dirichlet memberships π and Beta block rates B. See `MMSBM` for the settings."""

    communities: int | None = None
    concentration: float | None = None
    rate_prior: tuple[float, float] | None = None
    assortative: bool = True
    off_diagonal: float | None = None
    directed: bool | None = None
    beliefs: np.ndarray | None = field(default=None, compare=False)

    __repr__ = describe

    def __post_init__(self) -> None:
        if self.communities is not None:
            check_count("communities", self.communities)
            check_limit("classes", self.communities, "the prior")
        if self.off_diagonal is not None:
            check_positive("off_diagonal", self.off_diagonal, below=1)
        if self.concentration is not None:
            _check_concentration("concentration", self.concentration)
        if self.rate_prior is not None:
            if np.shape(self.rate_prior) != (2,):
                raise ValueError(f"rate_prior must be Beta's (a, b), not {self.rate_prior!r}")
            object.__setattr__(self, "rate_prior", tuple(self.rate_prior))
            for value in self.rate_prior:
                _check_concentration("each number in rate_prior", value)
        if self.beliefs is not None:
            object.__setattr__(self, "beliefs", shared.check_beliefs(self.beliefs))

    @property
    def uses_edges(self) -> bool:
        """Whether the prior has seen the edges, as beliefs usually have."""
        return self.beliefs is not None

    def informed_by(self, beliefs: np.ndarray) -> Self:
        """Return this prior with a full B and π_i ~ Dirichlet(0.05 + 2·Q_i), Q being `beliefs`.

        A `concentration` that was set replaces the 0.05. Past 20 communities the 2 grows to K/10,
        so that the beliefs keep their share of the total. With more communities than classes,
        community k takes an equal share of class k mod C. With fewer, the smallest classes share
        the last community.
        """
        return replace(self, beliefs=beliefs, assortative=False)

    def num_communities(self, graph: Graph) -> int:
        """Return K: as set, or else the number of classes."""
        classes = graph.num_classes if self.beliefs is None else self.beliefs.shape[1]
        size = self.communities or classes
        if not size:
            name = type(self).__name__
            raise ValueError(
                f"the graph has no labels to count communities from: use {name}(communities=...)"
            )
        if size * graph.num_nodes > MEMBERSHIP_LIMIT:
            raise ValueError(
                f"{graph.num_nodes:,} nodes × {size:,} communities is past the limit of "
                f"{MEMBERSHIP_LIMIT:,} memberships: set fewer communities"
            )
        return size

    def model(self, graph: Graph) -> Params:
        """Draw π_i ~ Dirichlet(α) for each node, and each free entry of B from its Beta."""
        size = self.num_communities(graph)
        if self.beliefs is None:
            alpha = self.concentration or min(max(1 / size, SMALLEST_CONCENTRATION), 0.2)
            concentration = torch.full((size,), float(alpha)).expand(graph.num_nodes, size)
        else:
            shared.check_rows(self.beliefs, graph)
            concentration = torch.as_tensor(self._informed_concentration)
        memberships = dist.Dirichlet(concentration).to_event(1)
        rates = dist.Beta(*self._rate_prior(graph, size)).to_event()
        return {
            "memberships": pyro.sample("memberships", memberships),
            "block_rates": pyro.sample("block_rates", rates),
        }

    def memberships(self, params: Params) -> Tensor:
        """Return π, (N, K)."""
        return params["memberships"]

    def block_matrix(self, params: Params) -> Tensor:
        """Return B, (K, K), from its free entries."""
        rates = params["block_rates"]
        nodes, size = params["memberships"].shape
        if self.assortative:
            between = self.off_diagonal or min(1e-4, 0.3 / nodes)
            return torch.where(
                torch.eye(size, dtype=torch.bool, device=rates.device), rates, between
            )
        if rates.ndim == 2:
            return rates
        rows, columns = torch.triu_indices(size, size, device=rates.device)
        upper = rates.new_zeros(size, size).index_put((rows, columns), rates)
        return upper + upper.triu(1).T

    def start(
        self, graph: Graph, generator: np.random.Generator, memberships: np.ndarray | None = None
    ) -> Params:
        """Start π at `memberships`, the beliefs or spectral clusters, and B at their densities."""
        size = self.num_communities(graph)
        given = self.beliefs if memberships is None else memberships
        if given is None:
            soft = shared.spectral_memberships(graph, size, self.assortative, generator)
        else:
            name = "beliefs" if memberships is None else "memberships"
            shared.check_rows(given, graph, name)
            soft = shared.regroup(shared.check_beliefs(given, name), size) + np.float32(1e-3 / size)
            if size > given.shape[1]:
                # Communities that share a class would otherwise stay identical.
                soft *= generator.uniform(0.2, 1, soft.shape)
            soft /= soft.sum(1, keepdims=True)
        rates = torch.tensor(shared.block_densities(graph, soft), dtype=torch.float32)
        return {
            "memberships": torch.from_numpy(np.ascontiguousarray(soft)),
            "block_rates": self._free_entries(rates, graph.directed),
        }

    def align(self, params: Params, reference: Params) -> Params:
        """Relabel the communities to match `reference`, unless beliefs have fixed the labels."""
        if self.beliefs is not None:
            return params
        order = shared.matching_order(params["memberships"], reference["memberships"])
        matrix = self.block_matrix(params)[order][:, order]
        return params | {
            "memberships": params["memberships"][:, order],
            "block_rates": self._free_entries(matrix, params["block_rates"].ndim == 2),
        }

    def _free_entries(self, matrix: Tensor, directed: bool) -> Tensor:
        if self.assortative:
            return matrix.diagonal().clone()
        return matrix if directed else matrix[tuple(torch.triu_indices(*matrix.shape))]

    def _rate_prior(self, graph: Graph, size: int) -> tuple[Tensor, Tensor]:
        if self.rate_prior is None and self.beliefs is not None:
            # A flat prior adds an edge to each of K² blocks, which can outnumber the real ones.
            between, within = (max(1 / (density(graph) * gain) - 1, 1) for gain in (1, size))
            matrix = torch.full((size, size), float(between)).fill_diagonal_(within)
            second = self._free_entries(matrix, graph.directed)
            return torch.ones_like(second), second
        full = (size, size) if graph.directed else (size * (size + 1) // 2,)
        shape = (size,) if self.assortative else full
        a, b = self.rate_prior or (1, 1)
        return torch.full(shape, float(a)), torch.full(shape, float(b))

    @cached_property
    def _informed_concentration(self) -> np.ndarray:
        assert self.beliefs is not None
        size = self.communities or self.beliefs.shape[1]
        weights = max(2, size / 10) * shared.regroup(self.beliefs, size)
        floor = self.concentration or SMALLEST_CONCENTRATION
        return np.ascontiguousarray(floor + weights, np.float32)


def _check_concentration(name: str, value: float) -> None:
    check_positive(name, value)
    if value < SMALLEST_CONCENTRATION:
        raise ValueError(
            f"{name} must be at least {SMALLEST_CONCENTRATION}, not {value}: "
            "torch draws wrongly below that limit"
        )
