"""The stated limits on input, checked before anything large is allocated."""

LIMITS = {
    "nodes": 10_000_000,
    "edges": 200_000_000,
    "classes": 2_000,
    "features": 1_000_000,
    "unpacked bytes": 4 * 2**30,
}


def check_limit(what: str, count: int, place: str = "the graph") -> None:
    """Refuse a `count` of `what` (a key of ``LIMITS``) that is past its limit."""
    if count > LIMITS[what]:
        raise ValueError(f"{place} has {count:,} {what}; the limit is {LIMITS[what]:,}")
