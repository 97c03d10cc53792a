"""Saving to one file, and opening any format that a release wrote. See docs/saved-fits.md."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch

from bgat_pyro import __version__
from bgat_pyro.graph import Graph
from bgat_pyro.inference.names import SAVED_KINDS, resolve_prior
from bgat_pyro.models.priors.abilities import Resolvable, bound
from bgat_pyro.models.priors.function import FunctionPrior
from bgat_pyro.models.priors.pairs import as_modelled
from bgat_pyro.models.protocols import Prior
from bgat_pyro.readers.records import graph_from_record, graph_record
from bgat_pyro.storage.consistency import CHECKS
from bgat_pyro.storage.format import FORMAT, SCHEMA, VERSION
from bgat_pyro.storage.own_parts import NotSaved, PassedAgain, described, own_record
from bgat_pyro.storage.records import DAMAGE, RecordFile, write_records
from bgat_pyro.storage.upgrades import UPGRADES

_PLAIN = (
    type(None) | bool | int | float | str | np.generic | np.ndarray | torch.Tensor | sp.csr_array
)


def save(path: str | os.PathLike[str], holds: str, graph: Graph, **parts: Any) -> None:
    """Write the `parts` of what the file `holds`: a fit, a posterior or a reconstruction.

    An earlier file at `path` stays whole unless this succeeds.
    """
    path = Path(path).expanduser()
    if not path.parent.is_dir():
        raise FileNotFoundError(f"cannot save {path}: the folder {path.parent} does not exist")
    informed = getattr(parts.get("state"), "priors", ())
    beliefs = {id(each.prior): each.beliefs for each in informed}

    def other(value: Any, role: str) -> Any:
        if isinstance(value, _PLAIN):
            return value
        if role == "device":
            return str(value)
        if type(value).__module__.startswith("bgat_pyro.") and not _is_code(value):
            raise TypeError(f"{type(value).__name__} cannot be saved: the format has no such kind")
        return own_record(value, role, beliefs.get(id(value)))

    def as_given(value: Any) -> Any:
        return described(value, "prior") if _is_code(value) else value

    def as_fitted(value: Any) -> Any:
        """Write down what a prior's rules and constants came to, so that they may change."""
        if type(value) in SAVED_KINDS.values() and isinstance(value, Resolvable):
            value = value.resolved(as_modelled(cast(Prior, value), graph))
        return as_given(value)

    content = {"holds": holds, "graph": graph_record(graph)} | {
        name: SCHEMA.records(part, other, as_given if name == "model" else as_fitted, name)
        for name, part in parts.items()
    }
    write_records(path, {"format": FORMAT, "version": VERSION, "written_by": __version__}, content)


def _is_code(value: Any) -> bool:
    """Return whether `value` is a prior of ours that holds a user's function, or stands for one."""
    found: list[Any] = []
    if type(value) in SAVED_KINDS.values() and isinstance(value, Prior):
        SCHEMA.records(value, lambda part, role: found.append(part))
    return isinstance(value, NotSaved | FunctionPrior) or not all(
        isinstance(x, _PLAIN) for x in found
    )


def read(path: str | os.PathLike[str], own: dict[str, Any]) -> tuple[str, Graph, dict[str, Any]]:
    """Undo `save`, with the user's `own` parts by their role."""
    file = RecordFile(path := Path(path).expanduser(), "a saved fit")
    version = file.head.get("version")
    if file.head.get("format") != FORMAT or not isinstance(version, int) or version < 1:
        raise ValueError(f"{path} is not a saved fit")
    if version > VERSION:
        raise ValueError(
            f"{path} is from a newer version, bgat-pyro {file.head.get('written_by')} (format "
            f"{version}); {__version__} reads formats up to {VERSION}, so upgrade"
        )
    content, passed = file.value(), PassedAgain(own)
    try:
        for step in range(version, VERSION):
            content = UPGRADES[step](content, own["prior"])
        found = _built(content, passed)
    except DAMAGE as error:
        raise file.damaged(error) from None
    for role in passed.unplaced():
        raise ValueError(f"{path} holds its {role} in full, so load takes no {role}= for it")
    return found


def _built(content: dict[str, Any], passed: PassedAgain) -> tuple[str, Graph, dict[str, Any]]:
    holds, record = content.pop("holds"), content.pop("graph")
    graph = graph_from_record(record)
    if len(record["classes"]) > graph.num_classes:  # The last has no label.
        graph.classes = pd.Index(record["classes"], tupleize_cols=False)

    seen = [graph]  # A measurement reads the graph as the prior before it does.

    def ready(part: Any, role: str) -> Any:
        """Let a prior or measurement read the graph again, as it did before it was fitted."""
        if role == "prior":
            seen.append(as_modelled(part := resolve_prior(part, graph), graph))
        return bound(part, seen[-1]) if role == "measurement" else part

    parts = {
        name: SCHEMA.objects(part, passed, None if name == "model" else ready, name)
        for name, part in content.items()
    }
    CHECKS[holds](graph, **parts)
    return holds, graph, parts
