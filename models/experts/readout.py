"""Any prior as an expert: classes are regressed on what a draw of ζ says about each node."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from bgat_pyro.models.experts.linear import applied, standardised
from bgat_pyro.models.inputs.embedding import unit_rows
from bgat_pyro.models.inputs.graph_sample import GraphSample
from bgat_pyro.models.priors.redraw import pair_probabilities
from bgat_pyro.models.protocols import HasMemberships, Params, Prior

ANCHORS = 48
"""A prior without memberships describes a node by its edge probabilities to so many others."""
_WIDEST_SITE = 256


def node_table(prior: Prior, params: Params, anchors: np.ndarray, size: int) -> Tensor:
    """Return (N, D): the memberships, or else each node's own sites and its edge probabilities."""
    if isinstance(prior, HasMemberships):
        return prior.memberships(params).float()
    pairs = np.column_stack([np.arange(size).repeat(len(anchors)), np.tile(anchors, size)])
    chances = torch.from_numpy(pair_probabilities(prior, params, pairs)).float().view(size, -1)
    sites = [
        value.reshape(size, -1).float()
        for value in params.values()
        if value.ndim and len(value) == size and value.numel() <= size * _WIDEST_SITE
    ]
    blocks = [block - block.mean(0) for block in (unit_rows(chances.sqrt()), *sites)]
    # Rounding error in a table that is really constant must not be blown up to look like a signal.
    return torch.cat([block / (block.square().sum(1).mean().sqrt() + 1e-3) for block in blocks], 1)


@dataclass(frozen=True, eq=False)
class FittedReadout:
    """The `Scorer` of a prior that is no block model."""

    prior: Prior
    anchors: np.ndarray
    weights: Tensor

    def scores(self, sample: GraphSample, params: Params) -> Tensor:
        """See `Scorer`."""
        table = node_table(self.prior, params, self.anchors, sample.nodes.fitted_count)
        return standardised(applied(sample.carried(table), self.weights))
