"""Numba kernels for the inner products of chosen pairs of rows."""

import numpy as np

from bgat_pyro.models.kernels.compiling import kernel
from bgat_pyro.models.kernels.prefetch import AHEAD, fetch_row

Array = np.ndarray
# A row this many times longer than the other is searched, not walked, so that a hub's edges do
# not cost its degree each.
_LOPSIDED = 16


@kernel(ahead="i8, i8, i8[::1], i4[::1], f4[::1], i8[:, ::1], f4[::1]", allocates=False)
def merge_rows(
    first: int, last: int, starts: Array, columns: Array, values: Array, pairs: Array, out: Array
) -> None:
    """Fill `out` with the inner product of each pair of a CSR matrix's sorted rows."""
    for pair in range(first, last):
        i, j = pairs[pair, 0], pairs[pair, 1]
        a, a_end, b, b_end = starts[i], starts[i + 1], starts[j], starts[j + 1]
        if a_end - a > b_end - b:
            a, a_end, b, b_end = b, b_end, a, a_end
        search, total = b_end - b > _LOPSIDED * (a_end - a), np.float32(0)
        while a < a_end and b < b_end:
            left, right = columns[a], columns[b]
            total += values[a] * values[b] * np.float32(left == right)
            a += left <= right
            b += right <= left
            beyond = b_end
            while search and right < left and b < beyond:
                middle = (b + beyond) >> 1
                if columns[middle] < left:
                    b = middle + 1
                else:
                    beyond = middle
        out[pair] = total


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
