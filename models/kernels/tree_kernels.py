"""Walking decision trees that are kept as plain arrays."""

from numpy import ndarray as Array

from bgat_pyro.models.kernels.compiling import kernel

# Rows that walk one tree while it is in the cache.
_BLOCK = 256


@kernel(ahead="i8, i8, f4[:, ::1], i4[::1], i4[:, ::1], f4[::1], i4[:, ::1]", allocates=False)
def find_leaves(
    first: int, last: int, table: Array, roots: Array, splits: Array, thresholds: Array, out: Array
) -> None:
    """Write the leaf that each row reaches in each tree.

    A row of `splits` is a column, and the left and the right child. At a leaf the column is -1.
    """
    for start in range(first, last, _BLOCK):
        for tree in range(len(roots)):
            for row in range(start, min(start + _BLOCK, last)):
                at = roots[tree]
                while splits[at, 0] >= 0:
                    at = splits[at, 1 + (table[row, splits[at, 0]] > thresholds[at])]
                out[row, tree] = at
