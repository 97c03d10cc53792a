"""Whether the nodes and edges that a fit has seen still look the same in a new graph."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from bgat_pyro.graph.core import Graph

# Values are updated all the time. A column has changed its meaning if, on so many old nodes, and
# such a share of those that had a value, ...
LEAST_NODES, LEAST_SHARE = 5, 0.25
# ... its mean moved by so many deviations, its spread by such a factor, or its values as far as if
# they had been shuffled, which is by 1.41 deviations.
MOST_SHIFT, MOST_FACTOR, MOST_MOVEMENT = 0.5, 2.0, 1.2
# Counts of contacts grow, so the old edges' weights may change by more.
MOST_WEIGHT_FACTOR = 5.0


def check_old_nodes(graph: Graph, features: Any, fitted: Graph) -> None:
    """Refuse a `graph` whose old nodes lack their rows, or whose columns mean something else now.

    `features` are those of `graph`, in the columns of `fitted`.
    """
    rows = fitted.ids.get_indexer(graph.ids)
    _check_weights(graph, fitted, rows)
    old = np.flatnonzero(rows >= 0)
    if features is None or not len(old):
        return
    now, before = sp.csr_array(features)[old], sp.csr_array(fitted.features)[rows[old]]
    if graph.cells:
        listed = np.zeros(graph.num_nodes, bool)
        for column in graph.cells.values():
            listed[column.rows] = True
        if len(lost := graph.ids[old[~listed[old] & (np.diff(before.indptr) > 0)]]):
            raise ValueError(
                f"the node table has no row for {len(lost):,} of the fit's nodes, such as "
                f"{lost[:5].tolist()}; give the old nodes' rows too, as their neighbours need them"
            )
    if not (now != before).nnz:
        return
    now, before = now.tocsc().astype(float), before.tocsc().astype(float)
    for name, columns in _columns(fitted):
        if how := _change(now[:, columns], before[:, columns]):
            raise ValueError(
                f"{name} {how} on the nodes that the fit has seen; give it in the units and "
                "spelling that it had then, or fit again"
            )


def _columns(fitted: Graph) -> list[tuple[str, slice]]:
    """Return what to call each of the user's columns, and the features that came from it."""
    if fitted.transforms:
        names = [repr(each.column) for each in fitted.transforms]
        stops = np.cumsum([len(each.names()) for each in fitted.transforms]).tolist()
    elif fitted.feature_names is None and sp.issparse(fitted.features):
        return [("the matrix of features", slice(None))]
    else:
        numbers = range(fitted.num_features)
        names = list(map(repr, numbers if fitted.feature_names is None else fitted.feature_names))
        stops = [number + 1 for number in numbers]
    spans = map(slice, [0, *stops], stops)
    return [(f"the column {name}", span) for name, span in zip(names, spans, strict=False)]


def _change(now: sp.csc_array, before: sp.csc_array) -> str | None:
    """Say how one column's features have changed, if by more than updates would explain."""
    moved = now - before
    had, has, changed = (len(np.unique(each.indices)) for each in (before, now, moved))
    if changed < max(min(LEAST_NODES, now.shape[0]), LEAST_SHARE * had):
        return None
    size = now.shape[0]
    variance, new_variance = (
        each.power(2).sum() / size - (each.mean(axis=0) ** 2).sum() for each in (before, now)
    )
    if had - has >= max(LEAST_NODES, LEAST_SHARE * had):
        return "is now blank, zero or spelt another way"
    scaled = not 1 / MOST_FACTOR**2 < new_variance / max(variance, 1e-300) < MOST_FACTOR**2
    if scaled or (moved.mean(axis=0) ** 2).sum() > MOST_SHIFT**2 * variance:
        return "has another scale or other values"
    return "has other values" if moved.power(2).sum() / size > MOST_MOVEMENT**2 * variance else None


def _check_weights(graph: Graph, fitted: Graph, rows: np.ndarray) -> None:
    if graph.weights is None or fitted.weights is None:
        return
    ends = rows[graph.edges]
    old = ends.min(axis=1) >= 0
    found, at = fitted.locate(ends[old])
    now, before = graph.weights[old][found], fitted.weights[at]
    if (before > 0).sum() >= LEAST_NODES:
        factor = np.median(now[before > 0] / before[before > 0])
        if not 1 / MOST_WEIGHT_FACTOR < factor < MOST_WEIGHT_FACTOR:
            raise ValueError(
                f"the edges that the fit has seen weigh {factor:.3g} times what they did; give "
                f"{fitted.roles.get('weight', 'weights')!r} in the same unit, or fit again"
            )
