"""Predictive checks: does the observed graph look like the graphs that a model draws?"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch
from scipy.sparse.csgraph import connected_components
from scipy.special import expit, logit

from bgat_pyro.checks.diagnosis import Diagnosis, Finding
from bgat_pyro.graph import Graph
from bgat_pyro.inference.engines.simulation import simulate
from bgat_pyro.inference.isolation import child_seed
from bgat_pyro.models.kernels.triangle_kernels import count_triangles
from bgat_pyro.models.priors.communities import adjacency
from bgat_pyro.models.priors.pairs import TINY, among, count_pairs
from bgat_pyro.models.priors.redraw import pair_probabilities, redraw_edges
from bgat_pyro.models.protocols import Params, Prior

LEVEL = 0.95

MISFIT_GRAPHS = 3
"""A gross misfit shows in so few drawn graphs."""

MISFIT_FACTOR, MISFIT_GAP = 3, 30
"""A count is grossly wrong if every drawn graph misses it by both this factor and this much."""

MISFIT_EDGES = 200_000
"""Past this, drawing would make `diagnose` slow, so it leaves that to `predictive_check`."""

_REMEDIES = {
    "edges": "Leave concentration, rate_prior and off_diagonal unset, so that they are learnt.",
    "neighbours at its largest hub": 'The prior "degree-corrected" can make hubs.',
    "triangles": 'The prior "triadic-closure" can close triangles.',
}

RECIPROCITY_ERRORS, RECIPROCITY_GAP = 3, 0.05
"""Drawn graphs miss the reciprocity if by both so many standard errors and this much."""

Statistics = Mapping[str, Callable[[Any], float]] | Callable[[Any], float] | None
"""Functions of a NetworkX graph by name, or just one."""


@dataclass(frozen=True, repr=False, eq=False)
class PredictiveCheck:
    """Statistics of the observed graph, beside those of drawn graphs.

    Attributes
    ----------
    kind
        ``"posterior"`` or ``"prior"``.
    observed, replicates
        Each statistic of the observed graph, and a row of them for each drawn graph. Under a
        measurement, `observed` is the mean over true networks that the reports allow.
    observed_degrees, replicate_degrees
        The number of nodes of each degree from 0 up: (D,), and (draws, D).
    """

    kind: str
    observed: pd.Series
    replicates: pd.DataFrame
    observed_degrees: np.ndarray
    replicate_degrees: np.ndarray

    @property
    def table(self) -> pd.DataFrame:
        """For each statistic: its value, the draws' 95% interval, and whether it lies outside."""
        lower, median, upper = (
            self.replicates.quantile(share) for share in ((1 - LEVEL) / 2, 0.5, (1 + LEVEL) / 2)
        )
        columns = {"observed": self.observed, "lower": lower, "median": median, "upper": upper}
        return pd.DataFrame(
            columns | {"flagged": self.observed.lt(lower) | self.observed.gt(upper)}
        )

    @property
    def flagged(self) -> list[str]:
        """The statistics that the model fails to reproduce."""
        return self.table.query("flagged").index.tolist()

    def joined(self, observed: pd.Series, replicates: pd.DataFrame) -> Self:
        """Return this check with more statistics."""
        both = pd.concat([self.observed, observed]), self.replicates.join(replicates)
        return replace(self, observed=both[0], replicates=both[1])

    def __repr__(self) -> str:
        return self.table.to_string(float_format=_number)

    def _repr_html_(self) -> str:
        return self.table.to_html(float_format=_number)


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def prior_graphs(prior: Prior, graph: Graph, draws: int, seed: int) -> Iterator[Graph]:
    """Yield graphs on the nodes of `graph`, each from its own draw of ζ from the prior."""
    return (simulate(prior, graph, child_seed(seed, number))[1] for number in range(draws))


def true_graph(
    prior: Prior, measurement: Any, params: Params, graph: Graph, generator: np.random.Generator
) -> Graph:
    """Draw the true network given ζ and the reports, without visiting every pair.

    Silence never speaks for a tie, so the unreported ties are a thinning of a graph drawn from ζ.
    """
    drawn = redraw_edges(prior, params, graph, generator)
    pairs = np.vstack([graph.edges, drawn[~among(drawn, graph.edges, graph.num_nodes)]])
    before = pair_probabilities(prior, params, pairs).clip(TINY, 1 - 1e-9)
    if_no_tie, if_tie = measurement.log_likelihoods(params, *torch.tensor(pairs.T))
    after = expit(logit(before) + (if_tie - if_no_tie).numpy(force=True))
    offered = np.where(np.arange(len(pairs)) < graph.num_edges, 1, before)
    return graph.with_edges(pairs[generator.random(len(pairs)) * offered < after], graph.unobserved)


def compare_graphs(
    kind: str, observed: Iterable[Graph], drawn: Iterable[Graph], own: Statistics = None
) -> PredictiveCheck:
    """Measure the `observed` graph, or draws of it, and the `drawn` ones on the same pairs."""
    seen = list(observed)
    others = (seen[0].with_edges(each.edges, seen[0].unobserved) for each in drawn)
    values, degrees = zip(*(statistics(each, own) for each in chain(seen, others)), strict=True)
    split = len(seen)
    table, width = pd.DataFrame(values), max(map(len, degrees))
    counts = np.array([np.pad(row, (0, width - len(row))) for row in degrees])
    replicates = table[split:].reset_index(drop=True)
    return PredictiveCheck(
        kind, table[:split].mean(), replicates, counts[:split].mean(0), counts[split:]
    )


def _named(own: Any) -> Mapping[str, Callable[[Any], float]]:
    named = {getattr(own, "__name__", "statistic"): own} if callable(own) else own or {}
    if not isinstance(named, Mapping) or not all(map(callable, named.values())):
        raise TypeError(f"statistics must be a function, or map names to functions, not {own!r}")
    return named


def gross_misfit(check: PredictiveCheck, graph: Graph) -> Diagnosis:
    """Name the counts of `graph` that the drawn graphs miss by far."""
    table = pd.DataFrame([check.observed, *(row for _, row in check.replicates.iterrows())])
    pairs = count_pairs(graph) - len(graph.unobserved)
    counts = table["density"] * pairs, table["max_degree"], table["triangles"]
    faults, remedies = [], []
    for (name, remedy), values in zip(_REMEDIES.items(), counts, strict=True):
        observed, drawn = values.iloc[0], values.to_numpy()[1:]
        fewer, more = np.minimum(drawn, observed), np.maximum(drawn, observed)
        if (more > np.maximum(MISFIT_FACTOR * fewer, fewer + MISFIT_GAP)).all():
            faults.append(f"{observed:,.0f} {name}, and drawn ones about {np.median(drawn):,.0f}")
            remedies += [remedy] * bool(name == "edges" or observed > drawn.max())
    message = f"The graph has {'; it has '.join(faults)}."
    advice = " ".join([*remedies, "predictive_check() shows more."])
    found = (Finding("misfit", message, advice),) * bool(faults)
    return Diagnosis(found + _reciprocity(check, counts[0].iloc[0]))


def _reciprocity(check: PredictiveCheck, edges: float) -> tuple[Finding, ...]:
    """Compare the pairs that are linked both ways, as counts that vary like Poisson ones."""
    if "reciprocity" not in check.observed:
        return ()
    observed, drawn = check.observed["reciprocity"], check.replicates["reciprocity"].mean()
    variance = max(observed, drawn) * (1 + 1 / len(check.replicates)) * 2 / max(edges, 1)
    if not abs(observed - drawn) > max(RECIPROCITY_ERRORS * np.sqrt(variance), RECIPROCITY_GAP):
        return ()
    message = f"{observed:.0%} of the edges are returned, and about {drawn:.0%} in drawn graphs."
    advice = "Covariates(base=..., reciprocity=True) lets an edge depend on its reverse."
    return (Finding("reciprocity", message, advice),)


def statistics(graph: Graph, own: Statistics = None) -> tuple[dict[str, float], np.ndarray]:
    """Return the statistics and the count of each degree. Most of them ignore direction."""
    links = adjacency(graph)
    links = sp.csr_array(links + links.T) if graph.directed else links
    degrees = np.diff(links.indptr)
    source, target = links.nonzero()
    near, far = degrees[source].astype(float), degrees[target].astype(float)
    uneven = len(near) and near.var() > 0
    # Pointing each edge at its end of higher degree bounds the triangle count's work by E^1.5.
    upward = (near < far) | ((near == far) & (source < target))
    starts = np.append(0, np.bincount(source[upward], minlength=graph.num_nodes).cumsum())
    values = {
        "density": graph.num_edges / max(count_pairs(graph) - len(graph.unobserved), 1),
        "degree_sd": degrees.std(),
        "max_degree": degrees.max(),
        "isolated_nodes": (degrees == 0).sum(),
        "triangles": count_triangles(
            starts, target[upward].astype(np.int64), np.full(len(degrees), -1)
        ),
        "assortativity": np.corrcoef(near, far)[0, 1] if uneven else np.nan,
        "components": connected_components(links, directed=False)[0],
    }
    if graph.directed:
        values["reciprocity"] = 2 - len(source) / graph.num_edges if len(source) else np.nan
    network = graph.to_networkx() if own else None
    for name, function in _named(own).items():
        if not isinstance(value := function(network), Real | np.bool_):
            raise TypeError(f"the statistic {name!r} must return a number, not {type(value)}")
        values[name] = value
    return {name: float(value) for name, value in values.items()}, np.bincount(degrees)
