"""Running Pyro and torch without touching, or being touched by, global state."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import numpy as np
import pyro
import scipy.linalg  # noqa: F401  SciPy's own BLAS must be loaded before `_blas` looks for it.
import torch
from threadpoolctl import ThreadpoolController


class _Process:
    """What the threads of one process share."""

    def __init__(self) -> None:
        self.renew_locks()
        self.blocks, self.users_dtype = 0, torch.float32

    def renew_locks(self) -> None:
        # Pyro's handler stack and torch's generator belong to the process, so threads take turns.
        self.turn, self._counting = threading.RLock(), threading.Lock()

    def enter_single_precision(self) -> None:
        """Count the open blocks, since one thread must not restore the dtype under another."""
        with self._counting:
            self.blocks += 1
            if self.blocks == 1:
                self.users_dtype = torch.get_default_dtype()
                torch.set_default_dtype(torch.float32)

    def leave_single_precision(self) -> None:
        with self._counting:
            self.blocks -= 1
            if self.blocks == 0:
                torch.set_default_dtype(self.users_dtype)


_process = _Process()
# A forked child would wait for ever for a lock that another of its parent's threads held.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_process.renew_locks)


def child_seed(seed: int, *path: int) -> int:
    """Return the seed of the independent stream at `path` below `seed`."""
    return int(np.random.SeedSequence(seed, spawn_key=path).generate_state(1)[0])


@contextmanager
def usual_torch() -> Iterator[None]:
    """Give a block, or a decorated function, torch's defaults, and restore the user's after it.

    New tensors are float32, on the CPU and have gradients, whatever default dtype, default device,
    ``no_grad``, ``inference_mode`` or ``autocast`` surrounds it. It holds no lock, so it may wait
    for other threads. Each of those needs its own `usual_torch` or `isolated`.
    """
    with ExitStack() as undo:
        _restore_defaults(undo)
        yield


@contextmanager
def isolated(seed: int) -> Iterator[None]:
    """Give a block `usual_torch`, its own torch seed and an empty parameter store.

    Torch and BLAS run on one thread inside, because their sums depend on the thread count. The
    parallel work is in our own kernels, whose results do not. Do not wait for other threads
    (a joblib call, say) inside the block: they would need the same lock.
    """
    with _process.turn, ExitStack() as undo, pyro.get_param_store().scope():
        _restore_defaults(undo)
        _keep_to_one_thread(undo)
        # With local parameters, a guide would hide them from the store, and so from Pyro's SVI.
        if pyro.settings.get("module_local_params"):
            undo.enter_context(pyro.settings.context(module_local_params=False))
        gpus = torch.cuda.default_generators if torch.cuda.is_initialized() else ()
        for generator in (torch.default_generator, *gpus):
            undo.callback(generator.set_state, generator.get_state())
            generator.manual_seed(seed)
        yield


def _restore_defaults(undo: ExitStack) -> None:
    _process.enter_single_precision()
    undo.callback(_process.leave_single_precision)
    if torch.is_inference_mode_enabled():
        undo.enter_context(torch.inference_mode(False))
    undo.enter_context(torch.enable_grad())
    for device in ("cpu", "cuda"):
        if torch.is_autocast_enabled(device):
            undo.callback(torch.set_autocast_enabled, device, True)
            torch.set_autocast_enabled(device, False)
    # A device context slows every torch call, so it is entered only to cancel another.
    if not torch.empty(0).is_cpu:
        undo.enter_context(torch.device("cpu"))


@cache
def _blas() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


def _keep_to_one_thread(undo: ExitStack) -> None:
    for library in (torch, *_blas()):
        if (threads := library.get_num_threads()) != 1:
            undo.callback(library.set_num_threads, threads)
            library.set_num_threads(1)
