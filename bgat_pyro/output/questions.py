"""``label_next.csv``: the nodes to label, as a sheet for a person to fill in."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from bgat_pyro.graph import rows_of
from bgat_pyro.output.tables import write_csv

if TYPE_CHECKING:
    from bgat_pyro.output.results import Results

ANSWER = "answer"
EXACT_ID, EXACT_MARK = "exact_id", "id:"
"""A second copy of an id that a spreadsheet may rewrite, behind a mark that keeps it text."""

_SAFE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,10}")
_NUMBER_OR_DATE = re.compile(
    r"\W*\d.*|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W*\d+|true|false", re.I
)


def write_questions(results: Results, path: Path) -> None:
    """Write the suggested nodes, and below them the earlier answers, so one file holds them all."""
    sheet = results.lists["label_next"].assign(**{ANSWER: ""})
    if results.answers:
        rows = rows_of(results.fit.graph.ids, list(results.answers))
        earlier = results.predictions.iloc[rows][sheet.columns[:-1]]
        earlier = earlier.assign(**{ANSWER: [str(name) for name in results.answers.values()]})
        sheet = pd.concat([sheet, earlier], ignore_index=True) if len(sheet) else earlier
    exact = [EXACT_MARK + text if _is_fragile(text) else "" for text in map(str, sheet["id"])]
    if any(exact):
        sheet[EXACT_ID] = exact
    # Excel reads UTF-8 only behind a byte-order mark, which plain ASCII does without.
    is_ascii = all(str(cell).isascii() for cell in sheet.to_numpy().ravel())
    write_csv(sheet, path, "utf-8" if is_ascii else "utf-8-sig")


def _is_fragile(text: str) -> bool:
    return bool(_NUMBER_OR_DATE.fullmatch(text)) and not _SAFE_NUMBER.fullmatch(text)
