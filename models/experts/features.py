"""Putting feature columns of any kind and scale on a common footing."""

from typing import TypeAlias

import numpy as np
import scipy.sparse as sp

Matrix: TypeAlias = np.ndarray | sp.csr_array

# A linear model cannot separate many classes in so few columns, so they get non-linear company.
_FEW_COLUMNS = 8
_WAVES = 32
# Standard deviations past which a value is an outlier and counts no further.
_CLIP = 6.0
# The share of zeros from which a sparse product beats a dense one.
_SPARSE_FROM = 0.5


def row_normalised(features: Matrix | None, num_nodes: int) -> Matrix:
    """Return the usual input of a GCN or GAT: rows that sum to 1, or one-hot nodes.

    Features with negative values are not counts, and are standardised by column instead.
    """
    if features is None:
        return sp.eye_array(num_nodes, dtype=np.float32, format="csr")
    if features.min() < 0:
        return balanced(features) if sp.issparse(features) else _standardised(features)
    scale = 1 / np.maximum(features.sum(axis=1), 1e-30)
    return _stored(sp.diags_array(scale) @ features)


def column_scaled(features: Matrix | None, num_nodes: int) -> Matrix:
    """Return `row_normalised`'s alternative: counts with each column's largest value at 1."""
    if features is None or features.min() < 0:
        return row_normalised(features, num_nodes)
    largest = _dense(features.max(axis=0)).ravel()
    return _stored(features @ sp.diags_array(1 / np.maximum(largest, 1e-30)))


def balanced(features: Matrix) -> Matrix:
    """Weight count-like columns by TF-IDF and standardise the others.

    A column is count-like if it is mostly zero, or is an indicator. Rescaling a column changes
    nothing, constant columns drop out, and a node whose row is all zero keeps a zero row.
    """
    size = features.shape[0]
    filled = np.asarray((features != 0).sum(axis=0))
    low, high = (_dense(extreme(axis=0)).ravel() for extreme in (features.min, features.max))
    typical = np.abs(features).sum(axis=0, dtype=np.float64) / np.maximum(filled, 1)
    indicator = (low == 0) & np.isclose(typical, high, rtol=1e-6, atol=0)
    counted = (low < high) & ((filled <= size / 2) | indicator)
    measured = (low < high) & ~counted

    counts = sp.csr_array(features[:, counted]).astype(np.float64)
    rarity = 1 + np.log((1 + size) / (1 + filled[counted]))
    relative = counts.data / typical[counted][counts.indices]
    counts.data = np.sign(relative) * np.log1p(np.abs(relative)) * rarity[counts.indices]
    counts = sp.diags_array(np.maximum((counts * counts).sum(axis=1), 1e-30) ** -0.5) @ counts

    present = np.asarray((features != 0).sum(axis=1)) > 0
    numbers = _standardised(_dense(features if measured.all() else features[:, measured]))
    if 0 < numbers.shape[1] <= _FEW_COLUMNS and counts.shape[1] <= _FEW_COLUMNS:
        numbers = np.hstack([numbers, _waves(numbers)])
    elif numbers.shape[1] > _FEW_COLUMNS:
        numbers *= present[:, None]

    # Each value that a node has counts alike, whichever block it is in.
    per_row = counts.nnz / size
    total = max(per_row + numbers.shape[1], 1e-30)
    numbers /= np.float32(np.sqrt(total))
    if not counted.any():
        return numbers
    return _stored(sp.hstack([counts * np.sqrt(per_row / total), sp.csr_array(numbers)], "csr"))


def _dense(matrix: Matrix) -> np.ndarray:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def _stored(matrix: Matrix) -> Matrix:
    """Choose storage by content, so that dense and sparse input give the same fit."""
    if (matrix != 0).sum() > (1 - _SPARSE_FROM) * matrix.shape[0] * matrix.shape[1]:
        return np.ascontiguousarray(_dense(matrix), np.float32)
    stored = sp.csr_array(matrix).astype(np.float32)
    stored.sort_indices()
    return stored


def _standardised(columns: np.ndarray) -> np.ndarray:
    out = np.empty(columns.shape, np.float32)
    for first in range(0, columns.shape[1], 16):
        block = columns[:, first : first + 16].astype(np.float64, order="C")
        block -= block.mean(axis=0)
        block /= np.maximum(np.abs(block).max(axis=0), 1e-300)
        block /= np.maximum(block.std(axis=0), 1e-300)
        out[:, first : first + 16] = block.clip(-_CLIP, _CLIP)
    return out


def _waves(numbers: np.ndarray) -> np.ndarray:
    """Return fixed random Fourier features of a Gaussian kernel."""
    width = numbers.shape[1]
    angles = numbers @ np.random.default_rng(0).normal(
        0, 1.5 / np.sqrt(width), (width, _WAVES // 2)
    )
    waves = np.hstack([np.cos(angles), np.sin(angles)]) * np.sqrt(2 * width / _WAVES)
    return (waves - waves.mean(axis=0)).astype(np.float32)
