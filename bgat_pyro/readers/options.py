"""What a user can say about their files, and what the readers say back."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import pandas as pd


@dataclass(frozen=True)
class Options:
    """The keyword arguments of `read_graph`, which documents them."""

    id: str | None = None
    source: str | None = None
    target: str | None = None
    ignore: Sequence[str] = ()
    unknown: Sequence[str] | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    edge_header: bool | None = None
    node_header: bool | None = None
    edge_sheet: str | None = None
    node_sheet: str | None = None

    def __post_init__(self) -> None:
        for name in ("ignore", "unknown"):
            if isinstance(value := getattr(self, name), str | int):
                object.__setattr__(self, name, [value])
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"--decimal must be '.' or ',', not {self.decimal!r}")


@dataclass
class Account:
    """Everything that was merged, ignored or assumed while reading."""

    columns: list[tuple[str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@dataclass
class Table:
    """A table whose index holds the row numbers that its owner sees."""

    name: str
    frame: pd.DataFrame
    separator: str | None = None


def some(values: Iterable[Any], limit: int = 5) -> str:
    """Quote the first few values for a message."""
    shown = [str(value) for value in islice(values, limit + 1)]
    quoted = [repr(text if len(text) <= 60 else text[:57] + "...") for text in shown[:limit]]
    return ", ".join(quoted) + (" and more" if len(shown) > limit else "")


def count(number: int, noun: str) -> str:
    """Return "1 node" or "2,708 nodes"."""
    return f"{number:,} {noun}" + ("" if number == 1 else "es" if noun.endswith("s") else "s")
