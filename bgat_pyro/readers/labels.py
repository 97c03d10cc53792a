"""Choosing the label column, and reading classes from it."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from itertools import islice

import numpy as np
import pandas as pd

from bgat_pyro.limits import check_limit
from bgat_pyro.readers.columns import (
    DISTINCT_SHARE,
    LABELS,
    NODE_TYPES,
    as_text,
    is_row_number,
    spellings,
)
from bgat_pyro.readers.numbers import NUMBER, SHEET_ERRORS
from bgat_pyro.readers.options import Account, Table, count, some

_NEVER_A_CLASS = {"n/a", "#n/a", "nan", "<na>", "null", "\\n", "?", "-", "--", "–", "—"}
_NEVER_A_CLASS |= {"unlabelled", "unlabeled"} | SHEET_ERRORS
# North America, a negative class and an answer in a survey, or three ways to write a blank.
_MAYBE_A_CLASS = {"na", "-1", "unknown"}

# Classes with one label each are credible if they are few, or few beside the nodes.
ALWAYS_CREDIBLE_CLASSES = 9
NEVER_CREDIBLE_CLASSES = 1000
# Whole numbers are codes unless they are many, and either far apart or far from starting at 0.
MANY_NUMBERS = 8
WIDE_GAPS = 3
MOST_NUMBERED_CODES = 30


def class_key(name: str) -> str:
    """Return what is left of a name without its case, spacing and closing full stop."""
    plain = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
    return plain.removesuffix(".") or plain


def natural_order(name: str) -> tuple[int, int, str]:
    """A sort key that puts whole numbers first, by value."""
    return (0, int(name), name) if re.fullmatch(r"-?[0-9]{1,30}", name) else (1, 0, name)


def guess_label(table: Table, taken: Collection[str]) -> str | None:
    """Return the only column that could hold the classes, if there is any besides `taken`."""
    candidates = [name for name in table.frame if name not in taken]
    if len(candidates) <= 1:
        return next(iter(candidates), None)
    usual = [name for name in candidates if spellings(name) & set(LABELS)]
    untyped = [name for name in candidates if not spellings(name) & set(NODE_TYPES)]
    for group in (usual, untyped, candidates):
        kept = list(islice((name for name in group if _could_be_classes(table.frame[name])), 2))
        if len(kept) == 1:
            return kept[0]
    raise ValueError(
        f"name the column of classes with --label; the columns are {some(candidates, 20)}"
    )


def _could_be_classes(column: pd.Series) -> bool:
    text = as_text(column)
    distinct = text[text != ""].nunique()
    named = spellings(column.name) & {"label", "name"} and distinct > DISTINCT_SHARE * len(text)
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

    blank = _unknown_keys(groups, unknown, account)
    classes = {}
    for key, names in groups.items():
        chosen = "" if key in blank else plain[names[0]]
        classes.update(dict.fromkeys(names, chosen))
        if chosen and len(names) > 1:
            account.notes.append(f"The labels {some(names)} are one class, {chosen!r}.")
    return pd.Series([classes[name] for name in text], text.index, object, column.name)


def _unknown_keys(
    groups: dict[str, list[str]], unknown: Sequence[str] | None, account: Account
) -> set[str]:
    """Return the keys of the `groups` of spellings that mean unknown."""
    if unknown is not None:
        blank = {class_key(str(name)) for name in unknown}
        if hidden := sorted(groups.keys() & blank - {""}):
            account.notes.append(f"The labels {some(hidden)} mean unknown.")
        return blank
    blank, doubtful = groups.keys() & _NEVER_A_CLASS, groups.keys() & _MAYBE_A_CLASS
    if "" not in groups and len(groups.keys() - blank - doubtful) > 1:
        blank, doubtful = blank | doubtful, set()
    for keys, reading in ((blank, "means unknown"), (doubtful, "is a class")):
        for key in sorted(keys):
            account.warnings.append(
                f"The label {groups[key][0]!r} {reading} here. To choose, list the values "
                "that mean unknown with --unknown ('' for none but blanks)."
            )
    return blank


def check_classes(labels: pd.Series, num_nodes: int, table: str, account: Account) -> None:
    """Refuse a column of names, and warn of one that holds measurements or several labels."""
    given = labels[labels != ""]
    distinct = given.nunique()
    place = f"the column {labels.name!r} of {table}"
    credible = np.clip(num_nodes / 2, ALWAYS_CREDIBLE_CLASSES, NEVER_CREDIBLE_CLASSES)
    if distinct > max(DISTINCT_SHARE * len(given), credible):
        raise ValueError(
            f"{place} has {distinct:,} different values in {count(len(given), 'row')}, such as "
            f"{some(given, 3)}, so it does not hold classes; name another with --label"
        )
    check_limit("classes", distinct, place)
    classes = given.unique().tolist()
    if _are_measurements(classes):
        account.warnings.append(
            f"The labels in {place} look like measurements ({some(classes, 3)}). Each of the "
            f"{distinct:,} values is read as a class of its own, in no order; to predict ranges, "
            "group the values first."
        )
    elif lists := _lists_of_labels(classes):
        account.warnings.append(
            f"Some labels in {place} look like lists ({some(lists, 3)}). A node has one class, so "
            "each combination is read as a class of its own; for several, fit one column each."
        )


def _are_measurements(classes: list[str]) -> bool:
    if len(classes) <= 2 or not all(map(NUMBER.fullmatch, classes)):
        return False
    values = np.array([name.replace(",", ".") for name in classes], float)
    if not all(value.is_integer() for value in values):
        return True
    scattered = len(values) >= MANY_NUMBERS and np.ptp(values) > WIDE_GAPS * len(values)
    return bool(scattered or len(values) > MOST_NUMBERED_CODES and values.min() > 1)


def _lists_of_labels(classes: list[str]) -> list[str]:
    """Return the classes that list several. A comma may be part of a name, so it needs more."""
    keys = {class_key(name.strip("[]{}'\" ")) for name in classes}

    def is_list(name: str) -> bool:
        parts = [class_key(part.strip("[]{}'\" ")) for part in re.split("[;|,]", name)]
        return len(parts) > 1 and (bool(re.search(r"[;|]|^\[", name)) or bool(keys & set(parts)))

    return list(filter(is_list, classes))
