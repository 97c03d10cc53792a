"""NetworkX's graphs and their attributes."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bgat_pyro.graph.edge_attributes import separates_ends
from bgat_pyro.graph.parts import Parts, aligned, filled_in, for_each_edge, with_own_weights
from bgat_pyro.limits import LIMITS


def from_networkx(parts: Parts) -> Parts:
    """Take a NetworkX graph apart. An undirected edge is listed both ways."""
    graph = parts.edges
    rows = {node: row for row, node in enumerate(graph)}
    own_order = parts.ids is not None
    parts = aligned(parts, parts.ids if own_order else list(rows), own_order)
    links = list(graph.edges(data=True))
    pairs = np.array([(rows[u], rows[v]) for u, v, _ in links], np.int64).reshape(-1, 2)
    parts = _edge_attributes(parts, [data for *_, data in links])
    parts = _node_attributes(parts, [data for _, data in graph.nodes(data=True)], pairs)
    if not graph.is_directed():
        pairs = np.vstack([pairs, pairs[:, ::-1]])
        parts = for_each_edge(parts, len(links), lambda values: np.tile(values, 2))
    parts = filled_in(replace(parts, edges=pairs, size=len(rows)), ids=list(rows))
    return _attribute_features(parts, graph)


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


def _named_attributes(
    parts: Parts, names: tuple[str, ...], items: list[dict[Any, Any]], owner: str
) -> Parts:
    """Replace each of the arguments `names` that names an attribute with its values."""
    wanted = {name: getattr(parts, name) for name in names}
    found: dict[str, Any]
    found = {k: _attribute(items, v, owner) for k, v in wanted.items() if isinstance(v, str)}
    return replace(parts, **found)


def _edge_attributes(parts: Parts, edges: list[dict[Any, Any]]) -> Parts:
    parts = _named_attributes(parts, ("edge_types",), edges, "edge")
    usual = _usual_types(edges, ("edge_type", "type", "relation", "sign"), "edge types")
    parts, name = filled_in(parts, edge_types=usual), "weight"
    if isinstance(parts.weights, str):
        _attribute(edges, name := parts.weights, "edge")
        parts = replace(parts, weights=None)
    if not any(name in data for data in edges):
        return parts
    weights = pd.Series([data.get(name, 1) for data in edges])
    return with_own_weights(parts, weights, f"the attribute {name!r}")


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
    return filled_in(
        _named_attributes(parts, ("labels", "node_types", "names"), nodes, "node"),
        node_types=kinds,
        label_name=label,
        node_attributes=nodes,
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
    first: Any = next(iter(graph.nodes.values()), {})
    columns = [
        f"{name}[{at}]" if np.ndim(value) else name
        for name, value in ((name, first.get(name)) for name in names)
        for at in range(np.size(value))
    ]
    return replace(parts, features=features, feature_names=columns)
