"""A user's own `Expert`, run once for each label set."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bgat_pyro.models.experts.labels import Labels, LabelSet
from bgat_pyro.models.experts.scene import Scene
from bgat_pyro.models.protocols import Expert, Opinion, Params


@dataclass(frozen=True, eq=False)
class FittedOwn:
    """The `Scorer` that `OwnExpert` leaves: the function that each label set gave."""

    functions: list[Callable[[Scene], Any]]
    name: str
    count: int

    def scores(self, scene: Scene, params: Params) -> Tensor:
        """See `Scorer`."""
        tables = [torch.as_tensor(each(scene)).detach().float() for each in self.functions]
        for table in tables:
            if table.shape != (scene.size, self.count):
                raise ValueError(
                    f"the expert {self.name} returned scores of shape {tuple(table.shape)}, but "
                    f"the graph needs (nodes, classes) = {(scene.size, self.count)}"
                )
            if not table.isfinite().all():
                row = int(np.argmin(table.isfinite().all(1).numpy()))
                raise ValueError(f"the expert {self.name} scored row {row} as NaN or infinity")
        return torch.stack(tables, dim=1)


@dataclass(frozen=True)
class OwnExpert:
    """Makes an `Adviser` of an `Expert`."""

    expert: Expert
    name: str

    def opinion(self, scene: Scene, labels: Labels) -> Opinion:
        """See `Adviser`."""

        def keep(sets: Sequence[LabelSet]) -> FittedOwn:
            with torch.enable_grad():
                functions = [self.expert.fit(scene, each.by_node(scene.size)) for each in sets]
            return FittedOwn(functions, self.name, labels.count)

        return labels.opinion(keep, scene)
