"""A degree-corrected block model, for graphs with hubs."""

from dataclasses import dataclass

import numpy as np
import pyro
import pyro.distributions as dist
import torch
from torch import Tensor

from bgat_pyro.graph import Graph
from bgat_pyro.models.kernels.pair_dots import pair_dots
from bgat_pyro.models.priors.block_draws import poisson_edges
from bgat_pyro.models.priors.block_model import BlockModel
from bgat_pyro.models.priors.likelihood import ObservedPairs
from bgat_pyro.models.protocols import Params
from bgat_pyro.models.settings import check_positive


@dataclass(frozen=True, repr=False)
class DegreeCorrected(BlockModel):
    """The MMSBM with a weight θ for each node: the odds of an edge are θ_i θ_j π_iᵀ B π_j.

    Scaling the odds makes each node's degree sufficient for its weight, so a fit reproduces the
    degrees. In a directed graph each node has one weight for sending and one for receiving.

    Parameters
    ----------
    degree_spread
        The standard deviation of log θ. By default it is inferred, between 0.3 and 3. The other
        settings are those of `MMSBM`.
    """

    degree_spread: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.degree_spread is not None:
            check_positive("degree_spread", self.degree_spread)

    def model(self, graph: Graph) -> Params:
        """Draw π and B as the MMSBM does, and log-normal weights θ of mean 1."""
        params = super().model(graph)
        spread = self.degree_spread or pyro.sample("degree_spread", dist.Uniform(0.3, 3.0))
        shape = (graph.num_nodes, 2) if graph.directed else (graph.num_nodes,)
        logs = dist.Normal(-(spread**2) / 2, spread).expand(shape).to_event()
        return params | {"log_weights": pyro.sample("log_weights", logs)}

    def edge_probabilities(self, params: Params, source: Tensor, target: Tensor) -> Tensor:
        """Return p_ij."""
        senders, receivers = self._weighted(params)
        odds = pair_dots(senders @ self.block_matrix(params), receivers, source, target)
        return odds / (1 + odds)

    def draw_edges(
        self, params: Params, graph: Graph, generator: np.random.Generator
    ) -> np.ndarray:
        """Draw one graph's edges in O(N + E), by thinning Poisson edges drawn at the odds."""
        senders, receivers = self._weighted(params)
        rates = self.block_matrix(params)
        weights = senders.numpy(force=True), receivers.numpy(force=True)
        edges = poisson_edges(weights, rates.numpy(force=True), graph.directed, generator)
        ends = torch.as_tensor(edges.T, device=rates.device)
        odds = pair_dots(senders @ rates, receivers, *ends).double().numpy(force=True)
        return edges[generator.random(len(edges)) * -np.expm1(-odds) < odds / (1 + odds)]

    def log_likelihood(self, params: Params, pairs: ObservedPairs) -> Tensor:
        """Return log p(G_obs | π, B, θ), or on a large graph an unbiased O(N + E) estimate."""
        if pairs.small or not pairs.may_sample:
            return pairs.exact(self.edge_probabilities, params)
        senders, receivers = self._weighted(params)
        left = senders @ self.block_matrix(params)
        listed = pair_dots(left, receivers, pairs.source, pairs.target)
        linked = listed[: pairs.graph.num_edges]
        present = (linked.clamp(min=1e-30).log() - linked.log1p()).sum()
        # A non-edge's term is −log(1 + odds). The odds sum exactly, and only the rest is sampled.
        total = left.sum(0) @ receivers.sum(0) - (left * receivers).sum()
        absent = total / (1 if pairs.graph.directed else 2) - listed.sum()
        source, target, weight = pairs.sample_non_edges()
        odds = pair_dots(left, receivers, source, target)
        return present - absent + weight * (odds - odds.log1p()).sum()

    def start(
        self, graph: Graph, generator: np.random.Generator, memberships: np.ndarray | None = None
    ) -> Params:
        """Start π and B as the MMSBM does, and θ in proportion to the degrees."""
        ends = np.column_stack([np.bincount(e, minlength=graph.num_nodes) for e in graph.edges.T])
        degrees = 1 + (ends if graph.directed else ends.sum(1))
        logs = torch.tensor(np.log(degrees / degrees.mean()), dtype=torch.float32)
        start = super().start(graph, generator, memberships) | {"log_weights": logs}
        if self.degree_spread is None:
            start["degree_spread"] = logs.std(correction=0).clamp(0.4, 2.5)
        return start

    def _weighted(self, params: Params) -> tuple[Tensor, Tensor]:
        memberships, weights = params["memberships"], params["log_weights"].exp()
        if weights.ndim == 2:
            return weights[:, :1] * memberships, weights[:, 1:] * memberships
        both = weights[:, None] * memberships
        return both, both
