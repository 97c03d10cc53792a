"""Dropout whose mask is a hash of each position, and so is never stored."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from bgat_pyro.models.kernels import message_kernels as kernels
from bgat_pyro.models.kernels.fused import as_array, fused, room
from bgat_pyro.models.kernels.threads import spread


class _Drop(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, rate: float, seed: int) -> Tensor:
        ctx.rate, ctx.seed = rate, seed
        dropped = room(*values.shape)
        flat = as_array(values).ravel()
        spread(kernels.drop, len(flat), 1, flat, float(rate), seed, dropped.numpy().ravel())
        return dropped

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        return _Drop.apply(gradient, ctx.rate, ctx.seed), None, None


def dropout(values: Tensor, rate: float, active: bool = True) -> Tensor:
    """``torch.nn.functional.dropout``, drawing its seed from torch's generator."""
    if not active or rate == 0:
        return values
    if fused(values):
        return _Drop.apply(values, rate, int(torch.randint(2**62, (), device="cpu")))
    return functional.dropout(values, rate)
