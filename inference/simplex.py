"""Real coordinates for a Dirichlet site: stick-breaking, carried out in logs.

Coordinate k is the logit of the part of the remaining stick that share k takes. Under a Dirichlet
the coordinates are independent, with log-density Σ α log π − log B(α), Jacobian included. Torch's
own transform works on the shares, which underflow for the small α of a sparse graph.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid, pad

from bgat_pyro.models.fused import as_rows, kernel

LOG_FLOOR = -25.0
"""Shares are held above exp(this), since products of smaller ones are slow subnormal numbers."""


def coordinates(shares: Tensor) -> Tensor:
    """Return the K − 1 coordinates of each row of K `shares`."""
    logs = shares.detach().log().clamp(min=LOG_FLOOR)
    return logs[..., :-1] - logs.flip(-1).logcumsumexp(-1).flip(-1)[..., 1:]


def plain_place(free: Tensor) -> tuple[Tensor, Tensor]:
    """Return the shares at the coordinates `free`, and their exact logs."""
    logs = pad(logsigmoid(free), (0, 1)) + pad(logsigmoid(-free).cumsum(-1), (1, 0))
    return logs.clamp(min=LOG_FLOOR).exp(), logs


def place(free: Tensor) -> tuple[Tensor, Tensor]:
    """Compute `plain_place`, fused on the CPU."""
    return _Place.apply(free) if free.is_cpu and free.numel() else plain_place(free)


class _Place(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, free: Tensor) -> Any:
        shares, logs, taken = _place_rows(as_rows(free))
        ctx.arrays, ctx.shape = (shares, taken), free.shape
        return tuple(torch.from_numpy(a.reshape(*free.shape[:-1], -1)) for a in (shares, logs))

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> Any:
        return torch.from_numpy(_pull_back(*ctx.arrays, *map(as_rows, upstream)).reshape(ctx.shape))


@kernel
def _place_rows(free: Any) -> Any:
    rows, last = free.shape
    logs, taken = np.empty((rows, last + 1), free.dtype), np.empty_like(free)
    shares = np.empty_like(logs)
    for i in range(rows):
        remaining = 0.0
        for k in range(last):
            logit = np.float64(free[i, k])
            small = math.exp(-abs(logit))
            log_taken = min(logit, 0) - math.log(1 + small)
            taken[i, k] = (1 if logit > 0 else small) / (1 + small)
            logs[i, k] = remaining + log_taken
            remaining += log_taken - logit
        logs[i, last] = remaining
        for k in range(last + 1):
            shares[i, k] = math.exp(max(logs[i, k], LOG_FLOOR))
    return shares, logs, taken


@kernel
def _pull_back(shares: Any, taken: Any, by_share: Any, by_log: Any) -> Any:
    gradient = np.empty_like(taken)
    for i in range(len(taken)):
        later = by_log[i, -1] + by_share[i, -1] * shares[i, -1]
        for k in range(taken.shape[1] - 1, -1, -1):
            own = by_log[i, k] + by_share[i, k] * shares[i, k]
            later += own
            gradient[i, k] = own - taken[i, k] * later
    return gradient
