"""Drawing graphs from a prior alone."""

from bgat_pyro.checks.predictive import PredictiveCheck, Statistics, compare_graphs, prior_graphs
from bgat_pyro.graph import Graph
from bgat_pyro.inference.engines.simulation import simulate
from bgat_pyro.inference.names import resolve_prior
from bgat_pyro.models.priors.pairs import as_modelled
from bgat_pyro.models.protocols import Prior
from bgat_pyro.models.settings import check_count, check_graph


def simulate_graph(prior: str | Prior, nodes: int | Graph, seed: int = 0) -> Graph:
    """Draw ζ from the prior, and a graph from ζ.

    Parameters
    ----------
    nodes
        The number of nodes, or a graph whose nodes, features and labels the result keeps.

    Examples
    --------
    >>> import bgat_pyro as bp
    >>> bp.simulate_graph(bp.MMSBM(communities=3), 50).num_nodes
    50
    """
    prior = resolve_prior(prior)
    check_count("seed", seed, least=0)
    if not isinstance(nodes, Graph):
        check_count("nodes", nodes)
        nodes = Graph([], ids=range(nodes), directed=bool(getattr(prior, "directed", False)))
    return simulate(resolve_prior(prior, nodes), nodes, seed)[1]


def prior_predictive_check(
    prior: str | Prior,
    graph: Graph,
    draws: int = 100,
    seed: int = 0,
    *,
    statistics: Statistics = None,
) -> PredictiveCheck:
    """Compare `graph` with graphs drawn from the prior alone, before any fit.

    The arguments and the result are those of `Posterior.predictive_check`.
    """
    check_graph(graph)
    check_count("draws", draws, least=2)
    check_count("seed", seed, least=0)
    prior = resolve_prior(prior, graph)
    seen = as_modelled(prior, graph)
    return compare_graphs("prior", [seen], prior_graphs(prior, seen, draws, seed), statistics)
