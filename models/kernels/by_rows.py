"""Working through tall tables a few rows at a time, while the cache still holds them."""

from collections.abc import Callable

import torch
from torch import Tensor

from bgat_pyro.models.kernels.fused import room
from bgat_pyro.models.kernels.threads import in_threads

ROWS = 4096


def by_rows(function: Callable[..., Tensor], *tables: Tensor) -> Tensor:
    """Return ``function(*tables)``, whose rows must each depend on the same row of `tables` alone.

    The chunks are the same on any number of threads, and so is the result. See `in_threads`.
    """
    first = function(*(table[:ROWS] for table in tables))
    if len(first) == len(tables[0]):
        return first
    out = room(len(tables[0]), *first.shape[1:])
    out[:ROWS] = first

    def fill(rows: slice) -> None:
        with torch.no_grad():
            out[rows] = function(*(table[rows] for table in tables))

    in_threads(fill, [slice(at, at + ROWS) for at in range(ROWS, len(out), ROWS)])
    return out
