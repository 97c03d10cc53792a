"""Building a network for a graph, and what it is trained on."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from bgat_pyro.inference.classifier.learner import Guide
from bgat_pyro.inference.forecaster import Forecaster, Zeta, zetas
from bgat_pyro.inference.isolation import child_seed, isolated
from bgat_pyro.inference.pooling.council import Council
from bgat_pyro.inference.pooling.prior_experts import PriorFitter
from bgat_pyro.inference.recipe import Recipe
from bgat_pyro.models.experts.scene import Scene
from bgat_pyro.models.networks.architectures import Task
from bgat_pyro.models.networks.network import Network, Stage
from bgat_pyro.models.protocols import Draws


def assemble(
    architecture: Any, scene: Scene, fitted: Any, labels: np.ndarray, task: Task, device: str
) -> tuple[Any, Network, Stage]:
    """Return the architecture sized for the task, a fresh network, and the scene's layout."""
    matrix = architecture.matrix(scene, task.classes, fitted)
    shown = torch.tensor(labels, device=device)
    stage = Stage(matrix, scene.edges, shown).with_edges(
        scene.adjacency, scene.edges, architecture.context(scene)
    )
    architecture = architecture.sized(stage, task)
    return architecture, architecture.build(stage, task).to(device), stage


def guide_of(council: Council, recipe: Recipe) -> Guide:
    """Return the pool's logits for training: at a labelled node, those blind to its label."""
    offset, pull = (
        (recipe.guidance.offset, recipe.guidance.unlabelled) if recipe.guidance else (0, 0)
    )
    logits = council.logits.index_copy(
        0, council.labels.rows, council.held_out + council.labelled_shift
    )
    logits -= logits.mean(1, keepdim=True)
    return Guide(
        (offset * logits).to(recipe.device), council.logits.softmax(1).to(recipe.device), pull
    )


@dataclass(eq=False)
class DrawnStages:
    """Draws the graph of each training step, going round `count` draws of the prior's ζ.

    Graphs that are conditioned on the observed one differ little, so one for each ζ is reused.
    """

    model: Forecaster
    prior: PriorFitter
    count: int
    seed: int
    _draws: Draws | None = field(default=None, init=False)
    _zetas: list[Zeta] = field(default_factory=list, init=False)
    _stages: dict[int, Stage] = field(default_factory=dict, init=False)

    def __call__(self, step: int, generator: np.random.Generator) -> Stage:
        if self._draws is not self.prior.draws:
            self._draws, self._stages = self.prior.draws, {}
            self._zetas = zetas([self.prior], self.count)
        turn = step % len(self._zetas)
        if not self.model.source.sampler.judges_edges:
            return self._drawn(turn, generator)
        if turn not in self._stages:
            with isolated(seed := child_seed(self.seed, turn, 0)):
                self._stages[turn] = self._drawn(turn, np.random.default_rng(seed))
        return self._stages[turn]

    def _drawn(self, turn: int, generator: np.random.Generator) -> Stage:
        with torch.no_grad():
            return self.model.staged(self.model.source.draw(self._zetas[turn], generator))
