"""What every classifier is run as, and what it is run on."""

from __future__ import annotations

import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from bgat_pyro.models.inputs.features import Matrix
from bgat_pyro.models.kernels.arc_softmax import attend
from bgat_pyro.models.kernels.patterns import Adjacency
from bgat_pyro.models.kernels.sparse_features import Features, as_features
from bgat_pyro.models.networks.attention import Attention

# The log weight of a node's own arc among its neighbours': it counts only where there are none.
_OWN_ARC = -30.0


@dataclass(frozen=True, eq=False)
class Context:
    """What a network may know of a graph besides its features and its edges.

    Attributes
    ----------
    side
        (N, D) roles and positions.
    trust
        How much each edge counts.
    attributes
        (E, 2, M): each edge's evidence, weight, type and direction, as seen from each of its ends.
    """

    side: Tensor
    trust: np.ndarray
    attributes: np.ndarray


@dataclass(eq=False)
class NetworkInput:
    """One graph laid out for a network, on its device. `labels` are those it may see, or -1."""

    matrix: Matrix
    edges: np.ndarray
    labels: Tensor
    context: Context | None = None
    values: Tensor | None = field(default=None, init=False)
    """What a `Distilled` output layer takes from each node, if there is one."""
    label_gain: float = field(default=1.0, init=False)
    """Makes up for the labels that are hidden in training, as dropout's scaling does."""
    device: Any = field(init=False)

    def __post_init__(self) -> None:
        self.device = self.labels.device

    @cached_property
    def features(self) -> Features:
        """The feature matrix."""
        return as_features(self.matrix, self.device)

    @cached_property
    def graph(self) -> Adjacency:
        """The edges, with a self-loop at each node."""
        return Adjacency(self.edges, len(self.labels), self.device)

    @cached_property
    def side(self) -> Tensor:
        """See `Context`."""
        assert self.context is not None
        return self.context.side.to(self.device)

    @cached_property
    def log_trust(self) -> Tensor:
        """(arcs, 1)."""
        assert self.context is not None
        logs = self.graph.arc_values(np.log(self.context.trust.clip(1e-6)), _OWN_ARC)
        return torch.as_tensor(logs[:, None], device=self.device)

    @cached_property
    def even_weights(self) -> Tensor:
        """(arcs, 1): attention that follows trust alone."""
        nothing = self.log_trust.new_zeros(self.graph.size, 1)
        return attend(self.graph, nothing, nothing, self.log_trust)

    @cached_property
    def arc_attributes(self) -> Tensor:
        """(arcs, M)."""
        assert self.context is not None
        graph, attributes = self.graph, self.context.attributes
        table = np.zeros((len(graph.columns), attributes.shape[2]), np.float32)
        table[graph.first], table[graph.opposite[graph.first]] = attributes[:, 0], attributes[:, 1]
        return torch.as_tensor(table, device=self.device)

    def with_edges(
        self, graph: Adjacency, edges: np.ndarray, context: Context | None
    ) -> NetworkInput:
        """Return the same nodes with other `edges`, which `graph` lays out for the CPU."""
        other = replace(self, edges=edges, context=context)
        vars(other)["features"] = self.features
        if self.device.type == "cpu":
            vars(other)["graph"] = graph
        return other

    def showing(self, labels: Tensor, gain: float = 1.0) -> NetworkInput:
        """Return this input, with its layout, showing other labels."""
        for name in (
            "features",
            "graph",
            *(("side", "log_trust", "arc_attributes") if self.context else ()),
        ):
            getattr(self, name)
        other = copy.copy(self)
        other.labels, other.label_gain = labels, gain
        return other

    def restricted(self, rows: np.ndarray) -> NetworkInput:
        """Return the graph among `rows`, in that order."""
        place = np.full(len(self.labels), -1, np.int32)
        place[rows] = np.arange(len(rows))
        ends, context = place[self.edges], self.context
        inside = (ends[:, 0] >= 0) & (ends[:, 1] >= 0)
        if context is not None:
            context = Context(context.side[rows], context.trust[inside], context.attributes[inside])
        return NetworkInput(self.matrix[rows], ends[inside], self.labels[rows], context)


class Network(nn.Module):
    """A module that maps a `NetworkInput` to (N, classes) logits."""

    sees_labels = False
    """Whether it reads ``inputs.labels``, so that a label must be hidden while it is a target."""

    depth: int | None = None
    """How many hops away a node can still be heard, if that is known."""
    distils = False
    """Whether it has a `Distilled` output layer, which attends by `attention_weights`."""

    def beside(self, stacked: Tensor, inputs: NetworkInput) -> Tensor:
        """Return its logits added to the stack's."""
        return stacked + self(inputs)

    def attention_weights(self, inputs: NetworkInput) -> Tensor | None:
        """Return the first attention layer's weight of each arc, averaged over heads."""
        return None

    @property
    def learnt(self) -> nn.Module:
        """The module whose ``state_dict`` a fit keeps."""
        return self

    @property
    def stack_share(self) -> float:
        """What `beside` multiplies the stack's logits by."""
        return 1.0

    @property
    def is_silent(self) -> bool:
        """Whether `beside` is known to return the stack's logits as they are."""
        return False

    def take_over(self, weights: dict[str, np.ndarray]) -> bool:
        """Load those of an earlier network's `weights` that fit, and say whether there were any."""
        fresh = self.learnt.state_dict()
        fitting = {
            name: torch.tensor(value)
            for name, value in weights.items()
            if name in fresh and value.shape == fresh[name].shape
        }
        if weights and not fitting:
            raise ValueError("start is a fit with another classifier: none of its weights fit")
        self.learnt.load_state_dict(fitting, strict=False)
        return bool(fitting)

    def divergence(self) -> Tensor | float:
        """Return the KL divergence of all stochastic attention from its prior."""
        return sum(part.divergence() for part in self.modules() if isinstance(part, Attention))

    def draw_weights(self, active: bool) -> None:
        """Switch MC dropout and stochastic attention on or off, freezing any batch statistics."""
        self.train(active)
        for part in self.modules():
            if hasattr(part, "running_mean"):
                part.eval()
