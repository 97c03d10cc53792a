"""A differentiable draw from a Dirichlet guide, with its divergence from a Dirichlet prior."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.distributions import Dirichlet, Gamma, kl_divergence

from bgat_pyro.inference.engines.simplex import LOG_FLOOR
from bgat_pyro.models.kernels.fused import as_rows, kernel, with_gradients


def plain_draw(concentration: Tensor) -> Tensor:
    """Draw π in logs, as Gamma(a) = Gamma(a + 1) · U^(1/a), which holds for the smallest a."""
    boosted = Gamma(concentration + 1, torch.ones_like(concentration)).rsample()
    logs = boosted.log() - torch.empty_like(concentration).exponential_() / concentration
    return logs.log_softmax(-1).clamp(min=LOG_FLOOR).exp()


def plain_divergence(concentration: Tensor, prior: Tensor) -> Tensor:
    """Return KL(Dirichlet(concentration) ‖ Dirichlet(prior)), summed over rows."""
    return kl_divergence(Dirichlet(concentration), Dirichlet(prior)).sum()


def draw(concentration: Tensor) -> Tensor:
    """Compute `plain_draw`, fused on the CPU."""
    return _Draw.apply(concentration) if concentration.is_cpu else plain_draw(concentration)


def divergence(concentration: Tensor, prior: Tensor) -> Tensor:
    """Compute `plain_divergence`, fused on the CPU where the prior is fixed."""
    if concentration.is_cpu and not prior.requires_grad:
        total, gradient = _divergence_rows(as_rows(concentration), as_rows(prior))
        return with_gradients(total, [gradient], concentration)
    return plain_divergence(concentration, prior)


class _Draw(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, concentration: Tensor) -> Tensor:
        generator = np.random.default_rng(int(torch.randint(2**62, ())))
        drawn, slopes = map(torch.from_numpy, _draw_rows(as_rows(concentration), generator))
        drawn = drawn.view(concentration.shape)
        ctx.save_for_backward(drawn, slopes)
        return drawn

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> Any:
        gradient = _pull_back(*map(as_rows, ctx.saved_tensors + upstream))
        return torch.from_numpy(gradient).view(upstream[0].shape)


@kernel
def _digamma_tail(x: float) -> float:
    """Return ψ(x) − log x at x ≥ 3, to about 1e-6."""
    r = 1 / x
    return -r / 2 - r * r * (1 / 12 - r * r * (1 / 120 - r * r / 252))


@kernel
def _trigamma(x: float) -> float:
    """Return ψ′(x) at x ≥ 3, to about 1e-6."""
    r = 1 / x
    return r * (1 + r / 2 + r * r * (1 / 6 - r * r * (1 / 30 - r * r / 42)))


def _draw_rows(concentration: np.ndarray, generator: np.random.Generator) -> Any:
    """Return the draws, and the slope of each log-weight with respect to its concentration.

    Gamma(a) = Gamma(a + 3) · Π U_n^(1/(a + n)). The uniform factors have exact slopes. The log of
    Gamma(a + 3) is nearly normal, and takes the slope that is exact for its mean and variance.
    Logs and exponentials are left to NumPy, which vectorises them where Numba does not.
    """
    ratios, drops, slopes = _gamma_parts(concentration.ravel(), generator)
    shifted = concentration + 3
    logs = np.log(ratios, out=ratios)
    _add_gamma_slopes(shifted.ravel(), logs, slopes)
    logs += np.log(shifted, out=shifted).ravel()
    logs -= drops
    drawn = logs.reshape(concentration.shape)
    _lower_rows(drawn)
    _normalise_rows(np.exp(drawn, out=drawn))
    return drawn, slopes.reshape(drawn.shape)


@kernel
def _gamma_parts(concentration: Any, generator: Any) -> Any:
    ratios, drops = np.empty_like(concentration), np.empty_like(concentration)
    slopes = np.empty_like(concentration)
    for at in range(len(concentration)):
        a = np.float64(concentration[at])
        ratios[at] = generator.standard_gamma(a + 3) / (a + 3)
        total = slope = 0.0
        for n in range(3):
            inverse = 1 / (a + n)
            drop = generator.standard_exponential() * inverse
            total += drop
            slope += drop * inverse
        drops[at], slopes[at] = total, slope
    return ratios, drops, slopes


@kernel
def _add_gamma_slopes(shifted: Any, logs: Any, slopes: Any) -> None:
    for at in range(len(shifted)):
        variance = _trigamma(shifted[at])  # ψ″ ≈ −ψ′²
        slopes[at] += variance - variance / 2 * (logs[at] - _digamma_tail(shifted[at]))


@kernel
def _lower_rows(logs: Any) -> None:
    for i in range(len(logs)):
        largest = logs[i, 0]
        for k in range(logs.shape[1]):
            largest = max(largest, logs[i, k])
        for k in range(logs.shape[1]):
            logs[i, k] = max(logs[i, k] - largest, LOG_FLOOR)


@kernel
def _normalise_rows(weights: Any) -> None:
    for i in range(len(weights)):
        total = 0.0
        for k in range(weights.shape[1]):
            total += weights[i, k]
        for k in range(weights.shape[1]):
            weights[i, k] /= total


@kernel
def _pull_back(drawn: Any, slopes: Any, upstream: Any) -> Any:
    gradient = np.empty_like(drawn)
    for i in range(len(drawn)):
        mean = 0.0
        for k in range(drawn.shape[1]):
            mean += drawn[i, k] * upstream[i, k]
        for k in range(drawn.shape[1]):
            gradient[i, k] = slopes[i, k] * drawn[i, k] * (upstream[i, k] - mean)
    return gradient


@kernel
def _gamma_functions(x: float) -> tuple[float, float, float]:
    """Return log Γ, ψ and ψ′ at any x > 0, by Stirling's series and three steps of recurrence."""
    log, r = math.log(x + 3), 1 / (x + 3)
    tail = 0.9189385332046727 + r * (1 / 12 - r * r * (1 / 360 - r * r / 1260))
    product = x * (x + 1) * (x + 2)
    a, b, c = (x + 1) * (x + 2) / product, x * (x + 2) / product, x * (x + 1) / product
    return (
        (x + 2.5) * log - (x + 3) + tail - math.log(product),
        log + _digamma_tail(x + 3) - a - b - c,
        _trigamma(x + 3) + a * a + b * b + c * c,
    )


@kernel
def _divergence_rows(concentration: Any, prior: Any) -> Any:
    gradient, total = np.empty_like(concentration), 0.0
    for i in range(len(concentration)):
        own_sum = prior_sum = 0.0
        for k in range(concentration.shape[1]):
            own_sum += concentration[i, k]
            prior_sum += prior[i, k]
        log_gamma, digamma, trigamma = _gamma_functions(own_sum)
        total += log_gamma - _gamma_functions(prior_sum)[0] - (own_sum - prior_sum) * digamma
        common = (own_sum - prior_sum) * trigamma
        for k in range(concentration.shape[1]):
            own, other = np.float64(concentration[i, k]), np.float64(prior[i, k])
            log_gamma, digamma, trigamma = _gamma_functions(own)
            total += _gamma_functions(other)[0] - log_gamma + (own - other) * digamma
            gradient[i, k] = (own - other) * trigamma - common
    return total, gradient
