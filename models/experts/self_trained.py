"""Q: linear classifiers that also learn from the unlabelled nodes, averaged over views."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from bgat_pyro.models.budget import thinned
from bgat_pyro.models.experts.cross_fitting import OutOfFoldScores
from bgat_pyro.models.experts.labels import FOLDS, Labels, LabelSet
from bgat_pyro.models.experts.linear import applied, ridge, scored, self_trained
from bgat_pyro.models.experts.views import POSITION, VIEWS, View, log_prior_weight, view_tables
from bgat_pyro.models.inputs.embedding import Principal, emphasis, unit_rows
from bgat_pyro.models.inputs.graph_sample import GraphSample
from bgat_pyro.models.kernels.by_rows import by_rows
from bgat_pyro.models.observations.labels import WRONG_LABELS
from bgat_pyro.models.protocols import Params

# (components kept whole per class, steepness after them): a broad and a narrow spectrum.
_SPECTRA = ((2.0, 3.0), (0.75, 5.0))
_CROWD = 3000
_SCORED_LABELS = 2000
# The folds overlap, so their log score is tempered, and more so past this many labels.
_TEMPERING, _TEMPERED_FROM = 0.7, 25
_SCALES = (-0.6, 0.7, 8)
# What a view's log weight loses for each lone label that it cannot even reproduce.
_UNREPRODUCED = 2.0
# Views with less of the weight than this are not evaluated again.
_LEAST_SHARE = 0.04
# On a large graph, no more than this many pairs of a view and a spectrum are.
_KEPT_IF_LARGE = 3


@dataclass(frozen=True, eq=False)
class FittedView:
    """A view, its components, and a linear classifier on each of its spectra.

    `emphases` is (spectra, D), and `weights` is (spectra, sets, D + 1, K), with each spectrum's
    share of Q multiplied in.
    """

    name: str
    restart: float
    hops: int
    principal: Principal | None
    emphases: Tensor
    weights: Tensor


@dataclass(frozen=True, eq=False)
class FittedViews:
    """The `Scorer` that `SelfTrained` leaves."""

    views: list[FittedView]
    bridges: np.ndarray
    attributed: bool

    def scores(self, sample: GraphSample, params: Params) -> Tensor:
        """See `Scorer`."""
        return by_rows(self._scored, *self.components(sample))

    def _scored(self, *tables: Tensor) -> Tensor:
        points = [
            unit_rows(components * scale)
            for view, components in zip(self.views, tables, strict=True)
            for scale in view.emphases
        ]
        weights = [each for view in self.views for each in view.weights]
        total = applied(points[0], weights[0])
        for each, slopes in zip(points[1:], weights[1:], strict=True):
            applied(each, slopes, total)
        return total

    def points(self, sample: GraphSample) -> Tensor:
        """Return the nodes as unit vectors in the first view's first spectrum."""
        return _emphasised(next(self.components(sample)), self.views[0].emphases[0])

    def components(self, sample: GraphSample) -> Iterator[Tensor]:
        """Yield each view's whitened components."""
        sample = sample.seen(self.attributed)
        known = {view.name: sample.described.get(view.name) for view in self.views}
        wanted = [view for view in self.views if view.principal and not known[view.name]]
        tables = view_tables(sample, self.bridges, wanted)
        for view in self.views:
            if view.principal is None:
                yield sample.position
            elif found := known[view.name]:
                yield found[1]
            else:
                yield view.principal(next(tables))


@dataclass(frozen=True)
class SelfTrained:
    """Score every view by cross-validation, and average their class scores by those weights.

    The prior over views leans on propagation as far as the features are smooth across edges. A
    fold has no say in the weights that pool its own held-out scores, which would flatter them.
    """

    attributed: bool = False

    def cross_fit(self, sample: GraphSample, labels: Labels) -> OutOfFoldScores:
        """See `CrossFittedExpert`."""
        sample = sample.seen(self.attributed)
        rows = torch.from_numpy(np.flatnonzero(sample.nodes.classified))
        crowd = rows[torch.randperm(len(rows))[:_CROWD]]
        lean = log_prior_weight(sample)
        tried, held_outs, log_weights = [], [], []
        total, pooled = torch.tensor(-np.inf).double(), torch.zeros(sample.size, labels.count)
        for view, principal, components, variances in described(
            sample, VIEWS.values() if sample.nodes.transforms else [POSITION]
        ):
            scales = [emphasis(variances, kept * labels.count, fall) for kept, fall in _SPECTRA]
            tried.append(
                FittedView(
                    view.name,
                    view.restart,
                    view.hops,
                    principal,
                    torch.stack(scales),
                    torch.empty(0),
                )
            )
            for scale in scales:
                points = _emphasised(components, scale)
                scores, held_out = scored(points, self_trained(points, crowd, labels.sets), labels)
                log_prior = np.interp(lean, [0, 1], view.log_prior) - _unreproduced(points, labels)
                log_weights.append(log_prior + _log_evidence(held_out, labels))
                total = total.logaddexp(log_weights[-1][-1])
                pooled.lerp_(scores, float((log_weights[-1][-1] - total).exp()))
                held_outs.append(held_out)
        shares = torch.stack(log_weights).softmax(0).float()
        held_out = (torch.stack(held_outs) * shares[:, labels.folds, None]).sum(0)
        final = shares[:, -1].view(len(tried), -1)

        def keep(sets: Sequence[LabelSet]) -> FittedViews:
            return _refitted(
                FittedViews(tried, sample.bridges, self.attributed), final, sample, crowd, sets
            )

        parts = {view.name: float(share.sum()) for view, share in zip(tried, final, strict=True)}
        return OutOfFoldScores(pooled, held_out, keep, parts)


def described(
    sample: GraphSample, views: Collection[View]
) -> Iterator[tuple[View, Principal | None, Tensor, Tensor]]:
    """Yield each view with its principal axes, its whitened components and their variances."""
    wanted = [view for view in views if view is not POSITION and view.name not in sample.described]
    joined = view_tables(sample, sample.bridges, wanted)
    for view in views:
        if view is POSITION:
            yield view, None, sample.position, sample.spectra[sample.attributed].variances
            continue
        if (found := sample.described.get(view.name)) is None:
            tables = next(joined)
            found = (principal := Principal.learn(tables)), principal(tables)
            sample.remember(view.name, found)
        yield view, found[0], found[1], found[0].variances


def _emphasised(components: Tensor, scale: Tensor) -> Tensor:
    return by_rows(lambda rows: unit_rows(rows * scale), components)


def _refitted(
    tried: FittedViews, shares: Tensor, sample: GraphSample, crowd: Tensor, sets: Sequence[LabelSet]
) -> FittedViews:
    """Keep the views and spectra that have weight, and fit them to each of `sets`."""
    shares = shares * (shares >= min(_LEAST_SHARE, float(shares.max())))
    if sample.is_large:
        shares.view(-1)[shares.flatten().argsort(descending=True)[_KEPT_IF_LARGE:]] = 0
    used = replace(
        tried, views=[view for view, row in zip(tried.views, shares, strict=True) if row.any()]
    )
    shares, views = shares[shares.any(1)] / shares.sum(), []
    for view, share, components in zip(used.views, shares, used.components(sample), strict=True):
        scales = view.emphases[share > 0]
        weights = [self_trained(_emphasised(components, scale), crowd, sets) for scale in scales]
        scaled = torch.stack(weights) * share[share > 0].view(-1, 1, 1, 1)
        views.append(replace(view, emphases=scales, weights=scaled))
    return replace(tried, views=views)


def _log_evidence(held_out: Tensor, labels: Labels) -> Tensor:
    """Return the tempered log score of the held-out labels: without each fold, and then of all.

    It is averaged over a grid of scales.
    """
    rows = labels.checkable.nonzero()[:, 0]
    rows = thinned(rows, 1 + len(rows) // _SCORED_LABELS)
    scaled = torch.logspace(*_SCALES)[:, None, None] * held_out[rows].T
    right = (scaled.softmax(1) * labels.indicators[rows].T).sum(1)
    counted = 1 - one_hot(labels.folds[rows], FOLDS + 1).float()
    logs = ((1 - WRONG_LABELS) * right + WRONG_LABELS / labels.count).log() * labels.weights[rows]
    tempering = _TEMPERING / max(len(rows) / _TEMPERED_FROM, 1) ** 0.5
    return tempering * (logs @ counted).logsumexp(0).double()


def _unreproduced(points: Tensor, labels: Labels) -> float:
    """Judge a view by the labels that cannot be held out: it must at least tell those apart."""
    if labels.checkable.all():
        return 0.0
    lone = ~labels.checkable
    guesses = applied(points[labels.rows[lone]], ridge(points, [labels], 0.1))[:, 0].argmax(1)
    return _UNREPRODUCED * float((guesses != labels.classes[lone]).sum())
