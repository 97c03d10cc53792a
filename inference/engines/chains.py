"""Running an engine's chains through joblib, and gathering their draws."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
import torch
from joblib import Parallel, cpu_count, delayed
from joblib.parallel import get_active_backend
from tqdm import tqdm

from bgat_pyro.inference.engines.target import Target, unvalidated
from bgat_pyro.inference.isolation import child_seed, isolated
from bgat_pyro.models.protocols import Draws, Params

DEFAULT_BYTES = 2**28
"""Engines that choose their own number of draws keep them within this."""

LIMIT_BYTES = 2**32
"""Draws that would take more than this are refused."""

WORKER_SECONDS = 3.0
"""About what a worker process takes to import torch and Pyro."""


class LossTrace(NamedTuple):
    """An optimiser's (runs, steps) values of its `quantity`, and which runs chose to stop."""

    quantity: str
    traces: np.ndarray
    stopped: np.ndarray


@runtime_checkable
class LossTraces(Protocol):
    """An engine that optimises, and can show whether it got to the top."""

    def loss_trace(self, draws: Draws) -> LossTrace:
        """Return the course of the run that gave `draws`."""


@dataclass
class Chain:
    """One chain's part of `Draws`, without the leading axis."""

    samples: dict[str, np.ndarray] = field(default_factory=dict)
    stats: dict[str, np.ndarray] = field(default_factory=dict)
    history: dict[str, np.ndarray] = field(default_factory=dict)
    constants: Params = field(default_factory=dict)

    def store(self, index: int, draws: int, values: Params) -> None:
        """Keep `values` as draw number `index` of `draws`."""
        for name, value in values.items():
            array = value.numpy(force=True)
            if name not in self.samples:
                self.samples[name] = np.empty((draws, *array.shape), array.dtype)
            self.samples[name][index] = array


def affordable_draws(target: Target, chains: int, asked: int | None, usual: int) -> int:
    """Return the draws that a chain keeps: `asked`, or else as many of `usual` as are cheap."""
    values = target.completed({name: site["value"] for name, site in target.latent.items()})
    size = chains * max(1, sum(value.nbytes for value in values.values()))
    draws = asked or int(np.clip(DEFAULT_BYTES // size, 4, usual))
    if draws * size > LIMIT_BYTES:
        raise ValueError(
            f"{chains} × {draws:,} draws would take {draws * size / 2**30:.1f} GiB; the limit is "
            f"{LIMIT_BYTES / 2**30:.0f} GiB. Ask for at most {LIMIT_BYTES // size:,} draws"
        )
    return draws


def progress(steps: int, name: str) -> Iterable[int]:
    """Count to `steps`, with a bar if that takes a while on a terminal."""
    return tqdm(range(steps), name, leave=False, disable=None, delay=2)


def kept_steps(warmup: int, steps: int, draws: int) -> dict[int, int]:
    """Return the number of the draw that each of `draws` evenly spaced steps gives."""
    return {warmup + (index + 1) * steps // draws - 1: index for index in range(draws)}


def workers(jobs: int | None, chains: int, worthwhile: bool) -> int | None:
    """Return joblib's ``n_jobs``: as asked or configured, or else all cores if `worthwhile`."""
    if jobs is None and worthwhile and get_active_backend()[1] is None:
        return min(chains, cpu_count())
    return jobs


def run_chains(
    chain: Callable[[Target, int], Chain],
    problems: Sequence[tuple[Any, ...]],
    seed: int,
    jobs: int | None,
    kind: str,
    gradients: int = 0,
    first: int = 0,
) -> Draws:
    """Run ``chain(Target(*problem), number)`` for each problem, seeded apart from any worker.

    Numbers count from `first`. Unless told otherwise, chains go to other processes if the
    `gradients` that each is likely to take would outlast starting those.
    """
    tasks = [(chain, each, child_seed(seed, n), n) for n, each in enumerate(problems, first)]
    if len(tasks) == 1:
        return gather([_run_chain(*tasks[0])], kind)
    long = jobs is None and gradients * _seconds_per_gradient(problems[0]) > WORKER_SECONDS
    # Without max_nbytes=None, large arrays arrive read-only, which torch warns about.
    parallel = Parallel(workers(jobs, len(tasks), long), max_nbytes=None)
    return gather(parallel(delayed(_run_chain)(*task) for task in tasks), kind)


def gather(chains: Sequence[Chain], kind: str) -> Draws:
    """Join chains. A constant is stored once, as one draw of one chain."""
    constants = {name: v.numpy(force=True)[None, None] for name, v in chains[0].constants.items()}
    return Draws(
        _stack([chain.samples for chain in chains]) | constants,
        kind,
        _stack([chain.stats for chain in chains]),
        _stack([chain.history for chain in chains]),
    )


def last_state(draws: Draws, chain: int = 0) -> Params:
    """Return where to go on from: a chain's last draw, or the mean of a guide's draws."""
    state = {}
    for name, array in draws.samples.items():
        own = array[chain % len(array)]
        averaged = draws.kind == "variational" and (own % 1).any()  # A class has no mean.
        state[name] = torch.tensor(own.mean(0) if averaged else own[-1])
    return state


def _seconds_per_gradient(problem: tuple[Any, ...]) -> float:
    """Return about twice the time that the model takes to run."""
    with isolated(0), unvalidated(), torch.no_grad():
        target = Target(*problem)
        began = time.thread_time()
        target.sites({name: site["value"] for name, site in target.latent.items()})
        return 2 * (time.thread_time() - began)


def _run_chain(
    chain: Callable[[Target, int], Chain], problem: tuple[Any, ...], seed: int, number: int
) -> Chain:
    with isolated(seed):
        target = Target(*problem)
        with unvalidated():
            result = chain(target, number) if target.latent else Chain()
        return replace(result, constants=target.constants)


def _stack(parts: Sequence[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    if len(parts) == 1:
        return {name: array[None] for name, array in parts[0].items()}
    return {name: np.stack([part[name] for part in parts]) for name in parts[0]}
