"""p(Y | ζ): the nodes' classes, given their memberships (§IV-B)."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyro
import pyro.distributions as dist
import torch
from torch import Tensor

from bgat_pyro.graph import Graph
from bgat_pyro.models.priors.pairs import TINY
from bgat_pyro.models.protocols import Params

WRONG_LABELS = 0.02
"""The share of labels assumed to be wrong, so that no single one can settle anything."""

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

    @classmethod
    def of(cls, labels: np.ndarray, edges: np.ndarray, naming: np.ndarray) -> Self:
        """Observe N `labels` (-1 unknown), each once, and again for each edge of its node."""
        rows = np.flatnonzero(labels >= 0)
        degrees = np.bincount(edges.ravel(), minlength=len(labels))
        table = (1 - WRONG_LABELS) * naming + WRONG_LABELS / naming.shape[1]
        return cls(rows, labels[rows], table.astype(np.float32), 1 + degrees[rows])

    def observe(self, prior: Any, params: Params, graph: Graph) -> None:
        """Add the observed site ``labels``."""
        memberships = prior.memberships(params)
        rows, classes = (
            torch.as_tensor(array, device=memberships.device) for array in (self.rows, self.classes)
        )
        chances = memberships[..., rows, :] @ memberships.new_tensor(self.naming)
        repeated = pyro.poutine.scale(scale=memberships.new_tensor(self.repeats).clamp(min=TINY))
        with pyro.plate("labelled", len(rows)), repeated:
            pyro.sample("labels", dist.Categorical(chances), obs=classes)

    def node_terms(self, memberships: Tensor) -> Tensor:
        """Return each node's part of that site's log-density, (N,)."""
        rows = torch.as_tensor(self.rows, device=memberships.device)
        chances = (memberships[rows] * memberships.new_tensor(self.naming.T[self.classes])).sum(1)
        terms = chances.clamp(min=TINY).log() * memberships.new_tensor(self.repeats)
        return memberships.new_zeros(len(memberships)).index_add_(0, rows, terms)


def naming_table(communities: int, classes: int) -> Tensor:
    """Return p(class | community): they are dealt round each other, so equal counts pair off."""
    shared = min(communities, classes)
    table = (torch.arange(communities)[:, None] % shared == torch.arange(classes) % shared).float()
    return table / table.sum(1, keepdim=True)
