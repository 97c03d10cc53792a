"""Whether a fit ended in a poor optimum: by its other starts, and by a plain clustering."""

import numpy as np
from scipy.special import kl_div

from bgat_pyro.checks.diagnosis import Diagnosis, Finding
from bgat_pyro.graph import Graph
from bgat_pyro.inference.engines.draws import params_at, spread
from bgat_pyro.inference.engines.record import PosteriorRecord
from bgat_pyro.inference.engines.starting import group_shares
from bgat_pyro.inference.isolation import isolated
from bgat_pyro.models.observations.labels import NAMING
from bgat_pyro.models.priors.communities import spectral_clusters
from bgat_pyro.models.priors.pairs import as_modelled, count_pairs, uniform_pairs
from bgat_pyro.models.priors.redraw import pair_probabilities
from bgat_pyro.models.protocols import Draws

LEAST_AGREEMENT = 0.95

RIVAL_ELBO = 3.0
"""A start that ends within this many nats of the best is about as good an answer."""

CLUSTERED_EDGES, MOST_CLUSTERS = 200_000, 20
SAMPLED_PAIRS, AVERAGED_DRAWS = 50_000, 8


def check_optimum(posterior: PosteriorRecord) -> Diagnosis:
    """Report starts that disagree, and groups in the graph that the fit did not find."""
    return _starts(posterior.draws) + _missed_groups(posterior)


def _starts(draws: Draws) -> Diagnosis:
    """Pass if another start found the best fit too, and none found a different one as good."""
    if "trial_agreement" not in draws.history:
        return Diagnosis()
    elbos, agreement = draws.history["trial_elbo"][0], draws.history["trial_agreement"][0]
    others = np.arange(len(elbos)) != elbos.argmax()
    rivals = others & (elbos > elbos.max() - RIVAL_ELBO)
    least = float(min([agreement[others].max(), *agreement[rivals]]))
    if agreement[others].max() < LEAST_AGREEMENT:
        fault = f"Only one of SVI's {len(elbos)} starts led to this fit, so a better one may exist"
    else:
        fault = "Another of SVI's starts led to a different fit that is as good"
    finding = Finding(
        "restarts_disagree",
        f"{fault}: their edge probabilities agree to {least:.2f}, where 1 is fully. A guide covers "
        "one optimum, and its intervals leave out the others.",
        f"Try SVI(restarts={3 * len(elbos)}), fewer communities, or MCMC.",
    )
    return Diagnosis((finding,) * (least < LEAST_AGREEMENT), {"restart_agreement": least})


def _missed_groups(posterior: PosteriorRecord) -> Diagnosis:
    """See if spectral clusters, no more than the prior has groups, explain edges that it does not.

    All starts may end in the same poor optimum, such as one in which every node is alike.
    """
    prior, draws = posterior.prior, posterior.draws
    graph, generator = as_modelled(prior, posterior.graph), np.random.default_rng(0)
    # Labels or beliefs choose the groups, and under a measurement the edges are not the ties.
    steered = NAMING in draws.samples or getattr(prior, "uses_edges", False)
    if steered or posterior.measurement or not 0 < graph.num_edges <= CLUSTERED_EDGES:
        return Diagnosis()
    with isolated(0):
        if (shares := group_shares(prior, graph)) is None:
            return Diagnosis()
        chosen = [params_at(draws, index) for index in spread(draws, AVERAGED_DRAWS)]
        size = min(shares(chosen[0]).shape[1], MOST_CLUSTERS)
        pairs = uniform_pairs(graph, SAMPLED_PAIRS, generator)
        chance = np.mean([pair_probabilities(prior, params, pairs) for params in chosen], 0)
        clusterings = [spectral_clusters(graph, size, kind, generator) for kind in (True, False)]
    gain = max(_gain(graph, groups, pairs, chance) for groups in clusterings)
    # So many nats would buy any partition, so chance alone cannot gain them.
    cost = graph.num_nodes * np.log(max(size, 2))
    finding = Finding(
        "missed_groups",
        f"A plain clustering into {size} groups explains the edges better than this fit, by "
        f"{gain:,.0f} nats. It is in a poor optimum, or the prior cannot describe those groups.",
        "Try more restarts, MCMC, or a prior whose groups may differ more.",
    )
    return Diagnosis((finding,) * bool(gain > cost), {"missed_groups": float(gain / cost)})


def _gain(graph: Graph, groups: np.ndarray, pairs: np.ndarray, chance: np.ndarray) -> float:
    """Return the Poisson log-likelihood that a factor for each two groups adds to one for each."""

    def table(ends: np.ndarray, weights: np.ndarray | float) -> np.ndarray:
        totals = np.zeros((groups.max() + 1,) * 2)
        np.add.at(totals, tuple(groups[ends].T), weights)
        return totals + totals.T + 1

    found = table(graph.edges, 1)
    expected = table(pairs, chance * count_pairs(graph) / max(len(pairs), 1))
    for _ in range(20):
        factors = np.sqrt(found.sum(1) / expected.sum(1))
        expected *= np.outer(factors, factors)
    return kl_div(found, expected).sum() / 2
