"""Walking decision trees that are kept as plain arrays."""

import numpy as np
from numpy import ndarray as Array

from bgat_pyro.models.kernels.compiling import kernel

# Rows that walk one tree together, while both are in the cache.
_BLOCK = 128


@kernel(ahead="i8, i8, f4[:, ::1], i4[::1], i4[:, ::1], f4[::1], i4[:, ::1]")
def find_leaves(
    first: int, last: int, table: Array, roots: Array, splits: Array, thresholds: Array, out: Array
) -> None:
    """Write the leaf that each row reaches in each tree.

    A row of `splits` is a column, and the left and the right child. At a leaf the column is -1.
    The rows take each step side by side, so that none waits for its own last load or branch.
    """
    rows, places = np.empty(_BLOCK, np.uint64), np.empty(_BLOCK, np.uint64)
    for start in range(first, last, _BLOCK):
        size = min(_BLOCK, last - start)
        for tree in range(len(roots)):
            for index in range(size):
                rows[index], places[index], out[start + index, tree] = (
                    start + index,
                    roots[tree],
                    roots[tree],
                )
            walking = size if splits[roots[tree], 0] >= 0 else 0
            while walking:
                left = np.uint64(0)
                for index in range(walking):
                    row, at = rows[index], places[index]
                    side = np.uint64(table[row, np.uint64(splits[at, 0])] > thresholds[at])
                    at = np.uint64(splits[at, np.uint64(1) + side])
                    out[row, tree], rows[left], places[left] = at, row, at
                    left += np.uint64(splits[at, 0] >= 0)
                walking = int(left)
