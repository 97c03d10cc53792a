"""The stated limits on input, checked before anything large is allocated."""

import zipfile
from pathlib import Path

LIMITS = {
    "nodes": 10_000_000,
    "edges": 200_000_000,
    "classes": 2_000,
    "features": 1_000_000,
    "edge types": 1_000,
    "node types": 100,
    "unpacked bytes": 4 * 2**30,
}


def check_limit(what: str, count: int, place: str = "the graph", partial: bool = False) -> None:
    """Refuse a `count` of `what` (a key of ``LIMITS``), which is `partial` if still counting."""
    if count > LIMITS[what]:
        found = f"at least {count:,}" if partial else f"{count:,}"
        raise ValueError(f"{place} has {found} {what}; the limit is {LIMITS[what]:,}")


def check_zip(path: Path) -> None:
    """Refuse a zip archive (xlsx, npz, a saved fit) that is damaged or unpacks past the limit."""
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
    except zipfile.BadZipFile:
        raise ValueError(f"{path} is truncated, or is not a {path.suffix} file") from None
    check_limit("unpacked bytes", size, str(path))
