"""A degree-corrected block model, for graphs with hubs."""

from dataclasses import dataclass, field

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
from bgat_pyro.models.priors.pairs import row_dots
from bgat_pyro.models.priors.series import odds_series
from bgat_pyro.models.protocols import Params
from bgat_pyro.models.settings import check_positive

START_MARGIN = 0.04
"""The spread starts at least this share of its range from either end, where it would stick."""


@dataclass(frozen=True, repr=False)
class DegreeCorrected(BlockModel):
    """The MMSBM with a weight θ for each node: the odds of an edge are θ_i θ_j π_iᵀ B π_j.

    Scaling the odds makes each node's degree sufficient for its weight, so a fit reproduces the
    degrees. In a directed graph each node has one weight for sending and one for receiving.

    Parameters
    ----------
    degree_spread
        The standard deviation of log θ. By default it is learnt.
    spread_range
        The range of its uniform prior.
    largest_odds
        Where the rates' prior is learnt, B is this times the MMSBM's, so that even a clique has
        room. With `rate_prior`, `off_diagonal` or `beliefs`, B stays below 1.
        The other settings are those of `MMSBM`.
    """

    degree_spread: float | None = None
    spread_range: tuple[float, float] = field(default=(0.3, 3.0), kw_only=True)
    largest_odds: float = field(default=20.0, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.degree_spread is not None:
            check_positive("degree_spread", self.degree_spread)
        self._range("spread_range")
        check_positive("largest_odds", self.largest_odds)

    @property
    def ceiling(self) -> float:
        """The largest value that an entry of B can take. The rates' sites are shares of it."""
        return self.largest_odds if self.learns_within else 1.0

    def block_matrix(self, params: Params) -> Tensor:
        """Return B, (K, K): the odds of an edge between two nodes of weight 1."""
        return self.ceiling * super().block_matrix(params)

    def _sample_sites(self, graph: Graph, nodes: pyro.plate) -> Params:
        """Draw π and B as the MMSBM does, and log-normal weights θ of mean 1."""
        params = super()._sample_sites(graph, nodes)
        belief = dist.Uniform(*map(float, self.spread_range))
        spread = self.degree_spread or pyro.sample("degree_spread", belief)
        spread = spread if torch.is_tensor(spread) else torch.tensor(float(spread))
        if graph.directed:
            spread = spread[..., None].expand(*spread.shape, 2)
        logs = dist.Normal(-(spread**2) / 2, spread).to_event(int(graph.directed))
        with nodes:
            return params | {"log_weights": pyro.sample("log_weights", logs)}

    def edge_probabilities(self, params: Params, source: Tensor, target: Tensor) -> Tensor:
        """Return p_ij."""
        return self._block_probabilities(params, source, target)

    def _block_probabilities(self, params: Params, source: Tensor, target: Tensor) -> Tensor:
        senders, receivers = self._weighted(params)
        odds = row_dots(senders @ self.block_matrix(params), receivers, source, target)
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
            return pairs.exact(self._block_probabilities, params)
        senders, receivers = self._weighted(params)
        return odds_series(senders @ self.block_matrix(params), receivers, pairs)

    def node_weights(self, graph: Graph) -> np.ndarray:
        """Return weights of mean 1 in proportion to the degrees, (N, 2)."""
        ends = np.column_stack([np.bincount(e, minlength=graph.num_nodes) for e in graph.edges.T])
        degrees = 1 + (ends if graph.directed else ends + ends[:, ::-1])
        return (degrees / degrees.mean()).astype(np.float32)

    def start(
        self, graph: Graph, generator: np.random.Generator, memberships: np.ndarray | None = None
    ) -> Params:
        """Start π and B as the MMSBM does, and θ in proportion to the degrees."""
        logs = torch.from_numpy(self.node_weights(graph)).log()
        start = super().start(graph, generator, memberships)
        start["log_weights"] = logs if graph.directed else logs[:, 0].clone()
        if self.degree_spread is None:
            low, high = self.spread_range
            margin = (high - low) * START_MARGIN
            start["degree_spread"] = logs.std(correction=0).clamp(low + margin, high - margin)
        return start

    def _weighted(self, params: Params) -> tuple[Tensor, Tensor]:
        memberships, weights = params["memberships"], params["log_weights"].exp()
        if weights.ndim == 2:
            return weights[:, :1] * memberships, weights[:, 1:] * memberships
        both = weights[:, None] * memberships
        return both, both
