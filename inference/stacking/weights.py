"""One Bayesian stacking rule, from one label per class to half the graph.

    p(class k | node, labelled) ∝ n_k · exp(Σ_e w_e · score_ek),    w_e = scale · share_e

The shares have a sparse prior that leans towards some experts, and the scale a heavy-tailed one.
With few labels the posterior averages over which expert is right. With many it blends them.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from bgat_pyro.models.budget import thinned
from bgat_pyro.models.experts.labels import FOLDS, Labels
from bgat_pyro.models.observations.labels import WRONG_LABELS

# The prior deviation of each expert's log share. This wide, one or two experts take nearly all.
_SPARSITY = 2.2
# The scale's prior is Student's t with 2 degrees of freedom on its logarithm. Its centre is where
# the tuning graphs put it, and is lower for fewer labels per class.
_SCALE, _SCALE_FALL, _SCALE_WIDTH = 1.9, 0.45, 0.18
# At one spread of scores, a choice between few classes looks clearer than one between many.
_USUAL_CLASSES, _MOST_CLASSES, _CLASS_POWER = 6, 7, 0.6
_SCALE_RANGE = (-4.0, 2.0)
# Labels × classes that are scored, and that times the particles.
_CELLS, _WORK = 12_000, 1_000_000
_FEWEST_PARTICLES, _MOST_PARTICLES = 192, 2048
_MOVES = 2
_SCORED_SCALES = np.append(0, np.geomspace(0.1, 10, 15)).tolist()


@dataclass(frozen=True, eq=False)
class Weighing:
    """The weights' posterior.

    Attributes
    ----------
    weights
        (particles, experts), equally likely.
    without_fold
        (folds + 1, experts): the posterior mean without each fold's labels, and last with all.
    """

    weights: Tensor
    without_fold: Tensor


def stack(
    held_out: Tensor, labels: Labels, log_prior_weights: Tensor, worth: float = 1.0
) -> Weighing:
    """Sample the posterior of the weights by sequential Monte Carlo.

    `held_out` is (labels, classes, experts). `worth` is what each of those labels counts for.
    """
    rows = labels.checkable.nonzero()[:, 0]
    rows = rows[torch.randperm(len(rows))[: max(_CELLS // labels.count, 1)]]
    scores, classes = held_out[rows].permute(2, 1, 0).contiguous(), labels.classes[rows]
    offsets = labels.log_frequencies[rows].T
    size = int(np.clip(_WORK // max(scores[0].numel(), 1), _FEWEST_PARTICLES, _MOST_PARTICLES))
    centre = np.log(_SCALE) - _SCALE_FALL * (labels.count / len(labels.rows)) ** 0.5

    centre += _CLASS_POWER * np.log(min(labels.count, _MOST_CLASSES) / _USUAL_CLASSES)

    def weights_at(free: Tensor) -> Tensor:
        log_scale = centre + (_SCALE_WIDTH * _student(free[:, :1])).clamp(*_SCALE_RANGE)
        return (log_prior_weights + _SPARSITY * free[:, 1:]).softmax(1) * log_scale.exp()

    def log_scores(free: Tensor) -> Tensor:
        logits = (weights_at(free) @ scores.flatten(1)).view(len(free), *scores.shape[1:]) + offsets
        right = logits.softmax(1)[:, classes, torch.arange(len(rows))]
        return worth * ((1 - WRONG_LABELS) * right + WRONG_LABELS / labels.count).log()

    free, by_label = _anneal(log_scores, torch.randn(size, 1 + len(log_prior_weights)))
    weights = weights_at(free)
    forgotten = -by_label @ one_hot(labels.folds[rows], FOLDS + 1).float()
    without_fold = forgotten.softmax(0).T @ weights
    return Weighing(weights, without_fold)


def _student(normal: Tensor) -> Tensor:
    """Map standard normal values to Student's t with 2 degrees of freedom."""
    middle = torch.erf(normal.clamp(-4, 4) / 2**0.5)
    return middle * (2 / (1 - middle**2)).sqrt()


def _anneal(log_scores: Callable[[Tensor], Tensor], free: Tensor) -> tuple[Tensor, Tensor]:
    """Carry standard normal particles to the posterior, raising the likelihood's power by steps."""
    by_label, power = log_scores(free), 0.0
    while power < 1 and by_label.numel():
        total, step = by_label.sum(1), 1 - power
        while (chances := (step * total).softmax(0)).square().sum() * len(free) > 3:
            step *= 0.7
        power = 1.0 if step == 1 - power else power + step
        chosen = torch.multinomial(chances, len(free), replacement=True)
        free, by_label = free[chosen], by_label[chosen]
        for _ in range(_MOVES if power < 1 else 1):
            # Differences between particles have the posterior's own shape.
            gaps = free[torch.randperm(len(free))] - free[torch.randperm(len(free))]
            proposed = free + gaps * (1.2 / free.shape[1] ** 0.5) + 0.01 * torch.randn_like(free)
            scored = log_scores(proposed)
            gain = power * (scored - by_label).sum(1) + (free**2 - proposed**2).sum(1) / 2
            taken = (torch.rand(len(free)).log() < gain)[:, None]
            free, by_label = proposed.where(taken, free), scored.where(taken, by_label)
    return free, by_label


def held_out_log_score(scores: Tensor, labels: Labels) -> float:
    """Return one expert's mean log probability of the held-out labels, at its best scale."""
    rows = labels.checkable.nonzero()[:, 0]
    rows = thinned(rows, 1 + len(rows) * labels.count // _CELLS)
    if not len(rows):
        return np.nan
    logits = (
        torch.tensor(_SCORED_SCALES)[:, None, None] * scores[rows].T + labels.sizes.log()[:, None]
    )
    return float(
        logits.log_softmax(1)[:, labels.classes[rows], torch.arange(len(rows))].mean(1).max()
    )
