"""A prior and its edges as one ordinary Pyro model, for Pyro's own tools."""

from collections.abc import Callable

import numpy as np
import pyro
import pyro.distributions as dist
import torch
from torch import Tensor

from bgat_pyro.graph import Graph
from bgat_pyro.models.priors.abilities import has_independent_edges
from bgat_pyro.models.priors.likelihood import EXACT_NODES, ObservedPairs, run_prior
from bgat_pyro.models.priors.pairs import all_pairs, among
from bgat_pyro.models.priors.redraw import redraw_edges
from bgat_pyro.models.protocols import Params, Prior


def generative_model(prior: Prior, graph: Graph) -> Callable[..., Tensor | None]:
    """Return ``model(observed=True)``, for a graph as `prior` sees it. See `bp.pyro_model`."""
    if graph.num_nodes > EXACT_NODES:
        return _sampled_model(prior, graph)
    pairs = np.vstack(list(all_pairs(graph)))
    pairs = pairs[~among(pairs, graph.unobserved, graph.num_nodes)]
    source, target = torch.as_tensor(pairs.T.copy())
    linked = torch.as_tensor(among(pairs, graph.edges, graph.num_nodes), dtype=torch.float32)
    observed_pairs = ObservedPairs(graph)

    def dependent_edges(params: Params, observed: bool) -> Tensor:
        if observed:
            log_density = observed_pairs.log_likelihood(prior, params)
            return pyro.sample("edges", dist.Delta(linked, log_density, event_dim=1), obs=linked)
        generator = np.random.default_rng(int(torch.randint(2**62, ())))
        drawn = among(pairs, redraw_edges(prior, params, graph, generator), graph.num_nodes)
        return pyro.deterministic("edges", torch.as_tensor(drawn, dtype=torch.float32))

    def model(observed: bool = True) -> Tensor:
        params = run_prior(prior, graph)
        if not has_independent_edges(prior):
            return dependent_edges(params, observed)
        with pyro.plate("pairs", len(pairs)):
            chance = prior.edge_probabilities(params, source, target).clamp(max=1)
            return pyro.sample("edges", dist.Bernoulli(chance), obs=linked if observed else None)

    model.pairs = pairs  # type: ignore[attr-defined]
    return model


def _sampled_model(prior: Prior, graph: Graph) -> Callable[..., None]:
    pairs = ObservedPairs(graph, may_sample=True)

    def model(observed: bool = True) -> None:
        if not observed:
            raise ValueError(
                f"drawing every pair is limited to {EXACT_NODES:,} nodes; the graph has "
                f"{graph.num_nodes:,}. simulate_graph and sample_graphs draw larger graphs"
            )
        pyro.factor("edges", pairs.log_likelihood(prior, run_prior(prior, graph)))

    return model
