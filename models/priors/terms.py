"""The terms of `Covariates`: reading what a user gives, and its value on pairs of nodes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch

from bgat_pyro.graph import Graph, positions
from bgat_pyro.graph.arrays import as_column, as_matrix

_OF_ENDS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "same": lambda first, second: 1 - np.sign(np.abs(first - second)),
    "difference": lambda first, second: np.abs(first - second),
    "sender": lambda first, second: first,
    "receiver": lambda first, second: second,
    "sum": np.add,
}


@dataclass(frozen=True, eq=False)
class NodeTerm:
    """A function of the `values` at a pair's two ends. It is NaN where they have a gap.

    With `gaps`, it is instead 1 there and 0 elsewhere.
    """

    kind: str
    values: Any
    gaps: bool = False


def same(values: Any) -> NodeTerm:
    """Return the term that is 1 where a pair's two nodes have equal values, and 0 otherwise.

    Parameters
    ----------
    values
        One for each row of the graph, a Series or mapping by id, or the name of a column.
    """
    return NodeTerm("same", values)


def difference(values: Any) -> NodeTerm:
    """Return the term |x_i − x_j|. The numbers x are given as for `same`."""
    return NodeTerm("difference", values)


def sender(values: Any) -> NodeTerm:
    """Return the term x_i of an edge from i to j. Without direction it is x_i + x_j."""
    return NodeTerm("sender", values)


def receiver(values: Any) -> NodeTerm:
    """Return the term x_j of an edge from i to j. Without direction it is x_i + x_j."""
    return NodeTerm("receiver", values)


def read_terms(terms: Mapping[str, Any], graph: Graph) -> dict[str, Any]:
    """Return the terms by row of `graph`. One with gaps is followed by a term that marks them."""
    read: dict[str, Any] = {}
    for name, term in terms.items():
        if not isinstance(term, NodeTerm):
            read[name] = term if callable(term) else _read_matrix(name, term, graph)
            continue
        kind = "sum" if term.kind in ("sender", "receiver") and not graph.directed else term.kind
        values = _read_values(name, term, graph)
        read[name] = NodeTerm(kind, values, term.gaps)
        if np.isnan(values).any() and not term.gaps:
            read[f"{name} (unknown)"] = NodeTerm(kind, values, gaps=True)
    return read


def term_values(terms: Mapping[str, Any], pairs: np.ndarray) -> np.ndarray:
    """Return the (M, T) values of `read_terms` on (M, 2) `pairs` of rows."""
    table, (source, target) = np.empty((len(terms), len(pairs))), pairs.T
    for row, (name, term) in zip(table, terms.items() if len(pairs) else (), strict=False):
        if isinstance(term, NodeTerm):
            values = _OF_ENDS[term.kind](term.values[source], term.values[target])
            row[:] = np.isnan(values) if term.gaps else values
            continue
        row[:] = _call(name, term, pairs) if callable(term) else term[source, target]
        row[source == target] = 0
        if not (finite := np.isfinite(row)).all():
            place = finite.argmin()
            raise ValueError(f"the term {name!r} is {row[place]} for the rows {pairs[place]}")
    return table.T


def _call(name: str, function: Callable[..., Any], pairs: np.ndarray) -> np.ndarray:
    # NumPy takes a tensor of one element for a scalar index, so a lone pair goes twice.
    asked = np.repeat(pairs, 2, 0) if len(pairs) == 1 else pairs
    values = as_matrix(function(*torch.from_numpy(asked.T.copy())))
    if values.shape != (len(asked),):
        raise ValueError(
            f"the term {name!r} must return one number for each of the {len(asked):,} pairs that "
            f"it is given, not shape {values.shape}"
        )
    return values[: len(pairs)]


def _read_values(name: str, term: NodeTerm, graph: Graph) -> np.ndarray:
    given = graph.column(term.values) if isinstance(term.values, str) else term.values
    if isinstance(given, Mapping | pd.Series):
        given = pd.Series(given, dtype=object)
        given = given.iloc[_places(name, given.index, graph)]
    column = as_column(given)
    if column.shape not in ((graph.num_nodes,), (graph.num_nodes, 1)):
        raise ValueError(
            f"the term {name!r} needs a value for each of the {graph.num_nodes:,} nodes, "
            f"not shape {column.shape}"
        )
    cells = pd.Series(column.ravel())
    cells = cells.mask(cells.isin([""]))
    if term.kind == "same":
        return np.where(cells.isna(), np.nan, pd.factorize(cells)[0])
    numbers = pd.to_numeric(cells.astype(object), errors="coerce").to_numpy(float, na_value=np.nan)
    if (broken := cells.notna().to_numpy() & ~np.isfinite(numbers)).any():
        row = int(broken.argmax())
        raise ValueError(
            f"the term {name!r} needs numbers, but node {graph.ids.tolist()[row]!r} has "
            f"{cells.tolist()[row]!r}. For categories, use same(...)"
        )
    return numbers


def _read_matrix(name: str, given: Any, graph: Graph) -> np.ndarray | sp.csr_array:
    if isinstance(given, pd.DataFrame):
        given = given.iloc[_places(name, given.index, graph), _places(name, given.columns, graph)]
    matrix, shape = as_matrix(given), (graph.num_nodes,) * 2
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise TypeError(
            f"the term {name!r} must be an (N, N) array of numbers or a function of (source, "
            "target). Wrap values of nodes in same, difference, sender or receiver"
        )
    if matrix.shape != shape:
        raise ValueError(f"the term {name!r} must have shape {shape}, not {matrix.shape}")
    return sp.csr_array(matrix) if sp.issparse(matrix) else matrix


def _places(name: str, index: pd.Index, graph: Graph) -> np.ndarray:
    """Return where each node stands in an `index` of ids, which may hold other nodes too."""
    if index.has_duplicates:
        repeated = index[index.duplicated()].tolist()[0]
        raise ValueError(f"the term {name!r} gives the id {repeated!r} more than once")
    if ((places := positions(index, graph.ids)) < 0).any():
        raise ValueError(
            f"the term {name!r} is matched to the nodes by id, and lacks "
            f"{graph.ids.tolist()[places.argmin()]!r}. Give None where a value is unknown, or a "
            "plain array to go by row"
        )
    return places
