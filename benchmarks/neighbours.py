"""The recall of `nearest_pairs`, and its time as a share of an exhaustive search in torch."""

import time

import numpy as np
import pandas as pd
import torch
from common import show

from bgat_pyro.graph import pair_keys
from bgat_pyro.inference.isolation import isolated
from bgat_pyro.models.kernels.neighbours import EXACT_UP_TO, nearest_pairs

COUNT, WIDTH, QUERIES = 5, 64, 200
NO_EDGES = np.empty((0, 2), int)


def surface(size: int, dimensions: int) -> torch.Tensor:
    """Unit vectors near a surface of `dimensions`. With `WIDTH` of them, they are pure noise."""
    basis = torch.linalg.qr(torch.randn(WIDTH, dimensions)).Q.T * (WIDTH / dimensions) ** 0.5
    points = torch.randn(size, dimensions) @ basis + 0.15 * torch.randn(size, WIDTH)
    return torch.nn.functional.normalize(points)


def measure(points: torch.Tensor) -> dict[str, float]:
    """The exhaustive search is run for the first `QUERIES` points, and its time scaled up."""
    size, began = len(points), time.process_time()
    nearest = [(part @ points.T).topk(COUNT + 1).indices for part in points[:QUERIES].split(50)]
    exhaustive, began = (time.process_time() - began) * size / QUERIES, time.process_time()
    found = pair_keys(nearest_pairs(points, COUNT, NO_EDGES), size)
    seconds = time.process_time() - began
    pairs = np.column_stack([np.arange(QUERIES).repeat(COUNT + 1), torch.cat(nearest).ravel()])
    recall = np.isin(pair_keys(pairs, size), found).mean()
    return {"Recall": recall, "Seconds": seconds, "Share of exhaustive": seconds / exhaustive}


if __name__ == "__main__":
    cases = [(EXACT_UP_TO, 16), (10**5, 8), (10**5, 16), (10**5, WIDTH), (10**6, 16)]
    with isolated(0):
        nearest_pairs(surface(EXACT_UP_TO + 1, 8), COUNT, NO_EDGES)
        rows = {f"{n:,} points, {d} dimensions": measure(surface(n, d)) for n, d in cases}
    show(pd.DataFrame(rows).T, 3)
