"""The mixed-membership stochastic block model (Eq. 8–9)."""

from dataclasses import dataclass

import numpy as np
import pyro
import pyro.distributions as dist
import torch
from torch import Tensor

from bgat_pyro.graph import Graph
from bgat_pyro.models.priors.block_draws import bernoulli_edges
from bgat_pyro.models.priors.block_model import BlockModel
from bgat_pyro.models.priors.likelihood import ObservedPairs
from bgat_pyro.models.priors.pairs import row_dots
from bgat_pyro.models.priors.series import TOLERANCE, series
from bgat_pyro.models.protocols import Params


@dataclass(frozen=True, repr=False)
class MMSBM(BlockModel):
    """Each node mixes K communities, and i links to j with probability π_iᵀ B π_j.

    Parameters
    ----------
    communities
        K, or ``"auto"`` to infer it. By default, the graph's number of classes.
    concentration
        α of each node's Dirichlet, at least 0.05. By default it is learnt. With ``"auto"`` it is
        the total over all communities, which share it by their learnt weights.
    rate_prior
        (a, b) of each block rate's Beta. By default the rates' means within and between
        communities are learnt. It is (1, 1) if `off_diagonal` is set. With `beliefs`, a = 1 and the
        mean is the graph's density between communities, and K times that within one.
    assortative
        Whether only the diagonal of B (the paper's β) is free.
    off_diagonal
        δ, the one rate between communities if `assortative`. By default it is learnt, and then
        B_kk = δ + (1 − δ)·β_k, so that no community is sparser than the rest of the graph.
    directed
        ``True`` needs a directed graph, ``False`` drops direction, ``None`` follows the graph.
    beliefs
        (N, classes) probabilities that inform π. See `informed_by`.
    between_prior
        (a, b) for the rates off the diagonal of a full B, in place of `rate_prior`.
    belief_weight
        The number of observations that `beliefs` count as. By default 2, or K/10 if that is more.
    concentration_range
        The bounds of a learnt α, between which its logarithm is uniform. By default 0.05/K and 0.2,
        or 0.05 and 1 with ``"auto"``. With more, communities stand for hubs rather than groups.
    typical_degrees
        The edges that a node is expected to have within its community and outside it, before the
        graph is seen. They set the prior means of the learnt rates.
    most_communities
        The room that ``"auto"`` has. By default 50, or 2√N if that is fewer.
    community_mass
        γ, with ``"auto"``. Beforehand, N nodes are expected to occupy 1 + γ log N communities.
    features
        Whether the communities generate the nodes' features too, which then help to find them.

    Examples
    --------
    >>> MMSBM(communities=3, assortative=False)
    MMSBM(communities=3, assortative=False)
    """

    def edge_probabilities(self, params: Params, source: Tensor, target: Tensor) -> Tensor:
        """Return p_ij = π_iᵀ B π_j, which is Eq. 8 with the indicators z summed out."""
        memberships = params["memberships"]
        return row_dots(memberships @ self.block_matrix(params), memberships, source, target)

    def log_likelihood(self, params: Params, pairs: ObservedPairs) -> Tensor:
        """Return log p(G_obs | π, B): exact on small graphs, else from the O(N + E) series."""
        if not pairs.small and pairs.choices.get("series", True):
            value, error = series(params["memberships"], self.block_matrix(params), pairs)
            # NUTS needs one smooth function, so its starting point settles which.
            if pairs.may_sample or pairs.choices.setdefault("series", error <= TOLERANCE):
                return value
        return pairs.exact(self.edge_probabilities, params)

    def draw_edges(
        self, params: Params, graph: Graph, generator: np.random.Generator
    ) -> np.ndarray:
        """Draw the edges of one graph from p(G | π, B), in O(N + E)."""
        memberships = params["memberships"].numpy(force=True)
        rates = self.block_matrix(params).numpy(force=True)
        return bernoulli_edges(memberships, rates, graph.directed, generator)


def equation_9(
    prior: MMSBM, graph: Graph, source: Tensor, target: Tensor, linked: Tensor | None = None
) -> Tensor:
    """Eq. 9 as the paper writes it, with two indicators z for each pair.

    This defines the model: `MMSBM` sums the indicators out, and is tested against it. Without
    `linked` (0 or 1 for each pair), it runs forwards and returns simulated links.
    """
    params = prior.model(graph)
    memberships, rates = params["memberships"], prior.block_matrix(params)
    with pyro.plate("pairs", len(source)):
        sender = pyro.sample("z_source", dist.Categorical(memberships[source]))
        receiver = pyro.sample("z_target", dist.Categorical(memberships[target]))
        chance = rates[torch.broadcast_tensors(sender, receiver)]
        return pyro.sample("linked", dist.Bernoulli(chance), obs=linked)
