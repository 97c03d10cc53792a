"""Who one's neighbours are: nodes that link to the same nodes are alike, linked or not."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from bgat_pyro.models.experts.labels import Labels, LabelSet
from bgat_pyro.models.experts.scene import Scene
from bgat_pyro.models.kernels.products import aggregate
from bgat_pyro.models.kernels.sparse_features import as_features
from bgat_pyro.models.protocols import Opinion, Params

_RIDGE = 0.5
_STEPS = 10


@dataclass(frozen=True, eq=False)
class FittedAcquaintances:
    """The `Scorer` that `Acquaintances` leaves: (N, R, sets, K) `votes` for being a neighbour."""

    votes: Tensor
    intercepts: Tensor
    marked: bool

    def scores(self, scene: Scene, params: Params) -> Tensor:
        """See `Scorer`."""
        scene, votes = scene.seen(self.marked), self.votes
        if not scene.nodes.are_fitted:
            rows = torch.from_numpy(scene.nodes.fitted_rows)
            votes = votes[rows] * (rows >= 0).view(-1, 1, 1, 1)
        heard = aggregate(scene.adjacency, _unit_relations(scene), votes.flatten(2)).sum(1)
        return heard.unflatten(1, self.intercepts.shape) + self.intercepts


@dataclass(frozen=True)
class Acquaintances:
    """Ridge regression on the adjacency's unit rows, by conjugate gradients in O(edges)."""

    marked: bool = False

    def opinion(self, scene: Scene, labels: Labels) -> Opinion:
        """See `Adviser`."""
        scene = scene.seen(self.marked)

        def keep(sets: Sequence[LabelSet]) -> FittedAcquaintances:
            return FittedAcquaintances(*_solve(scene, sets), self.marked)

        scores = keep(labels.sets).scores(scene, {})
        return Opinion(scores[:, -1].clone(), labels.held_out(scores[labels.rows]), keep)


def _unit_relations(scene: Scene) -> Tensor:
    lengths = scene.totals(scene.relations.square()).sum(1).sqrt().clamp_min(1e-6).numpy()
    return (
        scene.relations / torch.from_numpy(lengths.repeat(np.diff(scene.adjacency.starts)))[:, None]
    )


def _solve(scene: Scene, sets: Sequence[LabelSet]) -> tuple[Tensor, Tensor]:
    """Solve the dual problems of all `sets` together, on the rows that any of them labels."""
    rows, places = torch.cat([labels.rows for labels in sets]).unique(return_inverse=True)
    weights = torch.zeros(len(rows), len(sets), 1)
    targets = torch.zeros(len(rows), len(sets), sets[0].count)
    for index, at in enumerate(places.split([len(labels.rows) for labels in sets])):
        weights[at, index, 0], targets[at, index] = sets[index].weights, sets[index].indicators
    graph, roots = scene.adjacency, weights.sqrt()
    blocks = [
        sp.csr_array((values, graph.columns, graph.starts), (graph.size,) * 2)[rows.numpy()]
        for values in _unit_relations(scene).T.numpy()
    ]
    wide = sp.hstack(blocks, "csr")
    wide.eliminate_zeros()
    used, columns = np.unique(wide.indices, return_inverse=True)
    table = as_features(sp.csr_array((wide.data, columns, wide.indptr), (len(rows), len(used))))

    def centred(values: Tensor) -> Tensor:
        return roots * (values - (weights * values).sum(0) / weights.sum(0))

    def votes_of(duals: Tensor) -> Tensor:
        spread = roots * duals
        return table.T @ (spread - weights * spread.sum(0) / weights.sum(0)).flatten(1)

    residual = direction = centred(targets)
    duals, energy = torch.zeros_like(targets), residual.square().sum(0)
    for _ in range(_STEPS):
        image = centred((table @ votes_of(direction)).view_as(duals)) + _RIDGE * direction
        step = energy / (direction * image).sum(0).clamp_min(1e-20)
        duals, residual = duals + step * direction, residual - step * image
        before, energy = energy, residual.square().sum(0)
        direction = residual + energy / before.clamp_min(1e-20) * direction
    votes = torch.zeros(wide.shape[1], len(sets) * sets[0].count)
    votes[used.astype(np.int64)] = found = votes_of(duals).contiguous()
    intercepts = -(weights * (table @ found).view_as(duals)).sum(0) / weights.sum(0)
    return votes.view(len(blocks), graph.size, len(sets), -1).transpose(
        0, 1
    ).contiguous(), intercepts
