"""Updating the block rates, given each edge's two communities z (Eq. 9)."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from bgat_pyro.inference.engines.gibbs.blocks import RATE_LIMITS, Blocks
from bgat_pyro.inference.engines.gibbs.slicing import open_slice, shrink
from bgat_pyro.inference.engines.gibbs.terms import Terms, bright_dots, exposure, gap
from bgat_pyro.inference.engines.gibbs.vectors import choose
from bgat_pyro.models.kernels.compiling import kernel

Entries = tuple[np.ndarray, np.ndarray]
"""The rows and columns of some of B's free entries."""


@lru_cache(maxsize=8)
def free_entries(size: int, assortative: bool, directed: bool) -> Entries:
    """Return the entries that the site ``block_rates`` holds, in its order."""
    rows, columns = np.divmod(np.arange(size * size), size)
    free = rows == columns if assortative else (rows <= columns) | directed
    return rows[free], columns[free]


def folded(totals: np.ndarray, directed: bool) -> np.ndarray:
    """Return totals over (..., A, A) blocks, with (k, l) and (l, k) joined unless `directed`."""
    return totals if directed else totals + totals.swapaxes(-1, -2) * _apart(totals.shape[-1])


@lru_cache(maxsize=8)
def _apart(size: int) -> np.ndarray:
    return ~np.eye(size, dtype=bool)


def draw_counts(blocks: Blocks, terms: Terms, generator: Any) -> np.ndarray:
    """Return how many of the terms' edges fall in each block, for each of ``blocks.tables``."""
    tables = blocks.tables
    met = blocks.memberships @ tables.transpose(0, 2, 1)
    return folded(_count(blocks.memberships, tables, met, terms, generator), blocks.directed)


def move_rates(
    blocks: Blocks,
    terms: Terms,
    counts: np.ndarray,
    entries: Entries,
    shapes: np.ndarray,
    background_shapes: tuple[float, float] | None,
    generator: Any,
) -> None:
    """Update `entries` of ``blocks.own``, whose Betas have these (2, M) `shapes`, and any δ."""
    exposures, edges = exposure(blocks, terms), counts[entries]
    pairs = np.maximum(folded(exposures, blocks.directed)[entries], 0)
    if background_shapes is not None:
        edges = generator.binomial(edges, 1 - blocks.background / blocks.rates[entries])
        a, b = background_shapes[0] + counts.sum(), background_shapes[1] + edges.sum()
        a -= edges.sum() + (0 if blocks.directed else np.tril(counts, -1).sum())
        if blocks.odds:
            given = a, b, max((exposures * (1 - blocks.own)).sum(), 0.0), *_NO_BRIGHT_PAIRS
            blocks.background = _move_rate(blocks.background, given, generator)
        else:
            b += max(exposures.sum(), 0) + len(terms.bright[0])
            blocks.background = min(max(generator.beta(a, b), RATE_LIMITS[0]), RATE_LIMITS[1])
    a, b, linear = shapes[0] + edges, shapes[1] + pairs, np.zeros(len(pairs))
    if blocks.odds:
        b, linear = shapes[1].copy(), (1 - blocks.background) * pairs
    ends = (np.ascontiguousarray(blocks.memberships[end].T) for end in terms.bright)
    bright = *ends, *bright_dots(blocks, terms)
    _move_entries(blocks.own, *entries, a, b, linear, bright, blocks.directed, generator)


_NO_BRIGHT_PAIRS = np.empty((0, 3)), 0


@kernel
def _count(rows: Any, tables: Any, met: Any, terms: Any, generator: Any) -> Any:
    counts, work = np.zeros(tables.shape, np.int64), np.empty(rows.shape[1])
    for term in range(len(terms.source)):
        i, j, table = terms.source[term], terms.target[term], terms.table[term]
        for _ in range(terms.power[term]):
            for k in range(len(work)):
                work[k] = rows[i, k] * met[table, j, k]
            sender = choose(work, generator)
            for k in range(len(work)):
                work[k] = tables[table, sender, k] * rows[j, k]
            counts[table, sender, choose(work, generator)] += 1
    return counts


@kernel
def _move_entries(
    own: Any,
    rows: Any,
    columns: Any,
    a: Any,
    b: Any,
    linear: Any,
    bright: Any,
    directed: bool,
    generator: Any,
) -> None:
    senders, receivers, chances, hazards = bright
    touched, places = np.empty((len(chances), 3)), np.empty(len(chances), np.int64)
    for entry in range(len(rows)):
        k, m, found = rows[entry], columns[entry], 0
        rate, hazard = own[k, m], -math.log1p(-own[k, m])
        for pair in range(len(chances)):
            weight = senders[k, pair] * receivers[m, pair]
            if k != m and not directed:
                weight += senders[m, pair] * receivers[k, pair]
            if weight > 0:
                places[found], touched[found, 0] = pair, weight
                touched[found, 1] = chances[pair] - weight * rate
                touched[found, 2] = hazards[pair] - weight * hazard
                found += 1
        rate = _move_rate(rate, (a[entry], b[entry], linear[entry], touched, found), generator)
        own[k, m], hazard = rate, -math.log1p(-rate)
        if not directed:
            own[m, k] = rate
        for at in range(found):
            chances[places[at]] = touched[at, 1] + touched[at, 0] * rate
            hazards[places[at]] = touched[at, 2] + touched[at, 0] * hazard


@kernel
def _move_rate(rate: float, given: Any, generator: Any) -> float:
    logit, deviation = math.log(rate / (1 - rate)), math.sqrt(1 / given[0] + 1 / given[1])
    level, interval = open_slice(_density(logit, given), logit, deviation, generator)
    while interval.trial != logit and _density(interval.trial, given) < level:
        interval = shrink(interval, logit, generator)
    return min(max(1 / (1 + math.exp(-interval.trial)), RATE_LIMITS[0]), RATE_LIMITS[1])


@kernel
def _density(logit: float, given: Any) -> float:
    """Return that of x^a (1 − x)^b exp(−linear · x), times the gaps of the pairs that x touches."""
    a, b, linear, touched, found = given
    hazard = max(logit, 0) + math.log1p(math.exp(-abs(logit)))
    rate = math.exp(logit - hazard)
    total = a * (logit - hazard) - b * hazard - linear * rate
    for at in range(found):
        weight = touched[at, 0]
        total += math.log(gap(touched[at, 1] + weight * rate, touched[at, 2] + weight * hazard))
    return total
