"""What an expert looks at: one draw of the graph, with the nodes' features."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bgat_pyro.models.budget import WORK
from bgat_pyro.models.inputs.edge_attributes import WeightedEdges
from bgat_pyro.models.inputs.embedding import FEATURE_DIRECTIONS
from bgat_pyro.models.inputs.nodes import Nodes
from bgat_pyro.models.kernels.patterns import Adjacency
from bgat_pyro.models.kernels.products import aggregate

# Rounds in which new nodes take over their neighbours' values, and so how far those reach.
_CARRY_ROUNDS = 3
_LARGE_NODES = 50_000


@dataclass(frozen=True, eq=False)
class GraphSample:
    """A graph G with its nodes' features X: the observed graph in a fit, and a drawn one in Eq. 11.

    An expert of your own may read `size`, `features`, `edges` and `trust`. The rest is internal.
    """

    nodes: Nodes
    links: WeightedEdges
    attributed: bool = False
    """Whether direction, types and weights count. They do in `with_attributes` alone."""
    spectra: dict[bool, Any] = field(default_factory=dict)
    """The fitted graph's `Spectrum`, without and with attributes."""
    smoothness: float = 0.0
    bridges: np.ndarray = field(default_factory=lambda: np.empty((0, 2), np.int64))
    """See `views.smoothness` and `views.island_bridges`. Only a fit reads them here."""
    described: dict[str, Any] = field(default_factory=dict, init=False)
    """Tables that need no labels, kept for later fits of the same graph. See `remember`."""

    @property
    def size(self) -> int:
        """The number of nodes."""
        return len(self.nodes.fitted_rows)

    @property
    def is_large(self) -> bool:
        """Whether time and memory count for more than the last tenth of a point."""
        return self.size > _LARGE_NODES

    @property
    def features(self) -> np.ndarray | None:
        """The graph's (N, F) features as they were given, dense or CSR."""
        return self.nodes.given

    @property
    def edges(self) -> np.ndarray:
        """The (E, 2) distinct edges, with direction dropped."""
        return self._merged[0]

    @cached_property
    def trust(self) -> np.ndarray:
        """How much each of `edges` should count, from 0 to 1."""
        return self.by_pair(self._weighted(self.links.trust))

    @cached_property
    def affinity(self) -> np.ndarray:
        """How much each of `edges` should count where linked nodes are assumed to be alike."""
        return self.by_pair(self._weighted(self.links.affinity))

    def by_pair(self, values: np.ndarray) -> np.ndarray:
        """From a value for each link, return one for each of `edges`: of two ways, the larger."""
        if isinstance(pair := self._merged[1], slice):
            return values
        merged = np.full(len(self.edges), -np.inf, values.dtype)
        np.maximum.at(merged, pair, values)
        return merged

    @cached_property
    def with_attributes(self) -> GraphSample:
        """The same graph, with its direction, types and weights."""
        return replace(self, attributed=True).laid_out_as(self)

    def fresh(self) -> GraphSample:
        """Return the same sample without the tables that it has computed."""
        return replace(self)

    def laid_out_as(self, other: GraphSample) -> GraphSample:
        """Take over the layout of a sample that has the same edges, and return this one."""
        vars(self).update(_merged=other._merged, adjacency=other.adjacency)
        return self

    def remember(self, name: str, tables: Any) -> None:
        """Put `tables` in `described`, unless the graph is so large that memory is dearer."""
        if self.size * FEATURE_DIRECTIONS <= WORK:
            self.described[name] = tables

    def seen(self, attributed: bool) -> GraphSample:
        """Return this sample, or `with_attributes`."""
        return self.with_attributes if attributed and not self.attributed else self

    @cached_property
    def adjacency(self) -> Adjacency:
        """The layout of `edges` in which the kernels read them."""
        return Adjacency(self.edges, self.size)

    @cached_property
    def relations(self) -> Tensor:
        """(arcs, R): each arc's weight under its type and direction, and 0 under the others."""
        if not self.attributed:
            return torch.from_numpy(self.adjacency.arc_values(self.trust, 0.0)[:, None])
        return self.by_relation(
            self._weighted(self.links.trust), self.links.types, self.links.reading.type_count
        )

    def by_relation(self, values: np.ndarray, codes: np.ndarray, count: int) -> Tensor:
        """Lay out the links' `values` as (arcs, R), by `codes`, and direction if it counts."""
        graph, (source, target) = self.adjacency, self.links.edges.T
        arcs = graph.first[self._merged[1]]
        if not isinstance(self._merged[1], slice):
            arcs = np.where(source < target, arcs, graph.opposite[arcs])
        sides = 2 if self.links.reading.directed else 1
        table = np.zeros((len(graph.columns), sides * count), np.float32)
        table[arcs, codes] = values
        table[graph.opposite[arcs], codes + (sides - 1) * count] = values
        return torch.from_numpy(table)

    def sums(self, weights: Tensor, values: Tensor) -> Tensor:
        """Sum (N, D) `values` over each node's arcs, once for each of R `weights`: (N, R, D)."""
        return aggregate(self.adjacency, weights, values[:, None].expand(-1, weights.shape[1], -1))

    def totals(self, weights: Tensor) -> Tensor:
        """Sum (arcs, R) `weights` over each node's arcs: (N, R)."""
        return torch.from_numpy(np.add.reduceat(weights.numpy(), self.adjacency.starts[:-1]))

    @cached_property
    def degrees(self) -> Tensor:
        """(N, R): each node's weighted degree in each relation."""
        return self.totals(self.relations)

    def means(self, values: Tensor) -> Tensor:
        """Average (N, D) `values` over each node's neighbours in each relation: (N, R, D)."""
        return self.sums(self.relations, values).div_(self.degrees.clamp_min(1e-6)[..., None])

    def overall_mean(self, values: Tensor) -> Tensor:
        """Average (N, D) `values` over all of each node's neighbours."""
        weights, degrees = self._all_relations
        return aggregate(self.adjacency, weights, values).div_(degrees.clamp_min(1e-6))

    @cached_property
    def position(self) -> Tensor:
        """(N, D) whitened coordinates in the fitted graph's leading directions."""
        return self.spectra[self.attributed].place(self)

    @cached_property
    def roles(self) -> Tensor:
        """Each node's log degrees, with their means over one hop and over two."""
        own = self.degrees.log1p()
        near = self.means(own).flatten(1) if own.shape[1] <= 2 else self.overall_mean(own)
        return torch.cat([own, near, self.overall_mean(near)], dim=1)

    def carried(self, table: Tensor) -> Tensor:
        """Move a table from the fitted nodes to these. A new node takes its neighbours' mean."""
        if self.nodes.are_fitted:
            return table
        rows = torch.from_numpy(self.nodes.fitted_rows)
        filled = torch.nn.functional.pad(table.flatten(1)[rows], (0, 1), value=1.0)
        filled[rows < 0] = 0
        for _ in range(_CARRY_ROUNDS):
            if not (empty := filled[:, -1] == 0).any():
                break
            near = self.overall_mean(filled)[empty]
            filled[empty] = near / near[:, -1:].clamp_min(1e-12)
        filled[filled[:, -1] == 0, :-1] = table.flatten(1).mean(0)
        return filled[:, :-1].reshape(-1, *table.shape[1:])

    @cached_property
    def _all_relations(self) -> tuple[Tensor, Tensor]:
        return self.relations.sum(1, keepdim=True), self.degrees.sum(1, keepdim=True)

    def _weighted(self, values: np.ndarray) -> np.ndarray:
        return values * self.links.strengths if self.attributed else values

    @cached_property
    def _merged(self) -> tuple[np.ndarray, np.ndarray | slice]:
        """The undirected edges, and which of them each link is."""
        if not self.nodes.directed:
            return self.links.edges, slice(None)
        keys, pair = np.unique(np.sort(self.links.edges) @ [self.size, 1], return_inverse=True)
        return np.column_stack(np.divmod(keys, self.size)), pair
