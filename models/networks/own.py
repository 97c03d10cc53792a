"""A user's own torch module as the classifier."""

import copy
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from bgat_pyro.models.experts.features import Matrix, as_dense
from bgat_pyro.models.experts.scene import Scene
from bgat_pyro.models.networks.architectures import Architecture, Task, placed
from bgat_pyro.models.networks.network import Network, Stage


class OwnNetwork(Network):
    """Calls a module on dense ``(x, edge_index)``, as PyG's are called."""

    def __init__(self, module: nn.Module, classes: int) -> None:
        super().__init__()
        self.module, self.classes = module, classes

    def forward(self, stage: Stage) -> Tensor:
        columns, rows = stage.graph.index
        logits = self.module(stage.features, stage.graph.index[:, columns != rows])
        if logits.shape != (shape := (len(stage.labels), self.classes)):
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

    def matrix(self, scene: Scene, classes: int, fitted: Any) -> Matrix:
        given = scene.nodes.given
        return placed(scene, classes) if given is None else as_dense(given)

    def build(self, stage: Stage, task: Task) -> Network:
        """Copy a module, so that fitting leaves the user's as it was."""
        given = self.classifier
        made = isinstance(given, nn.Module)
        module = copy.deepcopy(given) if made else given(stage.matrix.shape[1], task.classes)
        if not isinstance(module, nn.Module):
            raise TypeError(
                f"classifier(features, classes) returned {module!r}, not a torch module"
            )
        return OwnNetwork(module, task.classes)
