"""An ordinary Pyro function as a prior."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import pyro
from torch import Tensor

from bgat_pyro.graph import Graph
from bgat_pyro.models.priors.sites import Collect
from bgat_pyro.models.protocols import Params


@dataclass(frozen=True, repr=False)
class FunctionPrior:
    """``function(graph)`` draws ζ, and returns the edge probabilities of ``(source, target)``."""

    function: Callable[[Graph], Callable[[Tensor, Tensor], Tensor]]
    graph: Any = field(default=None, compare=False)

    def bound(self, graph: Graph) -> Self:
        """Return this prior on `graph`, with which the function is run again for each ζ."""
        return replace(self, graph=graph)

    def model(self, graph: Graph) -> None:
        """Draw ζ."""
        if not callable(returned := self.function(graph)):
            raise TypeError(
                f"the prior {self!r} must return a function of (source, target) that gives edge "
                f"probabilities, not {type(returned).__name__}"
            )

    def edge_probabilities(self, params: Params, source: Tensor, target: Tensor) -> Tensor:
        """Run the function with its sites set to `params`, out of sight of Pyro's handlers."""
        with pyro.poutine.block(), Collect(params):
            return self.function(self.graph)(source, target)

    def __repr__(self) -> str:
        return getattr(self.function, "__name__", type(self.function).__name__)
