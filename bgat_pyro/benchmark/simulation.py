"""Graphs with planted classes, for benchmarks and tests."""

import numpy as np
import scipy.sparse as sp
from scipy.special import softmax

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


def detectable_blocks(classes: int, degree: float, homophily: float) -> float:
    """Return degree · λ², which is 1 at Kesten and Stigum's limit of detectability."""
    return degree * ((homophily * classes - 1) / (classes - 1)) ** 2


def true_propagation(graph: Graph, homophily: float, sweeps: int = 150) -> np.ndarray:
    """Return the marginals of belief propagation that knows a `planted_graph`'s even blocks."""
    size, count = graph.num_nodes, graph.num_classes
    rates = np.where(np.eye(count), homophily, (1 - homophily) / (count - 1)) * count
    source, target = np.vstack([graph.edges, graph.edges[:, ::-1]]).T
    back = np.roll(np.arange(len(source)), graph.num_edges)
    into = sp.csr_array(
        (np.ones(len(target)), (target, np.arange(len(target)))), (size, len(target))
    )
    given = np.where(graph.labels[:, None] < 0, 0, np.where(np.eye(count)[graph.labels], 0, -30))
    beliefs, field = softmax(given, axis=1), np.zeros(count)
    messages = beliefs[source]
    for _ in range(sweeps):
        heard = np.log(messages @ rates + 1e-12)
        field += (len(source) / size * beliefs.mean(axis=0) @ rates - field) / 2
        total = given + into @ heard - field
        beliefs = softmax(total, axis=1)
        messages += (softmax(total[source] - heard[back], axis=1) - messages) / 2
    return beliefs
