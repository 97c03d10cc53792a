"""Who one's neighbours are: nodes that link to the same nodes are alike, linked or not."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from bgat_pyro.models.experts.cross_fitting import OutOfFoldScores, out_of_fold
from bgat_pyro.models.experts.dual_ridge import DualRidge
from bgat_pyro.models.experts.labels import Labels, LabelSet
from bgat_pyro.models.inputs.graph_sample import GraphSample
from bgat_pyro.models.kernels.products import aggregate
from bgat_pyro.models.kernels.sparse_features import as_features
from bgat_pyro.models.protocols import Params

_RIDGE = 0.5
_STEPS = 10


@dataclass(frozen=True, eq=False)
class FittedCommonNeighbours:
    """Fitted `CommonNeighbours`: (N, R, sets, K) `votes` for being a neighbour."""

    votes: Tensor
    intercepts: Tensor
    attributed: bool

    def scores(self, sample: GraphSample, params: Params) -> Tensor:
        """See `Scorer`."""
        sample, votes = sample.seen(self.attributed), self.votes
        if not sample.nodes.are_fitted:
            rows = torch.from_numpy(sample.nodes.fitted_rows)
            votes = votes[rows] * (rows >= 0).view(-1, 1, 1, 1)
        heard = aggregate(sample.adjacency, _unit_relations(sample), votes.flatten(2)).sum(1)
        return heard.unflatten(1, self.intercepts.shape) + self.intercepts


@dataclass(frozen=True)
class CommonNeighbours:
    """Ridge regression on the adjacency's unit rows, by conjugate gradients in O(edges)."""

    attributed: bool = False

    def cross_fit(self, sample: GraphSample, labels: Labels) -> OutOfFoldScores:
        """See `CrossFittedExpert`."""
        sample = sample.seen(self.attributed)

        def keep(sets: Sequence[LabelSet]) -> FittedCommonNeighbours:
            return FittedCommonNeighbours(*_solve(sample, sets), self.attributed)

        return out_of_fold(keep, sample, labels)


def _unit_relations(sample: GraphSample) -> Tensor:
    lengths = sample.totals(sample.relations.square()).sum(1).sqrt().clamp_min(1e-6).numpy()
    return (
        sample.relations
        / torch.from_numpy(lengths.repeat(np.diff(sample.adjacency.starts)))[:, None]
    )


def _solve(sample: GraphSample, sets: Sequence[LabelSet]) -> tuple[Tensor, Tensor]:
    """Return the votes and intercepts, from the labelled nodes' rows of the adjacency alone."""
    ridge, graph = DualRidge(sets), sample.adjacency
    blocks = [
        sp.csr_array((values, graph.columns, graph.starts), (graph.size,) * 2)[ridge.rows.numpy()]
        for values in _unit_relations(sample).T.numpy()
    ]
    wide = sp.hstack(blocks, "csr")
    wide.eliminate_zeros()
    used, columns = np.unique(wide.indices, return_inverse=True)
    table = as_features(sp.csr_array((wide.data, columns, wide.indptr), (wide.shape[0], len(used))))
    slopes, intercepts = ridge.solve(table.__matmul__, table.T.__matmul__, _RIDGE, _STEPS)
    votes = torch.zeros(wide.shape[1], intercepts.numel())
    votes[used.astype(np.int64)] = slopes
    return votes.view(len(blocks), graph.size, *intercepts.shape).transpose(
        0, 1
    ).contiguous(), intercepts
