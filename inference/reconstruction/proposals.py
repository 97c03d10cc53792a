"""Samples of the absent pairs that favour the likely ones, and know by how much."""

from typing import NamedTuple

import numpy as np

from bgat_pyro.graph import Graph, key_pairs, pair_keys
from bgat_pyro.models.priors.link_paths import Neighbourhoods
from bgat_pyro.models.priors.pairs import all_pairs, among, count_pairs


class Proposal(NamedTuple):
    """Absent `pairs`, each one's `chance` of being in such a sample, and its path counts."""

    pairs: np.ndarray
    chance: np.ndarray
    paths: np.ndarray


def propose(
    graph: Graph,
    around: Neighbourhoods,
    size: int,
    generator: np.random.Generator,
    alike: np.ndarray | None = None,
) -> Proposal:
    """Return about `size` absent pairs, or all of them if there are no more.

    They are the ends of walks of two and three steps, nodes picked by degree, the pairs that are
    `alike`, and edges reversed. Each kind arrives as a Poisson process of known rate.
    """
    if count_pairs(graph) <= size:
        pairs = _absent(graph, np.vstack(list(all_pairs(graph))))
        return Proposal(pairs, np.ones(len(pairs)), around.paths(pairs))
    nodes, either, shares = graph.num_nodes, around.either, around.shares
    listed = graph.edges[:, ::-1] if graph.directed else graph.edges[:0]
    listed = listed if alike is None else np.vstack([listed, alike])
    listed = key_pairs(pair_keys(listed, nodes, graph.directed), nodes)
    reach = np.append(0, np.cumsum(either.data, dtype=float))
    degrees = np.diff(reach[either.indptr])

    def pick(weights: np.ndarray, share: float) -> tuple[np.ndarray, float]:
        rate = share * size / max(weights.sum(), 1e-9)
        return np.repeat(np.arange(len(weights)), generator.poisson(rate * weights)), rate

    def step(start: np.ndarray) -> np.ndarray:
        places = reach[either.indptr[start]] + generator.random(len(start)) * degrees[start]
        return either.indices[np.searchsorted(reach[1:-1], places, "right")]

    walked = degrees * shares * around.passable
    centres, by_two = pick(degrees * walked, 0.35)
    first, second = either.tocoo().coords
    middles, by_three = pick(either.data * walked[first] * walked[second], 0.25)
    left, right = step(first[middles]), step(second[middles])
    onward = (left != second[middles]) & (right != first[middles])
    appeal = degrees + degrees.mean() / 2 + 1e-3
    anyone, by_degree = pick(appeal, 0.3)
    partners = generator.choice(nodes, len(anyone), p=appeal / appeal.sum())
    places, by_list = pick(np.ones(len(listed)), 0.3)
    drawn = [(step(centres), step(centres)), (left[onward], right[onward]), (anyone, partners)]
    keys = pair_keys(np.hstack([*drawn, listed[places].T]).T, nodes, graph.directed)
    pairs = _absent(graph, key_pairs(keys, nodes))
    paths, (source, target) = around.paths(pairs), pairs.T
    rates = by_degree * appeal[source] * appeal[target] / appeal.sum()
    rates += by_two * paths[:, 1] + by_three * paths[:, 2]
    rates = rates * (1 if graph.directed else 2) + by_list * among(pairs, listed, nodes)
    return Proposal(pairs, -np.expm1(-rates), paths)


def _absent(graph: Graph, pairs: np.ndarray) -> np.ndarray:
    listed = among(pairs, graph.edges, graph.num_nodes)
    return pairs[graph.possible(pairs) & ~listed & ~among(pairs, graph.unobserved, graph.num_nodes)]
