"""Finding the table in a file: below any title, between comments, with or without a header."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from bgat_pyro.graph.spelling import cell_text
from bgat_pyro.limits import check_limit
from bgat_pyro.readers import columns, grid
from bgat_pyro.readers.files import check_size, extension, read_text
from bgat_pyro.readers.headers import Draft, promote_header
from bgat_pyro.readers.nominations import ragged_list
from bgat_pyro.readers.numbers import NUMBER
from bgat_pyro.readers.options import Account, Options, Table, count, some
from bgat_pyro.readers.rows import (
    COMMENT,
    SAMPLE_ROWS,
    TITLE_ROWS,
    Row,
    check_width,
    find_separator,
    named_separator,
    split_lines,
)
from bgat_pyro.readers.sheets import sheet_rows

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame
HeaderTest: TypeAlias = Callable[[list[str]], bool]

_UNREAD = {".xls", ".ods", ".numbers", ".zip", ".bz2", ".xz", ".json", ".pkl", ".pickle", ".pt"}
_UNREAD |= {".npy", ".dot", ".gv", ".gephi", ".ttl", ".rdf", ".nq", ".dl", ".gdf"}
_NAMED = {"edge": ("source", "target", "weight", "edge_type"), "node": ("id", "node_type", "name")}
# A usual name marks the header even below wider rows, if it is this near the top.
_SURE_ROWS = 3


def read_table(
    source: Source, role: str, label: object, options: Options, account: Account
) -> Draft:
    """Read the ``"edge"`` or ``"node"`` table."""
    if isinstance(source, pd.DataFrame):
        return Draft(replace(from_frame(source, f"the {role} table", role), typed=True), True)
    path = Path(source).expanduser()
    kind = extension(path)
    if kind in (".parquet", ".pq"):
        table = from_frame(_read_parquet(path, role), path.name, role)
        table.frame.index = pd.RangeIndex(1, len(table.frame) + 1)
        return Draft(table, True)
    if kind in _UNREAD:
        raise ValueError(f"{path}: {kind} files are not read; save the table as CSV or xlsx")
    header = getattr(options, f"{role}_header")
    if header is None and kind in (".cites", ".content"):
        header = False
    wanted = [label, *(getattr(options, name) for name in _NAMED[role])]
    named = [name for name in wanted if isinstance(name, str) and not name.isdecimal()]
    usual = columns.conventional_ends if role == "edge" else columns.conventional_id

    def is_header(cells: list[str]) -> bool:
        return usual(cells) is not None or any(columns.matches(cells, name) for name in named)

    table, text = Table(path.name, pd.DataFrame()), ""
    if kind in (".xlsx", ".xlsm"):
        rows = sheet_rows(path, table, role, [*named, *options.keep], options, account)
    else:
        text = _read_text(path, role, options.encoding)
        table.separator = named_separator(options.separator) or find_separator(
            text, role, is_header
        )
        rows, again = (split_lines(text, table.separator, path.name) for _ in range(2))
        listing = role == "edge" and not options.target
        if listing and (listed := ragged_list(_uncommented(again, True, []), path.name, account)):
            return Draft(listed, True)
    found = _gather(rows, text, table, None if header is False else is_header, account)
    if found or header:
        promote_header(table, account)
    elif kind == ".content":
        table.frame.columns = ["id", *table.frame.columns[1:-1], "class"]
    return Draft(table, found or header is not None)


def _read_text(path: Path, role: str, encoding: str) -> str:
    check_size(path, f"{role}s")
    text = read_text(path, encoding)
    if re.match(r"\s*dl[\s,]+(n[rcm]?\s*=|n \d|format)", text, re.IGNORECASE):
        raise ValueError(
            f"{path} is in UCINET's DL format; export it as a matrix or a list of edges"
        )
    check_width(text, path.name)
    return text


def from_frame(frame: pd.DataFrame, name: str, role: str) -> Table:
    """Copy a DataFrame, with stripped text and with any meaningful index as a column."""
    check_limit(f"{role}s", len(frame), name)
    check_limit("features", frame.shape[1] - 2, name)
    index = frame.index
    names_rows = index.dtype.kind == "O" and index.nlevels == 1 and index.name is None
    if role == "edge" and len(frame) > 1 and frame.index.equals(frame.columns) and names_rows:
        frame = frame.reset_index(names="")  # A square table, whose rows are named as its columns.
    elif any(level is not None and level not in frame.columns for level in index.names):
        frame = frame.reset_index(allow_duplicates=True)
    elif role == "node" and names_rows and columns.conventional_id(list(frame)) is None:
        frame = frame.rename_axis("id").reset_index()
    frame = frame.reset_index(drop=True)
    frame = frame.set_axis(columns.distinct_headers(frame.columns.tolist()), axis=1)
    for column, dtype in frame.dtypes.items():
        if dtype.kind == "O" and not isinstance(dtype, pd.CategoricalDtype):
            text = [cell_text(value) for value in frame[column].to_numpy(object)]
            frame[column] = pd.Series(text, dtype=object)
    return Table(name, frame)


def _read_parquet(path: Path, role: str) -> pd.DataFrame:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with path.open("rb") as file:
            stored = pq.ParquetFile(file)
            meta = stored.metadata
            check_limit(f"{role}s", meta.num_rows, str(path))
            packed = sum(meta.row_group(at).total_byte_size for at in range(meta.num_row_groups))
            check_limit("unpacked bytes", max(packed, meta.num_rows * meta.num_columns), str(path))
            # Integers with gaps would otherwise become floats, and long ids would lose digits.
            return stored.read().to_pandas(integer_object_nulls=True)
    except pa.ArrowException as error:
        raise ValueError(f"{path} is truncated, or is not a Parquet file: {error}") from None


def _filled(cells: list[str]) -> int:
    return len(cells) - cells.count("")


def _find_start(sample: list[Row], is_header: HeaderTest) -> tuple[int, bool]:
    """Return the position of the table's first row, and whether it is a recognised header."""
    width = Counter(len(cells) for _, cells in sample[-SAMPLE_ROWS // 2 :]).most_common(1)[0][0]
    for at, (number, cells) in enumerate(sample[:TITLE_ROWS]):
        if (_filled(cells) > 1 or at == len(sample) - 1 or width == 1) and is_header(cells):
            narrower = all(_filled(above) < _filled(cells) for _, above in sample[:at])
            apart = at > 0 and number > sample[at - 1][0] + 1
            # A lone "id" or "node" among the data is only a word; any other match is deliberate.
            sure = columns.conventional_ends(cells) or columns.conventional_id(cells) in (None, 0)
            if len(cells) >= width and (narrower or apart or sure and at < _SURE_ROWS):
                return at, True
    if width == 1:
        return 0, is_header(sample[0][1])
    start = next(at for at, (_, cells) in enumerate(sample) if len(cells) >= width)
    # A spreadsheet pads its title to the table's width, and leaves an empty row below it.
    for at in range(start, min(len(sample) - 1, TITLE_ROWS)):
        if _filled(sample[at][1]) > 1:
            break
        if sample[at + 1][0] > sample[at][0] + 1:
            start = at + 1
    if start and _filled(sample[start - 1][1]) > 1 and is_header(sample[start - 1][1]):
        return start - 1, True
    return start, False


def _is_wide_title(rows: list[Row], separator: str | None) -> bool:
    """Whether the first row is a sentence, which the separator has cut into too many cells."""
    if len(rows) < 3 or NUMBER.fullmatch(rows[0][1][0]):
        return False
    apart = separator == " " or rows[1][0] > rows[0][0] + 1
    return apart and 1 < max(len(cells) for _, cells in rows[1:]) < len(rows[0][1])


def _uncommented(rows: Iterator[Row], delimited: bool, comments: list[Row]) -> Iterator[Row]:
    for row in rows:
        first = row[1][0]
        alone = delimited and len(row[1]) == 1
        if first.startswith(("#", "%", "```")) and (
            alone or COMMENT.match(first) and (len(first) > 1 or _filled(row[1]) == 1)
        ):
            comments.append(row)
        else:
            yield row


def _has_row_names(sample: list[Row], text: str, table: Table, is_header: HeaderTest) -> bool:
    """Whether this is a table as R writes it, with no header cell above the row names."""
    (number, header), *body = sample
    if number != 1 or not body or any(len(cells) != len(header) + 1 for _, cells in body):
        return False
    distinct = len({cells[0] for _, cells in body}) == len(body)
    if not distinct or body[0][0] != 2 or is_header(body[0][1]) or not any(c[-1] for _, c in body):
        return False
    quoted = re.match(r'".*"\n"', text) and (len(header) > 1 or table.separator in (" ", "\t"))
    has_ids = columns.conventional_id(header) is not None or columns.conventional_ends(header)
    return bool(quoted or is_header(header) and not has_ids)


def _below_titles(
    sample: list[Row], table: Table, is_header: HeaderTest, account: Account
) -> tuple[list[Row], bool]:
    """Return the sample from the table's first row on, and whether that is a recognised header."""
    start, found = _find_start(sample, is_header)
    while not found and _is_wide_title(sample[start:], table.separator):
        start += 1
    if start:
        titles = (" ".join(filter(None, cells)) for _, cells in sample[:start])
        account.notes.append(
            f"{table.name}: skipped {count(start, 'row')} above the table: {some(titles)}."
        )
    return sample[start:], found


def _commented_header(
    comments: list[Row], first: Row, table: Table, is_header: HeaderTest
) -> list[Row]:
    """Take the header out of the comments, where SNAP and NumPy write it."""
    above = [row for row in comments if row[0] < first[0]]
    if above and table.separator:
        for _, cells in split_lines(above[-1][1][0].lstrip("#% "), table.separator, table.name):
            if len(cells) == len(first[1]) and is_header(cells):
                comments.remove(above[-1])
                return [(above[-1][0], cells)]
    return []


def _gather(
    rows: Iterator[Row], text: str, table: Table, is_header: HeaderTest | None, account: Account
) -> bool:
    """Fill `table`, and return whether its first row is a recognised header."""
    comments: list[Row] = []
    body = _uncommented(rows, table.separator is not None, comments)
    sample = list(islice(body, SAMPLE_ROWS))
    if not sample:
        raise ValueError(f"{table.name} is empty")
    if table.separator is None:  # A worksheet does not store the empty cells that end a row.
        width = max(len(cells) for _, cells in sample)
        sample = [(number, cells + [""] * (width - len(cells))) for number, cells in sample]
    if is_header and text and _has_row_names(sample, text, table, is_header):
        header, sample, found = [(sample[0][0], ["", *sample[0][1]])], sample[1:], True
    else:
        # Nodes may be called id1 and id2, as the ends' columns often are.
        uses = Counter(cell for row in {tuple(cells) for _, cells in sample} for cell in row)

        def recognise(cells: list[str]) -> bool:
            ends = [cells[at] for at in columns.conventional_ends(cells) or ()]
            nodes = any(end[-1].isdecimal() and uses[end] > 1 for end in ends)
            return bool(is_header and is_header(cells) and not nodes)

        sample, found = _below_titles(sample, table, recognise, account)
        header = [] if found else _commented_header(comments, sample[0], table, recognise)
    table.frame = _cells(header, sample, body, text, table, account)
    table.comments = [cells[0] for _, cells in comments]
    if comments:
        account.notes.append(
            f"{table.name}: skipped {count(len(comments), 'comment line')}, "
            f"such as {some(table.comments[:1])}."
        )
    return found or bool(header)


def _cells(
    header: list[Row],
    sample: list[Row],
    rest: Iterator[Row],
    text: str,
    table: Table,
    account: Account,
) -> pd.DataFrame:
    """Return all cells, below a `header` that the text does not hold as a plain row."""
    width = len(sample[0][1])
    frame = grid.parse_regular(text, table.separator, sample) if table.separator else None
    if frame is None or header and frame.shape[1] != width:
        return grid.rectangle(chain(header, sample, rest), width, table, account)
    for number, cells in header:
        frame = pd.concat(
            [pd.DataFrame([cells], [number], frame.columns).astype(frame.dtypes), frame]
        )
    return frame
