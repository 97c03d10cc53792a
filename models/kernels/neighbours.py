"""Each node's nearest neighbours, without comparing all pairs of a large graph."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from bgat_pyro.graph import key_pairs, pair_keys
from bgat_pyro.models.kernels import neighbour_kernels as kernels
from bgat_pyro.models.kernels.fused import as_array
from bgat_pyro.models.kernels.products import pad_lanes

EXACT_UP_TO = 8192
"""Up to this many nodes, comparing all pairs takes no longer than the approximate search."""

# Rows of the exact search whose products stay in the cache.
_STRIP = 128
# These trade recall for time. With shorter lists or half the rounds, recall fell below 0.9 on
# 100,000 points near a 16-dimensional surface.
_LEAF = 256
_TREES = 4
_LEAST_KEPT = 16
_ROUNDS = 4


def nearest_pairs(points: Tensor, count: int, known: np.ndarray) -> np.ndarray:
    """Pair each node with its `count` nearest by inner product, leaving out `known` edges.

    Only positive products count. The search is exact up to `EXACT_UP_TO` nodes. Beyond, random
    trees propose neighbours, and neighbour descent (Dong, Charikar and Li, 2011) improves them,
    in O(N log N). It relies on a neighbour's neighbours being near, so it finds fewer of them the
    more the points resemble pure noise. ``benchmarks/neighbours.py`` measures the share.
    """
    size, coordinates = len(points), as_array(pad_lanes(points.cpu().float()))
    if size <= EXACT_UP_TO:
        nearest = _compare_all(coordinates, count)
    else:
        generator = np.random.default_rng(int(torch.randint(2**62, (), device="cpu")))
        nearest = _search(coordinates, count, generator)
    found = np.column_stack([np.nonzero(nearest >= 0)[0], nearest[nearest >= 0]])
    near, seen = pair_keys(found, size), pair_keys(known, size)
    return key_pairs(np.setdiff1d(near, seen, assume_unique=True), size)


def _empty_lists(size: int, kept: int) -> tuple[np.ndarray, np.ndarray]:
    shape = size, max(kept, 1)
    return np.zeros(shape, np.float32), np.full(shape, kernels.NOBODY, np.int32)


def _compare_all(points: np.ndarray, count: int) -> np.ndarray:
    """Return the (N, count) nearest points, and -1 where there are fewer."""
    everyone, (best, entries) = np.arange(len(points)), _empty_lists(len(points), count)
    for at in range(0, len(points), _STRIP):
        strip = slice(at, at + _STRIP)
        kernels.offer(points[strip] @ points.T, everyone[strip], everyone, best, entries)
    return entries[:, :count] >> 1


def _search(points: np.ndarray, count: int, generator: np.random.Generator) -> np.ndarray:
    """Approximate `_compare_all`."""
    # Renumbered in a tree's order, points that are compared lie close together in memory.
    first_tree = list(_leaves(points, generator))
    order = np.concatenate(first_tree)
    points, position = points[order], np.argsort(order)
    best, entries = _empty_lists(len(points), max(2 * count, _LEAST_KEPT))
    trees = [(position[leaf] for leaf in first_tree)]
    for tree in trees + [_leaves(points, generator) for _ in range(_TREES - 1)]:
        for leaf in tree:
            block = points[leaf]
            kernels.offer(block @ block.T.copy(), leaf, leaf, best, entries)
    for _ in range(_ROUNDS):
        _descend(points, best, entries)
    nearest = entries[position, :count] >> 1
    return np.where(nearest >= 0, order[nearest], -1)


def _leaves(points: np.ndarray, generator: np.random.Generator) -> Iterator[np.ndarray]:
    """Halve the points along the line between two of them, until each part is small."""
    parts = [np.arange(len(points))]
    while parts:
        rows = parts.pop()
        if len(rows) <= _LEAF:
            yield rows
            continue
        first, second = points[rows[generator.integers(len(rows), size=2)]]
        along, half = np.empty(len(rows), np.float32), len(rows) // 2
        kernels.project(points, rows, first - second, along)
        rows = rows[np.argpartition(along, half)]
        parts += rows[:half], rows[half:]


def _descend(points: np.ndarray, best: np.ndarray, entries: np.ndarray) -> None:
    """Compare the members of each point's circle: those that it lists, and those that list it."""
    size, kept = entries.shape
    circles = np.pad(entries, ((0, 0), (0, kept)), constant_values=kernels.NOBODY)
    kernels.list_admirers(entries, circles, np.full(size, kept, np.int32))
    entries &= ~1
    kernels.introduce(points, circles, np.empty(2 * kept, np.int32), best, entries)
