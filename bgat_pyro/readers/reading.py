"""`read_graph`: from the user's files to a `Graph`, with an account of what was done."""

import os
import re
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from bgat_pyro.graph import Graph
from bgat_pyro.graph.arrays import kind_of
from bgat_pyro.graph.parts import ReadWarning
from bgat_pyro.readers.account import account_text
from bgat_pyro.readers.assembly import assemble
from bgat_pyro.readers.columns import matches
from bgat_pyro.readers.matrices import read_mat, read_npz
from bgat_pyro.readers.options import REMEMBERED, Account, Choice, Options
from bgat_pyro.readers.planetoid import read_planetoid
from bgat_pyro.readers.sources import open_tables, open_tokens
from bgat_pyro.readers.tables import Source
from bgat_pyro.readers.transforms import Meaning


def read_graph(
    edges: Source,
    nodes: Source | None = None,
    label: Choice = None,
    *,
    directed: bool | None = None,
    tokens: str | os.PathLike[str] | None = None,
    like: Graph | None = None,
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
        Whether to keep the edges' direction. By default, if the file declares one.
    tokens
        A JSON file that maps each id to a list of feature names or numbers.
    like
        A graph that was read earlier, such as ``fit.graph``. Its columns, direction and text model
        are the defaults, and `ignore`, `keep` and `unknown` add to its own.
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
        Columns to leave out, in whichever table holds them.
    keep : list of str
        Columns to use although they are hidden, give the label away, or were ignored by `like`.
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
    for source in (edges,) if nodes is None else (edges, nodes):
        if not isinstance(source, str | os.PathLike | pd.DataFrame):
            raise TypeError(f"edges and nodes must be paths or DataFrames, not {kind_of(source)}")
    if not isinstance(label, str | int | None):
        raise TypeError(f"label must be a column's name, not {kind_of(label)}")
    account, settings = Account(), Options(directed=directed, **options)
    if like is not None:
        label, settings = _as_before(like, label, settings)
    try:
        graph = _read_whole(edges, settings, account)
        if graph is None:
            edge_table, node_tables = open_tables(edges, nodes, label, settings, account)
            if tokens is not None:
                node_tables.append(open_tokens(Path(tokens).expanduser(), settings.encoding))
            graph = assemble(edge_table, node_tables, label, settings, account)
        elif nodes is not None or label or tokens:
            raise ValueError(f"{edges} holds its own features and labels, and no ids to join on")
    except ValueError as error:
        error.add_note("In Python, any --a-flag is read_graph's keyword argument a_flag.")
        raise
    # A column given by its position is remembered by its name.
    ignored = [*account.ignored, *(name for name in settings.ignore if not name.isdecimal())]
    graph.reading = {name: getattr(settings, name) for name in (*REMEMBERED, "count_repeats")}
    graph.reading["ignore"] = sorted(set(ignored))
    graph.account = account_text(graph, account)
    for warning in account.warnings:
        warnings.warn(warning, ReadWarning, stacklevel=2)
    return graph


def _as_before(like: Graph, label: Choice, given: Options) -> tuple[Choice, Options]:
    """Return the label and options that read new files as those of `like` were read."""
    if not isinstance(like, Graph):
        raise TypeError(f"like must be a Graph, such as fit.graph, not {kind_of(like)}")
    models = [each.model for each in like.transforms or () if isinstance(each, Meaning)]
    earlier: dict[str, Any] = {"directed": like.directed, "text_model": next(iter(models), None)}
    if like.reading:
        attributes = ("weight", "edge_type", "node_type")
        earlier |= {role: False for role in attributes if getattr(like, f"{role}s") is None}
        for role, column in like.roles.items():
            dropped = role != "label" and any(matches([column], name) for name in given.ignore)
            earlier[role] = False if dropped else column
    earlier_label = earlier.pop("label", None)
    changes = {name: value for name, value in earlier.items() if getattr(given, name) is None}
    changes["count_repeats"] = given.count_repeats or like.reading.get("count_repeats", False)
    inherited = set(filter(None, [changes.get("name"), earlier_label if label is None else None]))
    for name in REMEMBERED:
        if (old := like.reading.get(name)) is not None:
            old = [each for each in old if not any(matches([each], new) for new in given.keep)]
            changes[name] = [*dict.fromkeys([*old, *(getattr(given, name) or ())])]
            inherited |= set(old)
    return earlier_label if label is None else label, replace(given, inherited=inherited, **changes)


def _read_whole(source: Source, options: Options, account: Account) -> Graph | None:
    """Read a file that holds features and labels as matrices, or return None for any other."""
    if isinstance(source, pd.DataFrame):
        return None
    path = Path(source).expanduser()
    path.stat()
    if found := re.fullmatch(r"ind\.(.+)\.(x|y|tx|ty|allx|ally|graph|test\.index)", path.name):
        if options.directed:
            raise ValueError(f"{path} does not record the direction of its edges")
        return read_planetoid(path.parent, found[1])
    read = {".npz": read_npz, ".mat": read_mat}.get(path.suffix.lower())
    for name in (
        ("ignore", "weight", "edge_type", "node_type", "name", "text_model") if read else ()
    ):
        if getattr(options, name) and not options.inherited:
            flag = "--" + name.replace("_", "-")
            raise ValueError(f"{path} holds matrices, so it has no columns for {flag}")
    return None if read is None else read(path, options, account)
