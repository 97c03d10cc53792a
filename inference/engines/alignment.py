"""Undoing a prior's symmetries, so that draws can be averaged and chains compared."""

import numpy as np
import torch

from bgat_pyro.graph import Graph
from bgat_pyro.models.priors.communities import matching_order
from bgat_pyro.models.priors.pairs import uniform_pairs
from bgat_pyro.models.priors.redraw import pair_probabilities
from bgat_pyro.models.protocols import Alignable, Draws, HasMemberships, Params, Prior

PROBED_PAIRS = 200
"""A relabelling that changes the edge probabilities shows on so many pairs."""


def align_draws(prior: Prior, graph: Graph, draws: Draws, start: Params) -> None:
    """Align every draw in place: first with the start, then with the mean of the result."""
    if not draws.samples:
        return
    tensors = {name: torch.from_numpy(array) for name, array in draws.samples.items()}
    chains, length = max(tensor.shape[:2] for tensor in tensors.values())
    if chains * length == 1 or (chains == 1 and draws.kind != "mcmc"):
        return
    constants = {name: t[0, 0] for name, t in tensors.items() if t.shape[:2] == (1, 1)}
    tensors = {name: tensor for name, tensor in tensors.items() if name not in constants}
    reference = {name: tensor[0, -1].clone() for name, tensor in tensors.items()} | start
    reference |= constants
    aligner = prior if isinstance(prior, Alignable) else _by_shape(prior, graph, reference)
    if aligner is None:
        return
    for _ in range(2):
        changed = False
        for place in np.ndindex(chains, length):
            params = {name: tensor[place] for name, tensor in tensors.items()} | constants
            for name, value in aligner.align(params, reference).items():
                if name in tensors and value is not params[name]:
                    tensors[name][place], changed = value, True
        if not changed:
            return
        floats = {name: tensor for name, tensor in tensors.items() if tensor.is_floating_point()}
        reference |= {name: tensor.mean((0, 1)) for name, tensor in floats.items()}


class _Relabel:
    """Relabel communities by permuting every axis that has their length, and each class."""

    def __init__(self, prior: HasMemberships) -> None:
        self.prior = prior

    def align(self, params: Params, reference: Params) -> Params:
        order = matching_order(self.prior.memberships(params), self.prior.memberships(reference))
        return self.permute(params, order)

    def permute(self, params: Params, order: torch.Tensor) -> Params:
        permuted = {}
        for name, value in params.items():
            if not value.is_floating_point() and value.ndim == 1 and value.max() < len(order):
                value = order.argsort()[value.long()]
            for axis in np.flatnonzero(np.equal(value.shape, len(order))):
                value = value.index_select(int(axis), order)
            permuted[name] = value
        return permuted


def _by_shape(prior: Prior, graph: Graph, params: Params) -> Alignable | None:
    """Return `_Relabel` if it moves the prior's memberships and leaves its edges as they are."""
    if not isinstance(prior, HasMemberships):
        return None
    relabel, memberships = _Relabel(prior), prior.memberships(params)
    order = torch.arange(memberships.shape[1]).roll(1)
    permuted = relabel.permute(params, order)
    pairs = uniform_pairs(graph, PROBED_PAIRS, np.random.default_rng(0))
    before, after = (pair_probabilities(prior, value, pairs) for value in (params, permuted))
    moved = torch.allclose(prior.memberships(permuted), memberships[:, order], atol=1e-5)
    return relabel if moved and np.allclose(before, after, rtol=1e-3, atol=1e-9) else None
