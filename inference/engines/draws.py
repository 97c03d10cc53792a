"""p(ζ | G_obs): any prior, fitted by any engine."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from bgat_pyro.graph import Graph
from bgat_pyro.inference.engines.alignment import align_draws
from bgat_pyro.inference.isolation import child_seed, isolated
from bgat_pyro.models.priors.likelihood import JointModel, ObservedPairs, run_prior
from bgat_pyro.models.priors.observations import ObservedLabels, ObservedMarks
from bgat_pyro.models.priors.pairs import as_modelled
from bgat_pyro.models.protocols import Draws, Engine, HasStart, Params, Prior, has_likelihood
from bgat_pyro.models.settings import check_count


def infer(
    prior: Prior,
    graph: Graph,
    engine: Engine,
    seed: int,
    *,
    memberships: np.ndarray | None = None,
    previous: Draws | None = None,
    labels: ObservedLabels | None = None,
    marks: ObservedMarks | None = None,
    device: str = "cpu",
    align: bool = True,
) -> Draws:
    """Fit `prior` to the edges of `graph`. Call it outside `isolated`, as chains use joblib.

    Parameters
    ----------
    memberships
        (N, K) probabilities to start π from. Priors without communities ignore them.
    previous
        An earlier result to continue from. With both, `memberships` sets what it can.
    labels, marks
        What else the model observes. Labels need a prior with memberships, and marks a block model.
    align
        Whether to undo label switching and the like between draws.
    """
    check_count("seed", seed, least=0)
    graph = as_modelled(prior, graph)
    start = _last_state(previous) if previous else {}
    with isolated(child_seed(seed, 0)):
        if not has_likelihood(prior):
            values = run_prior(prior, graph).items()
            return Draws({name: v.numpy(force=True)[None, None] for name, v in values}, "point")
        if isinstance(prior, HasStart) and (previous is None or memberships is not None):
            start |= prior.start(graph, np.random.default_rng(child_seed(seed, 1)), memberships)
    pairs = ObservedPairs(graph, getattr(engine, "stochastic", False), str(device))
    placed = {name: value.to(device) for name, value in start.items()}
    draws = engine.run(JointModel(prior, pairs, labels, marks), graph, placed, child_seed(seed, 2))
    if align and labels is None:  # Labels already say which community is which.
        with isolated(0):
            align_draws(prior, graph, draws, start)
    return draws


def shape(draws: Draws) -> tuple[int, int]:
    """Return the number of chains, and of draws in each. A prior with no sites has one draw."""
    return next((array.shape[:2] for array in draws.samples.values()), (1, 1))


def count(draws: Draws) -> int:
    """Return the number of draws in all chains together."""
    chains, length = shape(draws)
    return chains * length


def params_at(draws: Draws, index: int) -> Params:
    """Return one draw of ζ. `index` runs through each chain in turn, and wraps round."""
    place = divmod(index % count(draws), shape(draws)[1])
    return {name: torch.tensor(array[place]) for name, array in draws.samples.items()}


def spread(draws: Draws, size: int) -> list[int]:
    """Return `size` indices for `params_at`, evenly spaced over all chains."""
    return [index * count(draws) // size for index in range(size)]


def over_draws(draws: Draws, function: Callable[[Params], Any]) -> np.ndarray:
    """Return ``function(params)`` for every draw, of shape (chains, draws, ...)."""
    with isolated(0), torch.no_grad():
        values = [np.asarray(function(params_at(draws, index))) for index in range(count(draws))]
    return np.stack(values).reshape(*shape(draws), *values[0].shape)


def _last_state(draws: Draws) -> Params:
    if draws.kind == "variational":
        return {name: torch.tensor(array[0].mean(0)) for name, array in draws.samples.items()}
    return params_at(draws, shape(draws)[1] - 1)
