"""A start for any prior with memberships that names none of its own."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from bgat_pyro.graph import Graph
from bgat_pyro.inference.adam import Ascent
from bgat_pyro.inference.engines.retry import finite_gradients
from bgat_pyro.inference.engines.svi import fading
from bgat_pyro.inference.engines.target import Target, unvalidated
from bgat_pyro.models.joint import JointModel
from bgat_pyro.models.priors.communities import check_beliefs, regroup, spectral_memberships
from bgat_pyro.models.priors.likelihood import ObservedPairs
from bgat_pyro.models.priors.pairs import TINY
from bgat_pyro.models.priors.sites import run_model
from bgat_pyro.models.protocols import Params

STEPS, RATE = 40, 0.25
"""Of each of the two ascents. They take a coordinate up to 10 from its prior's median."""


def clustered_start(
    prior: object, graph: Graph, generator: np.random.Generator, memberships: np.ndarray | None
) -> Params:
    """Return values at which the prior's memberships are `memberships`, or spectral clusters.

    The sites that do not shape the memberships are then fitted to them. Call it in `isolated`.
    """
    model = JointModel(prior, ObservedPairs(graph, may_sample=True))
    size = model.prior.memberships(run_model(model.prior, graph)).shape[1]
    if memberships is None:
        # Communities may link within themselves or across: the model's density chooses.
        guesses = [spectral_memberships(graph, size, kind, generator) for kind in (True, False)]
    else:
        guesses = [regroup(check_beliefs(memberships, "memberships"), size)]
    starts = [_start_at(model, torch.as_tensor(guess, dtype=torch.float32)) for guess in guesses]
    return max(starts, key=lambda start: start[0])[1]


def _start_at(model: JointModel, wanted: Tensor) -> tuple[float, Params]:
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
        return (wanted * model.prior.memberships(params).clamp(min=TINY).log()).sum()

    with unvalidated():
        rest = _optimise(likeness, list(free.values()))
        _optimise(lambda: target.log_density(free, classes), rest)
        with torch.no_grad():
            return target.log_density(free, classes).item(), target.constrain(free, classes)


def _optimise(objective: Callable[[], Tensor], tensors: list[Tensor]) -> list[Tensor]:
    """Raise `objective`, and return those of `tensors` that have no part in it."""
    if not tensors or not objective().requires_grad:
        return tensors
    ascent = Ascent(tensors)
    for step in range(STEPS):
        gradients = finite_gradients(objective(), tensors)
        ascent.step(gradients, RATE * fading(step, STEPS))
    return [tensor for tensor, mean in zip(tensors, ascent.means, strict=True) if not mean.any()]
