"""Stochastic-gradient Langevin chains, for graphs too large for NUTS."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from bgat_pyro.inference.engines.chains import Chain, affordable_draws, progress, run_chains
from bgat_pyro.inference.engines.target import FlatTarget, Model, Target
from bgat_pyro.models.protocols import Draws, Params
from bgat_pyro.models.settings import check_count, check_positive, describe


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
        joblib's ``n_jobs`` for the chains. By default, that of ``joblib.parallel_config``.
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
        return run_chains(self._chain, (model, data, start), seed, self.chains, self.jobs, "mcmc")

    def _chain(self, target: Target, number: int) -> Chain:
        draws = min(self.steps, affordable_draws(target, self.chains, self.draws, 250))
        kept = {
            self.warmup + (index + 1) * self.steps // draws - 1: index for index in range(draws)
        }
        chain = Chain(stats={"lp": np.empty(draws)})
        flat = FlatTarget(target)
        position = flat.displaced_start()
        velocity, mass = torch.zeros_like(position), torch.ones_like(position)
        for step in progress(self.warmup + self.steps, f"Langevin chain {number}"):
            log_density, gradient = _evaluate(flat, position, step)
            if step in kept:
                chain.stats["lp"][kept[step]] = log_density
                chain.store(kept[step], draws, flat.values(position))
            if step < self.warmup:
                # Older gradients fade, since those on the way in from the start are too large.
                mass.lerp_(gradient.square() + 0.01, min(1, 3 / (step + 1)))
                scale = mass.rsqrt()
                if step % 50 == 0:
                    friction = self.friction or self._friction(flat, position, scale, step)
                    memory = math.exp(-friction * self.step_size)
            # The bound is met only by a rare jump into a steep wall, which would throw the chain.
            velocity.add_((gradient * scale).clamp(-10, 10), alpha=self.step_size)
            refreshed = memory * velocity + math.sqrt(1 - memory**2) * torch.randn_like(velocity)
            position = position.addcmul(velocity + refreshed, scale, value=self.step_size / 2)
            velocity = refreshed
        return chain

    def _friction(self, flat: FlatTarget, position: Tensor, scale: Tensor, step: int) -> float:
        """Return a friction that lets D coordinates move together, yet absorbs gradient noise.

        Joint moves, such as a block rate's with all its members, take about √D times as long as one
        coordinate's. Noise of variance v heats the chain by step_size · v / (2 · friction), which
        is held to 1% where the bounds allow.
        """
        first, second = (_evaluate(flat, position, step)[1] * scale for _ in range(2))
        noise = (first - second).square().mean().item() / 2
        wanted = max(7 / math.sqrt(len(position)), 50 * self.step_size * noise)
        return min(max(wanted, 0.03), 0.3)


def _evaluate(flat: FlatTarget, position: Tensor, step: int) -> tuple[float, Tensor]:
    leaf = position.detach().requires_grad_()
    log_density = flat.log_density(leaf)
    if not log_density.isfinite():
        raise FloatingPointError(
            f"the log-density is {log_density.item()} at step {step}: lower Langevin's step_size, "
            "or look for a fault in the prior with check_prior"
        )
    return log_density.item(), torch.autograd.grad(log_density, leaf)[0]
