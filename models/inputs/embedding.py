"""Linear maps to a few dimensions, each of which keeps what it learnt."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from bgat_pyro.models.kernels.sparse_features import Features
from bgat_pyro.models.kernels.subspace import eigen, leading_subspace

FEATURE_DIRECTIONS = 128
DIRECTIONS = 64
_ROUNDS = 4
_ROWS = 8192


def unit_rows(points: Tensor) -> Tensor:
    """Scale rows to length 1, leaving zero rows zero."""
    return points / points.norm(dim=-1, keepdim=True).clamp_min(1e-12)


@dataclass(frozen=True, eq=False)
class Reduction:
    """Projects features on their leading singular directions, if there are many, and centres them.

    A zero row means "nothing known", and stays zero.
    """

    basis: Tensor | None
    mean: Tensor

    @classmethod
    def learn(cls, features: Features) -> tuple[Reduction, Tensor]:
        """Return the reduction of `features`, and what it gives for them."""
        basis = None
        if features.shape[1] > FEATURE_DIRECTIONS:
            start = torch.randn(features.shape[1], FEATURE_DIRECTIONS)
            basis = leading_subspace(lambda axes: features.T @ (features @ axes), start, _ROUNDS)
        points = _projected(features, basis)
        reduction = cls(basis, points.sum(0) / points.any(dim=1).sum().clamp_min(1))
        return reduction, reduction._centred(points)

    def __call__(self, features: Features) -> Tensor:
        return self._centred(_projected(features, self.basis))

    def _centred(self, points: Tensor) -> Tensor:
        return torch.addr(points, points.any(dim=1).float(), self.mean, alpha=-1)


def _projected(features: Features, basis: Tensor | None) -> Tensor:
    if basis is not None:
        return features @ basis
    return features if isinstance(features, Tensor) else features.to_dense()


@dataclass(frozen=True, eq=False)
class Principal:
    """Whitened principal components of rows' directions, with their relative `variances`.

    Several blocks stand side by side with equal weight. They are joined a few rows at a time.
    """

    mean: Tensor
    axes: Tensor
    variances: Tensor

    @classmethod
    def learn(cls, blocks: Sequence[Tensor]) -> Principal:
        """Find the components, on a large graph from evenly spaced rows."""
        step = 1 + len(blocks[0]) // (2 * _ROWS)
        gram: Any = 0.0
        total: Any = 0.0
        count = 0
        for chunk in _directions([block[::step] for block in blocks]):
            gram, total = gram + (chunk.T @ chunk).double(), total + chunk.sum(0).double()
            count += int(chunk.any(dim=1).sum())
        mean = total / max(count, 1)
        energy, axes = eigen(gram - torch.outer(total, mean))
        energy = energy[:DIRECTIONS] + 1e-6 * energy[0] + 1e-6
        axes = axes[:, :DIRECTIONS] * (energy / max(count, 1)).rsqrt()
        return cls(mean.float(), axes, energy / energy[0])

    def __call__(self, blocks: Sequence[Tensor]) -> Tensor:
        centre = self.mean @ self.axes
        chunks = (
            (chunk @ self.axes).addr_(chunk.sum(1).ne(0).float(), centre, alpha=-1)
            for chunk in _directions(blocks)
        )
        return torch.cat(list(chunks))


def _directions(blocks: Sequence[Tensor]) -> Iterator[Tensor]:
    for rows in zip(*(block.split(_ROWS) for block in blocks), strict=True):
        parts = [unit_rows(part) for part in rows]
        yield parts[0] if len(parts) == 1 else unit_rows(torch.cat(parts, dim=1))


def emphasis(variances: Tensor, kept: float, steepness: float) -> Tensor:
    """Weight components: about equally for the first `kept`, and less and less after them."""
    knee = variances[min(int(kept), len(variances) - 1)]
    return (variances / (variances + knee)) ** (steepness / 2)


def broad(variances: Tensor, classes: int) -> Tensor:
    """Return the `emphasis` that keeps two components for each class."""
    return emphasis(variances, 2 * classes, 3)
