"""Choosing the label column, and reading classes from it."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import pandas as pd

from bgat_pyro.limits import check_limit
from bgat_pyro.readers.columns import LABELS, as_text, is_row_number, spellings
from bgat_pyro.readers.options import Account, Table, count, some

_NEVER_A_CLASS = {"n/a", "#n/a", "nan", "<na>", "null", "\\n", "?", "-", "--", "–", "—"}
_NEVER_A_CLASS |= {"unlabelled", "unlabeled"}
# North America, a negative class and an answer in a survey, or three ways to write a blank.
_MAYBE_A_CLASS = {"na", "-1", "unknown"}


def class_key(name: str) -> str:
    """Return what is left of a name without its case, spacing and closing full stop."""
    plain = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
    return plain.removesuffix(".") or plain


def natural_order(name: str) -> tuple[int, int, str]:
    """A sort key that puts whole numbers first, by value."""
    return (0, int(name), name) if re.fullmatch(r"-?[0-9]{1,30}", name) else (1, 0, name)


def guess_label(tables: Sequence[Table]) -> tuple[Table, str] | None:
    """Return the only column that could hold the classes, if there is any column."""
    candidates = [(table, name) for table in tables for name in table.frame]
    if len(candidates) > 1:
        usual = [(table, name) for table, name in candidates if spellings(name) & set(LABELS)]
        for group in (usual, candidates):
            kept = [(table, name) for table, name in group if _could_be_classes(table.frame[name])]
            if len(kept) == 1:
                return kept[0]
        raise ValueError(
            "name the column of classes with --label; the columns are "
            + some((name for _, name in candidates), 20)
        )
    return candidates[0] if candidates else None


def _could_be_classes(column: pd.Series) -> bool:
    text = as_text(column)
    distinct = text[text != ""].nunique()
    named = spellings(column.name) & {"label", "name"} and distinct > 0.9 * len(text)
    return distinct > 1 and not named and not is_row_number(column)


def clean_labels(column: pd.Series, unknown: Sequence[str] | None, account: Account) -> pd.Series:
    """Return each row's class in its commonest spelling, or "" for unknown."""
    text = as_text(column)
    tally = text.value_counts()
    spelt = sorted(tally.index, key=lambda name: (-tally[name], name))
    # A column of integers with gaps is often saved as 1.0, 2.0.
    plain = {name: re.sub(r"^(-?\d+)[.,]0+$", r"\1", name) for name in spelt}
    if not all(re.fullmatch(r"-?\d+", name) for name in plain.values() if name[-1:].isdecimal()):
        plain = {name: name for name in spelt}
    groups: dict[str, list[str]] = {}
    for name in spelt:
        groups.setdefault(class_key(plain[name]), []).append(name)

    if unknown is None:
        blank = groups.keys() & _NEVER_A_CLASS
        doubtful = groups.keys() & _MAYBE_A_CLASS
        if "" not in groups and len(groups.keys() - blank - doubtful) > 1:
            blank, doubtful = blank | doubtful, set()
        for keys, reading in ((blank, "means unknown"), (doubtful, "is a class")):
            for key in sorted(keys):
                account.warnings.append(
                    f"The label {groups[key][0]!r} {reading} here. To choose, list the values "
                    "that mean unknown with --unknown ('' for none but blanks)."
                )
    else:
        blank = {class_key(str(name)) for name in unknown}
        if hidden := sorted(groups.keys() & blank - {""}):
            account.notes.append(f"The labels {some(hidden)} mean unknown.")

    classes = {}
    for key, names in groups.items():
        chosen = "" if key in blank else plain[names[0]]
        classes.update(dict.fromkeys(names, chosen))
        if chosen and len(names) > 1:
            account.notes.append(f"The labels {some(names)} are one class, {chosen!r}.")
    return pd.Series([classes[name] for name in text], text.index, object, column.name)


def check_classes(labels: pd.Series, num_nodes: int, table: str) -> None:
    """Refuse a column of names or measurements, and one with too many classes."""
    given = labels[labels != ""]
    distinct = given.nunique()
    place = f"the column {labels.name!r} of {table}"
    if distinct > max(0.9 * len(given), min(max(num_nodes / 2, 9), 1000)):
        raise ValueError(
            f"{place} has {distinct:,} different values in {count(len(given), 'row')}, such as "
            f"{some(given, 3)}, so it does not hold classes; name another with --label"
        )
    check_limit("classes", distinct, place)


def gives_away(values: np.ndarray, classes: np.ndarray, num_columns: int) -> bool:
    """Whether the labelled rows' values fix their classes, better than chance would let them.

    Both arrays hold codes, with -1 for blank.
    """
    labelled = classes >= 0
    values, classes = values[labelled], classes[labelled]
    shared = (values >= 0) & (np.bincount(values + 1)[values + 1] > 1)
    if not shared.any() or shared.mean() < 0.9:
        return False
    shares = np.bincount(classes) / len(classes)
    cells, sizes = np.unique(values[shared] * len(shares) + classes[shared], return_counts=True)
    agreeing = np.zeros(values.max() + 1)
    np.maximum.at(agreeing, cells // len(shares), sizes)
    if agreeing.sum() < max(0.98 * shared.sum(), (1 + shares.max()) / 2 * shared.sum()):
        return False
    log_chance = np.maximum(agreeing - 1, 0).sum() * np.log((shares**2).sum())
    return bool(log_chance < np.log(0.1 / num_columns))
