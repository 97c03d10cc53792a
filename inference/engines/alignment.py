"""Undoing a prior's symmetries, so that draws can be averaged and chains compared."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import combinations

import numpy as np
import torch
from torch import Tensor

from bgat_pyro.graph import Graph
from bgat_pyro.inference.engines.target import log_prob
from bgat_pyro.models.joint import JointModel
from bgat_pyro.models.priors.communities import matching_order
from bgat_pyro.models.priors.pairs import uniform_pairs
from bgat_pyro.models.priors.sites import Collect
from bgat_pyro.models.protocols import Alignable, Draws, HasMemberships, Params, Prior

PROBED_PAIRS = 2000
"""A relabelling that changes the edge probabilities shows on so many pairs."""

MOST_KEPT = 3
"""At most this many sites are taken to have an axis of length K by chance."""

Aligner = Callable[[Params, Params], Params]


def align_draws(model: JointModel, draws: Draws, start: Params) -> None:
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
    places = list(np.ndindex(chains, length))
    views = [{name: t[place] for name, t in tensors.items()} | constants for place in places]
    others = [] if isinstance(model.prior, Alignable) else list(tensors)

    def moves(view: Params) -> bool:
        aligned = _align(model.prior, others, view, reference)
        return not all(aligned[name].equal(view[name]) for name in tensors)

    example = next(filter(moves, views), None)
    if not (align := example and _harmless_aligner(model, example, reference, list(tensors))):
        return
    for _ in range(2):
        for view in views:
            for name, value in align(view, reference).items():
                if name in tensors and value is not view[name]:
                    view[name].copy_(value)
        floats = {name: tensor for name, tensor in tensors.items() if tensor.is_floating_point()}
        reference |= {name: tensor.mean((0, 1)) for name, tensor in floats.items()}


def probed_pairs(graph: Graph, size: int) -> np.ndarray:
    """Return up to `size` pairs: half of them edges, which a uniform sample might miss."""
    generator = np.random.default_rng(0)
    edges = generator.choice(graph.num_edges, min(size // 2, graph.num_edges), replace=False)
    others = uniform_pairs(graph, size // 2, generator)
    return np.unique(np.vstack([graph.edges[edges], others]), axis=0)


def _harmless_aligner(
    model: JointModel, example: Params, reference: Params, varying: list[str]
) -> Aligner | None:
    """Return the prior's ``align``, extended to those of its other sites that must be relabelled.

    An inherited ``align`` knows nothing of a subclass's or another part's sites, and an axis may
    have length K by chance. So this takes the most that leave the `example`'s density as it is.
    """
    prior, ends = model.prior, torch.as_tensor(probed_pairs(model.graph, PROBED_PAIRS).T.copy())

    def figures(params: Params) -> Tensor:
        with Collect(params) as run:
            model.latent()
            for observation in model.observations:
                observation.observe(prior, params, model.graph)
        found = [log_prob(site).abs() + 1 for site in run.sites.values()]
        found += model.measurement.log_likelihoods(params, *ends) if model.measurement else ()
        return torch.hstack([*found, prior.edge_probabilities(params, *ends)])

    own = _align(prior, [], example, reference)
    others = [name for name in varying if own[name] is example[name]]
    every = _align(prior, others, example, reference)
    others, before = [name for name in others if every[name] is not example[name]], figures(example)
    for kept in (c for size in range(MOST_KEPT + 1) for c in combinations(others, size)):
        align = partial(_align, prior, [name for name in others if name not in kept])
        if figures(align(example, reference)).allclose(before, 1e-3, 1e-9, equal_nan=True):
            return align
    return None


def _align(prior: Prior, others: Sequence[str], params: Params, reference: Params) -> Params:
    """Apply any ``align`` of the prior's own, and relabel the sites `others` by their shapes."""
    aligned = params | prior.align(params, reference) if isinstance(prior, Alignable) else params
    if not isinstance(prior, HasMemberships) or not others:
        return aligned
    if isinstance(prior, Alignable):
        reference = aligned
    order = matching_order(prior.memberships(params), prior.memberships(reference))
    if order.equal(torch.arange(len(order))):
        return aligned
    return aligned | {name: _relabelled(params[name], order) for name in others}


def _relabelled(value: Tensor, order: Tensor) -> Tensor:
    """Permute every axis that has the communities' length, and each class."""
    if not value.is_floating_point() and value.ndim == 1 and value.max() < len(order):
        value = order.argsort()[value.long()]
    for axis in np.flatnonzero(np.equal(value.shape, len(order))):
        value = value.index_select(int(axis), order)
    return value
