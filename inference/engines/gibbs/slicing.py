"""Neal's (2003) slice sampler for one real number, with a wide interval that only shrinks.

Numba cannot cache a kernel that is passed a function, so the caller evaluates the density::

    level, interval = open_slice(log_density(x), x, deviation, generator)
    while interval.trial != x and log_density(interval.trial) < level:
        interval = shrink(interval, x, generator)
"""

from typing import Any, NamedTuple

from bgat_pyro.models.kernels.compiling import kernel

DEVIATIONS, LEAST_WIDTH = 10.0, 2.0
"""The first interval. Shrinking halves it at each step, so one too wide costs little."""


class Interval(NamedTuple):
    """The ends of an interval about the present point, and a `trial` drawn between them."""

    low: float
    high: float
    trial: float


@kernel(allocates=False)
def open_slice(log_density: float, x: float, deviation: float, generator: Any) -> Any:
    """Return the slice's level and a first interval. `deviation` must not depend on `x`."""
    width = max(DEVIATIONS * deviation, LEAST_WIDTH)
    low = x - width * generator.random()
    interval = Interval(low, low + width, low + width * generator.random())
    return log_density - generator.standard_exponential(), interval


@kernel(allocates=False)
def shrink(interval: Interval, x: float, generator: Any) -> Interval:
    """Return the part of `interval` that a refused trial leaves, with a new trial."""
    low, high, trial = interval
    low, high = (trial, high) if trial < x else (low, trial)
    return Interval(low, high, low + (high - low) * generator.random())
