"""What the rest of a graph says about a pair of nodes: degrees, shared neighbours and paths."""

import numpy as np
import scipy.sparse as sp

from bgat_pyro.graph import Graph
from bgat_pyro.models.kernels.link_kernels import PATH_COUNTS, count_paths
from bgat_pyro.models.kernels.row_dots import longer_first
from bgat_pyro.models.kernels.threads import spread

STEPS_PER_ARC, FREE_STEPS = 100, 10**8
"""Paths go through the nodes of lowest degree, as many as this many two-step walks allow."""
_STEP_COST = 50


class Neighbourhoods:
    """A graph whose edges have `weights`, arranged for counting paths.

    Attributes
    ----------
    arcs, either
        The weighted adjacency matrix, and the same with direction dropped.
    degrees
        Each node's weighted degree either way, outwards and inwards, (N, 3).
    steps
        The columns of `either` for the nodes that paths may go through. A hub says little about
        two of its neighbours, and would cost the square of its degree.
    """

    def __init__(self, graph: Graph, weights: np.ndarray) -> None:
        self.directed, size = graph.directed, graph.num_nodes
        arcs = sp.csr_array((weights.astype(np.float32), tuple(graph.edges.T)), (size, size))
        self.either = arcs.maximum(arcs.T).tocsr()
        self.arcs = arcs if graph.directed else self.either
        self.degrees = np.column_stack([self.either.sum(1), self.arcs.sum(1), self.arcs.sum(0)])
        self.typical = 1 + self.degrees[:, 0].mean()
        self.counts = np.diff(self.either.indptr).astype(np.int64)
        order = np.argsort(self.counts, kind="stable")
        self.passable = passable = np.empty(size, bool)
        budget = FREE_STEPS + STEPS_PER_ARC * self.either.nnz
        passable[order] = np.cumsum(self.counts[order] ** 2) <= budget
        self.steps = self.either
        if not passable.all():
            self.steps = self.either.copy()
            self.steps.data *= passable[self.steps.indices]
            self.steps.eliminate_zeros()
        self.shares = 1 / np.maximum(self.degrees[:, 0], 1).astype(np.float64)
        ends = np.column_stack(self.steps.nonzero())
        directions = [entries(self.arcs, each) for each in (ends, ends[:, ::-1]) if self.directed]
        self._values = np.column_stack([self.steps.data, *(directions or [self.steps.data] * 2)])

    def paths(self, pairs: np.ndarray) -> np.ndarray:
        """Return sums over the paths between each pair (i, j) that do not use the pair itself.

        ======  ===========================  ======================================
        Column  Over                         Of
        ======  ===========================  ======================================
        0, 1    i – k – j                    1, and 1 / d(k)
        2, 3    i – k – l – j                1 / (d(k) d(l)), and its square root
        4       shared neighbours            the share of their pairs that are tied
        5, 6    i → k → j and i → k ← l → j  one over the root of the inner degrees
        ======  ===========================  ======================================
        """
        found = np.empty((len(pairs), PATH_COUNTS), np.float32)
        ends, turned = longer_first(pairs, self.counts)
        layout = self.steps.indptr.astype(np.int64), self.steps.indices.astype(np.int32, copy=False)
        for turn in range(1 + self.directed):
            rows = np.flatnonzero(turned * self.directed == turn)
            rows = rows[np.argsort(ends[rows, 0])]
            values = self._values.take([0, 2, 1], axis=1) if turn else self._values
            part = np.empty((len(rows), PATH_COUNTS), np.float32)
            arrays = *layout, values, self.shares, ends.take(rows, axis=0), part
            spread(count_paths, len(rows), _STEP_COST * int(self.typical), *arrays)
            found[rows] = part
        return found


def entries(matrix: sp.csr_array, pairs: np.ndarray) -> np.ndarray:
    """Return the matrix's value at each of the (M, 2) `pairs`."""
    return matrix[pairs[:, 0], pairs[:, 1]] if len(pairs) else np.empty(0, matrix.dtype)
