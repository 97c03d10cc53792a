"""A `Graph` as plain values, for the saved format. The keys are part of that format."""

from typing import Any

import numpy as np
import pandas as pd

from bgat_pyro.graph import Graph

_ARRAYS = ("edges", "unobserved", "features", "labels", "weights", "edge_types", "node_types")
_INDEXES = ("classes", "edge_type_names", "node_type_names", "names", "feature_names")


def graph_record(graph: Graph) -> dict[str, Any]:
    """Return `graph` as JSON scalars, lists, tuples, dicts, and NumPy and CSR arrays."""
    record = {name: getattr(graph, name) for name in (*_ARRAYS, "linked_kinds")}
    record |= {name: _listed(getattr(graph, name)) for name in _INDEXES}
    ids = None if graph.ids.equals(pd.RangeIndex(graph.num_nodes)) else _listed(graph.ids)
    if ids is not None and len(set(ids)) < graph.num_nodes:
        raise ValueError("two node ids print alike, and only their text can be saved")
    return record | {"ids": ids, "directed": graph.directed, "account": graph.account}


def graph_from_record(record: dict[str, Any]) -> Graph:
    """Rebuild a graph from `graph_record`, or from what version 0.1.0 saved."""
    graph = Graph(
        record["edges"],
        record["features"],
        record["labels"],
        ids=record["ids"],
        classes=record["classes"],
        directed=record["directed"],
        unobserved=record["unobserved"],
        names=record.get("names"),
    )
    if graph.num_edges != len(record["edges"]) or (graph.edges != record["edges"]).any():
        raise ValueError("the graph's edges are not sorted and distinct")
    graph.account = str(record["account"])
    if (weights := record.get("weights")) is not None:
        graph.weights = _shaped(weights, (graph.num_edges,), "weights")
    if (names := record.get("feature_names")) is not None:
        columns = _shaped(np.array(names, object), (graph.num_features,), "feature_names")
        graph.feature_names = pd.Index(columns, dtype=object)
    graph.edge_types, graph.edge_type_names = _types(record, "edge_type", graph.num_edges)
    graph.node_types, graph.node_type_names = _types(record, "node_type", graph.num_nodes)
    if graph.node_type_names is not None:
        square = (len(graph.node_type_names),) * 2
        graph.linked_kinds = _shaped(record["linked_kinds"], square, "linked_kinds")
    return graph


def _listed(index: pd.Index | None) -> list[Any] | None:
    return None if index is None else [_plain(name) for name in index.tolist()]


def _plain(name: Any) -> Any:
    if isinstance(name, tuple):
        return tuple(map(_plain, name))
    if isinstance(name, np.number | np.bool_):
        return name.item()
    return name if isinstance(name, int | float) else str(name)


def _shaped(array: Any, shape: tuple[int, ...], name: str) -> np.ndarray:
    if np.shape(array) != shape:
        raise ValueError(f"the graph's {name} have shape {np.shape(array)}, not {shape}")
    return np.asarray(array)


def _types(record: dict[str, Any], name: str, length: int) -> tuple[Any, Any]:
    if record.get(f"{name}s") is None:
        return None, None
    codes, names = _shaped(record[f"{name}s"], (length,), f"{name}s"), record[f"{name}_names"]
    if ((codes < 0) | (codes >= len(names or ()))).any():
        raise ValueError(f"the graph's {name}s go beyond their names")
    return codes, pd.Index(names, tupleize_cols=False)
