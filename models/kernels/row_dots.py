"""Inner products of chosen pairs of a sparse matrix's rows."""

import numpy as np
import scipy.sparse as sp

from bgat_pyro.models.kernels.pair_kernels import sparse_dots
from bgat_pyro.models.kernels.threads import spread

# An entry takes about as long as this many values in a vectorised kernel.
_STEP_COST = 4


def longer_first(pairs: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Turn each pair so that its end of greater length leads, and say which were turned.

    A kernel then does a hub's share of the work once for all its pairs.
    """
    turned = lengths[pairs[:, 1]] > lengths[pairs[:, 0]]
    return np.where(turned[:, None], pairs[:, ::-1], pairs).astype(np.int64, copy=False), turned


def row_dots(matrix: sp.csr_array, pairs: np.ndarray) -> np.ndarray:
    """Return ``matrix[i] · matrix[j]`` for each pair."""
    starts, columns = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False)
    ends, _ = longer_first(pairs, np.diff(starts))
    order, (out, dots) = np.argsort(ends[:, 0]), np.empty((2, len(pairs)), np.float32)
    arrays = starts, columns, matrix.data.astype(np.float32, copy=False), matrix.shape[1]
    cost = _STEP_COST * (1 + matrix.nnz // len(starts))
    spread(sparse_dots, len(pairs), cost, *arrays, ends.take(order, axis=0), dots)
    out[order] = dots
    return out
