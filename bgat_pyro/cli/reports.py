"""Reading reports from one long table, or from several files of edges that are a layer each."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from bgat_pyro.graph import Graph
from bgat_pyro.graph.reports import Reports
from bgat_pyro.readers import columns
from bgat_pyro.readers.account import account_text
from bgat_pyro.readers.assembly import assemble
from bgat_pyro.readers.edges import read_edges
from bgat_pyro.readers.options import Account, Choice, Options, Table, count
from bgat_pyro.readers.sources import open_tables, open_tokens

ROLES = ("layer", "reporter", "reported")
_ANSWERS = {"": None} | dict.fromkeys(("1", "1.0", "yes", "y", "true"), 1)
_ANSWERS |= dict.fromkeys(("0", "0.0", "no", "n", "false"), 0)


def read_reports(
    paths: Sequence[Path],
    nodes: Path | None = None,
    label: Choice = None,
    *,
    directed: bool = False,
    tokens: Path | None = None,
    **keywords: Any,
) -> Graph:
    """Read a graph of reports. The keywords are `read_graph`'s, and a column for each of `ROLES`.

    A column that is called as its role needs no keyword. A file without layers is one layer.
    """
    wanted = {role: keywords.pop(role, None) for role in ROLES}
    if any(name and not str(name).isdecimal() for name in wanted.values()):
        keywords.setdefault("edge_header", True)
    options, account, frames, roles = Options(**keywords), Account(), [], {}
    if len({path.resolve() for path in paths}) < len(paths):
        raise ValueError("a file is given twice, which would count its reports as independent")
    stems_differ = len({path.stem for path in paths}) == len(paths)
    for path in paths:
        table, _ = open_tables(path, nodes, label, options, Account())
        frame, roles = _rows(table, wanted, options, account)
        frames.append(
            frame.assign(layer=frame.get("layer", path.stem if stems_differ else str(path)))
        )
    if len({"reported" in frame for frame in frames}) > 1:
        raise ValueError("either every file of reports needs the column reported, or none")
    reports = Reports(pd.concat(frames), directed=directed)
    rows, ends = reports.frame, ["source", "target"]
    # Only now are all the ids known, by which the nodes' table is understood.
    plain = replace(options, source=None, target=None, edge_header=None, edge_sheet=None)
    plain = replace(plain, weight=False, edge_type=False, count_repeats=False)
    _, node_tables = open_tables(rows[ends].reset_index(drop=True), nodes, label, plain, account)
    node_tables += [open_tokens(tokens, options.encoding)] if tokens else []
    union = rows.loc[rows["reported"], ends].reset_index(drop=True)
    table = Table("the reports", union, nodes=pd.unique(rows[ends].to_numpy().ravel()).tolist())
    graph = assemble(table, node_tables, label, directed, plain, account)
    graph.reports, graph.roles = reports.indexed(graph.ids, directed), graph.roles | roles
    account.notes = [note for note in account.notes if not note.startswith(("Merged", table.name))]
    account.notes.append(
        f"The edges are the pairs with any of {count(len(union), 'report')} in "
        f"{count(len(graph.reports.layers), 'layer')}. A pair without a row was "
        + ("not asked about." if "reported" in roles else "asked about, and not reported.")
    )
    graph.account = account_text(graph, account)
    return graph


def _rows(
    table: Table, wanted: dict[str, Any], options: Options, account: Account
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Return a file's rows under the names that `Reports` knows, and the columns of its roles."""
    roles = {}
    for role, name in wanted.items():
        if name or columns.matches(table.frame.columns.tolist(), role):
            roles[role] = columns.find_column(table, name or role, f"--{role}")
    cells = {role: columns.as_text(table.frame[name]) for role, name in roles.items()}
    if "reported" in cells:
        cells["reported"] = cells["reported"].map(lambda text: _ANSWERS.get(text.lower(), text))
    # A reporter's column may be an end's too. The other two can be neither an end nor a weight.
    table.frame = table.frame.drop(columns=[roles[r] for r in roles.keys() - {"reporter"}])
    headers = table.frame.columns.tolist()
    known = options.source or columns.conventional_ends(headers)
    spare = len(headers) - 2 - len(columns.usual_columns(headers, columns.WEIGHTS))
    if roles.get("reporter") in headers[:2] and spare and not known:
        raise ValueError(f"{table.name}: say with --source and --target which columns are the ends")
    ignore = [*options.ignore, *roles.values()]
    edges = read_edges(table, replace(options, edge_type=False, ignore=ignore), account)
    frame = pd.DataFrame(dict(zip(("source", "target"), edges.ends, strict=True)))
    frame = frame.assign(**cells, weight=edges.weights)
    return frame.set_axis([f"{row} of {table.name}" for row in frame.index]), roles | edges.roles
