"""Where a fit begins: at the prior's own start, or else at the graph's clusters."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.distributions import constraints

from bgat_pyro.graph import Graph
from bgat_pyro.inference.adam import ShortDescent, fading
from bgat_pyro.inference.engines.target import Target, unvalidated
from bgat_pyro.models.joint import JointModel
from bgat_pyro.models.priors.communities import check_beliefs, regroup, spectral_memberships
from bgat_pyro.models.priors.distributions import base_distribution
from bgat_pyro.models.priors.likelihood import ObservedPairs
from bgat_pyro.models.priors.pairs import TINY
from bgat_pyro.models.priors.sites import run_model, sites_of
from bgat_pyro.models.protocols import HasMemberships, HasStart, Params, Prior

STEPS, RATE = 40, 0.25
"""Of each of the two ascents. They take a coordinate up to 10 from its prior's median."""

Shares = Callable[[Params], Tensor]


def start_of(
    prior: Prior, graph: Graph, generator: np.random.Generator, memberships: np.ndarray | None
) -> Params:
    """Return the prior's own start, and put groups that it leaves out at spectral clusters.

    `memberships` replace the clusters. The other sites are then fitted to the groups, since from a
    random start most models of groups find none. Call it in `isolated`.
    """
    own = prior.start(graph, generator, memberships) if isinstance(prior, HasStart) else {}
    places_nodes = any(value.shape[:1] == (graph.num_nodes,) for value in own.values())
    if places_nodes or (shares := group_shares(prior, graph)) is None:
        return own
    model = JointModel(prior, ObservedPairs(graph, may_sample=True))
    size = shares(run_model(prior, graph)).shape[1]
    if memberships is None:
        # Communities may link within themselves or across: the model's density chooses.
        guesses = [spectral_memberships(graph, size, kind, generator) for kind in (True, False)]
    else:
        guesses = [regroup(check_beliefs(memberships, "memberships"), size)]
    starts = [_start_at(model, shares, torch.as_tensor(guess).float()) for guess in guesses]
    return max(starts, key=lambda start: start[0])[1] | own


def group_shares(prior: Prior, graph: Graph) -> Shares | None:
    """Return what gives each node's (N, K) shares in the prior's groups, if it has any.

    Without ``memberships``, they are read from the first site with a class or a row for each node.
    """
    if isinstance(prior, HasMemberships):
        return prior.memberships
    for name, site in sites_of(prior, graph).items():
        shape, distribution = site["value"].shape, base_distribution(site)
        if site["is_observed"] or shape[:1] != (graph.num_nodes,):
            continue
        if distribution.has_enumerate_support and len(shape) == 1:
            options = distribution.enumerate_support(expand=False).ravel()
            return lambda params: (params[name][:, None] == options).float()
        if len(shape) == 2 and shape[1] > 1 and not site["fn"].support.is_discrete:
            if distribution.support in (constraints.real, constraints.real_vector):
                return lambda params: params[name].softmax(1)
            return lambda params: params[name].clamp(min=TINY).log().softmax(1)
    return None


def _start_at(model: JointModel, shares: Shares, wanted: Tensor) -> tuple[float, Params]:
    """Return the log-density at the end of the two ascents, and the sites' values there."""
    graph = model.graph
    target = Target(model, graph, {}, classes=True)
    classes = {name: target.latent[name]["value"] for name in target.classes}
    for name, options in target.classes.items():
        if len(options) == wanted.shape[1]:
            classes[name] = options[wanted.argmax(1)]
    free = {name: value.requires_grad_() for name, value in target.free_start().items()}

    def likeness() -> Tensor:
        params = run_model(model.prior, graph, target.constrain(free, classes))
        return (wanted * shares(params).clamp(min=TINY).log()).sum()

    with unvalidated():
        rest = _optimise(likeness, list(free.values()))
        _optimise(lambda: target.log_density(free, classes), rest)
        with torch.no_grad():
            return target.log_density(free, classes).item(), target.constrain(free, classes)


def _optimise(objective: Callable[[], Tensor], tensors: list[Tensor]) -> list[Tensor]:
    """Raise `objective`, and return those of `tensors` that have no part in it."""
    if not tensors or not objective().requires_grad:
        return tensors
    descent = ShortDescent(tensors, RATE)
    for step in range(STEPS):
        descent.rate = RATE * fading(step, STEPS)
        descent.step(-objective())
    return [tensor for tensor in tensors if tensor.grad is None or not tensor.grad.any()]
