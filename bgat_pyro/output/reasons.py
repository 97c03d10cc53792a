"""The explanation of many nodes at once, from terms that a fit already holds."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import scipy.sparse as sp

from bgat_pyro import explanation
from bgat_pyro.models.inputs.undirected import pair_of_edge, undirected
from bgat_pyro.models.kernels.patterns import Adjacency
from bgat_pyro.text import visible

if TYPE_CHECKING:
    from bgat_pyro.fit import Fit

_LABELS, _COLUMNS = 3, 3
# Every node is compared with every label, so only this many pairs are.
_MOST_LABEL_PAIRS = 20_000_000
_CHUNK_CELLS = 500_000


def pulling_labels(fit: Fit, rows: np.ndarray, priority: np.ndarray) -> np.ndarray:
    """Return the labelled rows that pull each of `rows` to its label, padded with -1.

    With very many labels, only the first positions in `priority` get any.
    """
    labels, pulling = int((fit.graph.labels >= 0).sum()), np.full((len(rows), _LABELS), -1)
    if labels > 1:
        served = priority[: 1 + _MOST_LABEL_PAIRS // labels]
        found, pulls = explanation.influential_labels(fit, rows[served], _LABELS)
        alike = fit.graph.labels[found] == explanation.contested(fit, rows[served])[:, :1]
        pulling[served, : found.shape[1]] = np.where(alike & (pulls > 0), found, -1)
    return pulling


def telling_columns(fit: Fit, rows: np.ndarray) -> tuple[list[str], np.ndarray]:
    """Return phrases such as "price: high", and those most typical of each row's label, or -1."""
    features, attribution = fit.graph.features, fit.state.attribution
    assert attribution is not None
    if features is None or all(each.edges_only for each in attribution.experts if each.share):
        return [], np.empty((len(rows), 0), int)
    blanks, profiles = explanation.column_profiles(fit)
    cells = len(rows) * (features.size // fit.graph.num_nodes)
    parts = np.array_split(rows, min(1 + cells // _CHUNK_CELLS, len(rows)))
    keys = np.vstack([_best_columns(fit, part, blanks, profiles) for part in parts])
    used, codes = np.unique(np.append(-1, keys), return_inverse=True)
    names = explanation.column_names(fit)
    prefix = "feature " * (fit.graph.feature_names is None)
    counted = (blanks == 0) & ((features < 0).sum(axis=0) == 0)  # As words and categories are.
    phrases = [
        f"{prefix}{visible(names[column])}"
        + ("" if counted[column] else " (high)" if high else " (low)")
        for column, high in zip(*np.divmod(used[1:], 2), strict=True)
    ]
    return phrases, codes[1:].reshape(keys.shape) - 1


def _best_columns(
    fit: Fit, rows: np.ndarray, blanks: np.ndarray, profiles: np.ndarray
) -> np.ndarray:
    """Return twice each chosen column, plus 1 where the row's value is above the blank one."""
    assert fit.graph.features is not None
    own = sp.csr_array(fit.graph.features[rows])
    lengths, columns = np.diff(own.indptr), own.indices
    owner, gaps = np.repeat(np.arange(len(rows)), lengths), own.data - blanks[columns]
    label, runner_up = explanation.contested(fit, rows).T
    worth = gaps * (profiles[label[owner], columns] - profiles[runner_up[owner], columns])
    keys, filled = np.full((len(rows), _COLUMNS), -1), lengths > 0
    for place in range(_COLUMNS if own.nnz else 0):
        most = np.repeat(np.maximum.reduceat(worth, own.indptr[:-1][filled]), lengths[filled])
        best = np.flatnonzero((worth == most) & (worth > 0))
        best = best[np.diff(owner[best], prepend=-1) > 0]
        keys[owner[best], place] = 2 * columns[best] + (gaps[best] > 0)
        worth[best] = 0
    return keys


def edge_attention(fit: Fit) -> np.ndarray | None:
    """Return the attention that each edge's source pays its target, and the reverse, (E, 2)."""
    graph, attention = fit.graph, fit.state.attention
    if attention is None:
        return None
    pairs = undirected(graph.edges, graph)
    adjacency = Adjacency(pairs, graph.num_nodes)
    arcs = adjacency.first[pair_of_edge(graph, pairs)]
    both = attention[np.column_stack([arcs, adjacency.opposite[arcs]])]
    return np.where(graph.edges[:, :1] < graph.edges[:, 1:], both, both[:, ::-1])
