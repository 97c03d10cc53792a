"""Numba kernels for message passing on the CPU.

Rows are stored as in CSR: the arcs into row ``i`` are ``starts[i]:starts[i + 1]`` and come from
``columns``. One thread computes each output in a fixed order, so results are the same on any
number of threads. Values have shape (rows, heads, width), the width a multiple of `LANES`.
A `group` is as long as the number of heads that one vector holds.
"""

import numpy as np
from numba import njit, prange

from bgat_pyro.models.kernels.fused import AHEAD, fetch
from bgat_pyro.models.kernels.simd import full, lane_sum, load, store, where_above

Array = np.ndarray
Group = tuple[int, ...]
LANES = 8
EIGHT = (0,) * LANES
SLOPE = 0.2
# Values that outgrow the cache are asked for a few arcs before they are needed.
_CACHED = 2**21


@njit(cache=True)
def symmetric_rows(edges: Array, size: int) -> tuple[Array, Array, Array, Array]:
    """Lay out both directions of each edge, after a self-loop in each row.

    Returns the row starts, the columns, each arc's opposite, and each edge's first arc.
    """
    starts = np.ones(size + 1, np.int64)
    starts[0] = 0
    for edge in range(len(edges)):
        starts[edges[edge, 0] + 1] += 1
        starts[edges[edge, 1] + 1] += 1
    starts = np.cumsum(starts)
    columns = np.empty(starts[-1], np.int32)
    opposite = np.empty(starts[-1], np.int32)
    first = np.empty(len(edges), np.int32)
    for node in range(size):
        columns[starts[node]], opposite[starts[node]] = node, starts[node]
    free = starts[:-1] + 1
    for edge in range(len(edges)):
        i, j = edges[edge, 0], edges[edge, 1]
        fetch(free, edges[min(edge + 2 * AHEAD, len(edges) - 1), 1])
        soon = free[edges[min(edge + AHEAD, len(edges) - 1), 1]]
        fetch(columns, soon)
        fetch(opposite, soon)
        there, back = free[i], free[j]
        free[i], free[j] = there + 1, back + 1
        columns[there], columns[back] = j, i
        opposite[there], opposite[back], first[edge] = back, there, there
    return starts, columns, opposite, first


@njit(cache=True, parallel=True)
def weighted_sum(
    starts: Array, columns: Array, weights: Array, order: Array | None, values: Array, out: Array
) -> None:
    """Fill ``out[i, h]`` with Σ over arcs of ``weights[order[arc], h] * values[column, h]``."""
    stride = values.shape[1] * values.shape[2]
    head_at = np.arange(stride) // values.shape[2]
    for node in prange(len(out)):
        row, at = np.int64(node), 0
        far = values.size > _CACHED and starts[row + 1] + AHEAD <= len(columns)
        # Four sums at once hide the latency of each.
        while at + 32 <= stride:
            a = b = c = d = full(0, EIGHT)
            heads = head_at[at], head_at[at + 8], head_at[at + 16], head_at[at + 24]
            for arc in range(starts[row], starts[row + 1]):
                own, there = _placed(arc, order), columns[arc] * stride + at
                if far:
                    fetch(values, columns[arc + AHEAD] * stride + at)
                    fetch(values, columns[arc + AHEAD] * stride + at + 16)
                a = a + full(weights[own, heads[0]], EIGHT) * load(values, there, EIGHT)
                b = b + full(weights[own, heads[1]], EIGHT) * load(values, there + 8, EIGHT)
                c = c + full(weights[own, heads[2]], EIGHT) * load(values, there + 16, EIGHT)
                d = d + full(weights[own, heads[3]], EIGHT) * load(values, there + 24, EIGHT)
            store(a, out, row * stride + at)
            store(b, out, row * stride + at + 8)
            store(c, out, row * stride + at + 16)
            store(d, out, row * stride + at + 24)
            at += 32
        while at < stride:
            a, head = full(0, EIGHT), head_at[at]
            for arc in range(starts[row], starts[row + 1]):
                if far:
                    fetch(values, columns[arc + AHEAD] * stride + at)
                weight = full(weights[_placed(arc, order), head], EIGHT)
                a = a + weight * load(values, columns[arc] * stride + at, EIGHT)
            store(a, out, row * stride + at)
            at += 8


@njit(cache=True)
def _placed(arc: int, order: Array | None) -> int:
    if order is None:
        return arc
    return order[arc]


@njit(cache=True, parallel=True)
def arc_dots(starts: Array, columns: Array, left: Array, right: Array, out: Array) -> None:
    """Fill ``out[arc, h]`` with ``left[i, h] · right[column, h]``."""
    _, heads, width = right.shape
    for node in prange(len(left)):
        row = np.int64(node)
        far = right.size > _CACHED and starts[row + 1] + AHEAD <= len(columns)
        for arc in range(starts[row], starts[row + 1]):
            here, there = row * heads * width, columns[arc] * heads * width
            if far:
                for at in range(0, heads * width, 16):
                    fetch(right, columns[arc + AHEAD] * heads * width + at)
            for head in range(heads):
                total = load(left, here, EIGHT) * load(right, there, EIGHT)
                for at in range(8, width, 8):
                    total = total + load(left, here + at, EIGHT) * load(right, there + at, EIGHT)
                out[arc, head] = lane_sum(total)
                here, there = here + width, there + width


@njit(cache=True, parallel=True)
def shifted_scores(
    starts: Array,
    columns: Array,
    source: Array,
    target: Array,
    bias: Array,
    out: Array,
    group: Group,
) -> None:
    """Fill `out` with Eq. 3's LeakyReLU score of each arc, less the largest in its row."""
    heads = source.shape[1]
    for node in prange(len(target)):
        row = np.int64(node)
        for head in range(0, heads, len(group)):
            own, top = load(target, row * heads + head, group), full(-np.inf, group)
            for arc in range(starts[row], starts[row + 1]):
                score = load(source, columns[arc] * heads + head, group) + own
                score = where_above(score, full(0, group), score, full(SLOPE, group) * score)
                if len(bias):
                    score = score + load(bias, arc * heads + head, group)
                top = where_above(score, top, score, top)
                store(score, out, arc * heads + head)
            for arc in range(starts[row], starts[row + 1]):
                store(load(out, arc * heads + head, group) - top, out, arc * heads + head)


@njit(cache=True, parallel=True)
def normalise_rows(starts: Array, weights: Array, group: Group) -> None:
    """Scale each row's weights, in place, to sum to 1 for each head."""
    heads = weights.shape[1]
    for row in prange(len(starts) - 1):
        for head in range(0, heads, len(group)):
            total = full(0, group)
            for arc in range(starts[row], starts[row + 1]):
                total = total + load(weights, arc * heads + head, group)
            scale = full(1, group) / total
            for arc in range(starts[row], starts[row + 1]):
                store(scale * load(weights, arc * heads + head, group), weights, arc * heads + head)


@njit(cache=True, parallel=True)
def softmax_backward(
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
    """Fill `out` with the gradient of each arc's score before the LeakyReLU."""
    heads = source.shape[1]
    for node in prange(len(target)):
        row = np.int64(node)
        for head in range(0, heads, len(group)):
            own, mean = load(target, row * heads + head, group), full(0, group)
            for arc in range(starts[row], starts[row + 1]):
                at = arc * heads + head
                mean = mean + load(weights, at, group) * load(gradient, at, group)
            for arc in range(starts[row], starts[row + 1]):
                at = arc * heads + head
                score = load(source, columns[arc] * heads + head, group) + own
                part = load(weights, at, group) * (load(gradient, at, group) - mean)
                if len(by_bias):
                    store(part, by_bias, at)
                store(where_above(score, full(0, group), part, full(SLOPE, group) * part), out, at)


@njit(cache=True, parallel=True)
def end_sums(starts: Array, opposite: Array, by_arc: Array, out: Array, group: Group) -> None:
    """Fill ``out[0]`` and ``out[1]`` with the sums over each node's outgoing and incoming arcs."""
    _, size, heads = out.shape
    for node in prange(size):
        row = np.int64(node)
        for head in range(0, heads, len(group)):
            outgoing = incoming = full(0, group)
            for arc in range(starts[row], starts[row + 1]):
                outgoing = outgoing + load(by_arc, opposite[arc] * heads + head, group)
                incoming = incoming + load(by_arc, arc * heads + head, group)
            store(outgoing, out, row * heads + head)
            store(incoming, out, (size + row) * heads + head)


@njit(cache=True, parallel=True)
def drop(values: Array, rate: float, seed: int, out: Array) -> None:
    """Fill flat `out` with dropout of `values`. A hash of the position stands in for a stream."""
    threshold, scale = np.uint32(rate * (2**32 - 1)), np.float32(1 / (1 - rate))
    low, high = np.uint32(seed), np.uint32(seed >> 32)
    for at in prange(len(values)):
        bits = np.uint32((np.uint32(at) ^ low) * np.uint32(0x9E3779B1) + high)
        bits = np.uint32((bits ^ (bits >> np.uint32(16))) * np.uint32(0x85EBCA6B))
        bits = np.uint32((bits ^ (bits >> np.uint32(13))) * np.uint32(0xC2B2AE35))
        out[at] = values[at] * (scale if bits >= threshold else np.float32(0))
