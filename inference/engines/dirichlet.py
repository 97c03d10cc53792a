"""A differentiable draw from a Dirichlet guide, with its divergence from a Dirichlet prior.

Torch's gamma functions take most of a step. Here they are Stirling's series after three steps of
recurrence, in whole-array arithmetic that needs no compiling.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.distributions import Dirichlet, kl_divergence

from bgat_pyro.models.kernels.fused import as_rows, with_gradients
from bgat_pyro.models.priors.distributions import LOG_FLOOR, draw_shares

BLOCK = 2**14
"""Values are worked on in blocks of about this many, whose temporaries stay in the cache."""

PLAIN_SIZE = 1000
"""With fewer values than this, plain torch takes fewer calls and is quicker."""

NEGLIGIBLE = LOG_FLOOR - 10
"""A log-weight this far below its row's largest ends at the floor, whatever its other factor."""


def plain_divergence(concentration: Tensor, prior: Tensor) -> Tensor:
    """Return KL(Dirichlet(concentration) ‖ Dirichlet(prior)), summed over rows."""
    both = Dirichlet(concentration.double()), Dirichlet(prior.double())
    return kl_divergence(*both).sum().to(concentration.dtype)


def draw(concentration: Tensor) -> Tensor:
    """Compute `draw_shares`, faster on the CPU."""
    return _Draw.apply(concentration) if _pays(concentration) else draw_shares(concentration)


def divergence(concentration: Tensor, prior: Tensor) -> Tensor:
    """Compute `plain_divergence`, faster on the CPU."""
    if not _pays(concentration):
        return plain_divergence(concentration, prior)
    own = as_rows(concentration)
    other = np.broadcast_to(prior.detach().numpy(), concentration.shape).reshape(own.shape)
    to_own, to_other, total = np.empty_like(own), np.empty_like(own), 0.0
    # A prior that all rows share has its gamma functions computed once.
    common = _normaliser(other[:1]) if not other.strides[0] else None
    for rows in _blocks(own):
        log_beta, means, slopes = _normaliser(own[rows])
        prior_log_beta, prior_means, _ = common or _normaliser(other[rows])
        excess = own[rows] - other[rows]
        total += float((prior_log_beta - log_beta + _row_sums(excess * means)).sum(dtype=float))
        to_own[rows] = excess * slopes[0] - _row_sums(excess) * slopes[1]
        to_other[rows] = prior_means - means
    return with_gradients(total, [to_own, to_other], concentration, prior.expand_as(concentration))


def _pays(concentration: Tensor) -> bool:
    return concentration.is_cpu and concentration.numel() >= PLAIN_SIZE


def _blocks(rows: np.ndarray) -> list[slice]:
    step = max(1, BLOCK // rows.shape[1])
    return [slice(first, first + step) for first in range(0, len(rows), step)]


def _row_sums(rows: np.ndarray) -> np.ndarray:
    """NumPy's own sum along a short last axis is many times slower than this product."""
    return rows @ np.ones((rows.shape[1], 1), rows.dtype)


def _normaliser(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, tuple[np.ndarray, np.ndarray]]:
    """Return each row's log B(α), each E[log π], and ψ′ of each α and of each row's total."""
    log_gamma, digamma, trigamma = _gamma_functions(rows)
    totals = _gamma_functions(_row_sums(rows))
    return _row_sums(log_gamma) - totals[0], digamma - totals[1], (trigamma, totals[2])


def _gamma_functions(x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return log Γ, ψ and ψ′ at any x > 0, to about 1e-6."""
    shifted = x + 3
    a, b, c, r, log = 1 / x, 1 / (x + 1), 1 / (x + 2), 1 / shifted, np.log(shifted)
    square = r * r
    tail = math.log(2 * math.pi) / 2 + r * (1 / 12 - square * (1 / 360 - square / 1260))
    return (
        (x + 2.5) * log - shifted + tail + np.log(a * b * c),
        log + _digamma_tail(r, square) - a - b - c,
        _trigamma(r, square) + a * a + b * b + c * c,
    )


def _digamma_tail(r: np.ndarray, square: np.ndarray) -> np.ndarray:
    """Return ψ(x) − log x at x = 1/r ≥ 3."""
    return -0.5 * r - square * (1 / 12 - square * (1 / 120 - square / 252))


def _trigamma(r: np.ndarray, square: np.ndarray) -> np.ndarray:
    """Return ψ′(x) at x = 1/r ≥ 3."""
    return r + square * (0.5 + r * (1 / 6 - square * (1 / 30 - square / 42)))


class _Draw(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, concentration: Tensor) -> Tensor:
        generator = np.random.default_rng(int(torch.randint(2**62, ())))
        own = as_rows(concentration)
        logs, ctx.slopes = np.empty_like(own), np.empty_like(own)
        for rows in _blocks(own):
            logs[rows], ctx.slopes[rows] = _log_weights(own[rows], generator)
        weights = torch.from_numpy(logs)
        weights.sub_(weights.amax(1, keepdim=True)).clamp_(min=LOG_FLOOR).exp_()
        logs /= _row_sums(logs)
        ctx.drawn = logs
        return weights.view(concentration.shape)

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> Any:
        weighted = ctx.drawn * as_rows(upstream[0])
        weighted -= ctx.drawn * _row_sums(weighted)
        weighted *= ctx.slopes
        return torch.from_numpy(weighted).view(upstream[0].shape)


def _log_weights(a: np.ndarray, generator: np.random.Generator) -> tuple[Any, Any]:
    """Return the log of a draw from each Gamma(a), and its slope with respect to a.

    Gamma(a) = Gamma(a + 1) · U^(1/a). Among many communities, the second factor alone puts most
    weights below the floor, and the first is then not drawn.
    """
    logs = np.log(1 - generator.random(a.shape, a.dtype)) / a
    slopes = -logs / a
    largest = torch.from_numpy(logs).amax(1, keepdim=True).numpy()
    needed = np.flatnonzero(logs > largest + NEGLIGIBLE)
    factors, factor_slopes = _log_gamma_draws(a.take(needed) + 1, generator)
    logs.ravel()[needed] += factors
    slopes.ravel()[needed] += factor_slopes
    return logs, slopes


def _log_gamma_draws(a: np.ndarray, generator: np.random.Generator) -> tuple[Any, Any]:
    """Do as `_log_weights` does for every a ≥ 1, by two more steps of the same recurrence.

    The uniform factors have exact slopes. The log of Gamma(a + 2) is nearly normal, and takes the
    slope that is exact for its mean and variance.
    """
    shifted = a + 2
    uniforms = np.log(1 - generator.random((3, len(a)), a.dtype))
    logs = _large_log_gamma_draws(shifted, uniforms[2], generator)
    r = 1 / shifted
    square = r * r
    # ψ″ ≈ −ψ′²
    slopes = _trigamma(r, square) * (1 - (logs + np.log(r) - _digamma_tail(r, square)) / 2)
    for n in range(2):
        inverse = 1 / (a + n)
        drop = uniforms[n] * inverse
        logs += drop
        slopes -= drop * inverse
    return logs, slopes


def _large_log_gamma_draws(a: np.ndarray, log_uniforms: np.ndarray, generator: Any) -> np.ndarray:
    """Make one round of Marsaglia and Tsang's method. NumPy redraws the 1% that it rejects."""
    d = a - 1 / 3
    normals = torch.empty_like(torch.from_numpy(a)).normal_().numpy()
    root = np.maximum(1 + normals / np.sqrt(9 * d), 1e-10)
    log_cube = 3 * np.log(root)
    bound = 0.5 * normals * normals + d * (1 - root * root * root + log_cube)
    logs, rejected = np.log(d) + log_cube, np.flatnonzero(log_uniforms >= bound)
    logs[rejected] = np.log(generator.standard_gamma(a[rejected]))
    return logs
