"""Taking SciPy, NetworkX and PyG graphs apart into plain arrays."""

import sys
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from bgat_pyro.limits import LIMITS
from bgat_pyro.marks import separates_ends, weight_fault

_PER_NODE = ("features", "labels", "node_types", "names")


class ReadWarning(UserWarning):
    """A doubt about the input. The account of a graph that was read from files repeats it."""


@dataclass(frozen=True)
class Parts:
    """The arguments of `Graph`. `size` is the number of nodes, if `edges` states it."""

    edges: Any
    features: Any
    labels: Any
    ids: Any
    weights: Any
    edge_types: Any
    node_types: Any
    names: Any
    size: int | None = None
    feature_names: list[str] | None = None


def _is(value: Any, module: str, name: str) -> bool:
    """Check a type without importing its library: an instance implies that it is loaded."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def as_matrix(value: Any) -> Any:
    """Return a SciPy matrix if `value` is sparse, and otherwise a NumPy array."""
    if _is(value, "torch_sparse", "SparseTensor"):
        return value.to_scipy(layout="coo")
    if _is(value, "torch", "Tensor") and value.ndim == 2 and "sparse" in str(value.layout):
        entries = value.detach().to_sparse_coo().coalesce()
        places = tuple(as_array(entries.indices()))
        return sp.coo_array((as_array(entries.values()), places), shape=tuple(value.shape))
    return value if sp.issparse(value) else as_array(value)


def as_array(value: Any) -> np.ndarray:
    """Return a list, table or torch tensor as a NumPy array. What is masked becomes None."""
    if _is(value, "torch", "Tensor"):
        value = value.detach().cpu().to_dense()
        narrow = value.is_floating_point() and value.element_size() < 4  # NumPy has no bfloat16.
        return (value.float() if narrow else value).numpy()
    if np.ma.is_masked(value):
        return np.where(value.mask, np.array(None), value.data.astype(object))
    return np.asarray(value)


def unpack(parts: Parts) -> Parts:
    """Return `parts` with the edges as pairs, and with all else that their object brings."""
    if _is(parts.edges, "networkx", "Graph"):
        parts = _from_networkx(parts)
    else:
        for name in ("labels", "weights", "edge_types", "node_types", "names"):
            if isinstance(value := getattr(parts, name), str):
                raise ValueError(
                    f"{name}={value!r} names an attribute, which needs a NetworkX graph"
                )
        if parts.ids is not None:
            parts = _aligned(parts, parts.ids, own_order=True)
        if _is(parts.edges, "torch_geometric.data", "HeteroData"):
            parts = _from_hetero(parts)
        elif _is(parts.edges, "torch_geometric.data", "Data"):
            parts = _from_pyg(parts)
        elif sp.issparse(parts.edges):
            parts = _from_matrix(parts)
    columns = parts.features.columns if isinstance(parts.features, pd.DataFrame) else None
    if columns is not None and not columns.equals(pd.RangeIndex(len(columns))):
        parts = replace(parts, feature_names=[str(name) for name in columns])
    declined = ("weights", "edge_types", "node_types", "names")
    return replace(parts, **{name: None for name in declined if getattr(parts, name) is False})


def _filled(parts: Parts, **found: Any) -> Parts:
    """Use what was `found` wherever the caller gave nothing."""
    return replace(parts, **{name: found[name] for name in found if getattr(parts, name) is None})


def _usable(weights: Any, parts: Parts, source: str) -> np.ndarray | None:
    """Return the weights that an object brings, unless they are unwanted or cannot serve."""
    if weights is None or parts.weights is not None:
        return None
    array = as_array(weights)
    array = array.ravel() if array.shape[1:] == (1,) else array
    fault = weight_fault(array) if array.ndim == 1 else "are several for each edge"
    if fault:
        message = f"{source} {fault}, so the edges have no weights; weights=False says the same"
        warnings.warn(message, ReadWarning, stacklevel=5)
        return None
    return array


def _aligned(parts: Parts, ids: Any, own_order: bool) -> Parts:
    """Put each Series and DataFrame in the order of `ids`, by its index.

    `own_order` says that the caller listed the ids, and so may have listed the rest alike.
    """
    index = pd.Index(ids, tupleize_cols=False)
    changes = {}
    for name in _PER_NODE:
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


def _from_matrix(parts: Parts) -> Parts:
    if parts.edges.shape[0] != parts.edges.shape[1]:
        raise ValueError(f"an adjacency matrix must be square, not {parts.edges.shape}")
    entries = sp.coo_array(parts.edges)
    linked = entries.data != 0
    pairs = np.column_stack([entries.row, entries.col])
    # A Laplacian's diagonal says nothing about the edges, so it cannot spoil their weights.
    values = np.where(entries.row == entries.col, 0, entries.data)
    parts = _filled(parts, weights=_usable(values, parts, "the matrix's values"))
    marks = {}
    for name in ("weights", "edge_types"):
        given = getattr(parts, name)
        if _lists(given, len(linked)):
            marks[name] = as_array(given)[linked]
    return replace(parts, edges=pairs[linked], size=entries.shape[0], **marks)


def _attribute(items: list[dict[Any, Any]], name: str, owner: str) -> list[Any]:
    values = [attributes.get(name) for attributes in items]
    if all(value is None for value in values):
        raise ValueError(f"no {owner} has the attribute {name!r}")
    return values


def _usual_types(items: list[dict[Any, Any]], names: tuple[str, ...], what: str) -> Any:
    """Return the first of the attributes `names` that every item has, if it could hold types."""
    for name in names:
        values = [attributes.get(name) for attributes in items]
        plain = all(isinstance(value, str | int | np.integer) for value in values)
        if values and plain and len(set(values)) <= LIMITS[what]:
            return values
    return None


def _from_networkx(parts: Parts) -> Parts:
    graph = parts.edges
    rows = {node: row for row, node in enumerate(graph)}
    own_order = parts.ids is not None
    parts = _aligned(parts, parts.ids if own_order else list(rows), own_order)
    links = list(graph.edges(data=True))
    pairs = np.array([(rows[u], rows[v]) for u, v, _ in links], np.int64).reshape(-1, 2)
    parts = _edge_attributes(parts, [data for *_, data in links])
    parts = _node_attributes(parts, [data for _, data in graph.nodes(data=True)], pairs)
    if not graph.is_directed():
        pairs = np.vstack([pairs, pairs[:, ::-1]])
        marks = {name: getattr(parts, name) for name in ("weights", "edge_types")}
        parts = replace(parts, **{k: [*v, *v] for k, v in marks.items() if _lists(v, len(links))})
    parts = _filled(replace(parts, edges=pairs, size=len(rows)), ids=list(rows))
    return _attribute_features(parts, graph)


def _lists(value: Any, length: int) -> bool:
    return value is not None and value is not False and len(value) == length


def _named_attributes(
    parts: Parts, names: tuple[str, ...], items: list[dict[Any, Any]], owner: str
) -> Parts:
    """Replace each of the arguments `names` that names an attribute with its values."""
    wanted = {name: getattr(parts, name) for name in names}
    found = {k: _attribute(items, v, owner) for k, v in wanted.items() if isinstance(v, str)}
    return replace(parts, **found)


def _edge_attributes(parts: Parts, edges: list[dict[Any, Any]]) -> Parts:
    if parts.weights is None and any("weight" in data for data in edges):
        weights = pd.Series([data.get("weight", 1) for data in edges])
        parts = replace(parts, weights=_usable(weights, parts, "the attribute weight's values"))
    parts = _named_attributes(parts, ("weights", "edge_types"), edges, "edge")
    usual = _usual_types(edges, ("edge_type", "type", "relation"), "edge types")
    return _filled(parts, edge_types=usual)


def _node_attributes(parts: Parts, nodes: list[dict[Any, Any]], pairs: np.ndarray) -> Parts:
    label = parts.labels if isinstance(parts.labels, str) else None
    sure = tuple(name for name in ("node_type", "bipartite") if name != label)
    kinds = _usual_types(nodes, sure, "node types")
    if (
        kinds is None
        and label != "type"
        and (maybe := _usual_types(nodes, ("type",), "node types"))
    ):
        kinds = maybe if separates_ends(np.array(maybe, object), pairs) else None
    titles = [data.get("name") for data in nodes] if label != "name" else []
    return _filled(
        _named_attributes(parts, ("labels", "node_types", "names"), nodes, "node"),
        node_types=kinds,
        names=titles if any(isinstance(title, str) for title in titles) else None,
    )


def _attribute_features(parts: Parts, graph: Any) -> Parts:
    names = [parts.features] if isinstance(parts.features, str) else parts.features
    if not (isinstance(names, list | tuple) and names and isinstance(names[0], str)):
        return parts
    for node, attributes in graph.nodes(data=True):
        if lacking := [name for name in names if name not in attributes]:
            raise ValueError(f"node {node!r} lacks the feature attribute {lacking[0]!r}")
    features = [np.hstack([graph.nodes[node][name] for name in names]) for node in graph]
    first = next(iter(graph.nodes.values()), {})
    columns = [
        f"{name}[{at}]" if np.ndim(value) else name
        for name, value in ((name, first.get(name)) for name in names)
        for at in range(np.size(value))
    ]
    return replace(parts, features=features, feature_names=columns)


def _pyg_labels(store: Any) -> np.ndarray | None:
    """Return the ``y`` of a ``Data`` or of one kind of node, where ``train_mask`` holds."""
    if getattr(store, "y", None) is None:
        return None
    labels = as_array(store.y).ravel()
    labels = labels.astype(np.int64) if labels.dtype.kind == "u" else labels
    if "train_mask" in store:
        mask = as_array(store.train_mask)
        if mask.shape != labels.shape:
            raise ValueError(f"train_mask has shape {mask.shape}: pass one split as labels=")
        labels = np.where(mask, labels, -1)
    return _by_name(labels, getattr(store, "class_names", None))


def _by_name(codes: Any, names: Any) -> Any:
    if codes is None or names is None:
        return codes
    lookup = pd.Series([*names, None], dtype=object).to_numpy()
    return lookup[as_array(codes).astype(np.int64)]


def _pyg_edges(store: Any) -> tuple[np.ndarray, Any]:
    """Return the pairs and weights of a ``Data`` or of one relation."""
    weights = getattr(store, "edge_weight", None)
    if getattr(store, "edge_index", None) is not None:
        return as_array(store.edge_index).T, weights
    for name, order in (("adj_t", -1), ("adj", 1)):
        if name in store:
            entries = sp.coo_array(as_matrix(store[name]))
            return np.column_stack([entries.row, entries.col][::order]), entries.data
    return np.empty((0, 2), np.int64), None


def _from_pyg(parts: Parts) -> Parts:
    data = parts.edges
    pairs, weights = _pyg_edges(data)
    types = {
        f"{name}s": _by_name(getattr(data, name, None), getattr(data, f"{name}_names", None))
        for name in ("edge_type", "node_type")
    }
    if parts.features is None:
        parts = replace(parts, feature_names=getattr(data, "feature_names", None))
    return _filled(
        replace(parts, edges=pairs, size=data.num_nodes),
        features=data.x,
        labels=_pyg_labels(data) if parts.labels is None else None,
        ids=getattr(data, "node_ids", None),
        names=getattr(data, "node_names", None),
        weights=_usable(weights, parts, "the values of edge_weight"),
        **types,
    )


def _from_hetero(parts: Parts) -> Parts:
    """Stack the kinds of node in their order. Each kind has feature columns of its own."""
    data = parts.edges
    sizes = {kind: int(data[kind].num_nodes or 0) for kind in data.node_types}
    starts = dict(zip(sizes, np.cumsum([0, *sizes.values()]), strict=False))
    pairs, weights, relations = [np.empty((0, 2), np.int64)], [np.empty(0)], []
    for source, relation, target in data.edge_types:
        if unsized := [kind for kind in (source, target) if not sizes.get(kind)]:
            raise ValueError(f"the nodes {unsized[0]!r} need an x or a num_nodes")
        if (target, relation.removeprefix("rev_"), source) in data.edge_types:
            name = relation.removeprefix("rev_")  # PyG's ToUndirected mirrors a relation so.
        else:
            name = relation
        ends, given = _pyg_edges(data[source, relation, target])
        if ((ends < 0) | (ends >= [sizes[source], sizes[target]])).any():
            raise ValueError(f"the edges {(source, relation, target)} name nodes out of range")
        pairs.append(ends + [starts[source], starts[target]])
        weights.append(np.ones(len(ends)) if given is None else as_array(given).ravel())
        relations += [name] * len(ends)
    if parts.features is None:
        parts = _hetero_features(parts, sizes)
    weighted = np.concatenate(weights)
    return _filled(
        replace(parts, edges=np.vstack(pairs), size=sum(sizes.values())),
        labels=_hetero_labels(data, sizes) if parts.labels is None else None,
        ids=[f"{kind}:{row}" for kind, size in sizes.items() for row in range(size)],
        weights=_usable(weighted if (weighted != 1).any() else None, parts, "the edge_weight"),
        edge_types=relations,
        node_types=np.repeat(np.array(list(sizes), object), list(sizes.values())),
    )


def _hetero_features(parts: Parts, sizes: dict[str, int]) -> Parts:
    blocks, names = [], []
    for kind, size in sizes.items():
        store = parts.edges[kind]
        blocks.append(sp.coo_array(as_matrix(store.x) if "x" in store else (size, 0), dtype=float))
        names += [f"{kind}[{at}]" for at in range(blocks[-1].shape[1])]
    return replace(parts, features=sp.block_diag(blocks), feature_names=names) if names else parts


def _hetero_labels(data: Any, sizes: dict[str, int]) -> np.ndarray:
    found = {kind: _pyg_labels(data[kind]) for kind in sizes}
    return np.concatenate(
        [
            np.full(sizes[kind], None) if labels is None else labels.astype(object)
            for kind, labels in found.items()
        ]
    )
