"""The training loop: a warm-up on the observed graph, then drawn graphs, refitting ζ on the way."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from bgat_pyro.inference.checkpoint import Checkpoint
from bgat_pyro.inference.isolation import child_seed, isolated
from bgat_pyro.inference.stacking.prior_experts import PriorFitter
from bgat_pyro.inference.training.learner import Learner
from bgat_pyro.models.networks.network import NetworkInput

_SAVE_EVERY = 10


@dataclass(eq=False)
class TrainingRun:
    """One network's training. Each step has its own seed, so a run can stop and go on.

    Attributes
    ----------
    draw
        From the number of a step and its generator to a drawn graph.
    refits
        The steps before which `prior` is fitted from the network's softmax.
    trained
        Whether the network already knows something at step 0.
    """

    learner: Learner
    observed: NetworkInput
    draw: Callable[[int, np.random.Generator], NetworkInput]
    prior: PriorFitter
    warm_up: int
    steps: int
    refits: range
    trained: bool
    _refitted: bool = field(default=False, init=False)

    def run(self, seed: int, checkpoint: Checkpoint, bar: tqdm) -> None:
        """Take the remaining steps. Call it outside `isolated`."""
        first = self._restore(checkpoint.read("training"))
        bar.reset(self.steps)
        bar.update(first)
        for step in range(first, self.steps):
            step_seed = child_seed(seed, step)
            if step in self.refits:
                self.prior.fit(step_seed, self._softmax() if step or self.trained else None)
                self._refitted = True
            generator = np.random.default_rng(step_seed)
            with isolated(step_seed):
                if self.learner.has_peaked(step, self.observed):
                    break
                inputs = (
                    self.observed
                    if step < self.warm_up
                    else self.draw(step - self.warm_up, generator)
                )
                self.learner.step(inputs, generator)
            if step in self.refits or (step + 1) % _SAVE_EVERY == 0:
                checkpoint.write("training", partial(self._progress, step + 1))
            bar.update()
        with isolated(0):
            self.learner.has_peaked(self.steps, self.observed, last=True)
            self.learner.finish()

    def _softmax(self) -> np.ndarray:
        network = self.learner.network
        with isolated(0), torch.no_grad():
            network.draw_weights(False)
            return (
                network.beside(self.learner.guide.offsets, self.observed).softmax(1).cpu().numpy()
            )

    def _progress(self, step: int) -> dict[str, Any]:
        learner = self.learner
        return {
            "step": step,
            "draws": self.prior.draws if self._refitted else None,
            "network": dict(learner.network.state_dict()),
            "optimiser": learner.optimiser.state,
            "best": learner.best,
        }

    def _restore(self, saved: dict[str, Any] | None) -> int:
        if saved is None:
            return 0
        learner, device = self.learner, self.observed.device
        learner.network.load_state_dict(saved["network"])
        learner.optimiser.state = [
            tuple(part.to(device) for part in each) for each in saved["optimiser"]
        ]
        learner.best = saved["best"]
        if saved["draws"] is not None:
            self.prior.draws, self._refitted = saved["draws"], True
        return saved["step"]
