"""Candidate ways to combine features and edges. The labels decide among them later."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from torch import Tensor

from bgat_pyro.models.edges.neighbours import nearest_pairs
from bgat_pyro.models.experts.embedding import emphasis, principal, spectral_coordinates, unit_rows
from bgat_pyro.models.kernels.patterns import Adjacency
from bgat_pyro.models.kernels.products import aggregate, diffuse


@dataclass(frozen=True)
class View:
    """One hypothesis about what the edges are good for.

    Attributes
    ----------
    restart
        The share of a node's own signal at each hop: 1 uses no edges, and 0 only edges.
    agrees
        Whether it assumes that linked nodes share a class.
    log_prior
        Its prior weight where features are rough across edges, and where they are smooth.
    """

    name: str
    restart: float
    agrees: bool
    log_prior: tuple[float, float]


OWN = View("own features", 1.0, False, (1.0, -6.0))
NEAR = View("features of near nodes", 0.5, True, (0.0, -3.0))
MIDDLE = View("features of the neighbourhood", 0.2, True, (0.0, 0.0))
FAR = View("features of the wider region", 0.08, True, (-0.5, 0.7))
BESIDE = View("own beside neighbours' features", 0.33, False, (-0.5, -0.7))
PLACED = View("own features beside position", 0.5, False, (-1.0, -4.5))
POSITION = View("position in the graph", 0.0, False, (-1.0, -4.5))
LABELS = View("labels of near nodes", 0.0, True, (-1.0, -3.0))

# Components smaller than this share of the graph borrow neighbours by their features.
_ISLAND = 0.02
_BRIDGES = 5
_BRIDGE_WEIGHT = 0.06


def smoothness(graph: Adjacency, components: Tensor) -> float:
    """Return the correlation of whitened `components` between a node and its neighbours."""
    across = aggregate(graph, graph.normalised(loop=0.0), components)
    return float((components * across).sum() / components.square().sum().clamp_min(1e-12))


def positions(graph: Adjacency, weights: np.ndarray | float, classes: int) -> tuple[Tensor, Tensor]:
    """Return whitened spectral coordinates, with variances that fall as `principal`'s do."""
    vectors, values = spectral_coordinates(graph, weights, min(max(32, 2 * classes), 256))
    return vectors * graph.size**0.5, (values / values[0].abs().clamp_min(1e-12)) ** 4 + 1e-9


def bridge_islands(
    edges: np.ndarray, weights: np.ndarray, points: Tensor
) -> tuple[Adjacency, Tensor]:
    """Return the graph and its normalised weights, with small components tied in by features.

    Propagation cannot reach a component that holds no label, and has little to average there.
    """
    size = len(points)
    linked = sp.coo_array((np.ones(len(edges), bool), edges.T), (size, size))
    component = sp.csgraph.connected_components(linked, directed=False)[1]
    stranded = np.bincount(component)[component] < _ISLAND * size
    if stranded.mean() > 0.001:
        bridges = nearest_pairs(points, _BRIDGES, edges)
        bridges = bridges[stranded[bridges].any(axis=1)]
        edges, weights = (
            np.vstack([edges, bridges]),
            np.append(weights, [_BRIDGE_WEIGHT] * len(bridges)),
        )
    graph = Adjacency(edges, size, points.device)
    return graph, graph.normalised(weights)


def describe(
    graph: Adjacency,
    edges: np.ndarray,
    weights: np.ndarray,
    coordinates: Tensor | None,
    classes: int,
) -> Iterator[tuple[View, Tensor, Tensor]]:
    """Yield each view with its whitened components and their variances."""
    places, strengths = positions(graph, weights, classes)
    yield POSITION, places, strengths
    if coordinates is None:
        return
    own, variances = principal(coordinates)
    yield OWN, own, variances
    yield PLACED, *principal(coordinates, places * strengths.sqrt())

    bridged = bridge_islands(edges, weights, unit_rows(own * emphasis(variances, 2 * classes, 3)))
    for view, hops in ((NEAR, 4), (MIDDLE, 10), (FAR, 12)):
        yield view, *principal(diffuse(*bridged, coordinates, hops, view.restart))

    others = graph.normalised(weights, loop=0.0)
    one_hop = aggregate(graph, others, coordinates)
    yield BESIDE, *principal(coordinates, one_hop, aggregate(graph, others, one_hop))
