"""A user's own code in a saved fit: only its description is kept, until it is passed again."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from inspect import isfunction
from typing import Any, NoReturn

import numpy as np

from bgat_pyro.models.priors.function import FunctionPrior
from bgat_pyro.models.protocols import Informable, Measurement
from bgat_pyro.storage.records import Record

_ROLES = {"engine": "inference", "functions": "expert's fitted function"}
_ARGUMENTS = {role: role for role in ("prior", "classifier", "experts", "measurement")} | {
    _ROLES["functions"]: "experts"
}


@dataclass(frozen=True, repr=False, eq=False)
class NotSaved:
    """Stands for a user's own prior, measurement, expert, classifier, engine or the like."""

    role: str
    description: str
    class_name: str = ""
    beliefs: np.ndarray | None = None

    def __call__(self, *arguments: Any, **keywords: Any) -> NoReturn:
        argument = _ARGUMENTS.get(self.role)
        advice = f"pass it again: load(path, {argument}=...)" if argument else "fit the model again"
        raise ValueError(
            f"this needs your own {self.role}, {self.description}, and code is not saved; {advice}"
        )

    model = edge_probabilities = log_likelihoods = observe = run = fit = __call__

    def __repr__(self) -> str:
        return self.description


def described(part: Any, role: str, beliefs: np.ndarray | None = None) -> NotSaved:
    """Describe a part that is not ours. `beliefs` are those that a prior was informed by."""
    if isinstance(part, NotSaved):
        return part
    role = "measurement" if isinstance(part, Measurement) else _ROLES.get(role, role)
    return NotSaved(role, _description(part), _class_name(part), beliefs)


def own_record(part: Any, role: str, beliefs: np.ndarray | None) -> Record:
    """Return `described` as a record."""
    return Record("own", dict(vars(described(part, role, beliefs))))


def _description(part: Any) -> str:
    return part.__name__ if isfunction(part) else repr(part)


def _class_name(part: Any) -> str:
    return "function" if isinstance(part, FunctionPrior) else type(part).__name__


@dataclass
class PassedAgain:
    """Puts the `parts` that a user passes to `load` where their descriptions stand."""

    parts: dict[str, Any]
    placed: set[str] = field(default_factory=set)
    _met: dict[tuple[str, str], list[str]] = field(default_factory=dict)

    def __call__(self, record: Record) -> Any:
        missing = NotSaved(**record.fields)
        self.placed.add(missing.role)
        if (given := self.parts.get(missing.role)) is None:
            return missing
        if isinstance(given, list | tuple):
            given = self._among(given, missing)
        if missing.beliefs is not None and isinstance(given, Informable):
            return given.informed_by(missing.beliefs)
        return given

    def _among(self, given: Sequence[Any], missing: NotSaved) -> Any:
        """Match by description or, where that holds a memory address, by class and order."""
        alike = [each for each in given if _class_name(each) == missing.class_name]
        met = self._met.setdefault((missing.role, missing.class_name), [])
        if missing.description not in met:
            met.append(missing.description)
        same = [each for each in alike if _description(each) == missing.description]
        same = [] if " at 0x" in missing.description else same
        return (same or alike[met.index(missing.description) :] or alike or [missing])[0]

    def unplaced(self) -> list[str]:
        """Return the roles that were passed, and for which the file holds one of our own parts."""
        return [
            role
            for role, part in self.parts.items()
            if part is not None and role not in self.placed
        ]
