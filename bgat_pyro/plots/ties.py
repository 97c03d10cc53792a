"""Drawing a reconstruction."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from bgat_pyro.models.settings import check_count
from bgat_pyro.output.drawing import layout
from bgat_pyro.plots.style import BLUE, GREY, RED, axes_or_new

if TYPE_CHECKING:
    from bgat_pyro.reconstruction import Reconstruction

_MOST_EDGES = 50_000


def ties(network: Reconstruction, k: int = 20, ax: Axes | None = None) -> Axes:
    """Draw the observed edges, red if likelier false than real, and `k` likely missing ties."""
    check_count("k", k, least=0)
    network = getattr(network, "reconstruction", network)
    if not hasattr(network, "ties"):
        raise TypeError(f"network must be a Reconstruction, not {type(network).__name__}")
    graph, doubted = network.graph, network.state.p_real < 0.5
    ax, points = axes_or_new(ax, (7, 5.5)), layout(graph.with_edges(graph.edges[~doubted]))
    for name, pairs, colour, ink, style in (
        ("observed", graph.edges[~doubted], GREY, 10, "-"),
        ("doubted", graph.edges[doubted], RED, 5, "-"),
        ("likely missing", network.ties.likeliest(k)[0], BLUE, 20, "--"),
    ):
        shown = np.random.default_rng(0).permutation(pairs)[:_MOST_EDGES]
        alpha = min(0.5 if colour == GREY else 0.9, ink / np.sqrt(len(shown) + 1))
        lines = LineCollection(list(points[shown]), color=colour, alpha=alpha, lw=0.3 + alpha)
        lines.set(linestyle=style, label=f"{name} ({len(pairs):,})")
        ax.add_collection(lines)
    x, y = points.T
    ax.scatter(x, y, s=min(30, 1 + 3000 / len(points)), c="k", linewidths=0, zorder=3)
    legend = ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    for line in legend.get_lines():
        line.set_alpha(1)
    ax.set_aspect("equal")
    ax.set_axis_off()
    return ax
