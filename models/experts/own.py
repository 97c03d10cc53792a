"""A user's own `Expert`, run once for each label set."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bgat_pyro.models.experts.cross_fitting import OutOfFoldScores, out_of_fold
from bgat_pyro.models.experts.labels import Labels, LabelSet
from bgat_pyro.models.inputs.graph_sample import GraphSample
from bgat_pyro.models.protocols import Expert, Params


@dataclass(frozen=True, eq=False)
class FittedOwn:
    """The `Scorer` that `OwnExpert` leaves: the function that each set of `labels` gave."""

    functions: list[Callable[[GraphSample], Any]]
    name: str
    count: int
    labels: list[np.ndarray] = field(default_factory=list)

    def scores(self, sample: GraphSample, params: Params) -> Tensor:
        """See `Scorer`."""
        tables = [torch.as_tensor(each(sample)).detach().float() for each in self.functions]
        for table in tables:
            if table.shape != (sample.size, self.count):
                raise ValueError(
                    f"the expert {self.name} returned scores of shape {tuple(table.shape)}, but "
                    f"the graph needs (nodes, classes) = {(sample.size, self.count)}"
                )
            if not table.isfinite().all():
                row = int(np.argmin(table.isfinite().all(1).numpy()))
                raise ValueError(f"the expert {self.name} scored row {row} as NaN or infinity")
        return torch.stack(tables, dim=1)


@dataclass(frozen=True)
class OwnExpert:
    """Makes a `CrossFittedExpert` of an `Expert`."""

    expert: Expert
    name: str

    def cross_fit(self, sample: GraphSample, labels: Labels) -> OutOfFoldScores:
        """See `CrossFittedExpert`."""

        def keep(sets: Sequence[LabelSet]) -> FittedOwn:
            given = [each.by_node(sample.size) for each in sets]
            with torch.enable_grad():
                functions = [self.expert.fit(sample, each.copy()) for each in given]
            return FittedOwn(functions, self.name, labels.count, given)

        return out_of_fold(keep, sample, labels)
