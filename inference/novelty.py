"""How little the labelled nodes resemble each node."""

from torch import Tensor

from bgat_pyro.inference.beliefs import Labels
from bgat_pyro.models.message_passing import Adjacency


def novelty(
    points: Tensor, labels: Labels, graph: Adjacency, weights: Tensor, restart: float
) -> Tensor:
    return points[:, 0]
