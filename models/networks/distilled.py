"""The network's output layer, which learns the stack's beliefs about all nodes in closed form.

    out_i = A · t_i + Σ_j α_ij · B · t_j

t_j holds a node's features, position, roles and memberships under ζ, and α is the network's
attention on the drawn graph. Given α that is linear, so least squares does the work of some
hundred gradient steps, and no seed has a say.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from bgat_pyro.models.budget import thinned
from bgat_pyro.models.experts.plain import position_table
from bgat_pyro.models.inputs.graph_sample import GraphSample
from bgat_pyro.models.protocols import Params

_ROWS, _RIDGE = 4000, 1e-2
# Nodes count by the stack's doubt about them, plus this, since the boundary is what matters.
_IF_SURE = 0.1


@dataclass(frozen=True, eq=False)
class Distilled:
    """(D, 2, K) `weights` for each of `node_tables`, which give a `share` of the stack's logits."""

    weights: list[Tensor]
    intercepts: Tensor
    share: float

    @classmethod
    def learn(
        cls,
        tables: list[Tensor],
        attended: Callable[[Tensor], Tensor],
        logits: Tensor,
        rows: Tensor,
        share: float,
    ) -> Distilled:
        """Regress the stack's `logits` at `rows`. `attended` averages a table by α."""
        rows = thinned(rows, 1 + len(rows) // _ROWS)
        inputs = torch.cat([torch.stack([t[rows], attended(t)[rows]], 2) for t in tables], 1)
        inputs, targets = inputs.flatten(1), logits[rows] - logits[rows].mean(1, keepdim=True)
        counts = 1 + _IF_SURE - targets.softmax(1).amax(1, keepdim=True)
        counts /= counts.sum()
        centred = inputs - (mean := (counts * inputs).sum(0))
        gram = ((counts * centred).T @ centred).double()
        gram += torch.diag(_RIDGE * gram.diagonal() + 1e-6)
        slopes = torch.linalg.solve(gram, ((counts * centred).T @ targets).double()).float()
        intercepts = (counts * targets).sum(0) - mean @ slopes
        weights = slopes.unflatten(0, (-1, 2)).split([table.shape[1] for table in tables])
        return cls([share * each for each in weights], share * intercepts, share)

    def values(self, tables: list[Tensor]) -> Tensor:
        """Return (N, 2, K): each node's A · t with the intercepts, and its B · t."""
        pairs = zip(tables, self.weights, strict=True)
        total = sum((table @ weights.flatten(1) for table, weights in pairs), torch.zeros(()))
        total[:, : len(self.intercepts)] += self.intercepts
        return total.unflatten(1, (2, -1))


def node_tables(sample: GraphSample, points: Tensor, params: Params) -> list[Tensor]:
    """Return the parts of t. `points` are the features in the view of most weight."""
    seen = sample.seen(bool(sample.links.reading.names))
    degrees = torch.from_numpy(sample.nodes.degrees).log1p()
    tables = [points, sample.nodes.columns, position_table(seen), seen.roles, degrees]
    if (memberships := params.get("memberships")) is not None and memberships.ndim == 2:
        tables.append(sample.carried(memberships.float().cpu()))
    return [table for table in tables if table.shape[1]]
