"""A graph sampler as a fit holds it."""

from typing import Protocol

import numpy as np

from bgat_pyro.graph import Graph
from bgat_pyro.models.protocols import GraphSampler, Params


class BoundSampler(GraphSampler, Protocol):
    """A `GraphSampler` as a fit holds it."""

    @property
    def judges_edges(self) -> bool:
        """Whether it leaves an edge out because the edge is likely to be false."""

    def chances(
        self, params: Params, graph: Graph, generator: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the probability that a draw holds each observed edge, and each candidate."""
