"""The likelihood of p_ij = left_i · right_j in O(N + E), from a series for log(1 − p).

Over the non-edges, Σ log(1 − p) = −Σp − Σp²/2 − R. Both sums are traces of K × K moments, less
the listed pairs, and 0 ≤ R ≤ p_max · Σp² / (3 (1 − p_max)).
"""

import torch
from torch import Tensor

from bgat_pyro.models.likelihood import ObservedPairs, log_absent
from bgat_pyro.models.pair_dots import pair_dots

TOLERANCE = 1e-3
"""The series stands alone while its error is at most this share of the non-edges' term."""


def series(left: Tensor, right: Tensor, pairs: ObservedPairs) -> tuple[Tensor, float]:
    """Return the two-term log-likelihood, and a bound on the non-edge term's relative error.

    Each row of `right` must sum to 1, so that no p_ij exceeds the largest entry of `left`.
    """
    share = 1.0 if pairs.graph.directed else 0.5
    listed = pair_dots(left, right, pairs.source, pairs.target)
    loops = (left * right).sum(1)
    first = share * (left.sum(0) @ right.sum(0) - loops.sum()) - listed.sum()
    second = share * (((left.T @ left) * (right.T @ right)).sum() - loops @ loops) - listed @ listed
    present = listed[: pairs.graph.num_edges].clamp(min=1e-30).log().sum()
    largest = left.detach().max().item()
    error = largest * second.item() / (3 * max(1 - largest, 1e-12))
    return present - first - second / 2, error / max(first.item(), 1e-30)


def sampled_remainder(left: Tensor, right: Tensor, pairs: ObservedPairs) -> Tensor:
    """Estimate −R without bias. It is far less noisy than an estimate of the whole sum."""
    source, target, weight = pairs.sample_non_edges()
    chance = pair_dots(left, right, source, target)
    return weight * torch.sum(log_absent(chance) + chance + chance * chance / 2)
