"""The benchmark protocol's splits."""

import numpy as np

from bgat_pyro.graph import Graph

POOL = 20


def split(graph: Graph, labels_per_class: int, seed: int) -> tuple[Graph, np.ndarray]:
    """Return the graph with only a few labels visible, and the rows to test on.

    After a shuffle, each class's first 20 nodes (at most half of it, at least one) are its pool.
    The visible labels are each pool's first few. The test rows lie outside every pool, so they are
    the same for any number of labels.
    """
    if not 1 <= labels_per_class <= POOL:
        raise ValueError(f"labels per class must be from 1 to {POOL}, not {labels_per_class}")
    order = np.random.default_rng(seed).permutation(graph.num_nodes)
    visible, test = [], []
    for index in range(graph.num_classes):
        members = order[graph.labels[order] == index]
        pool = max(1, min(POOL, len(members) // 2))
        visible.append(members[: min(pool, labels_per_class)])
        test.append(members[pool:])
    return graph.keep_labels(np.concatenate(visible)), np.sort(np.concatenate(test))
