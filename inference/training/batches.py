"""Training batches for graphs too large to pass through a network at every step."""

import numpy as np

from bgat_pyro.models.kernels.patterns import Adjacency

BATCH_NODES = 50_000
"""On a larger graph, each step sees the neighbourhoods of a few roots, up to this many nodes."""
_ROOTS = 512


def neighbourhoods(
    graph: Adjacency, labelled: np.ndarray, generator: np.random.Generator
) -> tuple[np.ndarray, int]:
    """Grow a batch outwards from labelled and random roots: its rows, and how many are roots."""
    some = generator.choice(labelled, min(len(labelled), _ROOTS), replace=False)
    roots = np.union1d(some, generator.integers(graph.size, size=_ROOTS))
    return reachable(graph, roots, BATCH_NODES, generator), len(roots)


def reachable(
    graph: Adjacency, roots: np.ndarray, most: int, generator: np.random.Generator
) -> np.ndarray:
    """Return the `roots` and then the nodes nearest to them, hop by hop, up to `most` in all."""
    rows, rim, taken = roots, roots, np.zeros(graph.size, bool)
    while len(rim) and len(rows) < most:
        taken[rim] = True
        counts = graph.starts[rim + 1] - graph.starts[rim]
        arcs = np.arange(counts.sum()) + np.repeat(graph.starts[rim + 1] - counts.cumsum(), counts)
        reached = np.zeros(graph.size, bool)
        reached[graph.columns[arcs]] = True
        rim = generator.permutation(np.flatnonzero(reached & ~taken))[: most - len(rows)]
        rows = np.append(rows, rim)
    return rows
