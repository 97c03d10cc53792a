"""Inner products of chosen pairs of a sparse matrix's rows."""

import numpy as np
import scipy.sparse as sp

from bgat_pyro.models.kernels.pair_kernels import merge_rows
from bgat_pyro.models.kernels.threads import spread

# A step of the merge takes about as long as this many values in a vectorised kernel.
_STEP_COST = 16


def row_dots(matrix: sp.csr_array, pairs: np.ndarray) -> np.ndarray:
    """Return ``matrix[i] · matrix[j]`` for each pair. Column indices must be sorted."""
    starts, columns = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False)
    values, pairs = (
        matrix.data.astype(np.float32, copy=False),
        np.ascontiguousarray(pairs, np.int64),
    )
    out, cost = np.empty(len(pairs), np.float32), _STEP_COST * (1 + matrix.nnz // len(starts))
    spread(merge_rows, len(pairs), cost, starts, columns, values, pairs, out)
    return out
