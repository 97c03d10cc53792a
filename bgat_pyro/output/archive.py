"""The saved fit: a zip of one JSON document and ``.npy`` arrays. See docs/saved-fits.md."""

from __future__ import annotations

import dataclasses
import json
import math
import os
import zipfile
import zlib
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
import pandas as pd
import scipy.sparse as sp

from bgat_pyro import __version__
from bgat_pyro.graph import Graph
from bgat_pyro.limits import check_limit, check_zip
from bgat_pyro.output.atomic import staged_files

if TYPE_CHECKING:
    from bgat_pyro.fit import Fit

FORMAT = "bgat-pyro fit"
VERSION = 1

# The only classes that a file can ask for, and their modules. A name here is part of the format.
CLASSES = {
    "Average": "inference.equation_11",
    "Averaging": "inference.equation_11",
    "BGAT": "bgat",
    "DegreeCorrected": "models.priors.degree_corrected",
    "DiffusedGAT": "models.networks.architectures",
    "Draws": "models.protocols",
    "EdgeNoise": "models.edges.noise",
    "Fit": "fit",
    "GAT": "models.networks.architectures",
    "GCN": "models.networks.architectures",
    "Guidance": "inference.classifier.learner",
    "Langevin": "inference.engines.langevin",
    "LatentSpace": "models.priors.latent_space",
    "MAP": "inference.engines.map",
    "MMSBM": "models.priors.mmsbm",
    "NUTS": "inference.engines.nuts",
    "NodeCopying": "models.priors.copying",
    "ObservedGraph": "models.priors.copying",
    "PairEvidence": "models.edges.samplers",
    "Redraw": "models.edges.samplers",
    "SVI": "inference.engines.svi",
    "State": "inference.recipe",
    "Survey": "inference.survey",
    "Training": "inference.classifier.learner",
    "Trust": "inference.survey",
}

_DOCUMENT = "fit.json"
_DAMAGED = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    RuntimeError,
)


@dataclasses.dataclass(frozen=True, repr=False)
class NotSaved:
    """Stands for a user's own prior, classifier, engine or guide, of which only text is kept."""

    role: str
    description: str

    def __call__(self, *arguments: Any, **keywords: Any) -> NoReturn:
        again = f"pass it again: load(path, {self.role}=...)"
        raise ValueError(
            f"this needs the fit's own {self.role}, {self.description}, and code is not saved; "
            + (again if self.role in ("prior", "classifier") else "build the model again")
        )

    model = edge_probabilities = run = __call__

    def __repr__(self) -> str:
        return self.description


def save(fit: Fit, path: str | os.PathLike[str]) -> None:
    """Write `fit` to `path`. An earlier file there stays whole unless this succeeds."""
    path = Path(path).expanduser()
    if not path.parent.is_dir():
        raise FileNotFoundError(f"cannot save {path}: the folder {path.parent} does not exist")
    writer = _Writer()
    document = {"format": FORMAT, "version": VERSION, "written_by": __version__}
    text = json.dumps(document | {"fit": writer.encode(fit, "fit")}, allow_nan=False)
    size = len(text) + sum(array.nbytes for array in writer.arrays)
    check_limit("unpacked bytes", size, "the fit")
    with (
        staged_files(path.parent, [path.name]) as staging,
        zipfile.ZipFile(staging / path.name, "w") as archive,
    ):
        # A bare ZipInfo has a fixed date, so equal fits give equal files.
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), text, zipfile.ZIP_DEFLATED)
        for number, array in enumerate(writer.arrays):
            member = zipfile.ZipInfo(f"arrays/{number}.npy")
            if array.dtype.kind != "f":  # Draws hardly shrink, and take long to try.
                member.compress_type = zipfile.ZIP_DEFLATED
            with archive.open(member, "w", force_zip64=True) as file:
                np.lib.format.write_array(file, array, allow_pickle=False)


def load(path: str | os.PathLike[str], prior: Any = None, classifier: Any = None) -> Fit:
    """Open a fit that `Fit.save` or the command line wrote. No code in the file is run.

    Parameters
    ----------
    prior, classifier
        Your own prior or classifier, if the fit used one. The stored results open without them.

    Raises
    ------
    ValueError
        If the file is truncated or damaged, is not a saved fit, or is from a newer version.
    """
    path = Path(path).expanduser()
    with path.open("rb") as file:
        if not b"PK\x03\x04".startswith(file.read(4)):
            raise ValueError(f"{path} is not a saved fit")
    if not zipfile.is_zipfile(path):
        raise ValueError(f"{path} is truncated: its end is missing")
    check_zip(path)
    with zipfile.ZipFile(path) as archive:
        reader = _Reader(archive, {"prior": prior, "classifier": classifier})
        try:
            document = json.loads(archive.read(_DOCUMENT))
            known = document["format"] == FORMAT and document["version"] <= VERSION
            fit = reader.decode(document["fit"]) if known else None
        except _DAMAGED as error:
            raise ValueError(f"{path} is damaged, or is not a saved fit: {error}") from None
    if document["format"] == FORMAT and not known:
        raise ValueError(
            f"{path} is from a newer version, bgat-pyro {document.get('written_by')} (format "
            f"{document['version']}); {__version__} reads formats up to {VERSION}, so upgrade"
        )
    if not isinstance(fit, _class("Fit")):
        raise ValueError(f"{path} is not a saved fit")
    for role, part in reader.parts.items():
        if part is not None and role not in reader.placed:
            raise ValueError(f"{path} holds its {role} in full, so load takes no {role}= for it")
    return fit


def _class(name: str) -> Any:
    if name not in CLASSES:
        raise ValueError(f"it asks for the class {name!r}, which this version does not have")
    return getattr(import_module(f"bgat_pyro.{CLASSES[name]}"), name)


class _Writer:
    def __init__(self) -> None:
        self.arrays: list[np.ndarray] = []

    def encode(self, value: Any, role: str) -> Any:
        """Return `value` as JSON. `role` is the name of the field that holds it."""
        kind = type(value)
        if role == "device":
            return str(value)
        if isinstance(value, np.generic):
            return self.encode(value.item(), role)
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": repr(value)}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if kind is list:
            return [self.encode(item, role) for item in value]
        if kind is tuple:
            return {"tuple": self.encode(list(value), role)}
        if kind is dict:
            return {"dict": [self.encode(list(pair), role) for pair in value.items()]}
        if isinstance(value, np.ndarray):
            if not any(value is array for array in self.arrays):
                self.arrays.append(value)
            return {"array": next(at for at, array in enumerate(self.arrays) if array is value)}
        if isinstance(value, sp.csr_array):
            return {
                "csr": self.encode([value.data, value.indices, value.indptr, value.shape], role)
            }
        if isinstance(value, Graph):
            return {"graph": self._graph(value)}
        if isinstance(value, NotSaved):
            return {"own": dataclasses.asdict(value)}
        if kind.__name__ in CLASSES and kind is _class(kind.__name__):
            names = [field.name for field in dataclasses.fields(value) if field.init]
            fields = {name: self.encode(getattr(value, name), name) for name in names}
            return {"class": {"name": kind.__name__, "fields": fields}}
        if kind.__module__.startswith("bgat_pyro."):
            raise TypeError(f"{kind.__name__} cannot be saved: it is not in archive.CLASSES")
        return {"own": {"role": role, "description": repr(value)}}

    def _graph(self, graph: Graph) -> dict[str, Any]:
        names = ("edges", "unobserved", "features", "labels", "directed", "account")
        parts = {name: getattr(graph, name) for name in names}
        parts["classes"] = [_plain(name) for name in graph.classes]
        numbered = graph.ids.equals(pd.RangeIndex(graph.num_nodes))
        parts["ids"] = None if numbered else [_plain(name) for name in graph.ids]
        if not numbered and len(set(parts["ids"])) < graph.num_nodes:
            raise ValueError("two node ids print alike, and only their text can be saved")
        return {name: self.encode(part, name) for name, part in parts.items()}


def _plain(name: Any) -> Any:
    if isinstance(name, tuple):
        return tuple(map(_plain, name))
    return name if isinstance(name, str | int | float | np.number | np.bool_) else str(name)


class _Reader:
    def __init__(self, archive: zipfile.ZipFile, parts: dict[str, Any]) -> None:
        self.archive, self.parts = archive, parts
        self.placed: set[str] = set()
        self.arrays: dict[int, np.ndarray] = {}

    def decode(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.decode(item) for item in value]
        if not isinstance(value, dict):
            return value
        [(tag, body)] = value.items()
        match tag:
            case "float":
                return float(body)
            case "tuple":
                return tuple(self.decode(body))
            case "dict":
                return dict(self.decode(body))
            case "array":
                if body not in self.arrays:
                    self.arrays[body] = self._array(f"arrays/{body}.npy")
                return self.arrays[body]
            case "csr":
                *arrays, shape = self.decode(body)
                matrix = sp.csr_array(tuple(arrays), shape=shape)
                matrix.check_format(full_check=True)
                return matrix
            case "graph":
                parts = self._fields(body)
                account = str(parts.pop("account"))
                graph = Graph(**parts)
                graph.account = account
                return graph
            case "own":
                self.placed.add(body["role"])
                given = self.parts.get(body["role"])
                return NotSaved(**body) if given is None else given
            case "class":
                return _class(body["name"])(**self._fields(body["fields"]))
        raise ValueError(f"unknown tag {tag!r}")

    def _fields(self, body: dict[str, Any]) -> dict[str, Any]:
        return {name: self.decode(part) for name, part in body.items()}

    def _array(self, name: str) -> np.ndarray:
        with self.archive.open(name) as file:
            # NumPy allocates what the header claims, so the claim is checked first.
            np.lib.format.read_magic(file)
            shape, _, dtype = np.lib.format.read_array_header_1_0(file)
            if (
                math.prod(shape) * dtype.itemsize
                != self.archive.getinfo(name).file_size - file.tell()
            ):
                raise ValueError(f"{name} is not the size that it claims")
            file.seek(0)
            return np.lib.format.read_array(file, allow_pickle=False)
