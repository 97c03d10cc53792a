"""Predictive checks: does the observed graph look like the graphs that a model draws?"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from bgat_pyro.checks.diagnosis import Diagnosis, Finding
from bgat_pyro.graph import Graph
from bgat_pyro.models.kernels.triangle_kernels import count_triangles
from bgat_pyro.models.priors.communities import adjacency
from bgat_pyro.models.priors.pairs import count_pairs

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


@dataclass(frozen=True, repr=False, eq=False)
class PredictiveCheck:
    """Statistics of the observed graph, beside those of drawn graphs.

    Attributes
    ----------
    kind
        ``"posterior"`` or ``"prior"``.
    observed, replicates
        Each statistic of the observed graph, and a row of them for each drawn graph.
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

    def __repr__(self) -> str:
        return self.table.to_string(float_format=_number)

    def _repr_html_(self) -> str:
        return self.table.to_html(float_format=_number)


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def compare_graphs(kind: str, graph: Graph, drawn: Iterable[Graph]) -> PredictiveCheck:
    """Measure `graph` and each drawn graph, leaving the unobserved pairs out of all of them."""
    graphs = (graph.with_edges(other.edges, graph.unobserved) for other in drawn)
    values, degrees = zip(statistics(graph), *map(statistics, graphs), strict=True)
    width = max(map(len, degrees))
    counts = np.array([np.pad(row, (0, width - len(row))) for row in degrees])
    return PredictiveCheck(
        kind, pd.Series(values[0]), pd.DataFrame(values[1:]), counts[0], counts[1:]
    )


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
    return Diagnosis((Finding("misfit", message, advice),) * bool(faults))


def statistics(graph: Graph) -> tuple[dict[str, float], np.ndarray]:
    """Return the statistics and the count of each degree. All but density ignore direction."""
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
    return {name: float(value) for name, value in values.items()}, np.bincount(degrees)
