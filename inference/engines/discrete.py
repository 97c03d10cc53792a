"""Sites that hold a class for each node."""

import torch
from pyro.distributions.util import scale_and_mask
from torch import Tensor

from bgat_pyro.models.joint import JointModel
from bgat_pyro.models.observations.labels import ObservedLabels
from bgat_pyro.models.priors.distributions import base_distribution
from bgat_pyro.models.priors.likelihood import pair_terms
from bgat_pyro.models.priors.sites import Collect
from bgat_pyro.models.protocols import Params


def class_scores(
    model: JointModel, values: Params, name: str, options: Tensor
) -> tuple[Tensor, Tensor]:
    """Return a random half of the nodes, and their log-probability of each of `options`.

    `name` is a site with a class for each node. The estimate is unbiased, up to a constant for
    each node, given all other `values`. The whole half takes each option at once, so only its
    pairs with the other half count, and they count twice.
    """
    nodes = model.graph.num_nodes
    terms_of = pair_terms(model.prior.edge_probabilities, model.measurement)
    moved = torch.rand(nodes, device=options.device) < 0.5
    sample = model.observed.weighted_sample()
    across = moved[sample[0]] != moved[sample[1]]
    source, target, linked, weights = (part[across] for part in sample)
    owner, scores = torch.where(moved[source], source, target), []
    others: Params = {}
    for option in options:
        trial = values | {name: torch.where(moved, option, values[name])}
        with Collect(trial) as collect:
            params, score = model.latent(), weights.new_zeros(nodes)
            for each in model.observations:
                if isinstance(each, ObservedLabels):
                    score += each.node_terms(model.prior.memberships(params))
                else:
                    each.observe(model.prior, params, model.graph)
        score.index_add_(0, owner, 2 * weights * terms_of(params, source, target, linked))
        for key, site in collect.sites.items():
            terms = base_distribution(site).log_prob(site["value"])
            terms = scale_and_mask(terms, site["scale"], site["mask"])
            if terms.shape[:1] == (nodes,):
                score += terms.reshape(nodes, -1).sum(1)
            elif not others.setdefault(key, terms).equal(terms):
                raise ValueError(
                    f"the site {key!r} depends on the classes {name!r}, but has no term for each "
                    "node. Put it in a plate of all the nodes, or make the classes Dirichlet shares"
                )
        scores.append(score)
    return moved, torch.stack(scores, 1)
