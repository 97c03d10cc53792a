"""Giving a drawn graph's edges the attributes and the trust of the observed ones."""

from dataclasses import dataclass, replace

import numpy as np

from bgat_pyro.graph import Graph
from bgat_pyro.models.inputs.edge_attributes import WeightedEdges
from bgat_pyro.models.inputs.undirected import pair_of_edge
from bgat_pyro.models.measurements.doubts import EdgeDoubts

# A false edge does more harm than a true one does good, so on average an edge counts by this power
# of its probability. In a drawn graph, its having been kept is one of those factors.
_CAUTION = 4
# An edge that was inferred, not observed, counts this much, and is a light one.
_INFERRED_TRUST, _INFERRED_RANK = 0.05, 0.25


@dataclass(frozen=True, eq=False)
class EdgeWeighting:
    """The observed `links` as they count in a drawn graph, and the trust of any `other` edge."""

    links: WeightedEdges
    other: float
    size: int

    def __call__(self, edges: np.ndarray) -> WeightedEdges:
        links = self.links
        at = places_among(edges, links.edges, self.size)

        def taken(values: np.ndarray, other: float) -> np.ndarray:
            return np.append(values, np.array(other, values.dtype))[at]

        return replace(
            links,
            edges=edges,
            trust=taken(links.trust, self.other),
            affinity=taken(links.affinity, self.other),
            evidence=taken(links.evidence, 0),
            types=taken(links.types, 0),
            ranks=taken(links.ranks, _INFERRED_RANK if links.reading.quantiles else 1),
        )


def places_among(edges: np.ndarray, known: np.ndarray, size: int) -> np.ndarray:
    """Return where each of `edges` stands among the sorted `known` edges, or -1."""
    keys, listed = (
        edges[:, 0] * size + edges[:, 1],
        np.append(known[:, 0] * size + known[:, 1], size**2),
    )
    at = np.searchsorted(listed, keys)
    return np.where(listed[at] == keys, at, -1)


def doubted(
    links: WeightedEdges, graph: Graph, doubts: EdgeDoubts
) -> tuple[WeightedEdges, EdgeWeighting]:
    """Return the observed links weighted as in the mean drawn graph, and drawn ones' weights."""
    pairs = pair_of_edge(graph, doubts.evidence.edges)
    typical, evidence = doubts.typical[pairs], np.log(doubts.evidence.ratios[pairs])
    real = typical + np.float32(1 - doubts.noisy) * (1 - typical)
    average = replace(links, trust=real**_CAUTION, affinity=typical**_CAUTION, evidence=evidence)
    kept = real.clip(1e-9)
    drawn = replace(average, trust=average.trust / kept, affinity=average.affinity / kept)
    return average, EdgeWeighting(
        drawn, 1.0 if doubts.rates is None else _INFERRED_TRUST, graph.num_nodes
    )
