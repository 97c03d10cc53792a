"""Labels spread along the edges."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from bgat_pyro.models.experts.cross_fitting import OutOfFoldScores, out_of_fold
from bgat_pyro.models.experts.labels import Labels, LabelSet
from bgat_pyro.models.inputs.graph_sample import GraphSample
from bgat_pyro.models.kernels.products import diffuse
from bgat_pyro.models.protocols import Params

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
    attributed: bool

    def scores(self, sample: GraphSample, params: Params) -> Tensor:
        """Return each class's share of the mass that reaches a node."""
        sample = sample.seen(self.attributed)
        seeds = torch.zeros(sample.size, len(self.rows), self.count)
        for index, (rows, classes) in enumerate(zip(self.rows, self.classes, strict=True)):
            here = torch.from_numpy(sample.nodes.rows_of(rows.numpy()))
            seeds[here[here >= 0], index, classes[here >= 0]] = 1
        graph, start = sample.adjacency, (seeds / seeds.sum(0).clamp_min(1)).flatten(1)
        mass = diffuse(graph, graph.normalised(sample.affinity), start, self.hops, self.restart)
        mass = mass.reshape(seeds.shape)
        for index, unreached in enumerate((mass.sum(2) == 0).T):
            if unreached.float().mean() > _UNREACHED:
                mass[unreached, index] = _nearest_seed(sample, seeds[:, index])[unreached]
        return (mass := mass + 1e-30) / mass.sum(2, keepdim=True)


@dataclass(frozen=True)
class Propagation:
    """Label propagation, with classes weighing alike, and to any distance."""

    attributed: bool = False

    def cross_fit(self, sample: GraphSample, labels: Labels) -> OutOfFoldScores:
        """See `CrossFittedExpert`."""
        return out_of_fold(self.keep, sample, labels)

    def keep(self, sets: Sequence[LabelSet]) -> FittedPropagation:
        """There is nothing to learn but the labels themselves."""
        rows, classes = [each.rows for each in sets], [each.classes for each in sets]
        return FittedPropagation(rows, classes, sets[0].count, _HOPS, _RESTART, self.attributed)


def _nearest_seed(sample: GraphSample, seeds: Tensor) -> Tensor:
    """Return the row of `seeds` of each node's nearest labelled node, or zeros if none connects."""
    graph, sources = sample.adjacency, seeds.any(1).nonzero()[:, 0].numpy()
    if not len(sources):
        return seeds
    ones = np.ones(len(graph.columns))
    links = sp.csr_array((ones, graph.columns, graph.starts.astype(np.int32)), (graph.size,) * 2)
    nearest = sp.csgraph.dijkstra(links, indices=sources, return_predecessors=True, min_only=True)[
        2
    ]
    return seeds[nearest.clip(0).astype(np.int64)] * torch.from_numpy(nearest >= 0)[:, None]
