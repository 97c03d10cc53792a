"""Neal's (2003) slice sampler for one real number, in Python and for kernels."""

from typing import Any

import numba

MOST_WIDENINGS = 20
MOST_SHRINKINGS = 100
"""By then the interval is one number wide, so only a density that is not finite gets this far."""


def slice_step(log_density: Any, given: Any, x: float, width: float, generator: Any) -> float:
    """Return a move from `x` that leaves ``log_density(x, given)`` invariant."""
    level = log_density(x, given) - generator.standard_exponential()
    low = x - width * generator.random()
    high = low + width
    to_left = int(MOST_WIDENINGS * generator.random())
    for _ in range(to_left):
        if log_density(low, given) < level:
            break
        low -= width
    for _ in range(MOST_WIDENINGS - 1 - to_left):
        if log_density(high, given) < level:
            break
        high += width
    moved = x
    for _ in range(MOST_SHRINKINGS):
        trial = low + (high - low) * generator.random()
        if log_density(trial, given) >= level:
            moved = trial
            break
        if trial < x:
            low = trial
        else:
            high = trial
    return moved


# Inlined, since Numba cannot cache a kernel that passes a function to another.
inline_slice_step = numba.njit(inline="always")(slice_step)
