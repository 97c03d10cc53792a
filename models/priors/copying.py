"""Priors built from the observed graph itself: node copying, and the graph as it is."""

import math
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np
import pyro
import scipy.sparse as sp
import torch
from torch import Tensor

from bgat_pyro.graph import Graph
from bgat_pyro.models.priors.communities import (
    adjacency,
    check_beliefs,
    check_rows,
    spectral_memberships,
)
from bgat_pyro.models.priors.pairs import among
from bgat_pyro.models.protocols import Params
from bgat_pyro.models.settings import check_count, check_positive, describe

MOST_GROUPS = 20
"""Without labels, more spectral clusters than this take long and say little."""


@dataclass(frozen=True)
class ObservedGraph:
    """The control: every draw is the observed graph."""

    has_likelihood: ClassVar[bool] = False

    def resolved(self, graph: Graph) -> Self:
        """Return this prior, which has no settings."""
        return self

    def model(self, graph: Graph) -> None:
        """Record the graph. Nothing is random."""
        _record_arcs(graph)

    def edge_probabilities(self, params: Params, source: Tensor, target: Tensor) -> Tensor:
        """Return 1 for the observed edges and 0 for all other pairs."""
        pairs = torch.stack([source, target], 1).cpu().numpy()
        linked = among(pairs, params["arcs"].cpu().numpy(), len(params["degrees"]))
        return torch.as_tensor(linked, dtype=torch.float32, device=source.device)

    def draw_edges(
        self, params: Params, graph: Graph, generator: np.random.Generator
    ) -> np.ndarray:
        """Return the observed edges."""
        arcs = params["arcs"].cpu().numpy()
        return arcs if graph.directed else arcs[arcs[:, 0] < arcs[:, 1]]


@dataclass(frozen=True, repr=False)
class NodeCopying:
    """Each node may take the neighbours of a random node of its group (after Pal et al. 2020).

    In an undirected graph, one end of each pair, chosen at random, decides it. That keeps the
    expected number of edges, which the union of both ends' choices would nearly double.

    Parameters
    ----------
    copy_probability
        The chance that a node copies, and does not keep its own neighbours.
    communities
        Without `beliefs`, the groups are this many spectral clusters of the graph. By default one
        for each class, or √(N / 10) and at most 20 if there are no labels.
    beliefs
        (N, classes) probabilities. A node's group is then its most probable class.
    """

    copy_probability: float = 0.5
    communities: int | None = None
    beliefs: np.ndarray | None = field(default=None, compare=False)

    has_likelihood: ClassVar[bool] = False
    __repr__ = describe

    def __post_init__(self) -> None:
        if self.copy_probability != 1:
            check_positive("copy_probability", self.copy_probability, below=1)
        if self.communities is not None:
            check_count("communities", self.communities)
        if self.beliefs is not None:
            object.__setattr__(self, "beliefs", check_beliefs(self.beliefs))

    @property
    def uses_edges(self) -> bool:
        """Whether the prior holds beliefs, which have usually seen the edges."""
        return self.beliefs is not None

    def informed_by(self, beliefs: np.ndarray) -> Self:
        """Return this prior with each node grouped by its most probable class."""
        return replace(self, beliefs=beliefs)

    def resolved(self, graph: Graph) -> Self:
        """Return the same prior, with the number of groups written in its fields."""
        return replace(self, communities=self._num_groups(graph))

    def _num_groups(self, graph: Graph) -> int:
        guess = min(MOST_GROUPS, max(1, round(math.sqrt(graph.num_nodes / 10))))
        return self.communities or graph.num_classes or guess

    def model(self, graph: Graph) -> None:
        """Record the graph and the groups. Who copies whom is drawn with each graph."""
        soft = self.beliefs
        if soft is None:
            size = self._num_groups(graph)
            soft = spectral_memberships(graph, size, True, np.random.default_rng(0))
        check_rows(soft, graph)
        _record_arcs(graph)
        pyro.deterministic("groups", torch.from_numpy(soft.argmax(1)))
        pyro.deterministic("directed", torch.tensor(int(graph.directed)))

    def edge_probabilities(self, params: Params, source: Tensor, target: Tensor) -> Tensor:
        """Return the chance of each edge, averaged over whom its deciding end copies."""
        links, groups = _links(params), params["groups"].cpu().numpy()
        shares = 1 / np.bincount(groups)[groups]
        typical = sp.csr_array((shares, (groups, np.arange(len(groups))))) @ links
        ends = source.cpu().numpy().copy(), target.cpu().numpy().copy()
        chances = [
            (1 - self.copy_probability) * links[i, j]
            + self.copy_probability * typical[groups[i], j]
            for i, j in ([ends] if params["directed"] else [ends, ends[::-1]])
        ]
        return torch.tensor(np.mean(chances, 0), dtype=torch.float32, device=source.device)

    def draw_edges(
        self, params: Params, graph: Graph, generator: np.random.Generator
    ) -> np.ndarray:
        """Draw the edges of one graph, in O(N + E)."""
        groups, nodes = params["groups"].cpu().numpy(), graph.num_nodes
        sizes = np.bincount(groups)
        places = (sizes.cumsum() - sizes)[groups] + generator.integers(sizes[groups])
        peers = np.argsort(groups, kind="stable")[places]
        copied = np.where(generator.random(nodes) < self.copy_probability, peers, np.arange(nodes))
        source, target = _links(params)[copied].nonzero()
        rank = generator.permutation(nodes)
        kept = source != target if graph.directed else rank[source] > rank[target]
        return np.column_stack([source[kept], target[kept]])


def _record_arcs(graph: Graph) -> None:
    links = adjacency(graph).sorted_indices()
    pyro.deterministic("arcs", torch.tensor(np.column_stack(links.nonzero()), dtype=torch.int64))
    pyro.deterministic("degrees", torch.tensor(np.diff(links.indptr), dtype=torch.int64))


def _links(params: Params) -> sp.csr_array:
    columns, degrees = params["arcs"][:, 1].cpu().numpy(), params["degrees"].cpu().numpy()
    starts = np.append(0, degrees.cumsum())
    return sp.csr_array((np.ones(len(columns)), columns, starts), shape=(len(degrees),) * 2)
