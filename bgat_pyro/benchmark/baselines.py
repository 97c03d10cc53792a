"""The methods that BGAT is compared with, at their usual settings and without validation labels."""

from __future__ import annotations

from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from bgat_pyro.bgat import BGAT
from bgat_pyro.checks.simple_models import (
    Method,
    label_propagation,
    logistic_regression,
    one_hot_labels,
    plain_gat,
    plain_network,
)
from bgat_pyro.graph import Graph
from bgat_pyro.inference.isolation import isolated
from bgat_pyro.models.inputs.embedding import Principal, Reduction, unit_rows
from bgat_pyro.models.inputs.features import balanced
from bgat_pyro.models.kernels.patterns import Adjacency
from bgat_pyro.models.kernels.products import aggregate, diffuse
from bgat_pyro.models.kernels.sparse_features import Features, as_features
from bgat_pyro.models.networks.architectures import GCN, Task
from bgat_pyro.models.networks.attention import glorot
from bgat_pyro.models.networks.layers import TwoLayers
from bgat_pyro.models.networks.network import Network, NetworkInput
from bgat_pyro.models.networks.usual_inputs import column_scaled, row_normalised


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


def _chebnet(inputs: NetworkInput, task: Task) -> Network:
    columns, classes = inputs.matrix.shape[1], task.classes
    return TwoLayers(Chebyshev(columns, 16), Chebyshev(16, classes), 0.5, torch.relu)


def _appnp(inputs: NetworkInput, task: Task) -> Network:
    columns, classes = inputs.matrix.shape[1], task.classes
    return TwoLayers(Dense(columns, 64), Dense(64, classes, hops=10), 0.5, torch.relu)


def _linear_q(graph: Graph, seed: int) -> np.ndarray:
    """Ridge regression with EM on one fixed view: ten hops, squared singular values."""
    with isolated(seed):
        adjacency, known = one_hot_labels(graph)
        features = (
            row_normalised(None, graph.num_nodes)
            if graph.features is None
            else balanced(graph.features)
        )
        points = Reduction.learn(as_features(features))[1]
        spread = [diffuse(adjacency, adjacency.symmetric_weights, points, 10, 0.1)]
        components, variances = (principal := Principal.learn(spread))(spread), principal.variances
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
    "ChebNet": partial(plain_network, _chebnet, 0.01),
    "GCN": partial(plain_network, GCN().build, 0.01),
    "GAT": plain_gat,
    "APPNP": partial(plain_network, _appnp, 0.01),
}

BASELINES: dict[str, Method] = {
    "Logistic regression": logistic_regression,
    "Label propagation": label_propagation,
    **_NETWORKS,
    "Linear Q": _linear_q,
}

COLUMN_SCALED: dict[str, Method] = {
    name: partial(_NETWORKS[name], prepare=column_scaled) for name in ("GCN", "GAT", "APPNP")
}
"""The same networks without row normalisation, under which they underfit long rows."""
