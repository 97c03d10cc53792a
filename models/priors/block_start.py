"""Where a block model's fit begins: memberships, and the value of each other site given them."""

import numpy as np
import torch

from bgat_pyro.graph import Graph
from bgat_pyro.models.priors import communities as shared
from bgat_pyro.models.priors.block_settings import BlockSettings
from bgat_pyro.models.priors.feature_start import joint_memberships
from bgat_pyro.models.priors.features import observed_features
from bgat_pyro.models.priors.pairs import density
from bgat_pyro.models.priors.partition_search import search_partition
from bgat_pyro.models.protocols import Params

FLOOR = 1e-3
"""The share of a start that is spread over all communities, so that none begins at zero."""

DENSEST = 0.95
"""No rate starts above this, where its gradient would vanish."""

LEAST_EXCESS = 0.1
"""A community's own rate starts at this share of its density or more, however large δ is."""

LEAST_SIBLING = 0.2
"""Communities that share a class start with random parts of it, no more unequal than this."""

TRIED_SIZES = (2, 3, 4, 6, 8, 12, 16, 24)
"""With ``"auto"``, the numbers of clusters that the features are tried in."""

FIRST_MIXING = 0.25
"""How far up its range log α starts. Most real graphs end in the lower half."""


def starting_values(
    prior: BlockSettings,
    graph: Graph,
    weights: np.ndarray,
    generator: np.random.Generator,
    memberships: np.ndarray | None,
) -> Params:
    """Return π, B and the hyperparameters. `weights` holds the nodes' (N, 2) weights."""
    soft = _memberships(prior, graph, weights, generator, memberships)
    links, pairs = shared.block_totals(graph, soft, weights)

    def rate(links: np.ndarray, pairs: np.ndarray) -> torch.Tensor:
        shrunk = (links + 1) / (pairs + 1 / density(graph)) / prior.ceiling
        return torch.tensor(np.clip(shrunk, 1e-12, DENSEST), dtype=torch.float32)

    rates, within = rate(links, pairs), np.eye(len(links), dtype=bool)
    start = {"memberships": torch.from_numpy(np.ascontiguousarray(soft))}
    sizes = start["memberships"].mean(0)
    if prior.learns_between:
        start["between_rate"] = rate(links[~within].sum(), pairs[~within].sum())
    if prior.has_background:
        rates = (rates - start["between_rate"]).maximum(LEAST_EXCESS * rates)
    if prior.learns_within:
        start["within_rate"] = rates.diagonal() @ sizes
    if prior.learns_concentration:
        least, most = prior.concentration_bounds(graph)
        start["concentration"] = torch.tensor(least * (most / least) ** FIRST_MIXING)
    if prior.automatic:
        start["community_weights"] = sizes / sizes.sum()
    return start | {"block_rates": prior.free_entries(rates, graph.directed)}


def _memberships(
    prior: BlockSettings,
    graph: Graph,
    weights: np.ndarray,
    generator: np.random.Generator,
    memberships: np.ndarray | None,
) -> np.ndarray:
    size = prior.num_communities(graph)
    given = prior.beliefs if memberships is None else memberships
    if given is None:
        if prior.automatic:
            groups = search_partition(graph, weights, size, prior.assortative, generator)
            soft = np.eye(groups.max() + 1, dtype=np.float32)[groups]
        else:
            soft = shared.spectral_memberships(graph, size, prior.assortative, generator)
        if prior.features:
            sizes = [k for k in TRIED_SIZES if k < size] * prior.automatic or [size]
            soft = joint_memberships(
                observed_features(graph), graph, weights, sizes, soft, generator
            )
        elif not prior.automatic:
            return soft
        soft = np.pad(soft, ((0, 0), (0, size - soft.shape[1])))
        return (1 - FLOOR) * soft + FLOOR * soft.mean(0) + np.float32(FLOOR**4)
    name = "beliefs" if memberships is None else "memberships"
    shared.check_rows(given, graph, name)
    soft = shared.regroup(shared.check_beliefs(given, name), size) + np.float32(FLOOR / size)
    if size > given.shape[1]:
        # Communities that share a class would otherwise stay identical.
        soft *= generator.uniform(LEAST_SIBLING, 1, soft.shape)
    return soft / soft.sum(1, keepdims=True)
