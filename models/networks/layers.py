"""The two-layer networks of the paper and its baselines, and a diffusing one."""

from collections.abc import Callable

import numpy as np
from torch import Tensor, nn

from bgat_pyro.models.kernels.dropout import dropout
from bgat_pyro.models.kernels.patterns import Adjacency
from bgat_pyro.models.kernels.products import aggregate, diffuse, pad_lanes
from bgat_pyro.models.kernels.sparse_features import Features, drop_features
from bgat_pyro.models.networks.attention import Attention, AttentionLayer, glorot
from bgat_pyro.models.networks.network import Network, NetworkInput

# Diffusion stops where a further hop would carry less of the signal than this.
_FAINTEST_HOP = 0.02


class TwoLayers(Network):
    """Dropout, a layer, an activation, dropout and a second layer."""

    def __init__(
        self, first: nn.Module, second: nn.Module, rate: float, activation: Callable[..., Tensor]
    ) -> None:
        super().__init__()
        self.first, self.second, self.rate, self.activation = first, second, rate, activation

    def forward(self, inputs: NetworkInput) -> Tensor:
        features, graph = inputs.features, inputs.graph
        hidden = self.first(drop_features(features, self.rate, self.training), graph)
        return self.second(dropout(self.activation(hidden), self.rate, self.training), graph)


class TwoAttentionLayers(TwoLayers):
    """`TwoLayers` that report their attention."""

    first: AttentionLayer

    def attention_weights(self, inputs: NetworkInput) -> Tensor:
        return self.first.attention(self.first.values(inputs.features), inputs.graph).mean(1)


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

    def __init__(
        self,
        inputs: int,
        classes: int,
        hidden: int,
        rate: float,
        hops: int,
        scale: float | None,
        restart: float,
    ) -> None:
        super().__init__()
        self.rate, self.restart = rate, restart
        self.hops = min(hops, int(np.log(_FAINTEST_HOP) / np.log(max(1 - restart, 1e-9))))
        self.hidden, self.scores = glorot(inputs, hidden), glorot(hidden, classes)
        self.bias = nn.Parameter(self.scores.new_zeros(classes))
        self.attention = Attention(1, hidden, scale)

    def forward(self, inputs: NetworkInput) -> Tensor:
        features, graph = inputs.features, inputs.graph
        hidden = (drop_features(features, self.rate, self.training) @ self.hidden).relu()
        weights = self.attention(hidden.unsqueeze(1), graph)
        root = graph.degrees.sqrt()
        # Dropping whole nodes makes each one's prediction rest on its neighbours too.
        kept = dropout(1 / root, self.rate, self.training)
        scores = kept * (dropout(hidden, self.rate, self.training) @ pad_lanes(self.scores))
        spread = root * diffuse(graph, weights, scores, self.hops, self.restart)
        return spread[:, : len(self.bias)] + self.bias

    def attention_weights(self, inputs: NetworkInput) -> Tensor:
        return self.attention((inputs.features @ self.hidden).relu().unsqueeze(1), inputs.graph)[
            :, 0
        ]
