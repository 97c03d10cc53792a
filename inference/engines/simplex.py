"""Real coordinates for a Dirichlet or Beta site: stick-breaking, carried out in logs.

Share k takes a part of the remaining stick whose logit is u_k √(1 + u_k²). Under a Dirichlet the
logits are independent, with log-density Σ α log π − log B(α). Their tails are exponential and
1/α long; those of u are normal, which cuts the gradients that NUTS needs to a third. Torch's own
transform works on the shares, which underflow for the small α of a sparse graph.
"""

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid, pad

from bgat_pyro.models.priors.distributions import LOG_FLOOR


def coordinates(shares: Tensor) -> Tensor:
    """Return the K − 1 coordinates of each row of K `shares`."""
    logs = shares.detach().log().clamp(min=LOG_FLOOR)
    logits = logs[..., :-1] - logs.flip(-1).logcumsumexp(-1).flip(-1)[..., 1:]
    return torch.sinh(torch.asinh(2 * logits) / 2)


def logits(free: Tensor) -> tuple[Tensor, Tensor]:
    """Return the logits at the coordinates `free`, and the log of that map's Jacobian."""
    square = free * free
    root = (square + 1).sqrt()
    return free * root, (root + square / root).log().sum()


def log_shares(logits: Tensor) -> Tensor:
    """Return the exact logs of the K shares that each row of K − 1 `logits` breaks off."""
    if logits.shape[-1] == 1:
        return logsigmoid(logits * logits.new_tensor([1, -1]))
    return pad(logsigmoid(logits), (0, 1)) + pad(logsigmoid(-logits).cumsum(-1), (1, 0))
