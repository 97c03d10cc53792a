"""The stack's sharpness τ and class intercepts c, which must hold for all nodes.

    p(k | i) = softmax(τ · z_i + c)_k,    share π_k = the mean of p(k | i) over all nodes

How a label came to be decides its likelihood. A node that was drawn at random, or that a model
asked about, gives p(k | i). A label that was taken from its class gives p(k | i) / π_k.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

from bgat_pyro.models.experts.labels import Labels
from bgat_pyro.models.observations.labels import WRONG_LABELS

# The priors of log τ and of each intercept are Student's t, with these widths.
_SHARPNESS_WIDTH, _INTERCEPT_WIDTH, _FREEDOM = 0.4, 0.4, 3.0
# The prior log odds that labels are a random sample, if their counts look chosen and if not.
_IF_CHOSEN, _IF_UNEVEN = -12.0, 4.0
# Counts look chosen if this share of the classes have the same one.
_REPEATED = 0.6
# Given shares count as this many labels.
_GIVEN = 2000.0
_CROWD_CELLS, _FEWEST_ROWS, _STEPS = 20_000, 500, 40


class Shares(NamedTuple):
    """τ, c and log π, and the probability that the labels not asked for are a random sample."""

    sharpness: float
    intercepts: Tensor
    logs: Tensor
    sampled: float


def infer_shares(
    scores: Tensor, held_out: Tensor, labels: Labels, given: Tensor | None, worth: float
) -> Shares:
    """Find the posterior mode from all nodes' `scores` z, and the labelled nodes' `held_out` ones.

    Each label counts for its `worth`. The modes for a random sample and for labels taken by class
    are averaged by how well they explain the labels.
    """
    most = max(_CROWD_CELLS // labels.count, _FEWEST_ROWS)
    crowd = scores[:: 1 + len(scores) // most].double()
    known, classes = held_out[labels.checkable].double(), labels.classes[labels.checkable, None]
    taken = labels.indicators[labels.checkable & ~labels.asked].sum(0).double()
    sizes = labels.indicators[~labels.asked].sum(0).double()
    frequencies = ((sizes + 1) / (sizes + 1).mean()).log()

    def mode(centre: Tensor, by_class: bool) -> tuple[Tensor, float]:
        def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
            free = torch.tensor(point, requires_grad=True)
            sharpness, intercepts = (
                (_SHARPNESS_WIDTH * free[0]).exp(),
                centre + _INTERCEPT_WIDTH * free[1:],
            )
            logs = _log_shares(sharpness * crowd + intercepts)
            right = (sharpness * known + intercepts).softmax(1).gather(1, classes)[:, 0]
            right = right + WRONG_LABELS * (logs.exp()[classes[:, 0]] - right)
            usual = logs if by_class else frequencies.log_softmax(0)
            total = worth * (right.log().sum() - taken @ usual)
            total = total - (_FREEDOM + 1) / 2 * (free**2 / _FREEDOM).log1p().sum()
            if given is not None:
                total = total + _GIVEN * given.double() @ (logs - given.log())
            return -total.item(), -torch.autograd.grad(total, free)[0].numpy()

        with torch.enable_grad():
            options = {"maxiter": _STEPS, "ftol": 1e-6}
            found = minimize(
                loss, np.zeros(1 + labels.count), jac=True, method="L-BFGS-B", options=options
            )
        point = torch.tensor(found.x)
        return torch.cat(
            [_SHARPNESS_WIDTH * point[:1], centre + _INTERCEPT_WIDTH * point[1:]]
        ), -found.fun

    even = torch.zeros_like(sizes) if given is None else matching_intercepts(crowd, given).double()
    (best, fit), sampled = mode(even, by_class=True), 0.0
    if given is None:
        repeated = int(sizes.unique(return_counts=True)[1].max())
        odds = _IF_CHOSEN if repeated >= max(2, _REPEATED * len(sizes)) else _IF_UNEVEN
        other, other_fit = mode(frequencies, by_class=False)
        sampled = float(torch.tensor(other_fit - fit + odds).sigmoid())
        best = best.lerp(other, sampled)
    sharpness, intercepts = float(best[0].exp()), best[1:].float()
    if given is not None:
        intercepts = matching_intercepts(sharpness * scores, given)
    return Shares(
        sharpness, intercepts, _log_shares(sharpness * crowd + intercepts).float(), sampled
    )


def matching_intercepts(logits: Tensor, shares: Tensor) -> Tensor:
    """Return the intercepts under which the nodes' mean probabilities are `shares`."""
    some, wanted = logits[:: 1 + len(logits) // _CROWD_CELLS].double(), shares.double().log()
    intercepts = wanted.clone()
    for _ in range(5 * _STEPS):
        intercepts += (step := wanted - _log_shares(some + intercepts))
        if step.abs().max() < 1e-3:
            break
    return intercepts.float()


def _log_shares(logits: Tensor) -> Tensor:
    return logits.T.contiguous().softmax(0).mean(1).clamp_min(1e-30).log()
