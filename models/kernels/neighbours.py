"""Each node's nearest neighbours, without comparing all pairs of a large graph."""

import numpy as np
import torch
from torch import Tensor

from bgat_pyro.models.budget import affordable
from bgat_pyro.models.kernels.threads import in_threads

EXACT_UP_TO = 4096
_STRIP = 256


def nearest_pairs(points: Tensor, count: int) -> np.ndarray:
    """Pair each node with its `count` nearest others by inner product, if that is positive.

    Past `EXACT_UP_TO` nodes, they are sought within the cells of a random projection tree.
    """
    largest, generator = affordable(len(points) // 2, _STRIP, EXACT_UP_TO), np.random.default_rng(0)

    def halves(cell: Tensor, at: np.ndarray) -> tuple[Tensor, ...]:
        first, second = points[cell[(at * len(cell)).astype(int)]]
        order = np.argpartition((points[cell] @ (first - second)).numpy(), len(cell) // 2)
        return cell[order].chunk(2)

    def within(cell: Tensor) -> np.ndarray:
        members, found = points[cell], []
        for at in range(0, len(cell), _STRIP):
            products = members[at : at + _STRIP] @ members.T
            products.diagonal(at).zero_()
            best, places = products.topk(min(count, len(cell)))
            ends = cell[at : at + _STRIP, None].expand_as(places), cell[places]
            found.append(torch.stack(ends, -1).int().numpy()[best.numpy() > 0])
        return np.vstack(found)

    cells = [torch.arange(len(points))]
    while len(cells[0]) > largest:
        split = in_threads(halves, cells, generator.random((len(cells), 2)))
        cells = [half for both in split for half in both]
    return np.vstack(in_threads(within, cells))
