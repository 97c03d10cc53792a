"""A user's own torch module as the classifier."""

import copy
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from bgat_pyro.models.inputs.features import Matrix, as_dense
from bgat_pyro.models.inputs.graph_sample import GraphSample
from bgat_pyro.models.networks.architectures import Architecture, Task, placed
from bgat_pyro.models.networks.network import Network, NetworkInput


class OwnNetwork(Network):
    """Calls a module on dense ``(x, edge_index)``, as PyG's are called."""

    def __init__(self, module: nn.Module, classes: int) -> None:
        super().__init__()
        self.module, self.classes = module, classes

    def forward(self, inputs: NetworkInput) -> Tensor:
        columns, rows = inputs.graph.index
        logits = self.module(inputs.features, inputs.graph.index[:, columns != rows])
        if logits.shape != (shape := (len(inputs.labels), self.classes)):
            raise ValueError(
                f"the classifier returned logits of shape {tuple(logits.shape)}, but the graph "
                f"needs (nodes, classes) = {shape}"
            )
        return logits

    @property
    def learnt(self) -> nn.Module:
        return self.module


@dataclass(frozen=True, repr=False)
class OwnArchitecture(Architecture):
    """A module, or a function ``(features, classes) -> module``."""

    classifier: Any = None

    def matrix(self, sample: GraphSample, classes: int, fitted: Any) -> Matrix:
        given = sample.nodes.given
        return placed(sample, classes) if given is None else as_dense(given)

    def build(self, inputs: NetworkInput, task: Task) -> Network:
        """Copy a module, so that fitting leaves the user's as it was."""
        given = self.classifier
        made = isinstance(given, nn.Module)
        module = copy.deepcopy(given) if made else given(inputs.matrix.shape[1], task.classes)
        if not isinstance(module, nn.Module):
            raise TypeError(
                f"classifier(features, classes) returned {module!r}, not a torch module"
            )
        return OwnNetwork(module, task.classes)
