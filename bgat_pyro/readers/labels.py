"""Choosing the label column, and reading classes from it."""

import re
from collections.abc import Collection, Sequence
from itertools import islice

import numpy as np
import pandas as pd

from bgat_pyro.graph.spelling import class_key, usual_spellings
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

_NEVER_A_CLASS = {
    "n/a",
    "nan",
    "<na>",
    "null",
    "\\n",
    "?",
    "unlabelled",
    "unlabeled",
} | SHEET_ERRORS
# Ways to write a blank that are also classes, each with the classes beside which it would be one.
_MAYBE_A_CLASS = {
    "na": "[A-Z]{2}",
    "-1": r"[-+]?\d+",
    "unknown": "(?!)",
    **dict.fromkeys(("-", "--", "–", "—"), r"\++|\+/-"),
}

# Classes with one label each are credible if they are few, or few beside the nodes.
ALWAYS_CREDIBLE_CLASSES = 9
NEVER_CREDIBLE_CLASSES = 1000
# Whole numbers are codes unless they are many, and either far apart or far from starting at 0.
MANY_NUMBERS = 8
WIDE_GAPS = 3
MOST_NUMBERED_CODES = 30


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
    """Return each row's class in its usual spelling, or "" for unknown."""
    text = as_text(column)
    # A column of integers with gaps is often saved as 1.0, 2.0.
    plain = {name: re.sub(r"^(-?\d+)[.,]0+$", r"\1", name) for name in text.unique()}
    if all(re.fullmatch(r"-?\d+", name) for name in plain.values() if name[-1:].isdecimal()):
        text = text.map(plain)
    tally = text.value_counts()
    spelt = usual_spellings(dict(tally.items()))
    sizes = dict(tally.groupby(spelt).sum().items())
    if unknown is None:
        blank = _placeholders(sizes, str(column.name))
    else:  # Case counts in a symbol: NA is not sodium.
        keys = {class_key(name) for name in unknown if len(name) > 2}
        blank = {name for name in sizes if name in unknown or class_key(name) in keys} - {""}
    if blank:
        account.notes.append(f"The labels {some(sorted(blank))} mean unknown; see --unknown.")
    if slips := [name for name in spelt if name != spelt[name] not in blank]:
        usual = some(spelt[name] for name in slips)
        account.notes.append(f"The labels {some(slips)} are read as {usual}.")
    return text.map(spelt | {name: "" for name in spelt if spelt[name] in blank}).astype(object)


def _placeholders(sizes: dict[str, int], column: str) -> set[str]:
    """Return the labels that mean unknown. Refuse one that could as well be a class."""
    blank = {name for name in sizes if class_key(name) in _NEVER_A_CLASS}
    doubtful = [name for name in sizes if class_key(name) in _MAYBE_A_CLASS and name != "Na"]
    classes = sizes.keys() - {"", *blank, *doubtful}
    gaps = "" in sizes or bool(blank)
    for name in doubtful:
        alike = [each for each in classes if re.fullmatch(_MAYBE_A_CLASS[class_key(name)], each)]
        if name == "-1" and alike:
            # Beside 0, 1, 2 and so on, -1 is PyG's and scikit-learn's word for unknown.
            kept = gaps or len(classes) == 1 or any(each[0] in "-+" for each in alike)
            unclear = classes == {"0", "1"} and 3 * sizes[name] < 2 * sum(sizes.values())
        elif alike:
            kept, unclear = gaps or name.casefold() != "na", True
        else:
            least = min((sizes[each] for each in classes), default=0)
            kept, unclear = False, "" in sizes and not blank and doubtful == [name]
            unclear &= sizes[name] > max(least / 2, 1)
        if unclear and not kept:
            raise ValueError(
                f"the label {name!r} in the column {column!r} could be a class or mean unknown; "
                f"say which with --unknown={name}, or with --unknown '' if only blanks are unknown"
            )
        blank |= set() if kept else {name}
    return blank


def read_types(cells: pd.Series, owner: str, table: str) -> np.ndarray:
    """Return the type of each "edge" or "node", in its usual spelling."""
    text = as_text(cells)
    spelt = usual_spellings(dict(text.value_counts().items()))
    place = f"without --no-{owner}-type, the column {cells.name!r} of {table}"
    check_limit(f"{owner} types", len(set(spelt.values())), place)
    return text.map(spelt).to_numpy(object)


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
