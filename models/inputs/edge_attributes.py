"""Direction, types and weights: which of them carry a pattern, and the edges weighted by those.

Each is tested without labels, against a shuffle of them. One that fails is never used, so
noise costs nothing. Whether a real pattern bears on the classes is then for stacking to find.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bgat_pyro.graph import Graph
from bgat_pyro.models.inputs.attribute_patterns import (
    direction_has_a_pattern,
    values_have_a_pattern,
)

_TESTED_EDGES = 200_000
# Every type multiplies the experts' work, so the rarer ones share the last place.
_MOST_TYPES = 4
# Weights are read by rank: the heaviest edge counts e^3 times the lightest.
_WEIGHT_RANGE = 3.0
_QUANTILES = np.linspace(0, 1, 65)


@dataclass(frozen=True, eq=False)
class WeightedEdges:
    """One graph's distinct edges, with a value for each.

    Attributes
    ----------
    trust
        How far the edge is to be believed, from 0 to 1.
    affinity
        How far it also looks like an edge between nodes that are alike, from 0 to 1.
    evidence
        Its log likelihood ratio, real edge against random pair.
    types
        From 0 to ``reading.type_count − 1``.
    ranks
        The share of the fitted graph's edges that are lighter.
    """

    edges: np.ndarray
    trust: np.ndarray
    affinity: np.ndarray
    evidence: np.ndarray
    types: np.ndarray
    ranks: np.ndarray
    reading: AttributeCoding

    @property
    def strengths(self) -> np.ndarray:
        """What each edge's weight multiplies it by."""
        return np.exp(_WEIGHT_RANGE * (self.ranks - 1))

    @property
    def codes(self) -> np.ndarray:
        """Each edge's type and level of weight, as one of ``reading.code_count`` attributes."""
        levels = self.reading.level_count
        return self.types * levels + np.minimum(self.ranks * levels, levels - 1).astype(np.int64)


@dataclass(frozen=True, eq=False)
class AttributeCoding:
    """Which attributes are used, and how they are coded.

    Attributes
    ----------
    type_names
        The types that have a place of their own. Any other takes the last one's.
    quantiles
        Of the weights, or none if they are not used.
    """

    directed: bool = False
    type_names: tuple[str, ...] = ()
    quantiles: tuple[float, ...] = ()

    @classmethod
    def learn(cls, graph: Graph, generator: np.random.Generator) -> AttributeCoding:
        """Keep the attributes of `graph` that follow a pattern."""
        if not (graph.directed or graph.weights is not None or graph.edge_types is not None):
            return cls()
        rows = generator.permutation(graph.num_edges)[:_TESTED_EDGES]
        edges, quantiles = graph.edges[rows], ()
        names: tuple[str, ...] = ()
        if graph.edge_types is not None and graph.edge_type_names is not None:
            common = np.argsort(-np.bincount(graph.edge_types), kind="stable")[:_MOST_TYPES]
            flags = (graph.edge_types[rows] == kind for kind in common)
            if any(values_have_a_pattern(edges, each, generator) for each in flags):
                names = tuple(map(str, graph.edge_type_names[common]))
        if graph.weights is not None:
            ranks = pd.Series(graph.weights[rows]).rank(pct=True).to_numpy()
            if values_have_a_pattern(edges, ranks, generator):
                quantiles = tuple(np.quantile(graph.weights, _QUANTILES).tolist())
        return cls(graph.directed and direction_has_a_pattern(edges, generator), names, quantiles)

    @property
    def names(self) -> list[str]:
        """The attributes that are used, in words."""
        used = {"direction": self.directed, "types": self.type_names, "weights": self.quantiles}
        return [name for name, value in used.items() if value]

    @property
    def type_count(self) -> int:
        """The number of types that are told apart."""
        return max(len(self.type_names), 1)

    @property
    def level_count(self) -> int:
        """The number of ranges into which a block model sorts the weights."""
        return 1 if not self.quantiles else 2 if self.type_names else 3

    @property
    def code_count(self) -> int:
        """The number of different `WeightedEdges.codes`."""
        return self.type_count * self.level_count

    def links(self, graph: Graph) -> WeightedEdges:
        """Return the edges of `graph`, fitted or not, with their attributes and full trust."""
        full = ranks = np.ones(graph.num_edges, np.float32)
        types = np.zeros(graph.num_edges, np.int64)
        if self.type_names and graph.edge_type_names is not None:
            places = pd.Index(self.type_names).get_indexer(graph.edge_type_names.map(str))
            types = (places % len(self.type_names))[graph.edge_types]
        if self.quantiles and graph.weights is not None:
            below = np.searchsorted(self.quantiles, graph.weights, "left")
            up_to = np.searchsorted(self.quantiles, graph.weights, "right")
            ranks = ((below + up_to) / (2 * len(self.quantiles))).astype(np.float32)
        return WeightedEdges(graph.edges, full, full, np.zeros_like(full), types, ranks, self)
