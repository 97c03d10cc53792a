"""When two spellings are one id, class or category, in files and in Python alike."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

# A word's other spelling is a slip if the usual one is this many times as common. Case often
# matters in a symbol (CO and Co, AA and Aa), so there it must be far rarer.
WORD_ODDS, SYMBOL_ODDS = 3, 30
# One use of a symbol's other spelling is a slip beside this many of the usual one.
LEAST_USUAL_SYMBOLS = 4

# Past this, a float no longer holds every whole number's digits.
_LARGEST_WHOLE = 1e15
# Three zeros may be a thousand.
_WHOLE = re.compile(r"'?(-?)0*([0-9]+)(?:[.,](?!000$)0+)?")
_EXPONENT = re.compile(r"[0-9](\.[0-9]+)?e\+[0-9]{2}")


def cell_text(value: Any) -> str:
    """Write a typed cell as a CSV file would hold it. A missing value is empty."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value).strip()
    if isinstance(value, list | tuple | np.ndarray):
        return f"[{', '.join(map(cell_text, value))}]" if len(value) else ""
    if pd.isna(value) is True:
        return ""
    whole = isinstance(value, float | np.floating) and abs(float(value)) < _LARGEST_WHOLE
    return str(int(value)) if whole and value % 1 == 0 else str(value)


def tidy(name: str) -> str:
    """Return a name without extra spaces or a closing full stop."""
    plain = " ".join(name.split())
    return plain.removesuffix(".") or plain


def class_key(name: str) -> str:
    """Return what is left of a name without its case, spacing and closing full stop."""
    return tidy(unicodedata.normalize("NFKC", name).casefold())


def loose_key(name: Any) -> str:
    """Like `class_key`, but also the same for 2, "2", "2.0", "2e+00" and "0002"."""
    key = class_key(cell_text(name))
    if _EXPONENT.fullmatch(key):
        return cell_text(float(key))
    return found[1] + found[2] if (found := _WHOLE.fullmatch(key)) else key


def usual_spellings(tally: Mapping[str, int]) -> dict[str, str]:
    """Map each value of a column to the spelling that stands for it, given how common each is.

    Values that differ in case stay apart, unless all but one are slips, or every word in the column
    is written in several ways.
    """
    groups: dict[str, list[str]] = {}
    for name in sorted(tally, key=lambda name: (-tally[name], name)):
        groups.setdefault(class_key(name), []).append(name)
    mixed = len(groups) > 1 and all(names[1:] for names in groups.values())
    careless = mixed and any(map(_is_word, groups.values()))
    spelt: dict[str, str] = {}
    for names in groups.values():
        usual, *others = (tally[name] for name in names)
        if _is_word(names):
            most = max(usual / WORD_ODDS, 1)
        else:
            most = max(usual / SYMBOL_ODDS, usual >= LEAST_USUAL_SYMBOLS)
        slips = careless or max(others, default=0) <= most
        commonest = {tidy(name): name for name in reversed(names)}
        spelt |= {name: names[0] if slips else commonest[tidy(name)] for name in names}
    return spelt


def _is_word(names: list[str]) -> bool:
    plainly = all(
        name in (name.lower(), name.upper(), name.title(), name.capitalize()) for name in names
    )
    return plainly and bool(re.search(r"[^\W\d]{3}|^(no|ok)$", class_key(names[0])))


def positions(known: pd.Index, names: Sequence[Any] | pd.Index) -> np.ndarray:
    """Return the position in `known` of each of `names`, or -1.

    A name that is not there as it stands matches the only one that reads alike.
    """
    wanted = pd.Index(names, tupleize_cols=False)
    found = known.get_indexer(wanted)
    if known.dtype.kind in "iu" and wanted.dtype.kind in "iu":
        return found
    for plain in (cell_text, loose_key):
        if len(lacking := np.flatnonzero(found < 0)):
            keys = list(map(plain, known.tolist()))
            uses = Counter(keys)
            places = {key: at for at, key in enumerate(keys) if uses[key] == 1}
            found[lacking] = [places.get(plain(name), -1) for name in wanted[lacking].tolist()]
    return found


def rows_of(ids: pd.Index, names: Sequence[Any]) -> np.ndarray:
    """Return the row of each of `names`, refusing one that is not among `ids`."""
    rows = positions(ids, names)
    if (rows < 0).any():
        raise ValueError(f"no node has the id {names[int(np.argmin(rows))]!r}")
    return rows


def class_called(name: Any, classes: pd.Index) -> Any:
    """Return the class that a person means by `name`, which is a new one if none is like it."""
    known = classes.tolist()
    if (at := positions(classes, [name])[0]) >= 0:
        return known[at]
    if alike := [each for each in known if loose_key(each) == loose_key(name)]:
        raise ValueError(f"the class {name!r} could be {alike[0]!r} or {alike[1]!r}")
    if known and classes.dtype.kind in "iu" and _WHOLE.fullmatch(loose_key(name)):
        return int(loose_key(name))
    return cell_text(name) if classes.inferred_type == "string" and known else name


def spelt_like(ours: pd.Index, theirs: pd.Index) -> pd.Index:
    """Return `ours`, with each name that is also one of `theirs` written as it is there."""
    at = positions(theirs, ours)
    # Names that `ours` tells apart stay apart, and only the one with the same text matches.
    shared = np.flatnonzero((at >= 0) & (np.bincount(at + 1)[at + 1] > 1))
    at[[row for row in shared if cell_text(ours[row]) != cell_text(theirs[at[row]])]] = -1
    names = ours.to_numpy(object, copy=True)
    names[at >= 0] = theirs.to_numpy(object)[at[at >= 0]]
    respelt = pd.Index(names.tolist(), tupleize_cols=False)
    return ours if respelt.has_duplicates else respelt
