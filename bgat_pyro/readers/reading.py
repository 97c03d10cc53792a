"""`read_graph`: from the user's files to a `Graph`, with an account of what was done."""

import os
import re
import warnings
from pathlib import Path
from typing import Any

import pandas as pd

from bgat_pyro.graph import Graph
from bgat_pyro.graph.parts import ReadWarning
from bgat_pyro.readers.account import account_text
from bgat_pyro.readers.assembly import assemble
from bgat_pyro.readers.matrices import read_mat, read_npz
from bgat_pyro.readers.options import Account, Choice, Options
from bgat_pyro.readers.planetoid import read_planetoid
from bgat_pyro.readers.sources import open_tables, open_tokens
from bgat_pyro.readers.tables import Source


def read_graph(
    edges: Source,
    nodes: Source | None = None,
    label: Choice = None,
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
        A table of edges or a square matrix (CSV, TSV, spaced text, xlsx, Parquet or a DataFrame);
        a GraphML, GEXF, GML, Pajek, node-link JSON, SIF, N-Triples or Matrix Market file; a LINQS
        ``.cites`` file; a ``.npz`` or ``.mat`` file; or one of Planetoid's ``ind.*`` files. Text
        may be gzipped.
    nodes
        A table with a row for each node. It also joins onto a graph file.
    label
        The column of classes, blank where unknown. It can be left out when only one column could
        be it. ``False`` reads no labels.
    directed
        Whether to keep the edges' direction.
    tokens
        A JSON file that maps each id to a list of feature names or numbers.
    id, source, target : str
        Columns, by name (in any case, with or without a type suffix) or position from 1.
    weight, edge_type, node_type, name : str or False
        The columns of edge weights, edge types, kinds of node and display names. By default, those
        with the usual headers. ``False`` reads none.
    count_repeats : bool
        Whether each row of a table without weights adds 1 to its edge's weight.
    text_model : str or True
        A sentence-transformers model, on the hub or in a folder, that reads text columns by
        meaning in place of word counts. ``True`` picks a small English one.
    ignore : list of str
        Columns that must not become features, weights or types.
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
    account, settings = Account(), Options(**options)
    try:
        graph = _read_whole(edges, directed, settings, account)
        if graph is None:
            edge_table, node_tables = open_tables(edges, nodes, label, settings, account)
            if tokens is not None:
                node_tables.append(open_tokens(Path(tokens).expanduser(), settings.encoding))
            graph = assemble(edge_table, node_tables, label, directed, settings, account)
        elif nodes is not None or label or tokens:
            raise ValueError(f"{edges} holds its own features and labels, and no ids to join on")
        else:
            _warn_of_columns(settings, account)
    except ValueError as error:
        error.add_note("In Python, any --a-flag is read_graph's keyword argument a_flag.")
        raise
    graph.account = account_text(graph, account)
    for warning in account.warnings:
        warnings.warn(warning, ReadWarning, stacklevel=2)
    return graph


def _read_whole(source: Source, directed: bool, options: Options, account: Account) -> Graph | None:
    """Read a file that holds features and labels as matrices, or return None for any other."""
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
    return None if read is None else read(path, directed, options, account)


def _warn_of_columns(options: Options, account: Account) -> None:
    for name in ("weight", "edge_type", "node_type", "name", "text_model", "count_repeats"):
        if getattr(options, name):
            flag = "--" + name.replace("_", "-")
            account.warnings.append(f"The file holds matrices, not columns, so {flag} is not used.")
