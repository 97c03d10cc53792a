"""``label_next.csv``: the nodes to label, as a sheet for a person to fill in."""

import re
from pathlib import Path

import pandas as pd

from bgat_pyro.graph import positions
from bgat_pyro.output.tables import write_csv

ANSWER = "answer"
EXACT_ID, EXACT_MARK = "exact_id", "id:"
"""A second copy of an id that a spreadsheet may rewrite, behind a mark that keeps it text."""
ABSENT = "(not in the graph)"
"""The label of a node that was answered in an earlier round, and has gone since."""

_SAFE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,10}")
_NUMBER_OR_DATE = re.compile(
    r"\W*\d.*|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W*\d+|true|false", re.I
)


def write_questions(
    suggested: pd.DataFrame, predictions: pd.DataFrame, typed: pd.DataFrame | None, path: Path
) -> None:
    """Write the `suggested` rows of `predictions`, and below them all that was `typed` so far."""
    sheet = suggested.astype(object).assign(**{ANSWER: ""})
    if typed is not None and len(typed):
        typed = typed.sort_values(ANSWER, key=lambda answers: answers != "", kind="stable")
        rows = positions(pd.Index(predictions["id"], tupleize_cols=False), typed.index.tolist())
        earlier = predictions[suggested.columns].astype(object).reindex(rows).set_axis(typed.index)
        earlier = earlier.assign(id=typed.index, label=earlier["label"].where(rows >= 0, ABSENT))
        sheet = pd.concat([sheet[~sheet.index.isin(rows)], earlier.join(typed)], ignore_index=True)
    exact = [EXACT_MARK + text if _is_fragile(text) else "" for text in map(str, sheet["id"])]
    if any(exact):
        sheet[EXACT_ID] = exact
    # Excel reads UTF-8 only behind a byte-order mark, which plain ASCII does without.
    is_ascii = all(str(cell).isascii() for cell in [*sheet, *sheet.to_numpy().ravel()])
    write_csv(sheet.astype({"confidence": float}), path, "utf-8" if is_ascii else "utf-8-sig")


def _is_fragile(text: str) -> bool:
    return bool(_NUMBER_OR_DATE.fullmatch(text)) and not _SAFE_NUMBER.fullmatch(text)
