"""A latent-space model: nearby nodes link, and features say where a node is likely to be."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar, Self
from weakref import WeakKeyDictionary

import numpy as np
import pyro
import pyro.distributions as dist
import torch
from torch import Tensor

from bgat_pyro.graph import Graph
from bgat_pyro.models.inputs.features import balanced
from bgat_pyro.models.priors.communities import spectral_points
from bgat_pyro.models.priors.features import leading_directions
from bgat_pyro.models.priors.pairs import density, row_dots
from bgat_pyro.models.protocols import Params
from bgat_pyro.models.settings import check_count, check_positive, describe

START_RADIUS, START_JITTER = 2, 0.1
"""Nodes start on a sphere so wide that far pairs are unlikely, and never at one point."""

# A model runs at every step of a fit, and the reduction of its features must not.
_reduced: WeakKeyDictionary[Graph, dict[int, np.ndarray]] = WeakKeyDictionary()


@dataclass(frozen=True, repr=False)
class LatentSpace:
    """Each node has a position z, and logit p_ij = c + s_i + s_j − ‖z_i − z_j‖² / 2.

    Positions are normal about the origin, or about x_iᵀW where the graph has features x. The
    likelihood has no short form, so graphs past 300 nodes are fitted on samples of non-edges.

    Parameters
    ----------
    dimensions
        The length of z.
    spread
        The standard deviation of each coordinate about its centre.
    use_features
        Whether the features move the centres. If not, or if there are none, the prior sees the
        edges only.
    intercept_spread, sociability_spread
        The standard deviations of c and of each s.
    feature_directions
        The features are first reduced to this many directions.
    """

    dimensions: int = 8
    spread: float = 1.0
    use_features: bool = True
    _: KW_ONLY
    intercept_spread: float = 3.0
    sociability_spread: float = 0.5
    feature_directions: int = 128

    learns_level: ClassVar[bool] = True
    __repr__ = describe

    def __post_init__(self) -> None:
        for name in ("dimensions", "feature_directions"):
            check_count(name, getattr(self, name))
        for name in ("spread", "intercept_spread", "sociability_spread"):
            check_positive(name, getattr(self, name))

    def resolved(self, graph: Graph) -> Self:
        """Return this prior, whose fields hold all that it depends on."""
        return self

    def model(self, graph: Graph) -> None:
        """Draw the intercept c, each node's sociability s, the loadings W and the positions z."""
        nodes, centres = graph.num_nodes, torch.zeros(graph.num_nodes, self.dimensions)
        pyro.sample("intercept", dist.Normal(torch.zeros(()), self.intercept_spread))
        sociability = dist.Normal(torch.zeros(nodes), self.sociability_spread)
        pyro.sample("sociability", sociability.to_event(1))
        if self.use_features and graph.features is not None:
            features = torch.as_tensor(reduced_features(graph, self.feature_directions))
            origin = torch.zeros(features.shape[1], self.dimensions)
            centres = features @ pyro.sample("loadings", dist.Normal(origin, 1.0).to_event(2))
        pyro.sample("positions", dist.Normal(centres, self.spread).to_event(2))

    def edge_probabilities(self, params: Params, source: Tensor, target: Tensor) -> Tensor:
        """Return p_ij, with the squared distance expanded into one inner product."""
        positions = params["positions"]
        own = params["sociability"] + (params["intercept"] - positions.square().sum(1)) / 2
        ones = torch.ones_like(own)
        left, right = (
            torch.column_stack([positions, *ends]) for ends in ((own, ones), (ones, own))
        )
        return torch.sigmoid(row_dots(left, right, source, target))

    def start(
        self, graph: Graph, generator: np.random.Generator, memberships: np.ndarray | None = None
    ) -> Params:
        """Start from a spectral layout, since a random one leaves groups tangled."""
        points = spectral_points(graph, self.dimensions + 1, True, generator)
        points = points - points.mean(0)
        points = points @ np.linalg.svd(points, full_matrices=False).Vh[: self.dimensions].T
        positions = generator.normal(0, START_JITTER, (graph.num_nodes, self.dimensions))
        positions[:, : points.shape[1]] += START_RADIUS * points
        start = {
            "intercept": torch.tensor(math.log(density(graph)) + START_RADIUS**2 / 2),
            "sociability": torch.zeros(graph.num_nodes),
            "positions": torch.tensor(positions, dtype=torch.float32),
        }
        if self.use_features and graph.features is not None:
            directions = reduced_features(graph, self.feature_directions).shape[1]
            start["loadings"] = torch.zeros(directions, self.dimensions)
        return start

    def align(self, params: Params, reference: Params) -> Params:
        """Rotate or reflect the space to match `reference`, which changes no distance."""
        left, _, right = torch.linalg.svd(params["positions"].T @ reference["positions"])
        turned = {name: params[name] for name in ("positions", "loadings") if name in params}
        return params | {name: value @ (left @ right) for name, value in turned.items()}


def reduced_features(graph: Graph, directions: int) -> np.ndarray:
    """Return centred features in their leading singular directions, as unit rows."""
    if directions not in _reduced.setdefault(graph, {}):
        assert graph.features is not None
        _reduced[graph][directions] = leading_directions(balanced(graph.features), directions)
    return _reduced[graph][directions]
