"""Every feature column, spread far over the graph: the rare words that a few directions lose."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from bgat_pyro.models.experts.dual_ridge import DualRidge
from bgat_pyro.models.experts.labels import Labels, LabelSet
from bgat_pyro.models.experts.scene import Scene
from bgat_pyro.models.kernels.products import diffuse
from bgat_pyro.models.protocols import Opinion, Params

_HOPS, _RESTART = 14, 0.02
_RIDGE, _STEPS = 0.3, 4
# Rows of the spread table are never formed. Their lengths come from this many random directions.
_PROBES = 16


@dataclass(frozen=True, eq=False)
class FittedFarWords:
    """The `Scorer` that `FarWords` leaves. `slopes` holds the probes' columns, then each set's."""

    slopes: Tensor
    means: Tensor
    intercepts: Tensor
    hops: int
    restart: float
    marked: bool

    def scores(self, scene: Scene, params: Params) -> Tensor:
        """See `Scorer`."""
        spread = _spreading(scene.seen(self.marked), self.hops, self.restart)
        found = spread(scene.nodes.sparse @ self.slopes - self.means)
        count = self.intercepts.numel()
        scores = found[:, -count:] / _lengths(found[:, :-count])
        return scores.unflatten(1, self.intercepts.shape) + self.intercepts


@dataclass(frozen=True)
class FarWords:
    """Ridge regression on the unit rows of the diffused features, without self-training."""

    marked: bool = False

    def opinion(self, scene: Scene, labels: Labels) -> Opinion:
        """See `Adviser`."""
        scene, features = scene.seen(self.marked), scene.nodes.sparse
        spread, probes = _spreading(scene, _HOPS, _RESTART), torch.randn(features.shape[1], _PROBES)
        lengths = _lengths(spread(_centred(features @ probes)))

        def keep(sets: Sequence[LabelSet]) -> FittedFarWords:
            ridge = DualRidge(sets)

            def transposed_times(values: Tensor) -> Tensor:
                placed = torch.zeros(scene.size, values.shape[1]).index_copy_(0, ridge.rows, values)
                return features.T @ _centred(spread(placed / lengths))

            def times(slopes: Tensor) -> Tensor:
                return (spread(_centred(features @ slopes)) / lengths)[ridge.rows]

            slopes, intercepts = ridge.solve(times, transposed_times, _RIDGE, _STEPS)
            slopes = torch.cat([probes, slopes], dim=1)
            means = (features @ slopes).mean(0)
            return FittedFarWords(slopes, means, intercepts, _HOPS, _RESTART, self.marked)

        return labels.opinion(keep, scene)


def _spreading(scene: Scene, hops: int, restart: float) -> Callable[[Tensor], Tensor]:
    weights = scene.adjacency.normalised(scene.affinity)
    return lambda values: diffuse(scene.adjacency, weights, values, hops, restart)


def _centred(values: Tensor) -> Tensor:
    return values - values.mean(0)


def _lengths(probed: Tensor) -> Tensor:
    return probed.square().mean(1, keepdim=True).sqrt() + 1e-9
