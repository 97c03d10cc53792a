"""Nearest neighbours against brute force."""

import numpy as np
import torch

from bgat_pyro.inference.isolation import isolated
from bgat_pyro.models.kernels.neighbours import EXACT_UP_TO, nearest_pairs


def surface(size, width=60):
    """Distinct unit vectors near a 16-dimensional surface."""
    normal = np.random.default_rng(0).standard_normal
    points = normal((size, 16)) @ normal((16, width)) + 0.5 * normal((size, width))
    return torch.nn.functional.normalize(torch.as_tensor(points, dtype=torch.float32))


def brute_force(points, rows, count):
    nearest = (points[:rows].double() @ points.double().T).topk(count + 1).indices[:, 1:]
    return {(min(i, j), max(i, j)) for i, row in enumerate(nearest.tolist()) for j in row}


def found(points, count):
    with isolated(0):
        return set(map(tuple, np.sort(nearest_pairs(points, count)).tolist()))


def test_a_small_graph_gets_its_exact_neighbours():
    points = surface(2500)
    assert found(points, 5) == brute_force(points, 2500, 5)


def test_a_large_graph_gets_near_neighbours_for_every_node():
    points = surface(2 * EXACT_UP_TO)
    truth, pairs = brute_force(points, 400, 5), found(points, 5)
    assert len(pairs & truth) >= 0.4 * len(truth) and len(np.unique(list(pairs))) == len(points)


def test_only_positive_products_count_and_ties_do_no_harm():
    assert found(torch.tensor([[1.0, 0], [1, 1], [-1, 0], [0, 0]]), 5) == {(0, 1)}
    assert found(torch.ones(1, 3), 5) == found(torch.zeros(600, 3), 5) == set()
    degrees = np.bincount(np.ravel(list(found(torch.ones(600, 3), 2))))
    assert len(degrees) == 600 and degrees.min() >= 2
