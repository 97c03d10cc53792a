"""Linear maps to a few dimensions, each of which keeps what it learnt."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from bgat_pyro.models.budget import affordable, thinned
from bgat_pyro.models.kernels.by_rows import by_rows
from bgat_pyro.models.kernels.sparse_features import Features
from bgat_pyro.models.kernels.subspace import eigen, leading_subspace

FEATURE_DIRECTIONS = 128
_FEWEST_DIRECTIONS, _DIRECTIONS_PER_CLASS = 32, 3
DIRECTIONS = 64
_ROUNDS = 4
_MEASURED_ROWS = 16_384


def unit_rows(points: Tensor) -> Tensor:
    """Scale rows to length 1, leaving zero rows zero."""
    return points / points.norm(dim=-1, keepdim=True).clamp_min(1e-12)


def feature_width(nodes: int, classes: int) -> int:
    """Return how many directions of the features a graph of this size keeps."""
    least = max(_FEWEST_DIRECTIONS, _DIRECTIONS_PER_CLASS * classes)
    return 8 * affordable(8 * nodes, least // 8, FEATURE_DIRECTIONS // 8)


@dataclass(frozen=True, eq=False)
class Reduction:
    """Projects features on their leading singular directions, if there are many, and centres them.

    A zero row means "nothing known", and stays zero.
    """

    basis: Tensor | None
    mean: Tensor

    @classmethod
    def learn(cls, features: Features, width: int = FEATURE_DIRECTIONS) -> tuple[Reduction, Tensor]:
        """Return the reduction of `features` to at most `width` columns, and those columns."""
        basis = None
        if features.shape[1] > FEATURE_DIRECTIONS:
            start = torch.randn(features.shape[1], FEATURE_DIRECTIONS)
            basis = leading_subspace(lambda axes: features.T @ (features @ axes), start, _ROUNDS)
        points = _projected(features, basis)
        if points.shape[1] > width:
            axes = eigen(points.T @ points)[1][:, :width]
            basis, points = axes if basis is None else basis @ axes, points @ axes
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
        """Find the components, on a large graph from a sample of rows."""
        rows = _directions(*(thinned(block, 1 + len(block) // _MEASURED_ROWS) for block in blocks))
        gram, total, count = (rows.T @ rows).double(), rows.sum(0).double(), int(rows.any(1).sum())
        mean = total / max(count, 1)
        energy, axes = eigen(gram - torch.outer(total, mean))
        energy = energy[:DIRECTIONS] + 1e-6 * energy[0] + 1e-6
        axes = axes[:, :DIRECTIONS] * (energy / max(count, 1)).rsqrt()
        return cls(mean.float(), axes, energy / energy[0])

    def __call__(self, blocks: Sequence[Tensor]) -> Tensor:
        centre = self.mean @ self.axes

        def placed(*rows: Tensor) -> Tensor:
            chunk = _directions(*rows)
            return (chunk @ self.axes).addr_(chunk.sum(1).ne(0).float(), centre, alpha=-1)

        return by_rows(placed, *blocks)


def _directions(*blocks: Tensor) -> Tensor:
    parts = [unit_rows(block) for block in blocks]
    return parts[0] if len(parts) == 1 else unit_rows(torch.cat(parts, dim=1))


def emphasis(variances: Tensor, kept: float, steepness: float) -> Tensor:
    """Weight components: about equally for the first `kept`, and less and less after them."""
    knee = variances[min(int(kept), len(variances) - 1)]
    return (variances / (variances + knee)) ** (steepness / 2)


def broad(variances: Tensor, classes: int) -> Tensor:
    """Return the `emphasis` that keeps two components for each class."""
    return emphasis(variances, 2 * classes, 3)
