"""Plain values in a zip of one JSON document and ``.npy`` arrays. See docs/saved-fits.md.

Saved fits and checkpoints are both written this way. Nothing here knows a class of the model, and
no code in a file is ever run.
"""

from __future__ import annotations

import json
import math
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch

from bgat_pyro.limits import check_limit, check_zip
from bgat_pyro.storage.atomic import staged_files

_DOCUMENT = "fit.json"

DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    RuntimeError,
)
"""What reading a file that has been altered can raise."""


@dataclass
class Record:
    """Named `fields` under the name of their `kind`. A schema says what they mean."""

    kind: str
    fields: dict[str, Any]


def write_records(path: Path, head: dict[str, Any], value: Any) -> None:
    """Write `value` under the JSON `head`. An earlier file stays whole unless this succeeds."""
    arrays: dict[int, tuple[int, Any]] = {}
    body = {"fit": _encode(value, arrays), "shapes": [each.shape for _, each in arrays.values()]}
    text = json.dumps(head | body, allow_nan=False)
    check_limit(
        "unpacked bytes", len(text) + sum(each.nbytes for _, each in arrays.values()), "the fit"
    )
    with (
        staged_files(path.parent, [path.name]) as staging,
        zipfile.ZipFile(staging / path.name, "w") as archive,
    ):
        # A bare ZipInfo has a fixed date, so equal fits give equal files.
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), text, zipfile.ZIP_DEFLATED)
        for number, each in arrays.values():
            array = each.numpy(force=True) if torch.is_tensor(each) else each
            member = zipfile.ZipInfo(f"arrays/{number}.npy")
            with archive.open(member, "w", force_zip64=True) as file:
                np.lib.format.write_array(file, array, allow_pickle=False)


class RecordFile:
    """An open file of records. Its `head` can be checked before its `value` is read."""

    def __init__(self, path: Path, what: str) -> None:
        with path.open("rb") as file:
            if not b"PK\x03\x04".startswith(file.read(4)):
                raise ValueError(f"{path} is not {what}")
        if not zipfile.is_zipfile(path):
            raise ValueError(f"{path} is truncated: its end is missing")
        check_zip(path)
        self.path, self.what = path, what
        self._arrays: dict[int, np.ndarray] = {}
        try:
            with zipfile.ZipFile(path) as archive:
                self.head = dict(json.loads(archive.read(_DOCUMENT)))
        except (*DAMAGE, OSError) as error:
            raise self.damaged(error) from None

    def damaged(self, cause: Exception) -> ValueError:
        """Return the error that names this file."""
        return ValueError(f"{self.path} is damaged, or is not {self.what}: {cause}")

    def value(self) -> Any:
        """Return what was written, with a `Record` for each object."""
        try:
            with zipfile.ZipFile(self.path) as archive:
                return self._decode(self.head["fit"], archive)
        except (*DAMAGE, OSError) as error:
            raise self.damaged(error) from None

    def _decode(self, value: Any, archive: zipfile.ZipFile) -> Any:
        if isinstance(value, list):
            return [self._decode(item, archive) for item in value]
        if not isinstance(value, dict):
            return value
        [(tag, body)] = value.items()
        match tag:
            case "float":
                return float(body)
            case "tuple" | "dict":
                return (tuple if tag == "tuple" else dict)(self._decode(body, archive))
            case "array" | "tensor":
                if body not in self._arrays:
                    self._arrays[body] = _read_array(archive, f"arrays/{body}.npy")
                array = self._arrays[body]
                if "shapes" in self.head and list(array.shape) != self.head["shapes"][body]:
                    raise ValueError(f"arrays/{body}.npy has the wrong shape, {array.shape}")
                return array if tag == "array" else torch.from_numpy(array)
            case "csr":
                *arrays, shape = self._decode(body, archive)
                matrix = sp.csr_array(tuple(arrays), shape=shape)
                matrix.check_format(full_check=True)
                return matrix
            case "class" | "graph" | "own":  # Format 1 gave the last two a tag of their own.
                kind, fields = (body["name"], body["fields"]) if tag == "class" else (tag, body)
                return Record(
                    kind, {name: self._decode(part, archive) for name, part in fields.items()}
                )
        raise ValueError(f"unknown tag {tag!r}")


def _encode(value: Any, arrays: dict[int, tuple[int, Any]]) -> Any:
    match value:
        case np.generic():
            return _encode(value.item(), arrays)
        case float() if not math.isfinite(value):
            return {"float": repr(value)}
        case None | bool() | int() | float() | str():
            return value
        case list():
            return [_encode(item, arrays) for item in value]
        case tuple():
            return {"tuple": _encode(list(value), arrays)}
        case dict():
            return {"dict": [_encode(list(pair), arrays) for pair in value.items()]}
        case np.ndarray() | torch.Tensor():
            number, _ = arrays.setdefault(id(value), (len(arrays), value))
            return {"tensor" if torch.is_tensor(value) else "array": number}
        case sp.csr_array():
            return {"csr": _encode([value.data, value.indices, value.indptr, value.shape], arrays)}
        case Record():
            fields = {name: _encode(part, arrays) for name, part in value.fields.items()}
            return {"class": {"name": value.kind, "fields": fields}}
    raise TypeError(f"{type(value).__name__} cannot be saved")


def _read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with archive.open(name) as file:
        # NumPy allocates what the header claims, so the claim is checked first.
        np.lib.format.read_magic(file)
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        if math.prod(shape) * dtype.itemsize != archive.getinfo(name).file_size - file.tell():
            raise ValueError(f"{name} is not the size that it claims")
        file.seek(0)
        return np.lib.format.read_array(file, allow_pickle=False)
