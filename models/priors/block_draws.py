"""Drawing a block model's graph in O(N + E), from a count of edges for each block."""

import numpy as np
import torch

from bgat_pyro.graph import key_pairs, pair_keys
from bgat_pyro.limits import check_limit
from bgat_pyro.models.kernels.pair_dots import pair_dots


def poisson_edges(
    weights: tuple[np.ndarray, np.ndarray],
    rates: np.ndarray,
    directed: bool,
    generator: np.random.Generator,
) -> np.ndarray:
    """Link each pair independently with probability 1 − exp(−u_iᵀ · rates · v_j).

    `weights` holds u and v, each (N, K). They must be equal unless `directed`.
    """
    nodes, size = weights[0].shape
    totals = [side.sum(0, dtype=np.float64) for side in weights]
    expected = rates * np.outer(totals[0], totals[1]) / (1 if directed else 2)
    check_limit("edges", int(expected.sum()), "a graph drawn from these block rates")
    counts = generator.poisson(expected)
    blocks = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), size)
    ends = np.column_stack([_members(weights[end], blocks[end], generator) for end in (0, 1)])
    return key_pairs(pair_keys(ends, nodes, directed), nodes)


def bernoulli_edges(
    memberships: np.ndarray, rates: np.ndarray, directed: bool, generator: np.random.Generator
) -> np.ndarray:
    """Link each pair independently with probability exactly p_ij = π_iᵀ B π_j.

    Poisson edges at rate c·p_ij appear with probability 1 − exp(−c·p_ij), which is at least p_ij
    for the c below. Each is then kept with the ratio of the two.
    """
    left = memberships @ rates
    largest = np.clip(float(left.max()), 1e-12, 1 - 1e-9)
    excess = -np.log1p(-largest) / largest
    edges = poisson_edges((memberships, memberships), excess * rates, directed, generator)
    chance = pair_dots(*map(torch.from_numpy, (left, memberships, *edges.T))).double().numpy()
    return edges[generator.random(len(edges)) * -np.expm1(-excess * chance) < chance]


def _members(weights: np.ndarray, blocks: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """Draw a node from each of `blocks`, in proportion to its weight there."""
    nodes = np.empty(len(blocks), np.int64)
    bounds = np.cumsum(np.bincount(blocks, minlength=weights.shape[1]))[:-1]
    for block, places in enumerate(np.split(np.argsort(blocks, kind="stable"), bounds)):
        if len(places):
            share = weights[:, block].astype(np.float64)
            counts = generator.multinomial(len(places), share / share.sum())
            nodes[places] = generator.permutation(np.repeat(np.arange(len(share)), counts))
    return nodes
