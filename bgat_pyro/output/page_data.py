"""The nodes, edges and lists that the report's script shows, within a bounded size."""

from __future__ import annotations

import base64
import zlib
from typing import Any

import numpy as np
import pandas as pd

from bgat_pyro.explanation import contested
from bgat_pyro.graph import Graph, rows_of
from bgat_pyro.output import reasons
from bgat_pyro.output.drawing import colours, layout
from bgat_pyro.output.results import DOUBTED, Results

MOST_NODES, MOST_EDGES, MOST_DRAWN_EDGES, MOST_ROWS = 100_000, 300_000, 30_000, 20_000
# Fractions are stored as whole numbers of these parts. Attention is only shown in percent.
_FINE, _COARSE = 10_000, 100
_ENDS = ("id", "source", "target")
_CLASSES = ("label", "given_label", "alternative", "earlier_label")


def page_data(results: Results) -> dict[str, Any]:
    """Return the page's JSON. Its nodes are numbered by their place in the page."""
    graph = results.fit.graph
    lists = {name: _by_rows(frame.head(MOST_ROWS), graph) for name, frame in results.lists.items()}
    urgent = _by_urgency(graph, lists)[:MOST_NODES]
    rows = np.sort(urgent)
    place = np.full(graph.num_nodes + 1, -1)  # The last entry keeps -1 as -1.
    place[rows] = np.arange(len(rows))
    nodes = _nodes(results, rows)
    edges = _edges(results, place)
    shown = Graph(edges["ends"], ids=range(len(rows)))
    nodes["x"], nodes["y"] = layout(shown, nodes["label"]).T
    data = {
        "ids": [str(name) for name in graph.ids[rows].tolist()],
        "names": None if graph.names is None else graph.names[rows].tolist(),
        "classes": [str(name) for name in graph.classes],
        "colours": colours(graph.num_classes),
        "directed": graph.directed,
        "judgesEdges": results.doubted is not None,
        "doubtedFrom": DOUBTED,
        "drawnEdges": MOST_DRAWN_EDGES,
        "nodes": {name: _packed(values) for name, values in nodes.items()},
        "edges": {
            name: _packed(values, _COARSE if name == "attention" else _FINE)
            for name, values in edges.items()
        },
        "reasons": None if results.experts is None else _reasons(results, rows, place, urgent),
        "lists": {name: _list(frame, place) for name, frame in lists.items()},
    }
    return data | {"stamp": zlib.crc32(nodes["confidence"].tobytes())}


def _packed(values: np.ndarray, parts: int = _FINE) -> dict[str, Any]:
    """Return an array as base64 of the narrowest integers that hold it. NaN becomes -1."""
    if values.dtype.kind == "f":
        values = np.rint(np.nan_to_num(values, nan=-1) * parts).astype(np.int64)
    else:
        parts = 1
    width = next(each for each in (1, 2, 4) if abs(values).max(initial=0) < 2 ** (8 * each - 1))
    text = base64.b64encode(values.astype(f"<i{width}").tobytes()).decode()
    return {"base64": text, "width": width, "parts": parts}


def _by_rows(frame: pd.DataFrame, graph: Graph) -> pd.DataFrame:
    """Replace ids by rows, and classes by their codes. An earlier fit's class may have none."""
    frame = frame.drop(columns=["name", "source_name", "target_name"], errors="ignore")
    ends = {name: rows_of(graph.ids, frame[name].tolist()) for name in _ENDS if name in frame}
    codes = {name: graph.classes.get_indexer(frame[name]) for name in _CLASSES if name in frame}
    return frame.assign(**ends, **codes)


def _by_urgency(graph: Graph, lists: dict[str, pd.DataFrame]) -> np.ndarray:
    """Order all rows: those that head a list, their neighbours, and the rest at random."""
    columns = [
        frame[name].to_numpy() for frame in lists.values() for name in _ENDS if name in frame
    ]
    ranks = np.concatenate([np.arange(len(column)) for column in columns])
    listed = np.concatenate(columns)[np.argsort(ranks, kind="stable")]
    generator = np.random.default_rng(0)
    near = generator.permutation(graph.edges[np.isin(graph.edges, listed).any(axis=1)].ravel())
    return pd.unique(np.concatenate([listed, near, generator.permutation(graph.num_nodes)]))


def _nodes(results: Results, rows: np.ndarray) -> dict[str, np.ndarray]:
    graph, pair = results.fit.graph, contested(results.fit, rows)
    chances = results.fit.state.probabilities[rows[:, None], pair]
    pair[results.predictions["label"].isna().to_numpy()[rows]] = -1
    doubts = _by_rows(results.lists["doubted_labels"], graph).set_index("id").reindex(rows)
    return {
        "label": pair[:, 0],
        "confidence": np.where(pair[:, 0] >= 0, chances[:, 0], np.nan),
        "second": pair[:, 1],
        "secondChance": chances[:, 1],
        "given": graph.labels[rows],
        "doubt": doubts["doubt"].to_numpy(float),
        "alternative": doubts["alternative"].fillna(-1).to_numpy(int),
        "degree": np.bincount(graph.edges.ravel(), minlength=graph.num_nodes)[rows],
    }


def _edges(results: Results, place: np.ndarray) -> dict[str, np.ndarray]:
    """Return the page's edges, those to be drawn first: doubted ones, then others at random."""
    fit, generator = results.fit, np.random.default_rng(0)
    ends, attention = place[fit.graph.edges], reasons.edge_attention(fit)
    kept = np.flatnonzero(ends.min(axis=1, initial=0) >= 0)
    if len(kept) > MOST_EDGES:
        worth = generator.random((len(kept), 2)) if attention is None else attention[kept]
        kept = kept[_first_of_each_node(ends[kept], worth)]
    kept = generator.permutation(kept)
    if results.doubted is not None:
        early = results.doubted[kept] & (results.doubted[kept].cumsum() <= MOST_DRAWN_EDGES // 2)
        kept = np.append(kept[early], kept[~early])
    edges = {"ends": ends[kept], "real": fit.state.edges.p_real[kept].astype(float)}
    return edges if attention is None else edges | {"attention": attention[kept]}


def _first_of_each_node(ends: np.ndarray, worth: np.ndarray) -> np.ndarray:
    """Choose `MOST_EDGES` edges: every node's worthiest, then its next, and so on."""
    order = np.argsort(2.0 * ends.ravel() - worth.ravel())
    owners, ranks = ends.ravel()[order], np.empty(ends.size, np.int64)
    ranks[order] = np.arange(len(order)) - np.searchsorted(owners, owners)
    return np.argsort(ranks.reshape(-1, 2).min(axis=1), kind="stable")[:MOST_EDGES]


def _reasons(
    results: Results, rows: np.ndarray, place: np.ndarray, urgent: np.ndarray
) -> dict[str, Any]:
    names, experts, effects = reasons.strongest_experts(results.fit, rows)
    phrases, columns = reasons.telling_columns(results.fit, rows)
    return {
        "expertNames": names,
        "experts": _packed(experts),
        "effects": _packed(effects, _COARSE),
        "labels": _packed(place[reasons.pulling_labels(results.fit, rows, place[urgent])]),
        "phrases": phrases,
        "columns": _packed(columns),
    }


def _list(frame: pd.DataFrame, place: np.ndarray) -> dict[str, Any]:
    ends = {name: place[frame[name].to_numpy()] for name in _ENDS if name in frame}
    listed = frame.assign(**ends)[np.all([each >= 0 for each in ends.values()], axis=0)]
    return {str(name): _packed(column.to_numpy()) for name, column in listed.items()}
