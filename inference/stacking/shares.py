"""How common each class is among all nodes, which the labels need not show."""

import torch
from torch import Tensor

# Dirichlet priors, in nodes for each class: for shares near those that the experts already give,
# and for any shares at all. With few labels, a shifted boundary looks just like shifted shares.
_NEAR_EVEN, _FREE = 40.0, 1.0
# The prior log odds of free shares, and what they lose for each further class.
_FREE_ODDS, _FREE_ODDS_PER_CLASS = -3.0, -2.0
# The prior log odds that labels are a random sample, if their counts look chosen and if not.
_IF_CHOSEN, _IF_UNEVEN = -12.0, 4.0
# Counts look chosen if this share of the classes have the same one.
_REPEATED = 0.6
# The pool was calibrated on the labels, so all unlabelled nodes together count this much for each,
# up to a limit, since its bias does not vanish.
_CROWD_PER_LABEL, _MOST_CROWD = 2.0, 250.0
# Where the labels are a random sample they show the shares without bias, and the crowd counts less.
_CROWD_IF_SAMPLED = 0.25
_CROWD_ROWS = 3000
_ROUNDS = 25


def infer_shares(logits: Tensor, sizes: Tensor) -> tuple[Tensor, float]:
    """Return the classes' shares, and the probability that the labels are a random sample.

    `logits` are the unlabelled nodes', with every class equally common. `sizes` count the labels.
    Three accounts are averaged by how well they explain the unlabelled nodes' scores.
    """
    counts = sizes.double()
    if not len(logits):
        return (counts / counts.sum()).float(), 1.0
    chances = logits[:: 1 + len(logits) // _CROWD_ROWS].softmax(1).double() + 1e-12
    crowd = min(_CROWD_PER_LABEL * float(counts.sum()), _MOST_CROWD)

    def fitted(prior: Tensor, weight: float) -> tuple[Tensor, Tensor]:
        shares = prior / prior.sum()
        for _ in range(_ROUNDS):
            found = shares * (chances.T @ (1 / (chances @ shares))) / len(chances)
            shares = (prior + weight * found) / (prior.sum() + weight)
        fit = weight * (chances @ shares).log().mean()
        return shares, fit + prior @ (shares * prior.sum() / prior).log()

    ones = torch.ones_like(counts)
    shares, fits = zip(
        *(fitted(p, crowd) for p in (_NEAR_EVEN * ones, _FREE * ones, _FREE + counts)), strict=True
    )
    repeated = int(torch.unique(sizes, return_counts=True)[1].max())
    odds = (
        0.0,
        _FREE_ODDS + _FREE_ODDS_PER_CLASS * (len(sizes) - 1),
        _IF_CHOSEN if repeated >= max(2, _REPEATED * len(sizes)) else _IF_UNEVEN,
    )
    weights = (torch.stack(fits) + torch.tensor(odds)).softmax(0)
    sampled = fitted(_FREE + counts, _CROWD_IF_SAMPLED * crowd)[0]
    return (weights @ torch.stack([*shares[:2], sampled])).float(), float(weights[2])


def matching_intercepts(logits: Tensor, shares: Tensor) -> Tensor:
    """Return the intercepts under which the nodes' mean probabilities are `shares`."""
    sample, intercepts = (
        logits[:: 1 + len(logits) // (10 * _CROWD_ROWS)].double(),
        shares.double().log(),
    )
    for _ in range(8 * _ROUNDS):
        step = (shares / (sample + intercepts).softmax(1).mean(0).clamp_min(1e-30)).log()
        intercepts += step
        if step.abs().max() < 1e-3:
            break
    return intercepts.float()
