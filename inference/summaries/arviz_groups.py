"""Gathering from a posterior everything that ArviZ can use."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from bgat_pyro.graph import Graph
from bgat_pyro.inference.engines.chains import DEFAULT_BYTES
from bgat_pyro.inference.engines.draws import over_draws, params_at, shape, varying
from bgat_pyro.inference.engines.simulation import prior_draws
from bgat_pyro.inference.summaries.arviz_versions import PairDraws, Variable, build, named_axes
from bgat_pyro.models.priors.abilities import Presents, has_independent_edges
from bgat_pyro.models.priors.pairs import among, as_modelled, uniform_pairs
from bgat_pyro.models.priors.redraw import pair_probabilities
from bgat_pyro.models.protocols import Draws, HasMemberships, Prior, has_likelihood
from bgat_pyro.models.settings import label

if TYPE_CHECKING:
    from bgat_pyro.posterior import Posterior

SCORED_PAIRS = 10_000
"""A graph with more pairs is scored on a uniform sample of this many, or twice that if directed."""

PRIOR_DRAWS = 100

LEAST_SCORED_EDGES = 100
"""A sample of pairs with fewer edges than this scores little but the density."""


def export(posterior: Posterior, extra: Mapping[str, Variable]) -> Any:
    """Return the posterior as ArviZ data, with a group of its own for each `extra` variable."""
    prior, draws = posterior.prior, posterior.draws
    graph = as_modelled(prior, posterior.graph)
    groups: dict[str, dict[str, Variable]] = {}
    pairs = None
    if has_likelihood(prior):
        size = sum(array[0, 0].nbytes for array in varying(draws).values())
        affordable = DEFAULT_BYTES // 4 // max(size, 1)
        before = prior_draws(prior, graph, int(np.clip(affordable, 1, PRIOR_DRAWS)), 0)
        groups = {
            "posterior": site_variables(prior, graph, draws),
            "prior": site_variables(prior, graph, before),
            "sample_stats": {name: Variable(values) for name, values in draws.stats.items()},
        }
        pairs = pair_draws(prior, graph, draws, before)
    groups |= {name: {name: variable} for name, variable in extra.items()}
    if not groups:
        raise ValueError(f"{prior!r} has no parameters, so there are no draws to give to ArviZ")
    attrs = {"prior": label(prior), "engine": label(posterior.engine), "kind": draws.kind}
    scored = is_scored(prior, draws)
    if cautions := list(_cautions(draws, graph, pairs if scored else None)):
        attrs["caution"] = " ".join(cautions)
        warnings.warn(attrs["caution"], stacklevel=3)
    names = posterior.community_names
    coords = dict.fromkeys(("community", "to_community"), names) if names is not None else {}
    return build(graph, groups, pairs, scored=scored, coords=coords, attrs=attrs)


def _cautions(draws: Draws, graph: Graph, scored: PairDraws | None) -> Iterator[str]:
    if draws.kind == "variational" and shape(draws)[0] > 1:
        yield (
            "These chains are restarts of SVI, so ArviZ's R-hat and effective sample size say "
            "nothing about convergence: draws from one guide agree however wrong it is. "
            "Use diagnose()."
        )
    if scored is not None and scored.linked.sum() < min(graph.num_edges, LEAST_SCORED_EDGES):
        yield (
            f"log_likelihood covers a sample of {len(scored.pairs):,} pairs, which holds only "
            f"{scored.linked.sum()} of the {graph.num_edges:,} edges, so ArviZ's loo and compare "
            "say little here. Use compare_priors."
        )


def is_scored(prior: Prior, draws: Draws) -> bool:
    """Return whether LOO means anything: not for one point, nor if the prior saw the edges."""
    by_pair = has_likelihood(prior) and has_independent_edges(prior)
    return by_pair and draws.kind != "point" and not getattr(prior, "uses_edges", False)


def pair_draws(prior: Prior, graph: Graph, draws: Draws, before: Draws | None = None) -> PairDraws:
    """Return edge probabilities on all pairs, or on a sample that depends on the graph alone."""
    size = SCORED_PAIRS * (2 if graph.directed else 1)
    pairs = uniform_pairs(graph, size, np.random.default_rng(0))

    def chances(source: Draws) -> np.ndarray:
        return over_draws(source, lambda p: pair_probabilities(prior, p, pairs).astype(np.float32))

    linked = among(pairs, graph.edges, graph.num_nodes)
    return PairDraws(pairs, linked, chances(draws), chances(before) if before else None)


def site_variables(prior: Prior, graph: Graph, draws: Draws) -> dict[str, Variable]:
    """Return each site that varies with named axes, and what the prior derives from them."""
    samples, communities = varying(draws), None
    if isinstance(prior, HasMemberships):
        communities = prior.memberships(params_at(draws, 0)).shape[1]
        if "memberships" not in samples:
            samples["memberships"] = over_draws(draws, prior.memberships)
    variables = {
        name: named_axes(name, values, graph.num_nodes, communities)
        for name, values in samples.items()
    }
    if isinstance(prior, Presents):
        for name, (function, dims) in prior.presented().items():
            variables[name] = Variable(over_draws(draws, function), dims)
    return variables
