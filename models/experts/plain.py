"""Linear experts without self-training, which keep the directions that clusters would drown."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from bgat_pyro.models.experts.cross_fitting import OutOfFoldScores
from bgat_pyro.models.experts.labels import Labels, LabelSet
from bgat_pyro.models.experts.linear import applied, discriminant, ridge, scored
from bgat_pyro.models.inputs.embedding import unit_rows
from bgat_pyro.models.inputs.graph_sample import GraphSample
from bgat_pyro.models.protocols import Params

# The penalty on tables whose rows have a mean square length of 1.
_RIDGE = 1.0


def position_table(sample: GraphSample) -> Tensor:
    """Return unit-length positions, each direction weighted by its singular value."""
    return unit_rows(sample.position * sample.spectra[sample.attributed].variances ** 0.125)


def hops_blocks(sample: GraphSample) -> list[Tensor]:
    """Return each node's columns, their means over one hop, and over two."""
    if (blocks := sample.described.get("hops")) is None:
        own = sample.nodes.columns
        near = sample.means(own)
        overall = near[:, 0] if near.shape[1] == 1 else near.mean(1)
        blocks = [own, near.flatten(1), sample.overall_mean(overall)]
        sample.remember("hops", blocks)
    return blocks


TABLES: dict[str, Callable[[GraphSample], Tensor]] = {
    "roles": lambda sample: sample.roles,
    "position": position_table,
    "hops": lambda sample: torch.cat(hops_blocks(sample), dim=1),
}


@dataclass(frozen=True, eq=False)
class FittedLinear:
    """The `Scorer` that `Linear` leaves."""

    table: str
    weights: Tensor
    attributed: bool

    def scores(self, sample: GraphSample, params: Params) -> Tensor:
        """See `Scorer`."""
        return applied(TABLES[self.table](sample.seen(self.attributed)), self.weights)


@dataclass(frozen=True)
class Linear:
    """A linear classifier on one of the `TABLES`.

    Roles are few columns along which classes may lie in order, so they take a discriminant. The
    others take ridge regression.
    """

    table: str
    attributed: bool = False

    def cross_fit(self, sample: GraphSample, labels: Labels) -> OutOfFoldScores:
        """See `CrossFittedExpert`."""
        sample = sample.seen(self.attributed)

        def keep(sets: Sequence[LabelSet]) -> FittedLinear:
            return FittedLinear(self.table, self.weights(sample, sets), self.attributed)

        table = TABLES[self.table](sample)
        return OutOfFoldScores(
            *scored(table, self.weights(sample, labels.sets, table), labels), keep
        )

    def weights(
        self, sample: GraphSample, sets: Sequence[LabelSet], table: Tensor | None = None
    ) -> Tensor:
        """Return the weights on this expert's `table`, for each of `sets`."""
        table = TABLES[self.table](sample) if table is None else table
        if self.table != "roles":
            return ridge(table, sets, _RIDGE * float(table.var(0, correction=0).sum()) + 1e-6)
        spread, mean = torch.std_mean(table, 0, correction=0)
        weights = discriminant((table - mean) / (spread := spread.clamp_min(1e-3)), sets)
        weights[:, :-1] /= spread[:, None]
        weights[:, -1] -= mean @ weights[:, :-1]
        return weights
