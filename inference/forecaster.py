"""p(Z | W, G, X): everything that a fit learnt, as a function that Eq. 11 calls on each draw."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bgat_pyro.graph import Graph
from bgat_pyro.inference.engines.draws import count, params_at, spread
from bgat_pyro.inference.pooling.pool import Pool
from bgat_pyro.models.edges.drawn_links import Dressing
from bgat_pyro.models.experts.scene import Scene
from bgat_pyro.models.networks.network import Network, Stage
from bgat_pyro.models.protocols import BoundSampler, Params, has_likelihood

Zeta = Mapping[str, Params]
"""One draw of every prior that was fitted, by name. The first is the one that draws the graphs."""


def zetas(priors: Sequence[Any], wanted: int) -> list[Zeta]:
    """From the fitted `priors`, return evenly spaced draws: as many as `wanted`, if there are."""
    size = min(wanted, max(count(each.draws) for each in priors))
    return [
        {each.name: params_at(each.draws, spread(each.draws, size)[turn]) for each in priors}
        for turn in range(size)
    ]


def is_certain(priors: Sequence[Any]) -> bool:
    """Return whether the fitted `priors` had nothing to infer, so that one ζ is all there is."""
    return not any(has_likelihood(each.prior) and each.draws.samples for each in priors)


@dataclass(frozen=True, eq=False)
class SceneSource:
    """Draws scenes like the observed `scene`.

    `sampler` draws edges on the fitted `graph`, and `move` carries them to a changed graph.
    """

    scene: Scene
    graph: Graph
    sampler: BoundSampler
    dressing: Dressing
    move: Callable[[np.ndarray], np.ndarray] | None = None

    def draw(self, zeta: Zeta, generator: np.random.Generator) -> Scene:
        """Return one graph from p(G | ζ)."""
        edges = self.sampler(next(iter(zeta.values())), self.graph, generator)
        return replace(
            self.scene, links=self.dressing(edges if self.move is None else self.move(edges))
        )


@dataclass(frozen=True, eq=False)
class Forecaster:
    """``logits = offset · pool(ζ, G, X, W) + network(G, X, W)``. `stage` is the observed one."""

    source: SceneSource
    pool: Pool | None
    offset: float
    architecture: Any
    network: Network
    stage: Stage
    classes: int

    def staged(self, scene: Scene) -> Stage:
        """Lay a scene out for the network."""
        return self.stage.with_edges(scene.adjacency, scene.edges, self.architecture.context(scene))

    def pooled(self, scene: Scene, zeta: Zeta) -> Tensor:
        """Return the pool's (N, 1 + S, K) logits, or (N, 1, K) zeros if there is none."""
        if self.pool is None or not self.offset:
            return torch.zeros(scene.size, 1, self.classes, device=self.stage.device)
        return self.pool.logits(scene, zeta).mul_(self.offset).to(self.stage.device)

    def on(self, scene: Scene, zeta: Zeta) -> Callable[[int], Tensor]:
        """Return a function from the number of a draw of W to the (N, K) logits on `scene`."""
        pooled = self.pooled(scene, zeta)
        drawn = pooled[:, 1:] if pooled.shape[1] > 1 else pooled
        if self.network.is_silent:
            return lambda draw: drawn[:, draw % drawn.shape[1]]
        stage = self.staged(scene)
        self.network.draw_weights(True)
        return lambda draw: self.network.beside(drawn[:, draw % drawn.shape[1]], stage)
