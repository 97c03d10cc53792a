"""A column of a node table, and its cells as distinct values that may be numbers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bgat_pyro.graph.spelling import cell_text
from bgat_pyro.readers import numbers
from bgat_pyro.readers.columns import as_text, spellings

# A column of numbers may hold some remarks, such as "about 40".
LEAST_NUMERIC_SHARE = 0.8
# So many values show what kind of text a column holds.
SAMPLE_VALUES = 1000

_OTHER_MARK = {".": ",", ",": "."}


@dataclass(frozen=True)
class Column:
    """A column as it was read. `rows` holds the node of each of its cells."""

    table: str
    cells: pd.Series
    rows: np.ndarray

    def per_node(self, num_nodes: int) -> np.ndarray:
        """Return each node's number, or NaN; or else its text, or None."""
        values = Values(self)
        known = [*values.numbers, np.nan] if values.is_numeric else [*values.texts, None]
        codes = np.full(num_nodes, -1)
        codes[self.rows] = values.codes
        return np.array(known, float if values.is_numeric else object)[codes]


class Values:
    """A column's distinct values, and each cell's position among them in `codes` (-1 if blank)."""

    def __init__(self, column: Column) -> None:
        self.column, self.name = column, str(column.cells.name)
        self._readings: dict[str, np.ndarray] = {}
        self._text: pa.Array | None = None
        if column.cells.dtype.kind in "iuf":
            floats = column.cells.to_numpy(float, na_value=np.nan)
            self.codes, values = pd.factorize(np.where(np.isfinite(floats), floats, np.nan))
            self._readings = dict.fromkeys(numbers.MARKS, values)
            return
        encoded = _arrow(column.cells).dictionary_encode()
        text, point = encoded.dictionary, numbers.read(encoded.dictionary, ".")
        present = np.isfinite(point)
        present[~present] = ~numbers.are_missing(text.filter(~present))
        self.codes = np.where(present, np.cumsum(present) - 1, -1)[encoded.indices.to_numpy()]
        self._text, self._readings["."] = text.filter(present), point[present]

    def __len__(self) -> int:
        return len(self._readings["."])

    @cached_property
    def texts(self) -> np.ndarray:
        """The distinct values as Python strings."""
        if self._text is None:
            return np.array([cell_text(value) for value in self._readings["."]], object)
        return self._text.to_numpy(zero_copy_only=False)

    @cached_property
    def tally(self) -> np.ndarray:
        """The number of cells that hold each distinct value."""
        return np.bincount(self.codes + 1, minlength=len(self) + 1)[1:]

    def reading(self, mark: str) -> np.ndarray:
        """Return the distinct values as numbers with the decimal `mark`; NaN for other text."""
        if mark not in self._readings:
            self._readings[mark] = numbers.read(self._text, mark)
        return self._readings[mark]

    @cached_property
    def is_numeric(self) -> bool:
        """Whether the column holds quantities. Codes such as 02139 are names."""
        if self._text is None:
            return True
        categorical = isinstance(self.column.cells.dtype, pd.CategoricalDtype)
        if categorical or ":string" in spellings(self.name) or numbers.has_codes(self._text):
            return False
        numeric = np.isfinite(self.reading("."))
        if not numeric.all():
            numeric |= np.isfinite(self.reading(","))
        share = self.tally[numeric].sum() / max(self.tally.sum(), 1)
        return bool(share >= LEAST_NUMERIC_SHARE)

    @cached_property
    def evident_mark(self) -> str | None:
        """The decimal mark under which more of the values are numbers, if either."""
        point = np.isfinite(self.reading(".")).sum()
        if (
            self._text is not None
            and point == len(self) > SAMPLE_VALUES
            and np.isnan(numbers.read(self._text[:SAMPLE_VALUES], ",")).any()
        ):
            return "."
        comma = np.isfinite(self.reading(",")).sum()
        return None if point == comma else "." if point > comma else ","

    @property
    def numbers(self) -> np.ndarray:
        """The distinct values as numbers, with a decimal point unless more of them need a comma."""
        return self.reading(self.evident_mark or ".")

    def mark(self, given: str | None, separator: str | None, any_scale: bool = False) -> str:
        """Return the decimal mark: the one `given`, or the one that the values leave no doubt of.

        With `any_scale`, it is enough that both marks give the same numbers up to one factor.
        """
        if (mark := given or self.evident_mark) is None:
            point, comma = map(self.reading, numbers.MARKS)
            differs = np.isfinite(point) & (point != comma)
            if not differs.any() or separator == ",":
                return "."
            at = int(differs.argmax())
            if ("," in self.texts[at]) == (separator == ";"):
                return "," if separator == ";" else "."
            if any_scale and np.allclose(point, comma * point[at] / comma[at], equal_nan=True):
                return "."
            raise ValueError(
                f"{self.place(at)}: {self.texts[at]!r} could be {point[at]:g} or {comma[at]:g}; "
                "name the decimal mark with --decimal"
            )
        unread = np.isnan(self.reading(mark))
        if unread.any() and (odd := unread & np.isfinite(self.reading(_OTHER_MARK[mark]))).any():
            raise ValueError(
                f"{self.place(int(odd.argmax()))}: {self.texts[odd][0]!r} does not use the decimal "
                f"mark {mark!r}; write the column one way, or name the mark with --decimal"
            )
        return mark

    def spread(self, per_value: np.ndarray) -> np.ndarray:
        """Return each cell's row of `per_value`, and NaN for a blank."""
        return np.concatenate([per_value, np.full((1, *per_value.shape[1:]), np.nan)])[self.codes]

    def place(self, value: int) -> str:
        """Say where a distinct value first stands."""
        row = self.column.cells.index[np.argmax(self.codes == value)]
        return f"{self.column.table}, row {row}, column {self.name!r}"


def _arrow(cells: pd.Series) -> pa.Array:
    packed = isinstance(cells.dtype, pd.ArrowDtype) and cells.dtype.kind == "U"
    array = pa.array(cells.array if packed else as_text(cells).to_numpy(), pa.large_string())
    array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    return pc.fill_null(array, "")
