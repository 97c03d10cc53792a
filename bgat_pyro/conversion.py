"""Taking SciPy, NetworkX and PyG graphs apart into plain arrays."""

import sys
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp


def _is(value: Any, module: str, name: str) -> bool:
    """Check a type without importing its library: an instance implies that it is loaded."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def as_array(value: Any) -> np.ndarray:
    """Return a list, table or torch tensor as a NumPy array."""
    if _is(value, "torch", "Tensor"):
        return value.detach().cpu().to_dense().numpy()
    return np.asarray(value)


def unpack(graph: Any, features: Any, labels: Any, ids: Any) -> tuple[Any, Any, Any, Any, Any]:
    """Return edges, features, labels, ids and the number of nodes (None if not stated)."""
    # A Series that is indexed by the ids need not be in their order, nor cover them all.
    names = list(graph) if ids is None and _is(graph, "networkx", "Graph") else ids
    if isinstance(labels, pd.Series) and names is not None:
        positional = isinstance(labels.index, pd.RangeIndex) and len(labels) == len(names)
        if not positional and labels.index.is_unique and labels.index.isin(list(names)).all():
            labels = labels.to_dict()
    if _is(graph, "networkx", "Graph"):
        return _from_networkx(graph, features, labels, ids)
    if isinstance(labels, str):
        raise ValueError(f"labels={labels!r} names a node attribute, which needs a NetworkX graph")
    if _is(graph, "torch_geometric.data", "Data"):
        return _from_pyg(graph, features, labels, ids)
    if sp.issparse(graph):
        if graph.shape[0] != graph.shape[1]:
            raise ValueError(f"an adjacency matrix must be square, not {graph.shape}")
        return np.column_stack(graph.nonzero()), features, labels, ids, graph.shape[0]
    return graph, features, labels, ids, None


def _from_networkx(graph: Any, features: Any, labels: Any, ids: Any) -> tuple[Any, ...]:
    rows = {node: row for row, node in enumerate(graph)}
    edges = [(rows[source], rows[target]) for source, target in graph.edges()]
    if not graph.is_directed():
        edges += [(target, source) for source, target in edges]
    if isinstance(labels, str):
        name, labels = labels, [value for _, value in graph.nodes(data=labels)]
        if all(value is None for value in labels):
            raise ValueError(f"no node has the attribute {name!r}")
    names = [features] if isinstance(features, str) else features
    if isinstance(names, list | tuple) and names and isinstance(names[0], str):
        for node, attributes in graph.nodes(data=True):
            if lacking := [name for name in names if name not in attributes]:
                raise ValueError(f"node {node!r} lacks the feature attribute {lacking[0]!r}")
        features = [np.hstack([graph.nodes[node][name] for name in names]) for node in graph]
    return edges, features, labels, list(rows) if ids is None else ids, len(rows)


def _from_pyg(data: Any, features: Any, labels: Any, ids: Any) -> tuple[Any, ...]:
    if labels is None and data.y is not None:
        labels = as_array(data.y).ravel()
        if "train_mask" in data:
            mask = as_array(data.train_mask)
            if mask.shape != labels.shape:
                raise ValueError(f"train_mask has shape {mask.shape}: pass one split as labels=")
            labels = np.where(mask, labels, -1)
        if "class_names" in data:
            labels = [None if code < 0 else data.class_names[code] for code in labels]
    edges: Any = [] if data.edge_index is None else as_array(data.edge_index).T
    features = data.x if features is None else features
    ids = getattr(data, "node_ids", None) if ids is None else ids
    return edges, features, labels, ids, data.num_nodes
