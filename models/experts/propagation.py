"""Labels spread along the edges."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
import torch
from scipy.sparse.csgraph import dijkstra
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
# However faint, a stray tie would bring a label to nodes that no other reaches. So an edge that
# was only inferred, or is more likely false than real, carries none.
_LEAST_TRUST = 0.06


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
        carries = sample.by_pair(sample.links.trust) > _LEAST_TRUST
        weights = graph.normalised(sample.affinity * carries)
        mass = diffuse(graph, weights, start, self.hops, self.restart).reshape(seeds.shape)
        for index, unreached in enumerate((mass.sum(2) == 0).T):
            if unreached.float().mean() > _UNREACHED:
                nearest = _nearest_seed(sample.edges[carries], seeds[:, index])
                mass[unreached, index] = nearest[unreached]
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


def _nearest_seed(edges: np.ndarray, seeds: Tensor) -> Tensor:
    """Return the row of `seeds` of each node's nearest labelled node, or zeros if none connects."""
    if not len(sources := seeds.any(1).nonzero()[:, 0].numpy()):
        return seeds
    links = sp.csr_array((np.ones(len(edges)), edges.T.astype(np.int32)), (len(seeds),) * 2)
    *_, nearest = dijkstra(links, False, sources, return_predecessors=True, min_only=True)
    return seeds[nearest.clip(0).astype(np.int64)] * torch.from_numpy(nearest >= 0)[:, None]
