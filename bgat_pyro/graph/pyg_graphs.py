"""PyTorch Geometric's ``Data`` and ``HeteroData``."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from bgat_pyro.graph.arrays import as_array, as_matrix
from bgat_pyro.graph.parts import Parts, filled_in, with_own_weights


def from_data(parts: Parts) -> Parts:
    """Take a ``Data`` apart, with the names that `Graph.to_pyg` left on it."""
    data = parts.edges
    pairs, weights = _pyg_edges(data)
    types = {
        f"{name}s": _by_name(getattr(data, name, None), getattr(data, f"{name}_names", None))
        for name in ("edge_type", "node_type")
    }
    if parts.labels is None:
        parts = filled_in(
            parts, labels=_pyg_labels(data), classes=getattr(data, "class_names", None)
        )
    if parts.features is None:
        parts = replace(parts, feature_names=getattr(data, "feature_names", None))
    parts = filled_in(
        replace(parts, edges=pairs, size=data.num_nodes),
        features=data.x,
        ids=getattr(data, "node_ids", None),
        names=getattr(data, "node_names", None),
        **types,
    )
    return with_own_weights(parts, weights, "edge_weight")


def from_hetero(parts: Parts) -> Parts:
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
    parts = filled_in(
        replace(parts, edges=np.vstack(pairs), size=sum(sizes.values())),
        labels=_hetero_labels(data, sizes) if parts.labels is None else None,
        ids=[f"{kind}:{row}" for kind, size in sizes.items() for row in range(size)],
        edge_types=relations,
        node_types=np.repeat(np.array(list(sizes), object), list(sizes.values())),
    )
    return with_own_weights(parts, np.concatenate(weights), "edge_weight")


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
    return labels


def _by_name(codes: Any, names: Any) -> Any:
    if codes is None or names is None:
        return codes
    lookup = pd.Series([*names, None], dtype=object).to_numpy()
    return lookup[as_array(codes).astype(np.int64)]


def _pyg_edges(store: Any) -> tuple[np.ndarray, Any]:
    """Return the pairs and weights of a ``Data`` or of one relation."""
    # `from_networkx` keeps an attribute's own name, or gathers the attributes in `edge_attr`.
    given = (getattr(store, name, None) for name in ("edge_weight", "weight", "edge_attr"))
    shapes = (store.num_edges,), (store.num_edges, 1)
    weights = next((each for each in given if getattr(each, "shape", None) in shapes), None)
    if getattr(store, "edge_index", None) is not None:
        return as_array(store.edge_index).T, weights
    for name, order in (("adj_t", -1), ("adj", 1)):
        if name in store:
            entries = sp.coo_array(as_matrix(store[name]))
            return np.column_stack([entries.row, entries.col][::order]), entries.data
    return np.empty((0, 2), np.int64), None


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
