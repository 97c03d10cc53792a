"""Each node's nearest neighbours, without comparing all pairs."""

import numpy as np
import torch
from torch import Tensor

from bgat_pyro.graph import key_pairs, pair_keys

_LEAF = 1024
_TREES = 2


def nearest_pairs(points: Tensor, count: int, known: np.ndarray) -> np.ndarray:
    """Pair each node with its `count` nearest by inner product, leaving out `known` edges.

    A tree halves the nodes along the line between two of them until a part is small enough to
    search exhaustively, so the cost is O(N log N). Each of two trees proposes neighbours.
    """
    found = []
    parts = [torch.arange(len(points), device=points.device)] * _TREES
    while parts:
        rows = parts.pop()
        block = points.index_select(0, rows)
        if len(rows) > _LEAF:
            first, second = block[torch.randint(len(rows), (2,), device=points.device)]
            parts += rows[(block @ (first - second)).argsort(stable=True)].chunk(2)
            continue
        likeness, nearest = (block @ block.T).fill_diagonal_(-1.0).topk(min(count, len(rows) - 1))
        pairs = torch.stack([rows[:, None].expand_as(nearest), rows[nearest]], dim=-1)
        found.append(pairs[likeness > 0].cpu().numpy())
    near, seen = (pair_keys(pairs, len(points)) for pairs in (np.concatenate(found), known))
    return key_pairs(np.setdiff1d(near, seen, assume_unique=True), len(points))
