"""Real coordinates for a Dirichlet or Beta site: stick-breaking, carried out in logs.

Share k takes a part of the remaining stick whose logit is u_k √(1 + u_k²). Under a Dirichlet the
logits are independent, with log-density Σ α log π − log B(α). Their tails are exponential and
1/α long; those of u are normal, which cuts the gradients that NUTS needs to a third. Torch's own
transform works on the shares, which underflow for the small α of a sparse graph.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid, pad

from bgat_pyro.models.kernels.fused import as_rows, kernel

LOG_FLOOR = -25.0
"""Shares are held above exp(this), since products of smaller ones are slow subnormal numbers."""


def coordinates(shares: Tensor) -> Tensor:
    """Return the K − 1 coordinates of each row of K `shares`."""
    logs = shares.detach().log().clamp(min=LOG_FLOOR)
    logits = logs[..., :-1] - logs.flip(-1).logcumsumexp(-1).flip(-1)[..., 1:]
    return torch.sinh(torch.asinh(2 * logits) / 2)


def plain_place(free: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the shares at the coordinates `free`, their exact logs, and the logits' Jacobian."""
    root = (1 + free**2).sqrt()
    logits = free * root
    logs = pad(logsigmoid(logits), (0, 1)) + pad(logsigmoid(-logits).cumsum(-1), (1, 0))
    return logs.clamp(min=LOG_FLOOR).exp(), logs, ((1 + 2 * free**2) / root).log().sum()


def place(free: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Compute `plain_place`, fused on the CPU."""
    return _Place.apply(free) if free.is_cpu and free.numel() else plain_place(free)


class _Place(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, free: Tensor) -> Any:
        rows = as_rows(free)
        shares, logs, taken, jacobian = _place_rows(rows)
        ctx.arrays, ctx.shape = (rows, shares, taken), free.shape
        shaped = (torch.from_numpy(a.reshape(*free.shape[:-1], -1)) for a in (shares, logs))
        return *shaped, free.new_tensor(jacobian)

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> Any:
        gradient = _pull_back(*ctx.arrays, *map(as_rows, upstream[:2]), upstream[2].item())
        return torch.from_numpy(gradient.reshape(ctx.shape))


@kernel
def _place_rows(free: Any) -> Any:
    rows, last = free.shape
    logs, taken = np.empty((rows, last + 1), free.dtype), np.empty_like(free)
    shares, jacobian = np.empty_like(logs), 0.0
    for i in range(rows):
        remaining = 0.0
        for k in range(last):
            u = np.float64(free[i, k])
            root = math.sqrt(1 + u * u)
            logit = u * root
            jacobian += math.log((1 + 2 * u * u) / root)
            small = math.exp(-abs(logit))
            log_taken = min(logit, 0) - math.log(1 + small)
            taken[i, k] = (1 if logit > 0 else small) / (1 + small)
            logs[i, k] = remaining + log_taken
            remaining += log_taken - logit
        logs[i, last] = remaining
        for k in range(last + 1):
            shares[i, k] = math.exp(max(logs[i, k], LOG_FLOOR))
    return shares, logs, taken, jacobian


@kernel
def _pull_back(
    free: Any, shares: Any, taken: Any, by_share: Any, by_log: Any, by_jacobian: float
) -> Any:
    gradient = np.empty_like(taken)
    for i in range(len(taken)):
        later = by_log[i, -1] + by_share[i, -1] * shares[i, -1]
        for k in range(taken.shape[1] - 1, -1, -1):
            own = by_log[i, k] + by_share[i, k] * shares[i, k]
            later += own
            u = free[i, k]
            once, twice = 1 + u * u, 1 + 2 * u * u
            gradient[i, k] = (own - taken[i, k] * later) * twice / math.sqrt(once)
            gradient[i, k] += by_jacobian * u * (4 / twice - 1 / once)
    return gradient
