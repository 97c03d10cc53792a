"""Whether false edges were aimed at the labelled nodes. No node's class is used."""

import numpy as np
import pandas as pd
from scipy.special import expit

from bgat_pyro.inference.reconstruction.ties import Ties
from bgat_pyro.models.kernels.row_dots import row_dots

EXCESS = 20.0
"""Labelled nodes that get this many times the others' false edges were singled out."""

WEAK, STRATA = 0.2, 8
"""An edge is weak among the lowest fifth of those whose ends are in the same octiles of degree."""

ERRORS = 5.0
"""Standard errors. Random nodes, hubs and regions of seven untouched graphs stayed under 2.5."""


def tampering(ties: Ties, labelled: np.ndarray) -> float:
    """Return the probability that the `labelled` nodes get far more false edges than others.

    Without features, an attack can form a pattern that the link model takes for a community. Its
    edges still close fewer triangles than others between nodes of their degrees.
    """
    excess = ties.state.draws.samples.get("labelled_excess", np.zeros(1))
    found = float((excess > EXCESS).mean())
    if ties.graph.features is None and ties.graph.num_edges and 0 < labelled.mean() < 1:
        found = max(found, float(expit(3 * (_weak_edges_at(ties, labelled) - ERRORS))))
    return found


def _weak_edges_at(ties: Ties, labelled: np.ndarray) -> float:
    """Return by how many standard errors these nodes have more weak edges than others do."""
    edges, size = ties.graph.edges, ties.graph.num_nodes
    links = ties.odds.around.either.sign()
    degrees = np.sort(np.diff(links.indptr)[edges])
    strata = np.ceil(STRATA * pd.DataFrame(degrees).rank(pct=True).to_numpy()) @ [STRATA + 1, 1]
    shared = pd.Series(row_dots(links, edges) / degrees.prod(1))
    weak = shared.groupby(strata).rank(pct=True) <= WEAK
    surplus = (weak - weak.groupby(strata).transform("mean")).to_numpy()
    by_node = (
        np.bincount(edges.ravel(), surplus.repeat(2), size) / np.diff(links.indptr).clip(1) ** 0.5
    )
    ours, others = by_node[labelled], by_node[~labelled]
    # The labelled nodes' own spread counts too, since hubs differ more than other nodes do.
    variance = max(ours.var(), by_node.var()) / len(ours) + by_node.var() / len(others)
    return float((ours.mean() - others.mean()) / np.sqrt(variance + 1e-12))
