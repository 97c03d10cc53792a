"""The types and weights of edges, given the communities of their ends."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyro
import pyro.distributions as dist
import scipy.sparse as sp
import torch
from torch import Tensor

from bgat_pyro.graph import Graph
from bgat_pyro.models.priors.communities import as_entries, as_matrix
from bgat_pyro.models.priors.distributions import informed_as_by
from bgat_pyro.models.priors.pairs import TINY, row_dots
from bgat_pyro.models.priors.sites import per_draw, run_model
from bgat_pyro.models.protocols import Params


@dataclass(frozen=True, eq=False)
class ObservedAttributes:
    """Each edge carries one of `count` codes, by the communities in which its two ends met.

    A code stands for a type and a range of weights. B times one code's shares is that code's own
    block matrix. `codes` follows the graph's edges.
    """

    codes: np.ndarray
    count: int

    def observe(self, prior: Any, params: Params, graph: Graph) -> None:
        """Add the latent site ``attribute_shares``, and the codes' likelihood given the edges."""
        size = prior.memberships(params).shape[-1]
        blocks = as_entries(torch.ones(size, size), graph.directed)
        flat = dist.Dirichlet(torch.ones(*blocks.shape, self.count)).to_event()
        met = graph.num_edges / blocks.numel()
        shares = pyro.sample("attribute_shares", flat, infer=informed_as_by(met))
        total = per_draw(
            partial(self._log_likelihood, prior, graph),
            params | {"attribute_shares": shares},
            lambda: run_model(prior, graph) | {"attribute_shares": flat.mean},
        )
        pyro.factor("edge_attributes", total)

    def _log_likelihood(self, prior: Any, graph: Graph, params: Params) -> Tensor:
        memberships, rates = prior.memberships(params), prior.block_matrix(params)

        def log_rates(matrix: Tensor, edges: np.ndarray) -> Tensor:
            ends = torch.as_tensor(edges.T.copy(), device=rates.device)
            return row_dots(memberships @ matrix, memberships, *ends).clamp(min=TINY).log().sum()

        shares = attribute_matrices(params["attribute_shares"], len(rates))
        each = (
            log_rates(rates * shares[k], graph.edges[self.codes == k]) for k in range(self.count)
        )
        return sum(each) - log_rates(rates, graph.edges)

    def start(self, start: Params, graph: Graph) -> Params:
        """Return ``attribute_shares`` at each block's shares of the codes, given π's `start`."""
        if "memberships" not in start:
            return {}
        soft, counts = start["memberships"].numpy(force=True), []
        for code in range(self.count):
            chosen = graph.edges[self.codes == code]
            ones = np.ones(len(chosen), np.float32)
            links = soft.T @ (sp.csr_array((ones, tuple(chosen.T)), (len(soft),) * 2) @ soft)
            counts.append(links if graph.directed else links + links.T - np.diag(links.diagonal()))
        seen = as_entries(torch.from_numpy(np.stack(counts, -1)), graph.directed) + 1
        return {"attribute_shares": seen / seen.sum(-1, keepdim=True)}


def attribute_matrices(shares: Tensor, communities: int) -> Tensor:
    """Return the site ``attribute_shares`` as (codes, K, K). Undirected, it is a triangle."""
    return as_matrix(shares, communities, full=shares.ndim == 3).permute(2, 0, 1)
