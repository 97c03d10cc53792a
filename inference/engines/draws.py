"""p(ζ | G_obs): any prior, fitted by any engine."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from bgat_pyro.graph import Graph
from bgat_pyro.inference.engines.alignment import align_draws
from bgat_pyro.inference.engines.chains import last_state
from bgat_pyro.inference.engines.starting import start_of
from bgat_pyro.inference.isolation import child_seed, isolated
from bgat_pyro.models.joint import JointModel
from bgat_pyro.models.observations.labels import NAMING, ObservedLabels
from bgat_pyro.models.priors.abilities import bound, is_written_for
from bgat_pyro.models.priors.likelihood import ObservedPairs
from bgat_pyro.models.priors.pairs import as_modelled
from bgat_pyro.models.priors.sites import sites_of
from bgat_pyro.models.protocols import (
    Draws,
    Engine,
    Measurement,
    Observation,
    Params,
    Prior,
    has_likelihood,
)
from bgat_pyro.models.settings import check_count, label


def infer(
    prior: Prior,
    graph: Graph,
    engine: Engine,
    seed: int,
    *,
    memberships: np.ndarray | None = None,
    previous: Draws | None = None,
    measurement: Measurement | None = None,
    observations: Sequence[Observation] = (),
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
    measurement, observations
        The other parts of the `JointModel`. Each may have a ``start(start, graph)`` for its sites.
    align
        Whether to undo label switching and the like between draws.
    """
    check_count("seed", seed, least=0)
    graph = as_modelled(prior, graph)
    prior = bound(prior, graph)
    start = last_state(previous) if previous else {}
    if (previous or memberships is not None) and hasattr(engine, "continued"):
        engine = engine.continued()
    with isolated(child_seed(seed, 0)):
        if not has_likelihood(prior):
            return _unfitted(prior, graph)
        if previous is None or memberships is not None:
            start |= start_of(prior, graph, np.random.default_rng(child_seed(seed, 1)), memberships)
        pairs = ObservedPairs(graph, getattr(engine, "stochastic", False), str(device))
        model = JointModel(prior, pairs, bound(measurement, graph), tuple(observations))
        for part in (model.measurement, *model.observations):
            if part is not None and hasattr(part, "start"):
                start = part.start(start, graph) | start
    placed = {name: value.to(device) for name, value in start.items()}
    draws = engine.run(model, graph, placed, child_seed(seed, 2))
    if labels := [each for each in observations if isinstance(each, ObservedLabels)]:
        draws.samples[NAMING] = labels[0].naming[None, None]  # It says which community is which.
    elif align:
        with isolated(0):
            align_draws(model, draws, start)
    return draws


def _unfitted(prior: Prior, graph: Graph) -> Draws:
    sites = sites_of(prior, graph)
    latent = [name for name, site in sites.items() if not site["is_observed"]]
    if latent and not is_written_for(prior, "has_likelihood", "model"):
        raise ValueError(
            f"{label(prior)} gives the edges no probability, so its sites {latent} cannot be "
            "fitted. Add them to a prior that has a likelihood, such as DegreeCorrected"
        )
    return Draws({n: s["value"].numpy(force=True)[None, None] for n, s in sites.items()}, "point")


def shape(draws: Draws) -> tuple[int, int]:
    """Return the number of chains, and of draws in each. A prior with no sites has one draw."""
    return max((array.shape[:2] for array in draws.samples.values()), default=(1, 1))


def varying(draws: Draws) -> dict[str, np.ndarray]:
    """Return the sites that have a value for each draw, without the constants stored once."""
    full = shape(draws)
    return {name: array for name, array in draws.samples.items() if array.shape[:2] == full}


def count(draws: Draws) -> int:
    """Return the number of draws in all chains together."""
    chains, length = shape(draws)
    return chains * length


def params_at(draws: Draws, index: int) -> Params:
    """Return one draw of ζ. `index` runs through each chain in turn, and wraps round."""
    place = divmod(index % count(draws), shape(draws)[1])
    return {
        name: torch.tensor(array[(0, 0) if array.shape[:2] == (1, 1) else place])
        for name, array in draws.samples.items()
    }


def spread(draws: Draws, size: int) -> list[int]:
    """Return `size` indices for `params_at`, evenly spaced over all chains."""
    return [index * count(draws) // size for index in range(size)]


def over_draws(draws: Draws, function: Callable[[Params], Any]) -> np.ndarray:
    """Return ``function(params)`` for every draw, of shape (chains, draws, ...)."""
    with isolated(0), torch.no_grad():
        values = [np.asarray(function(params_at(draws, index))) for index in range(count(draws))]
    return np.stack(values).reshape(*shape(draws), *values[0].shape)
