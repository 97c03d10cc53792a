"""Results as CSV for a spreadsheet."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
# Tables become text this many cells at a time, which bounds the memory that writing takes.
_CHUNK_CELLS = 100_000
_NAMES = {"id": "name", "source": "source_name", "target": "target_name"}


def _guarded(value: Any) -> Any:
    if isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value):
        return "'" + value
    return value


def unguarded(text: str) -> str:
    """Take off the apostrophe that `write_csv` puts before a formula."""
    return text[1:] if _guarded(text[1:]) == text else text


def chunks(rows: int, columns: int) -> Iterator[slice]:
    """Split the rows of a table into parts that are cheap to hold as text."""
    step = 1 + _CHUNK_CELLS // columns
    return (slice(first, first + step) for first in range(0, rows, step))


def number_text(values: np.ndarray) -> pa.Array:
    """Return the shortest text that reads back as each value, and null for NaN."""
    return pa.array(values, from_pandas=True).cast(pa.string())


def names_beside_ids(frame: pd.DataFrame) -> pd.DataFrame:
    """Move each column of display names from the end of a table to just after its ids."""
    beside = {ids: names for ids, names in _NAMES.items() if ids in frame and names in frame}
    others = (column for column in frame if column not in beside.values())
    return frame[[each for column in others for each in (column, beside.get(column)) if each]]


def write_csv(frame: pd.DataFrame, path: Path, encoding: str = "utf-8") -> None:
    """Write a table. An apostrophe goes before text that a spreadsheet would run as a formula."""
    columns = [_values(column) for _, column in frame.items()]
    with path.open("w", encoding=encoding, newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_guarded, frame.columns))
        for part in chunks(*frame.shape):
            writer.writerows(zip(*(_cells(values[part]) for values in columns), strict=True))


def _values(column: pd.Series) -> np.ndarray:
    if column.dtype.kind == "f":
        return column.to_numpy(np.float32)
    return np.where(column.isna(), np.array(None), column.to_numpy(object))


def _cells(values: np.ndarray) -> Any:
    if values.dtype.kind == "f":
        return number_text(values).to_numpy(zero_copy_only=False)
    return map(_guarded, values)
