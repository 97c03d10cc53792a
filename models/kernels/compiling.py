"""How every Numba kernel is compiled and cached."""

import hashlib
import inspect
import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba

# No kernel uses Numba's own threads: they abort in a forked process, overwrite torch's thread
# count, and take several times as long to compile. `threads.spread` runs row ranges instead.
_OPTIONS = {"nogil": True, "fastmath": True, "error_model": "numpy", "no_cfunc_wrapper": True}

DECLARED: list[tuple[Any, str]] = []
"""Each imported kernel that names its arguments' types, beside them."""


def kernel(
    function: Callable[..., Any] | None = None,
    *,
    ahead: str | None = None,
    allocates: bool = True,
    fastmath: bool = True,
) -> Any:
    """Compile a function on its first call, and cache it if any folder can be written.

    Parameters
    ----------
    ahead
        The types with which a default fit calls it, such as ``"f4[:, ::1], i8"``, for
        `warm_kernels`. Other types still compile on their first call.
    allocates
        False for a kernel that neither makes nor returns an array. It then counts no references,
        and compiles sooner.
    fastmath
        False for a kernel that must keep infinities, or the order of its sums.
    """
    if function is None:
        return partial(kernel, ahead=ahead, allocates=allocates, fastmath=fastmath)
    options = _OPTIONS | {"fastmath": fastmath, "_nrt": allocates}
    # Numba names the cache after the function, and notices a change only in that function's file.
    function.__qualname__ += f"_{_digest(Path(inspect.getfile(function)).parent)}"
    try:
        compiled = numba.njit(cache=True, **options)(function)
        _discard_truncated(Path(compiled.stats.cache_path))
    except RuntimeError:  # A read-only install, run by a user without a home folder.
        compiled = numba.njit(**options)(function)
    if ahead is not None:
        DECLARED.append((compiled, ahead))
    return compiled


@cache
def _digest(folder: Path) -> str:
    """Identify the source that a kernel in `folder` can compile in: its neighbours' and ours."""
    paths = sorted({*folder.glob("*.py"), *Path(__file__).parent.glob("*.py")})
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:12]


@cache
def _discard_truncated(folder: Path) -> None:
    """Remove the cache files that a crash cut short. A whole one ends as every pickle does."""
    for path in folder.glob("*.nb[ic]"):
        with suppress(OSError):  # Another process may be doing the same.
            if not path.read_bytes().endswith(pickle.STOP):
                path.unlink()
