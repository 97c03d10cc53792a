"""The one rule by which a large graph gets narrower tables, fewer steps and samples of rows."""

from typing import Any

import numpy as np

WORK = 2**25
"""About how many values one table may hold, or one iterative fit may visit."""


def affordable(cost: int, least: int, most: int) -> int:
    """Return how many columns or steps of this `cost` fit in `WORK`, within the two limits."""
    return min(max(WORK // max(cost, 1), least), most)


def thinned(rows: Any, step: int) -> Any:
    """Return one of each `step` rows, at the same places in every table of this length.

    The places are random, since a fixed stride would miss kinds of node that take turns in a file.
    """
    if step == 1:
        return rows
    starts = np.arange(0, rows.shape[0], step)
    return rows[starts + np.random.default_rng(0).integers((rows.shape[0] - starts).clip(max=step))]
