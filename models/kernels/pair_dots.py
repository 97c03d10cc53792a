"""Inner products of chosen pairs of rows, without an array of pairs × columns."""

from typing import Any

import numpy as np
import torch
from pyro.ops.provenance import ProvenanceTensor
from torch import Tensor

from bgat_pyro.models.kernels.fused import as_array
from bgat_pyro.models.kernels.pair_kernels import gather_dots, scatter_dots
from bgat_pyro.models.kernels.threads import spread


def plain_pair_dots(left: Tensor, right: Tensor, source: Tensor, target: Tensor) -> Tensor:
    """Return ``left[source[e]] · right[target[e]]`` for each pair e."""
    return (left[source] * right[target]).sum(-1)


def pair_dots(left: Tensor, right: Tensor, source: Tensor, target: Tensor) -> Tensor:
    """Compute `plain_pair_dots`, in one fused pass on the CPU."""
    # Neither the JIT nor Pyro's search for a site's parents can see into a kernel.
    watched = torch.jit.is_tracing() or any(isinstance(x, ProvenanceTensor) for x in (left, right))
    if left.is_cpu and not watched and source.ndim == 1 and source.shape == target.shape:
        return _PairDots.apply(left, right, source, target)
    return plain_pair_dots(left, right, source, target)


class _PairDots(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *tensors: Tensor) -> Tensor:
        ctx.save_for_backward(*tensors)
        left, right, source, target = map(as_array, tensors)
        dots = np.empty(len(source), left.dtype)
        spread(gather_dots, len(source), left.shape[1], left, right, source, target, dots)
        return torch.from_numpy(dots)

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> Any:
        left, right, *rest = map(as_array, ctx.saved_tensors + upstream)
        to_left, to_right = np.zeros_like(left), np.zeros_like(right)
        scatter_dots(left, right, *rest, to_left, to_right)
        return torch.from_numpy(to_left), torch.from_numpy(to_right), None, None
