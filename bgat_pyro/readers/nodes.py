"""Node ids: finding their column, and merging repeated rows."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from bgat_pyro.graph.spelling import loose_key
from bgat_pyro.readers import columns
from bgat_pyro.readers.numbers import NO_ID
from bgat_pyro.readers.options import Account, Table, count, some

# An id column is not looked for among the features that follow these.
_SEARCHED_COLUMNS = 20
# So many of a column's values are also tried in other spellings.
_SEARCHED_IDS = 1000
TOTAL = r"(?i)(grand )?(totals?|sum):?"
_ROUNDED = re.compile(r"\d([.,]\d+E\+1[1-9]|\.\d+[eE]\+(1[5-9]|[2-9]\d))")


def id_column(table: Table, wanted: str | None, mentioned: Collection[str]) -> str:
    """Return the id column: the named one, or else the one that the edges mention most."""
    if wanted is not None:
        return columns.find_column(table, wanted, "--id")
    names = table.frame.columns.tolist()
    if not names:
        raise ValueError(f"{table.name} has no columns")

    keys = set(map(loose_key, mentioned))

    def overlap(name: str) -> int:
        values = columns.as_text(table.frame[name]).unique()
        loosely = sum(loose_key(value) in keys for value in values[:_SEARCHED_IDS])
        return max(loosely, sum(value in mentioned for value in values))

    usual = columns.conventional_id(names)
    if usual is not None and overlap(names[usual]):
        return names[usual]
    candidates = names[:_SEARCHED_COLUMNS]
    if columns.starts_with_row_number(table.frame):
        candidates = candidates[1:] + candidates[:1]
    return max(candidates, key=overlap)


def prefer_index(table: Table, key: str, index: pd.Index, mentioned: Collection[str]) -> str:
    """Use a DataFrame's integer index as the ids if the edges mention it far more than `key`."""
    ours, theirs = (
        len(set(columns.as_text(values)) & set(mentioned))
        for values in (index.to_series(), table.frame[key])
    )
    if "index" in table.frame or ours < max(2 * theirs, 1):
        return key
    table.frame = table.frame.assign(index=index.to_numpy())
    return "index"


def drop_total(table: Table, key: str, mentioned: Collection[str], account: Account) -> None:
    """Leave out the row of sums that ends a spreadsheet."""
    for row, name in columns.as_text(table.frame[key].iloc[-1:]).items():
        if re.fullmatch(TOTAL, name) and name not in mentioned:
            account.notes.append(f"{table.name}: skipped row {row}, {name!r}, as a row of sums.")
            table.frame = table.frame.iloc[:-1]


def read_ids(column: pd.Series, table: str, filled: np.ndarray) -> pd.Series:
    """Return a column of ids as text. Every row in `filled` must have one, with all its digits."""
    text = columns.as_text(column)
    if (blank := (text.to_numpy() == "") & filled).any():
        raise ValueError(
            f"{table}, row {text.index[blank.argmax()]}, has no id in the column {column.name!r}"
        )
    for value in text.unique() if "+" in "".join(text.to_numpy()) else ():
        if _ROUNDED.fullmatch(value):
            raise ValueError(
                f"{table}, row {(text == value).idxmax()}: the id {value!r} has been rounded to a "
                "number and has lost digits; keep the column as text and save it again"
            )
    return text


def listed_ids(table: Table, key: str, account: Account) -> pd.Series:
    """Return a node table's ids, and drop its empty rows and those whose id is a repeated NA."""
    filled = filled_rows(table.frame)
    ids = read_ids(table.frame[key], table.name, filled)
    if (nameless := (ids.isin(NO_ID) & ids.duplicated(keep=False)).to_numpy()).any():
        rows = count(int(nameless.sum()), "row")
        account.notes.append(
            f"{table.name}: skipped {rows} without an id: {some(ids[nameless], 1)}."
        )
    kept = filled & ~nameless
    table.frame = table.frame if kept.all() else table.frame[kept]
    return ids[kept].copy()


def filled_rows(frame: pd.DataFrame) -> np.ndarray:
    """Mark the rows that hold anything."""
    filled = np.zeros(len(frame), bool)
    for name in frame:
        filled |= columns.as_text(frame[name]).to_numpy() != ""
        if filled.all():
            break
    return filled


def merge_repeats(table: Table, ids: pd.Series, account: Account) -> pd.Series:
    """Leave one row for each id, and return the ids. Rows that disagree are an error."""
    repeated = ids.duplicated(keep=False)
    if not repeated.any():
        return ids
    frame, first = table.frame.copy(), ~ids.duplicated()
    first_row = pd.Series(ids.index[first], ids[first].to_numpy())
    for name in frame:
        text = columns.as_text(frame.loc[repeated, name])
        if columns.is_row_number(frame[name]):
            continue
        given = pd.DataFrame({"id": ids[repeated], "text": text})[text != ""].drop_duplicates()
        if (clashes := given["id"].duplicated()).any():
            node = given["id"][clashes].iloc[0]
            (row, one), (other_row, other) = given["text"][given["id"] == node].iloc[:2].items()
            raise ValueError(
                f"{table.name} lists the id {node!r} on rows {row} and {other_row}, "
                f"with {one!r} and {other!r} in the column {name!r}"
            )
        frame.loc[first_row[given["id"]].to_numpy(), name] = frame.loc[given.index, name].to_numpy()
    table.frame = frame[first]
    account.notes.append(
        f"{table.name}: merged {count(int((~first).sum()), 'repeated row')}, "
        f"for {some(ids[~first].unique())}."
    )
    return ids[first]
