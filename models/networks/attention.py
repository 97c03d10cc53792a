"""Attention weights (Eq. 3 and 12), their stochastic form (Eq. 13), and the GAT layer."""

import math

import torch
from torch import Tensor, nn

from bgat_pyro.models.kernels.arc_softmax import attend
from bgat_pyro.models.kernels.dropout import dropout
from bgat_pyro.models.kernels.patterns import Adjacency
from bgat_pyro.models.kernels.products import aggregate
from bgat_pyro.models.kernels.sparse_features import Features


def glorot(rows: int, columns: int) -> nn.Parameter:
    """Return a (rows, columns) weight with Glorot's uniform start."""
    return nn.Parameter(nn.init.xavier_uniform_(torch.empty(rows, columns, device="cpu")))


class Attention(nn.Module):
    """``α_ij = softmax_j LeakyReLU(θ · [h_j ‖ h_i])`` for each head.

    With a `prior_scale` τ, θ is random (Eq. 13). Its prior N(0, τ²) is centred on uniform
    attention, and its Gaussian posterior is drawn by reparameterisation whenever dropout is on.

    Takes values of shape (N, heads, width) and returns weights of shape (arcs, heads). A `bias`
    of that shape is added to the scores.
    """

    def __init__(self, heads: int, width: int, prior_scale: float | None = None) -> None:
        super().__init__()
        self.prior_scale = prior_scale
        self.source, self.target = glorot(heads, width), glorot(heads, width)
        if prior_scale is not None:
            nn.init.zeros_(self.source)
            nn.init.zeros_(self.target)
            start = torch.full((2, heads, width), math.log(prior_scale / 2), device="cpu")
            self.log_scale = nn.Parameter(start)

    def forward(self, values: Tensor, graph: Adjacency, bias: Tensor | None = None) -> Tensor:
        vectors = torch.stack([self.source, self.target])
        if self.prior_scale is not None and self.training:
            vectors = vectors + self.log_scale.exp() * torch.randn_like(vectors)
        # One block-diagonal product scores every head, far faster than a sum over a short axis.
        heads = len(self.source)
        blocks = vectors.unsqueeze(2) * torch.eye(heads, device=values.device).unsqueeze(-1)
        source, target = (values.flatten(1) @ blocks.view(2 * heads, -1).T).chunk(2, dim=1)
        return attend(graph, source, target, bias)

    def divergence(self) -> Tensor:
        """Return KL(q(θ) ‖ p(θ)), which is 0 for deterministic attention."""
        if self.prior_scale is None:
            return self.source.new_zeros(())
        log_ratio = 2 * (self.log_scale - math.log(self.prior_scale))
        shift = torch.stack([self.source, self.target]) / self.prior_scale
        return (log_ratio.exp() + shift.square() - 1 - log_ratio).sum() / 2


class AttentionLayer(nn.Module):
    """Eq. 2, equal to PyG's ``GATConv``: ``h_i = ‖_heads Σ_j α_ij W x_j + b``.

    Takes features of shape (N, inputs) and returns (N, heads · width).
    """

    def __init__(
        self, inputs: int, heads: int, width: int, rate: float, prior_scale: float | None = None
    ) -> None:
        super().__init__()
        self.heads, self.rate = heads, rate
        self.weight = glorot(inputs, heads * width)
        self.bias = nn.Parameter(self.weight.new_zeros(heads * width))
        self.attention = Attention(heads, width, prior_scale)

    def values(self, features: Features) -> Tensor:
        """Return W x, (N, heads, width)."""
        return (features @ self.weight).unflatten(1, (self.heads, -1))

    def forward(self, features: Features, graph: Adjacency) -> Tensor:
        values = self.values(features)
        weights = dropout(self.attention(values, graph), self.rate, self.training)
        return aggregate(graph, weights, values).flatten(1) + self.bias
