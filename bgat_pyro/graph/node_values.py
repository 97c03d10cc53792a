"""Checking what a graph is given for each node: features, labels, ids and names."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from bgat_pyro.graph.arrays import as_array, as_column, as_matrix
from bgat_pyro.graph.spelling import cell_text, class_called, positions, rows_of
from bgat_pyro.limits import check_limit

# NumPy turns -1 and NaN into text when they stand among names.
_UNKNOWN = [-1, "", "-1", "-1.0", "nan", b"", b"-1", b"nan"]


def count_nodes(pairs: np.ndarray, sizes: dict[str, int | None]) -> int:
    """Return the number on which `sizes` agree, or else the least that holds `pairs`."""
    known = {name: value for name, value in sizes.items() if value is not None}
    if len(set(known.values())) > 1:
        found = ", ".join(f"{value} in {name}" for name, value in known.items())
        raise ValueError(f"lengths do not match: the number of nodes is {found}")
    count = next(iter(known.values()), int(pairs.max(initial=-1)) + 1)
    if count == 0:
        raise ValueError("the graph has no nodes")
    check_limit("nodes", count)
    return count


def checked_ids(ids: Any, num_nodes: int) -> pd.Index:
    """Return distinct ids, which are row positions by default."""
    index = pd.RangeIndex(num_nodes) if ids is None else pd.Index(ids, tupleize_cols=False)
    if index.has_duplicates:
        raise ValueError(
            f"ids must be distinct, but {index[index.duplicated()].tolist()[0]!r} repeats"
        )
    return index.rename(None)


def checked_features(features: Any) -> np.ndarray | sp.csr_array | None:
    """Return a finite copy of `features`, or None if there are no columns."""
    if features is None:
        return None
    matrix = as_matrix(features)
    if matrix.ndim == 0:
        raise TypeError(f"features must be a table of numbers, not {type(features).__name__}")
    if matrix.ndim != 2:
        raise ValueError(f"features must have shape (N, F), not {matrix.shape}")
    check_limit("nodes", matrix.shape[0])
    check_limit("features", matrix.shape[1])
    # Single precision would erase small differences between values in the billions.
    dtype = np.float32 if np.can_cast(matrix.dtype, np.float32) else np.float64
    try:
        matrix = matrix.astype(dtype)
    except (TypeError, ValueError) as error:
        raise ValueError(f"features must be numbers ({error}); read_graph encodes text") from None
    if sp.issparse(matrix):
        matrix = sp.csr_array(matrix)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
    finite = np.isfinite(matrix.data if sp.issparse(matrix) else matrix)
    if not finite.all():
        first = finite.argmin()
        if sp.issparse(matrix):
            row, column = np.searchsorted(matrix.indptr, first, "right") - 1, matrix.indices[first]
        else:
            row, column = np.unravel_index(first, matrix.shape)
        raise ValueError(f"features hold NaN or infinity, first at row {row}, column {column}")
    return matrix if matrix.shape[1] else None


def one_each(values: Any, ids: pd.Index, name: str, noun: str) -> np.ndarray:
    """Return a value for each node, from a sequence or from a mapping that may skip some."""
    if isinstance(values, Mapping):
        array = np.full(len(ids), None)
        array[rows_of(ids, list(values))] = list(values.values())
        return array
    array = as_column(values)
    if array.ndim != 1 and array.shape[1:] != (1,):
        raise ValueError(f"{name} must have shape (N,), one {noun} a node, not {array.shape}")
    return array.ravel()


def display_names(names: Any, ids: pd.Index) -> pd.Index:
    """Return each node's name as text. A node without one goes by its id."""
    given = pd.Series(one_each(names, ids, "names", "name"), dtype=object)
    named = given.notna() & (given != "")
    text = [str(name) for name in np.where(named, given, ids.to_numpy(object))]
    return pd.Index(text, dtype=object)


def code_labels(labels: Any, classes: Any, ids: pd.Index) -> tuple[np.ndarray, pd.Index]:
    """Return each node's class position (-1 unknown) and the classes that occur."""
    column = pd.Series(one_each({} if labels is None else labels, ids, "labels", "class"))
    unknown = [-1] if column.dtype.kind in "biuf" else _UNKNOWN
    known = (column.notna() & ~column.isin(unknown)).to_numpy()
    column = column[known].infer_objects()
    if column.dtype.kind in "iuf":
        broken = (column < 0) | (column % 1 != 0)
        if broken.any():
            raise ValueError(
                f"label {column[broken].iloc[0]} at row {broken.idxmax()} is not a class: "
                "use whole numbers from 0, and -1 for unknown"
            )
        column = column.astype(np.int64)
    codes = np.full(len(ids), -1, np.int64)
    codes[known], found = pd.factorize(column, sort=True)
    check_limit("classes", len(found))
    if classes is None:
        return codes, found
    names = pd.Index(classes, tupleize_cols=False)
    if len(found) and (found.dtype.kind != "i" or found.max() >= len(names)):
        raise ValueError(f"classes names the labels 0 to {len(names) - 1}, not {found[-1]}")
    if names.has_duplicates:
        raise ValueError(f"classes must be distinct, but {names[names.duplicated()][0]} repeats")
    return codes, names[found.to_numpy(np.int64)]


def answer_called(name: Any, classes: pd.Index) -> Any:
    """Return the class that `name` stands for, or None if it says that the class is unknown."""
    text = cell_text(name)
    if not text or text in _UNKNOWN and positions(classes, [name])[0] < 0:
        return None
    return class_called(name, classes)


def chosen_rows(rows: Any, num_nodes: int) -> Any:
    """Return an index for `rows`, where a 0 or 1 for every node is a mask."""
    if isinstance(rows, slice):
        return rows
    array = as_array(rows)
    if array.size == 0:
        return np.empty(0, np.int64)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"rows must list row positions or be a mask, not {rows!r:.40}")
    # As positions, three or more zeros and ones would repeat a row.
    if array.shape == (num_nodes,) and num_nodes > 2 and np.isin(array, (0, 1)).all():
        return array.astype(bool)
    return array
