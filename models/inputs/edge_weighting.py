"""Giving a drawn graph's edges the attributes and the trust of the observed ones."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logit

from bgat_pyro.graph import places_among
from bgat_pyro.models.inputs.edge_attributes import WeightedEdges

# A false edge does more harm than a true one does good, so on average an edge counts by this power
# of its probability. In a drawn graph, its having been kept is one of those factors.
_CAUTION = 4
# Edges from this quantile of the probabilities up count in full.
_TRUSTED = 0.75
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


def doubted(
    links: WeightedEdges, p_real: np.ndarray, size: int
) -> tuple[WeightedEdges, EdgeWeighting]:
    """Return the observed links weighted as in the mean drawn graph, and drawn ones' weights."""
    real = p_real.astype(np.float32).clip(1e-4, 1 - 1e-5)
    evidence = logit(real) - logit(real).sum() / max(len(real), 1)
    # Doubt that falls on all edges alike singles none out, and must not silence them.
    relative = (
        (real / np.quantile(np.append(real, np.float32(1)), _TRUSTED))
        .clip(max=1)
        .astype(np.float32)
    )
    mean, kept = relative**_CAUTION, relative ** (_CAUTION - 1)
    drawn = replace(links, trust=kept, affinity=kept, evidence=evidence)
    return replace(drawn, trust=mean, affinity=mean), EdgeWeighting(drawn, _INFERRED_TRUST, size)
