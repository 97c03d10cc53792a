"""Updating a small MMSBM's rates from the likelihood of every pair, with nothing latent.

Small graphs are dense, and there the bright pairs of `terms` hold a rate near its last value.
"""

import math
from typing import Any

import numpy as np

from bgat_pyro.graph import Graph
from bgat_pyro.inference.engines.gibbs.blocks import RATE_LIMITS, Blocks
from bgat_pyro.inference.engines.gibbs.rate_moves import Entries
from bgat_pyro.inference.engines.gibbs.slicing import open_slice, shrink
from bgat_pyro.models.kernels.compiling import kernel
from bgat_pyro.models.priors.pairs import all_pairs, among

SLICED_SHARE = 0.1
"""The other moves are reflections, which overshoot the memberships but keep their level."""

NEWTON_STEPS, LEAST_BEND = 2, 0.2
"""Towards a rate's mode. The bend is 1 for a normal density, and its floor bounds a step."""

LEAST_PRODUCT = 1e-150
"""Likelihoods are held above this, and multiplied until their product is below it."""


class PairwiseRates:
    """Holds the two ends of each observed pair, and whether it is an edge."""

    def __init__(self, graph: Graph) -> None:
        pairs = np.vstack(list(all_pairs(graph)))
        pairs = pairs[~among(pairs, graph.unobserved, graph.num_nodes)]
        self.source, self.target = pairs.T.astype(np.int64, order="C")
        self.linked = among(pairs, graph.edges, graph.num_nodes)

    def move(self, blocks: Blocks, entries: Entries, shapes: np.ndarray, generator: Any) -> None:
        """Update `entries` of ``blocks.own``, whose Betas have these (2, M) `shapes`."""
        rows, pairs = blocks.memberships, (self.source, self.target, self.linked)
        chances = (rows @ blocks.rates @ rows.T)[self.source, self.target]
        given = rows, 1 - blocks.background, blocks.directed
        _move_entries(blocks.own, *entries, shapes, *given, *pairs, chances, generator)


@kernel
def _move_entries(
    own: Any,
    senders: Any,
    receivers: Any,
    shapes: Any,
    rows: Any,
    scale: float,
    directed: bool,
    source: Any,
    target: Any,
    linked: Any,
    chances: Any,
    generator: Any,
) -> None:
    lines = np.empty((len(chances), 2))  # A pair's likelihood is linear in each rate.
    weights = np.empty(len(chances))
    for entry in range(len(senders)):
        k, m, edges, exposure = senders[entry], receivers[entry], 1.0, 2.0
        for pair in range(len(chances)):
            weight = rows[source[pair], k] * rows[target[pair], m]
            if k != m and not directed:
                weight += rows[source[pair], m] * rows[target[pair], k]
            weights[pair] = weight = scale * weight
            chances[pair] -= weight * own[k, m]
            lines[pair, 0] = chances[pair] if linked[pair] else 1 - chances[pair]
            lines[pair, 1] = weight if linked[pair] else -weight
            edges += weight * linked[pair]
            exposure += weight
        logit, deviation = math.log(own[k, m] / (1 - own[k, m])), edges**-0.5
        given = shapes[0, entry], shapes[1, entry], lines
        if generator.random() < SLICED_SHARE:
            logit = _slice(logit, given, deviation, generator)
        else:
            guess = math.log(edges / (exposure - edges))
            logit = _reflect(logit, given, guess, deviation, generator)
        own[k, m] = min(max(1 / (1 + math.exp(-logit)), RATE_LIMITS[0]), RATE_LIMITS[1])
        if not directed:
            own[m, k] = own[k, m]
        for pair in range(len(chances)):
            chances[pair] += weights[pair] * own[k, m]


@kernel(allocates=False)
def _slice(logit: float, given: Any, deviation: float, generator: Any) -> float:
    level, interval = open_slice(_density(logit, given), logit, deviation, generator)
    while interval.trial != logit and _density(interval.trial, given) < level:
        interval = shrink(interval, logit, generator)
    return interval.trial


@kernel(allocates=False)
def _reflect(logit: float, given: Any, centre: float, deviation: float, generator: Any) -> float:
    """Offer the mirror image in the mode, which Newton's steps seek from `centre`, not `logit`."""
    for _ in range(NEWTON_STEPS):
        below, above = _density(centre - deviation, given), _density(centre + deviation, given)
        bend = max(2 * _density(centre, given) - below - above, LEAST_BEND)
        centre += deviation * (above - below) / (2 * bend)
    gain = _density(2 * centre - logit, given) - _density(logit, given)
    return 2 * centre - logit if gain > -generator.standard_exponential() else logit


@kernel(allocates=False)
def _density(logit: float, given: Any) -> float:
    a, b, lines = given
    hazard = max(logit, 0) + math.log1p(math.exp(-abs(logit)))
    rate, total, product = math.exp(logit - hazard), a * (logit - hazard) - b * hazard, 1.0
    for pair in range(len(lines)):
        product *= max(lines[pair, 0] + lines[pair, 1] * rate, LEAST_PRODUCT)
        if product < LEAST_PRODUCT:
            total, product = total + math.log(product), 1.0
    return total + math.log(product)
