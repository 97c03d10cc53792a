"""Any function of the true network, with the error that the link model is known to make.

Drawn ties are independent, so a triangle that lost two edges seldom comes back. To measure such a
bias, the observed graph is taken for the truth, damaged again and reconstructed.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from bgat_pyro.inference.engines.draws import params_at
from bgat_pyro.inference.isolation import child_seed
from bgat_pyro.inference.reconstruction.fitting import infer_ties
from bgat_pyro.inference.reconstruction.ties import Ties
from bgat_pyro.models.measurements.edge_noise import EdgeNoise, possible_pairs
from bgat_pyro.models.priors.abilities import states_same_model
from bgat_pyro.models.priors.link_model import LinkModel
from bgat_pyro.models.priors.pairs import among, count_pairs, uniform_pairs

REHEARSALS, GRAPHS_PER_REHEARSAL = 6, 2
LARGE = 100_000
"""With more edges, chance plays so small a part that two rehearsals will do."""
BIAS_DOUBT = 0.5
"""The first damage need not have had the second's bias. This is the deviation of their ratio."""


def rehearse(ties: Ties) -> Iterator[np.ndarray]:
    """Yield graphs that should resemble the observed one. None if the posterior is exact."""
    graph, state = ties.graph, ties.state
    if not isinstance(state.prior, LinkModel) or not states_same_model(
        state.measurement, EdgeNoise
    ):
        return
    shares = [state.measurement.shares(params_at(state.draws, i)) for i in ties.odds.chosen]
    missing, false = np.array(shares, float).mean(0).tolist()
    noise = replace(state.measurement, missing_rate=missing, false_rate=false)
    for number in range(REHEARSALS if graph.num_edges <= LARGE else 2):
        generator = np.random.default_rng(seed := child_seed(state.seed, 4, number))
        kept = graph.edges[generator.random(graph.num_edges) >= missing]
        tries = len(kept) * false / (1 - false) * count_pairs(graph) / max(possible_pairs(graph), 1)
        added = uniform_pairs(graph, generator.poisson(tries), generator)
        damaged = graph.with_edges(
            np.vstack([kept, added[graph.possible(added)]]), graph.unobserved
        )
        again = infer_ties(damaged, None, None, noise, seed, state.prior.evidence.likeness)
        for _ in range(GRAPHS_PER_REHEARSAL):
            edges = again.draw(generator)
            yield edges[~among(edges, graph.unobserved, graph.num_nodes)]


def summarise(
    measure: Callable[[np.ndarray], pd.Series],
    observed: np.ndarray,
    drawn: Iterable[np.ndarray],
    rehearsed: list[np.ndarray],
    level: float,
) -> pd.DataFrame:
    """Return the mean and interval of each value that `measure` gives for a graph's edges."""
    values = pd.concat(map(measure, drawn), axis=1)
    mean, tails = values.mean(axis=1), [(1 - level) / 2, (1 + level) / 2]
    low, high = (values.quantile(tail, axis=1) for tail in tails)
    if not rehearsed:
        return pd.DataFrame({"mean": mean, "low": low, "high": high})
    seen, again = (
        pd.concat(map(measure, each), axis=1).reindex(values.index)
        for each in ([observed], rehearsed)
    )
    errors = again.rsub(seen[0], axis=0)
    bias = errors.mean(axis=1).fillna(0)
    doubt = (BIAS_DOUBT * bias) ** 2 + errors.var(axis=1).fillna(0) * (1 + 1 / REHEARSALS)
    reach = stdtrit(REHEARSALS - 1, tails[1]) * np.sqrt(doubt)
    low, high = mean - np.hypot(mean - low, reach), mean + np.hypot(high - mean, reach)
    found = pd.DataFrame({"mean": mean, "low": low, "high": high}).add(bias, axis=0)
    # A count stays positive and a share within [0, 1]: keep to the bounds that no graph crossed.
    everything = pd.concat([values, seen, again], axis=1)
    least, most = everything.min(axis=1), everything.max(axis=1)
    floor = np.select([least >= 1, least >= 0, least >= -1], [1, 0, -1], -np.inf)
    return found.clip(floor, np.where(most <= 1, 1, np.inf), axis=0)
