"""The replaceable parts of Eq. 10, and the optional abilities of a prior.

======================  ==============  =====================================
Factor                  Part            Signature
======================  ==============  =====================================
p(ζ | G_obs)            `Prior`         a Pyro model, and edge probabilities
                        `Engine`        model, data, start, seed → draws
p(reports | G)          `Measurement`   a Pyro model, and each pair's likelihoods
p(Y | ζ), p(X | ζ)      `Observation`   prior, ζ, graph → observed sites
p(G | ζ)                `GraphSampler`  ζ, graph, generator → edges
p(W | Y, X, G)          `Expert`        scene, labels → (scene → class scores)
                        `Classifier`    features, edges → logits
======================  ==============  =====================================

A prior may also have three plain attributes:

``has_likelihood = False``
    The prior is built from the observed graph and gives it no probability. Nothing is fitted:
    its graphs are drawn as they are, and should not be conditioned on the observed edges again.
``uses_edges = True``
    The prior was itself derived from the edges, so scores on those edges (LOO) are left out.
``directed``
    ``True`` needs a directed graph, ``False`` drops direction, and ``None`` follows the graph.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

import numpy as np
from torch import Tensor

from bgat_pyro.graph import Graph
from bgat_pyro.models.inputs.graph_sample import GraphSample

Params = dict[str, Tensor]
"""One value of ζ: a tensor for each latent or deterministic site of a model, by its name."""


@runtime_checkable
class Prior(Protocol):
    """A family of random graphs. Any object with these two methods is one."""

    def model(self, graph: Graph) -> Any:
        """Draw ζ with ``pyro.sample``. The edges' likelihood is added by the library."""

    def edge_probabilities(self, params: Params, source: Tensor, target: Tensor) -> Tensor:
        """Return the probability of an edge for each pair of row positions, given ζ."""


@runtime_checkable
class Measurement(Protocol):
    """p(reports | G): how the ties of the true network came to be reported, or not."""

    def model(self, graph: Graph) -> Any:
        """Draw its rates with ``pyro.sample``."""

    def log_likelihoods(
        self, params: Params, source: Tensor, target: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return log p(what was reported of each pair) if there is no tie, and if there is one."""


@runtime_checkable
class Observation(Protocol):
    """Something that depends on ζ, such as the labels."""

    def observe(self, prior: Any, params: Params, graph: Graph) -> None:
        """Add its ``pyro.sample(..., obs=...)`` sites."""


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
class HasBlocks(HasMemberships, Protocol):
    """A prior whose communities link at rates B. Message passing can then start and score it."""

    def num_communities(self, graph: Graph) -> int:
        """Return K."""

    def block_matrix(self, params: Params) -> Tensor:
        """Return B, (K, K)."""


@runtime_checkable
class Informable(Protocol):
    """A prior whose communities can take the classifier's beliefs into account (§IV-B)."""

    def informed_by(self, beliefs: np.ndarray) -> Prior:
        """Return this prior, centred on the (N, classes) probabilities `beliefs`."""


@runtime_checkable
class HasStart(Protocol):
    """A prior that knows where fitting should begin."""

    def start(
        self, graph: Graph, generator: np.random.Generator, memberships: np.ndarray | None = None
    ) -> Params:
        """Return values for some of its sites, near the (N, K) `memberships` if given."""


@runtime_checkable
class FastLikelihood(Protocol):
    """A prior whose likelihood needs no visit to every pair."""

    def log_likelihood(self, params: Params, pairs: Any) -> Tensor:
        """Return log p(G_obs | ζ), or an unbiased estimate if ``pairs.may_sample``."""


@runtime_checkable
class Alignable(Protocol):
    """A prior with a symmetry, such as relabelling communities or rotating positions."""

    def align(self, params: Params, reference: Params) -> Params:
        """Return the value of ζ that is equivalent to `params` and nearest to `reference`."""


def has_likelihood(prior: Prior) -> bool:
    """Return whether `prior` is fitted to the edges, and not merely drawn from."""
    return getattr(prior, "has_likelihood", True)


@dataclass(frozen=True)
class Draws:
    """What an engine returns.

    Attributes
    ----------
    samples
        Each latent site's draws, of shape (chains, draws, ...).
    kind
        ``"mcmc"``, ``"variational"`` or ``"point"``.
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
    """A way to approximate the posterior of a Pyro model. It knows no particular prior.

    An engine that tolerates noisy gradients says so with ``stochastic = True``, and is then given
    a subsampled likelihood where an exact one would be slow.
    """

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


@runtime_checkable
class Expert(Protocol):
    """One account of how classes arise. A ``name`` attribute, if it has one, heads its row."""

    def fit(self, scene: GraphSample, labels: np.ndarray) -> Callable[[GraphSample], Any]:
        """Learn from N `labels` (-1 unknown). Return a function that scores any scene.

        Its (N, classes) scores are logits on any scale. The library calls `fit` once for each fold
        and each draw of W, and the function once for each drawn graph.
        """
