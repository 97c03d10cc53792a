"""Running an engine's chains through joblib, and gathering their draws."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from tqdm import tqdm

from bgat_pyro.inference.engines.target import Model, Target, unvalidated
from bgat_pyro.inference.isolation import child_seed, isolated
from bgat_pyro.models.protocols import Draws, Params

DEFAULT_BYTES = 2**28
"""Engines that choose their own number of draws keep them within this."""

LIMIT_BYTES = 2**32
"""Draws that would take more than this are refused."""


@dataclass
class Chain:
    """One chain's part of `Draws`, without the leading axis."""

    samples: dict[str, np.ndarray] = field(default_factory=dict)
    stats: dict[str, np.ndarray] = field(default_factory=dict)
    history: dict[str, np.ndarray] = field(default_factory=dict)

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


def run_chains(
    chain: Callable[[Target, int], Chain],
    problem: tuple[Model, Any, Params],
    seed: int,
    chains: int,
    jobs: int | None,
    kind: str,
) -> Draws:
    """Run ``chain(target, number)`` for each chain, with a seed that no worker affects."""
    tasks = [(chain, problem, child_seed(seed, number), number) for number in range(chains)]
    if chains == 1:
        results = [_run_chain(*tasks[0])]
    else:
        # Without max_nbytes=None, large arrays arrive read-only, which torch warns about.
        results = Parallel(jobs, max_nbytes=None)(delayed(_run_chain)(*task) for task in tasks)
    return Draws(
        _stack([result.samples for result in results]),
        kind,
        _stack([result.stats for result in results]),
        _stack([result.history for result in results]),
    )


def _run_chain(
    chain: Callable[[Target, int], Chain],
    problem: tuple[Model, Any, Params],
    seed: int,
    number: int,
) -> Chain:
    with isolated(seed):
        target = Target(*problem)
        with unvalidated():
            return chain(target, number) if target.latent else Chain()


def _stack(parts: Sequence[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    if len(parts) == 1:
        return {name: array[None] for name, array in parts[0].items()}
    return {name: np.stack([part[name] for part in parts]) for name in parts[0]}
