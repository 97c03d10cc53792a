"""Running Pyro and torch without touching, or being touched by, global state."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
import pyro
import torch
from threadpoolctl import ThreadpoolController

# Pyro's handler stack and torch's generator belong to the process, so threads take turns.
_turn = threading.RLock()


def child_seed(seed: int, *path: int) -> int:
    """Return the seed of the independent stream at `path` below `seed`."""
    return int(np.random.SeedSequence(seed, spawn_key=path).generate_state(1)[0])


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def isolated(seed: int) -> Iterator[None]:
    """Give a block its own torch seed and an empty parameter store, and restore both after it.

    Torch and BLAS run on one thread inside, because their sums depend on the thread count. The
    parallel work is in our own kernels, whose results do not. Do not wait for other threads
    (a joblib call, say) inside the block: they would need the same lock.
    """
    gpus = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else []
    with _turn, torch.random.fork_rng(gpus), pyro.get_param_store().scope():
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            torch.cuda.default_generators[gpu].manual_seed(seed)
        try:
            with _blas().limit(limits=1), torch.enable_grad():
                yield
        finally:
            torch.set_num_threads(threads)
