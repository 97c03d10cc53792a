"""Recognising a column that was made from the labels."""

import re

import numpy as np

from bgat_pyro.readers.cells import Values
from bgat_pyro.readers.labels import class_key

# Only values that several labelled nodes share can show anything, and nearly all must be such.
LEAST_SHARED = 0.9
# A leak may have a few typing errors.
LEAST_AGREEING = 0.98
LEAST_NAMING = 0.95
# The chance of one false warning in a table.
FALSE_ALARM = 0.1
# So many labelled texts are searched for their class's name.
SAMPLE_TEXTS = 500


def gives_away(values: np.ndarray, classes: np.ndarray, num_columns: int) -> bool:
    """Whether the labelled rows' values fix their classes, better than chance would let them.

    Both arrays hold codes, with -1 for blank.
    """
    labelled = classes >= 0
    values, classes = values[labelled], classes[labelled]
    shared = (values >= 0) & (np.bincount(values + 1)[values + 1] > 1)
    if not shared.any() or shared.mean() < LEAST_SHARED:
        return False
    shares = np.bincount(classes) / len(classes)
    cells, sizes = np.unique(values[shared] * len(shares) + classes[shared], return_counts=True)
    agreeing = np.zeros(values.max() + 1, np.int64)
    np.maximum.at(agreeing, cells // len(shares), sizes)
    if agreeing.sum() < max(LEAST_AGREEING, (1 + shares.max()) / 2) * shared.sum():
        return False
    log_chance = np.maximum(agreeing - 1, 0).sum() * np.log((shares**2).sum())
    return bool(log_chance < np.log(FALSE_ALARM / num_columns))


def repeats_label(values: Values, labels: np.ndarray) -> bool:
    """Whether the text of nearly every labelled node names its class, and no other."""
    if values.is_numeric:
        return False
    rows = np.flatnonzero(labels != "")[:SAMPLE_TEXTS]
    names = [class_key(name) for name in labels[rows]]
    patterns = {name: re.compile(rf"(?<!\w){re.escape(name)}(?!\w)") for name in set(names)}
    texts = [class_key(text) for text in np.append(values.texts, "")[values.codes[rows]]]
    hits = sum(
        bool(patterns[name].search(text))
        and not any(patterns[other].search(text) for other in patterns if other not in name)
        for name, text in zip(names, texts, strict=True)
    )
    return len(patterns) > 1 and hits >= LEAST_NAMING * len(rows)
