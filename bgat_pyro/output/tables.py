"""Results as CSV for a spreadsheet."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_NAMES = {"id": "name", "source": "source_name", "target": "target_name"}


def _guarded(value: Any) -> Any:
    if isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value):
        return "'" + value
    return value


def unguarded(text: str) -> str:
    """Take off the apostrophe that `write_csv` puts before a formula."""
    return text[1:] if _guarded(text[1:]) == text else text


def _names_beside_ids(frame: pd.DataFrame) -> pd.DataFrame:
    """Move each column of display names from the end of a table to just after its ids."""
    beside = {ids: names for ids, names in _NAMES.items() if ids in frame and names in frame}
    others = (column for column in frame if column not in beside.values())
    return frame[[each for column in others for each in (column, beside.get(column)) if each]]


def write_csv(frame: pd.DataFrame, path: Path, encoding: str = "utf-8") -> None:
    """Write a table. An apostrophe goes before text that a spreadsheet would run as a formula."""
    frame = _names_beside_ids(frame).rename(columns=_guarded)
    columns = [
        column.astype("float32") if column.dtype.kind == "f" else _guarded_cells(column)
        for _, column in frame.items()
    ]
    pd.concat(columns, axis=1).to_csv(path, index=False, encoding=encoding, lineterminator="\r\n")


def _guarded_cells(column: pd.Series) -> pd.Series:
    return pd.Series([_guarded(cell) for cell in column], column.index, object, column.name)
