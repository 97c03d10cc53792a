"""The cells of a table whose layout has been found, as a DataFrame of text."""

import io
import re
import sys
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bgat_pyro.limits import check_limit
from bgat_pyro.readers.columns import distinct_headers
from bgat_pyro.readers.files import lines_of
from bgat_pyro.readers.options import Account, Table, count, some
from bgat_pyro.readers.rows import Row

_CELL_BYTES = np.dtype(object).itemsize
_BLOCK_BYTES = 2**24  # Arrow needs each line to fit in one block.


def parse_regular(text: str, separator: str, sample: list[Row]) -> pd.DataFrame | None:
    """Let Arrow parse the table that starts with `sample`, if each line is a whole row.

    Returns None for comments, ragged rows or odd quotes, which `rectangle` takes a row at a time.
    """
    first, width = sample[0][0], len(sample[0][1])
    body = text[sum(map(len, islice(lines_of(text), first - 1))) :].rstrip("\n")
    if not _is_regular(body, separator):
        return None
    names = distinct_headers([""] * width)
    try:
        parsed = pyarrow.csv.read_csv(
            io.BytesIO((body + "\n").encode()),
            pyarrow.csv.ReadOptions(column_names=names, block_size=_BLOCK_BYTES, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid:
        return None
    if len(parsed) != body.count("\n") + 1:
        return None
    parsed = pa.table([pc.utf8_trim_whitespace(column) for column in parsed.columns], names)
    filled = np.zeros(len(parsed), bool)
    for column in parsed.columns:
        filled |= pc.binary_length(column).to_numpy() > 0
        if filled.all():
            break
    parsed = parsed if filled.all() else parsed.filter(filled)
    if [column[0].as_py() for column in parsed.columns] != sample[0][1]:
        return None
    frame = parsed.to_pandas(types_mapper=pd.ArrowDtype, use_threads=False)
    return _trimmed(frame.set_axis(first + np.flatnonzero(filled)))


def _is_regular(body: str, separator: str) -> bool:
    if not separator.isascii() or body.count('"') % 2:
        return False
    if separator == " ":
        padded = any(gap in body for gap in ("  ", " \n", "\n ", "\t", '"', "{"))
        if padded or not body.isascii():
            return False
    elif ' "' in body and re.search(rf'[\n{re.escape(separator)}] +"', "\n" + body):
        return False
    return not (("#" in body or "%" in body) and re.search(r'\n[\s"]*[#%]', "\n" + body))


def rectangle(rows: Iterator[Row], width: int, table: Table, account: Account) -> pd.DataFrame:
    """Gather rows that may end early. One that runs on is an error."""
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
            check_limit("unpacked bytes", _CELL_BYTES * len(flat), table.name, partial=True)
        numbers.append(number)
        flat.extend(map(sys.intern, cells))
    if short:
        account.notes.append(
            f"{table.name}: {count(len(short), 'row')} ended early, first row {short[0]}; "
            "the missing cells count as blank."
        )
    grid = np.array(flat, object).reshape(-1, width)
    return _trimmed(pd.DataFrame(grid, index=numbers, dtype=object, copy=False))


def _trimmed(frame: pd.DataFrame) -> pd.DataFrame:
    """Leave out the empty columns at either side, and name the rest by position."""
    start, stop = 0, frame.shape[1]
    while stop - start > 2 and (frame.iloc[:, stop - 1] == "").all():
        stop -= 1
    while stop - start > 2 and (frame.iloc[:, start] == "").all():
        start += 1
    return frame.iloc[:, start:stop].set_axis(distinct_headers([""] * (stop - start)), axis=1)
