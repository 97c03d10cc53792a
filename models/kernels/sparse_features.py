"""Feature matrices, dense or sparse, as a network takes them."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from bgat_pyro.models.kernels.dropout import dropout
from bgat_pyro.models.kernels.patterns import Pattern
from bgat_pyro.models.kernels.products import aggregate


class SparseFeatures:
    """A sparse (N, F) matrix that multiplies and drops out like a dense tensor."""

    def __init__(self, pattern: Pattern, values: Tensor) -> None:
        self.pattern, self.values = pattern, values
        self.shape, self.device = (pattern.size, pattern.width), values.device

    def __matmul__(self, weight: Tensor) -> Tensor:
        return aggregate(self.pattern, self.values, weight)

    @cached_property
    def T(self) -> SparseFeatures:
        """The transpose."""
        pattern, order = self.pattern.transposed
        return SparseFeatures(pattern, self.values[torch.as_tensor(order, device=self.device)])

    def to_dense(self) -> Tensor:
        """Return the same matrix as a dense tensor."""
        columns, rows = self.pattern.index
        return self.values.new_zeros(self.shape).index_put((rows, columns), self.values[:, 0])


Features = Tensor | SparseFeatures


def as_features(matrix: np.ndarray | sp.csr_array, device: Any = "cpu") -> Features:
    """Move a dense or CSR matrix to `device`, in single precision."""
    if isinstance(matrix, np.ndarray):
        return torch.as_tensor(matrix, dtype=torch.float32, device=device)
    pattern = Pattern(matrix.indptr, matrix.indices, matrix.shape[1], device)
    values = torch.as_tensor(matrix.data[:, None], dtype=torch.float32, device=device)
    return SparseFeatures(pattern, values)


def drop_features(features: Features, rate: float, active: bool = True) -> Features:
    """Apply dropout to the stored values alone: a dropped zero is still zero."""
    if isinstance(features, Tensor):
        return dropout(features, rate, active)
    return SparseFeatures(features.pattern, dropout(features.values, rate, active))
