"""Low-dimensional coordinates for nodes, from their features or from the edges alone."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bgat_pyro.models.kernels.patterns import Adjacency
from bgat_pyro.models.kernels.products import aggregate
from bgat_pyro.models.kernels.sparse_features import Features

FEATURE_DIRECTIONS = 128
DIRECTIONS = 64
_ROWS = 8192


def unit_rows(points: Tensor) -> Tensor:
    """Scale rows to length 1, leaving zero rows zero."""
    return points / points.norm(dim=1, keepdim=True).clamp_min(1e-12)


def _eigen(symmetric: Tensor) -> tuple[Tensor, Tensor]:
    """Return eigenvalues, largest first, and eigenvectors.

    In single precision, LAPACK can fail on the near-zero rows of a matrix of low rank.
    """
    values, vectors = torch.linalg.eigh(symmetric.double())
    return values.flip(0).float(), vectors.flip(1).float()


def _axes(gram: Tensor) -> tuple[Tensor, Tensor]:
    energy, axes = _eigen(gram)
    return energy.clamp_min(0), axes


def _orthonormal(points: Tensor) -> Tensor:
    """Orthonormalise columns through their Gram matrix, which is far cheaper than a tall QR."""
    energy, axes = _axes(points.T @ points)
    return points @ (axes * (energy + 1e-6 * energy[0] + 1e-30).rsqrt())


def _centred(points: Tensor) -> Tensor:
    """Subtract the mean row. A zero row means "nothing known", and stays zero."""
    known = points.any(dim=1, keepdim=True).float()
    return torch.addmm(
        points, known, points.sum(0, keepdim=True), alpha=-1 / max(known.sum().item(), 1)
    )


def feature_coordinates(features: Features) -> Tensor:
    """Project features on their leading singular directions, by subspace iteration, and centre."""
    if features.shape[1] <= FEATURE_DIRECTIONS:
        return _centred(features if isinstance(features, Tensor) else features.to_dense())
    basis = torch.randn(features.shape[1], FEATURE_DIRECTIONS, device=features.device)
    for _ in range(4):
        basis = _orthonormal(features.T @ (features @ basis))
    return _centred(features @ basis)


def spectral_coordinates(
    graph: Adjacency, by_edge: np.ndarray | float, count: int
) -> tuple[Tensor, Tensor]:
    """Return the `count` eigenvectors of largest |eigenvalue| of the adjacency, and the values.

    Adding the mean degree to every degree keeps small fringes from taking the leading vectors.
    Negative eigenvalues count too: they mark classes that link to each other, not to themselves.
    """
    mean_degree = len(graph.columns) / graph.size - 1
    weights = graph.normalised(by_edge, loop=max(mean_degree, 1))
    weights[graph.starts[:-1]] = 0
    basis = torch.randn(graph.size, min(count + 8, graph.size), device=graph.device)
    for _ in range(8):
        for _ in range(3):
            basis = aggregate(graph, weights, basis)
        basis = _orthonormal(basis)
    values, rotation = _eigen(basis.T @ aggregate(graph, weights, basis))
    order = values.abs().argsort(descending=True)[:count]
    return basis @ rotation[:, order], values[order]


def principal(*blocks: Tensor) -> tuple[Tensor, Tensor]:
    """Return whitened principal components of the rows' directions, and their relative variances.

    Several `blocks` stand side by side with equal weight. They are joined a few rows at a time.
    """

    def chunks() -> Iterator[Tensor]:
        for rows in zip(*(block.split(_ROWS) for block in blocks), strict=True):
            yield unit_rows(torch.cat([unit_rows(part) for part in rows], dim=1))

    gram: Any = 0.0
    total: Any = 0.0
    count = 0
    for chunk in chunks():
        gram, total = gram + (chunk.T @ chunk).double(), total + chunk.sum(0).double()
        count += int(chunk.any(dim=1).sum())
    mean = total / max(count, 1)
    energy, axes = _axes(gram - torch.outer(total, mean))
    energy = energy[:DIRECTIONS] + 1e-6 * energy[0] + 1e-6
    axes = axes[:, :DIRECTIONS] * (energy / max(count, 1)).rsqrt()
    whitened = [
        ((chunk - mean.float()) @ axes) * chunk.any(dim=1, keepdim=True) for chunk in chunks()
    ]
    return torch.cat(whitened), energy / energy[0]


def emphasis(variances: Tensor, kept: float, steepness: float) -> Tensor:
    """Weight components: about equally for the first `kept`, and less and less after them."""
    knee = variances[min(int(kept), len(variances) - 1)]
    return (variances / (variances + knee)) ** (steepness / 2)
