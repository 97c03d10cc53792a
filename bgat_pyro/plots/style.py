"""What the plots share: colours, axes, and names that stay text."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from bgat_pyro.graph import Graph
from bgat_pyro.text import visible

if TYPE_CHECKING:
    from bgat_pyro.posterior import Posterior

MOST_NAMES = 20
"""More names than this would overlap."""

LONGEST_NAME = 30

BLUE, PALE, RED, GREY = "#0072b2", "#a8d1ea", "#d7191c", "#6b7686"


def axes_or_new(ax: Axes | None, size: tuple[float, float]) -> Axes:
    return plt.subplots(figsize=size, layout="constrained")[1] if ax is None else ax


def expect(value: Any, member: str, wanted: str) -> None:
    """Refuse a `value` that is not what a plot needs, as it lacks this `member`."""
    if member not in dir(value):
        raise TypeError(f"this plot needs {wanted}, not {type(value).__name__}")


def posterior_of(source: Any) -> Posterior:
    posterior = getattr(source, "posterior", source)
    expect(posterior, "draws", "a Posterior or a Fit")
    return posterior


def community_names(posterior: Posterior) -> list[Any]:
    """Return the name of each column of the posterior's memberships."""
    if posterior.community_names is not None:
        return [posterior.community_names[place] for place in posterior.kept_communities]
    return [f"community {number}" for number in range(len(posterior.kept_communities))]


def node_names(graph: Graph) -> pd.Index:
    """Return the nodes' display names, or else their ids."""
    return graph.ids if graph.names is None else graph.names


def shortened(name: Any) -> str:
    text = visible(" ".join(str(name).split()))
    return text if len(text) <= LONGEST_NAME else text[: LONGEST_NAME - 1] + "…"


def name_ticks(axis: Any, names: Iterable[Any], places: Any = None, **style: Any) -> None:
    labels = [shortened(name) for name in names]
    axis.set_ticks(range(len(labels)) if places is None else places, labels, **style)
    for label in axis.get_ticklabels():
        label.set_parse_math(False)


def add_legend(ax: Axes, names: Sequence[Any] | pd.Index, palette: Sequence[str]) -> None:
    if not 0 < len(names) <= MOST_NAMES:
        return
    marks = [Line2D([], [], marker="o", ls="", color=colour) for colour in palette]
    legend = ax.legend(
        marks, ["."] * len(marks), loc="center left", bbox_to_anchor=(1, 0.5), frameon=False
    )
    # Set afterwards, since Matplotlib hides a name that starts with "_" and typesets "$".
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=shortened(name), parse_math=False)
