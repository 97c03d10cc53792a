"""Running a prior forwards: draws of ζ, and graphs from them."""

from collections.abc import Sequence

import numpy as np
import torch

from bgat_pyro.graph import Graph
from bgat_pyro.inference.engines.chains import Chain, gather
from bgat_pyro.inference.engines.draws import params_at
from bgat_pyro.inference.engines.target import constant_values
from bgat_pyro.inference.isolation import child_seed, isolated
from bgat_pyro.models.priors.likelihood import LEAST_SAMPLE
from bgat_pyro.models.priors.pairs import as_modelled, count_pairs, uniform_pairs
from bgat_pyro.models.priors.redraw import check_drawable, pair_probabilities, redraw_edges
from bgat_pyro.models.priors.sites import Collect, run_model
from bgat_pyro.models.protocols import Draws, Measurement, Observation, Params, Prior

SIMULATED_EDGES = 5_000_000
"""A vague prior gives dense graphs. Draws expected to have more edges than this are refused."""


def prior_draws(
    prior: Prior,
    graph: Graph,
    size: int,
    seed: int,
    measurement: Measurement | None = None,
    observations: Sequence[Observation] = (),
) -> Draws:
    """Return `size` independent draws of ζ, and of the other parts' sites, as one chain."""
    chain, seen = Chain(), as_modelled(prior, graph)
    with isolated(seed), torch.no_grad():
        for index in range(size):
            with Collect({}) as drawn:
                params = run_model(prior, seen)
                params |= run_model(measurement, seen) if measurement else {}
                for each in observations:
                    each.observe(prior, params, seen)
            chain.constants = constant_values(drawn.sites)
            params |= {
                n: site["value"] for n, site in drawn.sites.items() if not site["is_observed"]
            }
            chain.store(index, size, {n: v for n, v in params.items() if n not in chain.constants})
    return gather([chain], "mcmc")


def simulate(prior: Prior, graph: Graph, seed: int) -> tuple[Params, Graph]:
    """Return a draw of ζ from the prior, and a graph drawn from it on the nodes of `graph`."""
    check_drawable(prior, graph)
    params = params_at(prior_draws(prior, graph, 1, seed), 0)
    generator = np.random.default_rng(child_seed(seed, 1))
    with isolated(child_seed(seed, 2)):
        if count_pairs(graph) > SIMULATED_EDGES:
            sample = uniform_pairs(graph, LEAST_SAMPLE, generator)
            expected = pair_probabilities(prior, params, sample).mean() * count_pairs(graph)
            if expected > max(SIMULATED_EDGES, 5 * graph.num_edges):
                raise ValueError(
                    f"a draw from {prior!r} would have about {expected:,.0f} edges; the limit is "
                    f"{SIMULATED_EDGES:,}. Use fewer nodes, or a prior that favours sparse graphs"
                )
        return params, graph.with_edges(redraw_edges(prior, params, graph, generator))
