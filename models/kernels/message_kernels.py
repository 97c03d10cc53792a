"""Numba kernels for message passing on the CPU.

Rows are stored as in CSR: the arcs into row ``i`` are ``starts[i]:starts[i + 1]`` and come from
``columns``. A kernel fills the rows ``first:last``, each in a fixed order, for `threads.spread`.
Values have shape (rows, heads, width), the width a multiple of `LANES`. A `group` is as long as
the number of heads that one vector holds. An optional array is empty when absent, since None
would be compiled apart.
"""

from functools import partial

import numpy as np

from bgat_pyro.models.kernels.compiling import kernel
from bgat_pyro.models.kernels.prefetch import AHEAD, fetch
from bgat_pyro.models.kernels.simd import full, lane_sum, load, repeat, store, where_above

Array = np.ndarray
Group = tuple[int, ...]
LANES = 8
EIGHT = (0,) * LANES
SLOPE = 0.2
# Values that outgrow the cache are asked for a few arcs before they are needed.
_CACHED = 2**21

_loop = partial(kernel, allocates=False, fastmath=False)
_ROWS = "i8, i8, i8[::1], "
_ARCS = _ROWS + "i4[::1], "
_MATRIX = "f4[:, ::1], "
_ONE_HEAD = "UniTuple(i8, 1)"


@_loop(ahead="i8[:, ::1], i8[::1], i4[::1], i4[::1], i4[::1]")
def place_arcs(edges: Array, free: Array, columns: Array, opposite: Array, first: Array) -> None:
    """Lay out both directions of each edge, from each row's next `free` position on.

    Fills the columns, each arc's opposite, and each edge's first arc.
    """
    for edge in range(len(edges)):
        if edge + 2 * AHEAD < len(edges):
            fetch(free, edges[edge + 2 * AHEAD, 1])
            soon = free[edges[edge + AHEAD, 1]]
            fetch(columns, soon)
            fetch(opposite, soon)
        i, j = edges[edge, 0], edges[edge, 1]
        there, back = free[i], free[j]
        free[i], free[j] = there + 1, back + 1
        columns[there], columns[back] = j, i
        opposite[there], opposite[back], first[edge] = back, there, there


@_loop(ahead=_ARCS + _MATRIX + "i4[::1], i8[::1], f4[:, :, ::1], f4[:, :, ::1]")
def weighted_sum(
    first: int,
    last: int,
    starts: Array,
    columns: Array,
    weights: Array,
    order: Array,
    head_of: Array,
    values: Array,
    out: Array,
) -> None:
    """Fill ``out[i, h]`` with Σ over arcs of ``weights[order[arc], h] * values[column, h]``.

    `head_of` gives the head of each position in a row.
    """
    heads = values.shape[1]
    stride, reordered = head_of.size, order.size > 0
    # Past this arc, or among values that the cache holds, nothing is asked for ahead.
    horizon = columns.size - AHEAD if values.size > _CACHED else 0
    for row in range(first, last):
        begin, end = np.uint64(starts[row]), np.uint64(starts[row + 1])
        far, at = starts[row + 1] <= horizon, np.int64(0)
        # Four sums at once hide the latency of each.
        while at + 32 <= stride:
            a = b = c = d = full(0, EIGHT)
            h0, h1, h2, h3 = head_of[at], head_of[at + 8], head_of[at + 16], head_of[at + 24]
            for arc in range(begin, end):
                own = (np.int64(order[arc]) if reordered else np.int64(arc)) * heads
                there = columns[arc] * stride + at
                if far:
                    soon = columns[arc + np.uint64(AHEAD)] * stride + at
                    fetch(values, soon)
                    fetch(values, soon + 16)
                a = a + repeat(weights, own + h0, EIGHT) * load(values, there, EIGHT)
                b = b + repeat(weights, own + h1, EIGHT) * load(values, there + 8, EIGHT)
                c = c + repeat(weights, own + h2, EIGHT) * load(values, there + 16, EIGHT)
                d = d + repeat(weights, own + h3, EIGHT) * load(values, there + 24, EIGHT)
            store(a, out, row * stride + at)
            store(b, out, row * stride + at + 8)
            store(c, out, row * stride + at + 16)
            store(d, out, row * stride + at + 24)
            at += 32
        while at < stride:
            a, head = full(0, EIGHT), head_of[at]
            for arc in range(begin, end):
                own = (np.int64(order[arc]) if reordered else np.int64(arc)) * heads
                if far:
                    fetch(values, columns[arc + np.uint64(AHEAD)] * stride + at)
                weight = repeat(weights, own + head, EIGHT)
                a = a + weight * load(values, columns[arc] * stride + at, EIGHT)
            store(a, out, row * stride + at)
            at += 8


@_loop(ahead=_ARCS + "f4[:, :, ::1], f4[:, :, ::1], f4[:, ::1]")
def arc_dots(
    first: int, last: int, starts: Array, columns: Array, left: Array, right: Array, out: Array
) -> None:
    """Fill ``out[arc, h]`` with ``left[i, h] · right[column, h]``."""
    heads, width = right.shape[1], right.shape[2]
    horizon = columns.size - AHEAD if right.size > _CACHED else 0
    for row in range(first, last):
        for arc in range(starts[row], starts[row + 1]):
            here, there = row * heads * width, columns[arc] * heads * width
            if arc < horizon:
                for at in range(0, heads * width, 16):
                    fetch(right, columns[arc + AHEAD] * heads * width + at)
            for head in range(heads):
                total = load(left, here, EIGHT) * load(right, there, EIGHT)
                for at in range(8, width, 8):
                    total = total + load(left, here + at, EIGHT) * load(right, there + at, EIGHT)
                out[arc, head] = lane_sum(total)
                here, there = here + width, there + width


@_loop(ahead=_ARCS + 4 * _MATRIX + _ONE_HEAD)
def shifted_scores(
    first: int,
    last: int,
    starts: Array,
    columns: Array,
    source: Array,
    target: Array,
    bias: Array,
    out: Array,
    group: Group,
) -> None:
    """Fill `out` with each arc's LeakyReLU score plus its `bias`, less the largest in its row."""
    heads = source.shape[1]
    for row in range(first, last):
        begin, end = starts[row], starts[row + 1]
        for head in range(0, heads, len(group)):
            own, top = load(target, row * heads + head, group), full(-np.inf, group)
            for arc in range(begin, end):
                score = load(source, columns[arc] * heads + head, group) + own
                score = where_above(score, full(0, group), score, full(SLOPE, group) * score)
                if bias.size > 0:
                    score = score + load(bias, arc * heads + head, group)
                top = where_above(score, top, score, top)
                store(score, out, arc * heads + head)
            for arc in range(begin, end):
                store(load(out, arc * heads + head, group) - top, out, arc * heads + head)


@_loop(ahead=_ROWS + _MATRIX + _ONE_HEAD)
def normalise_rows(first: int, last: int, starts: Array, weights: Array, group: Group) -> None:
    """Scale each row's weights, in place, to sum to 1 for each head."""
    heads = weights.shape[1]
    for row in range(first, last):
        begin, end = starts[row], starts[row + 1]
        for head in range(0, heads, len(group)):
            total = full(0, group)
            for arc in range(begin, end):
                total = total + load(weights, arc * heads + head, group)
            scale = full(1, group) / total
            for arc in range(begin, end):
                store(scale * load(weights, arc * heads + head, group), weights, arc * heads + head)


@_loop(ahead=_ARCS + 6 * _MATRIX + _ONE_HEAD)
def softmax_backward(
    first: int,
    last: int,
    starts: Array,
    columns: Array,
    source: Array,
    target: Array,
    weights: Array,
    gradient: Array,
    out: Array,
    by_bias: Array,
    group: Group,
) -> None:
    """Fill `out` with the gradient of each score before the LeakyReLU, and `by_bias` after it."""
    heads = source.shape[1]
    for row in range(first, last):
        begin, end = starts[row], starts[row + 1]
        for head in range(0, heads, len(group)):
            own, mean = load(target, row * heads + head, group), full(0, group)
            for arc in range(begin, end):
                at = arc * heads + head
                mean = mean + load(weights, at, group) * load(gradient, at, group)
            for arc in range(begin, end):
                at = arc * heads + head
                score = load(source, columns[arc] * heads + head, group) + own
                part = load(weights, at, group) * (load(gradient, at, group) - mean)
                if by_bias.size > 0:
                    store(part, by_bias, at)
                store(where_above(score, full(0, group), part, full(SLOPE, group) * part), out, at)


@_loop(ahead=_ARCS + _MATRIX + "f4[:, :, ::1], " + _ONE_HEAD)
def end_sums(
    first: int, last: int, starts: Array, opposite: Array, by_arc: Array, out: Array, group: Group
) -> None:
    """Fill ``out[0]`` and ``out[1]`` with the sums over each node's outgoing and incoming arcs."""
    size, heads = out.shape[1], out.shape[2]
    for row in range(first, last):
        for head in range(0, heads, len(group)):
            outgoing = incoming = full(0, group)
            for arc in range(starts[row], starts[row + 1]):
                outgoing = outgoing + load(by_arc, opposite[arc] * heads + head, group)
                incoming = incoming + load(by_arc, arc * heads + head, group)
            store(outgoing, out, row * heads + head)
            store(incoming, out, (size + row) * heads + head)


@_loop(ahead="i8, i8, f4[::1], f8, i8, f4[::1]")
def drop(first: int, last: int, values: Array, rate: float, seed: int, out: Array) -> None:
    """Fill flat `out` with dropout of `values`. A hash of the position stands in for a stream."""
    threshold, scale = np.uint32(rate * (2**32 - 1)), np.float32(1 / (1 - rate))
    low, high = np.uint32(seed), np.uint32(seed >> 32)
    # An unsigned position cannot count from the end, which lets the loop be vectorised.
    for at in range(np.uint64(first), np.uint64(last)):
        bits = np.uint32((np.uint32(at) ^ low) * np.uint32(0x9E3779B1) + high)
        bits = np.uint32((bits ^ (bits >> np.uint32(16))) * np.uint32(0x85EBCA6B))
        bits = np.uint32((bits ^ (bits >> np.uint32(13))) * np.uint32(0xC2B2AE35))
        out[at] = values[at] * (scale if bits >= threshold else np.float32(0))
