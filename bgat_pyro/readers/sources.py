"""Opening the user's sources, whatever their format, as an edge table and node tables."""

import json
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from bgat_pyro.limits import LIMITS, check_limit
from bgat_pyro.readers import layouts, nodes, text_graphs
from bgat_pyro.readers.columns import as_text, conventional_id
from bgat_pyro.readers.ends import find_ends
from bgat_pyro.readers.files import check_size, extension, read_text
from bgat_pyro.readers.headers import Draft, settle_edges, settle_nodes
from bgat_pyro.readers.matrices import read_market
from bgat_pyro.readers.networks import Network, network_tables
from bgat_pyro.readers.options import Account, Choice, Options, Table
from bgat_pyro.readers.tables import Source, read_table
from bgat_pyro.readers.xml_graphs import read_xml

_XML = {".graphml": "GraphML", ".gexf": "GEXF", ".xml": "GraphML or GEXF"}
_TEXT: dict[str, tuple[str, Callable[[str], Network]]] = {
    ".gml": ("GML", text_graphs.read_gml),
    ".net": ("Pajek", text_graphs.read_pajek),
    ".paj": ("Pajek", text_graphs.read_pajek),
    ".json": ("node-link JSON", text_graphs.read_node_link),
    ".cyjs": ("node-link JSON", text_graphs.read_node_link),
    ".sif": ("SIF", text_graphs.read_sif),
    ".nt": ("N-Triples", text_graphs.read_triples),
}


@dataclass
class NodeTable:
    """A table of nodes and the name of its id column. `coded` text has no meaning to embed."""

    table: Table
    key: str
    coded: bool = False


@dataclass
class _EdgeSource:
    """Edges that are opened, and can be finished once the node table's ids are known."""

    mentioned: set[str]
    finish: Callable[[Collection[str]], tuple[Table, Table | None]]


def open_tables(
    edges: Source, given: Source | None, label: Choice, options: Options, account: Account
) -> tuple[Table, list[NodeTable]]:
    """Return the edge table and the node tables, the user's own first."""
    edges, given = _with_companion(edges, given)
    source = _open_edges(edges, options, account)
    mentioned = source.mentioned - {""}
    tables = [] if given is None else _open_nodes(given, mentioned, label, options, account)
    listed = set(as_text(tables[0].table.frame[tables[0].key]).tolist()) if tables else set()
    edge_table, attributes = source.finish(listed)
    return edge_table, tables + ([NodeTable(attributes, "id")] if attributes else [])


def _path(source: Source | None) -> Path | None:
    return None if source is None or isinstance(source, pd.DataFrame) else Path(source).expanduser()


def _beside(path: Path, old: str, new: str) -> Path | None:
    other = path.with_name(path.name.replace(old, new))
    return other if other != path and other.is_file() else None


def _with_companion(edges: Source, given: Source | None) -> tuple[Source, Source | None]:
    """Find the other half of a data set of LINQS or OGB."""
    path = _path(edges)
    if path and extension(path) == ".content":
        return path.with_name(path.name.replace(".content", ".cites")), path
    if path and given is None and extension(path) == ".cites":
        return edges, _beside(path, ".cites", ".content")
    if path and given is None and path.name.startswith("edge.csv"):
        return edges, _beside(path, "edge.csv", "node-label.csv")
    return edges, given


def _open_edges(edges: Source, options: Options, account: Account) -> _EdgeSource:
    path = _path(edges)
    if path and extension(path) in (*_XML, *_TEXT):
        network = _read_network(path, options.encoding)
        return _EdgeSource(
            network.mentioned(),
            lambda listed: network_tables(network, path.name, listed, options.ignore, account),
        )
    if path and extension(path) == ".mtx":
        matrix = read_market(path)
        size = matrix.shape[0]
        return _EdgeSource(
            set(map(str, range(size + 1))),
            lambda listed: (
                layouts.matrix_table(matrix, layouts.numbered_ids(size, listed, 1), path.name),
                None,
            ),
        )
    draft = read_table(edges, "edge", None, options, account)
    if 2 * len(draft.table.frame) > LIMITS["nodes"]:  # Counted before ids become Python strings.
        ends = draft.table.frame[list(find_ends(draft.table, options))].iloc[1:]
        check_limit(
            "nodes", pd.concat([ends[end] for end in ends]).nunique(), draft.table.name, True
        )
    _share_strings(draft.table)
    trial = layouts.as_edge_list(draft, (), options, Account())

    def finish(listed: Collection[str]) -> tuple[Table, None]:
        listing = draft if trial is draft else layouts.as_edge_list(draft, listed, options, account)
        return settle_edges(listing, listed, account), None

    return _EdgeSource(_mentioned(trial, options), finish)


def _share_strings(table: Table) -> None:
    """Make each id one Python string, however often it is listed, so that it is hashed once."""
    for name in table.frame.columns[: layouts.WIDEST_BARE_LIST]:
        if isinstance(table.frame[name].dtype, pd.ArrowDtype) and table.separator:
            codes, values = table.frame[name].factorize()
            table.frame[name] = pd.Series(values.to_numpy(object)[codes], table.frame.index, object)


def _mentioned(draft: Draft, options: Options) -> set[str]:
    frame = draft.table.frame
    names = (
        find_ends(draft.table, options)
        if draft.settled
        else frame.columns[: layouts.WIDEST_BARE_LIST]
    )
    return set(draft.table.nodes).union(*(as_text(frame[name]).tolist() for name in names))


def _read_network(path: Path, encoding: str) -> Network:
    check_size(path)
    kind = extension(path)
    text = "" if kind in _XML else read_text(path, encoding)
    try:
        return read_xml(path) if kind in _XML else _TEXT[kind][1](text)
    except (SyntaxError, LookupError, ValueError, RecursionError) as error:
        name = _XML.get(kind) or _TEXT[kind][0]
        raise ValueError(f"{path} cannot be read as {name}: {error}") from None


def _open_nodes(
    source: Source, mentioned: set[str], label: Choice, options: Options, account: Account
) -> list[NodeTable]:
    draft, path = read_table(source, "node", label, options, account), _path(source)
    from_ogb = path is not None and path.name.startswith("node-label.csv")
    if from_ogb or options.id is None and layouts.lacks_ids(draft.table, mentioned):
        numbered = {name for name in mentioned if name.isdecimal()}
        tables = [layouts.number_rows(draft, numbered, account).table]
        if path and from_ogb and (features := _beside(path, "node-label", "node-feat")):
            draft = read_table(features, "node", None, Options(node_header=False), account)
            tables.append(layouts.number_rows(draft, numbered, account).table)
            tables[0].frame = tables[0].frame.rename(columns={"column 1": "label"})
            tables[1].frame.columns = tables[1].frame.columns.str.replace("column", "feature")
        return [NodeTable(table, "id") for table in tables]
    table = settle_nodes(draft, mentioned, account)
    key = nodes.id_column(table, options.id, mentioned)
    if isinstance(source, pd.DataFrame) and source.index.dtype.kind in "iu":
        named = options.id is not None or conventional_id(list(table.frame)) is not None
        key = key if named else nodes.prefer_index(table, key, source.index, mentioned)
    nodes.drop_total(table, key, mentioned, account)
    return [NodeTable(table, key)]


def open_tokens(path: Path, encoding: str) -> NodeTable:
    """Read JSON that maps each id to a list, as a table with the text column "tokens"."""
    check_size(path)
    try:
        lists = json.loads(read_text(path, encoding))
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"{path} is not JSON: {error}") from None
    if not isinstance(lists, dict) or not all(isinstance(each, list) for each in lists.values()):
        raise ValueError(f'{path} must map each id to a list, as in {{"7": [12, 40]}}')
    # The letter keeps lists of equal length from being read as vectors of measurements.
    text = ["; ".join("t" + re.sub(r"\W", "_", str(x)) for x in each) for each in lists.values()]
    frame = pd.DataFrame({"id": list(lists), "tokens": text}, range(1, len(text) + 1), dtype=object)
    return NodeTable(Table(path.name, frame), "id", coded=True)
