"""The mixed-membership stochastic block model (Eq. 8–9)."""

from dataclasses import dataclass

import numpy as np
import pyro
import pyro.distributions as dist
import torch
from torch import Tensor

from bgat_pyro.graph import Graph
from bgat_pyro.models.kernels.pair_dots import pair_dots
from bgat_pyro.models.priors.block_draws import bernoulli_edges
from bgat_pyro.models.priors.block_model import BlockModel
from bgat_pyro.models.priors.likelihood import ObservedPairs
from bgat_pyro.models.priors.series import TOLERANCE, sampled_remainder, series
from bgat_pyro.models.protocols import Params


@dataclass(frozen=True, repr=False)
class MMSBM(BlockModel):
    """Each node mixes K communities, and i links to j with probability π_iᵀ B π_j.

    Parameters
    ----------
    communities
        K. By default, the graph's number of classes.
    concentration
        α of each node's Dirichlet, at least 0.05. By default 1/K, kept between 0.05 and 0.2:
        with more mixing, communities stand for hubs rather than groups.
    rate_prior
        (a, b) of each block rate's Beta. By default (1, 1). With `beliefs`, the default has a = 1
        and a mean of the graph's density between communities, and K times that within one.
    assortative
        Whether only the diagonal of B (the paper's β) is free.
    off_diagonal
        δ, the fixed rate between communities if `assortative`. By default 1e-4, or 0.3/N past
        3,000 nodes, where 1e-4 would soon be denser than the graph.
    directed
        ``True`` needs a directed graph, ``False`` drops direction, ``None`` follows the graph.
    beliefs
        (N, classes) probabilities that inform π. See `informed_by`.

    Examples
    --------
    >>> MMSBM(communities=3, assortative=False)
    MMSBM(communities=3, assortative=False)
    """

    def edge_probabilities(self, params: Params, source: Tensor, target: Tensor) -> Tensor:
        """Return p_ij = π_iᵀ B π_j, which is Eq. 8 with the indicators z summed out."""
        memberships = params["memberships"]
        return pair_dots(memberships @ self.block_matrix(params), memberships, source, target)

    def log_likelihood(self, params: Params, pairs: ObservedPairs) -> Tensor:
        """Return log p(G_obs | π, B): exact on small graphs, else from the O(N + E) series."""
        if not pairs.small and pairs.choices.get("series", True):
            memberships, rates = params["memberships"], self.block_matrix(params)
            value, error = series(memberships, rates, pairs)
            if pairs.may_sample:
                if error <= TOLERANCE:
                    return value
                return value + sampled_remainder(memberships @ rates, memberships, pairs)
            # NUTS needs one smooth function, so its starting point settles which.
            if pairs.choices.setdefault("series", error <= TOLERANCE):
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
