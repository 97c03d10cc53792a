"""Stochastic variational inference, with a convergence stop."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch

from bgat_pyro.inference.adam import Ascent
from bgat_pyro.inference.engines.chains import (
    Chain,
    LossTrace,
    affordable_draws,
    progress,
    run_chains,
)
from bgat_pyro.inference.engines.guides import MeanField, OwnGuide
from bgat_pyro.inference.engines.retry import NonFiniteRetry, finite_gradients
from bgat_pyro.inference.engines.target import Model, Target
from bgat_pyro.models.protocols import Draws, Params
from bgat_pyro.models.settings import check_count, check_positive, describe

WINDOW = 50
"""The steps over which the ELBO is averaged, since a single step's is noisy."""

PLATEAUS = 4
SLOWING = 3
"""Each plateau divides the learning rate by this. After four, steps no longer change the fit."""

USUAL_DRAWS = 200

RESTART_JITTER = 0.5
"""How far a restart moves the start, in real coordinates: enough to leave a shallow mode."""


def fading(step: int, steps: int) -> float:
    """Return a learning rate's factor: 1, and then falling to zero over the last third."""
    return min(1, 3 * (1 - step / steps))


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
        Draws from each fitted guide. By default 200, or as many as fit in 256 MiB.
    restarts
        Independent fits, each a "chain" of the result. All but the first move the start at random.
    learning_rate
        Adam's.
    tolerance
        The relative rise in the ELBO below which a window counts as a plateau.
    guide
        A Pyro guide that takes the model's argument (the graph), or an ``AutoGuide`` class. By
        default each Dirichlet site has a Dirichlet factor, a site with a class for each node a
        categorical one, and every other site a normal one.
    jobs
        joblib's ``n_jobs`` for the restarts. By default, that of ``joblib.parallel_config``,
        or else all cores for a run long enough to gain from them.
    """

    steps: int = 2000
    draws: int | None = None
    restarts: int = 1
    learning_rate: float = 0.15
    tolerance: float = 1e-4
    guide: Callable[..., Any] | None = None
    jobs: int | None = None

    stochastic: ClassVar[bool] = True
    __repr__ = describe

    def __post_init__(self) -> None:
        check_count("steps", self.steps)
        check_count("restarts", self.restarts)
        if self.draws is not None:
            check_count("draws", self.draws)
        check_positive("learning_rate", self.learning_rate)
        check_positive("tolerance", self.tolerance)
        if self.guide is not None and not callable(self.guide):
            raise ValueError(f"guide must be a Pyro guide or AutoGuide class, not {self.guide!r}")

    def run(self, model: Model, data: Any, start: Params, seed: int) -> Draws:
        """Fit ``model(data)``. The history holds ``elbo``, NaN once stopped, and ``converged``."""
        problem, gradients = (model, data, start, True), min(self.steps, 2 * PLATEAUS * WINDOW)
        return run_chains(
            self._restart, problem, seed, self.restarts, self.jobs, "variational", gradients
        )

    def loss_trace(self, draws: Draws) -> LossTrace:
        """Return the ELBO of each restart at each step."""
        return LossTrace("ELBO", draws.history["elbo"], draws.history["converged"])

    def _restart(self, target: Target, number: int) -> Chain:
        draws = affordable_draws(target, self.restarts, self.draws, USUAL_DRAWS)
        if self.guide is None:
            return self._fit(target, MeanField(target, RESTART_JITTER if number else 0.0), draws)
        guide = OwnGuide(target, self.guide)
        initial = [tensor.detach().clone() for tensor in guide.tensors]
        try:
            return self._fit(target, guide, draws)
        finally:
            # The tensors may be the user's own, and the next fit must not start from this one.
            for tensor, value in zip(guide.tensors, initial, strict=True):
                tensor.detach().copy_(value)

    def _fit(self, target: Target, guide: MeanField | OwnGuide, draws: int) -> Chain:
        chain = Chain(history=self._ascend(guide))
        with torch.no_grad():
            for index in range(draws):
                chain.store(index, draws, target.completed(guide.sample()))
        return chain

    def _ascend(self, guide: MeanField | OwnGuide) -> dict[str, np.ndarray]:
        ascent = Ascent(guide.tensors)
        elbos = np.full(self.steps, np.nan)
        plateaus, retry = 0, NonFiniteRetry("ELBO")
        for step in progress(self.steps, "SVI"):
            while retry.spoil((elbo := guide.elbo()).item()):
                pass
            elbos[step] = elbo.item()
            rate = self.learning_rate / SLOWING**plateaus * fading(step, self.steps)
            ascent.step(finite_gradients(elbo, guide.tensors), rate)
            guide.update_classes(rate)
            if (step + 1) % WINDOW == 0 and step > WINDOW:
                earlier, later = elbos[step + 1 - 2 * WINDOW : step + 1].reshape(2, -1).mean(1)
                plateaus += later - earlier < self.tolerance * abs(later)
                if plateaus == PLATEAUS:
                    break
        return {"elbo": elbos, "converged": np.array(plateaus == PLATEAUS)}
