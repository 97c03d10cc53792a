"""p(Z | W, G, X): everything that a fit learnt, as a function that Eq. 11 calls on each draw."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bgat_pyro.graph import Graph
from bgat_pyro.inference.engines.draws import count, params_at, spread
from bgat_pyro.inference.samplers import FittedSampler, Reconstructed
from bgat_pyro.inference.stacking.stack import Stack
from bgat_pyro.models.inputs.edge_weighting import EdgeWeighting
from bgat_pyro.models.inputs.graph_sample import GraphSample
from bgat_pyro.models.networks.distilled import Distilled, node_tables
from bgat_pyro.models.networks.network import Network, NetworkInput
from bgat_pyro.models.protocols import Params, has_likelihood

Zeta = Mapping[str, Params]
"""One draw of every prior that was fitted, by name. The heaviest comes first."""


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

    def sharing_graphs(self, zetas: Sequence[Zeta]) -> list[Sequence[Zeta]]:
        """Group `zetas` that draw the same graphs. A reconstruction has its own ζ, so all do."""
        return [zetas] if isinstance(self.sampler, Reconstructed) else [[each] for each in zetas]

    def draw(self, zeta: Zeta, generator: np.random.Generator) -> GraphSample:
        """Return one graph from p(G | ζ)."""
        edges = self.sampler(next(iter(zeta.values())), self.graph, generator)
        return replace(
            self.sample, links=self.weighting(edges if self.move is None else self.move(edges))
        )


@dataclass(frozen=True, eq=False)
class Predictor:
    """``logits = stack(ζ, G, X, W) + network(ζ, G, X, W)``. `inputs` is the observed graph.

    The stack counts by `offset`, less the share of a `distilled` layer, which reads `points`.
    """

    source: SampleSource
    stack: Stack | None
    offset: float
    architecture: Any
    network: Network
    inputs: NetworkInput
    classes: int
    distilled: Distilled | None = None
    points: Tensor | None = None

    @property
    def stack_weight(self) -> float:
        """What the stack's mean logits are multiplied by, before the network's own gain."""
        return self.offset if self.distilled is None else 1 - self.distilled.share

    def inputs_of(self, sample: GraphSample) -> NetworkInput:
        """Lay a graph sample out for the network."""
        return self.inputs.with_edges(
            sample.adjacency, sample.edges, self.architecture.context(sample)
        )

    def on(self, sample: GraphSample, zetas: Sequence[Zeta]) -> Iterator[Callable[[int], Tensor]]:
        """For each ζ, yield a function from the number of a draw of W to the (N, K) logits."""
        silent = self.network.is_silent and self.distilled is None
        inputs = None if silent else self.inputs_of(sample)
        self.network.draw_weights(True)
        for zeta, stacked in zip(zetas, self._stacked(sample, zetas), strict=True):
            drawn = stacked[:, 1:] if stacked.shape[1] > 1 else stacked
            yield partial(self._logits, drawn, inputs and self._reading(inputs, zeta))

    def at_mean(self, zeta: Zeta) -> Tensor:
        """Return the (N, K) logits on the observed graph, at the mean of W."""
        self.network.draw_weights(False)
        [stacked] = self._stacked(self.source.sample, [zeta])
        return self.network.beside(stacked[:, 0], self._reading(copy.copy(self.inputs), zeta))

    def tables(self, zeta: Zeta) -> list[Tensor]:
        """Return what a `Distilled` layer reads."""
        assert self.points is not None
        return node_tables(self.source.sample, self.points, next(iter(zeta.values())))

    def _reading(self, inputs: NetworkInput, zeta: Zeta) -> NetworkInput:
        if self.distilled is not None:
            inputs.values = self.distilled.values(self.tables(zeta)).to(inputs.device)
        return inputs

    def _logits(self, drawn: Tensor, inputs: NetworkInput | None, draw: int) -> Tensor:
        stacked = drawn[:, draw % drawn.shape[1]]
        return stacked if inputs is None else self.network.beside(stacked, inputs)

    def _stacked(self, sample: GraphSample, zetas: Sequence[Zeta]) -> Iterator[Tensor]:
        """Yield the stack's (N, 1 + S, K) logits, or (N, 1, K) zeros if there is none."""
        if self.stack is None or not self.offset:
            yield from torch.zeros(len(zetas), sample.size, 1, self.classes).to(self.inputs.device)
            return
        for logits in self.stack.logits(sample, zetas):
            logits *= self.offset
            # The draws keep their whole spread: dropout does not carry what few labels leave open.
            logits -= (1 - self.stack_weight / self.offset) * logits[:, :1]
            yield logits.to(self.inputs.device)
