"""Each node's nearest neighbours, without comparing all pairs of a large graph."""

import numpy as np
import torch
from torch import Tensor

from bgat_pyro.graph import key_pairs, pair_keys

EXACT_UP_TO = 4096
_STRIP = 512


def nearest_pairs(points: Tensor, count: int, known: np.ndarray) -> np.ndarray:
    """Pair each node with its `count` nearest by inner product, leaving out `known` edges.

    Only positive products count. Past `EXACT_UP_TO` nodes, each is compared with that many others.
    """
    size, found = len(points), []
    for group in torch.randperm(size).tensor_split(-(-size // EXACT_UP_TO)):
        others = points[group]
        for at in range(0, len(group), _STRIP):
            products = others[at : at + _STRIP] @ others.T
            products.diagonal(at).zero_()
            best, places = products.topk(min(count, len(group)))
            ends = group[at : at + _STRIP, None].expand_as(places), group[places]
            found.append(torch.stack(ends, -1)[best > 0].numpy())
    near, seen = pair_keys(np.vstack(found), size), pair_keys(known, size)
    return key_pairs(np.setdiff1d(near, seen, assume_unique=True), size)
