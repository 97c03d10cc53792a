"""Putting feature columns of any kind and scale on a common footing."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import scipy.sparse as sp

Matrix: TypeAlias = np.ndarray | sp.csr_array

# A linear model cannot separate many classes in so few columns, so they get non-linear company.
_FEW_COLUMNS = 8
# So few flags or amounts are a table, in which zero is a value like any other.
_FEW_COUNTS = 128
_WAVES = 32
_WAVE_FREQUENCY = 1.5
# Standard deviations past which a value is an outlier and counts no further.
_CLIP = 6.0
# A Gaussian column has a kurtosis of 3. Past this, a few values would own the column's variance.
_HEAVY_KURTOSIS = 12.0
# The share of zeros from which a sparse product beats a dense one.
_SPARSE_FROM = 0.5
# So many columns, or rows, are converted to double precision at a time.
_BLOCK, _ROWS = 16, 512


@dataclass(frozen=True, eq=False)
class Scales:
    """Standardises dense columns, compressing heavy tails first by ``asinh((x − median) / knee)``.

    `knees` is 0 for a column that needs no compression.
    """

    medians: np.ndarray
    knees: np.ndarray
    means: np.ndarray
    spreads: np.ndarray

    @classmethod
    def learn(cls, columns: np.ndarray, compress: bool = True) -> Scales:
        """Measure each of the (N, F) `columns`."""
        found = np.zeros((4, columns.shape[1]))
        for first in range(0, columns.shape[1], _BLOCK):
            block = columns[:, first : first + _BLOCK].T.astype(np.float64, order="C")
            medians, knees, means, spreads = found[:, first : first + _BLOCK]
            for index, column in enumerate(block):
                means[index], spreads[index], kurtosis = _moments(column)
                if compress and kurtosis > _HEAVY_KURTOSIS:
                    medians[index] = np.median(column)
                    gaps = column - medians[index]
                    knees[index] = np.median(abs(gaps[gaps != 0]))
                    means[index], spreads[index], _ = _moments(np.arcsinh(gaps / knees[index]))
        return cls(*found)

    def __call__(self, columns: np.ndarray) -> np.ndarray:
        out = np.empty(columns.shape, np.float32)
        heavy = self.knees > 0
        for first in range(0, len(columns), _ROWS):
            block = columns[first : first + _ROWS].astype(np.float64)
            block[:, heavy] = np.arcsinh(
                (block[:, heavy] - self.medians[heavy]) / self.knees[heavy]
            )
            out[first : first + _ROWS] = ((block - self.means) / self.spreads).clip(-_CLIP, _CLIP)
        return out


@dataclass(frozen=True, eq=False)
class Balance:
    """Weights count-like columns by TF-IDF and standardises the others.

    Columns that are mostly zero, or are indicators, are count-like if there are many, as words
    are. Any other can be shifted and scaled at will. Constant columns drop out, and among many
    columns a node whose row is all zero keeps a zero row.

    Attributes
    ----------
    counted, measured
        Which columns are count-like, and which others vary.
    typical, rarity
        Each count-like column's mean non-zero size, and its IDF.
    per_row
        The mean number of counts that a node has.
    waves
        (measured + 1, waves): random Fourier frequencies, over the mean of each wave.
    """

    counted: np.ndarray
    measured: np.ndarray
    typical: np.ndarray
    rarity: np.ndarray
    per_row: float
    scales: Scales
    waves: np.ndarray

    @classmethod
    def learn(cls, features: Matrix, compress: bool = True) -> Balance:
        """Sort and measure the columns."""
        size, filled = features.shape[0], np.asarray((features != 0).sum(axis=0))
        low, high = (as_dense(extreme(axis=0)).ravel() for extreme in (features.min, features.max))
        typical = np.abs(features).sum(axis=0, dtype=np.float64) / np.maximum(filled, 1)
        indicator = (low == 0) & np.isclose(typical, high, rtol=1e-6, atol=0)
        counted = (low < high) & ((filled <= size / 2) | indicator)
        counted &= counted.sum() > _FEW_COUNTS
        measured = (low < high) & ~counted
        numbers = as_dense(features if measured.all() else features[:, measured])
        scales, width = Scales.learn(numbers, compress), numbers.shape[1]
        waves = np.empty((width + 1, 0))
        if 0 < width <= _FEW_COLUMNS and not counted.any():
            spread = _WAVE_FREQUENCY / np.sqrt(width)
            frequencies = np.tile(
                np.random.default_rng(0).normal(0, spread, (width, _WAVES // 2)), 2
            )
            waves = np.vstack([frequencies, _waves(scales(numbers), frequencies).mean(axis=0)])
        rarity = 1 + np.log((1 + size) / (1 + filled[counted]))
        per_row = float(filled[counted].sum() / size)
        return cls(counted, measured, typical[counted], rarity, per_row, scales, waves)

    @property
    def width(self) -> int:
        """The number of columns that come out."""
        return int(self.counted.sum() + self.measured.sum()) + self.waves.shape[1]

    def __call__(self, features: Matrix) -> Matrix:
        numbers = self.scales(
            as_dense(features if self.measured.all() else features[:, self.measured])
        )
        if self.waves.size:
            waves = _waves(numbers, self.waves[:-1]) - self.waves[-1]
            numbers = np.hstack([numbers, waves], dtype=np.float32)
        elif numbers.shape[1] > _FEW_COLUMNS:
            numbers *= np.asarray((features != 0).sum(axis=1))[:, None] > 0

        # Each value that a node has counts alike, whichever block it is in.
        total = max(self.per_row + numbers.shape[1], 1e-30)
        numbers /= np.float32(np.sqrt(total))
        if not self.counted.any():
            return numbers
        counts = sp.csr_array(features[:, self.counted]).astype(np.float64)
        relative = counts.data / self.typical[counts.indices]
        counts.data = np.sign(relative) * np.log1p(np.abs(relative)) * self.rarity[counts.indices]
        lengths = np.maximum((counts * counts).sum(axis=1), 1e-30) ** 0.5
        counts = sp.diags_array(np.sqrt(self.per_row / total) / lengths) @ counts
        return stored(sp.hstack([counts, sp.csr_array(numbers)], "csr"))


def balanced(features: Matrix) -> Matrix:
    """Return `features` under their own `Balance`, with heavy tails left as they are."""
    return Balance.learn(features, compress=False)(features)


def as_dense(matrix: Matrix) -> np.ndarray:
    """Return a dense or sparse matrix as an array."""
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def stored(matrix: Matrix) -> Matrix:
    """Choose storage by content, so that dense and sparse input give the same fit."""
    if (matrix != 0).sum() > (1 - _SPARSE_FROM) * matrix.shape[0] * matrix.shape[1]:
        return np.ascontiguousarray(as_dense(matrix), np.float32)
    sparse = sp.csr_array(matrix).astype(np.float32)
    sparse.sort_indices()
    return sparse


def _moments(column: np.ndarray) -> tuple[float, float, float]:
    """Return the mean, deviation and kurtosis, without overflow however large the values."""
    mean = column.mean()
    reach = max(abs(column - mean).max(), 1e-300)
    squares = np.square((column - mean) / reach)
    variance = max(squares.mean(), 1e-300)
    return mean, max(reach * variance**0.5, 1e-300), np.square(squares / variance).mean()


def _waves(numbers: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """Return Fourier features of a Gaussian kernel: cosines, then sines."""
    phases = np.repeat([0, np.pi / 2], frequencies.shape[1] // 2)
    return np.cos(numbers @ frequencies - phases) * np.sqrt(2 * len(frequencies) / len(phases))
