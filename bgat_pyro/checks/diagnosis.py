"""What `diagnose` returns: findings in plain words."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Finding:
    """One fault: its short `name`, a `message` on what is wrong, and `advice` on what to change."""

    name: str
    message: str
    advice: str

    def __str__(self) -> str:
        return f"{self.name}: {self.message} {self.advice}"


@dataclass(frozen=True, repr=False)
class Diagnosis:
    """The faults found in a fit. Like a list of them, it is false when there are none.

    Attributes
    ----------
    findings
        The faults. Two diagnoses add up with ``+``.
    measures
        The figures that were checked, such as ``"r_hat"``. One that would mean nothing is absent.
    """

    findings: tuple[Finding, ...] = ()
    measures: dict[str, float] = field(default_factory=dict)

    @property
    def ok(self) -> bool:
        """Whether nothing was found."""
        return not self.findings

    @property
    def names(self) -> list[str]:
        """The name of each finding."""
        return [finding.name for finding in self.findings]

    def __len__(self) -> int:
        return len(self.findings)

    def __iter__(self) -> Iterator[Finding]:
        return iter(self.findings)

    def __add__(self, other: Diagnosis) -> Diagnosis:
        return Diagnosis((*self.findings, *other.findings), self.measures | other.measures)

    def __repr__(self) -> str:
        lines = [textwrap.fill(f"- {finding}", 88, subsequent_indent="  ") for finding in self]
        return "\n".join(lines) or "No problems found."
