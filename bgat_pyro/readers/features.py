"""Choosing and fitting a transform for each column of a node table."""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

from bgat_pyro.graph.spelling import class_key, usual_spellings
from bgat_pyro.limits import check_limit
from bgat_pyro.readers import numbers, transforms
from bgat_pyro.readers.cells import LEAST_NUMERIC_SHARE, SAMPLE_VALUES, Column, Values
from bgat_pyro.readers.columns import DISTINCT_SHARE, is_row_number, matches, spellings
from bgat_pyro.readers.embedding import embed, model_name
from bgat_pyro.readers.leaks import gives_away
from bgat_pyro.readers.options import Account, Options, count, some

MOST_WORDS = 50_000
# A word that one node uses relates it to no other.
LEAST_WORD_USERS = 2
# Categories are short, and repeat. Where many cells hold separators, they are lists of tags.
MOST_CATEGORY_WORDS = 4
MOST_CATEGORIES_PER_CELL = 0.75
LEAST_LIST_SHARE = 0.25
# Text this long is more than a person's name, so a text model can find a meaning in it.
LEAST_PROSE_WORDS = 3

_IDENTIFIER = re.compile(r"(^|[\W_])(?i:id|uuid|key)($|:)|[a-z]I[dD]$")


class Encoded(NamedTuple):
    """A column's transform, its features with a row for each cell, and the account's words."""

    transform: transforms.Transform
    block: sp.csc_array
    use: str


@dataclass
class Encoder:
    """Encodes the columns of one table. `coded` says that its text is codes without a meaning."""

    options: Options
    account: Account
    separator: str | None = None
    coded: bool = False

    def encode(self, columns: list[Column], labels: np.ndarray, label: str) -> list[Encoded]:
        """Encode the columns that can serve. `labels` holds each node's class name, or ""."""
        parsed = [Values(column) for column in columns]
        marks = {values.evident_mark for values in parsed if values.is_numeric} - {None}
        # A column of values such as 1,234 follows the rest of its file.
        usual = marks.pop() if len(marks) == 1 else None
        classes = pd.Categorical(np.where(labels == "", np.array(None), labels))
        found, width = [], 0
        for values in parsed:
            reason = _reason_to_ignore(values)
            if any(matches([values.name], name) for name in self.options.keep):
                reason = reason if not len(values) else None
            elif not reason and gives_away(values, classes[values.column.rows], label, len(parsed)):
                reason = "it gives the label away; --keep would use it"
            encoded = reason or self._encode(values, usual)
            if isinstance(encoded, str):
                self.account.columns.append((values.name, f"ignored: {encoded}"))
                continue
            self.account.columns.append((values.name, encoded.use))
            found.append(encoded)
            width += encoded.block.shape[1]
            check_limit("features", width, values.column.table, partial=True)
        return found

    def _encode(self, values: Values, usual: str | None) -> Encoded | str:
        """Return the column's encoding, or the reason why it has none."""
        if len(values) == 1:
            return _categories(values)
        if values.is_numeric:
            given = self.options.decimal or values.evident_mark or usual
            mark = values.mark(given, self.separator, any_scale=True)
            cells = self._readable(values, values.reading(mark), "numbers")
            use = "counts, mostly zero" if _are_counts(cells[:, 0]) else "numbers, standardised"
            if missing := int(np.isnan(cells).sum()):
                use += f"; {missing:,} missing"
            return _scaled(transforms.Numbers(values.name, *_learn_scales(cells), mark), cells, use)
        if np.mean([numbers.is_date(text) for text in values.texts[:SAMPLE_VALUES]]) >= 1 / 2:
            days, order = transforms.read_days(values, None)
            if values.tally[np.isfinite(days)].sum() >= LEAST_NUMERIC_SHARE * values.tally.sum():
                cells = self._readable(values, days, "dates")
                dates = transforms.Dates(values.name, *_learn_scales(cells), order)
                return _scaled(dates, cells, "dates, standardised")
        if (vectors := _vectors(values)) is not None:
            use = f"lists of {vectors.shape[1]:,} numbers"
            return _scaled(transforms.Vectors(values.name, *_learn_scales(vectors)), vectors, use)
        return _categories(values) if _holds_categories(values) else self._text(values)

    def _readable(self, values: Values, read: np.ndarray, what: str) -> np.ndarray:
        if (broken := np.isnan(read)).any():
            self.account.warnings.append(
                f"{values.place(int(broken.argmax()))}: {some(values.texts[broken])} in a column "
                f"of {what} counts as missing."
            )
        return values.spread(read[:, None])

    def _text(self, values: Values) -> Encoded | str:
        sample = values.texts[:SAMPLE_VALUES]
        words = np.mean([len(re.findall(transforms.WORD, text)) for text in sample])
        prose = words >= LEAST_PROSE_WORDS and not self.coded
        of_names = any(form.endswith("name") for form in spellings(values.name))
        model = model_name(self.options.text_model)
        if model and (prose or not (of_names or self.coded)):
            return _meaning(values, model)
        if prose:
            self.account.notes.append(
                f"The column {values.name!r} is read as word counts. Reading it by meaning, with "
                "--text-model, will probably help if it is ordinary language and labels are few."
            )
        return _words(values)


def _reason_to_ignore(values: Values) -> str | None:
    filled, forms = int(values.tally.sum()), spellings(values.name)
    if ":ignore" in forms:
        return "its header says so"
    if not filled:
        return "empty"
    if len(values) == 1 and filled in (1, len(values.codes)):
        return "a single value"
    if len(values) == filled and (
        _IDENTIFIER.search(values.name) or is_row_number(values.column.cells)
    ):
        return "an identifier"
    if "label" in forms and not values.is_numeric and len(values) > DISTINCT_SHARE * filled:
        return "the nodes' display names"
    return None


def _scaled(transform: Any, cells: np.ndarray, use: str) -> Encoded:
    return Encoded(transform, transform.scale(cells), use)


def _are_counts(cells: np.ndarray) -> bool:
    return not (cells < 0).any() and (cells == 0).sum() > (cells > 0).sum()


def _learn_scale(cells: np.ndarray) -> tuple[float, float, float]:
    """Return the unit, centre and spread of one feature."""
    known = cells[np.isfinite(cells)]
    if not known.any():
        return 1.0, 0.0, 0.0
    if _are_counts(known):  # Centring would fill in the zeros of a bag of words.
        return float(np.median(known[known > 0])), 0.0, 1.0
    unit = float(2.0 ** np.frexp(np.abs(known).max() / 2)[1])  # Squares must not overflow.
    known = known / unit
    return unit, float(known.mean()), float(known.std()) if np.ptp(known) else 0.0


def _learn_scales(
    cells: np.ndarray,
) -> tuple[tuple[float, ...], tuple[float, ...], tuple[float, ...]]:
    unit, centre, spread = zip(*map(_learn_scale, cells.T), strict=True)
    return unit, centre, spread


def _vectors(values: Values) -> np.ndarray | None:
    """Read cells that each hold the same number of numbers, such as an embedding."""
    rows: list[np.ndarray] = []
    for text in values.texts:
        vector = transforms.read_vector(text)
        if vector is None or len(vector) < 2 or rows and len(vector) != len(rows[0]):
            return None
        rows.append(vector)
    size = rows[0].nbytes * len(values.codes)
    check_limit("unpacked bytes", size, f"column {values.name!r}")
    return values.spread(np.vstack(rows))


def _holds_categories(values: Values) -> bool:
    sample = values.texts[:SAMPLE_VALUES]
    return bool(
        np.mean([len(text.split()) for text in sample]) <= MOST_CATEGORY_WORDS
        and np.mean([bool(re.search(r"[;|,]", text)) for text in sample]) <= LEAST_LIST_SHARE
        and len(values) <= MOST_CATEGORIES_PER_CELL * values.tally.sum()
    )


def _categories(values: Values) -> Encoded:
    spelt = set(usual_spellings(dict(zip(values.texts, values.tally, strict=True))).values())
    ordered = sorted(spelt, key=lambda name: (class_key(name), name))
    transform, use = (
        transforms.Categories(values.name, tuple(ordered)),
        f"categories, {count(len(spelt), 'value')}",
    )
    return Encoded(transform, transform.apply(values, []), use)


def _words(values: Values) -> Encoded | str:
    counts, words = transforms.count_words(values)
    users = np.diff(counts.indptr)
    all_but_one = max(len(values.codes) - 1, LEAST_WORD_USERS)
    kept = np.flatnonzero((users >= LEAST_WORD_USERS) & (users <= all_but_one))
    if not len(kept):
        return "no word sets some nodes apart from others"
    kept = np.sort(kept[np.argsort(-counts.sum(axis=0)[kept], kind="stable")[:MOST_WORDS]])
    unused = transforms.checksums(np.delete(words, kept))
    transform = transforms.Words(values.name, tuple(words[kept]), tuple(unused))
    which = "commonest" if len(kept) == MOST_WORDS else "shared"
    return Encoded(transform, counts[:, kept], f"text, {count(len(kept), which + ' word')}")


def _meaning(values: Values, model: str) -> Encoded:
    vectors, probe = embed(values.texts.tolist(), model, whole=True)
    centre = np.average(vectors, axis=0, weights=values.tally)
    transform = transforms.Meaning(
        values.name, model, tuple(centre.tolist()), tuple(probe.tolist())
    )
    use = f"text, by meaning: {count(len(centre), 'number')} from {model}"
    return Encoded(transform, transform.centred(values, vectors), use)
