"""The likelihood of all N² pairs, exactly, as a bound that factorises and O(E) further terms.

A non-edge has probability L_ij ≥ exp(−r_ij), with r_ij = θ_i θ_j π_iᵀΛπ_j. The product of these
bounds over all pairs comes from K × K sums. As in Firefly Monte Carlo (Maclaurin and Adams 2014),
each pair has a latent flag: it is *bright* with probability 1 − exp(−r_ij)/L_ij, and then counts as
L_ij − exp(−r_ij). Few pairs are bright, and thinning a Poisson graph finds them all.

With odds r, L = 1/(1 + r), and a pair is bright just if it has m ≥ 2 Poisson edges. It then counts
as r^m exp(−r)/(1 + r), and 1/(1 + r) is exp(−w·r) for a latent exponential w.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from bgat_pyro.graph import Graph
from bgat_pyro.inference.engines.gibbs.blocks import Blocks
from bgat_pyro.models.kernels.compiling import kernel
from bgat_pyro.models.observations.edge_attributes import ObservedAttributes


class Terms(NamedTuple):
    """Pairs that multiply the bound by (θ_i θ_j π_iᵀ T π_j)^power · exp(relief · r_ij).

    T is ``Blocks.tables[table]``. The pairs from position `first_bright` on are the MMSBM's bright
    ones, each of which has the factor `gap` too.
    """

    source: np.ndarray
    target: np.ndarray
    table: np.ndarray
    power: np.ndarray
    relief: np.ndarray
    first_bright: int

    @property
    def bright(self) -> tuple[np.ndarray, np.ndarray]:
        """The two ends of the bright pairs."""
        return self.source[self.first_bright :], self.target[self.first_bright :]


class Augmentation:
    """Draws the `Terms` of one graph, given the state of a chain."""

    def __init__(self, graph: Graph, attributes: ObservedAttributes | None) -> None:
        self.nodes, self.edges = graph.num_nodes, graph.num_edges
        self.source, self.target = np.vstack([graph.edges, graph.unobserved]).T.copy()
        self.keys = np.append(np.sort(self.source * self.nodes + self.target), self.nodes**2)
        self.count = (np.arange(len(self.source)) < self.edges).astype(np.int64)
        self.table = np.zeros_like(self.count)
        if attributes is not None:
            self.table[: self.edges] = 1 + attributes.codes

    def odds(self, blocks: Blocks) -> np.ndarray:
        """Return the odds of each edge."""
        ends = self.source[: self.edges], self.target[: self.edges]
        return dots(blocks.weighted(0) @ blocks.rates, blocks.weighted(1), *ends)

    def draw(self, blocks: Blocks, generator: Any, closed: np.ndarray | None = None) -> Terms:
        """Draw all that is latent. `closed` marks edges that closed triangles, and need no odds."""
        count, relief = self.count.copy(), np.ones(len(self.count))
        if blocks.odds:
            odds = self.odds(blocks)
            relief[: self.edges] -= generator.standard_exponential(self.edges) / (1 + odds)
            if closed is not None and len(blocks.shares):
                # Its probability has the odds in its denominator, which is latent likewise.
                rows = np.flatnonzero(closed)
                relief[rows] -= generator.standard_exponential(len(rows)) / odds[rows]
            elif closed is not None:
                count[: self.edges] = ~closed
        source, target, *added = (self._doubled if blocks.odds else self._bright)(blocks, generator)
        listed = self.source, self.target, self.table, count, relief
        others = source, target, np.zeros_like(source), *added
        first_bright = len(count) + (len(source) if blocks.odds else 0)
        return Terms._make([*map(np.concatenate, zip(listed, others, strict=True)), first_bright])

    def _doubled(self, blocks: Blocks, generator: Any) -> tuple[np.ndarray, ...]:
        keys = self._poisson_keys(blocks, blocks.rates, generator)
        keys, repeats = np.unique(keys[1:][keys[1:] == keys[:-1]], return_counts=True)
        kept = self._unlisted(keys)
        source, target = np.divmod(keys[kept], self.nodes)
        odds = dots(blocks.weighted(0) @ blocks.rates, blocks.weighted(1), source, target)
        latent = generator.standard_exponential(len(odds)) / (1 + odds)
        return source, target, repeats[kept] + 1, -latent

    def _bright(self, blocks: Blocks, generator: Any) -> tuple[np.ndarray, ...]:
        # log L + r ≤ π_iᵀ·ceiling·π_j, since exp(−λ) ≤ 1 − λ + ceiling. A background cancels.
        hazards, rows = -np.log1p(-blocks.own), blocks.memberships
        ceiling = np.minimum(hazards, hazards**2 / 2)
        keys = self._poisson_keys(blocks, ceiling, generator)
        fresh = self._unlisted(keys)
        fresh[1:] &= keys[1:] != keys[:-1]
        ends = np.divmod(keys[fresh], self.nodes)
        products = rows[ends[0]] @ np.array([blocks.own, hazards, ceiling]) * rows[ends[1]]
        chance, hazard, proposed = products.sum(2)
        bright = 1 - np.exp(-hazard) / (1 - chance)
        kept = generator.random(len(bright)) * -np.expm1(-proposed) < bright
        source, target = ends[0][kept], ends[1][kept]
        return source, target, np.zeros_like(source), np.ones(len(source))

    def _poisson_keys(self, blocks: Blocks, rates: np.ndarray, generator: Any) -> np.ndarray:
        """Return the sorted keys of a Poisson multigraph's edges."""
        senders = blocks.weighted(0).T.cumsum(1)
        receivers = blocks.weighted(1).T.cumsum(1) if blocks.directed else senders
        expected = rates * senders[:, -1:] * receivers[:, -1] / (1 if blocks.directed else 2)
        counts = generator.poisson(expected)
        uniforms = generator.random((counts.sum(), 2))
        sides = map(np.ascontiguousarray, (senders, receivers))
        return np.sort(_place_edges(*sides, counts, uniforms, blocks.directed))

    def _unlisted(self, keys: np.ndarray) -> np.ndarray:
        return self.keys[self.keys.searchsorted(keys)] != keys


def exposure(blocks: Blocks, terms: Terms) -> np.ndarray:
    """Return X, (A, A), such that the exponentials' product is exp(−Σ X_kl Λ_kl)."""
    senders, receivers = blocks.weighted(0), blocks.weighted(1)
    share = 1.0 if blocks.directed else 0.5
    others = share * (np.ones(len(receivers)) @ receivers - receivers)
    subtract_rows(others, receivers, terms.source, terms.target, terms.relief)
    return senders.T @ others


def log_likelihood(blocks: Blocks, terms: Terms) -> float:
    """Return the log of the bound times the terms, without the factors that hold θ alone."""
    rows, total = blocks.memberships, -(exposure(blocks, terms) * blocks.hazards).sum()
    for number, table in enumerate(blocks.tables):
        chosen = np.flatnonzero((terms.table == number) & (terms.power > 0))
        chance = dots(rows @ table, rows, terms.source[chosen], terms.target[chosen])
        total += terms.power[chosen] @ np.log(chance)
    chance, hazard = bright_dots(blocks, terms)
    return total + np.log(np.maximum(-np.expm1(-hazard) - chance, 1e-300)).sum()


def bright_dots(blocks: Blocks, terms: Terms) -> tuple[np.ndarray, np.ndarray]:
    """Return p and r of each bright pair, without the background."""
    source, target = terms.bright
    left, right, own = blocks.memberships[source], blocks.memberships[target], blocks.own
    return (left @ own * right).sum(1), (left @ -np.log1p(-own) * right).sum(1)


@kernel
def gap(chance: float, hazard: float) -> float:
    """Return a bright pair's factor, (1 − p) − exp(−r)."""
    return max(-math.expm1(-hazard) - chance, 1e-300)


@kernel
def dots(left: Any, right: Any, source: Any, target: Any) -> Any:
    """Return ``left[source[e]] · right[target[e]]`` for each pair e."""
    totals = np.zeros(len(source))
    for pair in range(len(source)):
        i, j, total = source[pair], target[pair], 0.0
        for k in range(left.shape[1]):
            total += left[i, k] * right[j, k]
        totals[pair] = total
    return totals


@kernel
def subtract_rows(totals: Any, rows: Any, source: Any, target: Any, weights: Any) -> None:
    """Take ``weights[e] * rows[target[e]]`` from ``totals[source[e]]`` for each pair e."""
    for pair in range(len(source)):
        i, j, weight = source[pair], target[pair], weights[pair]
        for k in range(rows.shape[1]):
            totals[i, k] -= weight * rows[j, k]


@kernel
def _place_edges(senders: Any, receivers: Any, counts: Any, uniforms: Any, directed: bool) -> Any:
    """Give each block's edges their ends, by bisecting the communities' running totals."""
    keys, used, found = np.empty(len(uniforms), np.int64), 0, 0
    for k in range(len(counts)):
        for m in range(len(counts)):
            for _ in range(counts[k, m]):
                i = _bisect(senders[k], uniforms[used, 0])
                j = _bisect(receivers[m], uniforms[used, 1])
                used += 1
                if i != j:
                    first, second = (i, j) if directed or i < j else (j, i)
                    keys[found] = first * senders.shape[1] + second
                    found += 1
    return keys[:found]


@kernel
def _bisect(totals: Any, share: float) -> int:
    low, size, wanted = 0, len(totals), share * totals[-1]
    while size > 1:
        half = size // 2
        low += half * (totals[low + half - 1] <= wanted)
        size -= half
    return low
