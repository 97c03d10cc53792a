"""Passing tensors to the priors' and engines' Numba kernels, and their gradients back."""

import math
from collections.abc import Sequence
from typing import Any

import numba
import numpy as np
import torch
from llvmlite import ir
from numba.extending import intrinsic
from torch import Tensor

# These kernels are serial: their sums cannot depend on a thread count, and cores go to chains.
kernel = numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")

PRECISION = torch.float32
"""What the message-passing kernels compute in. Other tensors take plain torch."""

# The number of values from which NumPy asks for huge pages.
_HUGE = 2**20

AHEAD = 16
"""How many pairs ahead a kernel asks for its rows."""


@intrinsic
def _prefetch(typing: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        builder.call(function, [builder.inttoptr(args[0], pointer), word(0), word(3), word(1)])
        return context.get_dummy_value()

    return numba.types.none(numba.types.intp), emit


@numba.njit(inline="always")
def fetch(array: Any, at: int) -> None:
    """Start loading the cache line of a C-contiguous array's flat position."""
    _prefetch(np.intp(array.ctypes.data) + at * array.itemsize)


@numba.njit(inline="always")
def fetch_row(array: Any, row: int) -> None:
    """Start loading a short row. On a large graph, a kernel otherwise waits for each in turn."""
    width = array.shape[1]
    fetch(array, row * width)
    fetch(array, (row + 1) * width - 1)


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
