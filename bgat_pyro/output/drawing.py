"""Node positions and class colours, shared by the plots and the report."""

import colorsys

import numpy as np

from bgat_pyro.graph import Graph

# Okabe and Ito's colours, which colour-blind readers can tell apart, and five more.
_COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#6a3d9a"]
_COLOURS += ["#b8b000", "#8c564b", "#333333", "#7fd18b", "#a50f3c"]
# A large graph gets fewer steps, since its nodes are too small to show their exact places.
_MOST_STEPS, _FEWEST_STEPS, _NODE_STEPS = 250, 30, 1_500_000
_PULLS = 60_000
_PUSHES = 5


def colours(count: int) -> list[str]:
    """Return a colour for each of `count` classes."""
    more = (
        colorsys.hls_to_rgb(0.618 * step % 1, 0.35 + 0.13 * (step % 3), 0.6)
        for step in range(count - len(_COLOURS))
    )
    return _COLOURS[:count] + ["#" + bytes(int(255 * part) for part in rgb).hex() for rgb in more]


def layout(graph: Graph, groups: np.ndarray | None = None, seed: int = 0) -> np.ndarray:
    """Return (N, 2) positions in the unit square, in O(N + E).

    Edges pull their ends together and random pairs push apart. Nodes start near their entry in
    `groups` (-1 for none), which keeps a class in one place without overruling the edges.
    """
    size, generator = graph.num_nodes, np.random.default_rng(seed)
    radius = 1 + size**0.25
    # Complex numbers hold the two coordinates.
    place = radius * 0.3 * generator.normal(size=(size, 2)) @ [1, 1j]
    if groups is not None and groups.max() > 0:
        place += radius * np.exp(2j * np.pi * groups / (groups.max() + 1)) * (groups >= 0)
    place = place.astype(np.complex64)
    pull_scale = 0.7 / np.bincount(graph.edges.ravel(), minlength=size).clip(1).astype(np.float32)
    pulls = min(graph.num_edges, max(_PULLS, 2 * size))
    pushes = max(_PUSHES, min(size, 20_000 // size))
    steps = int(np.clip(_NODE_STEPS // size, _FEWEST_STEPS, _MOST_STEPS))
    for rate in np.linspace(1, 0.02, steps).tolist():
        edges = graph.edges
        if pulls < len(edges):
            edges = edges.take(generator.integers(len(edges), size=pulls), axis=0)
        source, target = edges.T.copy()
        gap, pull = place.take(target) - place.take(source), np.zeros_like(place)
        gap *= graph.num_edges / max(pulls, 1) / (1 + 0.25 * (gap.real**2 + gap.imag**2))
        np.add.at(pull, source, gap)
        np.subtract.at(pull, target, gap)
        gap = place - place.take(generator.integers(size, size=(pushes, size)))
        squared = gap.real**2 + gap.imag**2
        gap *= _PUSHES / pushes / ((0.02 + squared) * (1 + 0.25 * squared))
        step = pull_scale * pull + 0.5 * gap.sum(axis=0) - 0.004 * (place - place.mean())
        place += step * (rate / np.maximum(np.abs(step) / 2, 1))
    points = np.column_stack([place.real, place.imag]).astype(float)
    points -= (points.min(axis=0) + points.max(axis=0)) / 2
    return 0.5 + points / max(np.ptp(points, axis=0).max(), 1e-9)
