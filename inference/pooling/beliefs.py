"""Q: class beliefs from linear models on each view, averaged by how well they predict labels."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from bgat_pyro.models.experts.embedding import emphasis, unit_rows
from bgat_pyro.models.experts.views import LABELS, View
from bgat_pyro.models.kernels.patterns import Adjacency
from bgat_pyro.models.kernels.products import diffuse

FOLDS = 5
# (components kept whole per class, steepness after them): a broad and a narrow spectrum.
_SPECTRA = ((2.0, 3.0), (0.75, 5.0))
_RIDGE = 2.0
# The unlabelled nodes, of which a sample stands for all, weigh as much as this many labels.
_UNLABELLED_WEIGHT = 100.0
_UNLABELLED_SAMPLE = 3000
_ROUNDS = 7
_SHARPNESS = 2.5
_SCORED_LABELS = 2000


@dataclass(frozen=True)
class Labels:
    """The labelled `rows`, their `classes`, and the fold in which each is held out."""

    rows: Tensor
    classes: Tensor
    folds: Tensor
    count: int

    @classmethod
    def split(cls, labels: np.ndarray, device: str) -> "Labels":
        """Deal each class's labels round the folds, in random order."""
        rows = np.flatnonzero(labels >= 0)
        shuffled = torch.randperm(len(rows), device="cpu").numpy()
        folds = np.empty(len(rows), np.int64)
        folds[np.lexsort([shuffled, labels[rows]])] = np.arange(len(rows)) % FOLDS
        arrays = (torch.as_tensor(array, device=device) for array in (rows, labels[rows], folds))
        return cls(*arrays, int(labels.max()) + 1)  # type: ignore[call-arg, arg-type]

    @property
    def checkable(self) -> Tensor:
        """Which labels leave their class another label when held out."""
        return torch.bincount(self.classes)[self.classes] > 1

    @property
    def intercept(self) -> float:
        """The size of the constant column. With more labels, class sizes may differ more."""
        return 0.2 * min(len(self.rows) / self.count, 50) ** 0.22


@dataclass(frozen=True)
class Beliefs:
    """Class scores with a spread of about 1, and how they came about.

    Attributes
    ----------
    scores
        (N, K), from all labels.
    held_out
        (L, K), for each labelled node, from the labels of the other folds.
    weights
        Each view's posterior weight.
    points
        (N, D) unit-length coordinates in the view of most weight.
    """

    scores: Tensor
    held_out: Tensor
    weights: dict[View, float]
    points: Tensor


def _self_train(points: Tensor, crowd: Tensor, labels: Labels) -> Tensor:
    """Fit ridge regression by EM, once without each fold and once on all: (FOLDS + 1, D + 1, K).

    `points` are the labelled nodes and `crowd` a sample of all. The crowd's own soft labels set the
    intercepts, so class sizes are learnt, not assumed equal.
    """
    size = labels.count
    # A lone label may be an odd member of its class, so it is moved towards the nodes around it.
    around = max(len(crowd) // (3 * size), 1)
    pull = 2 / torch.bincount(labels.classes)[labels.classes, None].sqrt()
    if len(points) <= _SCORED_LABELS:
        likeness = points @ crowd.T
        near = likeness >= likeness.topk(around, sorted=False).values.amin(1, keepdim=True)
        points = unit_rows(points + pull * (near.float() @ crowd) / near.sum(1, keepdim=True))

    points, crowd = _with_intercept(points, labels), _with_intercept(crowd, labels)
    targets = one_hot(labels.classes, size) - 1 / size
    kept = [labels.folds != fold for fold in range(FOLDS + 1)]
    gram = torch.stack([points[rows].T @ points[rows] for rows in kept])
    gram += _RIDGE * torch.eye(points.shape[1], device=points.device)
    moment = torch.stack([points[rows].T @ targets[rows] for rows in kept])
    crowd_gram = crowd.T @ crowd / len(crowd)

    def standardised(weights: Tensor) -> Tensor:
        spread = (weights * (crowd_gram @ weights)).sum((1, 2), keepdim=True) / size
        return weights / spread.clamp_min(1e-12).sqrt()

    weights = standardised(torch.linalg.solve(gram, moment))
    inverse = torch.linalg.inv(gram + _UNLABELLED_WEIGHT * crowd_gram)
    for _ in range(_ROUNDS):
        guesses = (_SHARPNESS * weights.mT @ crowd.T).softmax(1) - 1 / size
        guessed = _UNLABELLED_WEIGHT / len(crowd) * (guesses @ crowd).mT
        weights = standardised(inverse @ (moment + guessed))
    return weights


def _with_intercept(points: Tensor, labels: Labels) -> Tensor:
    return torch.nn.functional.pad(points, (0, 1), value=labels.intercept)


def _propagate_labels(graph: Adjacency, weights: Tensor, labels: Labels) -> tuple[Tensor, Tensor]:
    """Return label propagation's scores, and its held-out scores at the labelled nodes."""
    held_out = weights.new_zeros((len(labels.rows), labels.count))
    for fold in range(FOLDS + 1):
        seeds, out = weights.new_zeros((graph.size, labels.count)), labels.folds == fold
        seeds[labels.rows[~out], labels.classes[~out]] = 1
        mass = diffuse(graph, weights, seeds / seeds.sum(0).clamp_min(1), 10, 0.1) + 1e-20
        scores = mass / mass.sum(1, keepdim=True) - 1 / labels.count
        scores /= scores.std().clamp_min(1e-3)
        held_out[out] = scores[labels.rows[out]]
    return scores, held_out


def _log_evidence(held_out: Tensor, labels: Labels) -> Tensor:
    """Return the tempered log score of the held-out labels: without each fold, and then of all.

    It is averaged over a grid of scales.
    """
    rows = labels.checkable.nonzero()[:, 0]
    rows = rows[:: 1 + len(rows) // _SCORED_LABELS]
    scales = torch.logspace(-0.6, 0.7, 8, device=held_out.device)[:, None, None]
    truth = one_hot(labels.classes[rows], labels.count)
    right = ((scales * held_out[rows]).softmax(-1) * truth).sum(-1)
    counted = 1 - one_hot(labels.folds[rows], FOLDS + 1).float()
    # A few labels may be wrong, and the folds overlap: neither should settle the matter alone.
    score = ((0.97 * right + 0.03 / labels.count).log() @ counted).logsumexp(0)
    return 0.7 * score.double() / max(len(rows) / 25, 1) ** 0.5


def form_beliefs(
    views: Iterable[tuple[View, Tensor, Tensor]],
    graph: Adjacency,
    arc_weights: Tensor,
    labels: Labels,
    smoothness: float,
) -> Beliefs:
    """Score every view by cross-validation, and pool their class scores by those weights.

    The prior over views leans on propagation as far as the features are smooth across edges. It
    is all that there is to go on when every class has a single label. A fold has no say in the
    weights that pool its own held-out scores, which would flatter them.
    """
    lean = float(np.clip((smoothness - 0.08) / 0.1, 0, 1))
    crowd = torch.randperm(graph.size, device=graph.device)[:_UNLABELLED_SAMPLE]
    log_weights: list[tuple[View, float]] = []
    log_total, best = arc_weights.new_full((FOLDS + 1,), -np.inf).double(), -np.inf
    pooled = arc_weights.new_zeros((graph.size, labels.count))
    pooled_held_out = arc_weights.new_zeros((len(labels.rows), labels.count))

    def pool(view: View, scores: Tensor, held_out: Tensor) -> float:
        log_prior = float(np.interp(lean, [0, 1], view.log_prior))
        log_weight = log_prior + _log_evidence(held_out, labels)
        log_weights.append((view, float(log_weight[-1])))
        torch.logaddexp(log_total, log_weight, out=log_total)
        share = (log_weight - log_total).exp().float()
        pooled.lerp_(scores, share[-1])
        pooled_held_out.lerp_(held_out, share[labels.folds, None])
        return float(log_weight[-1])

    pool(LABELS, *_propagate_labels(graph, arc_weights, labels))
    for view, components, variances in views:
        for kept, steepness in _SPECTRA:
            points = unit_rows(components * emphasis(variances, kept * labels.count, steepness))
            weights = _self_train(points[labels.rows], points[crowd], labels)
            scores = torch.addmm(labels.intercept * weights[-1, -1], points, weights[-1, :-1])
            held_out = torch.empty_like(pooled_held_out)
            for fold in range(FOLDS):
                out = labels.folds == fold
                held_out[out] = _with_intercept(points[labels.rows[out]], labels) @ weights[fold]
            if (log_weight := pool(view, scores, held_out)) > best:
                best, best_points = log_weight, points

    shares = dict.fromkeys((view for view, _ in log_weights), 0.0)
    for view, log_weight in log_weights:
        shares[view] += float(np.exp(log_weight - float(log_total[-1])))
    return Beliefs(pooled, pooled_held_out, shares, best_points)
