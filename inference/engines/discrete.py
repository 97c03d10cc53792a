"""Sites that hold a class for each node."""

from typing import Any

import torch
from torch import Tensor

from bgat_pyro.models.joint import JointModel
from bgat_pyro.models.observations.labels import ObservedLabels
from bgat_pyro.models.priors.distributions import base_distribution
from bgat_pyro.models.priors.likelihood import pair_terms
from bgat_pyro.models.priors.sites import sites_of
from bgat_pyro.models.protocols import Params


def class_scores(
    model: JointModel, values: Params, name: str, options: Tensor
) -> tuple[Tensor, Tensor]:
    """Return a random half of the nodes, and their log-probability of each of `options`.

    `name` is a site with a class for each node. The estimate is unbiased, up to a constant for
    each node, given all other `values`. The whole half takes each option at once, so only its
    pairs with the other half count, and they count twice.
    """
    nodes, terms_of = (
        model.graph.num_nodes,
        pair_terms(model.prior.edge_probabilities, model.measurement),
    )
    moved = torch.rand(nodes, device=options.device) < 0.5
    sample = model.observed.weighted_sample()
    across = moved[sample[0]] != moved[sample[1]]
    source, target, linked, weights = (part[across] for part in sample)
    owner, scores = torch.where(moved[source], source, target), []
    for option in options:
        trial = values | {name: torch.where(moved, option, values[name])}
        sites = sites_of(model.prior, model.graph, trial)
        params = {key: site["value"] for key, site in sites.items()}
        terms = 2 * weights * terms_of(trial | params, source, target, linked)
        score = terms.new_zeros(nodes).index_add_(0, owner, terms)
        score += sum(_node_terms(site, nodes) for site in sites.values())
        for each in model.observations:
            if isinstance(each, ObservedLabels):
                score += each.node_terms(model.prior.memberships(params))
        scores.append(score)
    return moved, torch.stack(scores, 1)


def _node_terms(site: dict[str, Any], nodes: int) -> Tensor | float:
    """Return each node's part of a site's log-density, if the site has a row for each node."""
    terms = base_distribution(site).log_prob(site["value"])
    return terms.reshape(nodes, -1).sum(1) if terms.shape[:1] == (nodes,) else 0.0
