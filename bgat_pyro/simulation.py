"""Drawing a graph from a prior alone."""

from bgat_pyro.graph import Graph
from bgat_pyro.inference.engines.simulation import simulate
from bgat_pyro.inference.names import resolve_prior
from bgat_pyro.models.protocols import Prior
from bgat_pyro.models.settings import check_count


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
