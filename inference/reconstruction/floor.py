"""How much of a list can be false: edges that fall at random leave a floor under its rate."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.sparse.csgraph import breadth_first_order, connected_components

from bgat_pyro.graph import Graph
from bgat_pyro.inference.reconstruction.training_pairs import TrainingPairs, regression
from bgat_pyro.models.priors.link_terms import LinkTerms
from bgat_pyro.models.priors.pairs import among

EDGES_PER_WEIGHT = 8
"""With fewer, the units explain false edges away, and a linear model has to find the floor."""
UNLIKELY = 0.3
"""The floor is measured on at least this share of the pairs."""
NO_STRUCTURE = (0.7, 0.9)
"""Over this range of its upper bound, the floor fades to zero."""
FAINT_AUC = (0.62, 0.7)
"""Below this, real structure that the terms cannot see would be taken for false edges."""
BINS_PER_LOG = 3
SLACK, LEAST_RATE = 2, 1e-4
"""Edges that were planted on purpose fall less evenly, so the rate may pass the floor's bound."""


class Floor(NamedTuple):
    """The `share` of the edges that could have fallen on pairs at random, and its upper `bound`.

    `clear`, from 0 to 1, is how far the model tells edges from other pairs at all.
    """

    share: float
    bound: float
    clear: float

    def false_rates(self, fitted: np.ndarray, usual: float) -> np.ndarray:
        """Correct `fitted` draws of the false rate, which fall back on the `usual` one."""
        # The link model can take a floor of false edges for its own. Any share of that floor may
        # be false, so the rate is at least the middle of its range.
        rates = fitted.clip(self.share / 2, max(SLACK * self.bound, LEAST_RATE))
        return np.maximum(rates * self.clear, rates.clip(max=usual))


def find_floor(terms: LinkTerms, rows: TrainingPairs, odds: np.ndarray, parameters: int) -> Floor:
    """Count the edges among the pairs of lowest `odds`, which random edges reach as often as any.

    Bridges are left out. A random edge nearly always closes a cycle, and no term can predict a
    bridge, so every branch of a tree would look random.
    """
    if not 0 < rows.edges < len(rows.table):
        return Floor(0.0, 1.0, 1.0)
    if rows.edges < EDGES_PER_WEIGHT * parameters:
        odds = rows.table @ regression(rows.table[: rows.edges], rows.table[rows.edges :])[1:]
    graph, order = terms.graph, np.argsort(odds)
    degrees = rows.table[:, terms.names.index("degrees") :][:, :2]
    order = order[~among(rows.pairs[order], graph.edges[are_bridges(graph)], graph.num_nodes)]
    listed, weights = np.cumsum(order < rows.edges), rows.weights[order]
    if not (edges := listed[-1]):
        return Floor(0.0, 0.0, 0.0)
    by_chance = edges * np.cumsum(weights) / weights.sum()
    bounds = (listed + 2 * np.sqrt(listed) + 2) / by_chance
    best = np.where(by_chance < UNLIKELY * edges, np.inf, bounds).argmin()
    share = listed[best] / by_chance[best] * np.interp(bounds[best], NO_STRUCTURE, (1, 0))
    auc = _matched_auc(order < rows.edges, weights, degrees[order])
    clear = np.interp(auc, FAINT_AUC, (0, 1))
    part = edges / rows.edges
    return Floor(float(part * share), float(part * bounds[best]), float(clear))


def _matched_auc(is_edge: np.ndarray, weights: np.ndarray, log_degrees: np.ndarray) -> float:
    """Return how often an edge outranks an absent pair of like degrees. Pairs come by rising odds.

    Degrees alone cannot show false edges: with more edges at random, they are just other degrees.
    """
    alike = pd.Series(weights * ~is_edge).groupby(list((BINS_PER_LOG * log_degrees).round().T))
    ranks = (alike.cumsum() / alike.transform("sum"))[is_edge].dropna()
    return float(ranks.mean()) if len(ranks) else 0.5


def are_bridges(graph: Graph) -> np.ndarray:
    """Return whether each edge lies on no cycle, whatever the directions."""
    size, (source, target) = graph.num_nodes, graph.edges.T

    def matrix(edges: np.ndarray) -> sp.csr_array:
        return sp.csr_array((np.ones(len(edges)), edges.T.astype(np.int32)), (size + 1,) * 2)

    # One more node joins the components, so that one search spans them all.
    roots = np.unique(connected_components(matrix(graph.edges), False)[1], return_index=True)[1]
    joined = np.vstack([graph.edges, np.column_stack([roots, np.full(len(roots), size)])])
    order, parents = breadth_first_order(matrix(joined), size, False)
    child = np.where(parents[source] == target, source, target)
    in_tree = parents[child] == source + target - child
    # Each other edge gives its ends opposite marks, which cancel in a subtree that none leaves.
    marks = np.random.default_rng(0).integers(2**30, size=len(source)) * ~in_tree
    totals = (np.bincount(source, marks, size + 1) - np.bincount(target, marks, size + 1)).tolist()
    for node, parent in zip(order[:0:-1].tolist(), parents[order[:0:-1]].tolist(), strict=True):
        totals[parent] += totals[node]
    return in_tree & (np.array(totals)[child] == 0)
