"""Lists, tables and tensors as NumPy arrays or SciPy matrices."""

import sys
from typing import Any

import numpy as np
import scipy.sparse as sp


def is_a(value: Any, module: str, name: str) -> bool:
    """Check a type without importing its library: an instance implies that it is loaded."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def kind_of(value: Any) -> str:
    """Name a value's type for a message, with its library, since several have a ``Graph``."""
    library = type(value).__module__.partition(".")[0]
    return f"{library}.{type(value).__name__}".removeprefix("builtins.")


def as_matrix(value: Any) -> Any:
    """Return a SciPy matrix if `value` is sparse, and otherwise a NumPy array."""
    if is_a(value, "torch_sparse", "SparseTensor"):
        return value.to_scipy(layout="coo")
    if is_a(value, "torch", "Tensor") and value.ndim == 2 and "sparse" in str(value.layout):
        entries = value.detach().to_sparse_coo().coalesce()
        places = tuple(as_array(entries.indices()))
        return sp.coo_array((as_array(entries.values()), places), shape=tuple(value.shape))
    return value if sp.issparse(value) else as_array(value)


def as_array(value: Any) -> np.ndarray:
    """Return a list, table or torch tensor as a NumPy array. What is masked becomes None."""
    if is_a(value, "torch", "Tensor"):
        value = value.detach().cpu().to_dense()
        narrow = value.is_floating_point() and value.element_size() < 4  # NumPy has no bfloat16.
        return (value.float() if narrow else value).numpy()
    if np.ma.is_masked(value):
        return np.where(value.mask, np.array(None), value.data.astype(object))
    return np.asarray(value)


def as_column(values: Any) -> np.ndarray:
    """Like `as_array`, but a list of names and numbers keeps its numbers."""
    return np.array(values, object) if isinstance(values, list | tuple) else as_array(values)
