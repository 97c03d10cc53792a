"""Samples of the absent pairs that favour the likely ones, and know by how much."""

from typing import NamedTuple

import numpy as np

from bgat_pyro.graph import Graph, key_pairs, pair_keys
from bgat_pyro.models.priors.link_paths import Neighbourhoods
from bgat_pyro.models.priors.link_terms import Likeness
from bgat_pyro.models.priors.pairs import all_pairs, among, count_pairs

CELL = 32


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
    likeness: Likeness | None = None,
) -> Proposal:
    """Return about `size` absent pairs, or all of them if there are no more.

    They are the ends of walks of two and three steps, nodes with like features, and nodes picked
    by degree. Each kind arrives as a Poisson process whose rate for a pair is known.
    """
    if count_pairs(graph) <= size:
        pairs = _absent(graph, np.vstack(list(all_pairs(graph))))
        return Proposal(pairs, np.ones(len(pairs)), around.paths(pairs))
    nodes, either, shares = graph.num_nodes, around.either, around.shares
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
    first, second = np.repeat(np.arange(nodes), around.counts), either.indices
    middles, by_three = pick(either.data * walked[first] * walked[second], 0.25)
    appeal = degrees + degrees.mean() / 2 + 1e-3
    anyone, by_degree = pick(appeal, 0.3)
    partners = generator.choice(nodes, len(anyone), p=appeal / appeal.sum())
    drawn = [
        (step(centres), step(centres)),
        (step(first[middles]), step(second[middles])),
        (anyone, partners),
    ]
    if likeness is not None:
        cells = _cells(likeness.vectors, generator)
        members, sizes = np.argsort(cells), np.bincount(cells)
        alike, by_cell = pick(np.ones(nodes), 0.1)
        places = (np.cumsum(sizes) - sizes)[cells[alike]] + generator.integers(sizes[cells[alike]])
        drawn.append((alike, members[places]))
    keys = pair_keys(np.hstack(drawn).T, nodes, graph.directed)
    pairs = _absent(graph, key_pairs(keys, nodes))
    paths, (source, target) = around.paths(pairs), pairs.T
    rates = by_two * paths[:, 1] + by_three * paths[:, 2]
    rates = rates + by_degree * appeal[source] * appeal[target] / appeal.sum()
    if likeness is not None:
        rates += by_cell * (cells[source] == cells[target]) / sizes[cells[source]]
    return Proposal(pairs, -np.expm1(-rates * (1 if graph.directed else 2)), paths)


def _absent(graph: Graph, pairs: np.ndarray) -> np.ndarray:
    listed = among(pairs, graph.edges, graph.num_nodes)
    return pairs[graph.possible(pairs) & ~listed & ~among(pairs, graph.unobserved, graph.num_nodes)]


def _cells(vectors: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """Halve the nodes again and again, each group across the line between two of its members."""
    cells, order = np.zeros(len(vectors), np.int64), np.arange(len(vectors))
    for _ in range(int(np.log2(max(len(vectors) / CELL, 1)))):
        sizes = np.bincount(cells)
        starts = np.cumsum(sizes) - sizes
        ends = vectors[order[starts + generator.integers(sizes, size=(2, len(sizes)))]]
        order = np.argsort(8.0 * cells + np.einsum("nd,nd->n", vectors, (ends[0] - ends[1])[cells]))
        ranks = np.arange(len(order)) - starts[cells[order]]
        cells[order] = 2 * cells[order] + (2 * ranks >= sizes[cells[order]])
    return cells
