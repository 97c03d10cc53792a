"""The likelihood of p_ij = left_i · right_j in O(N + E), from a series for log(1 − p).

Here `right` is π, and `left` is πB.
Over the non-edges, Σ log(1 − p) = −Σp − Σp²/2 − R. Both sums are traces of K × K moments, less
the listed pairs, and 0 ≤ R ≤ p_max · Σp² / (3 (1 − p_max)).
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bgat_pyro.models.kernels.fused import AHEAD, as_array, fetch_row, kernel, with_gradients
from bgat_pyro.models.kernels.pair_dots import pair_dots
from bgat_pyro.models.priors.likelihood import ObservedPairs, log_absent

TOLERANCE = 1e-3
"""The series stands alone while its error is at most this share of the non-edges' term."""


def plain_series(right: Tensor, rates: Tensor, pairs: ObservedPairs) -> tuple[Tensor, float]:
    """Return the two-term log-likelihood, and a bound on the non-edge term's relative error.

    Each row of `right` must sum to 1, so that no p_ij exceeds the largest entry of `left`.
    """
    left = right @ rates
    share = 1.0 if pairs.graph.directed else 0.5
    listed = pair_dots(left, right, pairs.source, pairs.target)
    loops = (left * right).sum(1)
    first = share * (left.sum(0) @ right.sum(0) - loops.sum()) - listed.sum()
    second = share * (((left.T @ left) * (right.T @ right)).sum() - loops @ loops) - listed @ listed
    present = listed[: pairs.graph.num_edges].clamp(min=1e-30).log().sum()
    return present - first - second / 2, _error(left.max().item(), first.item(), second.item())


def series(right: Tensor, rates: Tensor, pairs: ObservedPairs) -> tuple[Tensor, float]:
    """Compute `plain_series`; on the CPU, with its gradient in one pass over the edges."""
    if not right.is_cpu:
        return plain_series(right, rates, pairs)
    share = 1.0 if pairs.graph.directed else 0.5
    b, block, source, target = map(as_array, (right, rates, pairs.source, pairs.target))
    a, sum_b, moment_b = b @ block, np.ones(len(b), b.dtype) @ b, b.T @ b
    sum_a, moment_a = sum_b @ block, block.T @ moment_b @ block
    to_a, to_b = a @ (-share * moment_b) - share * sum_b, b @ (-share * moment_a) - share * sum_a
    present, first, second = _listed(a, b, source, target, pairs.graph.num_edges, share, to_a, to_b)
    first = share * float(sum_a @ sum_b) - first
    second = share * float((moment_a * moment_b).sum()) - second
    to_b += to_a @ block.T.copy()
    value = with_gradients(present - first - second / 2, [to_b, b.T @ to_a], right, rates)
    return value, _error(float(a.max()), first, second)


def sampled_remainder(left: Tensor, right: Tensor, pairs: ObservedPairs) -> Tensor:
    """Estimate −R without bias. It is far less noisy than an estimate of the whole sum."""
    source, target, weight = pairs.sample_non_edges()
    chance = pair_dots(left, right, source, target)
    return weight * torch.sum(log_absent(chance) + chance + chance * chance / 2)


def _error(largest: float, first: float, second: float) -> float:
    return largest * second / (3 * max(1 - largest, 1e-12) * max(first, 1e-30))


@kernel
def _listed(
    left: Any, right: Any, source: Any, target: Any, edges: int, share: float, *gradients: Any
) -> tuple[float, float, float]:
    """Return Σ log p on the edges, and Σp and Σp² on what the moments must not count.

    That is the listed pairs and each node with itself. Their terms are added to `gradients`.
    """
    to_left, to_right = gradients
    present = first = second = 0.0
    for pair in range(-len(left), len(source)):
        if pair < 0:
            i, j, weight = pair + len(left), pair + len(left), share
        else:
            i, j, weight = source[pair], target[pair], 1.0
            soon = target[min(pair + AHEAD, len(target) - 1)]
            fetch_row(right, soon)
            fetch_row(to_right, soon)
        chance = left.dtype.type(0)
        for k in range(left.shape[1]):
            chance += left[i, k] * right[j, k]
        first += weight * chance
        second += weight * chance * chance
        slope = weight * (1 + chance)
        if 0 <= pair < edges:
            present += math.log(max(chance, 1e-30))
            slope += 1 / chance if chance > 1e-30 else 0
        step = left.dtype.type(slope)
        for k in range(left.shape[1]):
            to_left[i, k] += step * right[j, k]
            to_right[j, k] += step * left[i, k]
    return present, first, second
