"""Updating the hyperparameters, each from a few totals of the sites that it governs."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import gammaln

from bgat_pyro.inference.engines.gibbs.blocks import RATE_LIMITS
from bgat_pyro.inference.engines.gibbs.slicing import open_slice, shrink
from bgat_pyro.models.kernels.compiling import kernel
from bgat_pyro.models.priors.distributions import LOG_FLOOR, shapes_about

Bounds = tuple[float, float]

STEP_DEVIATIONS = 2.5
"""A random walk in one dimension mixes best with steps of about this many deviations."""


def move_positive(
    log_density: Callable[[float], float],
    value: float,
    bounds: Bounds,
    count: float,
    generator: Any,
) -> float:
    """Move a number within `bounds`. Its logarithm has this density, from `count` observations."""
    low, high = map(math.log, bounds)

    def bounded(log: float) -> float:
        return log_density(math.exp(log)) if low <= log <= high else -math.inf

    log = min(max(math.log(value), low), high)
    # Passing a generator to a kernel costs more than these do in Python.
    level, interval = open_slice.py_func(bounded(log), log, (1 + count) ** -0.5, generator)
    while interval.trial != log and bounded(interval.trial) < level:
        interval = shrink.py_func(interval, log, generator)
    return math.exp(interval.trial)


def move_concentration(
    alpha: float, bounds: Bounds, weights: np.ndarray, totals: Any, nodes: int, generator: Any
) -> float:
    """Move α, where π_i ~ Dirichlet(α · weights), given `membership_totals`."""
    whole, logs, present = weights.sum(), weights @ totals[0], totals[1].sum()

    def log_density(alpha: float) -> float:
        normaliser = math.lgamma(alpha * whole) - gammaln(alpha * weights + 1).sum()
        return nodes * normaliser + alpha * logs + present * math.log(alpha)

    return move_positive(log_density, alpha, bounds, present, generator)


def move_level(level: float, mean: float, rates: np.ndarray, generator: Any) -> float:
    """Move the mean of the Beta from which `rates` come. Its own Beta has this `mean`."""
    logs, rests, (first, second) = np.log(rates).sum(), np.log1p(-rates).sum(), shapes_about(mean)

    def log_density(odds: float) -> float:
        a, b = 1 + odds, 1 + 1 / odds
        normaliser = math.lgamma(a + b) - math.lgamma(a) - math.lgamma(b)
        own = first * math.log(odds) - (first + second) * math.log1p(odds)
        return own + len(rates) * normaliser + a * logs + b * rests

    least, most = (limit / (1 - limit) for limit in (1e-11, RATE_LIMITS[1]))
    odds = move_positive(log_density, level / (1 - level), (least, most), len(rates), generator)
    return odds / (1 + odds)


def move_spread(spread: float, bounds: Bounds, logs: np.ndarray, generator: Any) -> float:
    """Move σ, which is uniform, given log-weights that are Normal(−σ²/2, σ)."""
    size, squares = logs.size, np.square(logs).sum()

    def log_density(spread: float) -> float:
        return (1 - size) * math.log(spread) - squares / (2 * spread**2) - size * spread**2 / 8

    return move_positive(log_density, spread, bounds, size, generator)


@kernel
def membership_totals(rows: Any) -> Any:
    """Return, for each community, Σ log π with zeros taken at the floor, and the non-zero count."""
    totals = np.zeros((2, rows.shape[1]))
    for i in range(len(rows)):
        for k in range(rows.shape[1]):
            totals[0, k] += math.log(rows[i, k]) if rows[i, k] > 0 else LOG_FLOOR
            totals[1, k] += rows[i, k] > 0
    return totals


@kernel
def move_community_weights(
    logs: Any, mass: float, alpha: float, totals: Any, nodes: int, generator: Any
) -> None:
    """Update log β in place, through the independent Gamma weights of which β is the shares."""
    shape, scale = mass / len(logs), _log_gamma_draw(mass, generator)
    for k in range(len(logs)):
        logs[k] += scale
    current = _weights_likelihood(logs, alpha, totals, nodes)
    for k in range(len(logs)):
        # A community without members is drawn from its prior, and any other takes small steps.
        for _ in range(2 if totals[1, k] else 1):
            old, gain = logs[k], 0.0
            if totals[1, k]:
                logs[k] += generator.standard_normal() * STEP_DEVIATIONS / math.sqrt(totals[1, k])
                gain = shape * (logs[k] - old) - math.exp(logs[k]) + math.exp(old)
            else:
                logs[k] = _log_gamma_draw(shape, generator)
            proposed = _weights_likelihood(logs, alpha, totals, nodes)
            if gain + proposed - current > -generator.standard_exponential():
                current = proposed
            else:
                logs[k] = old
    scale = _log_total(logs)
    for k in range(len(logs)):
        logs[k] -= scale


@kernel
def _weights_likelihood(logs: Any, alpha: float, totals: Any, nodes: int) -> float:
    scale, total = _log_total(logs), 0.0
    for k in range(len(logs)):
        total += totals[1, k] * (logs[k] - scale)
        if logs[k] - scale > LOG_FLOOR:
            part = alpha * math.exp(logs[k] - scale)
            total += part * totals[0, k] - nodes * math.lgamma(part + 1)
    return total


@kernel
def _log_total(logs: Any) -> float:
    top, total = logs[0], 0.0
    for log in logs:
        top = max(top, log)
    for log in logs:
        if log - top > 2 * LOG_FLOOR:
            total += math.exp(log - top)
    return top + math.log(total)


@kernel
def _log_gamma_draw(shape: float, generator: Any) -> float:
    return math.log(generator.standard_gamma(shape + 1)) - generator.standard_exponential() / shape
