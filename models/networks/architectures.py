"""The classifiers that ship: settings that a user chooses, and the modules that they build."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from torch.nn.functional import elu

from bgat_pyro.models.experts.labels import MANY_CLASSES
from bgat_pyro.models.inputs.embedding import broad, unit_rows
from bgat_pyro.models.inputs.features import Matrix
from bgat_pyro.models.inputs.graph_sample import GraphSample
from bgat_pyro.models.networks.attention import AttentionLayer
from bgat_pyro.models.networks.layers import Convolution, Diffusion, TwoAttentionLayers, TwoLayers
from bgat_pyro.models.networks.network import Context, Network, NetworkInput
from bgat_pyro.models.networks.usual_inputs import row_normalised
from bgat_pyro.models.settings import check_count, check_positive, describe

USUAL_EPOCHS = 60


class Task(NamedTuple):
    """What a network is built for. `restart` is what each hop returns to a node's own signal."""

    classes: int
    labels: int
    restart: float = 0.1

    @property
    def effective_labels(self) -> int:
        """The labels, counted for less where many classes share them out."""
        return self.labels * MANY_CLASSES // max(self.classes, MANY_CLASSES)


class Schedule(NamedTuple):
    """The most `epochs`, whether a slice of labels stops them, and the learning rate's `pace`."""

    epochs: int
    stops_early: bool = False
    pace: float = 1.0


def placed(sample: GraphSample, classes: int) -> np.ndarray:
    """Return the nodes' positions, which stand in for features where there are none."""
    return unit_rows(sample.position * broad(sample.spectra[False].variances, classes)).numpy()


@dataclass(frozen=True, repr=False)
class Architecture:
    """The settings that every classifier of ours has."""

    hidden: int = 16
    dropout: float = 0.5

    __repr__ = describe

    def __post_init__(self) -> None:
        if self.dropout:
            check_positive("dropout", self.dropout, below=1)
        for name in ("hidden", "heads", "hops"):
            check_count(name, getattr(self, name, 1))
        if (scale := getattr(self, "attention_scale", None)) is not None:
            check_positive("attention_scale", scale)

    def matrix(self, sample: GraphSample, classes: int, fitted: Any) -> Matrix:
        """Return the features as this network takes them. `fitted` are the fitted graph's."""
        nodes = sample.nodes
        if nodes.given is not None:
            return row_normalised(nodes.given, sample.size, fitted)
        shape = nodes.fitted_count + 1, nodes.fitted_count
        return sp.eye_array(*shape, dtype=np.float32, format="csr")[nodes.fitted_rows]

    def context(self, sample: GraphSample) -> Context | None:
        """Return what else this network reads of a graph."""
        return None

    def schedule(self, labels: int) -> Schedule:
        """Return how it is trained, unless `Training` says otherwise."""
        return Schedule(USUAL_EPOCHS)

    def sized(self, inputs: NetworkInput, task: Task) -> "Architecture":
        """Return these settings with any that depend on the task filled in."""
        return self

    def build(self, inputs: NetworkInput, task: Task) -> Network:
        """Return a fresh module."""
        raise NotImplementedError


@dataclass(frozen=True, repr=False)
class GAT(Architecture):
    """The paper's classifier: two attention layers (Eq. 2–3, 12) with dropout.

    Parameters
    ----------
    hidden
        Units in each head of the first layer.
    dropout
        The rate on each layer's input and on the attention weights.
    heads
        Heads in the first layer. The second has one.
    attention_scale
        τ of stochastic attention's prior (Eq. 13), or None for deterministic attention.
    """

    heads: int = 8
    attention_scale: float | None = None

    def build(self, inputs: NetworkInput, task: Task) -> Network:
        columns, classes = inputs.matrix.shape[1], task.classes
        shared = self.dropout, self.attention_scale
        first = AttentionLayer(columns, self.heads, self.hidden, *shared)
        second = AttentionLayer(self.heads * self.hidden, 1, classes, *shared)
        return TwoAttentionLayers(first, second, self.dropout, elu)


@dataclass(frozen=True, repr=False)
class GCN(Architecture):
    """Two graph convolutions. In the paper's method, this gives BGCN."""

    def build(self, inputs: NetworkInput, task: Task) -> Network:
        columns, classes = inputs.matrix.shape[1], task.classes
        layers = Convolution(columns, self.hidden), Convolution(self.hidden, classes)
        return TwoLayers(*layers, self.dropout, torch.relu)


@dataclass(frozen=True, repr=False)
class DiffusedGAT(Architecture):
    """A small MLP whose scores spread by stochastic attention.

    Parameters
    ----------
    hidden
        Hidden units.
    dropout
        The rate on features, hidden units and whole nodes.
    hops
        The most hops. With `Guidance`, how far the scores really travel is inferred for each graph.
    attention_scale
        τ of the attention's prior, which is centred on uniform attention (Eq. 13). A small one
        takes many labels to overcome. None gives deterministic attention.
    """

    hidden: int = 32
    hops: int = 8
    attention_scale: float | None = 0.1

    def matrix(self, sample: GraphSample, classes: int, fitted: Any) -> Matrix:
        return placed(sample, classes) if sample.nodes.transforms is None else sample.nodes.balanced

    def build(self, inputs: NetworkInput, task: Task) -> Network:
        settings = self.hidden, self.dropout, self.hops, self.attention_scale
        return Diffusion(inputs.matrix.shape[1], task.classes, *settings, task.restart)
