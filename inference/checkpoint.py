"""Keeping a fit's progress in a folder, so that a killed fit can go on to the same result."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from bgat_pyro.inference.records import DAMAGE, RecordFile, write_records
from bgat_pyro.inference.schema import Kind, Schema
from bgat_pyro.models.edges.doubts import EdgeDoubts
from bgat_pyro.models.edges.evidence import PairEvidence
from bgat_pyro.models.protocols import Draws

T = TypeVar("T")
# A checkpoint serves one version of the package, so its records may follow the classes.
_SCHEMA = Schema({kind.__name__: Kind.whole(kind) for kind in (EdgeDoubts, PairEvidence, Draws)})


class Checkpoint:
    """Named results in `folder`, valid for one `fingerprint`. With no folder, nothing is kept."""

    def __init__(
        self, folder: str | os.PathLike[str] | None = None, fingerprint: Callable[[], str] = str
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
        if self.folder is None or not (path := self.folder / f"{name}.zip").is_file():
            return None
        try:
            return _SCHEMA.objects(RecordFile(path, "a checkpoint").value())
        except DAMAGE as error:
            raise ValueError(
                f"cannot resume: {error}. Delete {path} to do that stage again"
            ) from None

    def write(self, name: str, value: Callable[[], Any]) -> None:
        """Replace what is under `name` by ``value()``, all at once."""
        if self.folder is not None:
            write_records(self.folder / f"{name}.zip", {}, _SCHEMA.records(value()))

    def once(self, name: str, compute: Callable[[], T]) -> T:
        """Return what is under `name`, computing and writing it first if need be."""
        if (value := self.read(name)) is None:
            value = compute()
            self.write(name, lambda: value)
        return value
