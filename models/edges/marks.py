"""Direction, types and weights: which of them carry a pattern, and the edges dressed in those.

Each is tested without labels, against the same marks shuffled. One that fails is never used, so
noise costs nothing. Whether a real pattern bears on the classes is then for the pool to find.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bgat_pyro.graph import Graph

# Deviations from the shuffles' mean past which marks count as patterned.
_SIGNIFICANT = 5.0
_SHUFFLES = 12
_TESTED_EDGES = 200_000
# Every type multiplies the experts' work, so the rarer ones share the last place.
_MOST_TYPES = 4
# Weights are read by rank: the heaviest edge counts e^3 times the lightest.
_WEIGHT_RANGE = 3.0
_QUANTILES = np.linspace(0, 1, 65)


@dataclass(frozen=True, eq=False)
class Links:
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
    reading: MarkReading

    @property
    def strengths(self) -> np.ndarray:
        """What each edge's weight multiplies it by."""
        return np.exp(_WEIGHT_RANGE * (self.ranks - 1))

    @property
    def codes(self) -> np.ndarray:
        """Each edge's type and level of weight, as one of ``reading.code_count`` marks."""
        levels = self.reading.level_count
        return self.types * levels + np.minimum(self.ranks * levels, levels - 1).astype(np.int64)


@dataclass(frozen=True, eq=False)
class MarkReading:
    """Which marks are used, and how they are coded.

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
    def learn(cls, graph: Graph, generator: np.random.Generator) -> MarkReading:
        """Keep the marks of `graph` that nodes share out more, or less, evenly than by chance."""
        if not (graph.directed or graph.weights is not None or graph.edge_types is not None):
            return cls()
        rows = generator.permutation(graph.num_edges)[:_TESTED_EDGES]
        edges, names, quantiles = graph.edges[rows], (), ()
        if graph.edge_types is not None:
            common = np.argsort(-np.bincount(graph.edge_types), kind="stable")[:_MOST_TYPES]
            if any(_clusters(edges, graph.edge_types[rows] == kind, generator) for kind in common):
                names = tuple(map(str, graph.edge_type_names[common]))
        if graph.weights is not None:
            ranks = pd.Series(graph.weights[rows]).rank(pct=True).to_numpy()
            if _clusters(edges, ranks, generator):
                quantiles = tuple(np.quantile(graph.weights, _QUANTILES).tolist())
        return cls(graph.directed and _has_direction(edges, generator), names, quantiles)

    @property
    def names(self) -> list[str]:
        """The marks that are used, in words."""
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
        """The number of different `Links.codes`."""
        return self.type_count * self.level_count

    def links(self, graph: Graph) -> Links:
        """Return the edges of `graph`, which need not be the fitted one, with their marks and full trust."""
        full = ranks = np.ones(graph.num_edges, np.float32)
        types = np.zeros(graph.num_edges, np.int64)
        if self.type_names and graph.edge_types is not None:
            places = pd.Index(self.type_names).get_indexer(graph.edge_type_names.map(str))
            types = (places % len(self.type_names))[graph.edge_types]
        if self.quantiles and graph.weights is not None:
            ends = (
                np.searchsorted(self.quantiles, graph.weights, end) for end in ("left", "right")
            )
            ranks = (sum(ends) / (2 * len(self.quantiles))).astype(np.float32)
        return Links(graph.edges, full, full, np.zeros_like(full), types, ranks, self)


def _stands_out(observed: np.ndarray, shuffled: list[np.ndarray]) -> bool:
    gaps = abs(observed - np.mean(shuffled, axis=0))
    return bool((gaps > _SIGNIFICANT * np.std(shuffled, axis=0, ddof=1) + 1e-9).any())


def _unevenness(ends: np.ndarray, values: np.ndarray) -> float:
    """Return the spread of nodes' sums of `values`, over what their degrees alone would give."""
    return float((np.bincount(ends, values) ** 2 / np.bincount(ends).clip(1)).sum())


def _clusters(edges: np.ndarray, values: np.ndarray, generator: np.random.Generator) -> bool:
    """Test whether `values` gather at some nodes, or on the edges inside communities."""
    size, centred = edges.max() + 1, values - values.mean()
    # Nodes in one community end up with like smoothed noise.
    signal, degrees = generator.standard_normal((8, size)), np.bincount(edges.ravel()).clip(1)
    for _ in range(3):
        sums = [np.bincount(edges.ravel(), row[edges[:, ::-1].ravel()], size) for row in signal]
        signal = (signal + np.array(sums) / degrees) / 2
        signal -= signal.mean(axis=1, keepdims=True)
    signal /= np.linalg.norm(signal, axis=0) + 1e-30
    likeness = (signal[:, edges[:, 0]] * signal[:, edges[:, 1]]).sum(axis=0)

    def statistics(order: np.ndarray) -> np.ndarray:
        return np.array([_unevenness(edges.ravel(), order.repeat(2)), order @ likeness])

    shuffles = [statistics(generator.permutation(centred)) for _ in range(_SHUFFLES)]
    return _stands_out(statistics(centred), shuffles)


def _has_direction(edges: np.ndarray, generator: np.random.Generator) -> bool:
    """Test whether nodes' in- and out-degrees differ by more, or less, than coin flips give."""

    def statistic(signs: np.ndarray) -> np.ndarray:
        return np.array(_unevenness(edges.ravel(), np.column_stack([signs, -signs]).ravel()))

    flips = [statistic(generator.choice([-1.0, 1.0], len(edges))) for _ in range(_SHUFFLES)]
    return bool(len(edges)) and _stands_out(statistic(np.ones(len(edges))), flips)
