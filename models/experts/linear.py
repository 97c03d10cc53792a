"""Linear classifiers in closed form, fitted to many label sets at once.

Each returns weights of shape (sets, D + 1, K), the last row being the intercepts.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

from bgat_pyro.models.experts.labels import MANY_CLASSES, Labels, LabelSet
from bgat_pyro.models.inputs.embedding import unit_rows

_SELF_TRAINING_RIDGE = 2.0
# The unlabelled nodes, of which a sample stands for all, weigh as much as this many labels.
_CROWD_WEIGHT = 100.0
_ROUNDS, _ROUNDS_IF_MANY = 7, 1
# Turns scores with a spread of 1 into the crowd's soft labels.
_GUESS_SHARPNESS = 2.5
# A label moves towards the nodes around it by this, over the root of its class's labels.
_PULL = 2.0
_PULLED_LABELS, _PULLING_CROWD = 400, 1500
# A discriminant's covariance is shrunk towards the identity by this many labels' worth.
_SHRINKAGE = 5.0


def applied(points: Tensor, weights: Tensor, onto: Tensor | None = None) -> Tensor:
    """Return the (N, sets, K) scores of (N, D) `points`, added in place `onto` others if given."""
    flat = weights.transpose(0, 1).flatten(1)
    if onto is not None:
        return onto.flatten(1).addmm_(points, flat[:-1]).add_(flat[-1]).view_as(onto)
    return torch.addmm(flat[-1], points, flat[:-1]).unflatten(1, (len(weights), -1))


def standardised(scores: Tensor) -> Tensor:
    """Centre each node's scores, of shape (N, ..., K), and scale each table to a spread of 1."""
    scores = scores - scores.mean(-1, keepdim=True)
    squares = scores.square().mean(0, keepdim=True).mean(-1, keepdim=True)
    return scores.div_(squares.sqrt().clamp_min(1e-6))


def scored(points: Tensor, weights: Tensor, labels: Labels) -> tuple[Tensor, Tensor]:
    """From the weights of ``labels.sets``, return all nodes' scores and the held-out ones."""
    return applied(points, weights[-1:])[:, 0], labels.held_out(
        applied(points[labels.rows], weights)
    )


def ridge(points: Tensor, sets: Sequence[LabelSet], penalty: float) -> Tensor:
    """Regress class indicators on `points`, with classes weighing alike."""
    found = []
    for labels in sets:
        known, weights = points[labels.rows], labels.weights[:, None]
        mean = (known * weights).mean(0)
        weighted = (known - mean) * weights
        gram = weighted.T @ (known - mean) + penalty * torch.eye(len(mean))
        slopes = torch.linalg.solve(gram, weighted.T @ labels.indicators)
        found.append(torch.cat([slopes, -(mean @ slopes)[None]]))
    return torch.stack(found)


def discriminant(points: Tensor, sets: Sequence[LabelSet]) -> Tensor:
    """Fit Gaussian classes of one covariance to standardised `points`.

    Unlike a regression on indicators, it lets a class lie between two others.
    """
    found = []
    for labels in sets:
        known = points[labels.rows]
        means = labels.indicators.T @ known / labels.sizes.clamp_min(1)[:, None]
        gaps = known - means[labels.classes]
        scatter = gaps.T @ gaps + _SHRINKAGE * torch.eye(points.shape[1])
        slopes = torch.linalg.solve(scatter / (len(known) + _SHRINKAGE), means.T)
        found.append(torch.cat([slopes, -(means.T * slopes).sum(0, keepdim=True) / 2]))
    return torch.stack(found)


def self_trained(points: Tensor, crowd_rows: Tensor, sets: Sequence[LabelSet]) -> Tensor:
    """Fit ridge regression by EM, to scores with a spread of 1.

    The soft labels of the crowd, a sample of all nodes, set the intercepts, so class sizes are
    learnt and not assumed equal.
    """
    size, crowd = sets[0].count, points[crowd_rows]
    # With more labels, class sizes may differ more.
    constant = 0.2 * min(max(len(labels.rows) for labels in sets) / size, 50) ** 0.22
    grams, moments = [], []
    for labels, known in zip(sets, _pulled(points, crowd, sets), strict=True):
        known = pad(known, (0, 1), value=constant)
        weighted = known * labels.weights[:, None]
        grams.append(weighted.T @ known)
        moments.append(weighted.T @ (labels.indicators - 1 / size))
    crowd, moment = pad(crowd, (0, 1), value=constant), torch.stack(moments)
    gram = torch.stack(grams) + _SELF_TRAINING_RIDGE * torch.eye(crowd.shape[1])
    crowd_gram, crowd_mean = crowd.T @ crowd / len(crowd), crowd.mean(0)

    def rescaled(weights: Tensor) -> Tensor:
        spread = (weights * (crowd_gram @ weights)).sum((1, 2), keepdim=True) / size
        return weights / spread.clamp_min(1e-12).sqrt()

    weights = rescaled(torch.linalg.solve(gram, moment))
    inverse = torch.linalg.inv(gram + _CROWD_WEIGHT * crowd_gram)
    for _ in range(_ROUNDS if size <= MANY_CLASSES else _ROUNDS_IF_MANY):
        # NumPy's products are the faster at these shapes.
        logits = (_GUESS_SHARPNESS * weights.mT).flatten(0, 1).numpy() @ crowd.numpy().T
        guesses = torch.from_numpy(logits).view(len(sets), size, -1).softmax(1).flatten(0, 1)
        sums = torch.from_numpy(guesses.numpy() @ crowd.numpy()).view(len(sets), size, -1)
        guessed = (sums / len(crowd) - crowd_mean / size).mT
        weights = rescaled(inverse @ (moment + _CROWD_WEIGHT * guessed))
    weights[:, -1] *= constant
    return weights


def _pulled(points: Tensor, crowd: Tensor, sets: Sequence[LabelSet]) -> list[Tensor]:
    """Move each label, which may be an odd member of its class, towards the nodes around it."""
    if len(sets[0].rows) > _PULLED_LABELS:
        return [points[labels.rows] for labels in sets]
    rows, places = torch.cat([labels.rows for labels in sets]).unique(return_inverse=True)
    crowd = crowd[:_PULLING_CROWD]
    around = max(len(crowd) // (3 * sets[0].count), 1)
    likeness = (points[rows] @ crowd.T).numpy()
    least = likeness.copy()
    least.partition(len(crowd) - around, axis=1)
    near = torch.from_numpy(likeness >= least[:, [len(crowd) - around]]).float()
    centres = near @ crowd / near.sum(1, keepdim=True)
    return [
        unit_rows(points[each.rows] + _PULL * centres[at] / each.sizes[each.classes, None].sqrt())
        for each, at in zip(sets, places.split([len(each.rows) for each in sets]), strict=True)
    ]
