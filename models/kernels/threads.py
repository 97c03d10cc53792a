"""Spreading independent work over threads, where it is large enough to pay."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar

import joblib
import numpy as np
import torch

Result = TypeVar("Result")
_NAME = "bgat-pyro"
GRAIN = 2**20
"""The fewest values worth a thread: they take about 0.2 ms, several times as long as waking it."""


def thread_count() -> int:
    """Return the cores that we may use, less where NUMBA_NUM_THREADS or OMP_NUM_THREADS says so."""
    asked = os.environ.get("NUMBA_NUM_THREADS") or os.environ.get("OMP_NUM_THREADS", "")
    outermost, cores = asked.partition(",")[0].strip(), joblib.cpu_count()
    return min(int(outermost) or cores, cores) if outermost.isdecimal() else cores


@cache
def _pool() -> tuple[ThreadPoolExecutor, int]:
    count = thread_count()
    return ThreadPoolExecutor(count, _NAME), count


# A forked child inherits the pool, but none of its threads.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def _free_threads() -> int:
    """A task that waited for its own pool could wait for ever."""
    return 1 if threading.current_thread().name.startswith(f"{_NAME}_") else _pool()[1]


def in_threads(function: Callable[..., Result], *items: Iterable[Any]) -> list[Result]:
    """Return ``list(map(function, *items))``. Call it inside `isolated`.

    `function` must need no gradient, draw from no shared generator and take no lock.
    """
    columns = [list(each) for each in items]
    if len(columns[0]) < 2 or _free_threads() == 1:
        return list(map(function, *columns))
    threads = torch.get_num_threads()

    def like_the_caller(*arguments: Any) -> Result:
        # MKL keeps a count for each thread, and its sums depend on it.
        torch.set_num_threads(threads)
        return function(*arguments)

    return list(_pool()[0].map(like_the_caller, *columns))


def spread(kernel: Callable[..., None], rows: int | np.ndarray, cost: int, *arguments: Any) -> None:
    """Call ``kernel(first, last, *arguments)`` on ranges that together cover all rows once.

    The kernel must write only its own rows. The result is then the same on any number of threads.

    Parameters
    ----------
    rows
        The number of rows, or their CSR starts, by which each range gets as many arcs.
    cost
        How many values the kernel handles for each row, or for each arc.
    """
    size, items = (len(rows) - 1, int(rows[-1])) if isinstance(rows, np.ndarray) else (rows, rows)
    parts = items * cost // GRAIN
    if parts < 2 or _free_threads() == 1:
        kernel(0, size, *arguments)
        return
    pool, threads = _pool()
    parts = min(parts, threads)
    cuts = np.arange(1, parts) * items // parts
    if isinstance(rows, np.ndarray):
        cuts = rows.searchsorted(cuts)
    own, *others = pairwise([0, *cuts.tolist(), size])
    running = [pool.submit(kernel, *bounds, *arguments) for bounds in others]
    kernel(*own, *arguments)
    for part in running:
        part.result()
