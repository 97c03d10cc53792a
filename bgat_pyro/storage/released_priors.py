"""What release 0.1.0 meant by a prior's fields. Its numbers stand here, and never change."""

from dataclasses import replace
from functools import singledispatch
from typing import Any, cast

from bgat_pyro.graph import Graph
from bgat_pyro.models.priors.block_model import BlockModel
from bgat_pyro.models.priors.copying import NodeCopying
from bgat_pyro.models.priors.degree_corrected import DegreeCorrected
from bgat_pyro.models.priors.latent_space import LatentSpace
from bgat_pyro.models.priors.pairs import as_modelled, density
from bgat_pyro.models.protocols import Prior


@singledispatch
def as_released(prior: Any, graph: Graph) -> Any:
    """Return a prior built from the fields that 0.1.0 saved, resolved as 0.1.0 would have.

    Call it after ``informed_by``. A prior of a user's own is returned as it is.
    """
    return prior


@as_released.register
def _block_model(prior: BlockModel, graph: Graph) -> BlockModel:
    graph = as_modelled(cast(Prior, prior), graph)
    size = prior.num_communities(graph)
    within = between = prior.rate_prior or (1.0, 1.0)
    concentration, weight = min(max(1 / size, 0.05), 0.2), None
    if prior.beliefs is not None:
        concentration, weight = 0.05, max(2.0, size / 10)
        if prior.rate_prior is None:
            within, between = ((1.0, max(1 / (density(graph) * n) - 1, 1.0)) for n in (size, 1))
    return replace(
        prior,
        communities=size,
        concentration=prior.concentration or concentration,
        belief_weight=weight,
        rate_prior=within,
        between_prior=between,
        off_diagonal=prior.off_diagonal or min(1e-4, 0.3 / graph.num_nodes),
    )


@as_released.register
def _degree_corrected(prior: DegreeCorrected, graph: Graph) -> BlockModel:
    return _block_model(replace(prior, spread_range=(0.3, 3.0)), graph)


@as_released.register
def _latent_space(prior: LatentSpace, graph: Graph) -> LatentSpace:
    return replace(prior, intercept_spread=3.0, sociability_spread=0.5, feature_directions=128)


@as_released.register
def _node_copying(prior: NodeCopying, graph: Graph) -> NodeCopying:
    guess = min(20, max(1, round((graph.num_nodes / 10) ** 0.5)))
    return replace(prior, communities=prior.communities or graph.num_classes or guess)
