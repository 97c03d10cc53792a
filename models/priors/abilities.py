"""Optional abilities of priors, and of the models that engines are given."""

from collections.abc import Callable
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np

from bgat_pyro.graph import Graph
from bgat_pyro.models.protocols import Params

Presented = dict[str, tuple[Callable[[Params], Any], tuple[str, ...]]]
"""By name: a function of one draw, and the names of its result's axes."""


@runtime_checkable
class Presents(Protocol):
    """A prior that gives ArviZ some quantities in a clearer form than its sites have."""

    def presented(self) -> Presented:
        """Return those quantities. One named as a site replaces it."""


@runtime_checkable
class Resolvable(Protocol):
    """A prior with defaults that depend on the graph."""

    def resolved(self, graph: Graph) -> Self:
        """Return the same prior with every such default written into its fields."""


class NoSweeps(ValueError):
    """A prior has no sampler of its own that suits its model."""


class Sweeper(Protocol):
    """One Markov chain that leaves a model's posterior invariant."""

    def displace(self) -> None:
        """Move away from the start at random, so that chains differ."""

    def sweep(self) -> None:
        """Update every latent site once."""

    def values(self) -> dict[str, np.ndarray]:
        """Return the present value of each latent site."""


@runtime_checkable
class HasSweeps(Protocol):
    """A prior that offers the engine ``"gibbs"`` a sampler which uses its structure."""

    def sweeper(self, model: Any, start: Params, generator: np.random.Generator) -> Sweeper:
        """Return a chain that begins at `start`, which holds every site.

        `model` is the `JointModel`: the chain must heed its ``labels`` and ``attributes`` too.
        """


def has_independent_edges(prior: Any) -> bool:
    """Return whether edges are independent given ζ, which ``independent_edges = False`` denies.

    A prior that denies it needs its own ``log_likelihood`` and ``draw_edges``. Its
    ``edge_probabilities`` are then those of each pair given the rest of the observed graph.
    """
    return getattr(prior, "independent_edges", True)
