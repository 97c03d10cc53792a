"""A classifier joined to its features, so that it can be run on any drawn graph."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from bgat_pyro.graph import Graph
from bgat_pyro.inference.isolation import isolated
from bgat_pyro.models.experts.features import Matrix, row_normalised
from bgat_pyro.models.kernels.patterns import Adjacency
from bgat_pyro.models.kernels.sparse_features import Features, as_features
from bgat_pyro.models.networks.architectures import Architecture, DiffusedGAT, Network
from bgat_pyro.models.networks.attention import Attention


def input_matrix(
    classifier: Any, graph: Graph, balanced: Matrix | None, points: np.ndarray
) -> Matrix:
    """Return the features in the form that `classifier` expects. `points` stand in for none."""
    if isinstance(classifier, DiffusedGAT):
        return points if balanced is None else balanced
    if isinstance(classifier, Architecture):
        return row_normalised(graph.features, graph.num_nodes)
    if graph.features is None:
        return points
    return graph.features if isinstance(graph.features, np.ndarray) else graph.features.toarray()


def build_module(classifier: Any, inputs: int, classes: int, restart: float) -> nn.Module:
    """Return a module to train. A user's own is copied, so that fitting leaves it as it was."""
    if isinstance(classifier, Architecture):
        return classifier.build(inputs, classes, restart)
    module = (
        copy.deepcopy(classifier)
        if isinstance(classifier, nn.Module)
        else classifier(inputs, classes)
    )
    if not isinstance(module, nn.Module):
        raise TypeError(f"classifier(features, classes) returned {module!r}, not a torch module")
    return module


@dataclass
class Predictor:
    """p(Z | W, G, X) as logits: the module's output, plus fixed (N, K) `offsets`."""

    module: nn.Module
    matrix: Matrix
    offsets: Tensor

    def __post_init__(self) -> None:
        self.device = self.offsets.device
        self.features: Features = as_features(self.matrix, self.device)
        self._last: tuple[np.ndarray, Adjacency] | None = None

    def adjacency(self, edges: np.ndarray) -> Adjacency:
        """Lay out distinct undirected `edges` for `logits`."""
        if self._last is None or self._last[0] is not edges:
            self._last = edges, Adjacency(edges, self.matrix.shape[0], self.device)
        return self._last[1]

    def logits(self, graph: Adjacency) -> Tensor:
        """Run the module once, with a fresh draw of W if it is in training mode."""
        if isinstance(self.module, Network):
            return self.module(self.features, graph) + self.offsets
        columns, rows = graph.index
        logits = self.module(self.features, graph.index[:, columns != rows])
        if logits.shape != self.offsets.shape:
            raise ValueError(
                f"the classifier returned logits of shape {tuple(logits.shape)}, but the graph "
                f"needs (nodes, classes) = {tuple(self.offsets.shape)}"
            )
        return logits + self.offsets

    def probabilities(self, edges: np.ndarray) -> np.ndarray:
        """Return the softmax on one graph, without dropout."""
        with isolated(0), torch.no_grad():
            self.draw_weights(False)
            return self.logits(self.adjacency(edges)).softmax(1).cpu().numpy()

    def restricted(self, rows: np.ndarray) -> "Predictor":
        """Return the same module on some of the nodes."""
        return Predictor(
            self.module, self.matrix[rows], self.offsets[torch.as_tensor(rows, device=self.device)]
        )

    def divergence(self) -> Tensor | float:
        """Return the KL divergence of all stochastic attention from its prior."""
        return sum(
            part.divergence() for part in self.module.modules() if isinstance(part, Attention)
        )

    def draw_weights(self, active: bool) -> None:
        """Switch MC dropout and stochastic attention on or off, freezing any batch statistics."""
        self.module.train(active)
        for part in self.module.modules():
            if hasattr(part, "running_mean"):
                part.eval()
