"""Checks on the settings of priors and engines, and their compact form in print."""

import math
from dataclasses import fields
from numbers import Integral, Real
from typing import Any

import numpy as np

from bgat_pyro.graph import Graph


def check_count(name: str, value: Any, least: int = 1) -> None:
    """Refuse anything but a whole number from `least` up."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")


def check_positive(name: str, value: Any, below: float = math.inf) -> None:
    """Refuse anything but a number strictly between 0 and `below`."""
    if not isinstance(value, Real) or not 0 < float(value) < below:
        wanted = "a positive number" if below == math.inf else f"between 0 and {below:g}"
        raise ValueError(f"{name} must be {wanted}, not {value!r}")


def describe(settings: Any) -> str:
    """Return a dataclass's name with the fields that differ from their defaults."""
    shown = []
    for field in fields(settings):
        value = getattr(settings, field.name)
        if isinstance(value, np.ndarray):
            shown.append(f"{field.name}=<{' × '.join(f'{size:,}' for size in value.shape)}>")
        elif value != field.default:
            shown.append(f"{field.name}={value!r}")
    return f"{type(settings).__name__}({', '.join(shown)})"


def label(part: Any) -> str:
    """Return a prior's or engine's repr, or its class's name if the repr is only an address."""
    return type(part).__name__ if type(part).__repr__ is object.__repr__ else repr(part)


def check_graph(graph: Any) -> None:
    """Refuse anything but a `Graph`."""
    if not isinstance(graph, Graph):
        raise TypeError(f"graph must be a Graph, not {type(graph).__name__}: wrap it in Graph(...)")
