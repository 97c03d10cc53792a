"""Chains of a sampler that the model itself offers."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from bgat_pyro.inference.engines.chains import (
    Chain,
    affordable_draws,
    gather,
    kept_steps,
    progress,
    workers,
)
from bgat_pyro.inference.engines.gibbs.sweepers import sweeper_for
from bgat_pyro.inference.engines.langevin import Langevin
from bgat_pyro.inference.engines.nuts import NUTS
from bgat_pyro.inference.engines.target import Target
from bgat_pyro.inference.isolation import child_seed, isolated
from bgat_pyro.models.priors.pairs import SMALL_NODES
from bgat_pyro.models.protocols import Draws, Engine, Params
from bgat_pyro.models.settings import check_count, describe

USUAL_DRAWS = 250

LEAST_SWEEPS, USUAL_WORK = 100, 4_000_000
"""By default a chain's sweeps cost as much as drawing this many values, about a second."""

OVERHEAD = 4000
"""A sweep's Python costs as much as this many values. Threads wait for each other during it."""


@dataclass(frozen=True, repr=False)
class Gibbs:
    """Exact MCMC at any size, for priors that offer sweeps of their own, as the block models do.

    A model that no sweeps describe goes to `NUTS`, or past 300 nodes to `Langevin`, with the
    settings that were given. ``Posterior.engine`` is the one that ran.

    Parameters
    ----------
    sweeps
        Sweeps of each chain from which draws are taken. By default nearly 1,000 for a small model,
        falling to 100 for one of 36,000 values or more.
    warmup
        Sweeps before them. By default half as many.
    draws
        Evenly spaced sweeps that each chain keeps. By default 250, or as many as fit in 256 MiB.
    chains
        Independent chains, each from its own random displacement of the start.
    jobs
        joblib's ``n_jobs`` for the chains, which share memory as threads. By default, that of
        ``joblib.parallel_config``, or else all cores.
    """

    sweeps: int | None = None
    warmup: int | None = None
    draws: int | None = None
    chains: int = 4
    jobs: int | None = None

    # Only the start is checked against the likelihood, for which an estimate will do.
    stochastic: ClassVar[bool] = True
    __repr__ = describe

    def __post_init__(self) -> None:
        check_count("chains", self.chains)
        for name in ("sweeps", "warmup", "draws"):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), least=0 if name == "warmup" else 1)
        if self.draws and self.sweeps and self.draws > self.sweeps:
            raise ValueError(f"draws ({self.draws:,}) must not exceed sweeps ({self.sweeps:,})")

    def run(self, model: Any, data: Any, start: Params, seed: int) -> Draws:
        """Sample the posterior of ``model(data)``, by the chains of `sweeper_for`."""
        if (make := sweeper_for(model)) is None:
            exact = getattr(data, "num_nodes", 0) <= SMALL_NODES
            return self._general(exact).run(model, data, start, seed)
        with isolated(seed):
            target = Target(model, data, start, classes=True)
            start = {name: site["value"].cpu() for name, site in target.latent.items()}
            draws = affordable_draws(target, self.chains, self.draws, USUAL_DRAWS)
        size = max(1, sum(value.numel() for value in start.values()))
        sweeps = self.sweeps or max(self.draws or 1, LEAST_SWEEPS, USUAL_WORK // (size + OVERHEAD))
        warmup = sweeps // 2 if self.warmup is None else self.warmup
        kept = kept_steps(warmup, sweeps, min(draws, sweeps))
        tasks = (
            delayed(_chain)(make, start, kept, child_seed(seed, number), number)
            for number in range(self.chains)
        )
        jobs = workers(self.jobs, self.chains, worthwhile=size > OVERHEAD)
        # BLAS's sums depend on its number of threads, and the cores go to the chains.
        with threadpool_limits(1, "blas"):
            chains = Parallel(jobs, prefer="threads", max_nbytes=None)(tasks)
        return gather([_completed(chain, target, seed) for chain in chains], "mcmc")

    def behind(self, draws: Draws) -> Engine:
        """Return the engine that gave `draws`. The general ones record the density of each."""
        return self._general("diverging" in draws.stats) if "lp" in draws.stats else self

    def _general(self, exact: bool) -> Engine:
        given = {"warmup": self.warmup, "draws": self.draws, "chains": self.chains}
        if exact:
            given["draws"] = self.draws or (self.sweeps and min(self.sweeps, NUTS.draws))
        else:
            given["steps"] = self.sweeps or max(self.draws or 0, Langevin.steps)
        settings: Any = {name: value for name, value in given.items() if value}
        return (NUTS if exact else Langevin)(**settings, jobs=self.jobs)


def _chain(make: Any, start: Params, kept: dict[int, int], seed: int, number: int) -> Chain:
    sweeper, chain = make(start, np.random.default_rng(seed)), Chain()
    sweeper.displace()
    for step in progress(max(kept) + 1, f"Gibbs chain {number}"):
        sweeper.sweep()
        if step in kept:
            values = {name: torch.as_tensor(value) for name, value in sweeper.values().items()}
            chain.store(kept[step], len(kept), values)
    return chain


def _completed(chain: Chain, target: Target, seed: int) -> Chain:
    """Return the chain with the model's deterministic sites."""
    chain.constants = target.constants
    if target.derived:
        latent, draws = dict(chain.samples), len(next(iter(chain.samples.values())))
        with isolated(seed):
            for index in range(draws):
                values = {name: torch.tensor(array[index]) for name, array in latent.items()}
                chain.store(index, draws, target.completed(values))
    return chain
