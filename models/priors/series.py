"""The block models' likelihoods in O(N + E), from sums over all pairs that factorise.

For the MMSBM, p_ij = π_iᵀBπ_j, and over the non-edges Σ log(1 − p) = −Σp − Σp²/2 − R. Both sums
are traces of K × K moments, less the listed pairs, and 0 ≤ R ≤ p_max · Σp² / (3 (1 − p_max)).
For odds o_ij = u_iᵀBv_j, likewise, −Σ log(1 + o) = −Σo + R. Only R is ever sampled.
"""

import numpy as np
from torch import Tensor

from bgat_pyro.models.kernels.fused import as_array, with_gradients
from bgat_pyro.models.kernels.pair_dots import pair_dots
from bgat_pyro.models.kernels.series_kernels import sum_listed, sum_remainder
from bgat_pyro.models.priors.likelihood import ObservedPairs, log_absent
from bgat_pyro.models.priors.pairs import TINY

TOLERANCE = 1e-3
"""The series stands alone while its error is at most this share of the non-edges' term."""


def plain_series(right: Tensor, rates: Tensor, pairs: ObservedPairs) -> tuple[Tensor, float]:
    """Return the MMSBM's log-likelihood, and a bound on the two-term series' relative error.

    Each row of `right` must sum to 1. If the bound is past `TOLERANCE` and `pairs` may be sampled,
    an unbiased estimate of R is included.
    """
    left = right @ rates
    share = 1.0 if pairs.graph.directed else 0.5
    listed = pair_dots(left, right, pairs.source, pairs.target)
    loops = (left * right).sum(1)
    first = share * (left.sum(0) @ right.sum(0) - loops.sum()) - listed.sum()
    second = share * (((left.T @ left) * (right.T @ right)).sum() - loops @ loops) - listed @ listed
    value = listed[: pairs.graph.num_edges].clamp(min=TINY).log().sum() - first - second / 2
    error = _error(left.max().item(), first.item(), second.item())
    if pairs.may_sample and error > TOLERANCE:
        source, target, weights = pairs.sample_by_degree()
        chance = pair_dots(left, right, source, target)
        value = value + (weights * (log_absent(chance) + chance + chance * chance / 2)).sum()
    return value, error


def series(right: Tensor, rates: Tensor, pairs: ObservedPairs) -> tuple[Tensor, float]:
    """Compute `plain_series`; on the CPU, with its gradient in one pass over the edges."""
    if not right.is_cpu:
        return plain_series(right, rates, pairs)
    share = 1.0 if pairs.graph.directed else 0.5
    b, block = as_array(right), as_array(rates)
    a, sum_b, moment_b = b @ block, np.ones(len(b), b.dtype) @ b, b.T @ b
    moment_a = block.T @ moment_b @ block
    to_a = np.zeros_like(a)
    to_b = b @ (-share * (moment_a + block @ moment_b @ block.T))
    to_b -= share * (sum_b @ block + block @ sum_b)
    present, first, second = sum_listed(a, b, *_listing(pairs), share, False, to_a, to_b)
    first = share * float(sum_b @ block @ sum_b) - first
    second = share * float((moment_a * moment_b).sum()) - second
    value, error = present - first - second / 2, _error(float(a.max()), first, second)
    if pairs.may_sample and error > TOLERANCE:
        value += sum_remainder(a, b, *map(as_array, pairs.sample_by_degree()), False, to_a, to_b)
    to_b += to_a @ block.T.copy()
    to_block = b.T @ to_a - share * (np.outer(sum_b, sum_b) + moment_b @ block @ moment_b)
    return with_gradients(value, [to_b, to_block], right, rates), error


def plain_odds_series(left: Tensor, right: Tensor, pairs: ObservedPairs) -> Tensor:
    """Estimate without bias the log-likelihood of edges whose odds are left_i · right_j."""
    listed = pair_dots(left, right, pairs.source, pairs.target)
    linked = listed[: pairs.graph.num_edges]
    present = (linked.clamp(min=TINY).log() - linked.log1p()).sum()
    total = left.sum(0) @ right.sum(0) - (left * right).sum()
    absent = total / (1 if pairs.graph.directed else 2) - listed.sum()
    source, target, weights = pairs.sample_by_degree()
    odds = pair_dots(left, right, source, target)
    return present - absent + (weights * (odds - odds.log1p())).sum()


def odds_series(left: Tensor, right: Tensor, pairs: ObservedPairs) -> Tensor:
    """Compute `plain_odds_series`; on the CPU, with its gradient in one pass over the edges."""
    if not right.is_cpu:
        return plain_odds_series(left, right, pairs)
    share = 1.0 if pairs.graph.directed else 0.5
    a, b = as_array(left), as_array(right)
    sum_a, sum_b = (np.ones(len(b), b.dtype) @ side for side in (a, b))
    to_a, to_b = (np.tile(-share * total, (len(b), 1)) for total in (sum_b, sum_a))
    present, first, _ = sum_listed(a, b, *_listing(pairs), share, True, to_a, to_b)
    rest = sum_remainder(a, b, *map(as_array, pairs.sample_by_degree()), True, to_a, to_b)
    value = present - (share * float(sum_a @ sum_b) - first) + rest
    return with_gradients(value, [to_a, to_b], left, right)


def _listing(pairs: ObservedPairs) -> tuple[np.ndarray, np.ndarray, int]:
    return as_array(pairs.source), as_array(pairs.target), pairs.graph.num_edges


def _error(largest: float, first: float, second: float) -> float:
    return largest * second / (3 * max(1 - largest, TINY) * max(first, TINY))
