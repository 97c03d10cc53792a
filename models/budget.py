"""The one rule by which a large graph gets narrower tables and fewer steps."""

WORK = 2**25
"""About how many values one table may hold, or one iterative fit may visit."""


def affordable(cost: int, least: int, most: int) -> int:
    """Return how many columns or steps of this `cost` fit in `WORK`, within the two limits."""
    return min(max(WORK // max(cost, 1), least), most)
