"""Keeping a fit's progress in a folder, so that a killed fit can go on to the same result."""

import dataclasses
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch

from bgat_pyro.inference.survey import Survey, Trust
from bgat_pyro.models.edges.samplers import PairEvidence
from bgat_pyro.models.protocols import Draws

T = TypeVar("T")
_RECORDS = {kind.__name__: kind for kind in (Survey, Trust, PairEvidence, Draws)}


class Checkpoint:
    """Named results in `folder`, valid for one `fingerprint`. With no folder, nothing is kept.

    Files hold tensors and plain values only, and are read with ``weights_only``.
    """

    def __init__(
        self, folder: str | os.PathLike[str] | None, fingerprint: Callable[[], str]
    ) -> None:
        self.folder = None if folder is None else Path(folder).expanduser()
        if self.folder is not None:
            self.folder.mkdir(parents=True, exist_ok=True)
            if self.once("fingerprint", fingerprint) != fingerprint():
                raise ValueError(
                    f"{self.folder} holds the checkpoint of another graph, model, seed or "
                    "version: choose a new folder, or delete this one"
                )

    def read(self, name: str) -> Any:
        """Return what was written under `name`, or None."""
        if self.folder is None or not (path := self.folder / f"{name}.pt").is_file():
            return None
        return _unpack(torch.load(path, weights_only=True))

    def write(self, name: str, value: Any) -> None:
        """Replace what is under `name`, all at once."""
        if self.folder is not None:
            with (partial := self.folder / f"{name}.partial").open("wb") as file:
                torch.save(_pack(value), file)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(self.folder / f"{name}.pt")

    def once(self, name: str, compute: Callable[[], T]) -> T:
        """Return what is under `name`, computing and writing it first if need be."""
        if (value := self.read(name)) is None:
            self.write(name, value := compute())
        return value


def _pack(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return "array", torch.from_numpy(value.copy())
    if dataclasses.is_dataclass(value):
        return type(value).__name__, _pack(vars(value))
    if isinstance(value, dict):
        return "dict", {key: _pack(item) for key, item in value.items()}
    return "plain", value


def _unpack(packed: Any) -> Any:
    kind, body = packed
    if kind == "array":
        return body.numpy()
    if kind == "dict":
        return {key: _unpack(item) for key, item in body.items()}
    return body if kind == "plain" else _RECORDS[kind](**_unpack(body))
