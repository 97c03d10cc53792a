"""Passing tensors to Numba kernels, and their gradients back."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

PRECISION = torch.float32
"""What the message-passing kernels compute in. Other tensors take plain torch."""

# The number of values from which NumPy asks for huge pages.
_HUGE = 2**20


def fused(tensor: Tensor) -> bool:
    """Return whether the Numba kernels serve this tensor."""
    return tensor.is_cpu and tensor.dtype == PRECISION


def room(*shape: int) -> Tensor:
    """Return room for a kernel's output, starting at a cache line.

    NumPy asks for huge pages and torch does not, which on a large graph costs a page fault for
    every few rows.
    """
    size = math.prod(shape)
    if size < _HUGE:
        return torch.empty(shape, dtype=torch.float32, device="cpu")
    spare = np.empty(size + 16, np.float32)
    return torch.from_numpy(spare[-spare.ctypes.data % 64 // 4 :][:size].reshape(shape))


def as_array(tensor: Tensor) -> np.ndarray:
    """Return a CPU tensor's values in C order, without a copy if they are already."""
    return np.ascontiguousarray(tensor.detach().numpy())


def as_rows(tensor: Tensor) -> np.ndarray:
    """Return `as_array`, with all axes but the last merged."""
    return as_array(tensor).reshape(-1, tensor.shape[-1])


def with_gradients(value: float, gradients: Sequence[np.ndarray], *inputs: Tensor) -> Tensor:
    """Return `value` as a scalar tensor whose gradients in `inputs` are `gradients`."""
    return _Known.apply(value, gradients, *inputs)


class _Known(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, value: float, gradients: Sequence[np.ndarray], *inputs: Tensor) -> Tensor:
        ctx.gradients = [g.reshape(x.shape) for g, x in zip(gradients, inputs, strict=True)]
        return inputs[0].new_tensor(value)

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> Any:
        weight = upstream[0].item()
        return None, None, *(torch.from_numpy(weight * gradient) for gradient in ctx.gradients)
