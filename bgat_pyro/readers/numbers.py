"""Numbers and dates as spreadsheets write them."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import pandas as pd

MISSING = frozenset(
    ["", "na", "n/a", "#n/a", "nan", "<na>", "null", "none", "\\n", "?", "-", "--", "–", "—", "."]
    + ["inf", "-inf", "infinity", "-infinity", "#div/0!", "#value!", "#ref!", "#num!"]
)

_DECORATION = re.compile(r"[$€£¥₹%]|^'|(?<=\d)[\s'’](?=\d{3}(?!\d))|^(USD|EUR|GBP)|(USD|EUR|GBP)$")
_SPELLINGS = {
    mark: re.compile(
        rf"[-+]?((\d+|[1-9]\d{{0,2}}(\{group}\d\d)*(\{group}\d{{3}})+)(\{mark}\d*)?|\{mark}\d+)"
        r"([eE][-+]?\d+)?"
    )
    for mark, group in (".,", ",.")
}
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_PLAIN_DATE = re.compile(
    rf"(\d{{4}}[-/]\d\d?[-/]\d\d?|\d\d?[- ]{_MONTH}[- ]\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})([ T].*)?"
)
_DAY_OR_MONTH_FIRST = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.]\d\d(\d\d)?( .*)?")


def _number(text: str, mark: str) -> float:
    text = _DECORATION.sub("", unicodedata.normalize("NFKC", text)).replace("−", "-").strip()
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1].strip()
    elif text.endswith("-"):
        text = "-" + text[:-1]
    text = text.replace("- ", "-")
    if not _SPELLINGS[mark].fullmatch(text):
        return np.nan
    return float(text.replace("," if mark == "." else ".", "").replace(",", "."))


def readings(texts: Sequence[str]) -> dict[str, np.ndarray]:
    """Return the values with a decimal point and with a decimal comma; NaN where there is none."""
    point = np.array([_number(text, ".") for text in texts])
    comma = point.copy()
    for at, text in enumerate(texts):
        if not text.isdecimal():
            comma[at] = _number(text, ",")
    return {".": point, ",": comma}


def evident_mark(values: dict[str, np.ndarray]) -> str | None:
    """Return the decimal mark under which more of the cells are numbers, if either."""
    point, comma = (np.isfinite(values[mark]).sum() for mark in ".,")
    return None if point == comma else "." if point > comma else ","


def date_readings(texts: Sequence[str]) -> list[np.ndarray]:
    """Return days since 1970: no reading, one, or two where day and month could be swapped."""
    if not all(
        _PLAIN_DATE.fullmatch(text) or _DAY_OR_MONTH_FIRST.fullmatch(text) for text in texts
    ):
        return []
    unclear = [_DAY_OR_MONTH_FIRST.fullmatch(text) for text in texts]
    found: list[np.ndarray] = []
    for month, day in ((1, 2), (2, 1)):
        if any(parts and int(parts[month]) > 12 for parts in unclear):
            continue
        month_first = [
            f"{parts[month]}/{parts[day]}/{text[parts.end(2) + 1 :]}" if parts else text
            for text, parts in zip(texts, unclear, strict=True)
        ]
        dates = pd.to_datetime(month_first, format="mixed", utc=True, errors="coerce")
        days = ((dates - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)).to_numpy()
        if np.isfinite(days).all() and (not found or (days != found[0]).any()):
            found.append(days)
    return found
