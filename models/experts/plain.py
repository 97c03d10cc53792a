"""Linear experts without self-training, which keep the directions that clusters would drown."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from bgat_pyro.models.experts.embedding import unit_rows
from bgat_pyro.models.experts.labels import Labels, LabelSet
from bgat_pyro.models.experts.linear import applied, discriminant, ridge, scored
from bgat_pyro.models.experts.scene import Scene
from bgat_pyro.models.protocols import Opinion, Params

# The penalty on tables whose rows have a mean square length of 1.
_RIDGE = 1.0


def position_table(scene: Scene) -> Tensor:
    """Return unit-length positions, each direction weighted by its singular value."""
    return unit_rows(scene.position * scene.spectra[scene.marked].variances ** 0.125)


def hops_blocks(scene: Scene) -> list[Tensor]:
    """Return each node's columns, their means over one hop, and over two."""
    if (blocks := scene.described.get("hops")) is None:
        own = scene.nodes.columns
        near = scene.means(own)
        overall = near[:, 0] if near.shape[1] == 1 else near.mean(1)
        blocks = [own, near.flatten(1), scene.overall_mean(overall)]
        scene.remember("hops", blocks)
    return blocks


TABLES: dict[str, Callable[[Scene], Tensor]] = {
    "roles": lambda scene: scene.roles,
    "position": position_table,
    "hops": lambda scene: torch.cat(hops_blocks(scene), dim=1),
}


@dataclass(frozen=True, eq=False)
class FittedLinear:
    """The `Scorer` that `Linear` leaves."""

    table: str
    weights: Tensor
    marked: bool

    def scores(self, scene: Scene, params: Params) -> Tensor:
        """See `Scorer`."""
        return applied(TABLES[self.table](scene.seen(self.marked)), self.weights)


@dataclass(frozen=True)
class Linear:
    """A linear classifier on one of the `TABLES`.

    Roles are few columns along which classes may lie in order, so they take a discriminant. The
    others take ridge regression.
    """

    table: str
    marked: bool = False

    def opinion(self, scene: Scene, labels: Labels) -> Opinion:
        """See `Adviser`."""
        scene = scene.seen(self.marked)

        def keep(sets: Sequence[LabelSet]) -> FittedLinear:
            return FittedLinear(self.table, self.weights(scene, sets), self.marked)

        table = TABLES[self.table](scene)
        return Opinion(*scored(table, self.weights(scene, labels.sets, table), labels), keep)

    def weights(
        self, scene: Scene, sets: Sequence[LabelSet], table: Tensor | None = None
    ) -> Tensor:
        """Return the weights on this expert's `table`, for each of `sets`."""
        table = TABLES[self.table](scene) if table is None else table
        if self.table != "roles":
            return ridge(table, sets, _RIDGE * float(table.var(0, correction=0).sum()) + 1e-6)
        spread, mean = torch.std_mean(table, 0, correction=0)
        weights = discriminant((table - mean) / (spread := spread.clamp_min(1e-3)), sets)
        weights[:, :-1] /= spread[:, None]
        weights[:, -1] -= mean @ weights[:, :-1]
        return weights
