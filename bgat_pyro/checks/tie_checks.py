"""The checks behind `Reconstruction.diagnose`."""

import numpy as np

from bgat_pyro.checks.diagnosis import Diagnosis, Finding
from bgat_pyro.inference.reconstruction.ties import Ties
from bgat_pyro.models.budget import thinned

LEAST_AUC = 0.6
MOST_FALSE = 0.1


def diagnose_ties(ties: Ties) -> Diagnosis:
    """Say if the prior cannot tell edges from other pairs, or if many edges are false."""
    if not ties.graph.num_edges or not len(ties.odds.pool.pairs):
        return Diagnosis()
    auc, false, findings = separation(ties), float(1 - ties.p_real.mean()), []
    if auc < LEAST_AUC:
        message = (
            f"The prior hardly tells the edges from other pairs (AUC {auc:.2f}), so it cannot say "
            "which are false or missing."
        )
        advice = "Add features or a second report, or a prior with what you know of the nodes."
        findings.append(Finding("no_structure", message, advice))
    if false > MOST_FALSE and ties.graph.reports is None:
        message = f"About {false:.0%} of the edges are taken to be false."
        advice = "If they are only unusual, say so with EdgeNoise(false_rate=...)."
        findings.append(Finding("noisy_edges", message, advice))
    return Diagnosis(tuple(findings), {"auc": auc, "false_share": false})


def separation(ties: Ties) -> float:
    """Return the chance that the prior ranks an edge above an absent pair."""
    odds, pool = ties.odds, ties.odds.pool
    edges = np.sort(odds.before(thinned(ties.graph.edges, 1 + ties.graph.num_edges // 10_000)))
    step = 1 + len(pool.pairs) // 50_000
    absent = odds.before(thinned(pool.pairs, step))
    weights = 1 / thinned(pool.chance, step).numpy()
    below = np.searchsorted(edges, absent) + np.searchsorted(edges, absent, "right")
    return float(1 - np.average(below, weights=weights) / (2 * len(edges)))
