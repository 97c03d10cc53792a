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
        """With every argument of a dataclass under its own name, but a graph it is bound to."""
        names = (each.name for each in dataclasses.fields(made) if each.init)
        return cls(made, {name: name for name in names if name != "graph"})


class Schema:
    """The only classes that a file can ask for."""

    def __init__(self, kinds: Mapping[str, Kind]) -> None:
        self.kinds, self.names = kinds, {kind.made: name for name, kind in kinds.items()}

    def records(
        self,
        value: Any,
        other: Callable[[Any, str], Any] | None = None,
        first: Callable[[Any], Any] | None = None,
        role: str = "",
    ) -> Any:
        """Replace each object in `value` by a record, after passing it through `first`.

        `other` gets whatever the table lacks, with its `role`: the name of the field that holds it.
        """
        if first is not None and type(value) in self.names:
            value = first(value)
        if (name := self.names.get(type(value))) is not None:
            fields = self.kinds[name].attributes.items()
            return Record(
                name,
                {key: self.records(getattr(value, own), other, first, key) for key, own in fields},
            )
        if type(value) in (list, tuple):
            return type(value)(self.records(item, other, first, role) for item in value)
        if type(value) is dict:
            return {key: self.records(item, other, first, role) for key, item in value.items()}
        return value if other is None else other(value, role)

    def objects(
        self,
        value: Any,
        own: Callable[[Record], Any] | None = None,
        last: Callable[[Any, str], Any] | None = None,
        role: str = "",
    ) -> Any:
        """Undo `records`. `own` gets the records of that kind, and `last` every object made."""
        if type(value) in (list, tuple):
            return type(value)(self.objects(item, own, last, role) for item in value)
        if type(value) is dict:
            return {key: self.objects(item, own, last, role) for key, item in value.items()}
        if not isinstance(value, Record):
            return value
        if (kind := self.kinds.get(value.kind)) is not None:
            parts = value.fields.items()
            made = kind.made(
                **{kind.attributes[key]: self.objects(part, own, last, key) for key, part in parts}
            )
        elif own is not None and value.kind == "own":
            made = own(value)
        else:
            raise ValueError(
                f"it asks for the class {value.kind!r}, which this version does not have"
            )
        return made if last is None else last(made, role)
