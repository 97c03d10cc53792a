"""The No-U-Turn sampler on any Pyro model, one chain to a joblib task."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch

from bgat_pyro.inference.engines.chains import Chain, affordable_draws, progress, run_chains
from bgat_pyro.inference.engines.recording import Gradients
from bgat_pyro.inference.engines.retry import NonFiniteRetry
from bgat_pyro.inference.engines.target import FlatTarget, Model, Target
from bgat_pyro.inference.engines.trajectory import Point, Trajectory
from bgat_pyro.inference.engines.tuning import Tuning
from bgat_pyro.models.protocols import Draws, Params
from bgat_pyro.models.settings import check_count, check_positive, describe

USUAL_STEPS = 16
"""What an iteration usually costs, in gradients that are not recorded."""


@dataclass(frozen=True, repr=False)
class NUTS:
    """Exact MCMC, for graphs of up to a few hundred nodes.

    Parameters
    ----------
    draws, warmup
        Iterations of each chain that are kept, and that tune the sampler before them.
    chains
        Independent chains, each from its own random displacement of the start.
    target_accept
        The acceptance rate that sets the step size. Raise it against divergences.
    max_depth
        An iteration takes at most ``2 ** max_depth`` gradients.
    jobs
        joblib's ``n_jobs`` for the chains. By default, that of ``joblib.parallel_config``, or
        else all cores for a run long enough to gain from them.
    """

    draws: int = 300
    warmup: int = 200
    chains: int = 4
    target_accept: float = 0.8
    max_depth: int = 7
    jobs: int | None = None

    stochastic: ClassVar[bool] = False
    __repr__ = describe

    def __post_init__(self) -> None:
        for name in ("draws", "warmup", "chains", "max_depth"):
            check_count(name, getattr(self, name))
        check_positive("target_accept", self.target_accept, below=1)

    def run(self, model: Model, data: Any, start: Params, seed: int) -> Draws:
        """Sample the posterior of ``model(data)``."""
        problem = model, data, start
        gradients = (self.warmup + self.draws) * min(USUAL_STEPS, 2**self.max_depth)
        return run_chains(self._chain, problem, seed, self.chains, self.jobs, "mcmc", gradients)

    def _chain(self, target: Target, number: int) -> Chain:
        affordable_draws(target, self.chains, self.draws, self.draws)
        flat, generator = FlatTarget(target), np.random.default_rng(int(torch.randint(2**62, ())))
        start = flat.displaced_start()
        evaluate = Gradients(flat.log_density, start)
        point = _first_point(flat, evaluate)
        tuning, chain, stats = Tuning(len(start), self.warmup, self.target_accept), Chain(), []
        for step in progress(self.warmup + self.draws, f"NUTS chain {number}"):
            path = Trajectory(evaluate, tuning.scale, tuning.step_size, generator)
            with np.errstate(all="ignore"):  # What overflows is a divergence.
                point = path.draw(point, self.max_depth)
            if step < self.warmup:
                tuning.update(step + 1, point.position, path.acceptance_sum / path.steps)
            else:
                position = torch.from_numpy(point.position).to(start)
                chain.store(step - self.warmup, self.draws, flat.values(position))
                stats.append((point.log_density, path.steps, path.diverged, path.step_size))
        columns = map(np.array, zip(*stats, strict=True))
        chain.stats = dict(zip(("lp", "n_steps", "diverging", "step_size"), columns, strict=True))
        return chain


def _first_point(flat: FlatTarget, evaluate: Gradients) -> Point:
    retry = NonFiniteRetry("log-density, or its gradient,")
    while True:
        position = flat.displaced_start().double().numpy(force=True)
        point = Point(position, *evaluate(position))
        if not retry.spoil(point.log_density + float(point.gradient.sum())):
            return point
