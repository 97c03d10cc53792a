"""p(G | ζ) with the graph redrawn whole, for any prior."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

from bgat_pyro.graph import Graph, key_pairs, pair_keys
from bgat_pyro.models.priors.abilities import has_fast_draws
from bgat_pyro.models.priors.likelihood import EXACT_NODES
from bgat_pyro.models.priors.pairs import CHUNK, all_pairs, as_modelled
from bgat_pyro.models.protocols import Params, Prior

REDRAW_NODES = 20_000
"""Past this size, a draw that must visit every pair is refused."""


def pair_probabilities(prior: Prior, params: Params, pairs: np.ndarray) -> np.ndarray:
    """Return the prior's edge probability for each of the (M, 2) `pairs`, a chunk at a time."""
    device = next((value.device for value in params.values()), "cpu")
    chance = np.empty(len(pairs))
    with torch.no_grad():
        for first in range(0, len(pairs), CHUNK):
            source, target = torch.as_tensor(pairs[first : first + CHUNK].T.copy(), device=device)
            chance[first : first + CHUNK] = (
                prior.edge_probabilities(params, source, target).cpu().numpy()
            )
    return chance


def is_cheap_to_draw(prior: Prior, graph: Graph) -> bool:
    """Return whether `redraw_edges` takes no more than about a second."""
    return graph.num_nodes <= EXACT_NODES or has_fast_draws(prior)


def check_drawable(prior: Prior, graph: Graph) -> None:
    """Refuse a graph too large for `redraw_edges`."""
    if graph.num_nodes > REDRAW_NODES and not has_fast_draws(prior):
        raise ValueError(
            f"{type(prior).__name__} has no draw_edges of its own, so drawing a graph visits every "
            f"pair. That is limited to {REDRAW_NODES:,} nodes; the graph has {graph.num_nodes:,}"
        )


def draw_pair_by_pair(
    probabilities: Callable[[np.ndarray], np.ndarray], graph: Graph, generator: np.random.Generator
) -> np.ndarray:
    """Return the edges of one graph, from the `probabilities` of every (M, 2) chunk of pairs."""
    return np.vstack(
        [pairs[generator.random(len(pairs)) < probabilities(pairs)] for pairs in all_pairs(graph)]
    )


def redraw_edges(
    prior: Any, params: Params, graph: Graph, generator: np.random.Generator
) -> np.ndarray:
    """Return the (E, 2) distinct edges of one graph drawn from p(G | ζ).

    An undirected prior on a directed graph gives each of its edges in both directions. Edges
    between kinds of node that are never linked are left out.
    """
    check_drawable(prior, graph)
    seen = as_modelled(prior, graph)
    if has_fast_draws(prior):
        edges = np.asarray(prior.draw_edges(params, seen, generator), np.int64).reshape(-1, 2)
    else:
        edges = draw_pair_by_pair(partial(pair_probabilities, prior, params), seen, generator)
    if graph.directed and not seen.directed:
        edges = np.vstack([edges, edges[:, ::-1]])
    edges = edges[graph.possible(edges)]
    return key_pairs(pair_keys(edges, graph.num_nodes, graph.directed), graph.num_nodes)
