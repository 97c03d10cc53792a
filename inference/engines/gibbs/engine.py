"""Chains of a sampler that the model itself offers."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import torch
from joblib import Parallel, delayed
from pyro.ops.stats import split_gelman_rubin
from scipy.special import ndtri
from scipy.stats import rankdata
from threadpoolctl import threadpool_limits

from bgat_pyro.inference.engines.alignment import PROBED_PAIRS, probed_pairs
from bgat_pyro.inference.engines.chains import (
    Chain,
    affordable_draws,
    gather,
    kept_steps,
    progress,
    workers,
)
from bgat_pyro.inference.engines.draws import count, over_draws, shape, varying
from bgat_pyro.inference.engines.gibbs.sweepers import sweeper_for
from bgat_pyro.inference.engines.langevin import Langevin
from bgat_pyro.inference.engines.nuts import NUTS
from bgat_pyro.inference.engines.target import Target
from bgat_pyro.inference.isolation import child_seed, isolated
from bgat_pyro.models.joint import JointModel
from bgat_pyro.models.priors.abilities import Sweeper
from bgat_pyro.models.priors.pairs import SMALL_NODES
from bgat_pyro.models.priors.redraw import pair_probabilities
from bgat_pyro.models.protocols import Draws, Engine, Params
from bgat_pyro.models.settings import check_count, describe

USUAL_DRAWS = 250

USUAL_SWEEPS, USUAL_WORK = (100, 500), 4_000_000
"""Within these bounds, a chain's first sweeps cost as much as drawing this many values."""

MOST_DOUBLINGS, MIXED_R_HAT = 4, 1.018

LEAST_JUDGED = 100
"""With fewer draws a chain, R-hat's own noise would keep it above that."""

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
        Sweeps of each chain from which draws are taken. By default 500 for a small model, falling
        to 100 for one of 36,000 values or more. On a graph of up to 300 nodes they are then
        doubled, up to four times, until R-hat is below 1.02. The history holds ``sweeps``.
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
        usual = int(np.clip(USUAL_WORK // (size + OVERHEAD), *USUAL_SWEEPS))
        sweeps = self.sweeps or max(self.draws or 1, usual)
        warmup, draws = sweeps // 2 if self.warmup is None else self.warmup, min(draws, sweeps)
        seeds = (child_seed(seed, number) for number in range(self.chains))
        jobs = workers(self.jobs, self.chains, worthwhile=size > OVERHEAD)
        parallel = Parallel(jobs, prefer="threads", max_nbytes=None)
        may_lengthen = self.sweeps is None and data.num_nodes <= SMALL_NODES
        # BLAS's sums depend on its number of threads, and the cores go to the chains.
        with threadpool_limits(1, "blas"):
            kept = kept_steps(warmup, sweeps, draws)
            runs = parallel(delayed(_begin)(make, start, kept, each) for each in seeds)
            for doubling in range(MOST_DOUBLINGS + 1):
                result = gather([_completed(chain, target, seed) for _, chain in runs], "mcmc")
                if not may_lengthen or doubling == MOST_DOUBLINGS or _have_mixed(model, result):
                    break
                runs = parallel(delayed(_double)(*run, sweeps << doubling, draws) for run in runs)
        return replace(result, history={"sweeps": np.full(self.chains, sweeps << doubling)})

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


def _begin(make: Any, start: Params, kept: dict[int, int], seed: int) -> tuple[Sweeper, Chain]:
    sweeper = make(start, np.random.default_rng(seed))
    sweeper.displace()
    return _advance(sweeper, Chain(), kept)


def _double(sweeper: Sweeper, chain: Chain, sweeps: int, draws: int) -> tuple[Sweeper, Chain]:
    """Run as many `sweeps` again, whose draws take the place of every second earlier one."""
    half, kept = draws // 2, kept_steps(0, sweeps, draws - draws // 2)
    thinned = Chain({name: np.resize(v[1::2], v.shape) for name, v in chain.samples.items()})
    return _advance(sweeper, thinned, {step: half + index for step, index in kept.items()})


def _advance(sweeper: Sweeper, chain: Chain, kept: dict[int, int]) -> tuple[Sweeper, Chain]:
    for step in progress(max(kept) + 1, "Gibbs"):
        sweeper.sweep()
        if step in kept:
            values = {name: torch.as_tensor(value) for name, value in sweeper.values().items()}
            chain.store(kept[step], kept[max(kept)] + 1, values)
    return sweeper, chain


def _completed(chain: Chain, target: Target, seed: int) -> Chain:
    """Return a copy of the chain with the model's deterministic sites."""
    whole = Chain(dict(chain.samples), constants=target.constants)
    if target.derived:
        draws = len(next(iter(chain.samples.values())))
        with isolated(seed):
            for index in range(draws):
                values = {name: torch.tensor(array[index]) for name, array in chain.samples.items()}
                whole.store(index, draws, target.completed(values))
    return whole


def _have_mixed(model: JointModel, draws: Draws) -> bool:
    """Judge by rank-normalised split R-hat, of quantities that no numbering affects.

    ArviZ has the same figure, but takes seconds to import and to go through them one by one.
    """
    if shape(draws)[1] < LEAST_JUDGED:
        return True
    pairs = probed_pairs(model.graph, PROBED_PAIRS)
    chances = over_draws(draws, lambda params: pair_probabilities(model.prior, params, pairs))
    sites = [site.reshape(*shape(draws), -1) for site in varying(draws).values()]
    values = np.dstack([chances, *(s.max(2) for s in sites), *((s**2).mean(2) for s in sites)])
    values = np.dstack([values, abs(values - np.median(values, (0, 1)))])
    values = values[..., np.ptp(values, (0, 1)) > 0]
    ranks = rankdata(values.reshape(count(draws), -1), axis=0).reshape(values.shape)
    r_hats = split_gelman_rubin(torch.from_numpy(ndtri(ranks / (count(draws) + 1))))
    return not (r_hats > MIXED_R_HAT).any()
