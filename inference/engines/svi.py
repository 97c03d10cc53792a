"""Pyro's stochastic variational inference, with several starts and a convergence stop."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pyro.infer
import torch
from pyro.optim import PyroOptim

from bgat_pyro.inference.adam import ShortDescent, fading
from bgat_pyro.inference.engines.chains import (
    Chain,
    LossTrace,
    affordable_draws,
    progress,
    run_chains,
)
from bgat_pyro.inference.engines.guides import MeanField, OwnGuide
from bgat_pyro.inference.engines.response import linear_response
from bgat_pyro.inference.engines.restarts import best_trial, other_starts
from bgat_pyro.inference.engines.retry import NonFiniteRetry
from bgat_pyro.inference.engines.target import Model, Target
from bgat_pyro.inference.isolation import child_seed
from bgat_pyro.models.protocols import Draws, Params
from bgat_pyro.models.settings import check_count, check_positive, describe

WINDOW = 50
"""The steps over which the ELBO is averaged, since a single step's is noisy."""

PLATEAUS = 4
SLOWING = 3
"""Each plateau divides the learning rate by this. After four, steps no longer change the fit."""

USUAL_DRAWS = 200

USUAL_RESTARTS, TRIAL_STEPS, TRIAL_DRAWS = 4, 100, 20
"""So short a trial is enough to tell which optimum a start leads to."""

LONG_RUN = 300
"""With fewer steps, trying other starts or widening the guide would cost more than the run."""


@dataclass(frozen=True, repr=False)
class SVI:
    """Fit a guide by gradient ascent on the ELBO, and draw from it.

    Whenever 50 steps fail to raise the mean ELBO, the learning rate falls to a third. The fourth
    such plateau ends the run.

    Parameters
    ----------
    steps
        The most steps. The learning rate falls to zero over the last third of them.
    draws
        Draws from the fitted guide. By default 200, or as many as fit in 256 MiB.
    restarts
        Starts, each tried for 100 steps. The run goes on from the one with the highest ELBO. By
        default 4, or 1 with under 300 `steps`, with a `guide`, or from an earlier fit.
    learning_rate
        Adam's.
    tolerance
        The relative rise in the ELBO below which a window counts as a plateau.
    guide
        A Pyro guide that takes the model's argument (the graph), or an ``AutoGuide`` class. By
        default each Dirichlet site has a Dirichlet factor, a site with a class for each node a
        categorical one, and every other site a normal one. With 300 `steps` or more, the normal
        factors are then correlated, so that the few global sites have their full width.
    jobs
        joblib's ``n_jobs`` for the restarts. By default, that of ``joblib.parallel_config``,
        or else all cores for a run long enough to gain from them.
    """

    steps: int = 2000
    draws: int | None = None
    restarts: int | None = None
    learning_rate: float = 0.15
    tolerance: float = 1e-4
    guide: Callable[..., Any] | None = None
    jobs: int | None = None

    stochastic: ClassVar[bool] = True
    __repr__ = describe

    def __post_init__(self) -> None:
        check_count("steps", self.steps)
        for name in ("draws", "restarts"):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name))
        check_positive("learning_rate", self.learning_rate)
        check_positive("tolerance", self.tolerance)
        if self.guide is not None and not callable(self.guide):
            raise ValueError(f"guide must be a Pyro guide or AutoGuide class, not {self.guide!r}")

    def run(self, model: Model, data: Any, start: Params, seed: int) -> Draws:
        """Fit ``model(data)``.

        The history holds ``elbo``, NaN once stopped, ``converged``, and that of `best_trial`.
        """
        restarts, best = self.restarts or (USUAL_RESTARTS if self._thorough else 1), 0
        trials: dict[str, np.ndarray] = {}
        if restarts > 1:
            short = replace(self, steps=min(self.steps, TRIAL_STEPS), draws=TRIAL_DRAWS)
            starts = start, *other_starts(model, start, restarts - 1, child_seed(seed, restarts))
            problems = [(model, data, each, True) for each in starts]
            tried = run_chains(short._fit, problems, seed, self.jobs, "variational", short.steps)
            best, start, trials = best_trial(model, tried)
        # With the best trial's seed, a guide that draws its own start draws the same one again.
        problems = [(model, data, start, True)]
        draws = run_chains(self._fit, problems, seed, None, "variational", first=best)
        return replace(draws, history=draws.history | trials)

    def continued(self) -> Self:
        """Return this engine for a run whose start was chosen, and is to be the only one."""
        return replace(self, restarts=self.restarts or 1)

    def loss_trace(self, draws: Draws) -> LossTrace:
        """Return the ELBO at each step."""
        return LossTrace("ELBO", draws.history["elbo"], draws.history["converged"])

    @property
    def _thorough(self) -> bool:
        return self.guide is None and self.steps >= LONG_RUN

    def _fit(self, target: Target, number: int) -> Chain:
        draws = affordable_draws(target, 1, self.draws, USUAL_DRAWS)
        guide = MeanField(target) if self.guide is None else OwnGuide(target, self.guide)
        with guide.fitting() as pyro_guide:
            chain = Chain(history=self._optimise(target, pyro_guide, guide.update_classes))
            with torch.no_grad():
                for index, values in enumerate(self._draws(guide, draws)):
                    chain.store(index, draws, target.completed(values))
        return chain

    def _draws(self, guide: MeanField | OwnGuide, count: int) -> Iterator[Params]:
        if isinstance(guide, MeanField) and self._thorough:
            response = linear_response(guide.log_density, *guide.responsive())
            if response is not None:
                return map(guide.sample, response.draws(count))
        return (guide.sample() for _ in range(count))

    def _optimise(
        self, target: Target, guide: Callable[..., Any], after_step: Callable[[float], None]
    ) -> dict[str, np.ndarray]:
        optimiser = PyroOptim(ShortDescent, {"rate": self.learning_rate})
        svi = pyro.infer.SVI(target.model, guide, optimiser, pyro.infer.Trace_ELBO())
        elbos = np.full(self.steps, np.nan)
        plateaus, retry = 0, NonFiniteRetry("ELBO")
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Encountered NaN")  # Such a step is taken again.
            for step in progress(self.steps, "SVI"):
                rate = self.learning_rate / SLOWING**plateaus * fading(step, self.steps)
                for descent in optimiser.optim_objs.values():
                    descent.rate = rate
                while retry.spoil(elbo := -svi.step(target.data)):
                    pass
                elbos[step] = elbo
                after_step(rate)
                plateaus += self._is_level(elbos[: step + 1])
                if plateaus == PLATEAUS:
                    break
        return {"elbo": elbos, "converged": np.array(plateaus == PLATEAUS)}

    def _is_level(self, elbos: np.ndarray) -> bool:
        if len(elbos) % WINDOW or len(elbos) == WINDOW:
            return False
        earlier, later = elbos[-2 * WINDOW :].reshape(2, -1).mean(1)
        return later - earlier < self.tolerance * abs(later)
