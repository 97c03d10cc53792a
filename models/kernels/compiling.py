"""How every Numba kernel is compiled and cached."""

from collections.abc import Callable
from functools import partial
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
    try:
        compiled = numba.njit(cache=True, **options)(function)
    except RuntimeError:  # A read-only install, run by a user without a home folder.
        compiled = numba.njit(**options)(function)
    if ahead is not None:
        DECLARED.append((compiled, ahead))
    return compiled
