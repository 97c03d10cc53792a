"""Turning objects into records and back, by a table that says which class each kind stands for."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from bgat_pyro.storage.records import Record


class Kind(NamedTuple):
    """A class, and the attribute that each saved field stands for.

    Renaming an attribute changes this table, not the files.
    """

    made: type
    attributes: dict[str, str]

    @classmethod
    def of(cls, made: type, fields: str) -> Kind:
        """From names apart by spaces. ``saved=attribute`` where the two differ."""
        pairs = (name.split("=") for name in fields.split())
        return cls(made, {pair[0]: pair[-1] for pair in pairs})

    @classmethod
    def whole(cls, made: type) -> Kind:
        """With every argument of a dataclass under its own name."""
        return cls(made, {each.name: each.name for each in dataclasses.fields(made) if each.init})


class Schema:
    """The only classes that a file can ask for."""

    def __init__(self, kinds: Mapping[str, Kind]) -> None:
        self.kinds, self.names = kinds, {kind.made: name for name, kind in kinds.items()}

    def records(
        self,
        value: Any,
        other: Callable[[Any, str], Any] | None = None,
        first: Callable[[Any], Any] | None = None,
    ) -> Any:
        """Replace each object in `value` by a record, after passing it through `first`.

        `other` gets whatever the table lacks, with the name of the field that holds it.
        """

        def convert(value: Any, role: str) -> Any:
            if (name := self.names.get(type(value))) is not None:
                value, fields = (
                    first(value) if first else value,
                    self.kinds[name].attributes.items(),
                )
                return Record(
                    name, {saved: convert(getattr(value, own), saved) for saved, own in fields}
                )
            if type(value) in (list, tuple):
                return type(value)(convert(item, role) for item in value)
            if type(value) is dict:
                return {key: convert(item, role) for key, item in value.items()}
            return value if other is None else other(value, role)

        return convert(value, "")

    def objects(self, value: Any, other: Callable[[Record], Any] | None = None) -> Any:
        """Undo `records`. `other` gets the records of kinds that the table lacks."""
        if type(value) in (list, tuple):
            return type(value)(self.objects(item, other) for item in value)
        if type(value) is dict:
            return {key: self.objects(item, other) for key, item in value.items()}
        if not isinstance(value, Record):
            return value
        if (kind := self.kinds.get(value.kind)) is not None:
            parts = value.fields.items()
            return kind.made(
                **{kind.attributes[name]: self.objects(part, other) for name, part in parts}
            )
        if other is None:
            raise ValueError(
                f"it asks for the class {value.kind!r}, which this version does not have"
            )
        return other(value)
