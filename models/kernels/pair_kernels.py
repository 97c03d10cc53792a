"""Numba kernels for the inner products of chosen pairs of rows."""

import numpy as np

from bgat_pyro.models.kernels.compiling import kernel
from bgat_pyro.models.kernels.prefetch import AHEAD, fetch_row

Array = np.ndarray


@kernel(ahead="i8, i8, i8[::1], i4[::1], f4[::1], i8, i8[:, ::1], f4[::1]")
def sparse_dots(
    first: int,
    last: int,
    starts: Array,
    columns: Array,
    values: Array,
    width: int,
    pairs: Array,
    out: Array,
) -> None:
    """Fill `out` with the inner product of each pair of a CSR matrix's rows.

    The first row is laid out densely, once for all the pairs that follow each other with it.
    """
    dense = np.zeros(width, np.float32)
    for pair in range(first, last):
        i, j, total = pairs[pair, 0], pairs[pair, 1], np.float32(0)
        if pair == first or pairs[pair - 1, 0] != i:
            for a in range(starts[i], starts[i + 1]):
                dense[columns[a]] = values[a]
        for b in range(np.uint64(starts[j]), np.uint64(starts[j + 1])):
            total += values[b] * dense[np.uint32(columns[b])]
        out[pair] = total
        if pair + 1 == last or pairs[pair + 1, 0] != i:
            for a in range(starts[i], starts[i + 1]):
                dense[columns[a]] = 0


@kernel(ahead="i8, i8, f4[:, ::1], f4[:, ::1], i8[::1], i8[::1], f4[::1]", allocates=False)
def gather_dots(
    first: int, last: int, left: Array, right: Array, source: Array, target: Array, out: Array
) -> None:
    """Fill `out` with ``left[source[e]] · right[target[e]]``."""
    for pair in range(first, last):
        if pair + AHEAD < last:
            fetch_row(left, source[pair + AHEAD])
            fetch_row(right, target[pair + AHEAD])
        i, j = source[pair], target[pair]
        if not (0 <= i < left.shape[0] and 0 <= j < right.shape[0]):
            raise IndexError("a pair names a node that is out of range")
        total = left.dtype.type(0)
        for k in range(left.shape[1]):
            total += left[i, k] * right[j, k]
        out[pair] = total


@kernel(allocates=False)
def scatter_dots(
    left: Array,
    right: Array,
    source: Array,
    target: Array,
    upstream: Array,
    to_left: Array,
    to_right: Array,
) -> None:
    """Add the gradients of `gather_dots` to `to_left` and `to_right`."""
    for pair in range(source.size):
        if pair + AHEAD < source.size:
            fetch_row(left, source[pair + AHEAD])
            fetch_row(to_left, source[pair + AHEAD])
            fetch_row(right, target[pair + AHEAD])
            fetch_row(to_right, target[pair + AHEAD])
        i, j, weight = source[pair], target[pair], upstream[pair]
        for k in range(left.shape[1]):
            to_left[i, k] += weight * right[j, k]
            to_right[j, k] += weight * left[i, k]
