"""Gathering from a posterior everything that ArviZ can use."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from bgat_pyro.graph import Graph
from bgat_pyro.inference.engines.chains import DEFAULT_BYTES
from bgat_pyro.inference.engines.draws import over_draws, params_at, varying
from bgat_pyro.inference.engines.record import PosteriorRecord
from bgat_pyro.inference.engines.simulation import prior_draws
from bgat_pyro.inference.summaries.arviz_versions import PairDraws, Variable, build, named_axes
from bgat_pyro.models.priors.abilities import Presents, has_independent_edges, implied_observations
from bgat_pyro.models.priors.likelihood import pair_terms
from bgat_pyro.models.priors.pairs import among, as_modelled, uniform_pairs
from bgat_pyro.models.priors.redraw import pair_probabilities
from bgat_pyro.models.protocols import Draws, HasMemberships, Measurement, Prior, has_likelihood
from bgat_pyro.models.settings import label

SCORED_PAIRS = 10_000
"""A graph with more pairs is scored on a uniform sample of this many, or twice that if directed."""

PRIOR_DRAWS = 100

LEAST_SCORED_EDGES = 100
"""A sample of pairs with fewer edges than this scores little but the density."""


def export(posterior: PosteriorRecord, extra: Mapping[str, Variable]) -> Any:
    """Return the posterior as ArviZ data, with a group of its own for each `extra` variable.

    A variable with a site's name holds that site's values. Derived values have other names.
    """
    prior, draws, measurement = posterior.prior, posterior.draws, posterior.measurement
    names = posterior.community_names
    coords = dict.fromkeys(("community", "to_community"), names) if names is not None else {}
    graph = as_modelled(prior, posterior.graph)
    groups: dict[str, dict[str, Variable]] = {}
    pairs = None
    if has_likelihood(prior):
        size = sum(array[0, 0].nbytes for array in varying(draws).values())
        affordable = DEFAULT_BYTES // 4 // max(size, 1)
        parts = measurement, (*posterior.observations, *implied_observations(prior, graph))
        before = prior_draws(prior, graph, int(np.clip(affordable, 1, PRIOR_DRAWS)), 0, *parts)
        groups = {
            "posterior": site_variables(prior, graph, draws),
            "prior": site_variables(prior, graph, before),
            "sample_stats": {name: Variable(values) for name, values in draws.stats.items()},
        }
        pairs = pair_draws(prior, graph, draws, before, measurement)
        if (rates := getattr(measurement, "rates", None)) is not None:
            table = rates(params_at(draws, 0))
            coords["rater"] = [str(name) for name in table.index]
            columns = np.moveaxis(over_draws(draws, rates), -1, 0)
            for name, values in zip(table, columns, strict=True):
                unique = f"rater_{name}" if name in draws.samples else name
                groups["posterior"][unique] = Variable(values, ("rater",))
    groups |= {name: {name: variable} for name, variable in extra.items()}
    if not groups:
        raise ValueError(f"{prior!r} has no parameters, so there are no draws to give to ArviZ")
    attrs = {"prior": label(prior), "engine": label(posterior.engine), "kind": draws.kind}
    scored = is_scored(prior, draws)
    if scored and pairs and pairs.linked.sum() < min(graph.num_edges, LEAST_SCORED_EDGES):
        attrs["caution"] = (
            f"log_likelihood covers a sample of {len(pairs.pairs):,} pairs, which holds only "
            f"{pairs.linked.sum()} of the {graph.num_edges:,} edges, so ArviZ's loo and compare "
            "say little here. Use compare_priors."
        )
        warnings.warn(attrs["caution"], stacklevel=3)
    return build(graph, groups, pairs, scored=scored, coords=coords, attrs=attrs)


def is_scored(prior: Prior, draws: Draws) -> bool:
    """Return whether LOO means anything: not for one point, nor if the prior saw the edges."""
    by_pair = has_likelihood(prior) and has_independent_edges(prior)
    return by_pair and draws.kind != "point" and not getattr(prior, "uses_edges", False)


def pair_draws(
    prior: Prior,
    graph: Graph,
    draws: Draws,
    before: Draws,
    measurement: Measurement | None = None,
) -> PairDraws:
    """Return what the draws say of all pairs, or of a sample that depends on the graph alone."""
    size = SCORED_PAIRS * (2 if graph.directed else 1)
    pairs = uniform_pairs(graph, size, np.random.default_rng(0))

    def chances(source: Draws) -> np.ndarray:
        return over_draws(source, lambda p: pair_probabilities(prior, p, pairs).astype(np.float32))

    linked = among(pairs, graph.edges, graph.num_nodes)
    terms = pair_terms(prior.edge_probabilities, measurement)
    columns = *torch.as_tensor(pairs.T.copy()), torch.as_tensor(linked)
    scores = over_draws(draws, lambda params: terms(params, *columns))
    if measurement is not None:  # A drawn tie is no report, so it has nothing to be set beside.
        return PairDraws(pairs, linked, scores)
    return PairDraws(pairs, linked, scores, chances(draws), chances(before))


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
            if name not in variables:
                variables[name] = Variable(over_draws(draws, function), dims)
    return variables
