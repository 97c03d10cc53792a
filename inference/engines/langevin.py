"""Stochastic-gradient Langevin chains, for graphs too large for NUTS."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from bgat_pyro.inference.engines.chains import (
    Chain,
    affordable_draws,
    kept_steps,
    progress,
    run_chains,
)
from bgat_pyro.inference.engines.retry import NonFiniteRetry
from bgat_pyro.inference.engines.target import FlatTarget, Model, Target, value_and_gradient
from bgat_pyro.models.protocols import Draws, Params
from bgat_pyro.models.settings import check_count, check_positive, describe

USUAL_DRAWS = 250

LEAST_MASS = 0.01
"""Keeps a coordinate on a flat stretch from taking huge steps."""

LARGEST_KICK = 10
"""In standard deviations. Only a jump into a steep wall meets it, and would throw the chain."""

FRICTIONS = (0.03, 0.3)
"""With less, a chain forgets its start too slowly. With more, it only diffuses."""

JOINT_FRICTION = 7
"""Divided by √D. It gives the largest friction to models of up to about 500 coordinates."""

HEATING = 0.01
"""The share by which noisy gradients may widen the draws' variance."""

FRICTION_PERIOD = 50
"""Warm-up steps between choices of the friction, each of which costs two gradients."""


@dataclass(frozen=True, repr=False)
class Langevin:
    """Langevin dynamics with momentum (the BAOAB splitting), and no accept-reject step.

    A step costs one gradient, which may come from a sample of pairs. The draws carry a bias that
    shrinks with `step_size`. During warm-up each coordinate's mass becomes its mean squared
    gradient, which at equilibrium is its mean curvature; then the masses are fixed.

    Parameters
    ----------
    steps, warmup
        Steps of each chain from which draws are taken, and steps before them.
    draws
        Evenly spaced steps that each chain keeps. By default 250, or as many as fit in 256 MiB.
    chains
        Independent chains, each from its own random displacement of the start.
    step_size
        In units of each coordinate's conditional standard deviation.
    friction
        How fast momentum is forgotten. By default between 0.03 and 0.3, chosen during warm-up:
        lower for a larger model, and higher where sampled gradients are noisy.
    jobs
        joblib's ``n_jobs`` for the chains. By default, that of ``joblib.parallel_config``, or
        else all cores for a run long enough to gain from them.
    """

    steps: int = 3000
    warmup: int = 1000
    draws: int | None = None
    chains: int = 4
    step_size: float = 0.3
    friction: float | None = None
    jobs: int | None = None

    stochastic: ClassVar[bool] = True
    __repr__ = describe

    def __post_init__(self) -> None:
        for name in ("steps", "warmup", "chains"):
            check_count(name, getattr(self, name))
        if self.draws is not None:
            check_count("draws", self.draws)
            if self.draws > self.steps:
                raise ValueError(f"draws ({self.draws:,}) must not exceed steps ({self.steps:,})")
        check_positive("step_size", self.step_size, below=2)
        if self.friction is not None:
            check_positive("friction", self.friction)

    def run(self, model: Model, data: Any, start: Params, seed: int) -> Draws:
        """Sample the posterior of ``model(data)``, approximately."""
        problems, gradients = [(model, data, start)] * self.chains, self.warmup + self.steps
        return run_chains(self._chain, problems, seed, self.jobs, "mcmc", gradients)

    def _chain(self, target: Target, number: int) -> Chain:
        draws = min(self.steps, affordable_draws(target, self.chains, self.draws, USUAL_DRAWS))
        kept = kept_steps(self.warmup, self.steps, draws)
        chain = Chain(stats={"lp": np.empty(draws)})
        flat = FlatTarget(target)
        position = flat.displaced_start()
        velocity, mass = torch.zeros_like(position), torch.ones_like(position)
        sound, retry = position, NonFiniteRetry("log-density")
        for step in progress(self.warmup + self.steps, f"Langevin chain {number}"):
            log_density, gradient = value_and_gradient(flat.log_density, position)
            while retry.spoil(log_density):
                # The chain bounces off a region without density.
                position, velocity = sound, -velocity
                log_density, gradient = value_and_gradient(flat.log_density, position)
            sound = position
            if step in kept:
                chain.stats["lp"][kept[step]] = log_density
                chain.store(kept[step], draws, flat.values(position))
            if step < self.warmup:
                # Older gradients fade, since those on the way in from the start are too large.
                mass.lerp_(gradient.square() + LEAST_MASS, min(1, 3 / (step + 1)))
                scale = mass.rsqrt()
                if step % FRICTION_PERIOD == 0:
                    friction = self.friction or self._friction(flat, position, scale)
                    memory = math.exp(-friction * self.step_size)
            kick = (gradient * scale).clamp(-LARGEST_KICK, LARGEST_KICK)
            velocity.add_(kick, alpha=self.step_size)
            refreshed = memory * velocity + math.sqrt(1 - memory**2) * torch.randn_like(velocity)
            position = position.addcmul(velocity + refreshed, scale, value=self.step_size / 2)
            velocity = refreshed
        return chain

    def _friction(self, flat: FlatTarget, position: Tensor, scale: Tensor) -> float:
        """Return a friction that lets D coordinates move together, yet absorbs gradient noise.

        Joint moves, such as a block rate's with all its members, take about √D times as long as one
        coordinate's. Noise of variance v heats the chain by step_size · v / (2 · friction), which
        is held to `HEATING` where the bounds allow.
        """
        first, second = (
            value_and_gradient(flat.log_density, position)[1] * scale for _ in range(2)
        )
        noise = (first - second).square().mean().item() / 2
        joint = JOINT_FRICTION / math.sqrt(len(position))
        return float(np.clip(max(joint, self.step_size * noise / (2 * HEATING)), *FRICTIONS))
