"""The nodes, edges and lists that the report's script shows, within a bounded size."""

from __future__ import annotations

import base64
import zlib
from typing import Any

import numpy as np
import pandas as pd

from bgat_pyro.explanation import contested, expert_terms
from bgat_pyro.graph import Graph, rows_of
from bgat_pyro.output import reasons
from bgat_pyro.output.drawing import colours, layout
from bgat_pyro.output.results import DOUBTED, Results
from bgat_pyro.output.wording import phrase
from bgat_pyro.text import visible

MOST_NODES, MOST_EDGES, MOST_DRAWN_EDGES, MOST_ROWS = 100_000, 300_000, 30_000, 20_000
# Fractions are stored as whole numbers of these parts. The rough ones show only two decimals.
_FINE, _COARSE, _ROUGH = 10_000, 100, ("attention", "effects", "totals")
_TERMS = 6
# A missing edge with less chance than this is no news.
_LEAST_CHANCE = 0.01
_ENDS = ("id", "source", "target")
_CLASSES = ("label", "given_label", "alternative", "earlier_label")
_Arrays = dict[str, np.ndarray]


def worth_showing(lists: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """Cut the lists of doubts down to the labels and edges that are truly in doubt."""
    rules = {
        "doubted_labels": f"doubt > {DOUBTED}",
        "doubted_edges": f"p_real < {DOUBTED}",
        "missing_edges": f"p_missing >= {_LEAST_CHANCE}",
    }
    return lists | {name: lists[name].query(rules[name]) for name in rules if name in lists}


class Selection:
    """The `rows` of a graph that a page holds, and the `place` of each node there, or -1."""

    def __init__(self, graph: Graph, lists: dict[str, pd.DataFrame]) -> None:
        self.graph = graph
        self.lists = {name: _by_rows(frame.head(MOST_ROWS), graph) for name, frame in lists.items()}
        self.urgent = _by_urgency(graph, self.lists)[:MOST_NODES]
        self.rows = np.sort(self.urgent)
        self.place = np.full(graph.num_nodes + 1, -1)  # The last entry keeps -1 as -1.
        self.place[self.rows] = np.arange(len(self.rows))

    def data(self, nodes: _Arrays, edges: _Arrays) -> dict[str, Any]:
        """Return the page's JSON, with values for each of its `nodes`, and for all the `edges`."""
        graph, rows = self.graph, self.rows
        edges = edges | {"ends": self.place[graph.edges]}
        kept = _kept_edges(edges)
        trusted = Graph(edges["ends"][kept[~edges["doubted"][kept]]], ids=range(len(rows)))
        x, y = layout(trusted, nodes.get("label")).T
        degree = np.bincount(graph.edges.ravel(), minlength=graph.num_nodes)[rows]
        return {
            "ids": [visible(name) for name in graph.ids[rows].tolist()],
            "names": None if graph.names is None else list(map(visible, graph.names[rows])),
            "directed": graph.directed,
            "judgesEdges": True,
            "drawnEdges": MOST_DRAWN_EDGES,
            "nodes": _packed(nodes | {"x": x, "y": y, "degree": degree}),
            "edges": _packed({name: values[kept] for name, values in edges.items()}),
            "lists": {name: _packed(self._list(frame)) for name, frame in self.lists.items()},
            "stamp": zlib.crc32(x.tobytes() + edges["real"].tobytes()),
        }

    def _list(self, frame: pd.DataFrame) -> _Arrays:
        ends = {name: self.place[frame[name].to_numpy()] for name in _ENDS if name in frame}
        listed = frame.assign(**ends)[np.all([each >= 0 for each in ends.values()], axis=0)]
        return {str(name): column.to_numpy() for name, column in listed.items()}


def of_labels(results: Results, lists: dict[str, pd.DataFrame]) -> dict[str, Any]:
    """Return the JSON of a fit's page, which shows these `lists`."""
    fit, shown = results.fit, Selection(results.fit.graph, lists)
    doubted = np.zeros(fit.graph.num_edges, bool) if results.doubted is None else results.doubted
    edges = {"real": fit.state.edges.p_real, "doubted": doubted}
    if (attention := reasons.edge_attention(fit)) is not None:
        edges["attention"] = attention
    return shown.data(_labels(results, lists["doubted_labels"], shown.rows), edges) | {
        "classes": [visible(name) for name in fit.graph.classes],
        "colours": colours(fit.graph.num_classes),
        "judgesEdges": results.doubted is not None,
        "reasons": None if results.experts is None else _reasons(results, shown),
    }


def _packed(arrays: _Arrays) -> dict[str, Any]:
    """Return each array as base64 of the narrowest integers that hold it. NaN becomes -1."""
    packed = {}
    for name, values in arrays.items():
        parts = 1 if values.dtype.kind != "f" else _COARSE if name in _ROUGH else _FINE
        values = np.rint(np.nan_to_num(values.astype(float), nan=-1) * parts)
        width = next(each for each in (1, 2, 4) if abs(values).max(initial=0) < 2 ** (8 * each - 1))
        text = base64.b64encode(values.astype(f"<i{width}").tobytes()).decode()
        packed[name] = {"base64": text, "width": width, "parts": parts}
    return packed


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


def _labels(results: Results, doubts: pd.DataFrame, rows: np.ndarray) -> _Arrays:
    graph, (label, second) = results.fit.graph, contested(results.fit, rows).T
    doubts = _by_rows(doubts, graph).set_index("id").reindex(rows)
    # Where a label is doubted, the runner-up is the class that the doubt speaks for.
    likelier = doubts["alternative"].fillna(-1).to_numpy(int)
    runner_up = np.where((likelier >= 0) & (likelier != label), likelier, second)
    chances, classified = results.fit.probabilities, results.predictions["label"].notna().to_numpy()
    return {
        "label": np.where(classified[rows], label, -1),
        "confidence": chances[rows, label],
        "second": np.where(classified[rows], runner_up, -1),
        "secondChance": chances[rows, runner_up],
        "hasTerms": runner_up == second,
        "given": graph.labels[rows],
        "doubt": doubts["doubt"].to_numpy(float),
    }


def _kept_edges(edges: _Arrays) -> np.ndarray:
    """Return the page's edges, those to be drawn first: doubted ones, then others at random."""
    ends, generator = edges["ends"], np.random.default_rng(0)
    kept = np.flatnonzero(ends.min(axis=1, initial=0) >= 0)
    if len(kept) > MOST_EDGES:
        worth = edges["attention"] if "attention" in edges else generator.random(ends.shape)
        kept = kept[_first_of_each_node(ends[kept], worth[kept])]
    kept = generator.permutation(kept)
    early = edges["doubted"][kept] & (edges["doubted"][kept].cumsum() <= MOST_DRAWN_EDGES // 2)
    return np.append(kept[early], kept[~early])


def _first_of_each_node(ends: np.ndarray, worth: np.ndarray) -> np.ndarray:
    """Choose `MOST_EDGES` edges: every node's worthiest, then its next, and so on."""
    order = np.argsort(2.0 * ends.ravel() - worth.ravel())
    owners, ranks = ends.ravel()[order], np.empty(ends.size, np.int64)
    ranks[order] = np.arange(len(order)) - np.searchsorted(owners, owners)
    return np.argsort(ranks.reshape(-1, 2).min(axis=1), kind="stable")[:MOST_EDGES]


def _reasons(results: Results, shown: Selection) -> dict[str, Any]:
    fit, rows, place = results.fit, shown.rows, shown.place
    terms, (phrases, columns) = expert_terms(fit, rows), reasons.telling_columns(fit, rows)
    largest = np.argsort(-abs(terms.to_numpy()), axis=1)[:, :_TERMS]
    arrays = {
        "terms": largest,
        "effects": np.take_along_axis(terms.to_numpy(), largest, axis=1),
        "totals": terms.to_numpy().sum(axis=1),
        "labels": place[reasons.pulling_labels(fit, rows, place[shown.urgent])],
        "columns": columns,
    }
    names = [visible(phrase(name)) for name in terms.columns]
    return _packed(arrays) | {"termNames": names, "phrases": phrases}
