"""From the edge table and the node tables to a `Graph`."""

import re
from typing import Any

import numpy as np
import pandas as pd

from bgat_pyro.graph import Graph
from bgat_pyro.readers import columns, ids
from bgat_pyro.readers.edges import Edges, read_edges
from bgat_pyro.readers.embedding import model_name
from bgat_pyro.readers.features import Encoded, Encoder
from bgat_pyro.readers.labels import natural_order
from bgat_pyro.readers.node_columns import NodeColumns
from bgat_pyro.readers.options import Account, Choice, Options, Table, count, some
from bgat_pyro.readers.sources import NodeTable
from bgat_pyro.readers.transforms import Meaning, join_blocks


def assemble(
    edge_table: Table,
    node_tables: list[NodeTable],
    label: Choice,
    options: Options,
    account: Account,
) -> Graph:
    """Join the tables by id, and encode their columns."""
    edges = read_edges(edge_table, options, account)
    _check_named(options, [*(each.table for each in node_tables), edge_table])
    whole_ids = edge_table.typed and edges.whole_ids
    if node_tables and not (first := node_tables[0]).coded:
        whole_ids = first.table.typed and first.table.frame[first.key].dtype.kind in "iu"
    joined = NodeColumns(node_tables, label, options, account)
    listing = node_tables[0].table.name if node_tables else ""
    nodes, pairs = ids.number_nodes(edges.ends, edge_table, joined.listed, listing, account)
    labels = joined.labels(nodes)
    classes = pd.Index(sorted(set(labels) - {""}, key=natural_order), dtype=object)
    cells, encoded = _encode(joined, nodes, labels, options, account)
    blocks = [(each.block, rows) for each, rows in encoded]
    arcs = _arcs(edges, pairs, edge_table.name, options, account)
    graph = Graph(
        **arcs,
        features=join_blocks(blocks, len(nodes)) if blocks else None,
        labels=classes.get_indexer(pd.Index(labels, dtype=object)),
        ids=_restore(nodes, whole_ids),
        classes=_restore(classes, joined.whole_classes),
        node_types=joined.node_types(nodes, arcs["edges"]),
        names=joined.names(nodes),
    )
    graph.cells = cells
    graph.roles = {role: name for role, (_, name) in joined.places.items()} | edges.roles
    if encoded:
        graph.transforms = tuple(each.transform for each, _ in encoded)
        names = [name for transform in graph.transforms for name in transform.names()]
        graph.feature_names = pd.Index(names, dtype=object)
    _note_merges(graph, arcs["edges"], edge_table.name, account)
    return graph


def _check_named(options: Options, tables: list[Table]) -> None:
    """Refuse a column to ignore or keep that no table has, since a typing error would use it."""
    shown = [name for table in tables for name in table.frame]
    headers = [*shown, *(name for table in tables for name in table.left_out)]
    for flag, names in (("--ignore", options.ignore), ("--keep", options.keep)):
        for name in names:
            placed = tables[1:] and name.isdecimal() and 0 < int(name) <= tables[0].frame.shape[1]
            if not (placed or name in options.inherited or columns.matches(headers, name)):
                raise ValueError(f"there is no column {name!r} for {flag}, only {some(shown, 20)}")


def _restore(names: pd.Index, whole: bool) -> list[Any]:
    """Give a DataFrame's integers back as integers, so that results join onto it."""
    if whole and all(re.fullmatch(r"0|-?[1-9][0-9]*", name) for name in names):
        return [int(name) for name in names]
    return names.tolist()


def _encode(
    joined: NodeColumns, nodes: pd.Index, labels: np.ndarray, options: Options, account: Account
) -> tuple[dict[str, Any], list[tuple[Encoded, np.ndarray]]]:
    """Return the columns by name, and the encoding of those that serve, with their nodes."""
    cells: dict[str, Any] = {}
    encoded = []
    _, label = joined.places.get("label", (None, ""))
    for source, given in joined.features(nodes):
        encoder = Encoder(options, account, source.table.separator, source.coded)
        encoded += [(each, given[0].rows) for each in encoder.encode(given, labels, label)]
        cells |= {str(column.cells.name): column for column in given}
    embedded = any(type(each.transform) is Meaning for each, _ in encoded)
    if model_name(options.text_model) and not embedded:
        account.warnings.append("No column holds text, so --text-model has nothing to read.")
    return cells, encoded


def _arcs(
    edges: Edges, pairs: np.ndarray, name: str, options: Options, account: Account
) -> dict[str, Any]:
    """Return the arguments of `Graph` that describe the edges. An end of -1 is no node."""
    weights, rows = edges.weights, np.flatnonzero(pairs.min(axis=1) >= 0)
    declared = edges.one_way is not None and bool(edges.one_way.any())
    directed = declared if options.directed is None else options.directed
    if options.count_repeats:
        weights = np.ones(len(pairs)) if weights is None else weights
        pairs = pairs if directed else np.sort(pairs, axis=1)  # A reply counts, and is no mirror.
    both_ways = rows[~edges.one_way[rows]] if directed and edges.one_way is not None else rows[:0]
    if declared and options.directed is None:
        account.notes.append(f"{name} is directed; --no-directed would drop the direction.")
    if len(both_ways):
        account.notes.append(f"{name} has undirected edges, and each runs both ways.")
    pairs, rows = np.vstack([pairs[rows], pairs[both_ways, ::-1]]), np.append(rows, both_ways)
    return {
        "edges": pairs,
        "directed": directed,
        "weights": None if weights is None else weights[rows],
        "edge_types": None if edges.types is None else edges.types[rows],
    }


def _note_merges(graph: Graph, pairs: np.ndarray, name: str, account: Account) -> None:
    if not len(pairs):
        account.warnings.append(f"{name} lists no edges.")
    if loops := int((pairs[:, 0] == pairs[:, 1]).sum()):
        account.notes.append(f"Ignored {count(loops, 'edge')} from a node to itself.")
    if repeats := len(pairs) - loops - graph.num_edges:
        kind = "repeated edge" if graph.directed else "repeated or reversed edge"
        hint = "" if graph.weights is not None else "; --count-repeats would make them weights"
        account.notes.append(f"Merged {count(repeats, kind)}{hint}.")
