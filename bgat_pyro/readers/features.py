"""Turning a node table's columns into a feature matrix."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse as sp

from bgat_pyro.limits import check_limit
from bgat_pyro.readers import numbers
from bgat_pyro.readers.columns import as_text, is_row_number, spellings
from bgat_pyro.readers.labels import class_key, gives_away
from bgat_pyro.readers.options import Account, Table, count, some

MOST_WORDS = 50_000

# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_WORD = r"[\u3040-\u30ff\u4e00-\u9fff]|[^\W\u3040-\u30ff\u4e00-\u9fff]+"
_IDENTIFIER = re.compile(r"(^|[\W_])(?i:id|uuid|key)($|:)|[a-z]I[dD]$")


@dataclass
class _Column:
    """A column as its distinct values, and each row's position among them (-1 if blank)."""

    name: str
    table: Table
    codes: np.ndarray
    values: np.ndarray
    readings: dict[str, np.ndarray]

    def spread(self, per_value: np.ndarray) -> np.ndarray:
        return np.append(per_value.astype(float), np.nan)[self.codes]

    def place(self, value: int) -> str:
        row = self.table.frame.index[np.argmax(self.codes == value)]
        return f"{self.table.name}, row {row}, column {self.name!r}"


_Encoded = tuple[sp.csc_array | None, str]


def encode_features(
    table: Table, labels: pd.Series, decimal: str | None, account: Account
) -> list[sp.csc_array]:
    """Encode every column of `table`. `labels` holds each row's class name, or ""."""
    parsed = [_parse(table, name) for name in table.frame]
    marks = {numbers.evident_mark(column.readings) for column in parsed if column.readings} - {None}
    # A column of values such as 1,234 follows the rest of its file.
    usual = marks.pop() if len(marks) == 1 else None if table.separator == ";" else "."
    classes = pd.factorize(labels.where(labels != ""))[0]
    blocks, width = [], 0
    for column in parsed:
        block, use = _encode(column, decimal, usual, account)
        account.columns.append((column.name, use))
        if block is None:
            continue
        blocks.append(block)
        width += block.shape[1]
        check_limit("features", width, table.name, partial=True)
        if gives_away(column.codes, classes, len(parsed)) or _repeats_label(column, labels):
            account.warnings.append(
                f"The column {column.name!r} gives the label away on the labelled nodes. If it "
                "was made from the label, leave it out with --ignore."
            )
    return blocks


def _parse(table: Table, name: str) -> _Column:
    cells = table.frame[name]
    if cells.dtype.kind in "iuf":
        floats = cells.to_numpy(float, na_value=np.nan)
        codes, values = pd.factorize(np.where(np.isfinite(floats), floats, np.nan))
        return _Column(name, table, codes, values, {".": values, ",": values})
    codes, values = pd.factorize(as_text(cells).to_numpy())
    named = isinstance(cells.dtype, pd.CategoricalDtype) or ":string" in spellings(name)
    # Codes such as 02139 are names.
    named = named or any(re.fullmatch(r"0\d+", value) for value in values)
    readings = {} if named else numbers.readings(values)
    present = np.array([value.casefold() not in numbers.MISSING for value in values], bool)
    tally = np.bincount(codes, minlength=len(values))
    numeric = np.zeros(len(values), bool)
    for reading in readings.values():
        numeric |= np.isfinite(reading)
    if not numeric.any() or tally[numeric].sum() < 0.8 * tally[present].sum():
        readings = {}
    codes = np.where(present, np.cumsum(present) - 1, -1)[codes]
    return _Column(
        name, table, codes, values[present], {k: v[present] for k, v in readings.items()}
    )


def _encode(column: _Column, decimal: str | None, usual: str | None, account: Account) -> _Encoded:
    filled = int((column.codes >= 0).sum())
    forms = spellings(column.name)
    if ":ignore" in forms:
        return None, "ignored: its header says so"
    if not filled:
        return None, "ignored: empty"
    if len(column.values) == 1 and (filled == len(column.codes) or filled == 1):
        return None, "ignored: a single value"
    if len(column.values) == filled and (
        _IDENTIFIER.search(column.name) or is_row_number(column.table.frame[column.name])
    ):
        return None, "ignored: an identifier"
    if "label" in forms and not column.readings and len(column.values) > 0.9 * filled:
        return None, "ignored: the nodes' display names"
    if len(column.values) == 1:
        return _categories(column)
    if column.readings:
        return _numeric(column, decimal, usual, account)
    if dates := numbers.date_readings(column.values.tolist()):
        if len(dates) > 1:
            account.warnings.append(
                f"{column.place(0)}: dates such as {column.values[0]!r} could start with the day "
                "or the month, so the column is ignored. Write them as 2024-01-31."
            )
            return None, "ignored: ambiguous dates"
        return _scale(column.spread(dates[0])[:, None]), "dates, standardised"
    if (vectors := _vectors(column)) is not None:
        return _scale(vectors), f"lists of {vectors.shape[1]:,} numbers"
    words = np.mean([len(value.split()) for value in column.values[:1000]])
    lists = np.mean([bool(re.search(r"[;|,]", value)) for value in column.values[:1000]]) > 0.25
    if words <= 4 and not lists and len(column.values) <= 0.75 * filled:
        return _categories(column)
    return _words(column)


def _numeric(column: _Column, decimal: str | None, usual: str | None, account: Account) -> _Encoded:
    point, comma = column.readings["."], column.readings[","]
    mark = decimal or numbers.evident_mark(column.readings) or usual
    if mark is None:
        with np.errstate(all="ignore"):
            ratios = (point / comma)[np.isfinite(point) & (comma != 0)]
        # Two readings that differ by a constant factor are the same once standardised.
        if len(ratios) and not np.allclose(ratios, ratios[0]):
            at = int(np.argmax(np.isfinite(point) & (point != comma)))
            raise ValueError(
                f"{column.place(at)}: {column.values[at]!r} could be {point[at]:g} or "
                f"{comma[at]:g}; name the decimal mark with --decimal"
            )
    values = column.readings[mark or "."]
    if (broken := ~np.isfinite(values)).any():
        at = int(broken.argmax())
        if np.isfinite(point[at]) or np.isfinite(comma[at]):
            raise ValueError(
                f"{column.place(at)}: {column.values[at]!r} does not use the decimal mark "
                f"{mark or '.'!r}; write the column one way, or name the mark with --decimal"
            )
        account.warnings.append(
            f"{column.place(at)}: {some(column.values[broken])} in a column of numbers "
            "counts as missing."
        )
    cells = column.spread(np.where(broken, np.nan, values))[:, None]
    use = "counts, mostly zero" if _mostly_zero(cells)[0] else "numbers, standardised"
    if missing := int(np.isnan(cells).sum()):
        use += f"; {missing:,} missing"
    return _scale(cells), use


def _mostly_zero(cells: np.ndarray) -> np.ndarray:
    return ~(cells < 0).any(axis=0) & ((cells == 0).sum(axis=0) > (cells > 0).sum(axis=0))


def _scale(cells: np.ndarray) -> sp.csc_array:
    """Free (N, F) numbers of their units. NaN becomes the mean, or zero among counts."""
    known = np.isfinite(cells)
    cells = np.where(known, cells, np.nan)
    counts = _mostly_zero(cells)
    cells = np.nan_to_num(cells)
    for at, (values, rows) in enumerate(zip(cells.T, known.T, strict=True)):
        if not values.any():
            continue
        if counts[at]:  # Centring would fill in the zeros of a bag of words.
            values /= np.median(values[values > 0])
        else:
            values /= 2.0 ** np.frexp(np.abs(values).max() / 2)[1]  # Squares must not overflow.
            spread = values[rows].std() if np.ptp(values[rows]) else np.inf
            values[rows] = (values[rows] - values[rows].mean()) / spread
    return sp.csc_array(cells.astype(np.float32))


def _vectors(column: _Column) -> np.ndarray | None:
    """Read cells that each hold the same number of numbers, such as an embedding."""
    rows: list[np.ndarray] = []
    for value in column.values:
        try:
            rows.append(np.array(re.split(r"\s*[,;\s]\s*", value.strip("[]() ")), float))
        except ValueError:
            return None
        if len(rows[-1]) != len(rows[0]) or len(rows[0]) < 2:
            return None
    check_limit("unpacked bytes", 8 * len(column.codes) * len(rows[0]), f"column {column.name!r}")
    return np.vstack([*rows, np.full(len(rows[0]), np.nan)])[column.codes]


def _categories(column: _Column) -> _Encoded:
    keys = np.array([class_key(str(value)) for value in column.values], object)
    merged, names = pd.factorize(keys, sort=True)
    rows = np.flatnonzero(column.codes >= 0)
    block = sp.csc_array(
        (np.ones(len(rows), np.float32), (rows, merged[column.codes[rows]])),
        shape=(len(column.codes), len(names)),
    )
    return block, f"categories, {count(len(names), 'value')}"


def _words(column: _Column) -> _Encoded:
    from sklearn.feature_extraction.text import CountVectorizer

    texts = np.append(column.values, "")[column.codes]
    vectorizer = CountVectorizer(
        token_pattern=_WORD,
        strip_accents="unicode",
        min_df=2,
        max_df=max(len(texts) - 1, 2),
        max_features=MOST_WORDS,
        dtype=np.float32,
    )
    try:
        block = sp.csc_array(vectorizer.fit_transform(texts))
    except ValueError:
        return None, "ignored: no word sets some nodes apart from others"
    which = "commonest" if block.shape[1] == MOST_WORDS else "shared"
    return block, f"text, {count(block.shape[1], which + ' word')}"


def _repeats_label(column: _Column, labels: pd.Series) -> bool:
    """Whether the text of nearly every labelled node names its class, and no other."""
    if column.readings:
        return False
    rows = np.flatnonzero((labels != "").to_numpy())[:500]
    names = [class_key(name) for name in labels.iloc[rows]]
    patterns = {name: re.compile(rf"(?<!\w){re.escape(name)}(?!\w)") for name in names}
    texts = [class_key(text) for text in np.append(column.values, "")[column.codes[rows]]]
    hits = sum(
        bool(patterns[name].search(text))
        and not any(patterns[other].search(text) for other in patterns if other not in name)
        for name, text in zip(names, texts, strict=True)
    )
    return len(patterns) > 1 and hits >= 0.95 * len(rows)
