"""Counting the short paths between two nodes, without the edge that may join them."""

import numpy as np

from bgat_pyro.models.kernels.compiling import kernel

PATH_COUNTS = 7
PROBED = 3
"""How many of a pair's shared neighbours are searched for ties to the others."""
# All that is known of a node lies in one cache line: the weights of its ties with the first node
# and with both, three sums over two steps, and one over its degree with the root of that.
_NEAR, _FORWARD, _SHARED, _FAR, _FAR_ROOT, _FAR_FORWARD, _SHARE, _ROOT = range(8)


@kernel(ahead="i8, i8, i8[::1], i4[::1], f4[:, ::1], f8[::1], i8[:, ::1], f4[:, ::1]")
def count_paths(
    first: int,
    end: int,
    starts: np.ndarray,
    columns: np.ndarray,
    arcs: np.ndarray,
    shares: np.ndarray,
    pairs: np.ndarray,
    found: np.ndarray,
) -> None:
    """Fill the rows ``first:end`` of `found`. Pairs with one first node should follow each other.

    `arcs` holds each CSR entry's weight either way, forwards and backwards, and `shares` one over
    each node's degree. See `Neighbourhoods.paths` for the columns.
    """
    at, both = np.zeros((len(shares), 8)), np.empty(len(shares), np.uint32)
    for node in range(len(shares)):
        at[node, _SHARE], at[node, _ROOT] = shares[node], np.sqrt(shares[node])
    while first < end:
        i = pairs[first, 0]
        for a in range(starts[i], starts[i + 1]):
            k = np.uint32(columns[a])
            at[k, _NEAR], at[k, _FORWARD] = arcs[a, 0], arcs[a, 1]
            share, root = arcs[a, 0] * at[k, _SHARE], arcs[a, 0] * at[k, _ROOT]
            forward = arcs[a, 1] * at[k, _ROOT]
            for b in range(np.uint64(starts[k]), np.uint64(starts[k + 1])):
                m = np.uint32(columns[b])
                at[m, _FAR] += share * arcs[b, 0]
                at[m, _FAR_ROOT] += root * arcs[b, 0]
                at[m, _FAR_FORWARD] += forward * arcs[b, 2]
        while first < end and pairs[first, 0] == i:
            j, count = pairs[first, 1], 0
            own, own_root = at[j, _NEAR] * at[j, _SHARE], at[j, _NEAR] * at[j, _ROOT]
            own_forward = at[j, _FORWARD] * at[j, _ROOT]
            two = two_shared = three = three_root = ahead = three_ahead = closed = 0.0
            for b in range(np.uint64(starts[j]), np.uint64(starts[j + 1])):
                k, weight, back = np.uint32(columns[b]), arcs[b, 0], arcs[b, 2]
                if k != i:
                    at[k, _SHARED] = shared = at[k, _NEAR] * weight
                    both[count] = k
                    count += shared > 0
                    two, two_shared = two + shared, two_shared + shared * at[k, _SHARE]
                    three += (at[k, _FAR] - own * weight) * weight * at[k, _SHARE]
                    three_root += (at[k, _FAR_ROOT] - own_root * weight) * weight * at[k, _ROOT]
                    ahead += at[k, _FORWARD] * back * at[k, _ROOT]
                    three_ahead += (at[k, _FAR_FORWARD] - own_forward * back) * back * at[k, _ROOT]
            possible = 1e-3
            for place in range(min(count, PROBED) * (count > 1)):
                k, tied = both[place], 0.0
                for c in range(np.uint64(starts[k]), np.uint64(starts[k + 1])):
                    tied += arcs[c, 0] * at[np.uint32(columns[c]), _SHARED]
                closed += at[k, _SHARED] * tied
                possible += at[k, _SHARED] * (two - at[k, _SHARED])
            for place in range(count):
                at[both[place], _SHARED] = 0
            sums = two, two_shared, three, three_root, closed / possible, ahead, three_ahead
            for column in range(PATH_COUNTS):
                found[first, column] = max(sums[column], 0.0)
            first += 1
        for a in range(starts[i], starts[i + 1]):
            k = np.uint32(columns[a])
            at[k, _NEAR] = at[k, _FORWARD] = 0
            for b in range(np.uint64(starts[k]), np.uint64(starts[k + 1])):
                m = np.uint32(columns[b])
                at[m, _FAR] = at[m, _FAR_ROOT] = at[m, _FAR_FORWARD] = 0
