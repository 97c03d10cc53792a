"""Choosing the nodes whose labels would teach the most."""

import numpy as np
import torch

from bgat_pyro.inference.isolation import isolated

_POOL = 3000
# A label's noise variance, against a prior variance of 1 for each weight.
_NOISE = 1.0


def most_informative(
    points: np.ndarray,
    probabilities: np.ndarray,
    labelled: np.ndarray,
    unlabelled: np.ndarray,
    count: int,
    seed: int,
) -> np.ndarray:
    """Greedily pick the rows that most reduce a linear model's variance at the unsure nodes.

    The model is Bayesian ridge regression on `points`. Its covariance needs no label values, so
    each pick can be counted as made, which keeps the batch varied.
    """
    pool = np.random.default_rng(seed).permutation(unlabelled)[: max(_POOL, count)]
    with isolated(0):
        known, open_ = (torch.tensor(points[rows]).double() for rows in (labelled, pool))
        unsure = torch.tensor(1 - np.square(probabilities[pool]).sum(axis=1) + 1e-6)
        relevance = (open_ * unsure[:, None]).T @ open_
        covariance = torch.linalg.inv(
            known.T @ known / _NOISE + torch.eye(points.shape[1], device="cpu")
        )
        picks: list[int] = []
        for _ in range(count):
            reach = open_ @ covariance
            variance = _NOISE + (reach * open_).sum(1)
            gains = ((reach @ relevance) * reach).sum(1) / variance
            gains[picks] = -1
            picks.append(best := int(gains.argmax()))
            covariance -= torch.outer(reach[best], reach[best]) / variance[best]
    return pool[picks]
