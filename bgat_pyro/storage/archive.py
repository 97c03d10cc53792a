"""Saving a fit to one file, and opening any format that a release wrote. See docs/saved-fits.md."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch

from bgat_pyro import __version__
from bgat_pyro.inference.config import Config
from bgat_pyro.inference.names import SAVED_KINDS
from bgat_pyro.inference.state import FitRecord
from bgat_pyro.models.priors.pairs import as_modelled
from bgat_pyro.readers.records import graph_from_record, graph_record, listed
from bgat_pyro.storage.consistency import check_state
from bgat_pyro.storage.format import FORMAT, SCHEMA, VERSION
from bgat_pyro.storage.own_parts import NotSaved, PassedAgain, own_record
from bgat_pyro.storage.records import DAMAGE, RecordFile, write_records
from bgat_pyro.storage.upgrades import UPGRADES

_PLAIN = (
    type(None) | bool | int | float | str | np.generic | np.ndarray | torch.Tensor | sp.csr_array
)


def save(fit: FitRecord, earlier: pd.DataFrame | None, path: str | os.PathLike[str]) -> None:
    """Write `fit` to `path`. An earlier file there stays whole unless this succeeds."""
    path = Path(path).expanduser()
    if not path.parent.is_dir():
        raise FileNotFoundError(f"cannot save {path}: the folder {path.parent} does not exist")
    beliefs = {id(each.prior): each.beliefs for each in fit.state.priors}

    def other(value: Any, role: str) -> Any:
        if isinstance(value, _PLAIN):
            return value
        if role == "device":
            return str(value)
        if type(value).__module__.startswith("bgat_pyro.") and not isinstance(value, NotSaved):
            raise TypeError(f"{type(value).__name__} cannot be saved: the format has no such kind")
        return own_record(value, role, beliefs.get(id(value)))

    def resolved(value: Any) -> Any:
        """Write down what a prior's rules and constants came to, so that they may change."""
        if type(value) in SAVED_KINDS.values() and hasattr(value, "resolved"):
            return value.resolved(as_modelled(value, fit.graph))
        return value

    content = {
        "model": SCHEMA.records(Config(**vars(fit.model)), other),
        "graph": graph_record(fit.graph),
        "seed": fit.seed,
        "state": SCHEMA.records(fit.state, other, resolved),
        "earlier": None if earlier is None else _columns(earlier),
    }
    write_records(path, {"format": FORMAT, "version": VERSION, "written_by": __version__}, content)


def read(
    path: str | os.PathLike[str], own: dict[str, Any]
) -> tuple[FitRecord, pd.DataFrame | None]:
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
    content = file.value()
    passed = PassedAgain(own)
    try:
        for step in range(version, VERSION):
            content = UPGRADES[step](content, own["prior"])
        fit = _built(content, passed)
    except DAMAGE as error:
        raise file.damaged(error) from None
    for role in passed.unplaced():
        raise ValueError(f"{path} holds its {role} in full, so load takes no {role}= for it")
    return fit


def _built(content: dict[str, Any], passed: PassedAgain) -> tuple[FitRecord, pd.DataFrame | None]:
    graph = graph_from_record(content["graph"])
    if len(classes := content["graph"]["classes"]) > graph.num_classes:  # The last has no label.
        graph.classes = pd.Index(classes, tupleize_cols=False)
    model, state = (SCHEMA.objects(content[name], passed) for name in ("model", "state"))
    check_state(state, graph)
    earlier = None if content["earlier"] is None else pd.DataFrame(content["earlier"])
    return FitRecord(model, graph, int(content["seed"]), state), earlier


def _columns(earlier: pd.DataFrame) -> dict[str, Any]:
    labels = earlier["label"].astype(object)
    names = listed(pd.Index(labels.fillna(""), tupleize_cols=False)) or []
    return {
        "id": listed(pd.Index(earlier["id"], tupleize_cols=False)),
        "label": [
            name if known else None for name, known in zip(names, labels.notna(), strict=True)
        ],
        "confidence": earlier["confidence"].to_numpy(),
    }
