"""The default network: residual attention layers that see each edge's evidence."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn

from bgat_pyro.models.inputs.embedding import FEATURE_DIRECTIONS
from bgat_pyro.models.inputs.features import Matrix
from bgat_pyro.models.inputs.graph_sample import GraphSample
from bgat_pyro.models.kernels.dropout import dropout
from bgat_pyro.models.kernels.products import aggregate
from bgat_pyro.models.kernels.sparse_features import drop_features
from bgat_pyro.models.networks.architectures import Schedule, Task, placed
from bgat_pyro.models.networks.attention import Attention, glorot
from bgat_pyro.models.networks.network import Context, Network, NetworkInput
from bgat_pyro.models.settings import check_count, check_positive, describe

HEAD_WIDTH = 8
# Attention starts uniform, and an edge's few attributes must move far to change it.
_ATTRIBUTE_GAIN = 8.0
# From this many labels a slice of them can tell when to stop, and each doubling adds a layer.
_MANY_LABELS, _MOST_LAYERS = 200, 5
# Past this mean degree, two hops already reach much of the graph.
_DENSE_DEGREE, _DENSE_LAYERS = 12, 2
_FEWEST_EPOCHS, _MOST_EPOCHS, _LABELS_PER_EPOCH = 5, 300, 5
# With too few labels to say when to stop, full steps overfit.
_CAUTIOUS_PACE = 0.15
# The width for few labels, for many, and for many labels of many classes.
_WIDTHS, _WIDER_FROM = (16, 32, 48), 8
# Scales a log likelihood ratio to the size of the other attributes.
_EVIDENCE_SCALE = 0.2
# Labels and roles start as lesser inputs than the features.
_LABEL_SCALE, _SIDE_SCALE = 0.1, 0.3


class ResidualLayer(nn.Module):
    """``h_i ← h_i + W₂ ReLU(W₁ [n_i ‖ Σ_j α_ij n_j])``, n being the layer norm of h.

    A node's own state stays apart from its neighbours' mean, so they need not agree. Each head's
    ``α_ij ∝ trust_ij · exp(LeakyReLU(θ · [n_j ‖ n_i]) + φ · a_ij)``, a being the edge's
    log odds and attributes.
    """

    def __init__(self, hidden: int, attributes: int, rate: float, scale: float | None) -> None:
        super().__init__()
        self.rate, self.heads = rate, hidden // HEAD_WIDTH
        self.norm, self.attention = nn.LayerNorm(hidden), Attention(self.heads, HEAD_WIDTH, scale)
        self.by_mark = nn.Parameter(torch.zeros(attributes, self.heads))
        self.own, self.near, self.out = (glorot(hidden, hidden) for _ in range(3))
        self.bias = nn.Parameter(torch.zeros(hidden))

    def weights(self, normed: Tensor, inputs: NetworkInput, uniform: bool) -> Tensor:
        """Return α, (arcs, heads)."""
        if uniform:
            return inputs.even_weights.expand(-1, self.heads)
        bias = torch.addmm(
            inputs.log_trust, inputs.arc_attributes, self.by_mark, alpha=_ATTRIBUTE_GAIN
        )
        return self.attention(normed.unflatten(1, (self.heads, -1)), inputs.graph, bias)

    def forward(self, state: Tensor, inputs: NetworkInput, uniform: bool) -> tuple[Tensor, Tensor]:
        """Return the next state, and α."""
        weights = self.weights(normed := self.norm(state), inputs, uniform)
        near = aggregate(inputs.graph, weights, normed.unflatten(1, (self.heads, -1))).flatten(1)
        mixed = torch.addmm(self.bias, normed, self.own).addmm_(near, self.near).relu_()
        return torch.addmm(state, dropout(mixed, self.rate, self.training), self.out), weights


class Residual(Network):
    """Features, roles and the visible labels, through `ResidualLayer` s. Its logits start at 0."""

    sees_labels = distils = True

    def __init__(
        self,
        inputs: NetworkInput,
        classes: int,
        hidden: int,
        layers: int,
        rate: float,
        scale: float | None,
        uniform: bool,
    ) -> None:
        super().__init__()
        self.rate, self.uniform, self.depth = rate, uniform, layers
        self.from_features = glorot(inputs.features.shape[1], hidden)
        self.from_side = glorot(inputs.side.shape[1], hidden)
        self.from_label = nn.Parameter(torch.randn(classes, hidden) * _LABEL_SCALE)
        self.pool_gain = nn.Parameter(torch.ones(()))
        spread, mean = torch.std_mean(inputs.side.cpu(), 0, correction=0)
        self.side_mean, self.side_spread = (nn.Parameter(x, False) for x in (mean, spread + 0.1))
        attributes = inputs.arc_attributes.shape[1]
        self.layers = nn.ModuleList(
            ResidualLayer(hidden, attributes, rate, scale) for _ in range(layers)
        )
        self.norm, self.scores = nn.LayerNorm(hidden), nn.Parameter(torch.zeros(hidden, classes))

    def forward(self, inputs: NetworkInput) -> Tensor:
        state, attention = self.layers[0](self._embedded(inputs), inputs, self.uniform)
        for layer in self.layers[1:]:
            state, _ = layer(state, inputs, self.uniform)
        logits = self.norm(state) @ self.scores
        if inputs.values is None:
            return logits
        own, near = inputs.values.unbind(1)
        near = aggregate(inputs.graph, attention.mean(1, keepdim=True), near.contiguous())
        return logits + self.pool_gain * (own + near)

    def beside(self, stacked: Tensor, inputs: NetworkInput) -> Tensor:
        # Where it relearns what the experts know, they must give way or it is counted twice.
        return self.pool_gain * stacked + self(inputs)

    @property
    def stack_share(self) -> float:
        return self.pool_gain.item()

    @property
    def is_silent(self) -> bool:
        return not self.scores.any() and self.stack_share == 1

    def take_over(self, weights: dict[str, np.ndarray]) -> bool:
        """Start afresh: earlier weights may have seen the labels that now decide when to stop."""
        return False

    def attention_weights(self, inputs: NetworkInput) -> Tensor:
        first = cast(ResidualLayer, self.layers[0])
        return first.weights(first.norm(self._embedded(inputs)), inputs, self.uniform).mean(1)

    def _embedded(self, inputs: NetworkInput) -> Tensor:
        features = inputs.features
        if features.shape[1] > FEATURE_DIRECTIONS:
            features = drop_features(features, self.rate, self.training)
        side = (inputs.side - self.side_mean) / self.side_spread
        state = torch.addmm(features @ self.from_features, side, self.from_side, alpha=_SIDE_SCALE)
        rows = (inputs.labels >= 0).nonzero()[:, 0]
        return state.index_add(
            0, rows, self.from_label[inputs.labels[rows]], alpha=inputs.label_gain
        )


@dataclass(frozen=True, repr=False)
class ResidualGAT:
    """The default classifier: residual attention layers that learn what the experts miss.

    Its output layer learns the stack's beliefs, and gives a part of them in the experts' place.

    Parameters
    ----------
    hidden
        Units in each layer, a multiple of 8: each head has 8. By default 16 to 48, by the numbers
        of labels and classes.
    dropout
        The rate on hidden units, and on features if there are many.
    layers
        By default 1 below 400 labels and one more for each doubling: at most 5, or 2 on a dense
        graph.
    attention_scale
        τ of the attention's prior, which is centred on uniform attention (Eq. 13). None gives
        deterministic attention, and 0 keeps it uniform.
    """

    hidden: int | None = None
    dropout: float = 0.2
    layers: int | None = None
    attention_scale: float | None = 0.5

    hands_on = False
    """Its weights fit no other network, so a later fit cannot start from them."""
    __repr__ = describe

    def __post_init__(self) -> None:
        for name in ("hidden", "layers"):
            if (count := getattr(self, name)) is not None:
                check_count(name, count)
        if (self.hidden or 0) % HEAD_WIDTH:
            raise ValueError(f"hidden must be a multiple of {HEAD_WIDTH}, not {self.hidden}")
        if self.dropout:
            check_positive("dropout", self.dropout, below=1)
        if self.attention_scale:
            check_positive("attention_scale", self.attention_scale)

    def matrix(self, sample: GraphSample, classes: int, fitted: Any) -> Matrix:
        """See `Architecture`."""
        if (transforms := sample.nodes.transforms) is None:
            return placed(sample, classes)
        if transforms.scales is None:
            return sample.nodes.balanced
        return sample.nodes.columns.numpy() * sample.nodes.columns.shape[1] ** -0.25

    def context(self, sample: GraphSample) -> Context:
        """Return the nodes' roles, and each edge's evidence, weight, type and direction."""
        links, graph = sample.links, sample.adjacency
        seen = sample.seen(bool(links.reading.names))
        both = [sample.by_pair(_EVIDENCE_SCALE * links.evidence), sample.by_pair(links.ranks)]
        attributes = np.stack(both, axis=1)[:, None].repeat(2, axis=1)
        if seen.relations.shape[1] > 1:
            arcs = np.column_stack([graph.first, graph.opposite[graph.first]])
            attributes = np.concatenate([attributes, seen.relations.numpy()[arcs] > 0], axis=2)
        return Context(seen.roles, sample.trust, attributes)

    def schedule(self, labels: int) -> Schedule:
        """Train longer with more labels, and with many stop by a slice of them."""
        if labels < _MANY_LABELS:
            return Schedule(_FEWEST_EPOCHS, pace=_CAUTIOUS_PACE)
        return Schedule(min(labels // _LABELS_PER_EPOCH, _MOST_EPOCHS), stops_early=True)

    def sized(self, inputs: NetworkInput, task: Task) -> ResidualGAT:
        """See `Architecture`."""
        dense = 2 * len(inputs.edges) > _DENSE_DEGREE * len(inputs.labels)
        most = _DENSE_LAYERS if dense else _MOST_LAYERS
        layers = int(np.clip(1 + np.log2(task.effective_labels / _MANY_LABELS), 1, most))
        hidden = _WIDTHS[
            0 if task.effective_labels < _MANY_LABELS else 1 + (task.classes > _WIDER_FROM)
        ]
        return replace(self, hidden=self.hidden or hidden, layers=self.layers or layers)

    def build(self, inputs: NetworkInput, task: Task) -> Network:
        """See `Architecture`."""
        assert self.hidden and self.layers
        settings = self.hidden, self.layers, self.dropout, self.attention_scale or None
        return Residual(inputs, task.classes, *settings, uniform=self.attention_scale == 0)
