"""Where a block model that generates the features begins: clusters that suit both."""

import math

import numpy as np
import scipy.sparse as sp
import torch
from scipy.special import softmax, xlogy

from bgat_pyro.graph import Graph
from bgat_pyro.models.priors import communities as shared
from bgat_pyro.models.priors.features import ObservedFeatures, leading_directions

HOPS, RESTART = 10, 0.15
"""Of the random walk that averages the features over each node's surroundings."""

TRIES = 4
"""Clusterings of each kind of averaged features. They end in different optima."""

FEATURE_WEIGHT = 0.7
"""In choosing between optima. Columns are not independent, and in full they favour clusters that
the edges know nothing of: on Cora, those score 100 nats higher at an NMI of 0.51 against 0.57."""

ROUNDS = 25
"""Of expectation-maximisation. Later ones move hardly any node."""


def joint_memberships(
    features: ObservedFeatures,
    graph: Graph,
    weights: np.ndarray,
    sizes: list[int],
    first: np.ndarray,
    generator: np.random.Generator,
) -> np.ndarray:
    """Refine `first`, and clusters of the features of each of `sizes`. Return the best.

    The features are clustered as they are, and averaged over the graph, as either may be the clue.
    Letting minor directions count as much as prominent ones leads to other optima again.
    """
    links, guesses = shared.undirected_adjacency(graph), [first]
    level = torch.hstack([features.numbers, features.counts]).numpy()
    own = torch.hstack([features.numbers * features.prominence, features.counts]).numpy()
    many = max(TRIES // len(sizes), 1)
    for points, tries in ((own, 1), (_averaged(own, links), many), (_averaged(level, links), many)):
        for size in sizes:
            leading = leading_directions(points - points.mean(0), 2 * size)
            clusters = (shared.cluster_points(leading, size, generator) for _ in range(tries))
            guesses += [shared.softened(each, size) for each in clusters]
    fits = [_refine(soft, features, graph, links, weights.mean(1)) for soft in guesses]
    return max(fits, key=lambda fit: fit[0])[1]


def _averaged(points: np.ndarray, links: sp.csr_array) -> np.ndarray:
    scale, averaged = ((links.sum(1) + 1) ** -0.5)[:, None], points
    for _ in range(HOPS):
        spread = scale * (links @ (scale * averaged) + scale * averaged)
        averaged = (1 - RESTART) * spread + RESTART * points
    return averaged


def _refine(
    soft: np.ndarray,
    features: ObservedFeatures,
    graph: Graph,
    links: sp.csr_array,
    weights: np.ndarray,
) -> tuple[float, np.ndarray]:
    """Fit a Poisson block model with one community for each node. Its score is a BIC."""
    nodes, size = soft.shape
    for _ in range(ROUNDS):
        start = features.start({"memberships": torch.from_numpy(soft)}, graph)
        own = features.log_likelihoods(start).numpy()
        shares = np.log((soft.sum(0) + 1) / (nodes + size))
        volumes, edges = weights @ soft, soft.T @ (links @ soft)
        rates = (edges + 1) / (np.outer(volumes, volumes) + nodes**2 / (links.sum() + 1))
        # A neighbour that is unsure of its community says little, which its mean rate reflects.
        heard = links @ np.log(soft @ rates) - np.outer(weights, rates @ volumes)
        soft = ((soft + softmax(own + shares + heard, 1)) / 2).astype(np.float32)
    fit = (soft * (FEATURE_WEIGHT * own + shares) - xlogy(soft, soft)).sum()
    fit += (edges * np.log(rates)).sum() / 2
    free = FEATURE_WEIGHT * sum(value.numel() for value in start.values()) + size * (size + 1) / 2
    return fit - free * math.log(nodes) / 2, soft
