"""Hearing every expert, weighing them, and fitting those with weight for Eq. 11."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from bgat_pyro.inference.isolation import child_seed, isolated
from bgat_pyro.inference.stacking.shares import Shares, infer_shares
from bgat_pyro.inference.stacking.stack import FittedExpert, Stack, centred_draws, spread_of
from bgat_pyro.inference.stacking.typicality import Typicality, typicality
from bgat_pyro.inference.stacking.weights import Weighing, held_out_log_score, stack
from bgat_pyro.models.experts.cross_fitting import OutOfFoldScores
from bgat_pyro.models.experts.labels import MANY_CLASSES, Labels
from bgat_pyro.models.experts.registry import ABSTENTION_LOG_PRIOR, Candidate, log_prior
from bgat_pyro.models.inputs.graph_sample import GraphSample

# Experts with less of the weight than this are not evaluated again.
_LEAST_SHARE = 0.04
# With many classes or nodes, no more than this many are.
_KEPT_IF_MANY = 3
# Below this spread, an expert's scores are rounding error, and its log weight is this low.
_FAINTEST, _SILENT = 1e-5, -30.0
# What an expert's log weight loses for each lone label that it does not reproduce.
_UNREPRODUCED = 0.5
# With no label to check against, linked nodes are presumed alike. An expert's log weight gains
# this much if they always are in its scores, and loses as much if they never are.
_PRESUMED_ALIKE = 2.0
# The experts' prior weights help with up to this many labels per class. Past that they would keep
# experts from being blended, so they fade.
_PRIOR_FADES = 2
# A draw's log shares vary by this, over the root of each class's labels.
_SHARE_NOISE = 0.5
# The folds overlap and the experts are many, so in weighing them a label counts for this much.
_TEMPERING = 0.7
# What is left of that for labels unlike the other nodes, which may need other experts.
_IF_UNTYPICAL = 0.25


@dataclass(frozen=True, eq=False)
class Stacker:
    """The experts' scores on the observed graph, and the stack's posterior.

    Attributes
    ----------
    units
        What brings each expert's scores to a spread of 1.
    weights
        Each expert's posterior mean weight on those, or 0 if it is not evaluated again.
    logits
        (N, K), stacked, with the classes' shares among all nodes.
    held_out
        (L, K), stacked without each label's fold, with the same shares.
    """

    candidates: Sequence[Candidate]
    cross_fits: Sequence[OutOfFoldScores]
    labels: Labels
    weighing: Weighing
    units: Tensor
    weights: Tensor
    log_scores: list[float]
    shares: Shares
    logits: Tensor
    held_out: Tensor

    @property
    def as_labelled(self) -> Tensor:
        """`held_out`, for a node that came to be labelled in the way that each did."""
        shift = self.labels.log_frequencies - self.shares.logs
        return self.held_out + shift * ~self.labels.asked[:, None]

    @property
    def standing(self) -> dict[str, float]:
        """Each expert's posterior mean weight, however small, by name."""
        means = self.weighing.without_fold[-1].tolist()
        return {
            candidate.name: mean for candidate, mean in zip(self.candidates, means, strict=False)
        }

    def has_weight(self, name: str) -> bool:
        """Return whether the expert of this name is evaluated in Eq. 11."""
        return any(
            candidate.name == name and w > 0
            for candidate, w in zip(self.candidates, self.weights, strict=True)
        )

    def stack(self, sample: GraphSample, draws: int, shares_known: bool, seed: int) -> Stack:
        """Fit the experts that have weight to `draws` label sets redrawn from the stack's beliefs.

        Across those sets an expert varies about as much as it would across real ones.
        """
        generator = np.random.default_rng(seed)
        with isolated(seed), torch.no_grad():
            sets = [self.labels.redrawn(self._classes(sample), generator) for _ in range(draws)]
            particles = self.weighing.weights[
                generator.integers(len(self.weighing.weights), size=draws)
            ]
            particles = self.shares.sharpness * particles[:, : len(self.candidates)]
            weights = centred_draws(self.weights, particles) * self.units
            experts = [
                FittedExpert(
                    candidate.name,
                    cross_fit.keep([self.labels, *sets]),
                    weights[:, index].clone(),
                    float(1 / self.units[index]),
                )
                for index, (candidate, cross_fit) in enumerate(
                    zip(self.candidates, self.cross_fits, strict=True)
                )
                if self.weights[index] > 0
            ]
            noise = torch.randn(draws, self.labels.count) * _SHARE_NOISE / self.labels.sizes.sqrt()
            return Stack(experts, centred_draws(self.shares.intercepts, noise * (not shares_known)))

    def _classes(self, sample: GraphSample) -> np.ndarray:
        """Draw every classified node's class."""
        classes = (self.logits - torch.empty_like(self.logits).exponential_().log()).argmax(1)
        classes[self.labels.rows] = self.labels.classes
        return np.where(sample.nodes.classified, classes.numpy(), -1)


def fit_stacker(
    candidates: Sequence[Candidate],
    sample: GraphSample,
    labels: Labels,
    shares: Tensor | None,
    worth: float,
    seed: int,
) -> Stacker:
    """Ask each expert, and infer their weights and, unless given, the classes' `shares`."""
    cross_fits = []
    for index, candidate in enumerate(candidates):
        with isolated(child_seed(seed, 0, index)), torch.no_grad():
            cross_fits.append(candidate.expert.cross_fit(sample, labels))
    with isolated(child_seed(seed, 1)), torch.no_grad():
        return weigh(candidates, cross_fits, sample, labels, shares, worth)


def weigh(
    candidates: Sequence[Candidate],
    cross_fits: Sequence[OutOfFoldScores],
    sample: GraphSample,
    labels: Labels,
    shares: Tensor | None,
    worth: float,
    typical: Typicality | None = None,
) -> Stacker:
    """Stack experts that have been asked. A held-out label counts for its `worth`.

    If the stack shows that the labels are not `typical`, it is made again with less faith in them.
    """
    classified = torch.from_numpy(sample.nodes.classified)
    spreads = torch.stack([spread_of(cross_fit.scores[classified]) for cross_fit in cross_fits])
    units = torch.where(spreads > _FAINTEST, 1 / spreads, 0)
    # The last expert abstains: it wins where nothing beats chance, and so flattens the answer.
    scores = [cross_fit.held_out * unit for cross_fit, unit in zip(cross_fits, units, strict=True)]
    held_out = torch.stack([*scores, torch.zeros(len(labels.rows), labels.count)], dim=2)
    faith = typical.experts if typical else 1.0
    firmness = max(min(_PRIOR_FADES * labels.count / len(labels.rows), 1) ** 0.5, 1 - faith)
    log_prior_weights = [
        firmness * candidate.log_prior + _by_lone_labels(each, sample, labels) if unit else _SILENT
        for candidate, each, unit in zip(candidates, cross_fits, units, strict=True)
    ]
    log_prior_weights.append(min(log_prior(ABSTENTION_LOG_PRIOR, sample), max(log_prior_weights)))
    tempering = _TEMPERING * max(faith, _IF_UNTYPICAL)
    weighing = stack(held_out, labels, torch.tensor(log_prior_weights), tempering * worth)

    by_fold = weighing.without_fold[:, :-1] * (units > 0)
    kept = by_fold[-1] >= _LEAST_SHARE * by_fold[-1].sum()
    if labels.count > MANY_CLASSES or sample.is_large:
        kept[by_fold[-1].argsort(descending=True)[_KEPT_IF_MANY:]] = False
    # Those that stay speak for the others, with which they mostly agree.
    by_fold = (
        by_fold
        * kept
        * by_fold.sum(1, keepdim=True)
        / (by_fold @ kept.float())[:, None].clamp_min(1e-30)
    )
    stacked = torch.zeros(sample.size, labels.count)
    for cross_fit, weight in zip(cross_fits, by_fold[-1] * units, strict=True):
        if weight:
            stacked.add_(cross_fit.scores, alpha=float(weight))
    blind = torch.einsum("lke,le->lk", held_out[..., :-1], by_fold[labels.folds])
    # A labelled node's own scores have seen its label, so they are unlike any other node's.
    crowd = stacked.index_copy(0, labels.rows[labels.checkable], blind[labels.checkable])
    sampled = torch.zeros_like(classified).index_fill(0, labels.rows[~labels.asked], True)
    crowd, degrees = crowd[classified], sample.degrees[classified, 0]
    typical = typical or typicality(crowd, degrees, sampled[classified])
    if typical.experts < faith:
        return weigh(candidates, cross_fits, sample, labels, shares, worth, typical)
    found = infer_shares(crowd, blind, labels, shares, worth, typical.shares)
    return Stacker(
        candidates,
        cross_fits,
        labels,
        weighing,
        units,
        found.sharpness * by_fold[-1],
        [held_out_log_score(each, labels) for each in scores],
        found,
        found.sharpness * stacked + found.intercepts,
        found.sharpness * blind + found.intercepts,
    )


def _by_lone_labels(cross_fit: OutOfFoldScores, sample: GraphSample, labels: Labels) -> float:
    """Judge an expert by the labels that cannot be held out: it should at least get those right."""
    lone = ~labels.checkable
    missed = float((cross_fit.scores[labels.rows[lone]].argmax(1) != labels.classes[lone]).sum())
    if not lone.all():
        return -_UNREPRODUCED * missed
    scores = cross_fit.scores - cross_fit.scores.mean(1, keepdim=True)
    scores -= scores.mean(0)
    alike = (scores * sample.overall_mean(scores)).sum() / scores.square().sum().clamp_min(1e-30)
    return _PRESUMED_ALIKE * float(alike) - _UNREPRODUCED * missed
