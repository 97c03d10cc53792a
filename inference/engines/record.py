"""What a fit of a prior leaves behind, as checks and exports read it."""

from dataclasses import dataclass, field
from typing import Any

from bgat_pyro.graph import Graph
from bgat_pyro.models.protocols import Draws, Engine, Measurement, Observation, Prior


@dataclass(frozen=True, repr=False, eq=False)
class PosteriorRecord:
    """The fields of a `Posterior`. `engine` is the one that ran, which may not be the one named."""

    prior: Prior
    graph: Graph
    draws: Draws
    engine: Engine
    community_names: Any = field(default=None, kw_only=True)
    measurement: Measurement | None = field(default=None, kw_only=True)
    observations: tuple[Observation, ...] = field(default=(), kw_only=True)

    def __post_init__(self) -> None:
        if hasattr(self.engine, "behind"):
            object.__setattr__(self, "engine", self.engine.behind(self.draws))
