"""What is observed besides the edges themselves: nodes' classes (§IV-B), and edges' marks."""

from dataclasses import dataclass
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
from bgat_pyro.models.protocols import Params

NAMING = "class_given_community"
"""The constant, among draws that observed labels, that holds their ``naming``."""


@dataclass(frozen=True, eq=False)
class ObservedLabels:
    """A labelled node picks a community from its memberships, and the community names a class.

    Attributes
    ----------
    rows, classes
        The labelled nodes, and the class of each.
    naming
        (communities, classes): the probability with which each community names each class.
    repeats
        How many times each label is observed. Every edge observes its ends' memberships once, so a
        label that was seen once would count for nothing at a hub.
    """

    rows: np.ndarray
    classes: np.ndarray
    naming: np.ndarray
    repeats: np.ndarray

    def observe(self, memberships: Tensor) -> None:
        """Add the observed site ``labels``."""
        rows, classes = (
            torch.as_tensor(array, device=memberships.device) for array in (self.rows, self.classes)
        )
        chances = memberships[rows] @ memberships.new_tensor(self.naming)
        repeated = pyro.poutine.scale(scale=memberships.new_tensor(self.repeats).clamp(min=TINY))
        with pyro.plate("labelled", len(rows)), repeated:
            pyro.sample("labels", dist.Categorical(chances), obs=classes)

    def node_terms(self, memberships: Tensor) -> Tensor:
        """Return each node's part of that site's log-density, (N,)."""
        rows = torch.as_tensor(self.rows, device=memberships.device)
        chances = (memberships[rows] * memberships.new_tensor(self.naming.T[self.classes])).sum(1)
        terms = chances.clamp(min=TINY).log() * memberships.new_tensor(self.repeats)
        return memberships.new_zeros(len(memberships)).index_add_(0, rows, terms)


@dataclass(frozen=True, eq=False)
class ObservedAttributes:
    """Each edge carries one of `count` marks, by the communities in which its two ends met.

    A mark stands for a type and a range of weights. B times one mark's shares is that mark's own
    block matrix. `codes` follows the graph's edges.
    """

    codes: np.ndarray
    count: int

    def observe(self, prior: Any, params: Params, graph: Graph) -> None:
        """Add the latent site ``mark_shares``, and the likelihood of the marks given the edges."""
        memberships, rates = prior.memberships(params), prior.block_matrix(params)
        sizes = memberships.detach().sum(0)
        edges = as_entries(rates.detach() * torch.outer(sizes, sizes), graph.directed)[..., None]
        flat = dist.Dirichlet(rates.new_ones((*edges.shape[:-1], self.count))).to_event()
        drawn = pyro.sample("mark_shares", flat, infer=informed_as_by(edges / 2))
        shares = attribute_matrices(drawn, len(rates))
        ends = torch.as_tensor(graph.edges.T.copy(), device=rates.device)
        total = -row_dots(memberships @ rates, memberships, *ends).clamp(min=TINY).log().sum()
        for mark in range(self.count):
            chosen = torch.as_tensor(graph.edges[self.codes == mark].T.copy(), device=rates.device)
            chance = row_dots(memberships @ (rates * shares[mark]), memberships, *chosen)
            total = total + chance.clamp(min=TINY).log().sum()
        pyro.factor("observed_marks", total)

    def start(self, memberships: Tensor, graph: Graph) -> Params:
        """Return ``mark_shares`` at each block's shares of the marks, given `memberships`."""
        soft, counts = memberships.numpy(force=True), []
        for mark in range(self.count):
            chosen = graph.edges[self.codes == mark]
            ones = np.ones(len(chosen), np.float32)
            links = soft.T @ (sp.csr_array((ones, tuple(chosen.T)), (len(soft),) * 2) @ soft)
            counts.append(links if graph.directed else links + links.T - np.diag(links.diagonal()))
        seen = as_entries(torch.from_numpy(np.stack(counts, -1)), graph.directed) + 1
        return {"mark_shares": seen / seen.sum(-1, keepdim=True)}


def attribute_matrices(shares: Tensor, communities: int) -> Tensor:
    """Return the site ``mark_shares`` as (marks, K, K). Undirected, it holds an upper triangle."""
    return as_matrix(shares, communities, full=shares.ndim == 3).permute(2, 0, 1)
