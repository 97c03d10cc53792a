"""X: the nodes' side of a graph sample, which no draw of the graph changes."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bgat_pyro.graph import Graph
from bgat_pyro.models.inputs.embedding import Principal, Reduction, feature_width, unit_rows
from bgat_pyro.models.inputs.features import Balance, Matrix, Scales, as_dense
from bgat_pyro.models.kernels.sparse_features import as_features

_HEAVIEST = 1e37  # Twice this is still finite in single precision.


@dataclass(frozen=True, eq=False)
class FeatureTransforms:
    """Everything that was learnt from the features alone.

    `scales` standardises every column on its own, and exists only where there are few columns.
    """

    balance: Balance
    reduction: Reduction
    principal: Principal
    scales: Scales | None


@dataclass(frozen=True, eq=False)
class Nodes:
    """The nodes of the fitted graph, or of one that has grown since.

    Attributes
    ----------
    given
        The features, in the fitted graph's columns.
    degrees
        See `observed_degrees`.
    fitted_rows
        Each node's row in the fitted graph, or -1 if it is new.
    classified
        Whether the node is of a kind that has labels.
    """

    given: Any
    degrees: np.ndarray
    transforms: FeatureTransforms | None
    fitted_rows: np.ndarray
    fitted_count: int
    classified: np.ndarray
    directed: bool

    @classmethod
    def learn(cls, graph: Graph) -> Nodes:
        """Return the nodes of `graph`, with transforms learnt from them."""
        given, rows = graph.features, np.arange(graph.num_nodes)
        known: dict[str, Any] = {}
        transforms = None
        if given is not None and (balance := Balance.learn(given)).width:
            known["balanced"] = balance(given)
            width = feature_width(graph.num_nodes, graph.num_classes)
            reduction, known["coordinates"] = Reduction.learn(as_features(known["balanced"]), width)
            scales = Scales.learn(as_dense(given)) if given.shape[1] <= width else None
            principal = Principal.learn([known["coordinates"]])
            transforms = FeatureTransforms(balance, reduction, principal, scales)
        nodes = cls(
            given,
            observed_degrees(graph),
            transforms,
            rows,
            len(rows),
            classified_nodes(graph),
            graph.directed,
        )
        vars(nodes).update(known)
        return nodes

    def shed(self) -> None:
        """Free the tables that preprocessing needs, and later stages seldom do."""
        for name in ("balanced", "components"):
            vars(self).pop(name, None)

    @cached_property
    def are_fitted(self) -> bool:
        """Whether these are the fitted graph's nodes, in its order."""
        return np.array_equal(self.fitted_rows, np.arange(self.fitted_count))

    def rows_of(self, fitted_rows: np.ndarray) -> np.ndarray:
        """Return where nodes of the fitted graph are now, or -1 for those that are gone."""
        if self.are_fitted:
            return fitted_rows
        place = np.full(self.fitted_count + 1, -1)
        place[self.fitted_rows] = np.arange(len(self.fitted_rows))
        return place[fitted_rows]

    @cached_property
    def balanced(self) -> Matrix:
        """The features under TF-IDF, or standardised."""
        assert self.transforms is not None
        return self.transforms.balance(self.given)

    @cached_property
    def coordinates(self) -> Tensor:
        """`balanced`, centred, in at most `feature_width` dimensions."""
        assert self.transforms is not None
        return self.transforms.reduction(as_features(self.balanced))

    @cached_property
    def components(self) -> Tensor:
        """Whitened principal components of `coordinates`."""
        assert self.transforms is not None
        return self.transforms.principal([self.coordinates])

    @cached_property
    def columns(self) -> Tensor:
        """Dense columns of variance about 1: the features if they are few, else components."""
        if self.transforms is None:
            return torch.empty(len(self.fitted_rows), 0)
        if self.transforms.scales is not None:
            return torch.from_numpy(self.transforms.scales(as_dense(self.given)))
        points = unit_rows(self.components * self.transforms.principal.variances.sqrt())
        return points * points.shape[1] ** 0.5


def observed_degrees(graph: Graph) -> np.ndarray:
    """Return (N, 4): each node's edges, those out and in if directed, and their summed weight."""
    size, table = graph.num_nodes, np.zeros((graph.num_nodes, 4), np.float32)
    for side, ends in enumerate(graph.edges.T):
        table[:, 0] += (count := np.bincount(ends, minlength=size))
        table[:, 1 + side] = count * graph.directed
        if graph.weights is not None:
            table[:, 3] += np.bincount(ends, graph.weights, size).clip(max=_HEAVIEST)
    return table


def classified_nodes(graph: Graph) -> np.ndarray:
    """Return which nodes are of a kind that has labels."""
    if graph.node_types is None:
        return np.ones(graph.num_nodes, bool)
    return np.isin(graph.node_types, graph.node_types[graph.labels >= 0])
