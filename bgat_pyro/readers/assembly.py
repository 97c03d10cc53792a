"""From the edge table and the node tables to a `Graph`."""

import re
from typing import Any

import numpy as np
import pandas as pd

from bgat_pyro.graph import Graph
from bgat_pyro.readers import nodes
from bgat_pyro.readers.edges import Edges, read_edges
from bgat_pyro.readers.embedding import model_name
from bgat_pyro.readers.features import Encoded, Encoder
from bgat_pyro.readers.labels import natural_order
from bgat_pyro.readers.node_columns import NodeColumns
from bgat_pyro.readers.options import Account, Choice, Options, Table, count
from bgat_pyro.readers.sources import NodeTable
from bgat_pyro.readers.transforms import Meaning, join_blocks


def assemble(
    edge_table: Table,
    node_tables: list[NodeTable],
    label: Choice,
    directed: bool,
    options: Options,
    account: Account,
) -> Graph:
    """Join the tables by id, and encode their columns."""
    edges = read_edges(edge_table, options, account)
    whole_ids = _has_whole_ids(edges, edge_table, node_tables)
    joined = NodeColumns(node_tables, options, account)
    joined.prepare(label, edge_table.frame.columns.tolist())
    ids, pairs = _number_nodes(edges, edge_table, joined, account)
    joined.join(ids)
    labels = joined.labels()
    classes = pd.Index(sorted(set(labels) - {""}, key=natural_order), dtype=object)
    cells, encoded = _encode(joined, labels, options, account)
    whole_classes = joined.whole_classes and joined.label is not None and joined.label.table.typed
    graph = Graph(
        **_arcs(edges, pairs, edge_table.name, directed, options, account),
        features=join_blocks([(e.block, rows) for e, rows in encoded], len(ids))
        if encoded
        else None,
        labels=classes.get_indexer(pd.Index(labels, dtype=object)),
        ids=_restore(ids, whole_ids),
        classes=_restore(classes, whole_classes),
        directed=directed,
        node_types=joined.node_types(pairs),
        names=joined.names(),
    )
    graph.cells, graph.roles = cells, joined.roles | edges.roles
    if encoded:
        graph.transforms = tuple(each.transform for each, _ in encoded)
        names = [name for transform in graph.transforms for name in transform.names()]
        graph.feature_names = pd.Index(names, dtype=object)
    _note_merges(graph, edges, pairs, edge_table.name, account)
    return graph


def _has_whole_ids(edges: Edges, edge_table: Table, node_tables: list[NodeTable]) -> bool:
    for first in node_tables[:1]:
        if not first.coded:
            return first.table.typed and first.table.frame[first.key].dtype.kind in "iu"
    return edge_table.typed and edges.whole_ids


def _restore(names: pd.Index, whole: bool) -> list[Any]:
    """Give a DataFrame's integers back as integers, so that results join onto it."""
    if whole and all(re.fullmatch(r"0|-?[1-9][0-9]*", name) for name in names):
        return [int(name) for name in names]
    return names.tolist()


def _number_nodes(
    edges: Edges, edge_table: Table, joined: NodeColumns, account: Account
) -> tuple[pd.Index, np.ndarray]:
    """Return every id, and the edges as positions among them."""
    codes, linked = pd.factorize(np.concatenate([end.to_numpy() for end in edges.ends]))
    names = edge_table.name, joined.sources[0].table.name if joined.sources else ""
    ids = nodes.all_ids(joined.listed, {*linked, *edge_table.nodes}, names, account)
    return ids, ids.get_indexer(pd.Index(linked, dtype=object))[codes].reshape(2, -1).T


def _encode(
    joined: NodeColumns, labels: np.ndarray, options: Options, account: Account
) -> tuple[dict[str, Any], list[tuple[Encoded, np.ndarray]]]:
    """Return the columns by name, and the encoding of those that serve, with their nodes."""
    cells: dict[str, Any] = {}
    encoded = []
    for source, columns in joined.features():
        rows = joined.rows(source.table)
        encoder = Encoder(options, account, source.table.separator, source.coded)
        encoded += [(each, rows) for each in encoder.encode(columns, labels[rows])]
        cells |= {str(column.cells.name): column for column in columns}
    embedded = any(type(each.transform) is Meaning for each, _ in encoded)
    if model_name(options.text_model) and not embedded:
        account.warnings.append("No column holds text, so --text-model has nothing to read.")
    return cells, encoded


def _arcs(
    edges: Edges, pairs: np.ndarray, name: str, directed: bool, options: Options, account: Account
) -> dict[str, Any]:
    """Return the arguments of `Graph` that have a row for each edge."""
    weights, rows = edges.weights, np.arange(len(pairs))
    if options.count_repeats:
        weights = np.ones(len(pairs)) if weights is None else weights
        pairs = pairs if directed else np.sort(pairs, axis=1)  # A reply counts, and is no mirror.
    if edges.one_way is not None and not directed and edges.one_way.any():
        account.notes.append(f"{name} is directed; direction is ignored without --directed.")
    if edges.one_way is not None and directed and not edges.one_way.all():
        which = (
            "has undirected edges, and each"
            if edges.one_way.any()
            else "is undirected, so each edge"
        )
        account.notes.append(f"{name} {which} runs both ways.")
        rows = np.concatenate([rows, rows[~edges.one_way]])
        pairs = np.vstack([pairs, pairs[~edges.one_way, ::-1]])
    return {
        "edges": pairs,
        "weights": None if weights is None else weights[rows],
        "edge_types": None if edges.types is None else edges.types[rows],
    }


def _note_merges(
    graph: Graph, edges: Edges, pairs: np.ndarray, name: str, account: Account
) -> None:
    if not len(pairs):
        account.warnings.append(f"{name} lists no edges.")
    loops = pairs[:, 0] == pairs[:, 1]
    if loops.any():
        account.notes.append(f"Ignored {count(int(loops.sum()), 'edge')} from a node to itself.")
    listed = int((~loops).sum())
    if graph.directed and edges.one_way is not None:
        listed += int((~loops & ~edges.one_way).sum())
    if repeats := listed - graph.num_edges:
        kind = "repeated edge" if graph.directed else "repeated or reversed edge"
        hint = "" if graph.weights is not None else "; --count-repeats would make them weights"
        account.notes.append(f"Merged {count(repeats, kind)}{hint}.")
