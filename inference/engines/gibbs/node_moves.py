"""Updating each node's memberships π_i and weights θ_i in turn, in O(K² + degree · K).

Given the `Terms`, π_i has the density Dirichlet(α) · exp(−x · π) · Π (row · π)^power, where each
term of the node gives a row, times the gaps of its bright pairs.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from bgat_pyro.inference.engines.gibbs.blocks import (
    FLOOR,
    HAZARDS,
    OWN,
    OWN_HAZARDS,
    TABLES,
    Blocks,
)
from bgat_pyro.inference.engines.gibbs.slicing import open_slice, shrink
from bgat_pyro.inference.engines.gibbs.terms import Terms, gap
from bgat_pyro.inference.engines.gibbs.vectors import add_up, choose, dot, largest, multiply
from bgat_pyro.models.kernels.compiling import kernel
from bgat_pyro.models.observations.labels import ObservedLabels
from bgat_pyro.models.priors.distributions import LOG_FLOOR

PRODUCT_LENGTH = 12
"""So many rows are multiplied before a logarithm is taken. More could underflow."""

NEGLIGIBLE = LOG_FLOOR - 15
"""A log-weight this far below the largest ends under the floor, whatever its other factor."""

LEAST_VISITS, MOST_PASSES = 600, 5
"""A small graph gets several passes, since the rest of a sweep costs more than they do."""

LEAST_RATE = 0.1
"""The scaled Dirichlet's rates stay above this share of its total concentration."""


class Labels(NamedTuple):
    """Each node's class and its number of repeats (0 without a label), and (classes, K) chances."""

    classes: np.ndarray
    repeats: np.ndarray
    naming: np.ndarray

    @classmethod
    def of(cls, labels: ObservedLabels | None, nodes: int, size: int) -> "Labels":
        classes, repeats = np.zeros(nodes, np.int64), np.zeros(nodes)
        if labels is None:
            return cls(classes, repeats, np.ones((0, size)))
        classes[labels.rows], repeats[labels.rows] = labels.classes, labels.repeats
        # Pyro's Categorical rescales each node's chances, which changes nothing if these sum to 1.
        if not np.allclose(labels.naming.sum(1), 1, atol=1e-3):
            raise ValueError("each community's chances of naming the classes must sum to 1")
        return cls(classes, repeats, np.maximum(labels.naming.T, FLOOR, dtype=np.float64))

    def log_likelihood(self, memberships: np.ndarray) -> float:
        """Return the labels' term in the log-density."""
        if not len(self.naming):
            return 0.0
        rows = np.flatnonzero(self.repeats)
        named = (memberships[rows] * self.naming[self.classes[rows]]).sum(1)
        return self.repeats[rows] @ np.log(named)


def move_nodes(
    blocks: Blocks,
    terms: Terms,
    alpha: np.ndarray,
    labels: Labels,
    weight_prior: tuple[float, float],
    generator: Any,
) -> None:
    """Update every node in place. `alpha` has one row, or one for each node.

    `weight_prior` is the mean and standard deviation of log θ. With a deviation of 0, θ stays.
    """
    rows = blocks.memberships
    matrices = blocks.matrices
    # As a sender a node meets Mπ_j, which is π_j times the transpose, and as a receiver Mᵀπ_j.
    sides = [matrices.transpose(0, 2, 1), matrices][: 1 + blocks.directed]
    matrices = np.ascontiguousarray(sides)
    met = (rows @ matrices[:, TABLES:]).reshape(-1, rows.shape[1])
    totals = blocks.totals
    state = rows, blocks.weights, totals, np.concatenate([met, labels.naming])
    incident = incidence(terms.source, terms.target, len(rows))
    observed = labels.classes + len(met), labels.repeats
    _sweep(
        state,
        matrices,
        np.ascontiguousarray(alpha),
        terms,
        incident,
        observed,
        weight_prior,
        generator,
    )


@kernel
def incidence(source: Any, target: Any, nodes: int) -> Any:
    """List each node's terms: as 2e where it is the source of term e, and 2e + 1 the target."""
    starts, ends = np.zeros(nodes + 2, np.int64), np.empty(2 * len(source), np.int64)
    for term in range(len(source)):
        starts[source[term] + 2] += 1
        starts[target[term] + 2] += 1
    longest = 0
    for i in range(nodes):
        longest = max(longest, starts[i + 2])
        starts[i + 2] += starts[i + 1]
    for end in range(len(ends)):
        i = target[end // 2] if end % 2 else source[end // 2]
        ends[starts[i + 1]] = end
        starts[i + 1] += 1
    return starts, ends, longest


@kernel
def _sweep(
    state: Any,
    matrices: Any,
    alpha: Any,
    terms: Any,
    incident: Any,
    observed: Any,
    weight_prior: Any,
    generator: Any,
) -> None:
    (rows, weights, totals, met), (centre, spread) = state, weight_prior
    (nodes, size), sides = rows.shape, len(matrices)
    places, powers = np.empty(incident[2] + 1, np.int64), np.empty(incident[2] + 1)
    bright = np.empty((min(incident[2], len(terms.source) - terms.first_bright), 2, size))
    others, exposures, counts = np.empty((2, size)), np.empty((2, size)), np.empty(2)
    x, work = np.empty(size), np.empty((4, size))
    for visit in range(max(1, min(LEAST_VISITS // nodes, MOST_PASSES)) * nodes):
        i = visit % nodes
        add_to_totals(totals, weights, rows, i, -1.0)
        found, lit = _gather(
            i, state, matrices, terms, incident, places, powers, bright, others, counts
        )
        if observed[1][i] > 0:
            places[found], powers[found] = observed[0][i], observed[1][i]
            found += 1
        for k in range(size):
            x[k] = 0
        for side in range(sides):
            multiply(others[side], matrices[side, HAZARDS], exposures[side])
            for k in range(size):
                x[k] += weights[i, side] * exposures[side, k]
        node = rows[i], alpha[i % len(alpha)], x, met, places[:found], powers[:found], bright[:lit]
        _move_piece(node, work, generator)
        _redraw(node, work, generator)
        for side in range(sides if spread else 0):
            given = counts[side], max(dot(rows[i], exposures[side]), 0.0), centre, spread
            moved = _move_weight(weights[i, side], given, generator)
            weights[i, side] = weights[i, side + 2 - sides] = moved
        add_to_totals(totals, weights, rows, i, 1.0)
        tables = matrices.shape[1] - TABLES
        for at in range(sides * tables):
            multiply(rows[i], matrices[at // tables, TABLES + at % tables], met[at * nodes + i])


@kernel(allocates=False)
def _gather(
    i: int,
    state: Any,
    matrices: Any,
    terms: Any,
    incident: Any,
    places: Any,
    powers: Any,
    bright: Any,
    others: Any,
    counts: Any,
) -> tuple[int, int]:
    """Fill the last five arrays for node i, and return its numbers of rows and of bright pairs."""
    rows, weights, totals, _ = state
    found = lit = 0
    for side in range(len(matrices)):
        counts[side] = 0
        for k in range(rows.shape[1]):
            others[side, k] = totals[side, k]
    for at in range(incident[0][i], incident[0][i + 1]):
        term, end = incident[1][at] // 2, incident[1][at] % 2
        j, side = terms.source[term] if end else terms.target[term], end % len(matrices)
        relief = terms.relief[term] * weights[j, 1 - side]
        for k in range(rows.shape[1]):
            others[side, k] -= relief * rows[j, k]
        if terms.power[term]:
            table = side * (matrices.shape[1] - TABLES) + terms.table[term]
            places[found], powers[found] = table * len(rows) + j, terms.power[term]
            counts[side] += terms.power[term]
            found += 1
        elif term >= terms.first_bright:
            multiply(rows[j], matrices[side, OWN], bright[lit, 0])
            multiply(rows[j], matrices[side, OWN_HAZARDS], bright[lit, 1])
            lit += 1
    return found, lit


@kernel(allocates=False)
def _move_piece(node: Any, work: Any, generator: Any) -> None:
    """Take one piece of π, usually nearly all of it, and draw its community afresh.

    A Dirichlet is v·e_h + (1 − v)·π′, with h drawn from α, and v and π′ independent of h.
    """
    shares, alpha, x, met, places, powers, bright = node
    size, scores, products = len(shares), work[0], work[1]
    home = choose(shares, generator)
    left = shares[home] * math.exp(-generator.standard_exponential() / alpha[home])
    piece, shares[home] = shares[home] - left, left if left > FLOOR else 0.0
    for k in range(size):
        scores[k], products[k] = -piece * x[k], alpha[k]
    for at in range(len(places)):
        row = met[places[at]]
        rest = dot(shares, row)
        scale = 1 / (rest + piece * row[home])
        if powers[at] == 1:
            for k in range(size):
                products[k] *= (rest + piece * row[k]) * scale
        else:
            for k in range(size):
                scores[k] += powers[at] * math.log(rest + piece * row[k])
        if at % PRODUCT_LENGTH == PRODUCT_LENGTH - 1:
            for k in range(size):
                scores[k], products[k] = scores[k] + math.log(products[k]), 1.0
    for at in range(len(bright)):
        chance, hazard = dot(shares, bright[at, 0]), dot(shares, bright[at, 1])
        for k in range(size):
            lit = gap(chance + piece * bright[at, 0, k], hazard + piece * bright[at, 1, k])
            scores[k] += math.log(lit)
    top = largest(scores)
    for k in range(size):
        products[k] *= math.exp(scores[k] - top)
    shares[choose(products, generator)] += piece


@kernel(allocates=False)
def _redraw(node: Any, work: Any, generator: Any) -> None:
    """Draw each row's community z (Eq. 9), and propose π from a scaled Dirichlet given them."""
    shares, alpha, x, met, places, powers, bright = node
    size, shapes, rates, proposed = len(shares), work[0], work[1], work[2]
    for k in range(size):
        shapes[k] = alpha[k]
    for at in range(len(places)):
        for k in range(size):
            proposed[k] = shares[k] * met[places[at], k]
        for _ in range(int(powers[at])):
            shapes[choose(proposed, generator)] += 1
    # With these rates, (rates · π)^−total has the slope of exp(−x · π) at the Dirichlet's mean.
    total = add_up(shapes)
    offset = total - dot(x, shapes) / total
    for k in range(size):
        rates[k] = max(offset + x[k], LEAST_RATE * total)
    _draw_scaled(shapes, rates, proposed, generator)
    gain = dot(x, shares) - dot(x, proposed)
    gain += total * math.log(dot(rates, proposed) / dot(rates, shares))
    fraction = powers[-1] % 1 if len(places) else 0.0  # Only a label's repeats need not be whole.
    if fraction:
        gain += fraction * math.log(dot(proposed, met[places[-1]]) / dot(shares, met[places[-1]]))
    for at in range(len(bright)):
        gain += math.log(gap(dot(proposed, bright[at, 0]), dot(proposed, bright[at, 1])))
        gain -= math.log(gap(dot(shares, bright[at, 0]), dot(shares, bright[at, 1])))
    if gain > -generator.standard_exponential():
        for k in range(size):
            shares[k] = proposed[k]


@kernel(allocates=False)
def _draw_scaled(shapes: Any, rates: Any, drawn: Any, generator: Any) -> None:
    """Normalise Gamma(shape, rate) draws. Below 1, Gamma(a) = Gamma(a + 1) · U^(1/a), in logs."""
    for k in range(len(drawn)):
        drawn[k] = -generator.standard_exponential() / shapes[k] if shapes[k] < 1 else 0.0
    top = largest(drawn)
    for k in range(len(drawn)):
        if drawn[k] - top > NEGLIGIBLE:
            factor = generator.standard_gamma(shapes[k] + (shapes[k] < 1))
            drawn[k] = factor * math.exp(drawn[k] - top) / rates[k]
        else:
            drawn[k] = 0
    total = add_up(drawn)
    for k in range(len(drawn)):
        drawn[k] = drawn[k] / total if drawn[k] > FLOOR * total else 0.0


@kernel(allocates=False)
def _move_weight(weight: float, given: Any, generator: Any) -> float:
    log, deviation = math.log(weight), 1 / math.sqrt(given[0] + given[3] ** -2)
    level, interval = open_slice(_weight_density(log, given), log, deviation, generator)
    while interval.trial != log and _weight_density(interval.trial, given) < level:
        interval = shrink(interval, log, generator)
    return math.exp(interval.trial)


@kernel
def _weight_density(log: float, given: Any) -> float:
    count, exposure, centre, spread = given
    return count * log - exposure * math.exp(log) - ((log - centre) / spread) ** 2 / 2


@kernel(allocates=False)
def add_to_totals(totals: Any, weights: Any, rows: Any, i: int, sign: float) -> None:
    for side in range(2):
        for k in range(rows.shape[1]):
            totals[side, k] += sign * weights[i, 1 - side] * rows[i, k]
