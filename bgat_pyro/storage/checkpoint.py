"""Keeping a fit's progress in a folder, so that a killed fit can go on to the same result."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bgat_pyro.inference.checkpoint import Checkpoint
from bgat_pyro.models.protocols import Draws
from bgat_pyro.storage.records import DAMAGE, RecordFile, write_records
from bgat_pyro.storage.schema import Kind, Schema

# A checkpoint serves one version of the package, so its records may follow the classes.
_SCHEMA = Schema({"Draws": Kind.whole(Draws)})


class FolderCheckpoint(Checkpoint):
    """Named results in `folder`, valid for one `fingerprint` of the graph, model and seed."""

    def __init__(self, folder: str | os.PathLike[str], fingerprint: str) -> None:
        self.folder = Path(folder).expanduser()
        self.folder.mkdir(parents=True, exist_ok=True)
        if self.once("fingerprint", lambda: fingerprint) != fingerprint:
            raise ValueError(
                f"{self.folder} holds the checkpoint of another graph, model, seed or "
                "version: choose a new folder, or delete this one"
            )

    def read(self, name: str) -> Any:
        if not (path := self.folder / f"{name}.zip").is_file():
            return None
        try:
            return _SCHEMA.objects(RecordFile(path, "a checkpoint").value())
        except DAMAGE as error:
            raise ValueError(
                f"cannot resume: {error}. Delete {path} to do that stage again"
            ) from None

    def write(self, name: str, value: Callable[[], Any]) -> None:
        write_records(self.folder / f"{name}.zip", {}, _SCHEMA.records(value()))
