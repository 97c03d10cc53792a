"""The features of a grown or changed graph, in the columns of the graph that was fitted."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.spatial import KDTree

from bgat_pyro.graph import Graph
from bgat_pyro.readers.cells import Column, Values
from bgat_pyro.readers.columns import matches
from bgat_pyro.readers.options import count, some
from bgat_pyro.readers.transforms import join_blocks

# Two columns are one if, standardised, they agree this closely along so many random directions.
SAME_COLUMN = 1e-4
DIRECTIONS = 4
_TRUTHS = {"true": 1, "false": 0}


def features_like(graph: Graph, fitted: Graph) -> tuple[Any, list[str]]:
    """Return the features of `graph` in exactly the columns of `fitted`, and notes on them.

    Columns match by name, and go through what the reader learnt from `fitted`. The notes count
    unseen words and categories. Columns without names match by position. The matrix is sparse if
    that of `fitted` is, and None if `fitted` has no features.

    Raises
    ------
    ValueError
        If a column is missing, or cannot be read as it was.
    """
    if fitted.features is None:
        unused = graph.features is not None
        return None, ["The fit has no features, so these are not used."] if unused else []
    notes: list[str] = []
    if graph.features is fitted.features or _in_the_same_columns(graph, fitted):
        matrix = graph.features
    elif fitted.feature_names is None and graph.transforms:
        matrix = _by_values(graph, fitted, notes)
    elif fitted.feature_names is None or graph.feature_names is None and graph.cells is None:
        matrix = _by_position(graph, fitted, notes)
    elif fitted.transforms:
        matrix = _by_transforms(graph, fitted, notes)
    else:
        matrix = _by_names(graph, fitted, notes)
    return _stored_like(matrix, fitted.features), notes


def _stored_like(matrix: Any, model: Any) -> Any:
    if sp.issparse(model):
        matrix = matrix if isinstance(matrix, sp.csr_array) else sp.csr_array(matrix)
    elif sp.issparse(matrix):
        matrix = matrix.toarray()
    return matrix.astype(model.dtype, copy=False)


def _shared_rows(graph: Graph, fitted: Graph) -> tuple[sp.csr_array, sp.csr_array]:
    """Return both graphs' features for the nodes that both have."""
    rows = fitted.ids.get_indexer(graph.ids)
    ours, theirs = (sp.csr_array(each.features, dtype=float) for each in (graph, fitted))
    return ours[np.flatnonzero(rows >= 0)], theirs[rows[rows >= 0]]


def _in_the_same_columns(graph: Graph, fitted: Graph) -> bool:
    """Whether `graph` holds finished features of `fitted`, as a saved or converted copy does."""
    names = graph.feature_names
    if graph.cells is not None or names is None or not names.equals(fitted.feature_names):
        return False
    if graph.transforms == fitted.transforms:
        return True
    if not fitted.transforms or graph.transforms:
        return False
    ours, theirs = _shared_rows(graph, fitted)
    return ours.shape[0] > 0 and (ours != theirs).nnz == 0


def _by_position(graph: Graph, fitted: Graph, notes: list[str]) -> Any:
    if graph.num_features == fitted.num_features:
        if fitted.transforms:
            notes.append("The features have no names, so they are taken as already encoded.")
        return graph.features
    named = "" if fitted.feature_names is None else f": {some(fitted.feature_names)}"
    raise ValueError(
        f"the graph has {count(graph.num_features, 'feature')} to match by position, "
        f"where the fitted graph has {fitted.num_features:,}{named}"
    )


def _find(wanted: list[str], present: list[str]) -> list[str]:
    """Return the name under which each wanted column is present."""
    exact = set(present)
    found = {name: [name] if name in exact else matches(present, name) for name in wanted}
    if missing := [name for name in wanted if len(found[name]) != 1]:
        raise ValueError(
            f"the fit needs the {'columns' if missing[1:] else 'column'} {some(missing, 10)}, "
            f"which the graph lacks; it has {some(present, 10) or 'none'}"
        )
    if len(exact) < len(present) and present != wanted:
        raise ValueError("the graph's columns cannot be matched by name, since some names repeat")
    return [found[name][0] for name in wanted]


def _feature_names(graph: Graph) -> list[str]:
    return [] if graph.feature_names is None else graph.feature_names.tolist()


def _columns(graph: Graph, wanted: list[str], notes: list[str]) -> list[Column]:
    """Return the wanted columns as they were before any transform."""
    if graph.cells is None and graph.transforms:
        raise ValueError("a saved graph keeps its features, not its cells: read its files again")
    present = _feature_names(graph) if graph.cells is None else list(graph.cells)
    names = _find(wanted, present)
    offered = [each.column for each in graph.transforms or ()] if graph.cells else present
    used = set(names)
    if extra := [name for name in offered if name not in used]:
        notes.append(f"The fit does not use {count(len(extra), 'column')}: {some(extra)}.")
    if graph.cells is not None:
        return [graph.cells[name] for name in names]
    matrix, rows = sp.csc_array(graph.features), np.arange(graph.num_nodes)
    places = {name: at for at, name in enumerate(present)}
    cells = (pd.Series(matrix[:, [places[name]]].toarray()[:, 0], name=name) for name in names)
    return [Column("features", each, rows) for each in cells]


def _by_transforms(graph: Graph, fitted: Graph, notes: list[str]) -> sp.csr_array:
    transforms = fitted.transforms or ()
    columns = _columns(graph, [transform.column for transform in transforms], notes)
    blocks = [
        (transform.apply(Values(column), notes), column.rows)
        for transform, column in zip(transforms, columns, strict=True)
    ]
    return join_blocks(blocks, graph.num_nodes)


def _by_names(graph: Graph, fitted: Graph, notes: list[str]) -> Any:
    """Match a graph that was fitted to plain numbers, and so takes them as they are."""
    wanted, old = _feature_names(fitted), sp.csr_array(fitted.features, dtype=float)
    matrix = np.tile(old.mean(axis=0), (graph.num_nodes, 1))
    for at, column in enumerate(_columns(graph, wanted, notes)):
        values = Values(column)
        read = values.spread(values.numbers)
        if not values.is_numeric:
            read = values.spread(pd.Series(values.texts).str.lower().map(_TRUTHS).to_numpy(float))
        if (odd := np.isnan(read) & (values.codes >= 0)).any():
            first = values.codes[odd.argmax()]
            raise ValueError(f"{values.place(first)}: {values.texts[first]!r} is not a number")
        matrix[column.rows[values.codes >= 0], at] = read[values.codes >= 0]
        if blanks := graph.num_nodes - int((values.codes >= 0).sum()):
            notes.append(f"{wanted[at]!r} has {count(blanks, 'blank')}, set to the column's mean.")
    return matrix


def _profiles(matrix: sp.csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each column's mean, its spread, and a few numbers that neither of those affects."""
    size, mean = matrix.shape[0], matrix.mean(axis=0)
    spread = np.sqrt(np.maximum(matrix.power(2).mean(axis=0) - mean**2, 0))
    spread[spread < SAME_COLUMN * np.abs(mean)] = 0
    directions = np.random.default_rng(0).standard_normal((size, DIRECTIONS)) / np.sqrt(size)
    projected = matrix.T @ (directions - directions.mean(axis=0))
    return mean, spread, projected / np.where(spread > 0, spread, np.inf)[:, None]


def _by_values(graph: Graph, fitted: Graph, notes: list[str]) -> Any:
    """Match a graph whose transforms are lost, by the values of the nodes that both graphs have.

    Reading more nodes adds columns and rescales others, so each fitted column is a linear function
    of one new column.
    """
    ours, theirs = _shared_rows(graph, fitted)
    advice = (
        "the fitted graph's features have no names, as in a fit saved by version 0.1.0, and "
        "{} cannot be recognised from the nodes that both graphs have; fit the new graph instead"
    )
    if ours.shape == theirs.shape and ours.shape[0] and not (ours != theirs).nnz:
        return graph.features
    if ours.shape[0] <= DIRECTIONS:
        raise ValueError(advice.format("they"))
    (mean, spread, profile), (old_mean, old_spread, old_profile) = map(_profiles, (ours, theirs))
    distance, source = KDTree(profile).query(old_profile)
    if lost := int((distance > SAME_COLUMN).sum()):
        raise ValueError(advice.format(f"{lost:,} of them"))
    slope = old_spread / np.where(spread[source] > 0, spread[source], np.inf)
    shift = old_mean - slope * mean[source]
    shift[np.abs(shift) < SAME_COLUMN * old_spread] = 0
    notes.append("The fitted features have no names, so they were recognised by their values.")
    ones = sp.csr_array(np.ones((graph.num_nodes, 1)))
    return sp.csr_array(graph.features)[:, source] * slope + ones @ sp.csr_array(shift[None])
