"""The experts that earned weight, as one function of a draw of ζ, G and W."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from bgat_pyro.models.experts.scene import Scene
from bgat_pyro.models.protocols import Params, Scorer


@dataclass(frozen=True, eq=False)
class Member:
    """One fitted expert. `weights` holds the posterior mean of its weight, then S draws of it."""

    name: str
    scorer: Scorer
    weights: Tensor

    def terms(self, scene: Scene, params: Params) -> Tensor:
        """Return its (N, 1 + S, K) terms in the logits: at the mean of W, and in each draw.

        The draws are centred on the fit to the given labels, so S of them add spread but no noise.
        """
        tables = self.scorer.scores(scene, params)
        given, redrawn = tables[:, :1], tables[:, 1:]
        terms = given * self.weights[:, None]
        if redrawn.shape[1]:
            terms[:, 1:].add_(redrawn - redrawn.mean(1, keepdim=True), alpha=float(self.weights[0]))
        return terms


@dataclass(frozen=True, eq=False)
class Pool:
    """``logits = intercepts + Σ_e weight_e · expert_e(ζ, G, X, W)``. `intercepts` is (1 + S, K)."""

    members: list[Member]
    intercepts: Tensor

    def logits(self, scene: Scene, zeta: Mapping[str, Params]) -> Tensor:
        """Return (N, 1 + S, K). `zeta` holds a draw for each member that is a prior, by its name."""
        total = self.intercepts.expand(scene.size, -1, -1).clone()
        for member in self.members:
            total += member.terms(scene, zeta.get(member.name, {}))
        return total


def centred_draws(mean: Tensor, draws: Tensor) -> Tensor:
    """Return `mean`, followed by `draws` shifted so that they average to it."""
    return torch.cat([mean[None], mean + draws - draws.mean(0)])
