"""Building a network for a graph, and what it is trained on."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import torch

from bgat_pyro.inference.config import Config
from bgat_pyro.inference.isolation import child_seed, isolated
from bgat_pyro.inference.predictor import Predictor, Zeta, zetas
from bgat_pyro.inference.stacking.prior_experts import PriorFitter
from bgat_pyro.inference.stacking.stacker import Stacker
from bgat_pyro.inference.training.learner import Guide
from bgat_pyro.models.inputs.graph_sample import GraphSample
from bgat_pyro.models.kernels.products import aggregate
from bgat_pyro.models.networks.architectures import Task
from bgat_pyro.models.networks.distilled import Distilled
from bgat_pyro.models.networks.network import Network, NetworkInput
from bgat_pyro.models.protocols import Draws

# The network gives this much of the stack's answer, at no cost in accuracy. With more labels its
# job is what the experts miss, and on a large graph the passes would cost too much.
_TAKEN_OVER, _FEW_LABELS = 0.25, 500


def assemble(
    architecture: Any, sample: GraphSample, fitted: Any, labels: np.ndarray, task: Task, device: str
) -> tuple[Any, Network, NetworkInput]:
    """Return the architecture sized for the task, a fresh network, and the sample's layout."""
    matrix = architecture.matrix(sample, task.classes, fitted)
    shown = torch.tensor(labels, device=device)
    inputs = NetworkInput(matrix, sample.edges, shown).with_edges(
        sample.adjacency, sample.edges, architecture.context(sample)
    )
    architecture = architecture.sized(inputs, task)
    return architecture, architecture.build(inputs, task).to(device), inputs


def distilled_share(model: Predictor, stacker: Stacker, config: Config) -> float:
    """Return the part of the stack's logits that the network's output layer will give."""
    if not (model.network.distils and config.guidance and config.guidance.unlabelled):
        return 0.0
    few = len(stacker.labels.rows) < _FEW_LABELS and not model.source.sample.is_large
    return 1 - model.offset * (1 - _TAKEN_OVER * few)


def distil(model: Predictor, stacker: Stacker, zeta: Zeta, share: float) -> Distilled:
    """Fit the trained network's output layer to the stack's beliefs about the unlabelled nodes."""
    sample, labels = model.source.sample, stacker.labels
    model.network.draw_weights(False)
    attention = model.network.attention_weights(model.inputs)
    assert attention is not None
    rows = torch.from_numpy(sample.nodes.classified).index_fill(0, labels.rows, False)
    if rows.sum() < len(labels.rows):
        rows = torch.from_numpy(sample.nodes.classified)
    return Distilled.learn(
        model.tables(zeta),
        partial(aggregate, sample.adjacency, attention.cpu()[:, None]),
        stacker.logits,
        rows.nonzero()[:, 0],
        share,
    )


def guide_of(stacker: Stacker, model: Predictor, config: Config) -> Guide:
    """Return the stack's logits for training: at a labelled node, those blind to its label."""
    offset = 1.0 if distilled_share(model, stacker, config) else model.offset
    pull = config.guidance.unlabelled if config.guidance else 0
    logits = stacker.logits.index_copy(0, stacker.labels.rows, stacker.as_labelled)
    logits -= logits.mean(1, keepdim=True)
    return Guide(
        (offset * logits).to(config.device), stacker.logits.softmax(1).to(config.device), pull
    )


@dataclass(eq=False)
class DrawnInputs:
    """Draws the graph of each training step, going round `count` draws of the prior's ζ.

    Graphs that are conditioned on the observed one differ little, so one for each ζ is reused.
    """

    model: Predictor
    prior: PriorFitter
    count: int
    seed: int
    _draws: Draws | None = field(default=None, init=False)
    _zetas: list[Zeta] = field(default_factory=list, init=False)
    _stages: dict[int, NetworkInput] = field(default_factory=dict, init=False)

    def __call__(self, step: int, generator: np.random.Generator) -> NetworkInput:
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

    def _drawn(self, turn: int, generator: np.random.Generator) -> NetworkInput:
        with torch.no_grad():
            return self.model.inputs_of(self.model.source.draw(self._zetas[turn], generator))
