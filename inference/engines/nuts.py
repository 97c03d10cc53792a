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

FIRST_CHECKS, CHECK_PERIOD = 4, 500
"""A compiled density is compared with the model at its first calls, and then once in this many."""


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
        density, calls, sizes, diverged = CompiledDensity(flat, first), [], [], []
        ticks = iter(progress(self.warmup + self.draws, f"NUTS chain {number}"))

        def note(kernel: pyro.infer.NUTS, *_: Any) -> None:
            calls.append(density.calls)
            sizes.append(kernel.step_size)
            if len(calls) == self.warmup + self.draws:
                diverged.extend(kernel.diagnostics()["divergences"])
            next(ticks)

        kernel = pyro.infer.NUTS(
            potential_fn=lambda point: -density(point["position"]),
            step_size=FIRST_STEP_SIZE,
            target_accept_prob=self.target_accept,
            max_tree_depth=self.max_depth,
        )
        mcmc = pyro.infer.MCMC(
            kernel, self.draws, self.warmup, {"position": first}, hook_fn=note, disable_progbar=True
        )
        with torch.jit.optimized_execution(False):  # Optimising takes longer than it saves.
            mcmc.run()
        positions, chain = mcmc.get_samples()["position"].detach(), Chain()
        for index, position in enumerate(positions):
            chain.store(index, self.draws, flat.values(position))
        chain.stats = {
            "lp": np.array([density(position).item() for position in positions]),
            "n_steps": np.diff(calls)[-self.draws :],
            "step_size": np.array(sizes[-self.draws :]),
            "diverging": np.isin(np.arange(self.draws), diverged),
        }
        return chain


class CompiledDensity:
    """A log-density traced by ``torch.jit``, which spares each call Pyro's handlers.

    A trace is wrong for a model that branches on values or leaves torch. Such a model fails a
    comparison, and is run as it is from then on.
    """

    def __init__(self, flat: FlatTarget, example: Tensor) -> None:
        self.plain, self.calls = flat.log_density, 0
        self.function: Callable[[Tensor], Tensor] = self.plain
        with warnings.catch_warnings(action="ignore"), suppress(RuntimeError, TypeError):
            leaf = example.clone().requires_grad_()
            self.function = torch.jit.trace(self.plain, leaf, check_trace=False)
        for _ in range(FIRST_CHECKS):
            self._compare(flat.displaced_start())

    def __call__(self, position: Tensor) -> Tensor:
        self.calls += 1
        if self.calls % CHECK_PERIOD == 0:
            self._compare(position)
        return self.function(position)

    def _compare(self, position: Tensor) -> None:
        if self.function is self.plain:
            return
        wanted, gradient = value_and_gradient(self.plain, position)
        with suppress(RuntimeError):
            found = value_and_gradient(self.function, position)
            same = np.isclose(found[0], wanted, 1e-5, equal_nan=True)
            if same and found[1].allclose(gradient, 1e-3, 1e-3):
                return
        self.function = self.plain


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
