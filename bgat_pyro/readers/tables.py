"""Finding the table in a file: below any title, between comments, with or without a header."""

import os
import re
import sys
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from bgat_pyro.limits import check_limit
from bgat_pyro.readers import columns
from bgat_pyro.readers.files import check_size, extension, text_lines
from bgat_pyro.readers.options import Account, Options, Table, count, some
from bgat_pyro.readers.rows import COMMENT, SAMPLE_ROWS, Row, sheet_rows, split_lines, split_text

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame

_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?([eE][-+]?\d+)?")
_UNREAD = {".xls", ".ods", ".numbers", ".zip", ".bz2", ".xz", ".json", ".pkl", ".pickle", ".pt"}
_UNREAD |= {".npy", ".mtx", ".net", ".dot", ".gephi"}


@dataclass
class Draft:
    """A table whose first row may yet turn out to be its header."""

    table: Table
    settled: bool


def read_table(
    source: Source, role: str, label: object, options: Options, account: Account
) -> Draft:
    """Read the ``"edge"`` or ``"node"`` table."""
    if isinstance(source, pd.DataFrame):
        return Draft(from_frame(source, f"the {role} table", role), True)
    path = Path(source).expanduser()
    kind = extension(path)
    if kind in (".parquet", ".pq"):
        table = from_frame(_read_parquet(path, role), path.name, role)
        table.frame.index = pd.RangeIndex(1, len(table.frame) + 1)
        return Draft(table, True)
    if kind in _UNREAD:
        raise ValueError(f"{path}: {kind} files are not read; save the table as CSV or xlsx")
    wanted = (options.source, options.target) if role == "edge" else (options.id, label)
    named = [name for name in wanted if isinstance(name, str) and not name.isdecimal()]

    def is_header(cells: list[str]) -> bool:
        usual = columns.conventional_ends if role == "edge" else columns.conventional_id
        return usual(cells) is not None or any(columns.matches(cells, name) for name in named)

    separator = None
    if kind in (".xlsx", ".xlsm"):
        rows = sheet_rows(path, role, getattr(options, f"{role}_sheet"), account)
    else:
        check_size(path, f"{role}s")
        lines = text_lines(path, options.encoding)
        rows, separator = split_text(lines, path.name, options.separator, is_header)
    header = getattr(options, f"{role}_header")
    if header is None and kind in (".cites", ".content"):
        header = False
    recognise = (lambda cells: False) if header is False else is_header
    table, found = _gather(rows, Table(path.name, pd.DataFrame(), separator), recognise, account)
    if found or header:
        _promote_header(table, account)
    elif kind == ".content":
        table.frame.columns = ["id", *table.frame.columns[1:-1], "class"]
    return Draft(table, found or header is not None)


def from_frame(frame: pd.DataFrame, name: str, role: str) -> Table:
    """Copy a DataFrame, with stripped text and with any meaningful index as a column."""
    check_limit(f"{role}s", len(frame), name)
    check_limit("features", frame.shape[1] - 2, name)
    index = frame.index
    names_rows = index.dtype.kind == "O" and index.nlevels == 1 and index.name is None
    if any(level is not None and level not in frame.columns for level in index.names):
        frame = frame.reset_index(allow_duplicates=True)
    elif role == "node" and names_rows and columns.conventional_id(list(frame)) is None:
        frame = frame.rename_axis("id").reset_index()
    frame = frame.reset_index(drop=True)
    frame = frame.set_axis(columns.distinct_headers(frame.columns.tolist()), axis=1)
    for column, dtype in frame.dtypes.items():
        if dtype.kind == "O" and not isinstance(dtype, pd.CategoricalDtype):
            text = [columns.cell_text(value) for value in frame[column].to_numpy(object)]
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


def _find_start(sample: list[Row], is_header: Callable[[list[str]], bool]) -> tuple[int, bool]:
    """Return the position of the table's first row, and whether it is a recognised header."""
    width = Counter(len(cells) for _, cells in sample[-SAMPLE_ROWS // 2 :]).most_common(1)[0][0]
    for at, (number, cells) in enumerate(sample[:20]):
        if (_filled(cells) > 1 or at == len(sample) - 1 or width == 1) and is_header(cells):
            narrower = all(_filled(above) < _filled(cells) for _, above in sample[:at])
            apart = at > 0 and number > sample[at - 1][0] + 1
            # A lone "id" or "node" among the data is only a word; any other match is deliberate.
            sure = columns.conventional_ends(cells) or columns.conventional_id(cells) in (None, 0)
            if len(cells) >= width and (narrower or apart or sure and at < 3):
                return at, True
    if width == 1:
        return 0, is_header(sample[0][1])
    start = next(at for at, (_, cells) in enumerate(sample) if len(cells) >= width)
    # A spreadsheet pads its title to the table's width, and leaves an empty row below it.
    for at in range(start, min(len(sample) - 1, 20)):
        if _filled(sample[at][1]) > 1:
            break
        if sample[at + 1][0] > sample[at][0] + 1:
            start = at + 1
    if start and _filled(sample[start - 1][1]) > 1 and is_header(sample[start - 1][1]):
        return start - 1, True
    return start, False


def _is_wide_title(rows: list[Row], separator: str | None) -> bool:
    """Whether the first row is a sentence, which the separator has cut into too many cells."""
    if len(rows) < 3 or _NUMBER.fullmatch(rows[0][1][0]):
        return False
    apart = separator == " " or rows[1][0] > rows[0][0] + 1
    return apart and 1 < max(len(cells) for _, cells in rows[1:]) < len(rows[0][1])


def _gather(
    rows: Iterator[Row], table: Table, is_header: Callable[[list[str]], bool], account: Account
) -> tuple[Table, bool]:
    comments: list[Row] = []

    def uncommented() -> Iterator[Row]:
        for row in rows:
            first = row[1][0]
            alone = table.separator is not None and len(row[1]) == 1
            if first.startswith(("#", "%")) and (
                alone or COMMENT.match(first) and (len(first) > 1 or _filled(row[1]) == 1)
            ):
                comments.append(row)
            else:
                yield row

    body = uncommented()
    sample = list(islice(body, SAMPLE_ROWS))
    if not sample:
        raise ValueError(f"{table.name} is empty")
    if table.separator is None:  # A worksheet does not store the empty cells that end a row.
        width = max(len(cells) for _, cells in sample)
        sample = [(number, cells + [""] * (width - len(cells))) for number, cells in sample]
    start, found = _find_start(sample, is_header)
    while not found and _is_wide_title(sample[start:], table.separator):
        start += 1
    if start:
        titles = (" ".join(filter(None, cells)) for _, cells in sample[:start])
        account.notes.append(
            f"{table.name}: skipped {count(start, 'row')} above the table: {some(titles)}."
        )
    sample = sample[start:]
    above = [row for row in comments if row[0] < sample[0][0]]
    if above and not found and table.separator:  # SNAP and NumPy write the header as a comment.
        text = [above[-1][1][0].lstrip("#% ")]
        for _, cells in split_lines(text, table.separator, table.name):
            if len(cells) == len(sample[0][1]) and is_header(cells):
                sample, found = [(above[-1][0], cells), *sample], True
                comments.remove(above[-1])
    table.frame = _rectangle(chain(sample, body), len(sample[0][1]), table, account)
    if comments:
        first = some([comments[0][1][0]])
        account.notes.append(
            f"{table.name}: skipped {count(len(comments), 'comment line')}, such as {first}."
        )
    return table, found


def _rectangle(rows: Iterator[Row], width: int, table: Table, account: Account) -> pd.DataFrame:
    numbers: list[int] = []
    short: list[int] = []
    flat: list[str] = []
    for number, cells in rows:
        if len(cells) != width:
            # With spaces between cells, nothing shows which cell of a short row is missing.
            if any(cells[width:]) or len(cells) < width and table.separator == " " and width > 2:
                raise ValueError(
                    f"{table.name}, row {number}, has {count(len(cells), 'cell')} where row "
                    f"{numbers[0]} has {width}: {some(cells)}. Put quotes around cells that hold "
                    "the separator, or name the separator with --separator"
                )
            if len(cells) < width and table.separator:
                short.append(number)
            cells = (cells + [""] * width)[:width]
            check_limit("unpacked bytes", 8 * len(flat), table.name, partial=True)
        numbers.append(number)
        flat.extend(map(sys.intern, cells))
    if short:
        account.notes.append(
            f"{table.name}: {count(len(short), 'row')} ended early, first row {short[0]}; "
            "the missing cells count as blank."
        )
    grid = np.array(flat, object).reshape(-1, width)
    while grid.shape[1] > 2 and not any(grid[:, -1]):
        grid = grid[:, :-1]
    while grid.shape[1] > 2 and not any(grid[:, 0]):
        grid = grid[:, 1:]
    names = columns.distinct_headers([""] * grid.shape[1])
    return pd.DataFrame(grid, index=numbers, columns=names, dtype=object, copy=False)


def _promote_header(table: Table, account: Account) -> None:
    cells = table.frame.to_numpy()
    repeats = (cells == cells[0]).all(axis=1)
    if repeats.sum() > 1:
        account.notes.append(
            f"{table.name}: skipped {count(int(repeats.sum()) - 1, 'repeat')} of the header."
        )
    table.frame = table.frame[~repeats].set_axis(columns.distinct_headers(cells[0]), axis=1)


def _settle(draft: Draft, header: bool, role: str, account: Account) -> Table:
    table = draft.table
    reading = "as the header" if header else "as data, since it does not look like a header"
    flag = f"--no-{role}-header" if header else f"--{role}-header"
    first = some(table.frame.iloc[0], 3)
    account.notes.append(
        f"{table.name}: read row {table.frame.index[0]} ({first}) {reading}; {flag} says otherwise."
    )
    if header:
        _promote_header(table, account)
    return table


def settle_nodes(draft: Draft, mentioned: Collection[str], account: Account) -> Table:
    """Decide on a node table's header, knowing the ids that the edges mention."""
    if draft.settled:
        return draft.table
    cells = draft.table.frame.to_numpy()
    while len(cells) > 2 and _filled(cells[0].tolist()) == 1 and cells[0, 0] not in mentioned:
        if _is_node_row(cells[1:], mentioned):
            break
        account.notes.append(f"{draft.table.name}: skipped the title {some(cells[0, :1])}.")
        draft.table.frame, cells = draft.table.frame.iloc[1:], cells[1:]
    header = not _is_node_row(cells, mentioned)
    if header and len(cells) > 2 and all(cells[1]) and not _is_node_row(cells[1:], mentioned):
        numeric = any(map(_NUMBER.fullmatch, cells[1]))
        if not numeric and not any(cell in mentioned for cell in cells[1]):
            first, second = draft.table.frame.index[:2]
            raise ValueError(
                f"{draft.table.name}: row {first} ({some(cells[0], 3)}) or row {second} "
                f"({some(cells[1], 3)}) could be the header; name one of its columns with --id"
            )
    return _settle(draft, header, "node", account)


def _is_node_row(cells: np.ndarray, mentioned: Collection[str]) -> bool:
    first = cells[0]
    if not first[0]:
        return False
    if first[0] in mentioned or _NUMBER.fullmatch(first[0]) or not any(first[1:]):
        return True
    words = [at for at, cell in enumerate(first) if cell and not _NUMBER.fullmatch(cell)]
    return any(first[at] in cells[1:, at] for at in words)


def settle_edges(draft: Draft, listed: Collection[str], account: Account) -> Table:
    """Decide on an edge table's header, knowing the ids in the node table."""
    if draft.settled:
        return draft.table
    frame = draft.table.frame
    cells = frame.to_numpy()[:, :2]
    while len(cells) > 1 and cells[0, 0] and not cells[0, -1] and cells[0, 0] not in listed:
        account.notes.append(f"{draft.table.name}: skipped the title {some(cells[0, :1])}.")
        frame, cells = frame.iloc[1:], cells[1:]
    draft.table.frame = frame
    first, others = cells[0].tolist(), set(cells[1:].ravel())
    if not all(first):
        return _settle(draft, True, "edge", account)
    if any(cell in listed or cell in others or _NUMBER.fullmatch(cell) for cell in first):
        return _settle(draft, False, "edge", account)
    numbered = all(map(_NUMBER.fullmatch, others))
    if others and (numbered or sum(cell in listed for cell in others) > 0.9 * len(others)):
        return _settle(draft, True, "edge", account)
    raise ValueError(
        f"{draft.table.name}, row {frame.index[0]} ({some(first)}), could be a header or an "
        "edge; say which with --edge-header or --no-edge-header"
    )
