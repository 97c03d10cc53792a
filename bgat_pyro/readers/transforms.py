"""What was learnt from each column, kept so that new nodes get the same features.

The kinds and their fields are part of the saved format.
"""

import re
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd
import scipy.sparse as sp

from bgat_pyro.graph.spelling import class_key, tidy
from bgat_pyro.limits import check_limit
from bgat_pyro.readers import numbers
from bgat_pyro.readers.cells import Values
from bgat_pyro.readers.embedding import embed
from bgat_pyro.readers.options import count, some

# Chinese and Japanese have no spaces, so each of their characters counts as a word.
WORD = r"[\u3040-\u30ff\u4e00-\u9fff]|[^\W\u3040-\u30ff\u4e00-\u9fff]+"
# Another device's rounding leaves the cosine between two embeddings of a text above this.
SAME_MODEL = 0.999


class Transform(Protocol):
    """The way from one column's cells to its features."""

    @property
    def column(self) -> str:
        """The column's name."""

    def names(self) -> list[str]:
        """Return the name of each feature."""

    def apply(self, values: Values, notes: list[str]) -> sp.csc_array:
        """Return a row for each cell, and add to `notes` what could not be used."""


@dataclass(frozen=True)
class Scaled:
    """Numbers freed of their units as ``(x / unit - centre) / spread``. A blank becomes 0."""

    column: str
    unit: tuple[float, ...]
    centre: tuple[float, ...]
    spread: tuple[float, ...]

    def names(self) -> list[str]:
        several = len(self.unit) > 1
        return [f"{self.column}[{at}]" if several else self.column for at in range(len(self.unit))]

    def scale(self, cells: np.ndarray) -> sp.csc_array:
        """Return (cells, F) numbers on the learnt scales. What never varied stays 0."""
        with np.errstate(all="ignore"):
            scaled = ((cells / self.unit - self.centre) / self.spread).astype(np.float32)
        return sp.csc_array(np.where(np.isfinite(scaled), scaled, 0))

    def _scale_readable(self, values: Values, read: np.ndarray, notes: list[str]) -> sp.csc_array:
        broken = np.isnan(read).all(axis=1)
        if broken.any():
            fault = f"{values.place(int(broken.argmax()))}: {some(values.texts[broken], 3)}"
            if broken.all():
                raise ValueError(f"{fault} cannot be read as the fitted graph's column was")
            cells = count(int(values.tally[broken].sum()), "cell")
            notes.append(f"{fault} cannot be read, so {cells} count as missing.")
        return self.scale(values.spread(read))


@dataclass(frozen=True)
class Numbers(Scaled):
    """One quantity, written with the decimal `mark`."""

    mark: str

    def apply(self, values: Values, notes: list[str]) -> sp.csc_array:
        read = values.reading(values.evident_mark or self.mark)
        return self._scale_readable(values, read[:, None], notes)


@dataclass(frozen=True)
class Dates(Scaled):
    """Days. `order` is "day" or "month" if the dates showed which comes first."""

    order: str | None

    def apply(self, values: Values, notes: list[str]) -> sp.csc_array:
        days, _ = read_days(values, self.order)
        return self._scale_readable(values, days[:, None], notes)


@dataclass(frozen=True)
class Vectors(Scaled):
    """Lists of numbers of one length, such as an embedding."""

    def apply(self, values: Values, notes: list[str]) -> sp.csc_array:
        read = np.full((len(values), len(self.unit)), np.nan)
        for at, text in enumerate(values.texts):
            if (vector := read_vector(text)) is not None and len(vector) == len(self.unit):
                read[at] = vector
        return self._scale_readable(values, read, notes)


@dataclass(frozen=True)
class Categories:
    """An indicator for each of `categories`, whatever a cell's case, if only one is like it."""

    column: str
    categories: tuple[str, ...]

    def names(self) -> list[str]:
        return [f"{self.column}={name}" for name in self.categories]

    def apply(self, values: Values, notes: list[str]) -> sp.csc_array:
        keys = Counter(map(class_key, self.categories))
        known = {
            key: at for at, name in enumerate(self.categories) if keys[key := class_key(name)] == 1
        }
        exact = {tidy(name): at for at, name in enumerate(self.categories)}
        found = (exact.get(tidy(text), known.get(class_key(text), -1)) for text in values.texts)
        places = np.fromiter(found, np.int64)
        if (unseen := places < 0).any():
            notes.append(
                f"The column {self.column!r} has {count(int(unseen.sum()), 'unseen category')} on "
                f"{count(int(values.tally[unseen].sum()), 'node')}, read as blank: "
                f"{some(values.texts[unseen])}."
            )
        places = np.append(places, -1)[values.codes]
        rows = np.flatnonzero(places >= 0)
        entries = (np.ones(len(rows), np.float32), (rows, places[rows]))
        return sp.csc_array(entries, shape=(len(places), len(self.categories)))


@dataclass(frozen=True)
class Words:
    """Counts of the `vocabulary`. `unused` holds checksums of the other words that were seen."""

    column: str
    vocabulary: tuple[str, ...]
    unused: tuple[int, ...]

    def names(self) -> list[str]:
        return [f"{self.column}: {word}" for word in self.vocabulary]

    def apply(self, values: Values, notes: list[str]) -> sp.csc_array:
        counts, words = count_words(values)
        places = pd.Index(self.vocabulary, dtype=object).get_indexer(pd.Index(words, dtype=object))
        unseen = places < 0
        unseen[unseen] = ~np.isin(checksums(words[unseen]), self.unused)
        if unseen.any():
            uses = counts.sum(axis=0)
            commonest = words[unseen][np.argsort(-uses[unseen], kind="stable")]
            notes.append(
                f"The column {self.column!r} has {count(int(unseen.sum()), 'unseen word')} "
                f"({uses[unseen].sum() / uses.sum():.1%} of its text), left out: {some(commonest)}."
            )
        entries = counts[:, places >= 0].tocoo()
        moved = (entries.data, (entries.row, places[places >= 0][entries.col]))
        return sp.csc_array(moved, shape=(counts.shape[0], len(self.vocabulary)))


@dataclass(frozen=True)
class Meaning:
    """A text `model`'s embeddings of unit length, less their mean `centre`. A blank becomes 0.

    `probe` is its embedding of one fixed text. Fits of format 2 have none, and read only as much of
    a text as the model takes at once.
    """

    column: str
    model: str
    centre: tuple[float, ...]
    probe: tuple[float, ...] = ()

    def names(self) -> list[str]:
        return [f"{self.column}: meaning {at}" for at in range(len(self.centre))]

    def apply(self, values: Values, notes: list[str]) -> sp.csc_array:
        if not len(values):
            return sp.csc_array((len(values.codes), len(self.centre)), dtype=np.float32)
        vectors, probe = embed(values.texts.tolist(), self.model, whole=bool(self.probe))
        if len(probe) != len(self.centre) or self.probe and probe @ self.probe < SAME_MODEL:
            raise ValueError(f"the text model {self.model!r} is not the one that the fit used")
        return self.centred(values, vectors)

    def centred(self, values: Values, vectors: np.ndarray) -> sp.csc_array:
        """Return each cell's features, given the embedding of each distinct value."""
        centred = np.vstack([vectors - self.centre, np.zeros(len(self.centre))])
        return sp.csc_array(centred.astype(np.float32)[values.codes])


KINDS: dict[str, Any] = {
    "numbers": Numbers,
    "dates": Dates,
    "vectors": Vectors,
    "categories": Categories,
    "words": Words,
    "meaning": Meaning,
}


def join_blocks(blocks: list[tuple[sp.csc_array, np.ndarray]], num_nodes: int) -> sp.csr_array:
    """Set blocks side by side. Each comes with the node of each of its rows."""
    check_limit("features", sum(block.shape[1] for block, _ in blocks))
    moved = [
        sp.csc_array(
            (each.data, rows.astype(np.int32)[each.indices], each.indptr),
            (num_nodes, each.shape[1]),
        )
        for each, rows in blocks
    ]
    return sp.csr_array(sp.hstack(moved, "csc"))


def read_days(values: Values, order: str | None) -> tuple[np.ndarray, str | None]:
    """Return each distinct value as days or NaN, and "day" or "month" if one comes first."""
    dated = np.array([numbers.is_date(text) for text in values.texts], bool)
    found = numbers.date_readings(values.texts[dated].tolist(), order)
    days = np.full(len(values), np.nan)
    days[dated] = next(iter(found.values()), np.nan)
    if len(found) > 1 and not np.array_equal(found["day"], found["month"], equal_nan=True):
        raise ValueError(
            f"{values.place(0)}: dates such as {values.texts[0]!r} could start with the day or the "
            "month; write them as 2024-01-31, or leave the column out with --ignore"
        )
    return days, next(iter(found)) if len(found) == 1 else None


def read_vector(text: str) -> np.ndarray | None:
    """Return the numbers that `text` lists, if it lists nothing else."""
    try:
        return np.array(re.sub("[,;]", " ", text.strip("[]() ")).split(), float)
    except ValueError:
        return None


def count_words(values: Values) -> tuple[sp.csc_array, np.ndarray]:
    """Return how often each cell uses each word, and the words in alphabetical order."""
    from sklearn.feature_extraction.text import CountVectorizer

    vectorizer = CountVectorizer(token_pattern=WORD, strip_accents="unicode", dtype=np.float32)
    if not any(map(vectorizer.build_analyzer(), values.texts)):
        return sp.csc_array((len(values.codes), 0), dtype=np.float32), np.empty(0, object)
    counts = sp.csr_array(vectorizer.fit_transform([*values.texts, ""]))
    return counts[values.codes].tocsc(), vectorizer.get_feature_names_out()


def checksums(words: Sequence[str] | np.ndarray) -> list[int]:
    """Return a number for each word, which recognises it without storing it."""
    return [zlib.crc32(word.encode()) for word in words]
