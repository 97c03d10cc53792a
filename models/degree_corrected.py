"""A degree-corrected block model, for graphs with hubs."""

from dataclasses import dataclass

import numpy as np
import pyro
import pyro.distributions as dist
import torch
from torch import Tensor

from bgat_pyro.graph import Graph
from bgat_pyro.models.block_draws import poisson_edges
from bgat_pyro.models.block_model import BlockModel
from bgat_pyro.models.likelihood import ObservedPairs
from bgat_pyro.models.pair_dots import pair_dots
from bgat_pyro.models.protocols import Params
from bgat_pyro.models.settings import check_positive


@dataclass(frozen=True, repr=False)
class DegreeCorrected(BlockModel):
    """The MMSBM with a weight θ for each node: p_ij = 1 − exp(−θ_i θ_j π_iᵀ B π_j).

    log(1 − p_ij) is then bilinear, so the likelihood is exact in O(N + E) at any density. In a
    directed graph each node has one weight for sending and one for receiving.

    Parameters
    ----------
    degree_spread
        The standard deviation of log θ under the prior. The other settings are those of `MMSBM`.
    """

    degree_spread: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive("degree_spread", self.degree_spread)

    def model(self, graph: Graph) -> Params:
        """Draw π and B as the MMSBM does, and log-normal weights θ of mean 1."""
        shape = (graph.num_nodes, 2) if graph.directed else (graph.num_nodes,)
        centre = torch.full(shape, -(self.degree_spread**2) / 2)
        params = super().model(graph)
        logs = pyro.sample("log_weights", dist.Normal(centre, self.degree_spread).to_event())
        return params | {"log_weights": logs}

    def edge_probabilities(self, params: Params, source: Tensor, target: Tensor) -> Tensor:
        """Return p_ij."""
        senders, receivers = self._weighted(params)
        rates = pair_dots(senders @ self.block_matrix(params), receivers, source, target)
        return -torch.expm1(-rates)

    def log_likelihood(self, params: Params, pairs: ObservedPairs) -> Tensor:
        """Return log p(G_obs | π, B, θ), exactly."""
        senders, receivers = self._weighted(params)
        left = senders @ self.block_matrix(params)
        listed = pair_dots(left, receivers, pairs.source, pairs.target)
        total = left.sum(0) @ receivers.sum(0) - (left * receivers).sum()
        present = (-torch.expm1(-listed[: pairs.graph.num_edges])).clamp(min=1e-30).log().sum()
        return present + listed.sum() - total / (1 if pairs.graph.directed else 2)

    def draw_edges(
        self, params: Params, graph: Graph, generator: np.random.Generator
    ) -> np.ndarray:
        """Draw the edges of one graph, in O(N + E)."""
        senders, receivers = (side.numpy(force=True) for side in self._weighted(params))
        rates = self.block_matrix(params).numpy(force=True)
        return poisson_edges((senders, receivers), rates, graph.directed, generator)

    def start(
        self, graph: Graph, generator: np.random.Generator, memberships: np.ndarray | None = None
    ) -> Params:
        """Start π and B as the MMSBM does, and θ in proportion to the degrees."""
        ends = np.column_stack([np.bincount(e, minlength=graph.num_nodes) for e in graph.edges.T])
        degrees = 1 + (ends if graph.directed else ends.sum(1))
        logs = torch.tensor(np.log(degrees / degrees.mean()), dtype=torch.float32)
        return super().start(graph, generator, memberships) | {"log_weights": logs}

    def _weighted(self, params: Params) -> tuple[Tensor, Tensor]:
        memberships, weights = params["memberships"], params["log_weights"].exp()
        if weights.ndim == 2:
            return weights[:, :1] * memberships, weights[:, 1:] * memberships
        both = weights[:, None] * memberships
        return both, both
