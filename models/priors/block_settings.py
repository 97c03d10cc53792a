"""A block model's settings: their checks, and what each one means when it is left unset."""

import math
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np
from torch import Tensor

from bgat_pyro.graph import Graph
from bgat_pyro.limits import check_limit
from bgat_pyro.models.priors import communities as shared
from bgat_pyro.models.priors.communities import SMALLEST_CONCENTRATION
from bgat_pyro.models.priors.pairs import density
from bgat_pyro.models.settings import check_count, check_positive, describe

MEMBERSHIP_LIMIT = 200_000_000
"""The most nodes × communities."""

USUAL_MOST_COMMUNITIES = 50
"""With ``"auto"`` every draw has room for this many, or 2√N if that is fewer."""

LEAST_MIXING, MOST_MIXING = 0.05, 1.0
"""A learnt total of α. At the least, a node keeps 95% in one community, and SVI still works."""

LARGEST_LEARNT_CONCENTRATION = 0.2
"""With more for each community, they stand for hubs rather than groups."""

BELIEF_WEIGHT = 2.0
"""Beliefs count as this many observations of a node's community."""

FIXED_BETWEEN = 1e-4
"""The paper's δ, for an assortative prior with beliefs."""

FIXED_BETWEEN_DEGREE = 0.3
"""On a large graph that δ falls, so as to give a node no more edges than this."""

Shapes = tuple[float, float]


@dataclass(frozen=True, repr=False)
class BlockSettings:
    """The fields of every block model. `MMSBM` describes them."""

    communities: int | Literal["auto"] | None = None
    concentration: float | None = None
    rate_prior: Shapes | None = None
    assortative: bool = True
    off_diagonal: float | None = None
    directed: bool | None = None
    beliefs: np.ndarray | None = field(default=None, compare=False)
    _: KW_ONLY
    between_prior: Shapes | None = None
    belief_weight: float | None = None
    concentration_range: tuple[float, float] | None = None
    typical_degrees: tuple[float, float] = (4.0, 1.0)
    most_communities: int | None = None
    community_mass: float = 0.05
    features: bool = False

    __repr__ = describe

    def __post_init__(self) -> None:
        if isinstance(self.communities, str) and self.communities != "auto":
            raise ValueError(f'communities must be a number or "auto", not {self.communities!r}')
        counts = {"communities": self.given_communities, "most_communities": self.most_communities}
        for name, value in counts.items():
            if value is not None:
                check_count(name, value)
                check_limit("classes", value, "the prior")
        if self.off_diagonal is not None:
            check_positive("off_diagonal", self.off_diagonal, below=1)
        if self.belief_weight is not None:
            check_positive("belief_weight", self.belief_weight)
        check_positive("community_mass", self.community_mass)
        if self.concentration is not None:
            _check_concentration("concentration", self.concentration)
        for name in ("rate_prior", "between_prior"):
            if getattr(self, name) is not None:
                for shape in self._pair(name, "Beta's (a, b)"):
                    _check_concentration(f"each number in {name}", shape)
        if self.concentration_range is not None:
            self._range("concentration_range")
        self._pair("typical_degrees", "a node's edges within and between communities")
        if not isinstance(self.features, bool):
            raise TypeError("features must be True or False: the features are the graph's own")
        if self.beliefs is not None:
            object.__setattr__(self, "beliefs", shared.check_beliefs(self.beliefs))

    def _pair(self, name: str, meaning: str) -> tuple[float, float]:
        """Check that a field holds two positive numbers, and keep them as a tuple."""
        value = getattr(self, name)
        if np.shape(value) != (2,):
            raise ValueError(f"{name} must be {meaning}, not {value!r}")
        for number in value:
            check_positive(f"each number in {name}", number)
        object.__setattr__(self, name, tuple(value))
        return getattr(self, name)

    def _range(self, name: str) -> None:
        low, high = self._pair(name, "a least and a greatest value")
        if low >= high:
            raise ValueError(f"{name} must rise, not go from {low} to {high}")

    @property
    def uses_edges(self) -> bool:
        """Whether the prior has seen the edges, as beliefs usually have."""
        return self.beliefs is not None

    @property
    def given_communities(self) -> int | None:
        """K, if it was set as a number."""
        return None if self.communities == "auto" else self.communities

    @property
    def automatic(self) -> bool:
        """Whether the number of communities is inferred. Beliefs settle it."""
        return self.communities == "auto" and self.beliefs is None

    @property
    def learns_concentration(self) -> bool:
        """Whether α is a site, ``concentration``."""
        return self.concentration is None and self.beliefs is None

    @property
    def learns_within(self) -> bool:
        """Whether the mean rate within communities is a site, ``within_rate``."""
        given = self.rate_prior, self.between_prior, self.off_diagonal, self.beliefs
        return all(value is None for value in given)

    @property
    def learns_between(self) -> bool:
        """Whether δ, or the mean rate off the diagonal of a full B, is a site, ``between_rate``."""
        if self.assortative:
            return self.off_diagonal is None and self.beliefs is None
        return self.learns_within

    @property
    def learns_level(self) -> bool:
        """Whether the rates can all rise or fall together, as an intercept would."""
        return self.learns_within and self.learns_between

    @property
    def has_background(self) -> bool:
        """Whether δ is learnt. It then links every pair, and a community's own rate adds to it.

        Otherwise δ could outgrow the diagonal, and the communities be hubs and their followers.
        """
        return self.assortative and self.learns_between

    @property
    def ceiling(self) -> float:
        """The largest value that an entry of B can take. The rates' sites are shares of it."""
        return 1.0

    def num_communities(self, graph: Graph) -> int:
        """Return K: as set, the room that ``"auto"`` has, or else the number of classes."""
        if self.automatic:
            room = min(USUAL_MOST_COMMUNITIES, math.ceil(2 * math.sqrt(graph.num_nodes)))
            size = self.most_communities or room
        else:
            classes = graph.num_classes if self.beliefs is None else self.beliefs.shape[1]
            size = self.given_communities or classes
        if not size:
            name = type(self).__name__
            raise ValueError(
                f"the graph has no labels to count communities from: use {name}(communities=...), "
                'with a number or "auto"'
            )
        if size * graph.num_nodes > MEMBERSHIP_LIMIT:
            raise ValueError(
                f"{graph.num_nodes:,} nodes × {size:,} communities is past the limit of "
                f"{MEMBERSHIP_LIMIT:,} memberships"
            )
        return size

    def concentration_bounds(self, graph: Graph) -> tuple[float, float]:
        """Return the range of a learnt α."""
        if self.automatic:
            return self.concentration_range or (LEAST_MIXING, MOST_MIXING)
        least = LEAST_MIXING / self.num_communities(graph)
        return self.concentration_range or (least, LARGEST_LEARNT_CONCENTRATION)

    def level_means(self, graph: Graph) -> dict[str, float]:
        """Return the prior mean of ``within_rate`` and ``between_rate``, where they are sites."""
        nodes, size = graph.num_nodes, self.num_communities(graph)
        members = nodes / (math.sqrt(size) if self.automatic else size)
        within, between = (degree / self.ceiling for degree in self.typical_degrees)
        means = {"within_rate": within / (within + members)} if self.learns_within else {}
        return means | (
            {"between_rate": between / (between + nodes)} if self.learns_between else {}
        )

    def fixed_between(self, nodes: int) -> float:
        """Return δ, where it is not learnt."""
        return self.off_diagonal or min(FIXED_BETWEEN, FIXED_BETWEEN_DEGREE / nodes)

    def fixed_shapes(self, graph: Graph) -> tuple[Shapes, Shapes]:
        """Return the Beta's (a, b) on B's diagonal and off it, where their means are not learnt."""
        within = between = self.rate_prior or (1.0, 1.0)
        if self.rate_prior is None and self.beliefs is not None:
            # A flat prior adds an edge to each of K² blocks, which can outnumber the real ones.
            gains = self.num_communities(graph), 1
            within, between = ((1.0, max(1 / (density(graph) * gain) - 1, 1.0)) for gain in gains)
        return within, self.between_prior or between

    def informed_weights(self, communities: int) -> tuple[float, float]:
        """Return c and w of the informed prior π_i ~ Dirichlet(c + w·Q_i)."""
        growing = BELIEF_WEIGHT * max(1, communities * SMALLEST_CONCENTRATION)
        return self.concentration or SMALLEST_CONCENTRATION, self.belief_weight or growing

    def resolved(self, graph: Graph) -> Self:
        """Return the same prior, with all that a rule or a constant decides written in its fields.

        What is learnt stays unset. Its own prior is in the fields already.
        """
        size = self.num_communities(graph)
        fields: dict[str, Any] = {"most_communities" if self.automatic else "communities": size}
        if self.beliefs is not None:
            fields["concentration"], fields["belief_weight"] = self.informed_weights(size)
        if self.learns_concentration:
            fields["concentration_range"] = self.concentration_bounds(graph)
        if not self.learns_within:
            fields["rate_prior"], fields["between_prior"] = self.fixed_shapes(graph)
        if self.assortative and not self.learns_between:
            fields["off_diagonal"] = self.fixed_between(graph.num_nodes)
        return replace(self, **fields)

    def free_entries(self, matrix: Tensor, directed: bool) -> Tensor:
        """Return the entries of a (K, K) matrix that the site ``block_rates`` holds."""
        if self.assortative:
            return matrix.diagonal().clone()
        return shared.as_entries(matrix, directed)


def _check_concentration(name: str, value: float) -> None:
    check_positive(name, value)
    if value < SMALLEST_CONCENTRATION:
        raise ValueError(
            f"{name} must be at least {SMALLEST_CONCENTRATION}, not {value}: "
            "torch draws wrongly below that limit"
        )
