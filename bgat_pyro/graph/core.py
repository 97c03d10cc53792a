"""`Graph`, and its pairs of nodes as integers."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sized
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from bgat_pyro.graph import edge_attributes, node_values, spelling
from bgat_pyro.graph.arrays import as_array, as_column, kind_of
from bgat_pyro.graph.node_values import code_labels
from bgat_pyro.graph.parts import Parts
from bgat_pyro.graph.reports import Reports
from bgat_pyro.graph.unpacking import unpack
from bgat_pyro.limits import check_limit

if TYPE_CHECKING:
    import networkx as nx
    from torch_geometric.data import Data

_LISTED = ("labels", "ids", "node_types", "names")


class Graph:
    """Nodes and edges, with optional features and partly known labels.

    Parameters
    ----------
    edges
        An (E, 2) array of row positions, a square SciPy matrix, `Reports`, a NetworkX graph or a
        PyG ``Data`` or ``HeteroData``. Order and self-loops are ignored, and so is direction unless
        `directed`. PyG's graphs bring their ``x`` and ``y`` (only where ``train_mask`` holds, if
        there is one).
    features
        (N, F) numbers, dense or SciPy sparse. For NetworkX, also node attribute names. A
        DataFrame, like any Series here, is matched to the ids by its index.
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
    weights, edge_types
        A number from 0 up, and a name or integer, for each row of `edges`. By default, a matrix's
        values, PyG's ``edge_weight`` and ``edge_type``, or the NetworkX attributes ``weight`` and
        ``edge_type``, ``type`` or ``relation``. The weights of repeated rows add up, unless they
        only mirror undirected edges. A pair with several types gets a compound, such as "a+b".
        Where an object brings negative weights, the sign is the type and the size the weight.
    node_types
        Each node's kind. By default, PyG's, or the attribute ``node_type`` or ``bipartite``.
    names
        What to call each node beside its id. By default, the NetworkX attribute ``name``.

    For NetworkX, the last four may name an attribute. ``False`` turns off their default.

    Attributes
    ----------
    edges, unobserved : numpy.ndarray
        Sorted, distinct pairs of row positions, the smaller first if undirected.
    labels : numpy.ndarray
        Each node's position in `classes`, or -1.
    ids, classes : pandas.Index
        The node names, and the classes that have at least one label, in ascending order.
    weights : numpy.ndarray or None
        The weight of each of `edges`, unless they were all equal.
    edge_types, node_types : numpy.ndarray or None
        Positions in `edge_type_names` and `node_type_names`, unless there was only one type.
    reports : IndexedReports or None
        Who reported each pair, and in which layer, if `edges` were `Reports`.
    names, feature_names : pandas.Index or None
        Text for each node, and for each column of `features`.
    roles : dict
        The columns that a reader took for ``label``, ``weight``, ``edge_type``, ``node_type`` and
        ``name``, under those keywords of `read_graph`.
    reading : dict
        What a reader was told to ``ignore`` and ``keep``, and the words for ``unknown``.
    answers : dict
        For each id given to `with_labels`, its class now and its class at first; None if unknown.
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
        weights: Any = None,
        edge_types: Any = None,
        node_types: Any = None,
        names: Any = None,
    ) -> None:
        if not isinstance(directed, int | np.bool_ | None):
            raise TypeError(f"directed must be True or False, not {kind_of(directed)}")
        attributed = weights, edge_types, node_types, names
        parts = unpack(Parts(edges, features, labels, ids, classes, *attributed))
        pairs = _read_pairs(parts.edges, "edges")
        self.directed = bool(directed)
        self.features = node_values.checked_features(parts.features)
        sizes = {
            "the graph": parts.size,
            "features": None if self.features is None else self.features.shape[0],
            **{name: _length(getattr(parts, name), name) for name in _LISTED},
        }
        self.num_nodes = node_values.count_nodes(pairs, sizes)
        self.ids = node_values.checked_ids(parts.ids, self.num_nodes)
        self.labels, self.classes = code_labels(parts.labels, parts.classes, self.ids)
        self.reports = edges.indexed(self.ids, directed) if isinstance(edges, Reports) else None
        self.directed |= self.reports is not None and self.reports.directed
        self.account = ""
        # What a reader learnt from each column, and the cells from which it learnt that.
        self.transforms: tuple[Any, ...] | None = None
        self.cells: dict[str, Any] | None = None
        self.roles: dict[str, Any] = {} if parts.label_name is None else {"label": parts.label_name}
        self.reading: dict[str, Any] = {}
        self.answers: dict[Any, tuple[Any, Any]] = {}
        self.node_attributes = pd.DataFrame(parts.node_attributes)
        self._name_nodes(parts)
        self._set_pairs(pairs, unobserved)
        self._attribute_edges(pairs, parts.weights, parts.edge_types)
        self.linked_kinds = self._link_kinds(None)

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

        `labels` maps node ids to classes. ``None`` as a class makes that node unlabelled. An id or
        class may be spelt as a person would: 2 for "2", or "officer" for "Officer".
        """
        if not isinstance(labels, Mapping | pd.Series):
            raise TypeError(f"labels must map node ids to classes, not {type(labels).__name__}")
        given = dict(labels.items())
        rows = spelling.rows_of(self.ids, list(given))
        called = {name: node_values.answer_called(name, self.classes) for name in given.values()}
        new = [name for name in called.values() if name is not None and name not in self.classes]
        classes = self.classes
        if new:
            classes = pd.factorize(pd.Index([*classes, *new], tupleize_cols=False), sort=True)[1]
        code = {name: at for at, name in enumerate(classes)} | {None: -1}
        names = [*self.classes.tolist(), None]
        codes = np.array([code[name] for name in names])[self.labels]
        changed = copy.copy(self)
        changed.answers = dict(self.answers)
        for row, node, name in zip(rows, self.ids[rows].tolist(), given.values(), strict=True):
            codes[row] = code[called[name]]
            _, first = self.answers.get(node, (None, names[self.labels[row]]))
            changed.answers[node] = called[name], first
        changed.labels, changed.classes = code_labels(codes, classes, self.ids)
        return changed

    def keep_labels(self, rows: Any) -> Graph:
        """Return a copy in which only `rows` (positions or a mask) stay labelled."""
        kept = np.full(self.num_nodes, -1)
        rows = node_values.chosen_rows(rows, self.num_nodes)
        kept[rows] = self.labels[rows]
        changed = copy.copy(self)
        changed.labels, changed.classes = code_labels(kept, self.classes, self.ids)
        changed.answers = {
            node: answer
            for node, answer in self.answers.items()
            if kept[self.ids.get_loc(node)] >= 0
        }
        return changed

    def spelt_like(self, other: Graph) -> Graph:
        """Return a copy under the names of `other` wherever they read alike, as 7 and "7" do."""
        changed = copy.copy(self)
        for part in ("ids", "classes", "edge_type_names", "node_type_names"):
            ours, theirs = getattr(self, part), getattr(other, part)
            if ours is not None and theirs is not None and not ours.equals(theirs):
                setattr(changed, part, spelling.spelt_like(ours, theirs))
        nodes = changed.ids[spelling.rows_of(self.ids, list(self.answers))].tolist()
        changed.answers = dict(zip(nodes, self.answers.values(), strict=True))
        return changed

    def column(self, name: str) -> pd.Series:
        """Return a column of the node table, or a NetworkX attribute, as it was given, by id."""
        if name == self.roles.get("label"):
            values = np.append(self.classes.to_numpy(object), [None])[self.labels]
        elif self.cells and name in self.cells:
            values = self.cells[name].per_node(self.num_nodes)
        elif name in self.node_attributes:
            values = self.node_attributes[name].to_numpy()
        else:
            plain = [] if self.feature_names is None or self.transforms else [*self.feature_names]
            if name not in plain:
                held = [*(self.cells or ()), *self.node_attributes, *plain]
                raise ValueError(f"the graph has no column {name!r}; it has {held[:20] or 'none'}")
            values = sp.csr_array(self.features)[:, [plain.index(name)]].toarray()[:, 0]
        return pd.Series(values, self.ids, values.dtype, name)

    def with_edges(self, edges: Any, unobserved: Any = None) -> Graph:
        """Return a copy with the same nodes, features and labels, and other edges.

        A pair that is an edge already keeps its weight and type. Any other gets the median weight,
        and the commonest type between those kinds of node.
        """
        changed = copy.copy(self)
        changed._set_pairs(_read_pairs(edges, "edges"), unobserved)
        changed.linked_kinds = changed._link_kinds(self.linked_kinds)
        if self.weights is not None or self.edge_types is not None:
            changed._inherit_attributes(self)
        return changed

    def possible(self, pairs: Any) -> np.ndarray:
        """Return whether, for each of (M, 2) `pairs`, those kinds of node are ever linked."""
        pairs = _read_pairs(pairs, "pairs")
        if self.node_types is None or self.linked_kinds is None:
            return np.ones(len(pairs), bool)
        return self.linked_kinds[self.node_types[pairs[:, 0]], self.node_types[pairs[:, 1]]]

    def to_networkx(self) -> nx.Graph:
        """Return the nodes, under their ids, and the edges, as a NetworkX graph."""
        import networkx as nx

        network, ids = nx.DiGraph() if self.directed else nx.Graph(), self.ids.to_numpy(object)
        network.add_nodes_from(ids)
        network.add_edges_from(ids[self.edges].tolist())
        return network

    def to_pyg(self) -> Data:
        """Return a PyG ``Data`` with dense ``x``, ``y`` (-1 unknown) and ``train_mask``.

        Any weights and types are its ``edge_weight``, ``edge_type`` and ``node_type``.
        """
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
        for name, values in (("edge_weight", self.weights), ("edge_type", self.edge_types)):
            if values is not None:
                data[name] = torch.tensor(values if self.directed else np.tile(values, 2))
        if self.weights is not None:
            data.edge_weight = data.edge_weight.float()
        if self.node_types is not None:
            data.node_type = torch.tensor(self.node_types)
        for name in ("edge_type_names", "node_type_names", "feature_names", "names"):
            if (index := getattr(self, name)) is not None:
                data["node_names" if name == "names" else name] = index.tolist()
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
        if self.reports is not None:
            self.reports = self.reports.kept_for(self.edges, self.unobserved, self.directed)

    def _name_nodes(self, parts: Parts) -> None:
        self.names: pd.Index | None = None
        self.feature_names: pd.Index | None = None
        self.node_types: np.ndarray | None = None
        self.node_type_names: pd.Index | None = None
        if parts.names is not None:
            self.names = node_values.display_names(parts.names, self.ids)
        if self.features is not None and len(parts.feature_names or ()) == self.num_features:
            self.feature_names = pd.Index(parts.feature_names, dtype=object)
        if parts.node_types is not None:
            kinds = node_values.one_each(parts.node_types, self.ids, "node_types", "type")
            codes, names = edge_attributes.code_types(kinds, "node types")
            if len(names) > 1:
                self.node_types, self.node_type_names = codes, names

    def locate(self, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return which of `pairs` are edges, and the positions of those in `edges`."""
        at = places_among(pairs if self.directed else np.sort(pairs), self.edges, self.num_nodes)
        return at >= 0, at[at >= 0]

    def _attribute_edges(self, pairs: np.ndarray, weights: Any, types: Any) -> None:
        self.weights: np.ndarray | None = None
        self.edge_types: np.ndarray | None = None
        self.edge_type_names: pd.Index | None = None
        if weights is None and types is None:
            return
        found, at = self.locate(pairs)
        if weights is not None:
            rows = _read_weights(weights, pairs)[found]
            merged = edge_attributes.merge_weights(
                at, rows, self._backward(pairs[found]), self.num_edges
            )
            self.weights = merged if (merged != merged[:1]).any() else None
        if types is not None:
            rows = _per_row(types, pairs, "edge_types")[found]
            codes, names = edge_attributes.code_types(rows, "edge types")
            if len(names) > 1:
                codes, names = edge_attributes.merge_types(at, codes, names, self.num_edges)
            if len(names) > 1:
                self.edge_types, self.edge_type_names = codes, names

    def _inherit_attributes(self, old: Graph) -> None:
        """Take the weights and types of `old`, which may have a direction that this has not."""
        found, at = self.locate(old.edges)
        new = np.bincount(at, minlength=self.num_edges) == 0
        if old.weights is not None:
            backward = self._backward(old.edges[found])
            self.weights = edge_attributes.merge_weights(
                at, old.weights[found], backward, self.num_edges
            )
            self.weights[new] = np.median(old.weights) if old.num_edges else 1
        if old.edge_types is not None:
            self.edge_types = np.zeros(self.num_edges, np.int64)
            self.edge_types[at] = old.edge_types[found]
            kinds = self._kind_keys(old.edges), self._kind_keys(self.edges[new])
            self.edge_types[new] = edge_attributes.usual_types(old.edge_types, *kinds)

    def _backward(self, pairs: np.ndarray) -> np.ndarray:
        return (pairs[:, 0] > pairs[:, 1]) & (not self.directed)

    def _kind_keys(self, pairs: np.ndarray) -> np.ndarray:
        if self.node_types is None:
            return np.zeros(len(pairs), np.int64)
        return _keys(self.node_types[pairs], self.num_nodes, self.directed)

    def _link_kinds(self, before: np.ndarray | None) -> np.ndarray | None:
        """Return the square table of the kinds of node that are linked, now or `before`."""
        if self.node_types is None or self.node_type_names is None:
            return None
        linked = np.zeros((len(self.node_type_names),) * 2, bool)
        linked[tuple(self.node_types[self.edges].T)] = True
        linked = linked if before is None else linked | before
        return linked if self.directed else linked | linked.T


def _keys(pairs: np.ndarray, num_nodes: int, directed: bool) -> np.ndarray:
    first, second = pairs[:, 0].astype(np.int64), pairs[:, 1].astype(np.int64)
    if not directed:
        first, second = np.minimum(first, second), np.maximum(first, second)
    return first * num_nodes + second


def pair_keys(pairs: np.ndarray, num_nodes: int, directed: bool = False) -> np.ndarray:
    """Encode pairs as sorted, distinct integers ``i * N + j``, without self-loops."""
    keys = np.sort(_keys(pairs, num_nodes, directed)[pairs[:, 0] != pairs[:, 1]])
    return keys[np.diff(keys, prepend=-1) > 0]


def key_pairs(keys: np.ndarray, num_nodes: int) -> np.ndarray:
    """Decode `pair_keys` into an (E, 2) array."""
    return np.column_stack(np.divmod(keys, num_nodes))


def places_among(pairs: np.ndarray, listed: np.ndarray, num_nodes: int) -> np.ndarray:
    """Return where each of `pairs` stands among `listed`, sorted as a graph's edges are, or -1."""
    keys = pairs[:, 0] * num_nodes + pairs[:, 1]
    known = np.append(listed[:, 0] * num_nodes + listed[:, 1], num_nodes**2)
    at = np.searchsorted(known, keys)
    return np.where(known[at] == keys, at, -1)


def _read_pairs(pairs: Any, name: str) -> np.ndarray:
    array = as_array(pairs)
    if array.size == 0:
        return np.empty((0, 2), np.int64)
    if array.ndim == 0:
        raise TypeError(f"{name} must be pairs of row positions or a graph, not {kind_of(pairs)}")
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


def _per_row(values: Any, pairs: np.ndarray, name: str) -> np.ndarray:
    array = as_column(values)
    if array.shape not in ((len(pairs),), (len(pairs), 1)):
        raise ValueError(
            f"{name} must have one value for each of the {len(pairs):,} rows of edges, "
            f"not shape {array.shape}"
        )
    return array.ravel()


def _read_weights(weights: Any, pairs: np.ndarray) -> np.ndarray:
    array = pd.Series(_per_row(weights, pairs, "weights")).infer_objects().to_numpy()
    if len(array) and array.dtype.kind not in "biuf":
        raise ValueError("weights are not all numbers")
    array = array.astype(np.float64)
    if (broken := ~np.isfinite(array) | (array < 0)).any():
        raise ValueError(f"weights must be finite and not negative, but one is {array[broken][0]}")
    return array


def _length(values: Any, name: str) -> int | None:
    if not isinstance(values, Sized | None) or isinstance(values, str | set):
        raise TypeError(f"{name} must list a value for each node, not {type(values).__name__}")
    return None if values is None or isinstance(values, Mapping) else len(values)
