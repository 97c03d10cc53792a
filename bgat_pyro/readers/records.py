"""A `Graph` as plain values, for the saved format. The keys are part of that format."""

import re
from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd

from bgat_pyro.graph import Graph
from bgat_pyro.graph.reports_index import IndexedReports
from bgat_pyro.readers.transforms import KINDS, Transform

_ARRAYS = ("edges", "unobserved", "features", "labels", "weights", "edge_types", "node_types")
_INDEXES = ("classes", "edge_type_names", "node_type_names", "names", "feature_names")


def graph_record(graph: Graph) -> dict[str, Any]:
    """Return `graph` as JSON scalars, lists, tuples, dicts, and NumPy and CSR arrays.

    The cells of the user's tables are left out: the features and transforms stand for them.
    """
    record = {name: getattr(graph, name) for name in (*_ARRAYS, "linked_kinds")}
    record |= {name: listed(getattr(graph, name)) for name in _INDEXES}
    ids = None if graph.ids.equals(pd.RangeIndex(graph.num_nodes)) else listed(graph.ids)
    if ids is not None and len(set(ids)) < graph.num_nodes:
        raise ValueError("two node ids print alike, and only their text can be saved")
    record["transforms"] = [_transform_record(each) for each in graph.transforms or ()]
    if graph.reports is not None:
        record["reports"] = graph.reports.record(listed)
    record |= {"roles": dict(graph.roles), "reading": dict(graph.reading)}
    record["answers"] = [_plain((node, *answer)) for node, answer in graph.answers.items()]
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
    if (reports := record.get("reports")) is not None:
        graph.reports = IndexedReports.from_record(reports, graph.edges, graph.num_nodes)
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
    graph.roles = dict(record.get("roles", {}))
    graph.reading = dict(record["reading"]) if "reading" in record else _reading_of_format_2(graph)
    graph.answers = {node: (now, first) for node, now, first in record.get("answers", ())}
    graph.transforms = tuple(map(_transform, record.get("transforms", ()))) or None
    width = sum(len(transform.names()) for transform in graph.transforms or ())
    if graph.transforms and width != graph.num_features:
        raise ValueError(f"the graph's transforms give {width} of {graph.num_features} features")
    return graph


def _reading_of_format_2(graph: Graph) -> dict[str, Any]:
    """Recover what the reader was told from the account, which alone recorded it."""
    ignored = re.findall(r"^  (.+): ignored, as asked$", graph.account, re.MULTILINE)
    unknown = re.findall(r"^  The labels (.+) mean unknown\b", graph.account, re.MULTILINE)
    quoted = re.compile(r"(?:^|, )'([^']*)'").findall
    reading = {
        "ignore": [name for line in ignored for name in quoted(line) or [line]],
        "unknown": quoted(unknown[0]) if unknown else None,
        "count_repeats": graph.weights is not None and "weight" not in graph.roles,
    }
    return reading if graph.roles else {}


def _transform_record(transform: Any) -> dict[str, Any]:
    kind = next(name for name, made_by in KINDS.items() if made_by is type(transform))
    return {"kind": kind} | {each.name: getattr(transform, each.name) for each in fields(transform)}


def _transform(record: dict[str, Any]) -> Transform:
    learnt = {name: tuple(v) if isinstance(v, list) else v for name, v in record.items()}
    if (kind := learnt.pop("kind")) not in KINDS:
        raise ValueError(f"the graph has a transform of the unknown kind {kind!r}")
    if len({len(learnt[name]) for name in ("unit", "centre", "spread") if name in learnt}) > 1:
        raise ValueError(f"the scales of the column {learnt['column']!r} differ in length")
    return KINDS[kind](**learnt)


def listed(index: pd.Index | None) -> list[Any] | None:
    """Return names as values that a saved fit can hold. Others, such as dates, become text."""
    return None if index is None else [_plain(name) for name in index.tolist()]


def _plain(name: Any) -> Any:
    if isinstance(name, tuple):
        return tuple(map(_plain, name))
    if isinstance(name, np.number | np.bool_):
        return name.item()
    return name if isinstance(name, int | float | None) else str(name)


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
