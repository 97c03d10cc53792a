"""From a table of edges to their ends, weights, types and direction."""

import re
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from bgat_pyro.limits import LIMITS
from bgat_pyro.readers import columns, nodes
from bgat_pyro.readers.cells import Column, Values
from bgat_pyro.readers.labels import class_key
from bgat_pyro.readers.numbers import NUMBER
from bgat_pyro.readers.options import Account, Choice, Options, Table, count, some
from bgat_pyro.readers.rows import SAMPLE_ROWS

# An unnamed third column of numbers this large holds Unix times, which start in 1973.
LEAST_TIME = 1e8

_ID_SPACE = re.compile(r"_ID\((.*)\)")
_ONE_WAY = {"directed": True, "undirected": False, "mutual": False}
_DECLARATION = re.compile(r"%\s*(asym|sym|bip)\b|#\s*((?:un)?directed) graph", re.IGNORECASE)
_NETWORKX_ATTRIBUTE = re.compile(r"'([^']+)': (?:np\.\w+\()?('[^']*'|[^,})]*)")


@dataclass
class Edges:
    """A row for each listed edge. `whole_ids` says that its ends came as integers."""

    ends: list[pd.Series]
    whole_ids: bool
    weights: np.ndarray | None = None
    types: np.ndarray | None = None
    one_way: np.ndarray | None = None
    roles: dict[str, str] = field(default_factory=dict)


def read_edges(table: Table, options: Options, account: Account) -> Edges:
    """Read every column of `table` that has a use, and account for the others."""
    source, target = find_ends(table, options)
    _check_id_spaces(table, source, target, account)
    text = [columns.as_text(table.frame[name]) for name in (source, target)]
    filled = (text[0].to_numpy() != "") | (text[1].to_numpy() != "")
    edges = Edges(
        [nodes.read_ids(end, table.name, filled)[filled] for end in text],
        table.frame[source].dtype.kind in "iu",
    )
    table.frame = _with_networkx_attributes(table.frame[filled])
    others = [name for name in table.frame if name not in (source, target)]
    edges.one_way = _direction(table, others)
    free = [name for name in others if not _is_ignored(name, options)]
    _read_marks(edges, table, free, options, account)
    note = f"{table.name}: edges run from {source!r} to {target!r}"
    for role, name in edges.roles.items():
        note += f"; {name!r} holds their {role.removeprefix('edge_')}s"
    if unused := [name for name in others if name not in edges.roles.values()]:
        note += f"; ignored {some(unused, 10)} (--weight or --edge-type would use one)"
    account.notes.append(note + ".")
    return edges


def _is_ignored(name: str, options: Options) -> bool:
    return any(columns.matches([name], each) for each in options.ignore)


def find_ends(table: Table, options: Options) -> tuple[str, str]:
    """Return the names of the source and target columns."""
    if table.frame.shape[1] < 2:
        raise ValueError(
            f"{table.name} has one column, and edges need two; name its separator with --separator"
        )
    source, target = (
        None if wanted is None else columns.find_column(table, wanted, flag)
        for wanted, flag in ((options.source, "--source"), (options.target, "--target"))
    )
    likely = _likely_ends(table)
    source = source or next(name for name in likely if name != target)
    target = target or next(name for name in likely if name != source)
    if source == target:
        raise ValueError(f"--source and --target both name the column {source!r}")
    return source, target


def _likely_ends(table: Table) -> list[str]:
    frame, names = table.frame, table.frame.columns.tolist()
    if (usual := columns.conventional_ends(names)) is not None:
        return [names[at] for at in usual]
    if table.name.lower().removesuffix(".gz").endswith(".cites"):
        return names[1::-1]  # LINQS lists the cited paper first.
    keyed = len(names) > 2 and bool(columns.spellings(names[0]) & {"id", "edgeid"})
    if columns.starts_with_row_number(frame) or keyed and frame[names[0]].is_unique:
        return names[1:]
    return [names[0], names[2]] if _holds_triples(frame) else names


def _holds_triples(frame: pd.DataFrame) -> bool:
    """Whether rows read "subject, relation, object": the middle column names no node."""
    if frame.shape[1] < 3 or frame.empty:
        return False
    if columns.usual_columns(frame.columns[1:2].tolist(), columns.EDGE_TYPES):
        return True
    if any(map(NUMBER.fullmatch, columns.as_text(frame.iloc[:SAMPLE_ROWS, 1]))):
        return False
    first, middle, last = (set(columns.as_text(frame.iloc[:, at])) for at in range(3))
    apart = middle.isdisjoint(first) and middle.isdisjoint(last)
    return apart and len(middle) < len(last) and not first.isdisjoint(last)


def _declared(table: Table) -> str | None:
    """Return what a KONECT or SNAP comment says of the edges."""
    found = next(filter(None, map(_DECLARATION.match, table.comments)), None)
    return (found[1] or found[2]).lower() if found else None


def _check_id_spaces(table: Table, source: str, target: str, account: Account) -> None:
    if _declared(table) == "bip" and table.frame[source].isin(table.frame[target]).any():
        raise ValueError(
            f"{table.name} is a two-mode KONECT file, in which each column numbers its own kind of "
            "node; give the kinds different ids, such as u1 and p1"
        )
    if _ID_SPACE.findall(source) != _ID_SPACE.findall(target):
        account.warnings.append(
            f"{source!r} and {target!r} are in different id spaces, but equal ids are one node."
        )


def _with_networkx_attributes(frame: pd.DataFrame) -> pd.DataFrame:
    """Spread out the dictionaries that end each line of a NetworkX edge list."""
    if frame.columns[2:].tolist() != ["column 3"] or frame.empty:
        return frame
    if not str(frame.iloc[0, 2]).startswith("{"):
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
        codes, words = pd.factorize(columns.as_text(table.frame[name]))
        if len(words) and {word.casefold() for word in words} <= _ONE_WAY.keys():
            others.remove(name)
            return np.array([_ONE_WAY[word.casefold()] for word in words])[codes]
    if (declared := _declared(table)) is None:
        return None
    return np.full(len(table.frame), declared in ("asym", "directed"))


def _read_marks(
    edges: Edges, table: Table, free: list[str], options: Options, account: Account
) -> None:
    weight = _named(table, options.weight, "--weight")
    kind = _named(table, options.edge_type, "--edge-type")
    free = [name for name in free if name not in (weight, kind)]
    if options.weight is None:
        weight = next(iter(columns.usual_columns(free, columns.WEIGHTS)), None)
        if weight is None and "column 3" in free and _could_be_weights(_values(table, "column 3")):
            weight = "column 3"
    if options.edge_type is None:
        middle = [name for name in free if table.frame.columns.get_loc(name) == 1]
        usual = columns.usual_columns(free, columns.EDGE_TYPES)
        kind = next(iter(usual or middle * _holds_triples(table.frame)), None)
    if weight:
        edges.weights = _weights(_values(table, weight), options.decimal, table.separator, account)
        edges.roles |= {} if edges.weights is None else {"weight": weight}
    if kind:
        edges.types = read_types(table.frame[kind], "edge types", table.name, account)
        edges.roles |= {} if edges.types is None else {"edge_type": kind}


def _named(table: Table, wanted: Choice, flag: str) -> str | None:
    return None if wanted is None or wanted is False else columns.find_column(table, wanted, flag)


def _values(table: Table, name: str) -> Values:
    return Values(Column(table.name, table.frame[name], np.arange(len(table.frame))))


def _could_be_weights(values: Values) -> bool:
    read = values.reading(values.evident_mark or ".")
    return bool(len(read) and (read >= 0).all() and read.min() < LEAST_TIME)


def _weights(
    values: Values, decimal: str | None, separator: str | None, account: Account
) -> np.ndarray | None:
    if not len(values):
        return None
    read = values.reading(decimal or values.evident_mark or ("," if separator == ";" else "."))
    if (broken := ~(read >= 0)).any():
        at = int(broken.argmax())
        account.warnings.append(
            f"{values.place(at)}: {values.texts[at]!r} is not a weight, which is a number from 0 "
            "up, so the column is ignored."
        )
        return None
    weights = values.spread(read)
    if blanks := int(np.isnan(weights).sum()):
        account.notes.append(
            f"{values.column.table}: {count(blanks, 'edge')} without a weight got the median."
        )
    return np.nan_to_num(weights, nan=np.nanmedian(weights))


def read_types(cells: pd.Series, what: str, table: str, account: Account) -> np.ndarray | None:
    """Return each row's type in its commonest spelling, unless they pass the limit on `what`."""
    codes, names = pd.factorize(columns.as_text(cells))
    rarest_first = names[np.argsort(np.bincount(codes, minlength=len(names)), kind="stable")]
    spelt = {class_key(name): name for name in rarest_first}
    if len(spelt) > LIMITS[what]:
        account.warnings.append(
            f"The column {cells.name!r} of {table} has {len(spelt):,} values, too many for {what}: "
            f"the limit is {LIMITS[what]:,}. It is not read as types."
        )
        return None
    return np.array([spelt[class_key(name)] for name in names], object)[codes]
