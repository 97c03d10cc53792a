"""Effects of covariates on the log odds of an edge, over any other prior."""

import math
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pyro
import pyro.distributions as dist
import torch
from torch import Tensor
from torch.nn.functional import softplus

from bgat_pyro.graph import Graph, key_pairs, pair_keys
from bgat_pyro.models.priors.abilities import (
    Presented,
    Presents,
    Resolvable,
    bound,
    has_independent_edges,
    is_written_for,
)
from bgat_pyro.models.priors.likelihood import ObservedPairs, log_absent
from bgat_pyro.models.priors.pairs import TINY, among, density, uniform_pairs
from bgat_pyro.models.priors.terms import NodeTerm, read_terms, term_values
from bgat_pyro.models.priors.thinning import Thinning
from bgat_pyro.models.protocols import HasStart, Params, has_likelihood
from bgat_pyro.models.settings import check_positive, label

PASSED_ON = (
    *("memberships", "block_matrix", "align", "observations"),
    *("directed", "automatic", "beliefs", "uses_edges"),
)
"""`Covariates` has each of these if its base has."""

MEASURED_PAIRS = 50_000
"""A term's range is taken from the edges and so many other pairs."""

TYPICAL_DEGREE = 5
"""Without a base, the intercept's prior is centred on a graph of this mean degree."""


@dataclass(frozen=True, repr=False, eq=False)
class Covariates:
    """Adds Σ_t β_t·x_t(i, j) to the log odds of an edge under `base`.

    Parameters
    ----------
    terms
        By name: `same`, `difference`, `sender` or `receiver` of the nodes' values, an (N, N) array
        (a DataFrame goes by id), or a function of two tensors of rows, ``(source, target)``.
    base
        Any prior with independent pairs: a name, an object or a function. With none, an intercept.
    reciprocity
        Whether, in a directed graph, an edge adds ρ to the log odds of its reverse.
    spread
        The prior's standard deviation for the effect of one of a term's `scales`.
    centres, scales
        Each term's mean and standard deviation over the edges, which the fit works in. The scale
        of a term with two values is half their gap. They are measured unless given.

    Examples
    --------
    >>> import bgat_pyro as bp
    >>> club = bp.load_dataset("karate")
    >>> prior = bp.Covariates({"same club": bp.same(club.labels)})
    >>> list(bp.fit_prior(prior, club, bp.SVI(50)).effects().index)
    ['same club', 'intercept']
    """

    terms: Mapping[str, Any] = field(default_factory=dict)
    base: Any = None
    _: KW_ONLY
    reciprocity: bool = False
    spread: float = 2.5
    centres: Any = None
    scales: Any = None
    graph: Any = None

    def __post_init__(self) -> None:
        if not isinstance(self.terms, Mapping) or not all(isinstance(n, str) for n in self.terms):
            raise TypeError("terms must map names to terms, as in {'same age': same(age)}")
        if not self.terms and not self.reciprocity:
            raise ValueError("Covariates needs at least one term, or reciprocity=True")
        if taken := {"intercept", "reciprocity"} & self.terms.keys():
            raise ValueError(f"{taken.pop()!r} names an effect of Covariates itself: rename it")
        if isinstance(self.base, Covariates):
            raise ValueError("the base is itself Covariates: put all the terms in one")
        if not has_likelihood(self.base) or not has_independent_edges(self.base):
            raise ValueError(
                f"{label(self.base)} gives no pair log odds of its own for covariates to add to: "
                "choose a base with independent pairs, such as DegreeCorrected"
            )
        if self.reciprocity and not is_written_for(self, "log_likelihood", "edge_probabilities"):
            raise TypeError("with reciprocity, override log_odds in place of edge_probabilities")
        check_positive("spread", self.spread)
        # Whether a prior has an ability is asked of the object, so these cannot be methods.
        lacking = (name for name in PASSED_ON if not hasattr(type(self), name))
        abilities = {name: getattr(self.base, name) for name in lacking if hasattr(self.base, name)}
        if self.reciprocity:
            if abilities.get("directed") is False:
                raise ValueError(f"reciprocity needs direction, which {label(self.base)} drops")
            abilities |= {"directed": True, "independent_edges": False}
        vars(self).update(abilities)

    def __repr__(self) -> str:
        shown = [repr(list(self.terms))] + [f"base={label(self.base)}"] * (self.base is not None)
        return f"Covariates({', '.join(shown + ['reciprocity=True'] * self.reciprocity)})"

    @property
    def columns(self) -> list[str]:
        """The columns of the node table that its terms name."""
        values = (term.values for term in self.terms.values() if isinstance(term, NodeTerm))
        return [each for each in values if isinstance(each, str)]

    def bound(self, graph: Graph) -> Self:
        """Return this prior with its terms read for `graph`, and measured unless they have been."""
        terms = read_terms(self.terms, graph)
        centres, scales = self.centres, self.scales
        if centres is None or scales is None:
            centres, scales = _measure(terms, graph)
        base = bound(self.base, graph)
        return replace(self, terms=terms, base=base, centres=centres, scales=scales, graph=graph)

    def resolved(self, graph: Graph) -> Self:
        """Return the same prior, with its base's defaults written out."""
        resolvable = isinstance(self.base, Resolvable)
        return replace(self, base=self.base.resolved(graph)) if resolvable else self

    def model(self, graph: Graph) -> None:
        """Draw the base's ζ, the effect of one scale of each term, and ρ/2 after them."""
        if self.base is not None:
            self.base.model(graph)
        origin = torch.zeros(len(self.terms) + self.reciprocity)
        pyro.sample("standard_effects", dist.Normal(origin, self.spread).to_event(1))
        if self._has_intercept:
            level = math.log(TYPICAL_DEGREE / graph.num_nodes) if self.base is None else 0.0
            pyro.sample("standard_intercept", dist.Normal(torch.tensor(level), 2 * self.spread))

    def log_odds(self, params: Params, source: Tensor, target: Tensor) -> Tensor:
        """Return each pair's log odds of an edge, where there is none the other way."""
        effects = params["standard_effects"][: len(self.terms)]
        values = term_values(self.terms, _rows(source, target))
        standard = torch.as_tensor((values - self.centres) / self.scales).to(effects).nan_to_num()
        total = standard @ effects + params.get("standard_intercept", 0)
        if self.base is None:
            return total
        chance = self.base.edge_probabilities(params, source, target)
        return total + chance.clamp(min=TINY).log() - log_absent(chance)

    def edge_probabilities(self, params: Params, source: Tensor, target: Tensor) -> Tensor:
        """Return p_ij. With reciprocity, it is given what was observed from j to i."""
        if not self.reciprocity:
            return self.log_odds(params, source, target).sigmoid()
        forth, back, mutual = self._dyads(params, source, target)
        returned, unseen = _reverse(self.graph, source, target)
        return torch.where(unseen, _alone(forth, back, mutual), forth + mutual * returned).sigmoid()

    def log_likelihood(self, params: Params, pairs: ObservedPairs) -> Tensor:
        """Return log p(G_obs | ζ). With reciprocity, each direction bears half of its dyad."""

        def terms(params: Params, source: Tensor, target: Tensor, linked: Tensor) -> Tensor:
            if not self.reciprocity:
                odds = self.log_odds(params, source, target)
                return linked * odds - softplus(odds)
            forth, back, mutual = self._dyads(params, source, target)
            returned, unseen = _reverse(pairs.graph, source, target)
            alone = _alone(forth, back, mutual)
            shared = linked * (forth + mutual * returned / 2)
            shared = shared - (softplus(alone) + softplus(back)) / 2
            return torch.where(unseen, linked * alone - softplus(alone), shared)

        return pairs.total(terms, params)

    def draw_edges(
        self, params: Params, graph: Graph, generator: np.random.Generator
    ) -> np.ndarray:
        """Draw one graph's edges. With reciprocity: i → j for i < j, and then j → i given it."""
        edges = self._thinning(params, graph).draw(generator)
        if not self.reciprocity:
            return edges
        nodes, upward = graph.num_nodes, edges[:, 0] < edges[:, 1]
        first, second = key_pairs(pair_keys(edges[upward], nodes), nodes), edges[~upward]
        _, back, mutual = self._dyads(params, *torch.tensor(first.T))
        returned = generator.random(len(first)) < (back + mutual).sigmoid().numpy(force=True)
        unprompted = ~among(second[:, ::-1], first, nodes)
        return np.vstack([first, first[returned, ::-1], second[unprompted]])

    def is_cheap_to_draw(self, params: Params, graph: Graph) -> bool:
        """Return whether `draw_edges` takes no more than about a second."""
        return self._thinning(params, graph).is_cheap

    def start(
        self, graph: Graph, generator: np.random.Generator, memberships: np.ndarray | None = None
    ) -> Params:
        """Start the base as it would alone, with no effects."""
        start = {"standard_effects": torch.zeros(len(self.terms) + self.reciprocity)}
        if self._has_intercept:
            level = density(graph) if self.base is None else 0.5
            start["standard_intercept"] = torch.tensor(level).logit()
        if isinstance(self.base, HasStart):
            start |= self.base.start(graph, generator, memberships)
        return start

    def effects(self, params: Params) -> Params:
        """Return each β in its term's own units, ρ, and without a base the intercept."""
        standard = params["standard_effects"].double()
        slopes = standard[: len(self.terms)] / standard.new_tensor(self.scales)
        found = dict(zip(self.terms, slopes, strict=True))
        if self.reciprocity:
            found["reciprocity"] = 2 * standard[-1]
        if self.base is None:
            shift = slopes @ standard.new_tensor(self.centres)
            found["intercept"] = params["standard_intercept"] - shift
        return found

    def presented(self) -> Presented:
        """Return what the base presents, and each effect. netCDF forbids "/" in a name."""
        shown = self.base.presented() if isinstance(self.base, Presents) else {}
        names = [*self.terms, *["reciprocity"] * self.reciprocity]
        for name in names + ["intercept"] * (self.base is None):
            effect = partial(lambda name, draw: self.effects(draw)[name], name)
            shown[f"effect of {name}".replace("/", " per ")] = effect, ()
        return shown

    @property
    def _has_intercept(self) -> bool:
        """Centring shifts all log odds alike, so something must be free to shift them back."""
        return not getattr(self.base, "learns_level", False)

    def _dyads(self, params: Params, source: Tensor, target: Tensor) -> tuple[Tensor, ...]:
        both = self.log_odds(params, torch.cat([source, target]), torch.cat([target, source]))
        return *both.view(2, len(source)), 2 * params["standard_effects"][-1]

    def _thinning(self, params: Params, graph: Graph) -> Thinning:
        def first_pass(source: Tensor, target: Tensor) -> Tensor:
            forth, back, mutual = self._dyads(params, source, target)
            return torch.where(source < target, _alone(forth, back, mutual), forth)

        odds: Callable[..., Any] = (
            first_pass if self.reciprocity else partial(self.log_odds, params)
        )
        return Thinning(odds, self.base, params, graph)


def _alone(forth: Tensor, back: Tensor, mutual: Tensor) -> Tensor:
    """Return the log odds of one direction of a dyad, with the other summed out."""
    return forth + softplus(back + mutual) - softplus(back)


def _rows(source: Tensor, target: Tensor) -> np.ndarray:
    return torch.stack([source, target]).numpy(force=True).T


def _reverse(graph: Graph, source: Tensor, target: Tensor) -> list[Tensor]:
    """Return whether each pair's reverse is an edge, and whether it is unobserved."""
    pairs, lists = _rows(target, source), (graph.edges, graph.unobserved)
    return [torch.as_tensor(among(pairs, e, graph.num_nodes), device=source.device) for e in lists]


def _measure(terms: Mapping[str, Any], graph: Graph) -> tuple[np.ndarray, np.ndarray]:
    """Return each term's centre and scale where edges are, since that is where the evidence is.

    The other pairs count as one edge together, which settles a term that no edge varies.
    """
    others = uniform_pairs(graph, MEASURED_PAIRS, np.random.default_rng(0))
    pairs = np.vstack([graph.edges, others])
    weights = np.append(np.ones(graph.num_edges), np.full(len(others), 1 / max(len(others), 1)))
    centres, scales = [], []
    tables = term_values(terms, pairs).T, term_values(terms, pairs[:, ::-1]).T
    for name, values, reverse in zip(terms, *tables, strict=True):
        if not graph.directed and not np.allclose(values, reverse, atol=0, equal_nan=True):
            raise ValueError(f"the graph has no direction, so the term {name!r} must be symmetric")
        known = ~np.isnan(values)
        if len(levels := np.unique(values[known])) < 2:
            raise ValueError(f"the term {name!r} does not vary between pairs, so has no effect")
        centres.append(np.average(values[known], weights=weights[known]))
        variance = np.average((values[known] - centres[-1]) ** 2, weights=weights[known])
        scales.append(np.ptp(levels) / 2 if len(levels) == 2 else math.sqrt(variance))
    return np.array(centres), np.array(scales)
