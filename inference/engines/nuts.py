"""Pyro's No-U-Turn sampler, one chain to a joblib task."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pyro.infer
from torch import Tensor

from bgat_pyro.inference.engines.chains import Chain, affordable_draws, progress, run_chains
from bgat_pyro.inference.engines.target import FlatTarget, Model, Target
from bgat_pyro.models.protocols import Draws, Params
from bgat_pyro.models.settings import check_count, check_positive, describe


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
        joblib's ``n_jobs`` for the chains. By default, that of ``joblib.parallel_config``.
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
        return run_chains(self._chain, (model, data, start), seed, self.chains, self.jobs, "mcmc")

    def _chain(self, target: Target, number: int) -> Chain:
        affordable_draws(target, self.chains, self.draws, self.draws)
        flat, gradients = FlatTarget(target), 0

        def potential(state: Params) -> Tensor:
            nonlocal gradients
            gradients += 1
            return -flat.log_density(state["all"])

        kernel = pyro.infer.NUTS(
            potential_fn=potential,
            step_size=0.1,
            target_accept_prob=self.target_accept,
            max_tree_depth=self.max_depth,
        )
        state = kernel.initial_params = {"all": flat.displaced_start()}
        kernel.setup(self.warmup)
        chain = Chain(stats={"lp": np.empty(self.draws), "n_steps": np.empty(self.draws, np.int64)})
        for step in progress(self.warmup + self.draws, f"NUTS chain {number}"):
            gradients = 0
            state = kernel.sample(state)
            if (index := step - self.warmup) >= 0:
                chain.stats["n_steps"][index] = gradients
                chain.stats["lp"][index] = flat.log_density(state["all"].detach()).item()
                chain.store(index, self.draws, flat.values(state["all"]))
        divergences = kernel.diagnostics()["divergences"]
        chain.stats["diverging"] = np.isin(np.arange(self.draws), divergences)
        chain.stats["step_size"] = np.full(self.draws, kernel.step_size)
        return chain
