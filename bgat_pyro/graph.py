"""The graph that every other part reads."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from bgat_pyro.conversion import as_array, unpack
from bgat_pyro.limits import check_limit

if TYPE_CHECKING:
    from torch_geometric.data import Data


class Graph:
    """Nodes and edges, with optional features and partly known labels.

    Parameters
    ----------
    edges
        An (E, 2) array of row positions, a square SciPy matrix, a NetworkX graph or a PyG
        ``Data``. Order, repeats, self-loops and weights are ignored, and so is direction unless
        `directed`. A ``Data`` brings its ``x`` and ``y`` (only where ``train_mask`` holds, if it
        has one).
    features
        (N, F) numbers, dense or SciPy sparse. For NetworkX, also node attribute names.
    labels
        N integers with -1 for unknown, N names with None, NaN or "" for unknown, or a mapping
        (or Series) from id to class. For NetworkX, also the name of a node attribute.
    ids
        A distinct name for each node, used in every result. Row positions by default.
    classes
        Names for integer labels: label ``k`` is called ``classes[k]``.
    directed
        Whether (i, j) and (j, i) are different edges.
    unobserved
        (M, 2) row positions of pairs that count neither as edges nor as non-edges.

    Attributes
    ----------
    edges, unobserved : numpy.ndarray
        Sorted, distinct pairs of row positions, the smaller first if undirected.
    labels : numpy.ndarray
        Each node's position in `classes`, or -1.
    ids, classes : pandas.Index
        The node names, and the classes that have at least one label, in ascending order.
    account : str
        What a reader found, merged and ignored. Empty for a graph built in Python.

    Examples
    --------
    >>> Graph([[0, 1], [1, 0], [1, 2]], labels=["a", None, "b"])
    Graph(3 nodes, 2 edges, 0 features, 2 labels in 2 classes)
    """

    def __init__(
        self,
        edges: Any,
        features: Any = None,
        labels: Any = None,
        *,
        ids: Any = None,
        classes: Any = None,
        directed: bool = False,
        unobserved: Any = None,
    ) -> None:
        edges, features, labels, ids, size = unpack(edges, features, labels, ids)
        pairs = _read_pairs(edges, "edges")
        self.directed = bool(directed)
        self.features = _read_features(features)
        self.num_nodes = _count_nodes(pairs, size, self.features, labels, ids)
        self.ids = _read_ids(ids, self.num_nodes)
        self.labels, self.classes = _read_labels(labels, classes, self.ids)
        self.account = ""
        self._set_pairs(pairs, unobserved)

    @property
    def num_edges(self) -> int:
        """The number of distinct edges, E."""
        return len(self.edges)

    @property
    def num_classes(self) -> int:
        """The number of classes that have a label, K."""
        return len(self.classes)

    @property
    def num_features(self) -> int:
        """The number of feature columns, F."""
        return 0 if self.features is None else self.features.shape[1]

    def with_labels(self, labels: Any) -> Graph:
        """Return a copy with some labels changed.

        `labels` maps node ids to classes. ``None`` as a class makes that node unlabelled.
        """
        labels = dict(labels.items())
        names = np.append(self.classes.to_numpy(object), [None])[self.labels]
        names[rows_of(self.ids, list(labels))] = list(labels.values())
        changed = copy.copy(self)
        changed.labels, changed.classes = _read_labels(names, None, self.ids)
        if changed.classes.isin(self.classes).all():
            kept = self.classes[self.classes.isin(changed.classes)]
            changed.labels, changed.classes = kept.get_indexer(names).astype(np.int64), kept
        return changed

    def keep_labels(self, rows: Any) -> Graph:
        """Return a copy in which only `rows` (positions or a Boolean mask) stay labelled."""
        kept = np.full(self.num_nodes, -1)
        kept[rows] = self.labels[rows]
        changed = copy.copy(self)
        changed.labels, changed.classes = _read_labels(kept, self.classes, self.ids)
        return changed

    def with_edges(self, edges: Any, unobserved: Any = None) -> Graph:
        """Return a copy with the same nodes, features and labels, and other edges."""
        changed = copy.copy(self)
        changed._set_pairs(_read_pairs(edges, "edges"), unobserved)
        return changed

    def to_pyg(self) -> Data:
        """Return a PyG ``Data`` with dense ``x``, ``y`` (-1 unknown) and ``train_mask``."""
        import torch
        from torch_geometric.data import Data

        arcs = self.edges if self.directed else np.vstack([self.edges, self.edges[:, ::-1]])
        data = Data(
            edge_index=torch.tensor(arcs.T.copy()),
            y=torch.tensor(self.labels),
            train_mask=torch.tensor(self.labels >= 0),
            num_nodes=self.num_nodes,
        )
        if self.features is not None:
            dense = (
                self.features if isinstance(self.features, np.ndarray) else self.features.toarray()
            )
            data.x = torch.tensor(dense, dtype=torch.float32)
        data.node_ids, data.class_names = self.ids.tolist(), self.classes.tolist()
        return data

    def __repr__(self) -> str:
        kind = "directed edges" if self.directed else "edges"
        return (
            f"Graph({self.num_nodes:,} nodes, {self.num_edges:,} {kind}, "
            f"{self.num_features:,} features, {(self.labels >= 0).sum():,} labels in "
            f"{self.num_classes:,} classes)"
        )

    def _set_pairs(self, pairs: np.ndarray, unobserved: Any) -> None:
        size = self.num_nodes
        hidden = _read_pairs([] if unobserved is None else unobserved, "unobserved")
        for name, array in (("edges", pairs), ("unobserved", hidden)):
            if array.size and (array.min() < 0 or array.max() >= size):
                row = np.flatnonzero(((array < 0) | (array >= size)).any(axis=1))[0]
                raise ValueError(
                    f"{name} row {row} is {array[row].tolist()}, out of range: "
                    f"the nodes are 0 to {size - 1}"
                )
        keys, hidden_keys = (pair_keys(array, size, self.directed) for array in (pairs, hidden))
        self.edges = key_pairs(keys[~np.isin(keys, hidden_keys)], size)
        self.unobserved = key_pairs(hidden_keys, size)


def pair_keys(pairs: np.ndarray, num_nodes: int, directed: bool = False) -> np.ndarray:
    """Encode pairs as sorted, distinct integers ``i * N + j``, without self-loops."""
    first, second = pairs[:, 0].astype(np.int64), pairs[:, 1].astype(np.int64)
    if not directed:
        first, second = np.minimum(first, second), np.maximum(first, second)
    keys = np.sort((first * num_nodes + second)[first != second])
    return keys[np.diff(keys, prepend=-1) > 0]


def key_pairs(keys: np.ndarray, num_nodes: int) -> np.ndarray:
    """Decode `pair_keys` into an (E, 2) array."""
    return np.column_stack(np.divmod(keys, num_nodes))


def rows_of(ids: pd.Index, names: Sequence[Any]) -> np.ndarray:
    """Return the row of each of `names`, refusing one that is not among `ids`."""
    rows = ids.get_indexer(pd.Index(names, tupleize_cols=False))
    if (rows < 0).any():
        raise ValueError(f"no node has the id {names[int(np.argmin(rows))]!r}")
    return rows


def _read_pairs(pairs: Any, name: str) -> np.ndarray:
    array = as_array(pairs)
    if array.size == 0:
        return np.empty((0, 2), np.int64)
    if array.ndim != 2 or array.shape[1] != 2:
        hint = "; transpose it" if array.ndim == 2 and len(array) == 2 else ""
        raise ValueError(f"{name} must have shape (E, 2), not {array.shape}{hint}")
    check_limit("edges", len(array))
    if array.dtype.kind not in "iuf":
        raise ValueError(f"{name} must hold row positions; for named nodes use read_graph")
    if array.dtype.kind == "f":
        broken = (~np.isfinite(array) | (array != np.round(array))).any(axis=1)
        if broken.any():
            row = broken.argmax()
            raise ValueError(f"{name} row {row} is {array[row].tolist()}, not two whole numbers")
    return array.astype(np.int64, copy=False)


def _read_features(features: Any) -> np.ndarray | sp.csr_array | None:
    if features is None:
        return None
    matrix: Any = features if sp.issparse(features) else as_array(features)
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


def _count_nodes(pairs: np.ndarray, size: int | None, features: Any, labels: Any, ids: Any) -> int:
    sizes = {
        "the graph": size,
        "features": None if features is None else features.shape[0],
        "labels": None if labels is None or isinstance(labels, Mapping) else len(labels),
        "ids": None if ids is None else len(ids),
    }
    known = {name: value for name, value in sizes.items() if value is not None}
    if len(set(known.values())) > 1:
        found = ", ".join(f"{value} in {name}" for name, value in known.items())
        raise ValueError(f"lengths do not match: the number of nodes is {found}")
    count = next(iter(known.values()), int(pairs.max(initial=-1)) + 1)
    if count == 0:
        raise ValueError("the graph has no nodes")
    check_limit("nodes", count)
    return count


def _read_ids(ids: Any, num_nodes: int) -> pd.Index:
    index = pd.RangeIndex(num_nodes) if ids is None else pd.Index(ids, tupleize_cols=False)
    if index.has_duplicates:
        raise ValueError(
            f"ids must be distinct, but {index[index.duplicated()].tolist()[0]!r} repeats"
        )
    return index.rename(None)


def _read_labels(labels: Any, classes: Any, ids: pd.Index) -> tuple[np.ndarray, pd.Index]:
    """Return each node's class position (-1 unknown) and the classes that occur."""
    if labels is None or isinstance(labels, Mapping):
        given = labels or {}
        labels = np.full(len(ids), None)
        labels[rows_of(ids, list(given))] = list(given.values())
    values = np.array(labels, object) if isinstance(labels, list | tuple) else as_array(labels)
    if values.ndim != 1 and values.shape[1:] != (1,):
        raise ValueError(f"labels must have shape (N,), one class a node, not {values.shape}")
    column = pd.Series(values.ravel())
    known = (column.notna() & ~column.isin([-1, ""])).to_numpy()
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
