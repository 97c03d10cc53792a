"""Inner products of chosen pairs of a sparse matrix's rows."""

import numpy as np
import scipy.sparse as sp
from numba import njit, prange


@njit(cache=True, parallel=True)
def _row_dots(
    starts: np.ndarray, columns: np.ndarray, values: np.ndarray, pairs: np.ndarray
) -> np.ndarray:
    out = np.zeros(len(pairs), np.float32)
    for pair in prange(len(pairs)):
        i, j = pairs[pair, 0], pairs[pair, 1]
        a, a_end, b, b_end = starts[i], starts[i + 1], starts[j], starts[j + 1]
        if a_end - a > b_end - b:
            a, a_end, b, b_end = b, b_end, a, a_end
        # Skipping through a much longer row keeps a hub's edges from costing its degree each.
        skip, total = b_end - b > 16 * (a_end - a), np.float32(0)
        while a < a_end and b < b_end:
            left, right = columns[a], columns[b]
            total += values[a] * values[b] * np.float32(left == right)
            a += left <= right
            b += np.searchsorted(columns[b:b_end], left) if skip and right < left else right <= left
        out[pair] = total
    return out


def row_dots(matrix: sp.csr_array, pairs: np.ndarray) -> np.ndarray:
    """Return ``matrix[i] · matrix[j]`` for each pair. Column indices must be sorted."""
    starts, columns = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False)
    return _row_dots(starts, columns, matrix.data, np.ascontiguousarray(pairs, np.int64))
