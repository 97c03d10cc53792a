"""A user's own code in a saved fit: only its description is kept, until it is passed again."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np

from bgat_pyro.models.protocols import Informable
from bgat_pyro.storage.records import Record

_ROLES = {"engine": "inference", "functions": "expert's fitted function"}
_PASSED_AGAIN = ("prior", "classifier", "experts")


@dataclass(frozen=True, repr=False, eq=False)
class NotSaved:
    """Stands for a user's own prior, expert, classifier, sampler, engine or guide."""

    role: str
    description: str
    class_name: str = ""
    beliefs: np.ndarray | None = None

    def __call__(self, *arguments: Any, **keywords: Any) -> NoReturn:
        again = f"pass it again: load(path, {self.role}=...)"
        raise ValueError(
            f"this needs the fit's own {self.role}, {self.description}, and code is not saved; "
            + (again if self.role in _PASSED_AGAIN else "build the model and fit it again")
        )

    model = edge_probabilities = run = fit = __call__

    def __repr__(self) -> str:
        return self.description


def own_record(part: Any, role: str, beliefs: np.ndarray | None) -> Record:
    """Describe a part that is not ours. `beliefs` are those that a prior was informed by."""
    if not isinstance(part, NotSaved):
        part = NotSaved(_ROLES.get(role, role), repr(part), type(part).__name__, beliefs)
    return Record("own", dict(vars(part)))


@dataclass
class PassedAgain:
    """Puts the `parts` that a user passes to `load` where their descriptions stand."""

    parts: dict[str, Any]
    placed: set[str] = field(default_factory=set)

    def __call__(self, record: Record) -> Any:
        if record.kind != "own":
            raise ValueError(
                f"it asks for the class {record.kind!r}, which this version does not have"
            )
        missing = NotSaved(**record.fields)
        self.placed.add(missing.role)
        if (given := self.parts.get(missing.role)) is None:
            return missing
        if isinstance(given, list | tuple):
            given = next(
                (each for each in given if type(each).__name__ == missing.class_name), missing
            )
        if missing.beliefs is not None and isinstance(given, Informable):
            return given.informed_by(missing.beliefs)
        return given

    def unplaced(self) -> list[str]:
        """Return the roles that were passed, and for which the file holds one of our own parts."""
        return [
            role
            for role, part in self.parts.items()
            if part is not None and role not in self.placed
        ]
