"""Several starts of one fit: making them differ, and comparing where they lead."""

from typing import Any

import numpy as np

from bgat_pyro.inference.engines.chains import last_state
from bgat_pyro.inference.engines.draws import over_draws
from bgat_pyro.inference.engines.starting import start_of
from bgat_pyro.inference.isolation import isolated
from bgat_pyro.models.joint import JointModel
from bgat_pyro.models.priors.pairs import uniform_pairs
from bgat_pyro.models.priors.redraw import pair_probabilities
from bgat_pyro.models.protocols import Draws, Params

KEPT_EDGES = 0.7
"""The share of the edges that another start sees. Noise alone would lead back to the first."""

COMPARED_PAIRS = 5000


def other_starts(model: Any, first: Params, count: int, seed: int) -> list[Params]:
    """Return starts that each saw a random part of the edges, and every third from the prior."""
    starts: list[Params] = [{} for _ in range(count)]
    if not isinstance(model, JointModel):
        return starts
    graph, generator = model.graph, np.random.default_rng(seed)
    with isolated(seed):
        for start in (start for number, start in enumerate(starts) if number % 3 != 2):
            edges = graph.edges[generator.random(graph.num_edges) < KEPT_EDGES]
            own = start_of(model.prior, graph.with_edges(edges, graph.unobserved), generator, None)
            start |= first | {name: value.to(model.observed.device) for name, value in own.items()}
    return starts


def best_trial(model: Any, trials: Draws) -> tuple[int, Params, dict[str, np.ndarray]]:
    """Return the number and the end of the trial with the highest ELBO, and a history of them all.

    That holds each one's ``trial_elbo``, and its ``trial_agreement`` with the best.
    """
    if (traces := trials.history.get("elbo")) is None:  # The model has nothing to fit.
        return 0, {}, {}
    elbos = traces[:, 3 * traces.shape[1] // 4 :].mean(1)
    best, history = int(elbos.argmax()), {"trial_elbo": elbos[None]}
    start = last_state(trials, best)
    if not isinstance(model, JointModel):
        return best, start, history
    pairs = uniform_pairs(model.graph, COMPARED_PAIRS, np.random.default_rng(0))
    chances = over_draws(trials, lambda params: pair_probabilities(model.prior, params, pairs))
    history["trial_agreement"] = _agreement(chances, best)[None]
    return best, {name: value.to(model.observed.device) for name, value in start.items()}, history


def _agreement(chances: np.ndarray, best: int) -> np.ndarray:
    """Return the share of the variation between pairs that each trial has in common with the best.

    No relabelling affects it. The part that their finite draws add is left out, and posterior
    spread counts too, so that flat fits can agree.
    """
    means, noise = chances.mean(1), chances.var(1).sum(1) / chances.shape[1]
    totals = ((chances - means[best].mean()) ** 2).mean(1).sum(1) + 1e-30
    gaps = ((means - means[best]) ** 2).sum(1) - noise - noise[best]
    return 1 - np.maximum(gaps, 0) / (totals + totals[best])
