"""What stacking asks of the experts that ship: scores for every fold, and then a fitted scorer."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import torch
from torch import Tensor

from bgat_pyro.models.experts.labels import Labels, LabelSet
from bgat_pyro.models.inputs.graph_sample import GraphSample
from bgat_pyro.models.protocols import Params


class Scorer(Protocol):
    """A fitted expert, which Eq. 11 calls on every draw."""

    def scores(self, sample: GraphSample, params: Params) -> Tensor:
        """Return (N, sets, classes): by the given labels, then by each redrawn set, if any."""


@dataclass(frozen=True, eq=False)
class OutOfFoldScores:
    """What an expert makes of the observed graph, before stacking has weighed it.

    Attributes
    ----------
    scores
        (N, classes), from all labels.
    held_out
        (labels, classes), each from a fit that did not see that label.
    keep
        Given the labels and then each redrawn set of them, returns the expert fitted to those.
    parts
        The weights of any parts within the expert, by name.
    """

    scores: Tensor
    held_out: Tensor
    keep: Callable[[Sequence[LabelSet]], Any]
    parts: dict[str, float] = field(default_factory=dict)

    @classmethod
    def silent(cls, sample: GraphSample, labels: Labels) -> OutOfFoldScores:
        """Return the scores of an expert with nothing to say, which gets no weight."""
        nothing = torch.zeros(1, labels.count).expand(sample.size, -1)
        return cls(nothing, nothing[labels.rows], lambda sets: None)


class CrossFittedExpert(Protocol):
    """An expert that fits all its folds at once, as ours do."""

    def cross_fit(self, sample: GraphSample, labels: Labels) -> OutOfFoldScores:
        """Fit the labels, and each fold of them."""


def out_of_fold(
    keep: Callable[[Sequence[LabelSet]], Scorer], sample: GraphSample, labels: Labels
) -> OutOfFoldScores:
    """Score an expert that fits the folds just as it fits redrawn labels."""
    scores = keep(labels.sets).scores(sample, {})
    return OutOfFoldScores(scores[:, -1].clone(), labels.held_out(scores[labels.rows]), keep)
