"""Tables with several edges in a row: nomination surveys and adjacency lists."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, takewhile

import numpy as np
import pandas as pd

from bgat_pyro.graph.spelling import loose_key
from bgat_pyro.limits import check_limit
from bgat_pyro.readers import columns
from bgat_pyro.readers.ends import SEARCHED_COLUMNS, holds_times
from bgat_pyro.readers.nodes import TOTAL
from bgat_pyro.readers.numbers import NO_ID, NUMBER
from bgat_pyro.readers.options import Account, Options, Table, some
from bgat_pyro.readers.rows import SAMPLE_ROWS, Row

# In fewer rows, weights too often happen to be ids.
LEAST_NUMBERED_ROWS = 5
# Unless its header says so, a column names nodes if this share of its cells are respondents. Other
# numbers are ids by chance more often than other words.
LEAST_NAMED, LEAST_NUMBERED = 0.3, 0.8

_HEADER_ROWS = 2
_SERIES = re.compile(r"(.*?)[\W_]*\d+")
_NOMINATING = re.compile("friend|nomin|alter|choice|contact|advi[cs]|neighbo", re.IGNORECASE)
_NOBODY = re.compile(r"0?|-\d+|99+")


def ragged_list(rows: Iterator[Row], name: str, account: Account) -> Table | None:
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
    # Rows at the top that share no node with another are a title and a header, or lone nodes.
    above = {*takewhile(lambda node: max(uses[each] for each in (node, *lists[node])) == 1, lists)}
    headed = any(len(lists[node]) == widest for node in above)
    body = {node: lists[node] for node in lists if node not in above}
    sizes, named = set(map(len, body.values())), [*body.values()]
    later = [each for others in named for each in others[1:]] or [n for n in body if not body[n]]
    known = {*(node for node in body if body[node]), *(others[0] for others in named if others)}
    weighted = sizes == {1, 2} and all(map(NUMBER.fullmatch, later))
    shared = min(_share(later, known), 2 * _share([*body], set().union(*named)))
    if headed or len(sizes) < 2 or weighted or shared < 1 / 2 or _repeats(named):
        return None
    titles = {n for n in above if not (n.isdecimal() or n.isalnum() and not lists[n])}
    skipped = f", below {some(sorted(titles))}" if titles else ""
    account.notes.append(f"{name} is read as a node and its neighbours in each row{skipped}.")
    nodes = [node for node in lists if node not in titles]
    return _edges(name, nodes, [(node, each) for node in nodes for each in lists[node]])


def survey(table: Table, headed: bool, options: Options) -> Table | None:
    """Read a table with a row for each respondent, and a column for each nomination."""
    frame = table.frame.drop(columns=columns.ignored(table, options))
    if options.target or min(frame.shape) < 2 or not _may_be_survey(frame, headed):
        return None
    frame = frame.apply(columns.as_text)
    # A header that has no usual name is a row whose cells are nowhere else.
    tops = [frame.iloc[at] for at in range(min(len(frame) - 1, _HEADER_ROWS) * (not headed))]
    tops = [top for top in tops if frame.isin(set(top) - {""}).any(axis=1).sum() == 1]
    top = max(tops, key=lambda top: len(_series(top)), default=None)
    if top is not None and (top.name == frame.index[0] or _series(top)):
        frame = frame[frame.index > top.name].set_axis(columns.distinct_headers([*top]), axis=1)
        headed = True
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
    frame = frame[(frame[ego] != "") & ~frame[ego].str.fullmatch(TOTAL)]
    people = set(frame[ego])
    if len(people) < len(frame) and not any(map(_NOMINATING.search, stems)):
        return None
    spelt = {loose_key(name): name for name in frame[ego]}
    cells = frame.drop(columns=ego)
    listed = {name: [_named(cell, people, spelt) for cell in cells[name]] for name in cells}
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
    keyed = any(top[name].is_unique and frame[name].is_unique for name in top)
    lists = columns.as_text(top.iloc[:, 1]).str.contains("[;,| ]").any()
    asks = any(map(_NOMINATING.search, _series(map(str, frame.iloc[0]))))
    return bool(stems or asks or keyed and (frame.shape[1] > 2 or lists))


def _series(headers: Iterable[str]) -> dict[str, str]:
    """Return the stem of each header that is one of a numbered series, as "friend 2" is."""
    stems = {name: found[1] for name in headers if (found := _SERIES.fullmatch(name))}
    sizes = Counter(stems.values())
    return {name: stem for name, stem in stems.items() if sizes[stem] > 1 and stem != "column"}


def _named(cell: str, people: set[str], spelt: dict[str, str]) -> list[str]:
    """Return the nodes that a cell names. Surveys write NA, 0, -9 or 999 for nobody."""
    if cell in people:
        return [cell]
    parts = [part.strip("[]'\" ") for part in re.split("[;,|]", cell)]
    parts = cell.split() if people.issuperset(cell.split()) else parts
    parts = [part if part in people else spelt.get(loose_key(part), part) for part in parts]
    parts = [cell] if people.isdisjoint(parts) and not cell.startswith("[") else parts
    nobody = {each for each in parts if each in NO_ID or _NOBODY.fullmatch(loose_key(each))}
    return [each for each in parts if each in people or each not in nobody]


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
        least = 0 if _NOMINATING.search(stem) and stem not in names else LEAST_NAMED
        if all(map(NUMBER.fullmatch, named)):
            rows = [[*chain(*row)] for row in zip(*(listed[name] for name in names), strict=True)]
            few = len(rows) < LEAST_NUMBERED_ROWS and stem in names
            scores = len(set(named)) <= LEAST_NAMED * len(people) or _repeats(rows)
            if few or scores or columns.usual_columns(names, columns.WEIGHTS):
                continue
            least = least and LEAST_NUMBERED
        asked += names if _share(named, people) >= least else []
    return asked


def _share(names: list[str], known: set[str]) -> float:
    return sum(name in known for name in names) / max(len(names), 1)


def _repeats(rows: list[list[str]]) -> bool:
    """Whether rows often hold a value twice, as scores do and nominations do not."""
    return bool(np.mean([len(set(row)) < len(row) for row in rows]) > 1 / 10)


def _edges(name: str, nodes: list[str], rows: Sequence[tuple[str, ...]], *more: str) -> Table:
    check_limit("edges", len(rows), name)
    frame = pd.DataFrame(rows, range(1, len(rows) + 1), ["source", "target", *more], object)
    return Table(name, frame, nodes=nodes)
