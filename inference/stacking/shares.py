"""The stack's sharpness τ and class intercepts c, which must hold for all nodes.

    p(k | i) = softmax(τ · z_i + c)_k,    share π_k = the mean of p(k | i) over all nodes

How a label came to be decides its likelihood. A node that was drawn at random, or that a model
asked about, gives p(k | i). A label that was taken from its class gives p(k | i) / π_k. The model
that asked may have seen more than z shows, so its nodes also have intercepts of their own.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor
from torch.nn.functional import pad

from bgat_pyro.models.budget import thinned
from bgat_pyro.models.experts.labels import Labels
from bgat_pyro.models.observations.labels import WRONG_LABELS

# The priors are Student's t, of these degrees. Their widths are for log τ, and for an intercept of
# the nodes that were asked about.
_FREEDOM, _SHARPNESS_WIDTH, _ASKED_WIDTH, _SHARPNESS_RANGE = 10.0, 0.25, 1.5, (-3.0, 2.0)
# The classes' intercepts have one joint t, so that clearly uneven shares free them all. Its width
# and degrees are for two classes, of which one is often rare, and for more, which give chance more
# ways to mimic uneven shares.
_OF_TWO, _OF_MORE = (1.0, 10.0), (0.5, 2.0)
# With fewer labels per class than this, the mode would follow noise, so the width narrows.
_ENOUGH = 12
# The prior log odds that labels are a random sample, if their counts look chosen and if not. In
# the second case each label adds to them, since nobody picks thousands class by class.
_IF_CHOSEN, _IF_UNEVEN, _PER_LABEL = -12.0, 4.0, 0.01
# More labels count for no more than this many. Unlabelled nodes are never quite like the labelled
# ones, and more labels do not shrink the bias that this leaves.
_MOST_LABELS = 400
# Counts look chosen if this share of the classes have the same one.
_REPEATED = 0.6
# Given shares count as this many labels.
_GIVEN = 2000.0
_CROWD_CELLS, _LABEL_CELLS, _FEWEST_ROWS, _STEPS = 20_000, 50_000, 500, 40


class Shares(NamedTuple):
    """τ, c and log π, and the probability that the labels not asked for are a random sample."""

    sharpness: float
    intercepts: Tensor
    logs: Tensor
    sampled: float


def infer_shares(
    scores: Tensor,
    held_out: Tensor,
    labels: Labels,
    given: Tensor | None,
    worth: float,
    typical: float = 1.0,
) -> Shares:
    """Find the posterior mode from all nodes' `scores` z, and the labelled nodes' `held_out` ones.

    Each label counts for its `worth`, times `typical` unless it was asked for. The modes for a
    random sample and for labels taken by class are averaged by how well they explain the labels.
    """
    most = max(_CROWD_CELLS // labels.count, _FEWEST_ROWS)
    crowd = thinned(scores, 1 + len(scores) // most).double()
    rows = labels.checkable.nonzero()[:, 0]
    rows = thinned(rows, 1 + len(rows) * labels.count // _LABEL_CELLS)
    known, classes, asked = held_out[rows].double(), labels.classes[rows], labels.asked[rows]
    worth *= _MOST_LABELS / max(len(rows), _MOST_LABELS)
    sizes = labels.indicators[~labels.asked].sum(0).double()
    frequencies = ((sizes + 1) / (sizes + 1).mean()).log()
    width, freedom = _OF_TWO if labels.count == 2 else _OF_MORE
    width *= min(len(labels.rows) / labels.count / _ENOUGH, 1) ** 0.5

    def log_posterior(free: Tensor, centre: Tensor, by_class: bool) -> Tensor:
        sharpness, (moved, of_asked) = free[0].exp(), free[1:].view(2, -1)
        logs = _log_shares(sharpness * crowd + centre + moved)
        logits = sharpness * known + centre + moved + asked[:, None] * of_asked
        right = logits.softmax(1)[torch.arange(len(rows)), classes]
        right = right.lerp(logs.exp()[classes], WRONG_LABELS)
        usual = (logs if by_class else frequencies.log_softmax(0))[classes[~asked]]
        lifts = right[~asked].log() - usual
        total = worth * (right[asked].log().sum() + typical * lifts.sum())
        if given is not None:
            total = total + _GIVEN * given.double() @ (logs - given.log())
        singly = torch.cat([free[:1] / _SHARPNESS_WIDTH, of_asked / _ASKED_WIDTH])
        total = total - (_FREEDOM + 1) / 2 * (singly**2 / _FREEDOM).log1p().sum()
        return total - (freedom + len(moved) - 1) / 2 * (moved @ moved / width**2 / freedom).log1p()

    def mode(centre: Tensor, by_class: bool) -> tuple[Tensor, float]:
        free, value = _maximum(lambda at: log_posterior(at, centre, by_class), 1 + 2 * len(centre))
        return free[: 1 + len(centre)] + pad(centre, (1, 0)), value

    even = torch.zeros_like(sizes) if given is None else matching_intercepts(crowd, given).double()
    (best, fit), sampled = mode(even, by_class=True), 0.0
    if given is None:
        repeated = int(sizes.unique(return_counts=True)[1].max())
        is_chosen = repeated >= max(2, _REPEATED * len(sizes))
        odds = _IF_CHOSEN if is_chosen else _IF_UNEVEN + _PER_LABEL * float(sizes.sum())
        other, other_fit = mode(frequencies, by_class=False)
        sampled = float(torch.tensor(other_fit - fit + odds).sigmoid())
        best = best.lerp(other, sampled)
    sharpness, intercepts = float(best[0].exp()), best[1:].float()
    if given is not None:
        intercepts = matching_intercepts(sharpness * scores, given)
    logs = _log_shares(sharpness * crowd + intercepts).float()
    return Shares(sharpness, intercepts, logs, sampled)


def matching_intercepts(logits: Tensor, shares: Tensor) -> Tensor:
    """Return the intercepts under which the nodes' mean probabilities are `shares`."""
    some, wanted = thinned(logits, 1 + len(logits) // _CROWD_CELLS).double(), shares.double().log()
    intercepts = wanted.clone()
    for _ in range(5 * _STEPS):
        intercepts += (step := wanted - _log_shares(some + intercepts))
        if step.abs().max() < 1e-3:
            break
    return intercepts.float()


def _maximum(function: Callable[[Tensor], Tensor], size: int) -> tuple[Tensor, float]:
    @torch.enable_grad()
    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        value = function(free := torch.tensor(point, requires_grad=True))
        return -value.item(), -torch.autograd.grad(value, free)[0].numpy()

    bounds = [_SHARPNESS_RANGE, *[(None, None)] * (size - 1)]
    options = {"maxiter": _STEPS, "ftol": 1e-6}
    found = minimize(loss, np.zeros(size), jac=True, bounds=bounds, options=options)
    return torch.tensor(found.x), -found.fun


def _log_shares(logits: Tensor) -> Tensor:
    return logits.T.contiguous().softmax(0).mean(1).clamp_min(1e-30).log()
