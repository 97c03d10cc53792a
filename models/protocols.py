"""The four replaceable parts of Eq. 10, and the optional abilities of a prior.

======================  ==============  =====================================
Factor                  Part            Signature
======================  ==============  =====================================
p(ζ | G_obs)            `Prior`         a Pyro model, and edge probabilities
                        `Engine`        model, data, start, seed → draws
p(G | ζ)                `GraphSampler`  ζ, graph, generator → edges
p(W | Y, X, G)          `Classifier`    features, edges → logits
======================  ==============  =====================================
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

import numpy as np
from torch import Tensor

from bgat_pyro.graph import Graph

Params = dict[str, Tensor]
"""One value of ζ: a tensor for each latent site of a prior's model, by the site's name."""


@runtime_checkable
class Prior(Protocol):
    """A family of random graphs. Any object with these two methods is one."""

    def model(self, graph: Graph) -> Any:
        """Draw ζ with ``pyro.sample``. The edges' likelihood is added by the library."""

    def edge_probabilities(self, params: Params, source: Tensor, target: Tensor) -> Tensor:
        """Return the probability of an edge for each pair of row positions, given ζ."""


@runtime_checkable
class DrawsGraphs(Protocol):
    """A prior that draws a whole graph without visiting every pair."""

    def draw_edges(
        self, params: Params, graph: Graph, generator: np.random.Generator
    ) -> np.ndarray:
        """Return the (E, 2) edges of one graph drawn from p(G | ζ)."""


@runtime_checkable
class HasMemberships(Protocol):
    """A prior that places nodes in communities."""

    def memberships(self, params: Params) -> Tensor:
        """Return π, (N, K)."""


@runtime_checkable
class Informable(Protocol):
    """A prior whose communities can take the classifier's beliefs into account (§IV-B)."""

    def informed_by(self, beliefs: np.ndarray) -> Prior:
        """Return this prior, centred on the (N, classes) probabilities `beliefs`."""


@dataclass(frozen=True)
class Draws:
    """What an engine returns.

    Attributes
    ----------
    samples
        Each latent site's draws, of shape (chains, draws, ...).
    kind
        ``"mcmc"``, ``"variational"`` (a chain is one restart) or ``"point"``.
    stats
        Statistics of each draw, of shape (chains, draws), under ArviZ's names.
    history
        Anything else that describes the run, such as the ELBO of each step.
    """

    samples: dict[str, np.ndarray]
    kind: str
    stats: dict[str, np.ndarray] = field(default_factory=dict)
    history: dict[str, np.ndarray] = field(default_factory=dict)


@runtime_checkable
class Engine(Protocol):
    """A way to approximate the posterior of a Pyro model. It knows no particular prior."""

    def run(self, model: Callable[[Any], Any], data: Any, start: Params, seed: int) -> Draws:
        """Fit ``model(data)``, beginning at `start` for the sites that it names."""


class GraphSampler(Protocol):
    """p(G | ζ): graphs redrawn whole, or conditioned on the observed one."""

    def __call__(self, params: Params, graph: Graph, generator: np.random.Generator) -> np.ndarray:
        """Return the (E, 2) distinct edges of one graph."""


class Classifier(Protocol):
    """A ``torch.nn.Module`` whose dropout, left on, draws from q(W)."""

    def __call__(self, features: Any, edges: Any) -> Tensor:
        """Return the (N, classes) logits."""
