"""Recognising a column that was made from the labels.

An honest column may predict the label perfectly. What gives a leak away is that it has nothing to
say about the unlabelled nodes, or that it is named or worded after the label.
"""

import re

import numpy as np
import pandas as pd

from bgat_pyro.graph.spelling import class_key
from bgat_pyro.readers.cells import Values

# Only values that several labelled nodes share can show anything, and nearly all must be such.
LEAST_SHARED = 0.9
# A leak may have a few typing errors, and more if it is no use for prediction anyway.
LEAST_AGREEING, LEAST_AGREEING_IF_SILENT = 0.98, 0.9
# The chance of leaving out one honest column of a table.
FALSE_ALARM = 0.1
# So many labelled texts are searched for their class's name.
SAMPLE_TEXTS = 500


def gives_away(values: Values, classes: pd.Categorical, label: str, num_columns: int) -> bool:
    """Whether a column was made from the `label` column, which holds each row's `classes`."""
    labelled = classes.codes >= 0
    known, rest = values.codes[labelled], values.codes[~labelled]
    if len(classes.categories) < 2 or not len(known):
        return False
    usable = (rest >= 0) & (values.is_numeric or np.isin(rest, known))
    empty = len(rest) > 0 and 2 * usable.mean() < (known >= 0).mean()
    silent = empty or len(rest) > 1 and np.ptp(rest) == 0
    least = LEAST_AGREEING_IF_SILENT if silent else LEAST_AGREEING
    if not values.is_numeric and _names_class(values, classes) >= least:
        return True
    named = re.search(rf"(^|[\W_]){re.escape(class_key(label))}($|[\W_])", class_key(values.name))
    if not (silent or named or len(rest) <= 1):
        return False
    codes, chance = classes.codes[labelled].astype(np.int64), FALSE_ALARM / num_columns
    # A column for one class, such as the date of a fraud, is blank or 0 for all others.
    marked = known != np.bincount((rest if len(rest) else known) + 1).argmax() - 1
    one_class = codes == np.bincount(codes[marked], minlength=1).argmax()
    if _fixes(known, codes, least, chance) or _fixes(marked * 1, one_class * 1, least, chance):
        return True
    if not (empty and values.is_numeric):
        return False
    # A score gives each class a range, so nodes that are next in rank agree.
    ranks = values.spread(values.numbers)[labelled].argsort().argsort()
    return _fixes(ranks // 2, codes, least, chance)


def _fixes(values: np.ndarray, classes: np.ndarray, least: float, chance: float) -> bool:
    """Whether the values (-1 if blank) fix the `least` share of classes, beyond such a `chance`."""
    shared = np.bincount(values + 1)[values + 1] > 1
    shares = np.bincount(classes) / len(classes)
    cells, sizes = np.unique(
        (values + 1)[shared] * len(shares) + classes[shared], return_counts=True
    )
    agreeing = np.zeros(values.max() + 2, np.int64)
    np.maximum.at(agreeing, cells // len(shares), sizes)
    enough = agreeing.sum() >= max(least, (3 + shares.max()) / 4) * shared.sum()
    log_chance = np.maximum(agreeing - 1, 0).sum() * np.log((shares**2).sum())
    return bool(shared.mean() >= LEAST_SHARED and enough and log_chance < np.log(chance))


def _names_class(values: Values, classes: pd.Categorical) -> float:
    """Return the share of labelled rows whose text names their class, and no other."""
    rows = np.flatnonzero(classes.codes >= 0)[:SAMPLE_TEXTS]
    keys = [class_key(name) for name in classes[rows]]
    patterns = {key: re.compile(rf"(?<!\w){re.escape(key)}(?!\w)") for key in set(keys)}
    texts = [class_key(text) for text in np.append(values.texts, "")[values.codes[rows]]]
    hits = sum(
        bool(patterns[key].search(text))
        and not any(patterns[other].search(text) for other in patterns if other not in key)
        for key, text in zip(keys, texts, strict=True)
    )
    return hits / len(rows) if len(patterns) > 1 else 0
