"""The passes over listed pairs in the block models' likelihoods, with their gradients."""

import math

import numpy as np
from numpy import ndarray as Array

from bgat_pyro.models.kernels.compiling import kernel
from bgat_pyro.models.kernels.prefetch import AHEAD, fetch_row

_ROWS, _ENDS = "f4[:, ::1], f4[:, ::1]", "i8[::1], i8[::1]"

TINY = 1e-30
"""Probabilities are held above this, so that their logarithms are finite."""


@kernel(ahead=f"{_ROWS}, {_ENDS}, i8, f8, b1, {_ROWS}", allocates=False)
def sum_listed(
    left: Array,
    right: Array,
    source: Array,
    target: Array,
    edges: int,
    share: float,
    odds: bool,
    to_left: Array,
    to_right: Array,
) -> tuple[float, float, float]:
    """Return Σ log p on the edges, and Σx and Σx² on what the moments must not count.

    That is the listed pairs and each node with itself. x is p, or else the `odds`. The terms'
    gradients are added to `to_left` and `to_right`.
    """
    present = first = second = 0.0
    product = 1.0  # One logarithm serves many edges.
    for pair in range(-len(left), len(source)):
        if pair < 0:
            i, j, weight = pair + len(left), pair + len(left), share
        else:
            i, j, weight = source[pair], target[pair], 1.0
            soon = target[min(pair + AHEAD, len(target) - 1)]
            fetch_row(right, soon)
            fetch_row(to_right, soon)
        x = left.dtype.type(0)
        for k in range(left.shape[1]):
            x += left[i, k] * right[j, k]
        first += weight * x
        second += weight * x * x
        slope = weight if odds else weight * (1 + x)
        if 0 <= pair < edges:
            total = 1.0 + x if odds else 1.0
            product *= max(x / total, TINY)
            slope += 1 / (x * total) if x > TINY else 0
            if product < 1e-250:
                present, product = present + math.log(product), 1.0
        step = left.dtype.type(slope)
        for k in range(left.shape[1]):
            to_left[i, k] += step * right[j, k]
            to_right[j, k] += step * left[i, k]
    return present + math.log(product), first, second


@kernel(ahead=f"{_ROWS}, {_ENDS}, f4[::1], b1, {_ROWS}", allocates=False)
def sum_remainder(
    left: Array,
    right: Array,
    source: Array,
    target: Array,
    weights: Array,
    odds: bool,
    to_left: Array,
    to_right: Array,
) -> float:
    """Return what the series leaves out, summed over weighted non-edges, and add its gradients."""
    total = 0.0
    for pair in range(len(source)):
        i, j, dot = source[pair], target[pair], left.dtype.type(0)
        for k in range(left.shape[1]):
            dot += left[i, k] * right[j, k]
        x = np.float64(dot) if odds else min(np.float64(dot), 1 - 1e-7)
        total += weights[pair] * (x - math.log(1 + x) if odds else math.log(1 - x) + x + x * x / 2)
        step = left.dtype.type(weights[pair] * (x / (1 + x) if odds else -x * x / (1 - x)))
        for k in range(left.shape[1]):
            to_left[i, k] += step * right[j, k]
            to_right[j, k] += step * left[i, k]
    return total
