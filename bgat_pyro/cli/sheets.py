"""Reading a list of nodes in which a person has typed answers and notes."""

import re
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import pandas as pd

from bgat_pyro.graph import Graph, class_called, positions
from bgat_pyro.graph.spelling import cell_text, class_key
from bgat_pyro.output.questions import ABSENT, ANSWER, EXACT_ID, EXACT_MARK
from bgat_pyro.output.tables import unguarded
from bgat_pyro.readers.columns import as_text, find_column, matches
from bgat_pyro.readers.options import Account, Options
from bgat_pyro.readers.tables import read_table

_CANNOT_SAY = re.compile(
    r"[?\-–—]*|#?n/a|unknown|unsure|unclear|not sure|no idea|skip"
    r"|(do ?n|can ?n?)[o'’]?t (know|say|tell)"
)
# The columns that we write in lists of nodes. Any other holds the user's notes.
_OURS = re.compile(
    r"id|exact_id|name|(given_|earlier_)?label|(earlier_)?confidence|probability|alternative|doubt"
    r"|expected_(precision|recall)|entropy|mutual_information|ambiguity|novelty|new|p_.+"
    r"|from_(parameters|graph|weights)"
)
_LIKE_A_SLIP = 0.75


def read_sheet(path: Path, graph: Graph, encoding: str = "utf-8") -> pd.DataFrame:
    """Return the answers and notes of the rows that have any, by id as text."""
    try:
        options = Options(id="id", encoding=encoding, node_header=True)
        table = read_table(path, "node", ANSWER, options, Account()).table
    except ValueError as error:
        raise ValueError(str(error).replace("--encoding", "--answers-encoding")) from None
    named = {find_column(table, name, "--answers"): name for name in ("id", ANSWER)}
    cells = table.frame.rename(columns=named).apply(as_text).map(unguarded)
    if (exact := cells.get(EXACT_ID)) is not None:
        cells["id"] = cells["id"].mask(exact != "", exact.str.removeprefix(EXACT_MARK))
    ignored = [each for name in graph.reading.get("ignore", ()) for each in matches([*cells], name)]
    notes = [name for name in cells if not _OURS.fullmatch(name) and name not in (ANSWER, *ignored)]
    cells = cells[cells[[ANSWER, *notes]].ne("").any(axis=1)]
    rows = positions(graph.ids, cells["id"].tolist())
    cells.loc[rows >= 0, "id"] = [cell_text(node) for node in graph.ids[rows[rows >= 0]]]
    answered = cells[ANSWER].ne("") & (cells.get("label") != ABSENT)
    for row, node in cells["id"][answered & (rows < 0)].items():
        raise ValueError(f"{path}, row {row}: the graph has no node {node!r}")
    _check_answers(cells[answered], path, graph)
    return cells.set_index("id")[[ANSWER, *notes]]


def meanings(answers: pd.Series, graph: Graph) -> list[Any]:
    """Return the class that each answer means, or None where the person could not say."""
    unknown, found = {class_key(word) for word in graph.reading.get("unknown") or ()}, {}
    for answer in answers.unique():
        name, key = class_called(answer, graph.classes), class_key(answer)
        blank = name not in graph.classes and (key in unknown or _CANNOT_SAY.fullmatch(key))
        found[answer] = None if blank else name
    return [found[answer] for answer in answers]


def _check_answers(cells: pd.DataFrame, path: Path, graph: Graph) -> None:
    """Refuse two answers for one node, and a new class that is a letter or two from an old one."""
    classes, first = {class_key(str(name)): name for name in graph.classes}, dict[str, Any]()
    for (row, node), name in zip(cells["id"].items(), meanings(cells[ANSWER], graph), strict=True):
        other, said = first.setdefault(node, (row, name))
        if said != name:
            raise ValueError(f"{path}: rows {other} and {row} answer {node!r} differently")
        # Names with digits, or like several others, are more often the next in a series.
        if name is None or name in graph.classes or re.search(r"\d", key := class_key(str(name))):
            continue
        near = get_close_matches(key, classes, cutoff=_LIKE_A_SLIP)
        if len(near) == 1 and abs(len(near[0]) - len(key)) <= 1:
            raise ValueError(
                f"{path}, row {row}: {name!r} is no class. Correct it if you meant "
                f"{classes[near[0]]!r}; if it is new, label one node with it in the node table"
            )
