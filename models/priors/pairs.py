"""Counting, listing and sampling the pairs of nodes that a prior describes."""

import copy
from collections.abc import Iterator

import numpy as np
from torch import Tensor

from bgat_pyro.graph import Graph, pair_keys, places_among
from bgat_pyro.models.kernels.pair_dots import pair_dots
from bgat_pyro.models.kernels.series_kernels import TINY as TINY
from bgat_pyro.models.protocols import Prior

CHUNK = 2**18
"""About this many pairs are held at once."""

SMALL_NODES = 300
"""Up to this size, the likelihood always visits every pair."""


def as_modelled(prior: Prior, graph: Graph) -> Graph:
    """Return `graph` as `prior` sees it: without direction, if the prior has none."""
    directed = getattr(prior, "directed", None)
    if directed is None or directed == graph.directed:
        return graph
    if directed:
        raise ValueError(f"{prior!r} needs a directed graph: build it with directed=True")
    undirected = copy.copy(graph)
    undirected.directed = False
    return undirected.with_edges(graph.edges, graph.unobserved)


def count_pairs(graph: Graph) -> int:
    """Return the number of possible edges, observed or not."""
    return graph.num_nodes * (graph.num_nodes - 1) // (1 if graph.directed else 2)


def density(graph: Graph) -> float:
    """Return the share of observed pairs that are edges, kept away from 0 and 1."""
    return (graph.num_edges + 0.5) / (count_pairs(graph) - len(graph.unobserved) + 1)


def all_pairs(graph: Graph) -> Iterator[np.ndarray]:
    """Yield every possible edge once, in sorted (M, 2) chunks."""
    nodes = np.arange(graph.num_nodes)
    step = max(1, CHUNK // graph.num_nodes)
    for first in range(0, graph.num_nodes, step):
        rows = nodes[first : first + step, None]
        yield np.argwhere(rows != nodes if graph.directed else rows < nodes) + [first, 0]


def row_dots(left: Tensor, right: Tensor, source: Tensor, target: Tensor) -> Tensor:
    """Compute `pair_dots`. While a small graph is fitted, one matrix product does it sooner."""
    if left.requires_grad and len(left) <= SMALL_NODES:
        return (left @ right.T).take(source * len(right) + target)
    return pair_dots(left, right, source, target)


def among(pairs: np.ndarray, listed: np.ndarray, num_nodes: int) -> np.ndarray:
    """Return which of `pairs` are in `listed`, which is sorted as a graph's edges are."""
    return places_among(pairs, listed, num_nodes) >= 0


def uniform_pairs(graph: Graph, size: int, generator: np.random.Generator) -> np.ndarray:
    """Return the observed pairs among a uniform sample of `size` distinct pairs, sorted."""
    nodes, total = graph.num_nodes, count_pairs(graph)
    chosen = generator.choice(total, min(size, total), replace=False, shuffle=False)
    # Pair number d·N + i joins i to i + d + 1 round a circle, which reaches each pair once.
    distance, source = np.divmod(chosen, nodes)
    pairs = np.column_stack([source, (source + distance + 1) % nodes])
    pairs = np.column_stack(np.divmod(pair_keys(pairs, nodes, graph.directed), nodes))
    return pairs[~among(pairs, graph.unobserved, nodes)]
