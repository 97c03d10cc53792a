"""Reading reports from one long table, or from several files of edges that are a layer each."""

import copy
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bgat_pyro.graph import Graph
from bgat_pyro.graph.reports import ENDS, Reports
from bgat_pyro.graph.spelling import positions
from bgat_pyro.readers import columns
from bgat_pyro.readers.edges import read_edges
from bgat_pyro.readers.options import Account, Choice, Options, Table
from bgat_pyro.readers.reading import read_graph
from bgat_pyro.readers.sources import open_tables

ROLES = ("layer", "reporter", "reported")
_OF_EDGES = (
    "source",
    "target",
    "weight",
    "edge_type",
    "count_repeats",
    "edge_header",
    "edge_sheet",
)
_ANSWERS = {"": None} | dict.fromkeys(("1", "1.0", "yes", "y", "true"), 1)
_ANSWERS |= dict.fromkeys(("0", "0.0", "no", "n", "false"), 0)


def holds_reports(path: Path, ignore: Sequence[str] = ()) -> bool:
    """Return whether a text table's header has a column ``reporter`` or ``reported``."""
    if path.suffix.lower() not in (".csv", ".tsv", ".txt") or not path.is_file():
        return False
    with path.open(encoding="utf-8", errors="ignore") as file:
        headers = set(re.findall(r"\w+", file.readline(10_000).replace("\0", "").lower()))
    return bool(headers & {"reporter", "reported"} - {str(name).lower() for name in ignore})


def read_reports(
    paths: Sequence[Path],
    nodes: Path | None = None,
    label: Choice = None,
    *,
    tokens: Path | None = None,
    like: Graph | None = None,
    **keywords: Any,
) -> Graph:
    """Read a graph of reports. The keywords are `read_graph`'s, and a column for each of `ROLES`.

    A column that is called as its role needs no keyword. A file without layers is one layer.
    """
    if like is not None:
        like, earlier = copy.copy(like), dict(like.roles)
        keywords = {r: earlier.pop(r) for r in (*ROLES, "weight") if r in earlier} | keywords
        like.roles = earlier
    wanted = {role: keywords.pop(role, None) for role in ROLES}
    if any(name and not str(name).isdecimal() for name in wanted.values()):
        keywords.setdefault("edge_header", True)
    if len({path.resolve() for path in paths}) < len(paths):
        raise ValueError("a file is given twice, which would count its reports as independent")
    options, frames, ignored = Options(**keywords), [], set()
    stems_differ = len({path.stem for path in paths}) == len(paths)
    for path in paths:
        table, _ = open_tables(path, nodes, label, options, Account())
        ignored |= set(columns.ignored(table, options))
        frame, roles = _rows(table, wanted, options)
        layer = frame.get("layer", path.stem if stems_differ else str(path))
        frames.append(frame.assign(layer=layer))
    _check_layers(frames, paths)
    rows = pd.concat(frames)
    # The nodes are read as ever, beside a list of pairs that says which are tied.
    pairs = rows[ENDS].assign(tie=(rows["reported"] == 1) * 1 if "reported" in rows else 1)
    pairs = pairs.assign(**dict.fromkeys(ignored, "")).reset_index(drop=True)
    others = {name: value for name, value in keywords.items() if name not in _OF_EDGES}
    graph = read_graph(pairs, nodes, label, tokens=tokens, like=like, weight=False, **others)
    for name in rows.columns.intersection([*ENDS, "reporter"]):
        at = positions(graph.ids, pd.Index(rows[name]))
        rows[name] = np.where(at < 0, rows[name], graph.ids[at])
    reports = Reports(rows[rows[ENDS].isin(graph.ids).all(axis=1)], directed=graph.directed)
    graph.reports, graph.roles = reports.indexed(graph.ids, graph.directed), graph.roles | roles
    lines = [line for line in graph.account.split("\n") if not re.search("'tie'|^  Merged", line)]
    silent = "not asked about" if "reported" in rows else "asked about, and not reported"
    lines.insert(1, f"The edges are the union of {reports}. A pair without a row was {silent}.")
    graph.account = "\n".join(lines)
    return graph


def _rows(table: Table, wanted: dict[str, Any], options: Options) -> tuple[pd.DataFrame, Any]:
    """Return a file's rows under the names that `Reports` knows, and the columns of its roles."""
    usable = table.frame.columns.difference(columns.ignored(table, options)).tolist()
    roles = {
        role: columns.find_column(table, name or role, f"--{role}")
        for role, name in wanted.items()
        if name or columns.matches(usable, role)
    }
    cells = {role: columns.as_text(table.frame[name]) for role, name in roles.items()}
    if "reported" in cells:
        cells["reported"] = cells["reported"].map(lambda text: _ANSWERS.get(text.lower(), text))
    # A reporter's column may be an end's too. The other two can be neither an end nor a weight.
    table.frame = table.frame.drop(columns=[roles[r] for r in roles.keys() - {"reporter"}])
    headers = table.frame.columns.tolist()
    spare = len(headers) - 2 - len(columns.usual_columns(headers, columns.WEIGHTS))
    if not (options.source or columns.conventional_ends(headers)):
        if columns.conventional_id(headers) == 0 and not roles:
            raise ValueError(f"{table.name} lists nodes, not edges: give it with --nodes")
        if roles.get("reporter") in headers[:2] and spare:
            raise ValueError(f"{table.name}: name the two ends with --source and --target")
    edges = read_edges(table, replace(options, edge_type=False), Account())
    frame = pd.DataFrame(dict(zip(ENDS, edges.ends, strict=True)))
    frame = frame.assign(**cells, weight=edges.weights)
    return frame.set_axis([f"{row} of {table.name}" for row in frame.index]), roles | edges.roles


def _check_layers(frames: list[pd.DataFrame], paths: Sequence[Path]) -> None:
    if len({"reported" in frame for frame in frames}) > 1:
        raise ValueError("either every file of reports needs the column reported, or none")
    named = frames[0][ENDS].to_numpy().ravel()
    for frame, path in zip(frames[1:], paths[1:], strict=True):
        if frame["source"].is_unique and not frame["target"].isin(named).any():
            raise ValueError(f"{path} links other ids than {paths[0]}: is it meant for --nodes?")
