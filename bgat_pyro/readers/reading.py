"""`read_graph`: from the user's files to a `Graph`, with an account of what was done."""

import json
import os
import re
import warnings
from collections import Counter
from itertools import groupby
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import scipy.sparse as sp

from bgat_pyro.conversion import ReadWarning
from bgat_pyro.graph import Graph
from bgat_pyro.limits import check_limit
from bgat_pyro.readers import networks
from bgat_pyro.readers import nodes as node_ids
from bgat_pyro.readers.columns import as_text, cell_text, conventional_id, find_column, matches
from bgat_pyro.readers.features import encode_features
from bgat_pyro.readers.files import check_size, extension, text_lines
from bgat_pyro.readers.labels import check_classes, clean_labels, guess_label, natural_order
from bgat_pyro.readers.matrices import read_mat, read_npz
from bgat_pyro.readers.options import Account, Options, Table, count, some
from bgat_pyro.readers.planetoid import read_planetoid
from bgat_pyro.readers.tables import Source, read_table, settle_edges, settle_nodes

Label = str | int | Literal[False] | None


def read_graph(
    edges: Source,
    nodes: Source | None = None,
    label: Label = None,
    *,
    directed: bool = False,
    tokens: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Graph:
    """Read a graph from files or DataFrames, as they are.

    Ids are names, never positions. Every column of `nodes` other than the id and the label
    becomes features. ``graph.account`` says what was read, merged and ignored.

    Parameters
    ----------
    edges
        A table with a row for each edge (CSV, TSV, spaced text, xlsx, Parquet or a DataFrame),
        a GraphML, GEXF or GML file, a LINQS ``.cites`` file, a ``.npz`` or ``.mat`` file, or one
        of Planetoid's ``ind.*`` files. Text may be gzipped.
    nodes
        A table with a row for each node. It also joins onto GraphML, GEXF and GML.
    label
        The column of classes, blank where unknown. It can be left out when only one column could
        be it. ``False`` reads no labels.
    directed
        Whether to keep the edges' direction.
    tokens
        A JSON file that maps each id to a list of feature names or numbers.
    id, source, target : str
        Columns, by name (in any case, with or without a type suffix) or position from 1.
    ignore : list of str
        Columns that must not become features.
    unknown : list of str
        The labels, besides a blank, that mean unknown.
    separator, decimal, encoding : str
        How the text files are written. The first two are detected; the encoding is UTF-8.
    edge_header, node_header : bool
        Whether the table's first row names its columns. Detected by default.
    edge_sheet, node_sheet : str
        The worksheet to read from a workbook.

    Raises
    ------
    ValueError
        If the input is faulty or ambiguous. The message names the place and the remedy.

    Examples
    --------
    >>> edges = pd.DataFrame({"source": ["ann", "bo"], "target": ["bo", "cy"]})
    >>> read_graph(edges, pd.DataFrame({"id": ["ann", "cy"], "team": ["red", "blue"]}))
    Graph(3 nodes, 2 edges, 0 features, 2 labels in 2 classes)
    """
    for source in (edges, nodes):
        if not isinstance(source, str | os.PathLike | pd.DataFrame | None):
            raise TypeError(f"read_graph takes paths and DataFrames, not {type(source).__name__}")
    account = Account()
    try:
        graph = _read_whole(edges, directed)
        if graph is None:
            graph = _read_parts(edges, nodes, label, directed, tokens, Options(**options), account)
        elif nodes is not None or label or tokens:
            raise ValueError(f"{edges} holds its own features and labels, and no ids to join on")
        else:
            account.notes.append("Self-loops are ignored.")
    except ValueError as error:
        if " --" in f" {error}":
            error.add_note("In Python, --a-flag is read_graph's keyword argument a_flag.")
        raise
    graph.account = describe(graph, account)
    for warning in account.warnings:
        warnings.warn(warning, ReadWarning, stacklevel=2)
    return graph


def _read_whole(source: Source, directed: bool) -> Graph | None:
    if isinstance(source, pd.DataFrame):
        return None
    path = Path(source).expanduser()
    path.stat()
    if found := re.fullmatch(r"ind\.(.+)\.(x|y|tx|ty|allx|ally|graph|test\.index)", path.name):
        graph = read_planetoid(path.parent, found[1])
        if directed:
            raise ValueError(f"{path} does not record the direction of its edges")
        return graph
    read = {".npz": read_npz, ".mat": read_mat}.get(path.suffix.lower())
    return None if read is None else read(path, directed)


def _read_tables(
    edges: Source,
    nodes: Source | None,
    label: Label,
    directed: bool,
    options: Options,
    account: Account,
) -> tuple[Table, list[tuple[Table, str]]]:
    """Return the edge table, and each node table with the name of its id column."""
    path = None if isinstance(edges, pd.DataFrame) else Path(edges).expanduser()
    if path and extension(path) == ".content":
        edges, nodes = path.with_name(path.name.replace(".content", ".cites")), path
    elif path and extension(path) == ".cites" and nodes is None:
        content = path.with_name(path.name.replace(".cites", ".content"))
        nodes = content if content.is_file() else None

    network = None
    if path and extension(path) in networks.EXTENSIONS:
        network = networks.parse_network(path, options.encoding)
        mentioned = {
            cell_text(name)
            for node, data in network.nodes(data=True)
            for name in (node, data.get("label"), data.get("name"))
        }
    else:
        draft = read_table(edges, "edge", label, options, account)
        frame = draft.table.frame
        if draft.settled:
            frame = node_ids.edge_ends(draft.table, options, Account())
        mentioned = {cell for name in frame.columns[:3] for cell in as_text(frame[name]).unique()}
    mentioned.discard("")

    tables, listed = [], set()
    if nodes is not None:
        table = settle_nodes(read_table(nodes, "node", label, options, account), mentioned, account)
        key = node_ids.id_column(table, options.id, mentioned)
        if isinstance(nodes, pd.DataFrame) and nodes.index.dtype.kind in "iu":
            named = options.id is not None or conventional_id(list(table.frame)) is not None
            key = key if named else node_ids.prefer_index(table, key, nodes.index, mentioned)
        node_ids.drop_total(table, key, mentioned, account)
        tables, listed = [(table, key)], set(as_text(table.frame[key]))
    if path is None or network is None:
        return settle_edges(draft, listed, account), tables
    edge_table, attributes = networks.network_tables(network, path, listed, directed, account)
    return edge_table, [*tables, (attributes, "id")]


def _read_tokens(path: Path, encoding: str) -> Table:
    check_size(path)
    try:
        lists = json.loads("".join(text_lines(path, encoding)))
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"{path} is not JSON: {error}") from None
    if not isinstance(lists, dict) or not all(isinstance(each, list) for each in lists.values()):
        raise ValueError(f'{path} must map each id to a list, as in {{"7": [12, 40]}}')
    # The letter keeps lists of equal length from being read as vectors of measurements.
    text = ["; ".join("t" + re.sub(r"\W", "_", str(x)) for x in each) for each in lists.values()]
    rows = range(1, len(text) + 1)
    return Table(path.name, pd.DataFrame({"id": list(lists), path.name: text}, rows, dtype=object))


def _named(tables: list[Table], wanted: Any, flag: str) -> tuple[Table, str]:
    if not tables:
        raise ValueError(f"{flag} names a column of the node table, which --nodes must give")
    table = next((t for t in tables if matches(t.frame.columns.tolist(), wanted)), tables[0])
    return table, find_column(table, wanted, flag)


def _read_parts(
    edges: Source,
    nodes: Source | None,
    label: Label,
    directed: bool,
    tokens: str | os.PathLike[str] | None,
    options: Options,
    account: Account,
) -> Graph:
    edge_table, keyed = _read_tables(edges, nodes, label, directed, options, account)
    typed_ends = node_ids.edge_ends(edge_table, options, account)
    filled = node_ids.filled_rows(typed_ends)
    ends = [
        node_ids.read_ids(typed_ends[name], edge_table.name, filled)[filled] for name in typed_ends
    ]
    typed_ids = keyed[0][0].frame[keyed[0][1]] if keyed else typed_ends.iloc[:, 0]

    tables = [table for table, _ in keyed]
    chosen = None if label is None or label is False else _named(tables, label, "--label")
    ignored = [_named(tables, name, "--ignore") for name in options.ignore]
    row_ids = []
    for table, key in keyed:
        if chosen and chosen[0] is table and chosen[1] == key:
            raise ValueError(f"{key!r} holds the ids of {table.name}, so it cannot be the --label")
        filled = node_ids.filled_rows(table.frame)
        row_ids.append(node_ids.read_ids(table.frame[key], table.name, filled)[filled])
        unused = {name for owner, name in ignored if owner is table} - {key, chosen and chosen[1]}
        account.columns += [(key, "ids"), *((name, "ignored, as asked") for name in sorted(unused))]
        table.frame = table.frame[filled].drop(columns=[key, *unused])
    if label is None:
        chosen = guess_label(tables[:1]) or guess_label(tables[1:])
    if tokens is not None:
        tables.append(_read_tokens(Path(tokens).expanduser(), options.encoding))
        row_ids.append(tables[-1].frame.pop("id"))

    whole_classes = False
    if chosen:
        owner, column = chosen
        whole_classes = isinstance(nodes, pd.DataFrame) and owner.frame[column].dtype.kind in "iuf"
        owner.frame = owner.frame.copy()
        owner.frame[column] = clean_labels(owner.frame[column], options.unknown, account)
        account.columns.append((column, "labels"))
    row_ids = [node_ids.merge_repeats(*each, account) for each in zip(tables, row_ids, strict=True)]
    ids = _all_ids(tables, row_ids, ends, edge_table.name, account)
    rows = [ids.get_indexer(pd.Index(each, dtype=object)) for each in row_ids]

    labels = np.full(len(ids), "", object)
    for table, at in zip(tables, rows, strict=True):
        if chosen and table is chosen[0]:
            check_classes(table.frame[chosen[1]], len(ids), table.name)
            labels[at] = table.frame.pop(chosen[1]).to_numpy()
        elif chosen and (stale := matches(table.frame.columns.tolist(), chosen[1])):
            account.columns.append((stale[0], f"ignored: {chosen[0].name} has the labels"))
            table.frame = table.frame.drop(columns=stale[0])
    blocks = []
    for table, at in zip(tables, rows, strict=True):
        given = pd.Series(labels[at], dtype=object)
        if encoded := encode_features(table, given, options.decimal, account):
            block = sp.hstack(encoded, format="csc")
            shape = (len(ids), block.shape[1])
            blocks.append(sp.csc_array((block.data, at[block.indices], block.indptr), shape))

    classes = pd.Index(sorted(set(labels) - {""}, key=natural_order), dtype=object)
    pairs = np.column_stack([ids.get_indexer(pd.Index(end, dtype=object)) for end in ends])
    whole_ids = isinstance(edges if nodes is None else nodes, pd.DataFrame)
    graph = Graph(
        pairs,
        sp.hstack(blocks, format="csc").tocsr() if blocks else None,
        classes.get_indexer(pd.Index(labels, dtype=object)),
        ids=_restore(ids, whole_ids and typed_ids.dtype.kind in "iu"),
        classes=_restore(classes, whole_classes),
        directed=directed,
    )
    if not len(pairs):
        account.warnings.append(f"{edge_table.name} lists no edges.")
    loops = int((pairs[:, 0] == pairs[:, 1]).sum())
    if loops:
        account.notes.append(f"Ignored {count(loops, 'edge')} from a node to itself.")
    if repeats := len(pairs) - loops - graph.num_edges:
        kind = "repeated edge" if directed else "repeated or reversed edge"
        account.notes.append(f"Merged {count(repeats, kind)}.")
    return graph


def _restore(names: pd.Index, whole: bool) -> list[Any]:
    """Give a DataFrame's integers back as integers, so that results join onto it."""
    if whole and all(re.fullmatch(r"0|-?[1-9][0-9]*", name) for name in names):
        return [int(name) for name in names]
    return names.tolist()


def _all_ids(
    tables: list[Table],
    row_ids: list[pd.Series],
    ends: list[pd.Series],
    name: str,
    account: Account,
) -> pd.Index:
    """List the node table's ids in its order, then the others in an order of their own."""
    linked = {node for end in ends for node in end.unique()}
    listed = pd.Index(row_ids[0] if row_ids else [], dtype=object)
    others = linked.union(*row_ids[1:])
    unlisted = sorted(others.difference(listed), key=natural_order)
    check_limit("nodes", len(listed) + len(unlisted))
    if unlisted and tables:
        if len(unlisted) == len(others):
            raise ValueError(
                f"no id in {name} ({some(unlisted, 3)}) is in {tables[0].name} "
                f"({some(listed, 3) or 'no rows'}); "
                "name the columns with --id, --source and --target"
            )
        node_ids.note_unlisted(unlisted, listed, tables[0].name, account)
    return pd.Index([*listed, *unlisted], dtype=object)


def describe(graph: Graph, account: Account | None = None) -> str:
    """Write the account: sizes, labels per class, each column's use, notes and warnings."""
    account = account or Account()
    edges = count(graph.num_edges, "directed edge" if graph.directed else "edge")
    features = count(graph.num_features, "feature")
    sizes = Counter(graph.labels[graph.labels >= 0].tolist())
    lines = [
        f"Read {count(graph.num_nodes, 'node')}, {edges} and {features}.",
        f"{count(sizes.total(), 'label')} in {count(graph.num_classes, 'class')}"
        + (":" if sizes else "."),
        *(f"  {name}: {sizes[code]:,}" for code, name in enumerate(graph.classes)),
    ]
    if account.columns:
        lines.append("Columns:")
    if len(account.columns) <= 30:
        lines += [f"  {name}: {use}" for name, use in account.columns]
    else:
        by_use = sorted(account.columns, key=lambda column: column[1])
        for use, group in groupby(by_use, key=lambda column: column[1]):
            names = [name for name, _ in group]
            shown = f"{len(names):,} columns, {some(names, 3)}" if names[1:] else names[0]
            lines.append(f"  {shown}: {use}")
    notes = list(account.notes)
    alone = np.flatnonzero(np.bincount(graph.edges.ravel(), minlength=graph.num_nodes) == 0)
    if len(alone):
        notes.append(f"Kept {count(len(alone), 'node')} with no edge: {some(graph.ids[alone])}.")
    if notes:
        lines += ["Notes:", *(f"  {note}" for note in notes)]
    return "\n".join(lines + [f"Warning: {warning}" for warning in account.warnings])
