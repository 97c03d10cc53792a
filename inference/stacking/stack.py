"""The experts that earned weight, as one function of a draw of ζ, G and W."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from bgat_pyro.models.budget import thinned
from bgat_pyro.models.experts.cross_fitting import Scorer
from bgat_pyro.models.inputs.graph_sample import GraphSample
from bgat_pyro.models.kernels.fused import room
from bgat_pyro.models.protocols import Params

# Scores that happen to be faint on the given labels and the observed graph get a large weight. On
# other draws they may not be faint, so they are held to this many times their observed spread.
_WIDEST = 4.0
_MEASURED_NODES = 500


@dataclass(frozen=True, eq=False)
class FittedExpert:
    """One fitted expert. `weights` holds the posterior mean of its weight, then S draws of it.

    `spread` is that of its scores on the observed graph.
    """

    name: str
    scorer: Scorer
    weights: Tensor
    spread: float

    def add_terms(self, sample: GraphSample, params: Params, onto: Tensor) -> None:
        """Add its terms `onto` the (N, 1 + S, K) logits: at the mean of W, and in each draw.

        The draws are centred on the fit to the given labels, so S of them add spread but no noise.
        """
        tables = self.scorer.scores(sample, params)
        rows = np.flatnonzero(sample.nodes.classified)
        excess = spread_of(tables[thinned(rows, 1 + len(rows) // _MEASURED_NODES)]) / self.spread
        if (excess > _WIDEST).any():
            tables = tables * (_WIDEST / excess).clamp(max=1)[:, None]
        given, redrawn, weight = tables[:, :1], tables[:, 1:], float(self.weights[0])
        onto.addcmul_(given, self.weights[:, None])
        if redrawn.shape[1]:
            onto[:, 1:].add_(redrawn, alpha=weight).sub_(redrawn.mean(1, True), alpha=weight)


@dataclass(frozen=True, eq=False)
class Stack:
    """``logits = intercepts + Σ_e weight_e · expert_e(ζ, G, X, W)``. `intercepts` is (1 + S, K)."""

    experts: list[FittedExpert]
    intercepts: Tensor

    def logits(
        self, sample: GraphSample, zetas: Sequence[Mapping[str, Params]]
    ) -> Iterator[Tensor]:
        """Yield (N, 1 + S, K) for each of `zetas`, which hold a draw of each prior by its name."""
        shared = room(sample.size, *self.intercepts.shape).copy_(self.intercepts)
        for expert in self.experts:
            if expert.name not in zetas[0]:
                expert.add_terms(sample, {}, shared)
        for turn, zeta in enumerate(zetas, 1):
            total = shared if turn == len(zetas) else shared.clone()
            for expert in self.experts:
                if expert.name in zeta:
                    expert.add_terms(sample, zeta[expert.name], total)
            yield total


def spread_of(scores: Tensor) -> Tensor:
    """Return how far the classes' (N, ..., K) scores lie apart, as a deviation over all nodes."""
    return (scores - scores.mean(-1, keepdim=True)).square().mean((0, -1)).sqrt()


def centred_draws(mean: Tensor, draws: Tensor) -> Tensor:
    """Return `mean`, followed by `draws` shifted so that they average to it."""
    return torch.cat([mean[None], mean + draws - draws.mean(0)])
