"""Training batches for graphs too large to pass through a network at every step."""

import numpy as np

from bgat_pyro.models.kernels.patterns import Adjacency

BATCH_NODES = 50_000
"""A step sees the neighbourhoods of a few roots, and of those no more than this many nodes."""
_ROOTS = 512
_NODES_PER_ROOT = 8


def is_batched(size: int, labels: int, depth: int | None) -> bool:
    """Return whether steps see batches: on a large graph, or if one holds all that counts."""
    shallow = depth == 1 and labels <= _ROOTS
    return size > (2 * _ROOTS * _NODES_PER_ROOT if shallow else BATCH_NODES)


def neighbourhoods(
    graph: Adjacency, labelled: np.ndarray, depth: int | None, generator: np.random.Generator
) -> tuple[np.ndarray, int]:
    """Grow a batch outwards from labelled and random roots: its rows, and how many are roots."""
    some = generator.choice(labelled, min(len(labelled), _ROOTS), replace=False)
    roots = np.union1d(some, generator.integers(graph.size, size=_ROOTS))
    return reachable(graph, roots, BATCH_NODES, generator, depth), len(roots)


def reachable(
    graph: Adjacency,
    roots: np.ndarray,
    most: int,
    generator: np.random.Generator,
    depth: int | None = None,
) -> np.ndarray:
    """Return the `roots` and the nodes nearest to them, to `depth` hops or `most` in all."""
    rows, rim, taken = roots, roots, np.zeros(graph.size, bool)
    for _ in range(depth or most):
        if not len(rim) or len(rows) >= most:
            break
        taken[rim] = True
        counts = graph.starts[rim + 1] - graph.starts[rim]
        arcs = np.arange(counts.sum()) + np.repeat(graph.starts[rim + 1] - counts.cumsum(), counts)
        reached = np.zeros(graph.size, bool)
        reached[graph.columns[arcs]] = True
        rim = generator.permutation(np.flatnonzero(reached & ~taken))[: most - len(rows)]
        rows = np.append(rows, rim)
    return rows
