"""Labels spread along the edges."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from bgat_pyro.models.experts.labels import Labels, LabelSet
from bgat_pyro.models.experts.scene import Scene
from bgat_pyro.models.kernels.products import diffuse
from bgat_pyro.models.protocols import Opinion, Params

_HOPS = 10
_RESTART = 0.1
# If the hops leave more than this share of the nodes unreached, those copy their nearest label.
_UNREACHED = 0.2


@dataclass(frozen=True, eq=False)
class FittedPropagation:
    """The `Scorer` that `Propagation` leaves: each set's labelled `rows` and their `classes`."""

    rows: list[Tensor]
    classes: list[Tensor]
    count: int
    hops: int
    restart: float
    marked: bool

    def scores(self, scene: Scene, params: Params) -> Tensor:
        """Return each class's share of the mass that reaches a node."""
        scene = scene.seen(self.marked)
        seeds = torch.zeros(scene.size, len(self.rows), self.count)
        for index, (rows, classes) in enumerate(zip(self.rows, self.classes, strict=True)):
            here = torch.from_numpy(scene.nodes.rows_of(rows.numpy()))
            seeds[here[here >= 0], index, classes[here >= 0]] = 1
        graph, start = scene.adjacency, (seeds / seeds.sum(0).clamp_min(1)).flatten(1)
        mass = diffuse(graph, graph.normalised(scene.affinity), start, self.hops, self.restart)
        mass = mass.reshape(seeds.shape)
        for index, unreached in enumerate((mass.sum(2) == 0).T):
            if unreached.float().mean() > _UNREACHED:
                mass[unreached, index] = _nearest_seed(scene, seeds[:, index])[unreached]
        return (mass := mass + 1e-30) / mass.sum(2, keepdim=True)


@dataclass(frozen=True)
class Propagation:
    """Label propagation, with classes weighing alike, and to any distance."""

    marked: bool = False

    def opinion(self, scene: Scene, labels: Labels) -> Opinion:
        """See `Adviser`."""
        return labels.opinion(self.keep, scene)

    def keep(self, sets: Sequence[LabelSet]) -> FittedPropagation:
        """There is nothing to learn but the labels themselves."""
        rows, classes = [each.rows for each in sets], [each.classes for each in sets]
        return FittedPropagation(rows, classes, sets[0].count, _HOPS, _RESTART, self.marked)


def _nearest_seed(scene: Scene, seeds: Tensor) -> Tensor:
    """Return the row of `seeds` of each node's nearest labelled node, or zeros if none connects."""
    graph, sources = scene.adjacency, seeds.any(1).nonzero()[:, 0].numpy()
    if not len(sources):
        return seeds
    ones = np.ones(len(graph.columns))
    links = sp.csr_array((ones, graph.columns, graph.starts.astype(np.int32)), (graph.size,) * 2)
    nearest = sp.csgraph.dijkstra(links, indices=sources, return_predecessors=True, min_only=True)[
        2
    ]
    return seeds[nearest.clip(0).astype(np.int64)] * torch.from_numpy(nearest >= 0)[:, None]
