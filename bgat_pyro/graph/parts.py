"""The arguments of `Graph` on their way in, and matching tables to the nodes."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bgat_pyro.graph.arrays import as_array
from bgat_pyro.graph.edge_attributes import weight_fault

PER_NODE = ("features", "labels", "node_types", "names")


class ReadWarning(UserWarning):
    """A doubt about the input. The account of a graph that was read from files repeats it."""


@dataclass(frozen=True)
class Parts:
    """The arguments of `Graph`. `size` is the number of nodes, if `edges` states it."""

    edges: Any
    features: Any
    labels: Any
    ids: Any
    classes: Any
    weights: Any
    edge_types: Any
    node_types: Any
    names: Any
    size: int | None = None
    feature_names: list[str] | None = None


def filled_in(parts: Parts, **found: Any) -> Parts:
    """Use what was `found` wherever the caller gave nothing."""
    return replace(parts, **{name: found[name] for name in found if getattr(parts, name) is None})


def lists_each(value: Any, length: int) -> bool:
    """Whether an argument lists a value for each of `length` rows."""
    return value is not None and value is not False and len(value) == length


def usable_weights(weights: Any, parts: Parts, source: str) -> np.ndarray | None:
    """Return the weights that an object brings, unless they are unwanted or cannot serve."""
    if weights is None or parts.weights is not None:
        return None
    array = as_array(weights)
    array = array.ravel() if array.shape[1:] == (1,) else array
    fault = weight_fault(array) if array.ndim == 1 else "are several for each edge"
    if fault:
        message = f"{source} {fault}, so the edges have no weights; weights=False says the same"
        warnings.warn(message, ReadWarning, stacklevel=2)
        return None
    return array


def aligned(parts: Parts, ids: Any, own_order: bool) -> Parts:
    """Put each Series and DataFrame in the order of `ids`, by its index.

    `own_order` says that the caller listed the ids, and so may have listed the rest alike.
    """
    index = pd.Index(ids, tupleize_cols=False)
    changes = {}
    for name in PER_NODE:
        table = getattr(parts, name)
        if not isinstance(table, pd.Series | pd.DataFrame) or index.has_duplicates:
            continue
        rows = table.index.to_flat_index()
        known = rows.isin(index)
        if len(rows) == len(index) and _positional(rows, known, ids, own_order):
            continue
        if not known.all():
            raise ValueError(f"{name} has a row for {rows[~known].tolist()[0]!r}, which is no node")
        if rows.has_duplicates:
            raise ValueError(f"{name} has two rows for {rows[rows.duplicated()].tolist()[0]!r}")
        if name == "features" and len(rows) < len(index):
            raise ValueError(f"features has no row for {index[~index.isin(rows)].tolist()[0]!r}")
        table = table.set_axis(rows)
        changes[name] = (table if name == "features" else table.astype(object)).reindex(index)
    return replace(parts, **changes)


def _positional(rows: pd.Index, known: np.ndarray, ids: Any, own_order: bool) -> bool:
    """Whether a table's index only numbers its rows."""
    if rows.equals(pd.RangeIndex(len(rows))):
        return own_order or not known.all()
    if isinstance(ids, pd.Series) and ids.index.equals(rows):
        return True
    return own_order and rows.dtype.kind in "iu" and not known.any()
