"""The Planetoid files of Cora, Citeseer and Pubmed, unpickled through an allow-list."""

import pickle
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from bgat_pyro.graph import Graph
from bgat_pyro.limits import check_limit

PARTS = ("allx", "ally", "tx", "ty", "graph", "test.index")

_RECONSTRUCT = np.empty(0).__reduce__()[0]
_ALLOWED = {
    ("__builtin__", "list"): list,
    ("_codecs", "encode"): str.encode,  # How Python 3 writes bytes in the old protocol.
    ("collections", "defaultdict"): defaultdict,
    ("numpy", "dtype"): np.dtype,
    ("numpy", "ndarray"): np.ndarray,
    ("numpy.core.multiarray", "_reconstruct"): _RECONSTRUCT,
    ("scipy.sparse.csr", "csr_matrix"): sp.csr_matrix,
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _ALLOWED:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}, which is not allowed")
        return _ALLOWED[module, name]


def _unpickle(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            value = _Unpickler(file, encoding="latin1").load()
        if sp.issparse(value):
            value.check_format(full_check=True)
    except (pickle.UnpicklingError, EOFError, AttributeError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is not a Planetoid file: {error}") from None
    return value


def read_planetoid(folder: Path, name: str, classes: Sequence[str] | None = None) -> Graph:
    """Read the files ``ind.<name>.*``. Nodes that they skip get no features and no label."""
    allx, ally, tx, ty, neighbours = (
        _unpickle(folder / f"ind.{name}.{part}") for part in PARTS[:-1]
    )
    test_rows = np.loadtxt(folder / f"ind.{name}.test.index", dtype=np.int64, ndmin=1)
    rows = np.concatenate([np.arange(allx.shape[0]), test_rows])
    size = max(int(rows.max()), max(neighbours)) + 1
    check_limit("nodes", size, name)
    stacked = sp.coo_array(sp.vstack([allx, tx]))
    features = sp.csr_array(
        (stacked.data, (rows[stacked.row], stacked.col)), shape=(size, stacked.shape[1])
    )
    one_hot = np.vstack([ally, ty])
    labels = np.full(size, -1)
    labels[rows] = np.where(one_hot.any(axis=1), one_hot.argmax(axis=1), -1)
    edges = [(source, target) for source, targets in neighbours.items() for target in targets]
    return Graph(edges, features, labels, classes=classes)
