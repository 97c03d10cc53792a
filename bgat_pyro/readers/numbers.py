"""Numbers and dates as spreadsheets write them."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

MARKS = (".", ",")
SHEET_ERRORS = frozenset(
    ["#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!", "#spill!", "#calc!"]
)
MISSING = SHEET_ERRORS | frozenset(
    ["", "na", "n/a", "nan", "<na>", "null", "none", "\\n", "?", "-", "--", "–", "—", "."]
    + ["inf", "-inf", "infinity", "-infinity"]
)
NO_ID = frozenset(["NA", "N/A", "n/a", "#N/A", "NaN", "nan", "<NA>", "NULL", "null", "None", "\\N"])
NO_ID |= {"none", "?", "-", ".", *map(str.upper, SHEET_ERRORS)}
NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?([eE][-+]?\d+)?")

_BARE = r"^-?[0-9.,]+([eE][-+]?[0-9]+)?$"
_DECORATION = re.compile(r"[$€£¥₹%]|^'|(?<=\d)[\s'’](?=\d{3}(?!\d))|^(USD|EUR|GBP)|(USD|EUR|GBP)$")
_SPELLINGS = {
    mark: rf"^-?((\d+|[1-9]\d{{0,2}}(\{group}\d\d)*(\{group}\d{{3}})+)(\{mark}\d*)?|\{mark}\d+)"
    r"([eE][-+]?\d+)?$"
    for mark, group in (".,", ",.")
}
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_PLAIN_DATE = re.compile(
    rf"(\d{{4}}[-/]\d\d?[-/]\d\d?|\d\d?[- ]{_MONTH}[- ]\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})([ T].*)?"
    rf"|(19|20)\d\d-(0\d|1[0-2])|{_MONTH}[- ]\d{{4}}"
)
_DAY_OR_MONTH_FIRST = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.]\d\d(\d\d)?( .*)?")
_MONTHS = 12


def _undecorated(text: str) -> str:
    text = _DECORATION.sub("", unicodedata.normalize("NFKC", text)).replace("−", "-").strip()
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1].strip()
    elif text.endswith("-"):
        text = "-" + text[:-1]
    if not text.isascii():
        text = "".join(str(unicodedata.decimal(letter, letter)) for letter in text)
    return text.replace("- ", "-").removeprefix("+")


def _matching(texts: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False)


def _floats(texts: pa.Array) -> np.ndarray:
    values = texts.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return np.where(np.isfinite(values), values, np.nan)


def read(texts: pa.Array, mark: str) -> np.ndarray:
    """Return `texts` as numbers with the decimal `mark`, and NaN where they are none."""
    if mark == "." or pc.all(pc.utf8_is_decimal(texts)).as_py():
        with suppress(pa.ArrowInvalid):
            return _floats(texts)
    # No currency's name is as long as four letters, so such text is not worth cleaning.
    decorated = ~_matching(texts, _BARE)
    rest = texts.filter(decorated)
    decorated[decorated] = _matching(rest, r"\pN") & ~_matching(rest, r"\pL{4}")
    if decorated.any():
        cleaned = pa.array(map(_undecorated, texts.filter(decorated).to_pylist()), texts.type)
        texts = pc.replace_with_mask(texts, pa.array(decorated), cleaned)
    spelt = _matching(texts, _SPELLINGS[mark])
    ungrouped = pc.replace_substring(texts.filter(spelt), "," if mark == "." else ".", "")
    values = np.full(len(texts), np.nan)
    values[spelt] = _floats(pc.replace_substring(ungrouped, ",", "."))
    return values


def are_missing(texts: pa.Array) -> np.ndarray:
    """Mark the texts that stand for a blank."""
    found = pc.is_in(pc.utf8_lower(texts), pa.array(MISSING, texts.type))
    return found.to_numpy(zero_copy_only=False)


def has_codes(texts: pa.Array) -> bool:
    """Whether any text is a whole number with a leading zero."""
    digits = texts.filter(pc.utf8_is_decimal(texts))
    return bool(_matching(digits.filter(pc.starts_with(digits, "0")), "^0.").any())


def is_date(text: str) -> bool:
    """Whether `text` is laid out as a date."""
    return bool(_PLAIN_DATE.fullmatch(text) or _DAY_OR_MONTH_FIRST.fullmatch(text))


def date_readings(texts: Sequence[str], likely: str | None) -> dict[str, np.ndarray]:
    """Return days since 1970, if the "month" or the "day" comes first, for each order that fits.

    Only the `likely` order is returned if it fits.
    """
    parsed = [_DAY_OR_MONTH_FIRST.fullmatch(text) for text in texts]
    seen = {at: {int(parts[at]) for parts in parsed if parts} for at in (1, 2)}
    found = {}
    for order, month, day in (("month", 1, 2), ("day", 2, 1)):
        if max(seen[month], default=0) <= _MONTHS:
            month_first = [
                f"{parts[month]}/{parts[day]}/{text[parts.end(2) + 1 :]}" if parts else text
                for text, parts in zip(texts, parsed, strict=True)
            ]
            found[order] = _days(month_first)
            # Monthly dates fall on the first, and nobody writes the month first with full stops.
            dotted = order == "day" and any(parts and "." in parts[0][:3] for parts in parsed)
            likely = likely or (order if dotted or seen[day] == {1} != seen[month] else None)
    return {likely: found[likely]} if likely and likely in found else found


def _days(texts: Sequence[str]) -> np.ndarray:
    dates = pd.to_datetime(list(texts), format="mixed", utc=True, errors="coerce")
    return ((dates - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)).to_numpy()
