"""Moving a tightly knit cluster to another community as one, which its nodes cannot do in turn.

The clusters come from the graph alone. Within one, every node swaps two of its memberships.
"""

import math
from typing import Any

import numpy as np

from bgat_pyro.graph import Graph
from bgat_pyro.inference.engines.gibbs.blocks import (
    FLOOR,
    HAZARDS,
    OWN,
    OWN_HAZARDS,
    TABLES,
    Blocks,
)
from bgat_pyro.inference.engines.gibbs.node_moves import Labels, add_to_totals, incidence
from bgat_pyro.inference.engines.gibbs.terms import Terms, gap
from bgat_pyro.inference.engines.gibbs.vectors import choose, dot
from bgat_pyro.models.kernels.compiling import kernel
from bgat_pyro.models.priors.communities import undirected_adjacency

ROUNDS = (1, 2, 3, 5, 8, 12)
"""Rounds of label propagation for each of a chain's clusterings. More give larger clusters."""

LARGEST_CLUSTER = 200
"""A larger one is never accepted, and would only take time."""


def clusterings(graph: Graph, generator: np.random.Generator) -> list[np.ndarray]:
    """Return several ways to give each node a cluster."""
    links, found = undirected_adjacency(graph), []
    arrays = links.indptr.astype(np.int64), links.indices.astype(np.int64)
    for rounds in ROUNDS:
        found.append(np.arange(graph.num_nodes))
        for _ in range(rounds):
            _propagate(*arrays, found[-1], generator.permutation(graph.num_nodes), generator)
    return found


def move_clusters(
    blocks: Blocks,
    terms: Terms,
    alpha: np.ndarray,
    labels: Labels,
    clusters: np.ndarray,
    generator: Any,
) -> None:
    """Offer each cluster one swap, in place."""
    rows = blocks.memberships
    matrices = blocks.matrices
    totals = blocks.totals
    state = rows, blocks.weights, totals, matrices, 1.0 if blocks.directed else 0.5
    members = clusters.argsort(kind="stable"), np.append(0, np.bincount(clusters).cumsum())
    context = terms, incidence(terms.source, terms.target, len(rows)), labels, clusters
    _offer_swaps(state, context, np.ascontiguousarray(alpha), *members, generator)


@kernel
def _propagate(starts: Any, neighbours: Any, clusters: Any, order: Any, generator: Any) -> None:
    """Give each node in turn the commonest cluster among its neighbours, ties falling at random."""
    votes = np.zeros(len(clusters))
    for i in order:
        most = 0.0
        for j in neighbours[starts[i] : starts[i + 1]]:
            votes[clusters[j]] = math.floor(votes[clusters[j]]) + 1 + generator.random() / 2
            if votes[clusters[j]] > most:
                most, clusters[i] = votes[clusters[j]], clusters[j]
        for j in neighbours[starts[i] : starts[i + 1]]:
            votes[clusters[j]] = 0


@kernel(allocates=False)
def _offer_swaps(
    state: Any, context: Any, alpha: Any, order: Any, starts: Any, generator: Any
) -> None:
    rows = state[0]
    for cluster in range(len(starts) - 1):
        members = order[starts[cluster] : starts[cluster + 1]]
        if not 1 < len(members) <= LARGEST_CLUSTER or rows.shape[1] == 1:
            continue
        # The swap leaves the sum of these two shares, and so the chance of choosing it, as it is.
        k = choose(rows[members[int(generator.random() * len(members))]], generator)
        m = (k + 1 + int(generator.random() * (rows.shape[1] - 1))) % rows.shape[1]
        before = _log_density(state, context, members)
        gain = _swap(state, alpha, members, k, m) + _log_density(state, context, members) - before
        if gain < -generator.standard_exponential():
            _swap(state, alpha, members, k, m)


@kernel(allocates=False)
def _swap(state: Any, alpha: Any, members: Any, k: int, m: int) -> float:
    """Swap, and return the change in the memberships' log prior density."""
    rows, gain = state[0], 0.0
    for i in members:
        first, second, shapes = rows[i, k], rows[i, m], alpha[i % len(alpha)]
        if shapes[k] != shapes[m]:
            gain += (shapes[k] - shapes[m]) * math.log(max(second, FLOOR) / max(first, FLOOR))
            gain += (int(second > 0) - int(first > 0)) * math.log(shapes[k] / shapes[m])
        add_to_totals(state[2], state[1], rows, i, -1.0)
        rows[i, k], rows[i, m] = second, first
        add_to_totals(state[2], state[1], rows, i, 1.0)
    return gain


@kernel(allocates=False)
def _log_density(state: Any, context: Any, members: Any) -> float:
    """Return the part of the log-likelihood that the members' memberships can change."""
    (rows, weights, totals, matrices, share), (terms, incident, labels, clusters) = state, context
    total = -share * _form(totals[1], matrices[HAZARDS], totals[0])
    for i in members:
        total += share * weights[i, 0] * weights[i, 1] * _form(rows[i], matrices[HAZARDS], rows[i])
        if labels.repeats[i] > 0:
            total += labels.repeats[i] * math.log(dot(rows[i], labels.naming[labels.classes[i]]))
        for end in incident[1][incident[0][i] : incident[0][i + 1]]:
            term = end // 2
            source, target = terms.source[term], terms.target[term]
            if end % 2 and clusters[source] == clusters[target]:
                continue  # It is counted at its other end.
            left, right, table = rows[source], rows[target], TABLES + terms.table[term]
            relief = terms.relief[term] * weights[source, 0] * weights[target, 1]
            total += relief * _form(left, matrices[HAZARDS], right)
            if terms.power[term]:
                total += terms.power[term] * math.log(_form(left, matrices[table], right))
            elif term >= terms.first_bright:
                hazard = _form(left, matrices[OWN_HAZARDS], right)
                total += math.log(gap(_form(left, matrices[OWN], right), hazard))
    return total


@kernel(allocates=False)
def _form(left: Any, matrix: Any, right: Any) -> float:
    total = 0.0
    for k in range(len(left)):
        if left[k] != 0:
            for m in range(len(right)):
                total += left[k] * matrix[k, m] * right[m]
    return total
