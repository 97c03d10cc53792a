"""Counting the short paths between two nodes, without the edge that may join them."""

import numpy as np

from bgat_pyro.models.kernels.compiling import kernel

PATH_COUNTS = 7
PROBED = 3
"""How many of a pair's shared neighbours are searched for ties to the others."""


@kernel(allocates=False)
def count_paths(
    starts: np.ndarray,
    columns: np.ndarray,
    arcs: np.ndarray,
    shares: np.ndarray,
    pairs: np.ndarray,
    near: np.ndarray,
    far: np.ndarray,
    found: np.ndarray,
) -> None:
    """Fill each pair's row of `found`. Pairs with the same first node should follow each other.

    `arcs` holds each CSR entry's weight either way, forwards and backwards, and `shares` one over
    each node's degree. `near` and `far` are (N, 4) zeros, for what one and two steps reach.
    See `Neighbourhoods.paths` for the columns.
    """
    first = 0
    while first < len(pairs):
        i, last = pairs[first, 0], first
        for a in range(starts[i], starts[i + 1]):
            k = columns[a]
            near[k, 0], near[k, 1] = arcs[a, 0], arcs[a, 1]
            share, root = arcs[a, 0] * shares[k], np.sqrt(shares[k])
            for b in range(starts[k], starts[k + 1]):
                far[columns[b], 0] += share * arcs[b, 0]
                far[columns[b], 1] += root * arcs[a, 0] * arcs[b, 0]
                far[columns[b], 2] += root * arcs[a, 1] * arcs[b, 2]
        while last < len(pairs) and pairs[last, 0] == i:
            j, row = pairs[last, 1], found[last]
            own, own_root = near[j, 0] * shares[j], np.sqrt(shares[j])
            for b in range(starts[j], starts[j + 1]):
                k, weight = columns[b], arcs[b, 0]
                if k != i:
                    root = np.sqrt(shares[k])
                    near[k, 2] = shared = near[k, 0] * weight
                    row[0] += shared
                    row[1] += shared * shares[k]
                    row[2] += (far[k, 0] - own * weight) * weight * shares[k]
                    row[3] += (far[k, 1] - own_root * near[j, 0] * weight) * weight * root
                    row[5] += near[k, 1] * arcs[b, 2] * root
                    row[6] += (far[k, 2] - own_root * near[j, 1] * arcs[b, 2]) * arcs[b, 2] * root
            probed, possible = 0, 1e-3
            for b in range(starts[j], starts[j + 1]):
                k = columns[b]
                if probed < PROBED and 0 < near[k, 2] < row[0] - 1e-6:
                    probed, possible = probed + 1, possible + near[k, 2] * (row[0] - near[k, 2])
                    for c in range(starts[k], starts[k + 1]):
                        row[4] += near[k, 2] * arcs[c, 0] * near[columns[c], 2]
            row[4] /= possible
            for b in range(starts[j], starts[j + 1]):
                near[columns[b], 2] = 0
            last += 1
        for a in range(starts[i], starts[i + 1]):
            k = columns[a]
            near[k, 0] = near[k, 1] = 0
            for b in range(starts[k], starts[k + 1]):
                far[columns[b], 0] = far[columns[b], 1] = far[columns[b], 2] = 0
        first = last
