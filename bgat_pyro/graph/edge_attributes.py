"""The weights and types of edges: checking them, and merging the rows that list one pair."""

from typing import Any

import numpy as np
import pandas as pd

from bgat_pyro.graph.arrays import as_column
from bgat_pyro.limits import LIMITS, check_limit

NO_TYPE = "untyped"
SEVERAL_TYPES = "several types"
# Chance leaves a kind without so many expected edges among its own nodes under once in 100 times.
LEAST_ABSENT_EDGES = 5


def split_signs(weights: np.ndarray, types: Any) -> tuple[np.ndarray, Any]:
    """Return the sizes of `weights`, and the edges' `types` with any signs among them."""
    if not (weights < 0).any():
        return weights, types
    signs = np.array(["positive", "negative"], object)[(weights < 0).astype(int)]
    if types is not None and len(types) == len(signs):
        signs = np.array(
            [f"{a} ({b})" for a, b in zip(as_column(types), signs, strict=True)], object
        )
    return np.abs(weights), signs


def code_types(values: np.ndarray, what: str) -> tuple[np.ndarray, pd.Index]:
    """Return each value's position among the sorted names. `what` is a key of ``LIMITS``."""
    codes, names = pd.factorize(values, sort=True)
    names = names.tolist()
    if (codes < 0).any() or "" in names:
        names = [NO_TYPE if name == "" else name for name in names] + [NO_TYPE]
        merged, names = pd.factorize(np.array(names, object), sort=True)
        codes, names = merged[codes], names.tolist()
    check_limit(what, len(names))
    return codes.astype(np.int64), pd.Index(names, tupleize_cols=False)


def merge_weights(
    edge_of_row: np.ndarray, weights: np.ndarray, backward: np.ndarray, num_edges: int
) -> np.ndarray:
    """Add up each edge's rows, of which `backward` marks those listed against its direction.

    If every edge that is listed both ways weighs the same both ways, as in a symmetric matrix,
    the second listing is a mirror and adds nothing.
    """
    forth, back = (
        np.bincount(edge_of_row[rows], weights[rows], num_edges) for rows in (~backward, backward)
    )
    both = (forth > 0) & (back > 0)
    mirrored = np.allclose(forth[both], back[both], atol=0)
    return (np.maximum(forth, back) if mirrored else forth + back).astype(np.float64)


def merge_types(
    edge_of_row: np.ndarray, types: np.ndarray, names: pd.Index, num_edges: int
) -> tuple[np.ndarray, pd.Index]:
    """Return one type for each edge. An edge of several gets a compound, such as "calls+pays"."""
    listed = np.sort(edge_of_row * len(names) + types)
    edge, kind = np.divmod(listed[np.diff(listed, prepend=-1) > 0], len(names))
    starts = np.searchsorted(edge, np.arange(num_edges + 1))
    merged, known = kind[starts[:-1]], names.tolist()
    compounds: dict[Any, int] = {name: code for code, name in enumerate(known)}
    for at in np.flatnonzero(np.diff(starts) > 1):
        name = "+".join(str(known[code]) for code in kind[starts[at] : starts[at + 1]])
        merged[at] = compounds.setdefault(name, len(compounds))
    listed_names = list(compounds)
    if len(listed_names) > LIMITS["edge types"]:
        merged, listed_names = np.minimum(merged, len(known)), [*known, SEVERAL_TYPES]
    used, merged = np.unique(merged, return_inverse=True)
    return merged, pd.Index([listed_names[code] for code in used], tupleize_cols=False)


def usual_types(types: np.ndarray, kinds: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Return the commonest of `types` for each `wanted` value of `kinds`, or else of all."""
    usual = np.full(len(wanted), np.bincount(types, minlength=1).argmax())
    for kind in np.intersect1d(kinds, wanted):
        usual[wanted == kind] = np.bincount(types[kinds == kind]).argmax()
    return usual


def separates_ends(kinds: np.ndarray, pairs: np.ndarray) -> bool:
    """Whether some kind of node is never linked to its own kind, though chance would link it.

    That sets authors and papers apart from an ordinary category that happens to be called "type".
    """
    codes, names = pd.factorize(kinds)
    ends = codes[pairs[pairs[:, 0] != pairs[:, 1]]]
    expected = np.bincount(ends.ravel(), minlength=len(names)) ** 2 / max(4 * len(ends), 1)
    within = np.bincount(ends[ends[:, 0] == ends[:, 1], 0], minlength=len(names))
    several = np.bincount(codes) > 1  # A hub on its own has nobody of its kind to link to.
    return bool((several & (within == 0) & (expected >= LEAST_ABSENT_EDGES)).any())
