"""Sparse products and diffusion, with gradients."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from bgat_pyro.models.kernels import message_kernels as kernels
from bgat_pyro.models.kernels.fused import as_array, fused, room
from bgat_pyro.models.kernels.patterns import Adjacency, Pattern

_IN_ORDER = np.empty(0, np.int32)


@cache
def _head_of(heads: int, width: int) -> np.ndarray:
    return np.repeat(np.arange(heads, dtype=np.int64), width)


def _weighted_sum(pattern: Pattern, order: np.ndarray, weights: Tensor, values: Tensor) -> Tensor:
    out, head_of = room(pattern.size, *values.shape[1:]), _head_of(*values.shape[1:])
    arrays = as_array(weights), order, head_of, as_array(values), out.numpy()
    pattern.run(kernels.weighted_sum, len(head_of), pattern.columns, *arrays)
    return out


class _Aggregate(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, pattern: Pattern, weights: Tensor, values: Tensor) -> Tensor:
        ctx.pattern = pattern
        ctx.save_for_backward(weights, values)
        return _weighted_sum(pattern, _IN_ORDER, weights, values)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        pattern, (weights, values) = ctx.pattern, ctx.saved_tensors
        gradient, by_weight, by_value = gradient.contiguous(), None, None
        if ctx.needs_input_grad[1]:
            by_weight = room(*weights.shape)
            arrays = map(as_array, (gradient, values, by_weight))
            pattern.run(kernels.arc_dots, values.shape[1:].numel(), pattern.columns, *arrays)
        if ctx.needs_input_grad[2]:
            flipped, order = pattern.transposed
            by_value = _weighted_sum(flipped, order, weights, gradient)
        return None, by_weight, by_value


def pad_lanes(values: Tensor) -> Tensor:
    """Pad the last dimension with zeros to whole vectors. Repeated products need it only once."""
    spare = -values.shape[-1] % kernels.LANES
    return functional.pad(values, (0, spare)) if spare else values


def aggregate(pattern: Pattern, weights: Tensor, values: Tensor) -> Tensor:
    """Eq. 2's sum: ``out[i, h] = Σ_j weights[(i, j), h] * values[j, h]``.

    `weights` is (arcs, heads). `values` is (N, heads, width), or (N, width) for one head.
    """
    if values.dim() == 2:
        return aggregate(pattern, weights, values.unsqueeze(1)).squeeze(1)
    if fused(values):
        padded = pad_lanes(values)
        out = _Aggregate.apply(pattern, weights, padded)
        return out if padded is values else out[..., : values.shape[-1]]
    columns, rows = pattern.index
    out = values.new_zeros((pattern.size, *values.shape[1:]))
    return out.index_add(0, rows, weights.unsqueeze(-1) * values[columns])


def diffuse(graph: Adjacency, weights: Tensor, values: Tensor, hops: int, restart: float) -> Tensor:
    """Repeat ``h ← (1 - restart) · aggregate(h) + restart · values`` for `hops` steps."""
    state = start = pad_lanes(values).unsqueeze(1)
    for _ in range(hops):
        state = aggregate(graph, weights, state).lerp_(start, restart)
    return state[:, 0, : values.shape[1]]
