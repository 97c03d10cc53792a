"""Compiling a default fit's kernels before the fit asks for them."""

import os
import pkgutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from numba import types as numba_types

from bgat_pyro.models.kernels.compiling import DECLARED

# Attention compiles apart for the plain GAT's eight heads. The demo needs those last.
_HEADS = "UniTuple(i8, 1)", "UniTuple(i8, 8)"


def _declared() -> list[tuple[Any, tuple[Any, ...]]]:
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        if module.name.endswith("_kernels"):
            import_module(f"{__package__}.{module.name}")
    wide = [(kernel, types.replace(*_HEADS)) for kernel, types in DECLARED if _HEADS[0] in types]
    # As text, a signature would be cached under another key than a call looks for.
    names = dict(vars(numba_types))
    return [(kernel, eval(f"({types},)", names)) for kernel, types in DECLARED + wide]


def _can_cache() -> bool:
    return all(kernel.stats.cache_path for kernel, _ in _declared())


def warm_kernels() -> None:
    """Compile, or load from the cache, each kernel that is declared with ``ahead``."""
    for kernel, types in _declared():
        kernel.compile(types)


def kernels_are_cached() -> bool:
    """Return whether each declared kernel has been compiled from today's source."""
    return _can_cache() and all(
        any(Path(kernel.stats.cache_path).glob(f"*.{kernel.py_func.__qualname__}-*.nbi"))
        for kernel, _ in _declared()
    )


@contextmanager
def compiling_ahead() -> Iterator[bool]:
    """Fill the cache from a second process while the block runs. Yields whether it is a first run.

    The block never waits: it compiles for itself any kernel that it reaches first.
    """
    first_run = not kernels_are_cached()
    if not (first_run and _can_cache()):
        yield first_run
        return
    # -P and our own path make it import what we did, and nothing from the working folder.
    command = [sys.executable, "-P", "-c", f"import {__name__} as own; own.warm_kernels()"]
    settings = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, env=settings, stdin=quiet, stdout=quiet, stderr=quiet) as other:
        try:
            yield True
        except BaseException:
            other.kill()
            raise
