"""Results as CSV for a spreadsheet."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_QUOTED = re.compile(r'[",\r\n]')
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
        file.write(",".join(map(_field, frame.columns)) + "\r\n")
        for part in chunks(*frame.shape):
            cells = (_cells(values[part]).fill_null("") for values in columns)
            lines = pc.binary_join_element_wise(*cells, ",")
            file.write("\r\n".join(lines.to_numpy(zero_copy_only=False)) + "\r\n")


def _values(column: pd.Series) -> np.ndarray:
    if column.dtype.kind == "f":
        return column.to_numpy(np.float32)
    return np.where(column.isna(), "", column.to_numpy(object))


def _cells(values: np.ndarray) -> pa.Array:
    if values.dtype.kind == "f":
        return number_text(values)
    return pa.array([_field(value) for value in values], pa.string())


def _field(value: Any) -> str:
    text = str(_guarded(value))
    return '"' + text.replace('"', '""') + '"' if _QUOTED.search(text) else text
