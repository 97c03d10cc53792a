"""A graph's edges with their direction dropped."""

import numpy as np

from bgat_pyro.graph import Graph, key_pairs, pair_keys


def undirected(edges: np.ndarray, graph: Graph) -> np.ndarray:
    """Return distinct edges of `graph`'s kind with their direction, if any, dropped."""
    if not graph.directed:
        return edges
    return key_pairs(pair_keys(edges, graph.num_nodes), graph.num_nodes)


def pair_of_edge(graph: Graph, pairs: np.ndarray) -> np.ndarray | slice:
    """Return the place of each of the graph's edges among its sorted undirected `pairs`."""
    if not graph.directed:
        return slice(None)
    place = [graph.num_nodes, 1]
    return np.searchsorted(pairs @ place, np.sort(graph.edges) @ place)
