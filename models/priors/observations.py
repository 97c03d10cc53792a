"""What is observed besides the edges themselves: nodes' classes (§IV-B), and edges' marks."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyro
import pyro.distributions as dist
import torch
from torch import Tensor

from bgat_pyro.graph import Graph
from bgat_pyro.models.kernels.pair_dots import pair_dots
from bgat_pyro.models.protocols import Params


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
        repeated = pyro.poutine.scale(scale=memberships.new_tensor(self.repeats))
        with pyro.plate("labelled", len(rows)), repeated:
            pyro.sample("labels", dist.Categorical(chances), obs=classes)


@dataclass(frozen=True, eq=False)
class ObservedMarks:
    """Each edge carries one of `count` marks, by the communities in which its two ends met.

    A mark stands for a type and a range of weights. B times one mark's shares is that mark's own
    block matrix. `codes` follows the graph's edges.
    """

    codes: np.ndarray
    count: int

    def observe(self, prior: Any, params: Params, graph: Graph) -> None:
        """Add the latent site ``mark_shares``, and the likelihood of the marks given the edges."""
        memberships, rates = prior.memberships(params), prior.block_matrix(params)
        size = len(rates)
        blocks = (size, size) if graph.directed else (size * (size + 1) // 2,)
        flat = dist.Dirichlet(rates.new_ones((*blocks, self.count))).to_event()
        shares = mark_matrices(pyro.sample("mark_shares", flat), size)
        ends = torch.as_tensor(graph.edges.T.copy(), device=rates.device)
        total = -pair_dots(memberships @ rates, memberships, *ends).log().sum()
        for mark in range(self.count):
            chosen = ends[:, torch.as_tensor(self.codes == mark, device=rates.device)]
            chance = pair_dots(memberships @ (rates * shares[mark]), memberships, *chosen)
            total = total + chance.clamp(min=1e-30).log().sum()
        pyro.factor("observed_marks", total)


def mark_matrices(shares: Tensor, communities: int) -> Tensor:
    """Return the site ``mark_shares`` as (marks, K, K). Undirected, it holds an upper triangle."""
    if shares.ndim == 3:
        return shares.permute(2, 0, 1)
    rows, columns = torch.triu_indices(communities, communities, device=shares.device)
    place = torch.zeros((communities, communities), dtype=torch.long, device=shares.device)
    place[rows, columns] = place[columns, rows] = torch.arange(len(rows), device=shares.device)
    return shares[place].permute(2, 0, 1)
