"""Optional abilities of priors, and of the models that engines are given."""

from collections.abc import Callable
from typing import Any, Protocol, Self, TypeVar, runtime_checkable

import numpy as np

from bgat_pyro.graph import Graph
from bgat_pyro.models.protocols import Observation, Params

Part = TypeVar("Part")

Presented = dict[str, tuple[Callable[[Params], Any], tuple[str, ...]]]
"""By name: a function of one draw, and the names of its result's axes."""


@runtime_checkable
class Presents(Protocol):
    """A prior that gives ArviZ some quantities in a clearer form than its sites have."""

    def presented(self) -> Presented:
        """Return those quantities, under names that no site has."""


@runtime_checkable
class Resolvable(Protocol):
    """A prior with defaults that depend on the graph."""

    def resolved(self, graph: Graph) -> Self:
        """Return the same prior with every such default written into its fields."""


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

        `model` is the `JointModel`: the chain must heed its ``observations`` too.
        """


def has_independent_edges(prior: Any) -> bool:
    """Return whether edges are independent given ζ, which ``independent_edges = False`` denies.

    A prior that denies it needs its own ``log_likelihood`` and ``draw_edges``. Its
    ``edge_probabilities`` are then those of each pair given the rest of the observed graph.
    """
    return getattr(prior, "independent_edges", True)


def bound(part: Part, graph: Graph) -> Part:
    """Return a prior or measurement ready for `graph`. One that must read it has ``bound``."""
    return part.bound(graph) if hasattr(part, "bound") else part


def implied_observations(prior: Any, graph: Graph) -> tuple[Observation, ...]:
    """Return what a prior generates besides edges, which it says by ``observations(graph)``."""
    return tuple(prior.observations(graph)) if hasattr(prior, "observations") else ()


def is_written_for(part: Any, name: str, *bypassed: str) -> bool:
    """Return whether `part` has `name`, written no earlier than each of the `bypassed` methods.

    A fast path computes the model of the class that defines it. A subclass that overrides a
    method which the fast path does not call states another model, and must not inherit it.
    """
    for owner in (part, *type(part).__mro__):
        own = getattr(owner, "__dict__", {})
        if name in own:
            return own[name] is not None
        if not own.keys().isdisjoint(bypassed):
            return False
    return False


def has_fast_likelihood(prior: Any) -> bool:
    """Return whether ``prior.log_likelihood`` may stand for the sum over its pairs."""
    return not has_independent_edges(prior) or is_written_for(
        prior, "log_likelihood", "model", "edge_probabilities"
    )


def has_fast_draws(prior: Any) -> bool:
    """Return whether ``prior.draw_edges`` may stand for a draw of each pair."""
    return not has_independent_edges(prior) or is_written_for(
        prior, "draw_edges", "edge_probabilities"
    )


def states_same_model(prior: Any, family: type) -> bool:
    """Return whether `prior` is of this `family`, with none of the family's methods overridden."""
    if not isinstance(prior, family):
        return False
    added = (vars(each) for each in type(prior).__mro__ if each not in family.__mro__)
    return not any(
        hasattr(family, name) and not name.startswith("__") and hasattr(value, "__get__")
        for members in added
        for name, value in members.items()
    )
