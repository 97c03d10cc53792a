"""The arguments of `Graph` on their way in, and matching tables to the nodes."""

from collections.abc import Callable, Sized
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bgat_pyro.graph.arrays import as_array, as_column
from bgat_pyro.graph.edge_attributes import split_signs

PER_NODE = ("features", "labels", "node_types", "names")


class ReadWarning(UserWarning):
    """A doubt about the input. The account of a graph that was read from files repeats it."""


@dataclass(frozen=True)
class Parts:
    """The arguments of `Graph`. The fields from `size` on are what `edges` may also state."""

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
    label_name: str | None = None
    node_attributes: list[dict[Any, Any]] | None = None


def filled_in(parts: Parts, **found: Any) -> Parts:
    """Use what was `found` wherever the caller gave nothing."""
    return replace(parts, **{name: found[name] for name in found if getattr(parts, name) is None})


def for_each_edge(parts: Parts, length: int, change: Callable[[np.ndarray], Any]) -> Parts:
    """Change the weights and types that list a value for each of `length` rows of edges."""
    for name in ("weights", "edge_types"):
        if isinstance(values := getattr(parts, name), Sized) and len(values) == length:
            parts = replace(parts, **{name: change(as_column(values))})
    return parts


def with_own_weights(parts: Parts, weights: Any, source: str) -> Parts:
    """Use the weights that an object brings, unless the caller chose. Signs become types."""
    if weights is None or parts.weights is not None:
        return parts
    array = as_array(weights)
    if array.size != len(array) or array.dtype.kind not in "biuf" or not np.isfinite(array).all():
        raise ValueError(f"{source} is not one finite number an edge; weights=False leaves it out")
    if parts.edge_types is False:
        return replace(parts, weights=np.abs(array))
    sizes, types = split_signs(array.ravel(), parts.edge_types)
    return replace(parts, weights=sizes, edge_types=types)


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
