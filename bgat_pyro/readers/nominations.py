"""Tables with several edges in a row: nomination surveys and adjacency lists."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from bgat_pyro.limits import check_limit
from bgat_pyro.readers import columns
from bgat_pyro.readers.ends import SEARCHED_COLUMNS, holds_times
from bgat_pyro.readers.numbers import NO_ID, NUMBER
from bgat_pyro.readers.options import Options, Table
from bgat_pyro.readers.rows import SAMPLE_ROWS, Row

# In fewer rows, weights too often happen to be ids.
LEAST_NUMBERED_ROWS = 5

_SERIES = re.compile(r"(.*?)[\W_]*\d+")
_NOMINATING = re.compile("friend|nomin|alter|choice|contact|advi[cs]|neighbo", re.IGNORECASE)
_NOBODY = re.compile(r"0?|-\d+|99+")


def ragged_list(rows: Iterator[Row], name: str) -> Table | None:
    """Read lines of unequal length that each hold a node and then its neighbours."""
    lists: dict[str, list[str]] = {}
    for _, cells in rows:
        node, others = cells[0].removesuffix(":"), list(filter(None, cells[1:]))
        regular = len(lists) == SAMPLE_ROWS and len(set(map(len, lists.values()))) == 1
        if regular or not node or node in lists or others != cells[1 : len(others) + 1]:
            return None
        lists[node] = others
    uses = Counter(each for node, others in lists.items() for each in {node, *others})
    widest = max(map(len, lists.values()), default=0)
    for node, others in list(lists.items()):  # A title or a header names no node.
        if max(uses[each] for each in (node, *others)) > 1 or not others and " " not in node:
            break
        if len(lists.pop(node)) == widest:
            return None
    sizes, named = set(map(len, lists.values())), [*lists.values()]
    later = [each for others in named for each in others[1:]]
    later = later or [node for node in lists if not lists[node]]
    known = {*(node for node in lists if lists[node]), *(others[0] for others in named if others)}
    weighted = sizes == {1, 2} and all(map(NUMBER.fullmatch, later))
    if len(sizes) < 2 or weighted or _share(later, known) < 1 / 2 or _repeats(named):
        return None
    return _edges(name, [*lists], [(node, each) for node in lists for each in lists[node]])


def survey(table: Table, headed: bool, options: Options) -> Table | None:
    """Read a table with a row for each respondent, and a column for each nomination."""
    frame = table.frame.drop(columns=columns.ignored(table, options))
    if options.target or min(frame.shape) < 2 or not _may_be_survey(frame, headed):
        return None
    frame = frame.apply(columns.as_text)
    if not headed and not frame.iloc[1:].isin(set(frame.iloc[0]) - {""}).any(axis=None):
        frame, headed = (
            frame.iloc[1:].set_axis(columns.distinct_headers(frame.iloc[0]), axis=1),
            True,
        )
    stems = _series(frame.columns) if headed else {}
    plain = [name for name in frame if name not in stems and not holds_times(frame, name)]
    if options.source:
        plain = [columns.find_column(Table(table.name, frame), options.source, "--source")]
    if not plain:
        return None
    nominated = set(frame[list(stems)].to_numpy().ravel())
    # Of equals the first wins, and the index that pandas writes comes last.
    plain = sorted(plain[:SEARCHED_COLUMNS], key=lambda name: headed and name == "column 1")
    ego = max(plain, key=lambda name: len(nominated.intersection(frame[name])))
    frame = frame[frame[ego] != ""]
    people = set(frame[ego])
    if len(people) < len(frame) and not any(map(_NOMINATING.search, stems)):
        return None
    listed = {name: [_named(cell, people) for cell in frame[name]] for name in frame if name != ego}
    asked = _questions(listed, stems, people)
    several = any(len(cell) > 1 for name in asked for cell in listed[name])
    if len(asked) < 2 and not several:
        return None
    if len(asked) == 2 and all(map(NUMBER.fullmatch, people)) and not _NOMINATING.search(asked[0]):
        if headed and (ego == "column 1" or columns.spellings(ego) & {"id", "edgeid"}):
            if all(all(listed[name]) for name in asked):
                return None  # The rows of a list of edges have numbers too.
        elif asked[0] not in stems:
            raise ValueError(
                f"{table.name} could list two neighbours in each row, or one edge; give it a "
                "header such as id,friend1,friend2, or name the ends with --source and --target"
            )
    edges = [
        (node, each, stems.get(name, ""))
        for name in asked
        for node, cell in zip(frame[ego], listed[name], strict=True)
        for each in cell
    ]
    return _edges(table.name, frame[ego].tolist(), edges, "relation")


def _may_be_survey(frame: pd.DataFrame, headed: bool) -> bool:
    """Rule out an ordinary list of edges from its header and first rows."""
    stems = _series(frame.columns) if headed else {}
    if ends := columns.conventional_ends(frame.columns.tolist()):
        return list(stems.values()).count(stems.get(frame.columns[ends[1]], "")) > 2
    top = frame.iloc[:SAMPLE_ROWS, :2]
    keyed = any(top[name].is_unique for name in top)
    lists = columns.as_text(top.iloc[:, 1]).str.contains("[;,|]").any()
    return bool(stems or keyed and (frame.shape[1] > 2 or lists))


def _series(headers: Iterable[str]) -> dict[str, str]:
    """Return the stem of each header that is one of a numbered series, as "friend 2" is."""
    stems = {name: found[1] for name in headers if (found := _SERIES.fullmatch(name))}
    sizes = Counter(stems.values())
    return {name: stem for name, stem in stems.items() if sizes[stem] > 1 and stem != "column"}


def _named(cell: str, people: set[str]) -> list[str]:
    """Return the nodes that a cell names. Surveys write NA, 0, -9 or 999 for nobody."""
    parts = [part.strip() for part in re.split("[;,|]", cell)]
    parts = [cell] if cell in people or people.isdisjoint(parts) else parts
    return [
        each for each in parts if each in people or not (each in NO_ID or _NOBODY.fullmatch(each))
    ]


def _questions(
    listed: dict[str, list[list[str]]], stems: dict[str, str], people: set[str]
) -> list[str]:
    """Return the columns that name other nodes, as opposed to weights, scores and attributes."""
    groups: dict[str, list[str]] = {}
    for name in listed:
        groups.setdefault(stems.get(name, name), []).append(name)
    asked = []
    for stem, names in groups.items():
        named = [each for name in names for cell in listed[name] for each in cell]
        numbers = all(map(NUMBER.fullmatch, named))
        if numbers:
            rows = [sum(cells, []) for cells in zip(*(listed[name] for name in names), strict=True)]
            enough = len(rows) >= LEAST_NUMBERED_ROWS or stem not in names
            varied = len(set(named)) > len(people) / 3 and not _repeats(rows)
            fits = enough and varied and not columns.usual_columns(names, columns.WEIGHTS)
        invited = _NOMINATING.search(stem) and stem not in names
        share = _share(named, people)
        if (not numbers or fits) and share >= (0 if invited else 0.8 if numbers else 0.3):
            asked += names
    return asked


def _share(names: list[str], known: set[str]) -> float:
    return sum(name in known for name in names) / max(len(names), 1)


def _repeats(rows: list[list[str]]) -> bool:
    """Whether rows often hold a value twice, as scores do and nominations do not."""
    return bool(np.mean([len(set(row)) < len(row) for row in rows]) > 1 / 10)


def _edges(name: str, nodes: list[str], rows: list[tuple[str, ...]], *more: str) -> Table:
    check_limit("edges", len(rows), name)
    frame = pd.DataFrame(rows, range(1, len(rows) + 1), ["source", "target", *more], object)
    return Table(name, frame, nodes=nodes)
