"""Which two columns of a table hold the ends of its edges."""

import re
from itertools import combinations

import pandas as pd

from bgat_pyro.readers import columns
from bgat_pyro.readers.numbers import NUMBER, is_date
from bgat_pyro.readers.options import Options, Table
from bgat_pyro.readers.rows import SAMPLE_ROWS

# The ends are looked for among so many columns, by the values in so many rows.
SEARCHED_COLUMNS, SEARCHED_ROWS = 5, 5000
# Numbers this large may be Unix times, which reach it in 1973.
LEAST_TIME = 1e8

_TIME = re.compile(
    r"(start|end|first|last|unix)?(time|date|datetime|timestamp)(start|end)?|onset|terminus"
)
# These could also name an end, as in "s, t", unless they come first.
_LEADING_TIME = {"t", "ts", "day", "week", "month", "year", "wave", "period"}
_CLOCK_OR_FRACTION = re.compile(r"\d\d?:\d\d.*|\d+\.\d*[1-9]\d*")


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
    likely = [] if source and target else _likely_ends(table, options)
    source = source or next(name for name in likely if name != target)
    target = target or next(name for name in likely if name != source)
    if source == target:
        raise ValueError(f"--source and --target both name the column {source!r}")
    return source, target


def holds_times(frame: pd.DataFrame, name: str) -> bool:
    """Whether a column holds dates or times, below a first row that may be its header."""
    cells = [cell for cell in columns.as_text(frame[name].iloc[1:SAMPLE_ROWS]) if cell]
    forms = columns.spellings(name)
    if any(map(_TIME.fullmatch, forms)) or name == frame.columns[0] and forms & _LEADING_TIME:
        return True
    timed = [is_date(cell) or bool(_CLOCK_OR_FRACTION.fullmatch(cell)) for cell in cells]
    return any(timed) and all(t or NUMBER.fullmatch(c) for t, c in zip(timed, cells, strict=True))


def _likely_ends(table: Table, options: Options) -> list[str]:
    frame, names = table.frame, table.frame.columns.tolist()
    if table.name.lower().removesuffix(".gz").endswith(".cites"):
        return names[1::-1]  # LINQS lists the cited paper first.
    usual = [names[at] for at in columns.conventional_ends(names) or ()]
    spell = bool(usual) and "start" in columns.spellings(usual[0])
    if usual and (len(names) < 4 or not (spell or holds_times(frame, usual[0]))):
        return usual
    keyed = bool(columns.spellings(names[0]) & {"id", "edgeid"}) and frame[names[0]].is_unique
    unfit = {*columns.ignored(table, options), *columns.usual_columns(names, columns.EDGE_TYPES)}
    unfit |= {names[0]} if keyed or columns.starts_with_row_number(frame) else set()
    first = names[: 2 * SEARCHED_COLUMNS]
    fit = [name for name in first if name not in unfit and not holds_times(frame, name)]
    if spell and usual[0] in fit:
        fit = _beside_spell(frame, usual, fit)
    return _sharing_ids(table, fit[:SEARCHED_COLUMNS]) if fit[1:] else usual or names


def _beside_spell(frame: pd.DataFrame, spell: list[str], names: list[str]) -> list[str]:
    """Return the other `names` if the numbers called start and end are times, and not the ends."""
    weights = columns.usual_columns(names, columns.WEIGHTS)
    names = [name for name in names if name not in (*spell, *weights)]
    start, end = (pd.to_numeric(columns.as_text(frame[name]), errors="coerce") for name in spell)
    if len(names) < 2 or not (start <= end).all():
        return []
    shared = frame[names[0]].isin(frame[names[1]]).mean()
    return names if names[1] == frame.columns[1] or shared > 1 / 2 else []


def _sharing_ids(table: Table, names: list[str]) -> list[str]:
    """Return the first two of `names`, unless two others share far more of their values."""
    text = {name: columns.as_text(table.frame[name].iloc[:SEARCHED_ROWS]) for name in names}
    sets = {name: set(cells) - {""} for name, cells in text.items()}
    shared = {
        (a, b): len(sets[a] & sets[b]) / max(len(sets[a] | sets[b]), 1)
        for a, b in combinations(names, 2)
    }
    best = max(shared, key=shared.__getitem__)
    if shared[best] <= 2 * shared[names[0], names[1]]:
        return names
    if all(map(NUMBER.fullmatch, text[best[1]].iloc[1:SAMPLE_ROWS])):
        # Weights share numbers with ids by chance, so the first column must look like times too.
        times = pd.to_numeric(text[names[0]].iloc[1:], errors="coerce")
        timed = times.min() > LEAST_TIME or times.is_monotonic_increasing and times.nunique() > 2
        weighted = columns.usual_columns(best, columns.WEIGHTS)
        if weighted or not timed or best != tuple(names[1:3]) or shared[best] < 1 / 3:
            return names
    elif names.index(best[1]) < 3:
        return list(best)
    elif shared[names[0], names[1]] or len(sets[best[0]]) < len(sets[names[0]]):
        return names
    raise ValueError(
        f"{table.name}: the edges could run between {names[0]!r} and {names[1]!r}, or between "
        f"{best[0]!r} and {best[1]!r}; name or number the columns with --source and --target"
    )
