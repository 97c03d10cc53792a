"""Simple classifiers at their usual settings, beside which a fit is judged."""

import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor
from torch.nn.functional import one_hot

from bgat_pyro.graph import Graph
from bgat_pyro.inference.isolation import isolated
from bgat_pyro.inference.settings import Training
from bgat_pyro.inference.training.learner import Guide, Learner
from bgat_pyro.models.inputs.features import Matrix, balanced
from bgat_pyro.models.inputs.undirected import undirected
from bgat_pyro.models.kernels.patterns import Adjacency
from bgat_pyro.models.kernels.products import diffuse
from bgat_pyro.models.networks.architectures import GAT, Task
from bgat_pyro.models.networks.network import Network, NetworkInput
from bgat_pyro.models.networks.usual_inputs import row_normalised

Method = Callable[[Graph, int], np.ndarray]
"""A graph and a seed → (N, K) probabilities."""

_EPOCHS = 200
# Rows have length 1, where scikit-learn's C = 1 expects columns of variance 1.
_INVERSE_PENALTY = 100
_PROPAGATION_STEPS, _PROPAGATION_RESTART = 50, 0.1


def plain_network(
    build: Callable[[NetworkInput, Task], Network],
    rate: float,
    graph: Graph,
    seed: int,
    prepare: Callable[[Matrix | None, int], Matrix] = row_normalised,
) -> np.ndarray:
    """Train for 200 epochs on the observed graph, and predict without dropout."""
    matrix, generator = prepare(graph.features, graph.num_nodes), np.random.default_rng(seed)
    with isolated(seed):
        inputs = NetworkInput(matrix, undirected(graph.edges, graph), torch.tensor(graph.labels))
        network = build(inputs, Task(graph.num_classes, int((graph.labels >= 0).sum())))
        nothing = torch.zeros(graph.num_nodes, graph.num_classes)
        unguided, training = Guide(nothing, nothing, 0), Training(learning_rate=rate)
        learner = Learner(network, training, graph.labels, unguided, np.empty(0, np.int64))
        for _ in range(_EPOCHS):
            learner.step(inputs, generator)
        network.draw_weights(False)
        return network(inputs).softmax(1).double().numpy(force=True)


plain_gat = partial(plain_network, GAT(hidden=8, dropout=0.6).build, 0.005)
"""Veličković et al.'s GAT."""


def logistic_regression(graph: Graph, seed: int) -> np.ndarray:
    """Classify by the features alone."""
    known = graph.labels >= 0
    if graph.features is None or not (features := balanced(graph.features)).shape[1]:
        return np.tile(np.bincount(graph.labels[known]) / known.sum(), (graph.num_nodes, 1))
    return fitted_logistic(features, graph.labels).predict_proba(features)


def fitted_logistic(features: Matrix, labels: np.ndarray) -> LogisticRegression:
    """Fit balanced `features` to the `labels` that are not -1."""
    with isolated(0), warnings.catch_warnings(action="ignore", category=UserWarning):
        # scikit-learn suspects a regression where there is about one label to a class.
        model = LogisticRegression(C=_INVERSE_PENALTY, max_iter=2000)
        return model.fit(features[labels >= 0], labels[labels >= 0])


def label_propagation(graph: Graph, seed: int) -> np.ndarray:
    """Zhou et al.'s method, with α = 0.9."""
    with isolated(seed):
        adjacency, known = one_hot_labels(graph)
        weights = adjacency.normalised(loop=0.0)
        mass = (
            diffuse(adjacency, weights, known, _PROPAGATION_STEPS, _PROPAGATION_RESTART).double()
            + 1e-30
        )
        return (mass / mass.sum(1, keepdim=True)).numpy()


def one_hot_labels(graph: Graph) -> tuple[Adjacency, Tensor]:
    """Return the graph's layout, and its (N, K) labels."""
    known = one_hot(torch.tensor(graph.labels + 1), graph.num_classes + 1)[:, 1:]
    return Adjacency(undirected(graph.edges, graph), graph.num_nodes), known.float()
