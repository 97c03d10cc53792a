"""Drawing the graph itself."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba_array

from bgat_pyro.graph import Graph
from bgat_pyro.output.drawing import colours, layout
from bgat_pyro.output.results import DOUBTED
from bgat_pyro.plots.style import (
    GREY,
    RED,
    add_legend,
    axes_or_new,
    community_names,
    expect,
    shortened,
)

if TYPE_CHECKING:
    from bgat_pyro.fit import Fit
    from bgat_pyro.posterior import Posterior

_MOST_EDGES = 50_000
_MOST_NAMED_NODES = 40

_EDGE_INK = 12
"""An edge's opacity is this over the root of their number, so that many do not merge."""


class _Shown(NamedTuple):
    """A graph, each node's group (-1 for none) and its confidence, and which edges are doubted."""

    graph: Graph
    groups: np.ndarray
    confidence: np.ndarray | None
    names: Any
    doubted: np.ndarray


def graph(
    fit: Fit | Posterior | Graph,
    by: Literal["class", "uncertainty"] = "class",
    ax: Axes | None = None,
    *,
    like: Fit | Posterior | Graph | None = None,
) -> Axes:
    """Draw the graph (the paper's Fig. 3–4), with labelled nodes ringed and doubted edges red.

    Parameters
    ----------
    fit
        A fit, for its predictions; a posterior, for its communities; or a graph, for its labels.
    by
        ``"class"``, paler where less confident, or ``"uncertainty"``, which is 1 − confidence.
    like
        Another of those, with the same nodes, whose layout to use. Give graphs that are to be
        compared the same one.
    """
    if by not in ("class", "uncertainty"):
        raise ValueError(f"by must be 'class' or 'uncertainty', not {by!r}")
    shown = _shown(fit)
    if by == "uncertainty" and shown.confidence is None:
        raise ValueError("a graph has no uncertainty until it is fitted: pass the fit")
    model = shown if like is None else _shown(like)
    if not model.graph.ids.equals(shown.graph.ids):
        raise ValueError("like must have the same nodes as the graph that is drawn")
    ax, points = axes_or_new(ax, (7, 5.5)), layout(model.graph, model.groups)
    _draw_edges(ax, points, shown)
    size = min(90, 2 + 8000 / len(points))
    (_draw_groups if by == "class" else _draw_doubts)(ax, points, shown, size)
    given = shown.graph.labels >= 0
    if given.mean() < 0.5:
        x, y = points[given].T
        ax.scatter(x, y, s=size + 12, facecolors="none", edgecolors="k", zorder=3)
    if shown.graph.names is not None and len(points) <= _MOST_NAMED_NODES:
        for name, point in zip(shown.graph.names, points, strict=True):
            above: dict[str, Any] = {
                "xytext": (0, 6),
                "textcoords": "offset points",
                "ha": "center",
            }
            ax.annotate(shortened(name), point, fontsize=7, parse_math=False, **above)
    ax.set_aspect("equal")
    ax.set_axis_off()
    return ax


def _shown(source: Any) -> _Shown:
    data = getattr(source, "graph", source)
    expect(data, "ids", "a Fit, a Posterior or a Graph")
    doubted = np.zeros(data.num_edges, bool)
    if source is data:
        return _Shown(data, data.labels, None, data.classes, doubted)
    if hasattr(source, "draws"):
        shares, names = source.memberships, community_names(source)
    else:
        expect(source, "probabilities", "a Fit, a Posterior or a Graph")
        shares, names = source.probabilities, data.classes
        if source.state.sampler.judges_edges:
            doubted = source.state.edges.p_real < DOUBTED
    return _Shown(data, shares.argmax(1), shares.max(1), names, doubted)


def _draw_edges(ax: Axes, points: np.ndarray, shown: _Shown) -> None:
    drawn = np.random.default_rng(0).permutation(shown.graph.num_edges)[:_MOST_EDGES]
    faint, doubted = min(0.5, _EDGE_INK / np.sqrt(len(drawn) + 1)), shown.doubted[drawn]
    # Doubted edges are long. A few stand out; many recede behind the others, and hide nothing.
    red = min(0.9, _EDGE_INK / (doubted.sum() + 1) ** 0.75)
    for colour, alpha, rows, depth in ((GREY, faint, ~doubted, 1), (RED, red, doubted, 0.5)):
        lines = list(points[shown.graph.edges[drawn[rows]]])
        ax.add_collection(
            LineCollection(lines, color=colour, alpha=alpha, lw=0.3 + faint, zorder=depth)
        )


def _draw_groups(ax: Axes, points: np.ndarray, shown: _Shown, size: float) -> None:
    palette = colours(len(shown.names))
    faces = to_rgba_array([*palette, "#c9ced6"])[shown.groups]
    if shown.confidence is not None:
        faces[:, :3] = 1 - (1 - faces[:, :3]) * (0.25 + 0.75 * shown.confidence[:, None] ** 2)
    ax.scatter(points[:, 0], points[:, 1], s=size, c=faces, linewidths=0, zorder=2)
    add_legend(ax, shown.names, palette)


def _draw_doubts(ax: Axes, points: np.ndarray, shown: _Shown, size: float) -> None:
    assert shown.confidence is not None
    order = np.argsort(-shown.confidence)
    doubt = 1 - shown.confidence[order]
    x, y = points[order].T
    dots = ax.scatter(x, y, s=size, c=doubt, cmap="magma_r", lw=0, zorder=2)
    dots.set_clim(-0.1 * doubt.max(), max(doubt.max(), 1e-6))
    bar = ax.figure.colorbar(dots, ax=ax, label="1 − confidence", shrink=0.7)
    bar.ax.set_ylim(bottom=0)
