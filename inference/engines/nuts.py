"""Pyro's No-U-Turn sampler on any Pyro model, one chain to a joblib task."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pyro.infer
import torch
from torch import Tensor

from bgat_pyro.inference.engines.chains import Chain, affordable_draws, progress, run_chains
from bgat_pyro.inference.engines.retry import NonFiniteRetry
from bgat_pyro.inference.engines.target import FlatTarget, Model, Target, value_and_gradient
from bgat_pyro.models.protocols import Draws, Params
from bgat_pyro.models.settings import check_count, check_positive, describe

USUAL_STEPS = 16
"""What an iteration usually costs, in gradients."""

FIRST_STEP_SIZE = 0.1

FIRST_CHECKS = 4
"""A traced density's gradient is compared with the model's at this many points."""

Density = Callable[[Tensor], Tensor]


@dataclass(frozen=True, repr=False)
class NUTS:
    """Exact MCMC by ``pyro.infer.NUTS``, for graphs of up to a few hundred nodes.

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
        problems = [(model, data, start)] * self.chains
        gradients = (self.warmup + self.draws) * min(USUAL_STEPS, 2**self.max_depth)
        return run_chains(self._chain, problems, seed, self.jobs, "mcmc", gradients)

    def _chain(self, target: Target, number: int) -> Chain:
        affordable_draws(target, self.chains, self.draws, self.draws)
        flat = FlatTarget(target)
        first = _first_position(flat)
        # A trace that went wrong away from the start shows at the draws, and the chain runs again.
        for density in (traced(flat, first), flat.log_density):
            positions, stats = self._sample(density, first, f"NUTS chain {number}")
            stats["lp"] = np.array([flat.log_density(each).item() for each in positions])
            if np.allclose([density(each).item() for each in positions], stats["lp"], 1e-5, 1e-3):
                break
        chain = Chain(stats=stats)
        for index, position in enumerate(positions):
            chain.store(index, self.draws, flat.values(position))
        return chain

    def _sample(self, density: Density, first: Tensor, name: str) -> tuple[Tensor, dict[str, Any]]:
        gradients, sizes, diverged = [0], [], []
        ticks = iter(progress(self.warmup + self.draws, name))

        def potential(point: Params) -> Tensor:
            gradients[-1] += 1
            return -density(point["position"])

        def note(kernel: pyro.infer.NUTS, *_: Any) -> None:
            gradients.append(0)
            sizes.append(kernel.step_size)
            if len(sizes) == self.warmup + self.draws:
                diverged.extend(kernel.diagnostics()["divergences"])
            next(ticks)

        kernel = pyro.infer.NUTS(
            potential_fn=potential,
            step_size=FIRST_STEP_SIZE,
            target_accept_prob=self.target_accept,
            max_tree_depth=self.max_depth,
        )
        mcmc = pyro.infer.MCMC(
            kernel, self.draws, self.warmup, {"position": first}, hook_fn=note, disable_progbar=True
        )
        mcmc.run()
        return mcmc.get_samples()["position"].detach(), {
            "n_steps": np.array(gradients[self.warmup : -1]),
            "step_size": np.array(sizes[self.warmup :]),
            "diverging": np.isin(np.arange(self.draws), diverged),
        }


def traced(flat: FlatTarget, example: Tensor) -> Density:
    """Return the log-density traced by ``torch.jit``, which spares each call Pyro's handlers.

    A trace is wrong for a model that branches on values or leaves torch. Where a few points show
    that, this returns the plain density.
    """
    with warnings.catch_warnings(action="ignore"), suppress(RuntimeError, TypeError):
        leaf = example.clone().requires_grad_()
        function = torch.jit.trace(flat.log_density, leaf, check_trace=False)
        function = torch.jit.optimized_execution(False)(function)  # That costs more than it saves.
        for position in (flat.displaced_start() for _ in range(FIRST_CHECKS)):
            found, wanted = (value_and_gradient(f, position) for f in (function, flat.log_density))
            if not (np.isclose(found[0], wanted[0]) and found[1].allclose(wanted[1], 1e-3, 1e-3)):
                return flat.log_density
        return function
    return flat.log_density


def _first_position(flat: FlatTarget) -> Tensor:
    retry = NonFiniteRetry("log-density")
    while retry.spoil(density := flat.log_density(position := flat.displaced_start()).item()):
        pass
    if not np.isclose(flat.log_density(position).item(), density, 1e-6):
        raise ValueError(
            "NUTS needs an exact density, and this model's changes between calls: remove "
            'subsample_size from its plates and any other randomness, or use "svi"'
        )
    return position
