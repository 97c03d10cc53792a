"""Graphs stored as sparse matrices: ``.npz`` (gnn-benchmark, Nettack, SciPy) and ``.mat``."""

import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse as sp

from bgat_pyro.graph import Graph
from bgat_pyro.limits import check_limit, check_zip

_DAMAGED = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError)


def _csr(arrays: Any, prefix: str) -> sp.csr_array:
    parts = tuple(arrays[prefix + part] for part in ("data", "indices", "indptr"))
    matrix = sp.csr_array(parts, shape=tuple(arrays[prefix + "shape"]))
    matrix.check_format(full_check=True)
    return matrix


def _text(arrays: Any, name: str) -> list[str] | None:
    """Return an array of names, unless it is absent or pickled."""
    try:
        return arrays[name].tolist()
    except (KeyError, ValueError):
        return None


def read_npz(path: Path, directed: bool = False) -> Graph:
    """Read ``adj_*``, ``attr_*`` and ``labels``, or one saved SciPy matrix. Never unpickles."""
    check_zip(path)
    features = labels = classes = types = None
    try:
        with np.load(path, allow_pickle=False) as arrays:
            if "format" in arrays:
                adjacency = sp.load_npz(path)
                if hasattr(adjacency, "check_format"):
                    adjacency.check_format(full_check=True)
            else:
                adjacency = _csr(arrays, "adj_")
                features = (
                    _csr(arrays, "attr_") if "attr_data" in arrays else arrays.get("attr_matrix")
                )
                labels, classes = arrays.get("labels"), _text(arrays, "class_names")
                types = arrays.get("edge_type")
    except _DAMAGED as error:
        raise ValueError(f"{path} is not a graph in .npz form: {error}") from None
    return Graph(adjacency, features, labels, classes=classes, directed=directed, edge_types=types)


def read_mat(path: Path, directed: bool = False) -> Graph:
    """Read the MATLAB variables ``Network``, ``Attributes`` and ``Label``."""
    names = ["Network", "Attributes", "Label"]
    damaged = (*_DAMAGED, scipy.io.matlab.MatReadError, NotImplementedError, IndexError, OSError)
    try:
        stored = {name: (shape, kind) for name, shape, kind in scipy.io.whosmat(str(path))}
        if "Network" not in stored:
            raise ValueError(f"it has the variables {list(stored)}, and no Network")
        for name in stored.keys() & names:
            shape, kind = stored[name]
            check_limit("nodes", shape[0], name)
            if kind != "sparse":
                check_limit("unpacked bytes", 8 * shape[0] * shape[1], name)
        variables = scipy.io.loadmat(str(path), variable_names=names)
    except damaged as error:
        raise ValueError(f"{path} is not a graph in .mat form: {error}") from None
    return Graph(
        sp.csr_array(variables["Network"]),
        variables.get("Attributes"),
        variables.get("Label"),
        directed=directed,
    )
