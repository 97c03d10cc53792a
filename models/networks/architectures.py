"""The classifiers that ship: settings that a user chooses, and the modules that they build."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import elu

from bgat_pyro.models.kernels.dropout import dropout
from bgat_pyro.models.kernels.patterns import Adjacency
from bgat_pyro.models.kernels.products import aggregate, diffuse, pad_lanes
from bgat_pyro.models.kernels.sparse_features import Features, drop_features
from bgat_pyro.models.networks.attention import Attention, AttentionLayer, glorot
from bgat_pyro.models.settings import check_count, check_positive, describe


class Network(nn.Module):
    """A classifier of ours. It takes sparse features and an `Adjacency`, not PyG's tensors."""

    def attention_weights(self, features: Features, graph: Adjacency) -> Tensor | None:
        """Return the first attention layer's weight of each arc, averaged over heads."""
        return None


class TwoLayers(Network):
    """Dropout, a layer, an activation, dropout and a second layer."""

    def __init__(
        self, first: nn.Module, second: nn.Module, rate: float, activation: Callable[..., Tensor]
    ) -> None:
        super().__init__()
        self.first, self.second, self.rate, self.activation = first, second, rate, activation

    def forward(self, features: Features, graph: Adjacency) -> Tensor:
        hidden = self.first(drop_features(features, self.rate, self.training), graph)
        return self.second(dropout(self.activation(hidden), self.rate, self.training), graph)

    def attention_weights(self, features: Features, graph: Adjacency) -> Tensor | None:
        if not isinstance(self.first, AttentionLayer):
            return None
        return self.first.attention(self.first.values(features), graph).mean(1)


class Convolution(nn.Module):
    """``D^(-1/2) (A + I) D^(-1/2) X W + b``, equal to PyG's ``GCNConv``."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = glorot(inputs, outputs)
        self.bias = nn.Parameter(self.weight.new_zeros(outputs))

    def forward(self, features: Features, graph: Adjacency) -> Tensor:
        return aggregate(graph, graph.symmetric_weights, features @ self.weight) + self.bias


class Diffusion(Network):
    """Per-node class scores, spread over many hops by one set of attention weights.

    ``h = MLP(x)``, then ``z ← (1 - r) Σ_j √(d_i / d_j) α_ij z_j + r h`` for each hop. Uniform
    attention makes this the symmetric normalisation, under which hubs do not swamp their
    neighbours.
    """

    def __init__(self, inputs: int, classes: int, settings: "DiffusedGAT", restart: float) -> None:
        super().__init__()
        self.rate, self.restart = settings.dropout, restart
        # Stop where a further hop would carry under 2% of the signal.
        self.hops = min(settings.hops, int(np.log(0.02) / np.log(max(1 - restart, 1e-9))))
        self.hidden, self.scores = glorot(inputs, settings.hidden), glorot(settings.hidden, classes)
        self.bias = nn.Parameter(self.scores.new_zeros(classes))
        self.attention = Attention(1, settings.hidden, settings.attention_scale)

    def forward(self, features: Features, graph: Adjacency) -> Tensor:
        hidden = (drop_features(features, self.rate, self.training) @ self.hidden).relu()
        weights = self.attention(hidden.unsqueeze(1), graph)
        root = graph.degrees.sqrt()
        # Dropping whole nodes makes each one's prediction rest on its neighbours too.
        kept = dropout(1 / root, self.rate, self.training)
        scores = kept * (dropout(hidden, self.rate, self.training) @ pad_lanes(self.scores))
        spread = root * diffuse(graph, weights, scores, self.hops, self.restart)
        return spread[:, : len(self.bias)] + self.bias

    def attention_weights(self, features: Features, graph: Adjacency) -> Tensor:
        return self.attention((features @ self.hidden).relu().unsqueeze(1), graph)[:, 0]


@dataclass(frozen=True, repr=False)
class Architecture:
    """The settings that every classifier of ours has."""

    hidden: int = 16
    dropout: float = 0.5

    __repr__ = describe

    def __post_init__(self) -> None:
        check_count("hidden", self.hidden)
        if self.dropout:
            check_positive("dropout", self.dropout, below=1)
        for name in ("heads", "hops"):
            check_count(name, getattr(self, name, 1))
        if (scale := getattr(self, "attention_scale", None)) is not None:
            check_positive("attention_scale", scale)

    def build(self, inputs: int, classes: int, restart: float) -> Network:
        """Return a fresh module. `restart` is how much each hop returns to a node's own signal."""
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

    def build(self, inputs: int, classes: int, restart: float = 1.0) -> Network:
        shared = self.dropout, self.attention_scale
        first = AttentionLayer(inputs, self.heads, self.hidden, *shared)
        second = AttentionLayer(self.heads * self.hidden, 1, classes, *shared)
        return TwoLayers(first, second, self.dropout, elu)


@dataclass(frozen=True, repr=False)
class GCN(Architecture):
    """Two graph convolutions. In the paper's recipe, this gives BGCN."""

    def build(self, inputs: int, classes: int, restart: float = 1.0) -> Network:
        layers = Convolution(inputs, self.hidden), Convolution(self.hidden, classes)
        return TwoLayers(*layers, self.dropout, torch.relu)


@dataclass(frozen=True, repr=False)
class DiffusedGAT(Architecture):
    """The default classifier: a small MLP whose scores spread by stochastic attention.

    Parameters
    ----------
    hidden
        Hidden units.
    dropout
        The rate on features, hidden units and whole nodes.
    hops
        The most hops. How far the scores really travel is inferred for each graph.
    attention_scale
        τ of the attention's prior, which is centred on uniform attention (Eq. 13). A small one
        takes many labels to overcome. None gives deterministic attention.
    """

    hidden: int = 32
    hops: int = 8
    attention_scale: float | None = 0.1

    def build(self, inputs: int, classes: int, restart: float) -> Network:
        return Diffusion(inputs, classes, self, restart)
