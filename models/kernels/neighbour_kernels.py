"""Numba kernels that keep, and improve, a list of each point's nearest neighbours.

Row ``i`` of `best` holds the largest inner products found for point ``i``, in falling order, and
starts at 0. The same row of `entries` says with whom: ``2 * j + 1`` for a point ``j`` that has not
yet met the other neighbours of ``i``, ``2 * j`` once it has, and a negative number for nobody.
"""

import numpy as np

from bgat_pyro.models.kernels.compiling import kernel
from bgat_pyro.models.kernels.message_kernels import EIGHT, LANES
from bgat_pyro.models.kernels.prefetch import AHEAD, fetch, fetch_row
from bgat_pyro.models.kernels.simd import full, lane_sum, load

Array = np.ndarray
NOBODY = -2
# Single-precision values in a cache line.
_LINE = 16


@kernel(allocates=False)
def _admit(best: Array, entries: Array, point: int, other: int, likeness: float) -> None:
    """List `other`, which is nearer than the last entry, unless it is there already."""
    listed = False
    for at in range(best.shape[1]):
        listed |= entries[point, at] >> 1 == other
    if listed:
        return
    at = best.shape[1] - 1
    while at > 0 and best[point, at - 1] < likeness:
        best[point, at], entries[point, at] = best[point, at - 1], entries[point, at - 1]
        at -= 1
    best[point, at], entries[point, at] = likeness, 2 * other + 1


@kernel(ahead="f4[:, ::1], i8[::1], i8[::1], f4[:, ::1], i4[:, ::1]", allocates=False)
def offer(likeness: Array, rows: Array, columns: Array, best: Array, entries: Array) -> None:
    """Offer each point of `rows` all those of `columns`, given their inner products."""
    last = best.shape[1] - 1
    for a in range(rows.size):
        if a + 1 < rows.size:
            fetch_row(best, rows[a + 1])
            fetch_row(entries, rows[a + 1])
        point = rows[a]
        floor = best[point, last]
        for b in range(columns.size):
            if likeness[a, b] > floor and columns[b] != point:
                _admit(best, entries, point, columns[b], likeness[a, b])
                floor = best[point, last]


@kernel(allocates=False)
def project(points: Array, rows: Array, direction: Array, out: Array) -> None:
    """Fill `out` with ``points[rows] @ direction``, without copying the rows."""
    width = points.shape[1]
    for at in range(rows.size):
        if at + AHEAD < rows.size:
            for k in range(0, width, _LINE):
                fetch(points, rows[at + AHEAD] * width + k)
        total = full(0, EIGHT)
        for k in range(0, width, LANES):
            total = total + load(points, rows[at] * width + k, EIGHT) * load(direction, k, EIGHT)
        out[at] = lane_sum(total)


@kernel(allocates=False)
def list_admirers(entries: Array, circles: Array, sizes: Array) -> None:
    """Add to each point's circle, while it has room, those who list it, the keenest first."""
    for rank in range(entries.shape[1]):
        for point in range(entries.shape[0]):
            entry = entries[point, rank]
            other = entry >> 1
            if entry >= 0 and sizes[other] < circles.shape[1]:
                circles[other, sizes[other]] = 2 * point + (entry & 1)
                sizes[other] += 1


@kernel(allocates=False)
def _line_up(circles: Array, point: int, members: Array) -> tuple[int, int]:
    """Fill `members` with a circle's distinct points, newcomers first. Count those, and all."""
    count = newcomers = 0
    for new in range(1, -1, -1):
        newcomers = count
        for at in range(circles.shape[1]):
            entry = circles[point, at]
            if entry >= 0 and entry & 1 == new:
                listed = False
                for earlier in range(count):
                    listed |= members[earlier] == entry >> 1
                members[count] = entry >> 1
                count += not listed
    return newcomers, count


@kernel(allocates=False)
def introduce(points: Array, circles: Array, members: Array, best: Array, entries: Array) -> None:
    """Offer each newcomer to a circle, and each of its other members, to one another."""
    width, last = points.shape[1], best.shape[1] - 1
    for point in range(circles.shape[0]):
        newcomers, count = _line_up(circles, point, members)
        for a in range(count if newcomers else 0):
            fetch_row(best, members[a])
            fetch_row(entries, members[a])
            for k in range(0, width, _LINE):
                fetch(points, members[a] * width + k)
        for a in range(newcomers):
            i = np.int64(members[a])
            for b in range(a + 1, count):
                j, total = np.int64(members[b]), full(0, EIGHT)
                for k in range(0, width, LANES):
                    own = load(points, i * width + k, EIGHT)
                    total = total + own * load(points, j * width + k, EIGHT)
                likeness = lane_sum(total)
                if likeness > best[i, last]:
                    _admit(best, entries, i, j, likeness)
                if likeness > best[j, last]:
                    _admit(best, entries, j, i, likeness)
