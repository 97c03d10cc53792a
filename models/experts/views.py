"""Candidate ways to combine features and edges. The labels decide among them later."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from torch import Tensor

from bgat_pyro.graph import key_pairs, pair_keys
from bgat_pyro.models.inputs.embedding import broad, unit_rows
from bgat_pyro.models.inputs.graph_sample import GraphSample
from bgat_pyro.models.kernels.neighbours import nearest_pairs
from bgat_pyro.models.kernels.patterns import Adjacency
from bgat_pyro.models.kernels.products import aggregate, pad_lanes

ROUGH, SMOOTH = 0.08, 0.18
"""Below the first `smoothness`, linked nodes' features are unrelated. Past the second, alike."""

# Components smaller than this share of the graph borrow neighbours by their features.
_ISLAND = 0.02
_BRIDGES = 5
_BRIDGE_WEIGHT = 0.06
# With fewer stranded nodes than this share, the search for neighbours is not worth its time.
_FEW_STRANDED = 0.001


@dataclass(frozen=True)
class View:
    """One hypothesis about what the edges are good for.

    Attributes
    ----------
    restart
        The share of a node's own signal at each hop: 1 uses no edges, and 0 only edges.
    hops
        How far features spread, if the view assumes that linked nodes share a class. Else 0.
    log_prior
        Its prior weight where features are rough across edges, and where they are smooth.
    """

    name: str
    restart: float
    hops: int
    log_prior: tuple[float, float]


POSITION = View("position in the graph", 0.0, 0, (-1.0, -4.5))
OWN = View("own features", 1.0, 0, (1.0, -6.0))
PLACED = View("own features beside position", 0.5, 0, (-1.0, -4.5))
NEAR = View("features of near nodes", 0.5, 4, (0.0, -3.0))
MIDDLE = View("features of the neighbourhood", 0.2, 10, (0.0, 0.0))
FAR = View("features of the wider region", 0.08, 12, (-0.5, 0.7))
BESIDE = View("own beside neighbours' features", 0.33, 0, (-0.5, -0.7))
VIEWS = {view.name: view for view in (POSITION, OWN, PLACED, NEAR, MIDDLE, FAR, BESIDE)}


def view_tables(
    sample: GraphSample, bridges: np.ndarray, views: Sequence[Any]
) -> Iterator[list[Tensor]]:
    """Yield the tables that each of `views` joins. A view needs a name, a restart and hops."""
    own, spread = sample.nodes.coordinates, None
    for view in views:
        if view.name == OWN.name:
            yield [own]
        elif view.name == PLACED.name:
            yield [own, sample.position * sample.spectra[sample.attributed].variances.sqrt()]
        elif view.name == BESIDE.name:
            others = sample.adjacency.normalised(sample.affinity, loop=0.0)
            near = aggregate(sample.adjacency, others, own)
            apart = sample.means(own).unbind(1) if sample.relations.shape[1] > 1 else [near]
            yield [own, *apart, aggregate(sample.adjacency, others, near)]
        else:
            if spread is None:
                spread = _diffusions(
                    *_bridged(sample, bridges), own, [each for each in views if each.hops]
                )
            yield [spread.pop(view.name)]


def _diffusions(
    graph: Adjacency, weights: Tensor, values: Tensor, views: Sequence[Any]
) -> dict[str, Tensor]:
    """Return `diffuse` for each view. They are sums of the same powers, which are taken once."""
    power = pad_lanes(values)
    sums = {view.name: view.restart * power for view in views}
    for hop in range(1, 1 + max(view.hops for view in views)):
        power = aggregate(graph, weights, power)
        for view in views:
            if hop <= view.hops:
                share = (1 - view.restart) ** hop * (view.restart if hop < view.hops else 1)
                sums[view.name].add_(power, alpha=share)
    return {name: total[:, : values.shape[1]] for name, total in sums.items()}


def smoothness(sample: GraphSample, classes: int) -> float:
    """Return the correlation of the features' leading components between linked nodes."""
    if sample.nodes.transforms is None:
        return 0.0
    components = sample.nodes.components[:, :classes]
    across = aggregate(
        sample.adjacency, sample.adjacency.normalised(sample.trust, loop=0.0), components
    )
    return float((components * across).sum() / components.square().sum().clamp_min(1e-12))


def log_prior_weight(sample: GraphSample) -> float:
    """Return how far priors should lean on propagating features, from 0 to 1."""
    return float(np.interp(sample.smoothness, [ROUGH, SMOOTH], [0, 1]))


def island_bridges(sample: GraphSample, classes: int) -> np.ndarray:
    """Return pairs that tie the nodes of small components to their nearest by features.

    Propagation cannot reach a component that holds no label, and has little to average there.
    """
    edges, transforms = sample.edges, sample.nodes.transforms
    linked = sp.coo_array((np.ones(len(edges), bool), edges.T), (sample.size,) * 2)
    component = sp.csgraph.connected_components(linked, directed=False)[1]
    stranded = np.bincount(component)[component] < _ISLAND * sample.size
    if transforms is None or stranded.mean() <= _FEW_STRANDED:
        return np.empty((0, 2), np.int64)
    points = unit_rows(sample.nodes.components * broad(transforms.principal.variances, classes))
    near = nearest_pairs(points, _BRIDGES).astype(np.int64)
    keys = pair_keys(near[stranded[near].any(axis=1)], sample.size)
    return key_pairs(np.setdiff1d(keys, pair_keys(edges, sample.size)), sample.size)


def _bridged(sample: GraphSample, bridges: np.ndarray) -> tuple[Adjacency, Tensor]:
    if not len(bridges):
        return sample.adjacency, sample.adjacency.normalised(sample.affinity)
    ends = sample.nodes.rows_of(bridges)
    ends = ends[(ends >= 0).all(axis=1)]
    graph = Adjacency(np.vstack([sample.edges, ends]), sample.size)
    return graph, graph.normalised(np.append(sample.affinity, [_BRIDGE_WEIGHT] * len(ends)))
