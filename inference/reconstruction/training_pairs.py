"""The weighted sample of pairs that the link model is trained on."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit

from bgat_pyro.inference.reconstruction.proposals import Proposal, propose
from bgat_pyro.models.priors.link_terms import LinkTerms
from bgat_pyro.models.priors.pairs import among

MOST_EDGES, PROPOSED, KEPT_ABSENT = 6000, 80_000, 5000
"""The edges to train on, the absent pairs that are measured, and those of them that are kept."""
SHRINKAGE = 0.05
"""Added to each variance before the terms are whitened, so that no noise is blown up."""


@dataclass(frozen=True, eq=False)
class TrainingPairs:
    """Some `pairs`, their `table` of terms, and the `weights` that make them stand for all.

    The first rows are `edges`.
    """

    pairs: np.ndarray
    table: np.ndarray
    weights: np.ndarray
    edges: int

    @classmethod
    def draw(cls, terms: LinkTerms, generator: np.random.Generator, for_rates: bool) -> Self:
        """Sample edges and absent pairs. `for_rates` keeps enough to show each reporter's noes."""
        graph = terms.graph
        edges = graph.edges[generator.permutation(graph.num_edges)[:MOST_EDGES]]
        if for_rates and graph.reports is not None and not graph.reports.no_slot:
            asked = graph.reports.listed  # Nobody was asked about any other pair.
            share = min(1, PROPOSED / len(asked))
            kept = ~among(asked, graph.edges, graph.num_nodes) & (
                generator.random(len(asked)) < share
            )
            absent = Proposal(
                asked[kept], np.full(kept.sum(), share), terms.around.paths(asked[kept])
            )
        else:
            absent = propose(graph, terms.around, PROPOSED, generator, terms.alike)
        listed, table = terms.table(edges), terms.table(absent.pairs, absent.paths)
        chance = np.ones(len(table))
        if len(table) > KEPT_ABSENT and not (for_rates and len(edges) == graph.num_edges):
            # The pairs that are most like edges teach the most.
            slopes = regression(listed, table)
            appeal = expit(slopes[0] + table @ slopes[1:])
            chance = (KEPT_ABSENT * (0.8 * appeal / appeal.sum() + 0.2 / len(table))).clip(max=1)
        kept = generator.random(len(table)) < chance
        weights = min(1, MOST_EDGES / max(graph.num_edges, 1)) / (absent.chance * chance)[kept]
        pairs, table = np.vstack([edges, absent.pairs[kept]]), np.vstack([listed, table[kept]])
        return cls(pairs, table, np.append(np.ones(len(edges)), weights), len(edges))

    def whitening(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return `LinkModel`'s centre, axes and typical pair."""
        size = max(len(self.table), 1)
        centre = self.table.sum(0, dtype=float) / size
        gaps = self.table - centre
        spreads = np.sqrt(np.square(gaps).sum(0) / size) + 1e-2
        variances, axes = np.linalg.eigh(gaps.T @ gaps / size / np.outer(spreads, spreads))
        axes = axes / np.sqrt(variances + SHRINKAGE) / spreads[:, None]
        typical = self.weights @ gaps @ axes / max(self.weights.sum(), 1e-9)
        return centre.astype(np.float32), axes.astype(np.float32), typical.astype(np.float32)


def regression(listed: np.ndarray, absent: np.ndarray) -> np.ndarray:
    """Return the intercept and slopes of a rough logistic regression of edges against the rest."""
    rows = np.vstack([listed, absent[:: max(len(absent) // KEPT_ABSENT, 1)]]).astype(float)
    rows, is_edge = np.c_[np.ones(len(rows)), rows], np.arange(len(rows)) < len(listed)
    slopes = np.zeros(rows.shape[1])
    for _ in range(4):
        chance = expit(rows @ slopes)
        curvature = (rows.T * (chance * (1 - chance))) @ rows + np.eye(len(slopes))
        slopes += np.linalg.solve(curvature, (is_edge - chance) @ rows - slopes)
    return slopes
