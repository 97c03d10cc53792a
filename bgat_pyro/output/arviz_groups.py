"""Gathering from a posterior everything that ArviZ can use."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from bgat_pyro.graph import Graph
from bgat_pyro.inference.engines.chains import DEFAULT_BYTES
from bgat_pyro.inference.engines.draws import over_draws, params_at
from bgat_pyro.inference.engines.simulation import prior_draws
from bgat_pyro.models.edges.redraw import pair_probabilities
from bgat_pyro.models.priors.block_model import BlockModel
from bgat_pyro.models.priors.pairs import among, as_modelled, uniform_pairs
from bgat_pyro.models.protocols import Draws, HasMemberships, Prior, has_likelihood
from bgat_pyro.models.settings import label
from bgat_pyro.output.arviz_versions import PairDraws, Variable, build, named_axes

if TYPE_CHECKING:
    from bgat_pyro.posterior import Posterior

SCORED_PAIRS = 10_000
"""A graph with more pairs is scored on a uniform sample of this many, or twice that if directed."""

PRIOR_DRAWS = 100


def export(posterior: Posterior, extra: Mapping[str, Variable]) -> Any:
    """Return the posterior as ArviZ data, with a group of its own for each `extra` variable."""
    prior, draws = posterior.prior, posterior.draws
    graph = as_modelled(prior, posterior.graph)
    groups: dict[str, dict[str, Variable]] = {}
    pairs = None
    if has_likelihood(prior):
        size = sum(array[0, 0].nbytes for array in draws.samples.values())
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
    return build(
        graph,
        groups,
        pairs,
        scored=is_scored(prior, draws),
        coords=_community_names(prior, graph),
        attrs={"prior": label(prior), "engine": label(posterior.engine), "kind": draws.kind},
    )


def is_scored(prior: Prior, draws: Draws) -> bool:
    """Return whether LOO means anything: not for one point, nor if the prior saw the edges."""
    return has_likelihood(prior) and draws.kind != "point" and not getattr(prior, "uses_edges", 0)


def pair_draws(prior: Prior, graph: Graph, draws: Draws, before: Draws | None = None) -> PairDraws:
    """Return edge probabilities on all pairs, or on a sample that depends on the graph alone."""
    size = SCORED_PAIRS * (2 if graph.directed else 1)
    pairs = uniform_pairs(graph, size, np.random.default_rng(0))

    def chances(source: Draws) -> np.ndarray:
        return over_draws(source, lambda p: pair_probabilities(prior, p, pairs).astype(np.float32))

    linked = among(pairs, graph.edges, graph.num_nodes)
    return PairDraws(pairs, linked, chances(draws), chances(before) if before else None)


def site_variables(prior: Prior, graph: Graph, draws: Draws) -> dict[str, Variable]:
    """Return each site with named axes, the memberships, and a full B as a matrix."""
    samples, communities = dict(draws.samples), None
    if isinstance(prior, HasMemberships):
        communities = prior.memberships(params_at(draws, 0)).shape[1]
        if "memberships" not in samples:
            samples["memberships"] = over_draws(draws, prior.memberships)
    if isinstance(prior, BlockModel) and not prior.assortative:
        samples["block_rates"] = over_draws(draws, prior.block_matrix)
    variables = {
        name: named_axes(name, values, graph.num_nodes, communities)
        for name, values in samples.items()
    }
    if isinstance(prior, BlockModel):
        dims = ("community", "to_community")[: samples["block_rates"].ndim - 2]
        variables["block_rates"] = Variable(samples["block_rates"], dims)
    return variables


def _community_names(prior: Prior, graph: Graph) -> dict[str, Any]:
    """Name communities after the classes, where beliefs have made them the classes."""
    if not isinstance(prior, BlockModel) or prior.beliefs is None:
        return {}
    same = prior.num_communities(graph) == prior.beliefs.shape[1] == graph.num_classes
    return dict.fromkeys(("community", "to_community"), graph.classes) if same else {}
