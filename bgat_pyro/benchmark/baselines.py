"""The methods that BGAT is compared with, at their usual settings and without validation labels."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn
from torch.nn.functional import one_hot

from bgat_pyro.graph import Graph
from bgat_pyro.inference.classifier.learner import Learner, Training
from bgat_pyro.inference.classifier.predictor import Predictor
from bgat_pyro.inference.isolation import isolated
from bgat_pyro.models.edges.samplers import undirected
from bgat_pyro.models.experts.embedding import feature_coordinates, principal, unit_rows
from bgat_pyro.models.experts.features import Matrix, balanced, column_scaled, row_normalised
from bgat_pyro.models.kernels.patterns import Adjacency
from bgat_pyro.models.kernels.products import aggregate, diffuse
from bgat_pyro.models.kernels.sparse_features import Features, as_features
from bgat_pyro.models.networks.architectures import GAT, GCN, TwoLayers
from bgat_pyro.models.networks.attention import glorot

if TYPE_CHECKING:
    from bgat_pyro.bgat import BGAT

Method = Callable[[Graph, int], np.ndarray]
"""A graph and a seed → (N, K) probabilities."""


def bgat_method(model: BGAT) -> Method:
    """Return `model` in the form that the baselines have."""
    return partial(_fitted_probabilities, model)


def _fitted_probabilities(model: BGAT, graph: Graph, seed: int) -> np.ndarray:
    return model.fit(graph, seed).probabilities


class Chebyshev(nn.Module):
    """PyG's ``ChebConv`` with K = 3 and λ_max = 2, for which the scaled Laplacian is −Â."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weights = nn.ParameterList(glorot(inputs, outputs) for _ in range(3))
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, features: Features, graph: Adjacency) -> Tensor:
        zeroth, first, second = (features @ torch.cat([*self.weights], dim=1)).chunk(3, dim=1)
        hop = partial(aggregate, graph, graph.normalised(loop=0.0))
        return zeroth - second + hop(2 * hop(second) - first) + self.bias


class Dense(nn.Module):
    """A linear layer, followed by `hops` steps of PyG's ``APPNP`` with restart 0.1."""

    def __init__(self, inputs: int, outputs: int, hops: int = 0) -> None:
        super().__init__()
        self.weight, self.hops = glorot(inputs, outputs), hops
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, features: Features, graph: Adjacency) -> Tensor:
        return diffuse(
            graph, graph.symmetric_weights, features @ self.weight + self.bias, self.hops, 0.1
        )


def _chebnet(inputs: int, classes: int) -> nn.Module:
    return TwoLayers(Chebyshev(inputs, 16), Chebyshev(16, classes), 0.5, torch.relu)


def _appnp(inputs: int, classes: int) -> nn.Module:
    return TwoLayers(Dense(inputs, 64), Dense(64, classes, hops=10), 0.5, torch.relu)


def _network(
    build: Callable[[int, int], nn.Module],
    rate: float,
    graph: Graph,
    seed: int,
    prepare: Callable[[Matrix | None, int], Matrix] = row_normalised,
) -> np.ndarray:
    """Train for 200 epochs on the observed graph, and predict without dropout."""
    matrix = prepare(graph.features, graph.num_nodes)
    edges, generator = undirected(graph.edges, graph), np.random.default_rng(seed)
    with isolated(seed):
        nothing = torch.zeros(graph.num_nodes, graph.num_classes)
        predictor = Predictor(build(matrix.shape[1], graph.num_classes), matrix, nothing)
        learner = Learner(predictor, Training(learning_rate=rate), graph.labels, nothing, pull=0)
        for _ in range(200):
            learner.step(edges, generator)
        return predictor.probabilities(edges).astype(np.float64)


def _logistic(graph: Graph, seed: int) -> np.ndarray:
    features = (
        np.empty((graph.num_nodes, 0)) if graph.features is None else balanced(graph.features)
    )
    known = graph.labels >= 0
    if not features.shape[1]:
        return np.tile(np.bincount(graph.labels[known]) / known.sum(), (graph.num_nodes, 1))
    with isolated(seed):
        # Rows have length 1, where scikit-learn's C = 1 expects columns of variance 1.
        model = LogisticRegression(C=100, max_iter=2000).fit(features[known], graph.labels[known])
        return model.predict_proba(features)


def _seeds(graph: Graph) -> tuple[Adjacency, Tensor]:
    known = one_hot(torch.tensor(graph.labels + 1), graph.num_classes + 1)[:, 1:]
    return Adjacency(undirected(graph.edges, graph), graph.num_nodes), known.float()


def _label_propagation(graph: Graph, seed: int) -> np.ndarray:
    """Zhou et al.'s method, with α = 0.9."""
    with isolated(seed):
        adjacency, known = _seeds(graph)
        mass = diffuse(adjacency, adjacency.normalised(loop=0.0), known, 50, 0.1).double() + 1e-30
        return (mass / mass.sum(1, keepdim=True)).numpy()


def _linear_q(graph: Graph, seed: int) -> np.ndarray:
    """Ridge regression with EM on one fixed view: ten hops, squared singular values."""
    with isolated(seed):
        adjacency, known = _seeds(graph)
        features = (
            row_normalised(None, graph.num_nodes)
            if graph.features is None
            else balanced(graph.features)
        )
        points = feature_coordinates(as_features(features))
        components, variances = principal(
            diffuse(adjacency, adjacency.symmetric_weights, points, 10, 0.1)
        )
        points = torch.nn.functional.pad(unit_rows(components * variances), (0, 1), value=0.3)
        rows, even = known.any(dim=1), 1 / graph.num_classes
        gram = points[rows].T @ points[rows] + torch.eye(points.shape[1])
        moment = points[rows].T @ (known[rows] - even)
        scores, crowd = points @ torch.linalg.solve(gram, moment), 100 / len(points) * points.T
        for _ in range(3):
            guesses = (2.5 * scores / scores.std()).softmax(1) - even
            scores = points @ torch.linalg.solve(gram + crowd @ points, moment + crowd @ guesses)
        return (2.5 * scores / scores.std()).softmax(1).double().numpy()


_NETWORKS = {
    "ChebNet": partial(_network, _chebnet, 0.01),
    "GCN": partial(_network, GCN().build, 0.01),
    "GAT": partial(_network, GAT(hidden=8, dropout=0.6).build, 0.005),
    "APPNP": partial(_network, _appnp, 0.01),
}

BASELINES: dict[str, Method] = {
    "Logistic regression": _logistic,
    "Label propagation": _label_propagation,
    **_NETWORKS,
    "Linear Q": _linear_q,
}

COLUMN_SCALED: dict[str, Method] = {
    name: partial(_NETWORKS[name], prepare=column_scaled) for name in ("GCN", "GAT", "APPNP")
}
"""The same networks without row normalisation, under which they underfit long rows."""
