"""A quick search for the number of communities, from which ``"auto"`` starts any engine.

It fits a Poisson block model with one community for each node. From many spectral clusters it
moves nodes and merges communities in turn, and keeps the partition of highest marginal likelihood.
"""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.special import gammaln

from bgat_pyro.graph import Graph
from bgat_pyro.models.kernels.compiling import kernel
from bgat_pyro.models.priors.communities import spectral_clusters, undirected_adjacency

PASSES = 6
"""The most passes over the nodes after a round of merges. Later ones move hardly any."""

MERGED_SHARE = 0.2
"""While merges gain, a round makes up to this share of the communities vanish."""

PATIENCE = 3
"""The search ends after this many rounds without a better partition."""


def search_partition(
    graph: Graph, weights: np.ndarray, most: int, assortative: bool, generator: np.random.Generator
) -> np.ndarray:
    """Return each node's community, numbered from 0 by falling size. Direction is ignored."""
    groups = spectral_clusters(graph, most, assortative, generator, tries=1)
    search = _Search(undirected_adjacency(graph), weights.mean(1, dtype=np.float64), assortative)
    best = np.zeros(graph.num_nodes, np.int64)
    highest, previous, failures = search.score(best), -np.inf, 0
    while groups.max() > 0 and failures < PATIENCE and graph.num_edges:
        groups = search.move_nodes(groups, generator)
        if (score := search.score(groups)) > highest:
            best, highest = groups, score
        failures, previous = (0, score) if score > previous else (failures + 1, previous)
        groups = search.merge(groups)
    return np.argsort(np.argsort(-np.bincount(best), kind="stable"))[best]


class _Search:
    """Each rate has an exponential prior, with the mean of its kind: within, or between."""

    def __init__(self, links: sp.csr_array, weights: np.ndarray, assortative: bool) -> None:
        self.links, self.weights, self.assortative = links, weights, assortative
        self.source, self.target = links.nonzero()

    def score(self, groups: np.ndarray) -> float:
        """Return the log-probability of the edges and the partition."""
        edges, volumes, sizes = self._totals(groups)
        return self._score(edges, volumes, sizes, self._means(edges, volumes))

    def move_nodes(self, groups: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        """Move each node in turn to its likeliest community, and drop those that end empty."""
        groups = groups.copy()
        for _ in range(PASSES):
            edges, volumes, sizes = self._totals(groups)
            within, between = self._means(edges, volumes)
            means = np.where(np.eye(len(sizes), dtype=bool), within, between)
            rates = (edges + 1) / (_exposure(volumes) + 1 / means)
            if self.assortative:
                rates[~np.eye(len(sizes), dtype=bool)] = between
            order = generator.permutation(len(groups))
            arrays = self.links.indptr.astype(np.int64), self.target.astype(np.int64), self.weights
            if not _move_nodes(*arrays, order, groups, rates, volumes, np.log(sizes + 1e-9)):
                break
        return np.unique(groups, return_inverse=True)[1]

    def merge(self, groups: np.ndarray) -> np.ndarray:
        """Make the best merge, and further ones of other communities while they gain."""
        gains = self._gains(*self._totals(groups))
        into = np.arange(len(gains))
        for number in range(math.ceil(MERGED_SHARE * len(gains))):
            pair = list(np.unravel_index(gains.argmax(), gains.shape))
            if number and gains.max() < 0:
                break
            into[pair[1]] = pair[0]
            gains[pair] = gains[:, pair] = -np.inf
        return np.unique(into, return_inverse=True)[1][groups]

    def _totals(self, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        size = groups.max() + 1
        blocks = groups[self.source] * size + groups[self.target]
        edges = np.bincount(blocks, minlength=size * size).reshape(size, size) / (1 + np.eye(size))
        return edges, np.bincount(groups, self.weights), np.bincount(groups)

    def _means(self, edges: np.ndarray, volumes: np.ndarray) -> tuple[float, float]:
        exposure = _exposure(volumes)
        each = (edges.diagonal() + 1) / (exposure.diagonal() + 1)
        between = (np.triu(edges, 1).sum() + 1) / (np.triu(exposure, 1).sum() + 1)
        return float(np.average(each, weights=volumes)), between

    def _score(self, edges: Any, volumes: Any, sizes: Any, means: tuple[float, float]) -> float:
        exposure, upper = _exposure(volumes), np.triu_indices(len(sizes), 1)
        between = edges[upper], exposure[upper]
        if self.assortative:
            between = between[0].sum(), between[1].sum()
        # Under a Chinese restaurant process that expects few communities.
        partition = gammaln(sizes).sum() - len(sizes) * math.log(len(self.weights)) / 2
        within = _evidence(edges.diagonal(), exposure.diagonal(), means[0]).sum()
        return partition + within + _evidence(*between, means[1]).sum()

    def _gains(self, edges: np.ndarray, volumes: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """Return the change in the score from merging each two communities."""
        (within, between), exposure = self._means(edges, volumes), _exposure(volumes)
        own = _evidence(edges.diagonal(), exposure.diagonal(), within) + gammaln(sizes)
        joined = (np.add.outer(a.diagonal(), a.diagonal()) + a for a in (edges, exposure))
        gains = _evidence(*joined, within) + gammaln(np.add.outer(sizes, sizes) + 1e-9)
        gains += math.log(len(self.weights)) / 2 - np.add.outer(own, own)
        if self.assortative:
            totals = np.triu(edges, 1).sum(), np.triu(exposure, 1).sum()
            rest = (np.maximum(t - a, 0) for t, a in zip(totals, (edges, exposure), strict=True))
            gains += _evidence(*rest, between) - _evidence(*totals, between)
        else:
            each, other = _evidence(edges, exposure, between), ~np.eye(len(sizes), dtype=bool)
            rows = _evidence(edges[:, None] + edges, exposure[:, None] + exposure, between)
            gains += ((rows - each[:, None] - each) * other[:, None] * other).sum(2) - each
        np.fill_diagonal(gains, -np.inf)
        return gains


def _exposure(volumes: np.ndarray) -> np.ndarray:
    return np.outer(volumes, volumes) / (1 + np.eye(len(volumes)))


def _evidence(*totals: Any) -> Any:
    """Return a block's log marginal likelihood, from its edges, exposure and prior mean rate."""
    edges, exposure, mean = totals
    return gammaln(edges + 1) - (edges + 1) * np.log(exposure + 1 / mean) - np.log(mean)


@kernel
def _move_nodes(
    starts: Any,
    neighbours: Any,
    weights: Any,
    order: Any,
    groups: Any,
    rates: Any,
    volumes: Any,
    log_sizes: Any,
) -> int:
    size, moved = len(rates), 0
    logs, pressure, scores = np.empty_like(rates), np.zeros(size), np.empty(size)
    for k in range(size):
        for m in range(size):
            logs[k, m] = math.log(rates[k, m])
            pressure[k] += rates[k, m] * volumes[m]
    for i in order:
        old = best = groups[i]
        for k in range(size):
            scores[k] = log_sizes[k] - weights[i] * (pressure[k] - weights[i] * rates[old, k])
        for at in range(starts[i], starts[i + 1]):
            other = groups[neighbours[at]]
            for k in range(size):
                scores[k] += logs[other, k]
        for k in range(size):
            if scores[k] > scores[best]:
                best = k
        if best != old:
            groups[i], moved = best, moved + 1
            for k in range(size):
                pressure[k] += weights[i] * (rates[best, k] - rates[old, k])
    return moved
