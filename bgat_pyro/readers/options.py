"""What a user can say about their files, and what the readers say back."""

import os
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Literal

import numpy as np
import pandas as pd

from bgat_pyro.graph.spelling import cell_text

Choice = str | int | Literal[False] | None
"""A column's name or position, False for no column, or None for the usual one."""

REMEMBERED = ("ignore", "keep", "unknown")

_EXPECTED: dict[str, tuple[Any, str]] = {
    **dict.fromkeys(REMEMBERED, (str | int | Collection, "a name or a list of names")),
    **dict.fromkeys(("directed", "edge_header", "node_header"), (int | np.bool_, "True or False")),
    **dict.fromkeys(("separator", "decimal", "encoding"), (str, "text")),
    "inherited": (Collection, "a list of names"),
    "text_model": (str | os.PathLike | bool, "a model's name or folder, or True"),
}
_LONGEST = 60  # Characters of a value in a message.


@dataclass(frozen=True)
class Options:
    """The keyword arguments of `read_graph`, which documents them."""

    directed: bool | None = None
    id: str | None = None
    source: str | None = None
    target: str | None = None
    ignore: Sequence[str] = ()
    keep: Sequence[str] = ()
    unknown: Sequence[str] | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    edge_header: bool | None = None
    node_header: bool | None = None
    edge_sheet: str | None = None
    node_sheet: str | None = None
    weight: Choice = None
    edge_type: Choice = None
    node_type: Choice = None
    name: Choice = None
    count_repeats: bool = False
    text_model: str | os.PathLike[str] | bool | None = None
    # The columns that an earlier graph was told of, which these files need not have.
    inherited: Collection[str] = ()

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            kinds, expected = _EXPECTED.get(name, (str | int | np.integer, "a name"))
            if not isinstance(value, kinds | None):
                raise TypeError(f"{name} must be {expected}, not {type(value).__name__}")
            if name in REMEMBERED and value is not None:
                listed = [value] if isinstance(value, str | int) else value
                object.__setattr__(self, name, [cell_text(each) for each in listed])
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"--decimal must be '.' or ',', not {self.decimal!r}")


@dataclass
class Account:
    """Everything that was merged, ignored or assumed while reading."""

    columns: list[tuple[str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)


@dataclass(eq=False)
class Table:
    """A table whose index holds the row numbers that its owner sees.

    A file of edges may also say whether each row runs `one_way`, and list `nodes` without edges.
    A `typed` table is the caller's own DataFrame, whose integers are given back as integers.
    `left_out` names a worksheet's hidden columns.
    """

    name: str
    frame: pd.DataFrame
    separator: str | None = None
    one_way: pd.Series | None = None
    nodes: Sequence[str] = ()
    comments: Sequence[str] = ()
    typed: bool = False
    left_out: Sequence[str] = ()


def some(values: Iterable[Any], limit: int = 5) -> str:
    """Quote the first few values for a message."""
    shown = [str(value) for value in islice(values, limit + 1)]
    cut = (text if len(text) <= _LONGEST else text[: _LONGEST - 3] + "..." for text in shown)
    quoted = [repr(text) for text in islice(cut, limit)]
    return ", ".join(quoted) + (" and more" if len(shown) > limit else "")


def count(number: int, noun: str) -> str:
    """Return "1 node" or "2,708 nodes"."""
    if number != 1:
        noun = re.sub("(?<![aeiou])y$", "ie", noun) + ("es" if noun.endswith("s") else "s")
    return f"{number:,} {noun}"
