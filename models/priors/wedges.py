"""Introductions along wedges i – k – j, when pairs are decided one at a time in a fixed order.

When k gains an edge to j, it offers j to its most recent earlier neighbours, with weights that sum
to 1. An offer reaches the pair (i, j) only if that pair has yet to be decided.
"""

import heapq
from typing import Any, NamedTuple

import numpy as np

from bgat_pyro.graph import Graph
from bgat_pyro.models.kernels.compiling import kernel


class Offers(NamedTuple):
    """The weight of the offers that reached each edge, and that of all those to non-edges."""

    to_edges: np.ndarray
    declined: float


def observed_offers(graph: Graph, memory: int) -> Offers:
    """Return the offers that an undirected graph's own edges made, in O(E · memory · log E)."""
    nodes, keys = graph.num_nodes, graph.edges @ [graph.num_nodes, 1]
    centres, others = np.vstack([graph.edges, graph.edges[:, ::-1]]).T
    times = np.tile(_turns(keys), 2)
    order = np.lexsort((times, centres))
    centres, others, times = centres[order], others[order], times[order]
    earlier = np.minimum(np.arange(len(centres)) - centres.searchsorted(centres), memory)
    known, hidden = np.append(keys, nodes**2), np.append(graph.unobserved @ [nodes, 1], nodes**2)
    to_edges, declined, new = np.zeros(len(keys)), 0.0, np.arange(len(centres))
    for back in range(1, earlier.max(initial=0) + 1):
        new = new[earlier[new] >= back]
        ends = others[new], others[new - back]
        pairs = np.minimum(*ends) * nodes + np.maximum(*ends)
        weights = (_turns(pairs) > times[new]) / earlier[new]
        at = known.searchsorted(pairs)
        linked = known[at] == pairs
        to_edges += np.bincount(at[linked], weights[linked], len(keys))
        declined += weights[~linked & (hidden[hidden.searchsorted(pairs)] != pairs)].sum()
    return Offers(to_edges, declined)


def close_wedges(
    edges: np.ndarray, nodes: int, rate: float, memory: int, generator: np.random.Generator
) -> np.ndarray:
    """Return `edges` with those that introductions add, each offer succeeding at this `rate`."""
    keys = np.sort(edges, axis=1) @ [nodes, 1]
    waiting = sorted(zip(_turns(keys).tolist(), keys.tolist(), strict=True))
    linked = set(keys.tolist())
    neighbours: list[list[int]] = [[] for _ in range(nodes)]
    while waiting:
        now, key = heapq.heappop(waiting)
        for centre, new in (ends := divmod(key, nodes), ends[::-1]):
            known = neighbours[centre]
            for _ in range(generator.poisson(rate) if known else 0):
                other = known[-1 - int(generator.random() * min(len(known), memory))]
                pair = min(new, other) * nodes + max(new, other)
                if pair not in linked and (turn := _turns(pair)) > now:
                    linked.add(pair)
                    heapq.heappush(waiting, (turn, pair))
            known.append(new)
    return np.column_stack(np.divmod(np.fromiter(linked, np.int64, len(linked)), nodes))


def _turns(keys: Any) -> Any:
    """Return when each pair is decided: a fixed shuffle of the keys, by SplitMix64's mixing."""
    if isinstance(keys, np.ndarray):
        keys = keys.astype(np.uint64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        keys = (keys ^ keys >> shift) * factor & 0xFFFFFFFFFFFFFFFF
    return keys ^ keys >> 31


@kernel
def mean_offers(starts: Any, neighbours: Any, source: Any, target: Any) -> Any:
    """Return the offers that each pair would have if decided last, averaged over all orders.

    A common neighbour of degree d gives 2/d. Each node's neighbours must be in ascending order.
    """
    totals = np.zeros(len(source))
    for pair in range(len(source)):
        i, j = source[pair], target[pair]
        if starts[i + 1] - starts[i] > starts[j + 1] - starts[j]:
            i, j = j, i
        theirs = neighbours[starts[j] : starts[j + 1]]
        for k in neighbours[starts[i] : starts[i + 1]]:
            at = np.searchsorted(theirs, k)
            if at < len(theirs) and theirs[at] == k:
                totals[pair] += 2 / (starts[k + 1] - starts[k])
    return totals
