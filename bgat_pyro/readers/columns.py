"""What columns are called in Gephi, Neo4j, Neptune, SNAP and ordinary spreadsheets."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from bgat_pyro.graph.spelling import cell_text
from bgat_pyro.readers.options import Options, Table, some

# In order of preference, as `spellings` writes them.
_ENDS = [
    (":startid", ":endid"),
    ("~from", "~to"),
    ("source", "target"),
    ("fromnodeid", "tonodeid"),
    ("from", "to"),
    ("src", "dst"),
    ("src", "dest"),
    ("source", "destination"),
    ("citing", "cited"),
    ("node1", "node2"),
    ("vertex1", "vertex2"),
    ("id1", "id2"),
    ("sender", "recipient"),
    ("sender", "receiver"),
    ("caller", "callee"),
    ("ego", "alter"),
    ("start", "end"),
]
_ENDS += [(a + tail, b + tail) for tail in ("id", "node") for a, b in _ENDS[2:]]
_ENDS += [("subject", "object"), ("head", "tail")]
_IDS = (":id", "~id", "id", "nodeid", "node", "vertex")
LABELS = ("class", "label", "category", ":label", "~label", "labels")
WEIGHTS = ("weight", "weights", "edgeweight", "count", "strength", "value", "rating")
EDGE_TYPES = (
    *(":type", "~label", "edgetype", "relation", "relationship", "relationtype"),
    *("relationshiptype", "predicate", "interaction", "type", "kind", "sign"),
)
NODE_TYPES = ("nodetype", "bipartite")
# These as often head an ordinary category, so the edges must show that they do not.
MAYBE_NODE_TYPES = ("type", "kind", "mode", ":label", "~label")
# What a graph file draws beside a node, when it also has an attribute called "label".
CAPTION = "display name"
NAMES = ("displayname", "name", "label", "fullname", "screenname", "username", "title")

# A column in which more than this share of the values differ holds names, not classes.
DISTINCT_SHARE = 0.9

_TYPED = re.compile(
    r"(.*):((?:start_|end_)?id|label|type|ignore|int|long|short|byte|float|double|bool|boolean"
    r"|char|string|date|datetime|localdatetime|time|localtime|duration|point)"
    r"(?:\(.*\))?(?:\[\])?(?:\{.*\})?"
)


@lru_cache(maxsize=2**16, typed=True)
def spellings(header: Any) -> frozenset[str]:
    """Return the plain forms of a header: ``Birth_Year:int`` is "birthyear" and ":int"."""
    text = str(header).strip().casefold()
    typed = _TYPED.fullmatch(text)
    forms = [text, typed[1], ":" + typed[2]] if typed else [text]
    return frozenset(re.sub(r"^#(?=.)|[\s_.-]", "", form) for form in forms) - {""}


def _position(headers: Sequence[frozenset[str]], spelling: str) -> int | None:
    return next((at for at, forms in enumerate(headers) if spelling in forms), None)


def conventional_ends(headers: Sequence[Any]) -> tuple[int, int] | None:
    """Return the positions of the source and target columns, if they have usual names."""
    forms = [spellings(header) for header in headers]
    for source, target in _ENDS:
        first, second = _position(forms, source), _position(forms, target)
        if first is not None and second is not None:
            return first, second
    return None


def conventional_id(headers: Sequence[Any]) -> int | None:
    """Return the position of the id column, if it has a usual name."""
    forms = [spellings(header) for header in headers]
    return next((at for name in _IDS if (at := _position(forms, name)) is not None), None)


def usual_columns(headers: Sequence[str], usual: Sequence[str]) -> list[str]:
    """Return the headers that have one of the `usual` names, in the order of those."""
    forms = {header: spellings(header) for header in headers}
    return [header for name in usual for header in headers if name in forms[header]]


def matches(headers: Sequence[str], wanted: Any) -> list[str]:
    """Return the headers that `wanted` names: exactly, or else in any case and without a type."""
    if str(wanted) in headers:
        return [str(wanted)]
    plain = re.sub(r"[\s_.-]", "", str(wanted).casefold())
    return [header for header in headers if {plain, ":" + plain, "~" + plain} & spellings(header)]


def find_column(table: Table, wanted: Any, flag: str) -> str:
    """Return the column that the user named, or gave the position of, counting from 1."""
    headers = table.frame.columns.tolist()
    found = matches(headers, wanted)
    if not found and str(wanted).isdecimal() and 1 <= int(wanted) <= len(headers):
        return headers[int(wanted) - 1]
    if not found:
        raise ValueError(
            f"{table.name} has no column {wanted!r} for {flag}; it has {some(headers, 20)}"
        )
    found += [header for header in headers if header.startswith(f"{found[0]} (column ")]
    if len(found) > 1:
        raise ValueError(
            f"{flag} {wanted!r} could be any of {some(found)} in {table.name}; "
            "give its exact name or its position"
        )
    return found[0]


def ignored(table: Table, options: Options, by_position: bool = False) -> list[str]:
    """Return the columns of `table` that are hidden, or that the user named to be left out."""
    headers = table.frame.columns.tolist()
    found = {each for name in (*options.ignore, *table.left_out) for each in matches(headers, name)}
    places = {int(name) for name in options.ignore if by_position and name.isdecimal()}
    places -= {int(name) for name in found if name.isdecimal()}
    return [
        name
        for at, name in enumerate(headers, 1)
        if at in places or name.partition(" (column ")[0] in found or name in found
    ]


def distinct_headers(headers: Sequence[Any]) -> list[str]:
    """Name unnamed columns by position, and tell repeated names apart."""
    names: dict[str, None] = {}
    for position, header in enumerate(headers, 1):
        name = " ".join(str(header).split())
        if not name or name.startswith("Unnamed: "):
            name = f"column {position}"
        names[f"{name} (column {position})" if name in names else name] = None
    return list(names)


def is_row_number(column: pd.Series) -> bool:
    """Recognise the index that pandas and R write, without a name, before the real columns."""
    if column.name not in ("column 1", "index", "#"):
        return False
    text = as_text(column)
    return text.is_unique and all(map(str.isdecimal, text))


def starts_with_row_number(frame: pd.DataFrame) -> bool:
    """Whether such an index stands before at least two named columns."""
    names = frame.columns.tolist()
    return len(names) > 2 and names[1] != "column 2" and is_row_number(frame[names[0]])


def as_text(column: pd.Series) -> pd.Series:
    """Return a column as Python strings."""
    values = column.to_numpy(object)
    if pd.api.types.infer_dtype(values, skipna=False) != "string":
        values = np.array([cell_text(value) for value in values], object)
    return pd.Series(values, column.index, object, column.name)
