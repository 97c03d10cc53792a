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
from bgat_pyro.inference.samplers import FittedSampler
from bgat_pyro.inference.stacking.stack import Stack
from bgat_pyro.models.inputs.edge_weighting import EdgeWeighting
from bgat_pyro.models.inputs.graph_sample import GraphSample
from bgat_pyro.models.networks.network import Network, NetworkInput
from bgat_pyro.models.protocols import Params, has_likelihood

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
class SampleSource:
    """Draws graphs like the observed `sample`.

    `sampler` draws edges on the fitted `graph`, and `move` carries them to a changed graph.
    """

    sample: GraphSample
    graph: Graph
    sampler: FittedSampler
    weighting: EdgeWeighting
    move: Callable[[np.ndarray], np.ndarray] | None = None

    def draw(self, zeta: Zeta, generator: np.random.Generator) -> GraphSample:
        """Return one graph from p(G | ζ)."""
        edges = self.sampler(next(iter(zeta.values())), self.graph, generator)
        return replace(
            self.sample, links=self.weighting(edges if self.move is None else self.move(edges))
        )


@dataclass(frozen=True, eq=False)
class Predictor:
    """``logits = offset · pool(ζ, G, X, W) + network(G, X, W)``. `inputs` is the observed one."""

    source: SampleSource
    stack: Stack | None
    offset: float
    architecture: Any
    network: Network
    inputs: NetworkInput
    classes: int

    def inputs_of(self, sample: GraphSample) -> NetworkInput:
        """Lay a graph sample out for the network."""
        return self.inputs.with_edges(
            sample.adjacency, sample.edges, self.architecture.context(sample)
        )

    def pooled(self, sample: GraphSample, zeta: Zeta) -> Tensor:
        """Return the pool's (N, 1 + S, K) logits, or (N, 1, K) zeros if there is none."""
        if self.stack is None or not self.offset:
            return torch.zeros(sample.size, 1, self.classes, device=self.inputs.device)
        return self.stack.logits(sample, zeta).mul_(self.offset).to(self.inputs.device)

    def on(self, sample: GraphSample, zeta: Zeta) -> Callable[[int], Tensor]:
        """Return a function from the number of a draw of W to the (N, K) logits on `sample`."""
        pooled = self.pooled(sample, zeta)
        drawn = pooled[:, 1:] if pooled.shape[1] > 1 else pooled
        if self.network.is_silent:
            return lambda draw: drawn[:, draw % drawn.shape[1]]
        inputs = self.inputs_of(sample)
        self.network.draw_weights(True)
        return lambda draw: self.network.beside(drawn[:, draw % drawn.shape[1]], inputs)
