"""Graphs with planted classes, for benchmarks and tests."""

import numpy as np

from bgat_pyro.graph import Graph


def planted_graph(
    nodes: int = 2000,
    *,
    classes: int = 4,
    degree: float = 10,
    homophily: float = 0.8,
    imbalance: float = 1,
    features: int = 50,
    signal: float = 1.5,
    seed: int = 0,
) -> Graph:
    """Simulate a fully labelled graph in O(N + E).

    Parameters
    ----------
    homophily
        The chance that an edge joins two nodes of one class. Otherwise it joins two classes.
    imbalance
        The size of the largest class over that of the smallest.
    signal
        The length of each class's mean, among `features` columns of unit Gaussian noise.
    """
    generator = np.random.default_rng(seed)
    shares = np.geomspace(imbalance, 1, classes)
    sizes = np.diff(np.round(nodes * shares.cumsum() / shares.sum()), prepend=0).astype(int)
    labels, firsts = np.repeat(np.arange(classes), sizes), sizes.cumsum() - sizes

    source = generator.integers(nodes, size=round(nodes * degree / 2))
    first, size = firsts[labels[source]], sizes[labels[source]]
    inside, outside = first + generator.integers(size), generator.integers(nodes - size)
    outside += size * (outside >= first)
    target = np.where(generator.random(len(source)) < homophily, inside, outside)

    # Shuffled rows, so that neither a method nor the memory cache gains from the order.
    place = generator.permutation(nodes)
    labels = labels[place.argsort()]
    means = generator.standard_normal((classes, features), np.float32)
    values = generator.standard_normal((nodes, features), np.float32)
    values += (signal * means / np.linalg.norm(means, axis=1, keepdims=True).clip(1e-9))[labels]
    return Graph(place[np.column_stack([source, target])], values, labels)


def corrupted(graph: Graph, added: float, deleted: float, seed: int) -> Graph:
    """Delete a share of the edges, and add uniformly random ones numbering a share of them."""
    generator = np.random.default_rng(seed)
    kept = graph.edges[generator.random(graph.num_edges) >= deleted]
    random = generator.integers(graph.num_nodes, size=(round(added * graph.num_edges), 2))
    return graph.with_edges(np.vstack([kept, random]))
