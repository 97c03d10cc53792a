"""Graphs stored as sparse matrices: ``.npz``, ``.mat`` and Matrix Market."""

import io
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse as sp

from bgat_pyro.graph import Graph
from bgat_pyro.limits import check_limit, check_zip
from bgat_pyro.readers.files import check_size, open_file
from bgat_pyro.readers.layouts import has_direction, not_square
from bgat_pyro.readers.options import Account, Options, count

PLAIN = Options(directed=False, weight=False, edge_type=False, node_type=False)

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


def read_npz(path: Path, options: Options = PLAIN, account: Account | None = None) -> Graph:
    """Read ``adj_*``, ``attr_*`` and ``labels``, or one saved SciPy matrix. Never unpickles."""
    check_zip(path)
    given: dict[str, Any] = {}
    try:
        with np.load(path, allow_pickle=False) as arrays:
            if "format" in arrays:
                adjacency = sp.load_npz(path)
                if hasattr(adjacency, "check_format"):
                    adjacency.check_format(full_check=True)
            else:
                adjacency = _csr(arrays, "adj_")
                given = _beside_adjacency(arrays, options)
    except _DAMAGED as error:
        raise ValueError(f"{path} is not a graph in .npz form: {error}") from None
    return _graph(adjacency, path.name, options, account or Account(), **given)


def _beside_adjacency(arrays: Any, options: Options) -> dict[str, Any]:
    given = {
        "features": _csr(arrays, "attr_") if "attr_data" in arrays else arrays.get("attr_matrix"),
        "labels": arrays.get("labels"),
        "classes": _text(arrays, "class_names"),
    }
    for name in ("edge_type", "node_type"):  # The types of edges follow adj_data.
        if getattr(options, name) is not False:
            given[f"{name}s"] = _text(arrays, name)
    return given


def _graph(adjacency: Any, name: str, options: Options, account: Account, **given: Any) -> Graph:
    matrix = sp.csr_array(adjacency, copy=True)
    if matrix.shape[0] != matrix.shape[1]:
        raise not_square(name)
    if loops := int(np.count_nonzero(matrix.diagonal())):
        account.notes.append(f"Ignored {count(loops, 'edge')} from a node to itself.")
    directed = has_direction(matrix) if options.directed is None else options.directed
    weights = False if options.weight is False else None
    return Graph(adjacency, directed=directed, weights=weights, **given)


def read_mat(path: Path, options: Options = PLAIN, account: Account | None = None) -> Graph:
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
                check_limit("unpacked bytes", np.dtype(float).itemsize * shape[0] * shape[1], name)
        variables = scipy.io.loadmat(str(path), variable_names=names)
    except damaged as error:
        raise ValueError(f"{path} is not a graph in .mat form: {error}") from None
    given = {"features": variables.get("Attributes"), "labels": variables.get("Label")}
    return _graph(
        sp.csr_array(variables["Network"]), path.name, options, account or Account(), **given
    )


def read_market(path: Path) -> sp.coo_array:
    """Read a square Matrix Market file."""
    check_size(path)
    with open_file(path) as file:
        content = file.read()
    try:
        rows, columns, entries, *_ = scipy.io.mminfo(io.BytesIO(content))
        check_limit("nodes", rows, "it")
        check_limit("edges", entries, "it")
        if entries > len(content):  # SciPy allocates what the header claims.
            raise ValueError(f"it is too short for the {entries:,} entries that it declares")
        matrix = scipy.io.mmread(io.BytesIO(content)) if rows == columns else None
    except (ValueError, OverflowError, RuntimeError) as error:
        raise ValueError(f"{path} cannot be read as Matrix Market: {error}") from None
    if matrix is None:
        raise not_square(path.name)
    return sp.coo_array(matrix.real)
