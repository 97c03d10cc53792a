"""Inner products of chosen pairs of rows, without an array of pairs × columns."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from bgat_pyro.models.kernels.fused import AHEAD, as_array, fetch_row, kernel


def plain_pair_dots(left: Tensor, right: Tensor, source: Tensor, target: Tensor) -> Tensor:
    """Return ``left[source[e]] · right[target[e]]`` for each pair e."""
    return (left[source] * right[target]).sum(-1)


def pair_dots(left: Tensor, right: Tensor, source: Tensor, target: Tensor) -> Tensor:
    """Compute `plain_pair_dots`, in one fused pass on the CPU."""
    if left.is_cpu and source.ndim == 1 and source.shape == target.shape:
        return _PairDots.apply(left, right, source, target)
    return plain_pair_dots(left, right, source, target)


class _PairDots(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *tensors: Tensor) -> Tensor:
        ctx.save_for_backward(*tensors)
        return torch.from_numpy(_gather(*map(as_array, tensors)))

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> Any:
        left, right = _scatter(*map(as_array, ctx.saved_tensors + upstream))
        return torch.from_numpy(left), torch.from_numpy(right), None, None


@kernel
def _gather(left: Any, right: Any, source: Any, target: Any) -> Any:
    dots = np.empty(len(source), left.dtype)
    for pair in range(len(source)):
        soon = min(pair + AHEAD, len(source) - 1)
        fetch_row(left, source[soon])
        fetch_row(right, target[soon])
        i, j = source[pair], target[pair]
        if not (0 <= i < len(left) and 0 <= j < len(right)):
            raise IndexError("a pair names a node that is out of range")
        total = left.dtype.type(0)
        for k in range(left.shape[1]):
            total += left[i, k] * right[j, k]
        dots[pair] = total
    return dots


@kernel
def _scatter(left: Any, right: Any, source: Any, target: Any, upstream: Any) -> Any:
    to_left, to_right = np.zeros_like(left), np.zeros_like(right)
    for pair in range(len(source)):
        soon = min(pair + AHEAD, len(source) - 1)
        fetch_row(left, source[soon])
        fetch_row(to_left, source[soon])
        fetch_row(right, target[soon])
        fetch_row(to_right, target[soon])
        i, j, weight = source[pair], target[pair], upstream[pair]
        for k in range(left.shape[1]):
            to_left[i, k] += weight * right[j, k]
            to_right[j, k] += weight * left[i, k]
    return to_left, to_right
