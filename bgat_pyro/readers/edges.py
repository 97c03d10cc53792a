"""From a table of edges to their ends, weights, types and direction."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from bgat_pyro.graph.edge_attributes import split_signs
from bgat_pyro.readers import columns, nodes
from bgat_pyro.readers.cells import Column, Values
from bgat_pyro.readers.ends import LEAST_TIME, find_ends, holds_times
from bgat_pyro.readers.labels import read_types
from bgat_pyro.readers.options import Account, Options, Table, count, some
from bgat_pyro.readers.rows import SAMPLE_ROWS

# A column called "label" with more values than this holds captions, not types.
MOST_LABELLED_TYPES = 50
# A list of all pairs may lack a few.
LEAST_LISTED_PAIRS = 0.8

_ID_SPACE = re.compile(r"_ID\((.*)\)")
_ONE_WAY = {"directed": True, "undirected": False, "mutual": False}
_DECLARATION = re.compile(r"%\s*(asym|sym|bip)\b|#\s*((?:un)?directed) graph", re.IGNORECASE)
_NETWORKX_ATTRIBUTE = re.compile(r"'([^']+)': (?:np\.\w+\()?('[^']*'|[^,})]*)")
_TIE = re.compile(r"(is|has|friend(ship)?|advice)?(tie|edge|link(ed)?|connected)|exists")
_ANSWERS = {"no": 0, "n": 0, "false": 0, "yes": 1, "y": 1, "true": 1, "x": 1}


@dataclass
class Edges:
    """A row for each listed edge. `whole_ids` says that its ends came as integers."""

    ends: list[pd.Series]
    whole_ids: bool
    roles: dict[str, str]
    weights: np.ndarray | None = None
    types: np.ndarray | None = None
    one_way: np.ndarray | None = None


def read_edges(table: Table, options: Options, account: Account) -> Edges:
    """Read every column of `table` that has a use, and account for the others."""
    ends = source, target = find_ends(table, options)
    _check_id_spaces(table, source, target)
    filled = nodes.filled_rows(table.frame[[source, target]])
    table.frame = _with_networkx_attributes(table.frame[filled])
    ignored = columns.ignored(table, options)
    others = [name for name in table.frame if name not in ends]
    text = [nodes.read_ids(table.frame[name], table.name, filled[filled]) for name in ends]
    one_way = _direction(table, others)
    free = [name for name in others if name not in ignored]
    weight, kind = _columns(table, free, options)
    tie, tied = _tied_pairs(table, text, free, weight, account)
    if tie:
        table.nodes, table.frame = [*table.nodes, *{*text[0], *text[1]}], table.frame[tied]
        weight = tie if weight is options.weight is None else weight
    roles = {role: name for role, name in (("weight", weight), ("edge_type", kind)) if name}
    edges = Edges([end[tied] for end in text], table.frame[source].dtype.kind in "iu", roles)
    edges.one_way = None if one_way is None else one_way[tied]
    edges.types = read_types(table.frame[kind], "edge", table.name) if kind else None
    if weight and len(values := _values(table, weight)) and (weight != tie or values.is_numeric):
        weights = _weights(values, values.mark(options.decimal, table.separator), account)
        edges.weights, types = split_signs(weights, edges.types)
        edges.types = None if options.edge_type is False else types
    note = f"{table.name}: edges run from {source!r} to {target!r}"
    for role, name in roles.items():
        note += f"; {name!r} holds their {role.removeprefix('edge_')}s"
    if unused := [name for name in others if name not in roles.values()]:
        note += f"; ignored {some(unused, 10)} (--weight or --edge-type would use one)"
    account.notes.append(note + ".")
    return edges


def _declared(table: Table) -> str | None:
    """Return what a KONECT or SNAP comment says of the edges."""
    found = next(filter(None, map(_DECLARATION.match, table.comments)), None)
    return (found[1] or found[2]).lower() if found else None


def _check_id_spaces(table: Table, source: str, target: str) -> None:
    konect = _declared(table) == "bip"
    two_mode = konect or _ID_SPACE.findall(source) != _ID_SPACE.findall(target)
    if two_mode and table.frame[source].isin(table.frame[target]).any():
        raise ValueError(
            f"{table.name} is a two-mode {'KONECT' if konect else 'Neo4j'} file, in which each "
            "column numbers its own kind of node; give the kinds different ids, such as u1 and p1"
        )


def _with_networkx_attributes(frame: pd.DataFrame) -> pd.DataFrame:
    """Spread out the dictionaries that end each line of a NetworkX edge list."""
    bare = frame.columns[2:].tolist() == ["column 3"] and not frame.empty
    if not bare or not str(frame.iloc[0, 2]).startswith("{"):
        return frame
    records = [
        {name: value.strip("'") for name, value in _NETWORKX_ATTRIBUTE.findall(cell)}
        for cell in frame["column 3"]
    ]
    attributes = pd.DataFrame(records, frame.index, dtype=object).fillna({"weight": "1"}).fillna("")
    return pd.concat([frame.iloc[:, :2], attributes], axis=1)


def _direction(table: Table, others: list[str]) -> np.ndarray | None:
    """Return whether each row runs one way, if the file says. Gephi's column leaves `others`."""
    if table.one_way is not None:
        return table.one_way[table.frame.index].to_numpy(bool)
    for name in columns.usual_columns(others, ["type"]):
        words = columns.as_text(table.frame[name]).str.casefold()
        if len(words) and words.isin(_ONE_WAY).all():
            others.remove(name)
            return words.map(_ONE_WAY).to_numpy(bool)
    declared = _declared(table)
    return None if declared is None else np.full(len(table.frame), declared in ("asym", "directed"))


def _columns(table: Table, free: list[str], options: Options) -> tuple[str | None, str | None]:
    """Return the columns of weights and of types."""
    weight, kind = (
        None if wanted is None or wanted is False else columns.find_column(table, wanted, flag)
        for wanted, flag in ((options.weight, "--weight"), (options.edge_type, "--edge-type"))
    )
    free = [name for name in free if name not in (weight, kind)]
    usual = columns.usual_columns(free, columns.WEIGHTS)
    worded = [name for name in usual if np.isnan(_values(table, name).numbers).all()]
    if options.weight is None:
        numeric = [name for name in usual if name not in worded]
        weight = next(iter(numeric or [name for name in free if _is_weight(table, name)]), None)
    if options.edge_type is None:
        named = columns.usual_columns(free, columns.EDGE_TYPES)
        # The middle of a triple is its relation, and strengths may be given in words.
        middle = [name for name in free if name == table.frame.columns[1]]
        maybe = middle + columns.usual_columns(free, ["label"]) + worded
        kind = next(iter(named or [name for name in maybe if _is_type(table, name)]), None)
    return weight, kind


def _values(table: Table, name: str, rows: int | None = None) -> Values:
    cells = table.frame[name].iloc[:rows]
    return Values(Column(table.name, cells, np.arange(len(cells))))


def _is_weight(table: Table, name: str) -> bool:
    """Whether a column is an unnamed third one of numbers, or holds ratings of both signs."""
    values = _values(table, name, SAMPLE_ROWS)
    read = values.numbers
    if name == "column 3" and table.frame.columns[0] == "column 1":
        return values.is_numeric and bool((read < LEAST_TIME).any())
    signed = (read % 1 == 0).all() and (read < 0).any() and (read > 0).any()
    return bool(signed and not columns.usual_columns([name], columns.EDGE_TYPES))


def _is_type(table: Table, name: str) -> bool:
    values = _values(table, name)
    most = np.inf if name == table.frame.columns[1] else MOST_LABELLED_TYPES
    return 0 < len(values) <= most and not values.is_numeric and not holds_times(table.frame, name)


def _weights(values: Values, mark: str, account: Account) -> np.ndarray:
    read = values.reading(mark)
    weights, odd = values.spread(read), np.isnan(read)
    if 2 * values.tally[odd].sum() > values.tally.sum():
        raise ValueError(
            f"{values.place(int(odd.argmax()))}: {some(values.texts[odd], 3)} is not a weight; "
            "correct the column, or leave it out with --no-weight"
        )
    if blanks := int(np.isnan(weights).sum()):
        shown = f", such as {some(values.texts[odd], 3)}" if odd.any() else ""
        account.notes.append(
            f"{values.column.table}: {count(blanks, 'edge')} got the median weight in place of a "
            f"blank or text{shown}."
        )
    return np.nan_to_num(weights, nan=np.nanmedian(np.abs(weights)))


def _tied_pairs(
    table: Table, ends: list[pd.Series], free: list[str], weight: str | None, account: Account
) -> tuple[str | None, np.ndarray]:
    """Return the column that says which pairs of a list are tied, if any, and the rows that are."""
    said = [name for name in free if any(map(_TIE.fullmatch, columns.spellings(name)))]
    asked = [weight] if weight in said else said or ([weight] if weight else free)
    ties = {name: _answers(table, name) for name in asked if not holds_times(table.frame, name)}
    # The serial numbers of rows hold one 0 too.
    ties = {name: each for name, each in ties.items() if (not said) < (each == 0).sum() < len(each)}
    ties = {name: each for name, each in ties.items() if np.isin(each, (0, 1)).all()} or ties
    if not ties or table.one_way is not None or not (said or _lists_all_pairs(ends)):
        return None, np.ones(len(table.frame), bool)
    if len(ties) > 1:
        raise ValueError(
            f"{table.name} lists pairs, and any of {some(ties)} could say which are tied; "
            "name one with --weight"
        )
    [(name, answers)] = ties.items()
    absent = (answers == 0).sum()
    account.notes.append(f"{table.name} lists pairs, and by {name!r}, {absent:,} are no edges.")
    return name, answers != 0


def _answers(table: Table, name: str) -> np.ndarray:
    """Return a column of yes and no, or of numbers with zeros, with 0 for any other cell."""
    values = _values(table, name)
    read = values.numbers
    if not values.is_numeric:
        read = pd.Series(values.texts).str.lower().map(_ANSWERS).to_numpy(float)
    ticked = read.tolist() == [1]
    return np.nan_to_num(values.spread(read)) if ticked or (read == 0).any() else np.empty(0)


def _lists_all_pairs(ends: list[pd.Series]) -> bool:
    """Whether nearly every pair is listed: within each group, such as a class, or across two."""
    codes, ids = pd.factorize(np.concatenate(ends))
    source, target = codes.reshape(2, -1)
    listed = sp.csr_array((np.ones(len(source)), (source, target)), shape=(len(ids),) * 2)
    groups, group = connected_components(listed, directed=False)
    senders, receivers = (
        np.bincount(group[np.unique(end)], None, groups) for end in (source, target)
    )
    size = np.bincount(group)
    possible = np.minimum(size * (size - 1) / 2, senders * receivers).sum()
    pairs = sp.triu(listed + listed.T, 1).nnz
    return bool(len(source) > len(ids) and pairs >= LEAST_LISTED_PAIRS * possible)
