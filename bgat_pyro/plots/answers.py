"""Plots of a fit's answers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from scipy.stats import binomtest

from bgat_pyro.graph import Graph
from bgat_pyro.output.drawing import colours
from bgat_pyro.plots.style import (
    BLUE,
    GREY,
    add_legend,
    axes_or_new,
    expect,
    name_ticks,
    node_names,
    shortened,
)

if TYPE_CHECKING:
    from bgat_pyro.fit import Fit

_LEAST_IN_BIN = 8


def reliability(
    predictions: Any, truth: Graph | None = None, bins: int = 10, ax: Axes | None = None
) -> Axes:
    """Draw accuracy against confidence, with 90% intervals. Calibrated points lie on the diagonal.

    Parameters
    ----------
    predictions
        The result of `cross_validate`, or a fit.
    truth
        With a fit, the same graph with more labels. Only those that the fit did not see are used.
    bins
        The most groups of equal size.
    """
    if hasattr(predictions, "predictions"):
        frame = predictions.predictions
        confidence = frame["confidence"].to_numpy()
        right = (frame["label"] == frame["given_label"]).to_numpy(bool)
    else:
        expect(predictions, "probabilities", "a Fit or the result of cross_validate")
        if truth is not None:
            expect(truth, "ids", "truth as a Graph")
        seen = predictions.graph
        if truth is None or not truth.ids.equals(seen.ids):
            raise ValueError("a fit needs truth, a graph of the same nodes with more labels")
        rows = (truth.labels >= 0) & (seen.labels < 0)
        probabilities = predictions.probabilities[rows]
        confidence = probabilities.max(axis=1)
        right = seen.classes[probabilities.argmax(axis=1)] == truth.classes[truth.labels[rows]]
    if not len(right):
        raise ValueError("there are no held-out labels to check the fit against")
    groups = np.array_split(np.argsort(confidence), max(1, min(bins, len(right) // _LEAST_IN_BIN)))
    x, y = (np.array([values[rows].mean() for rows in groups]) for values in (confidence, right))
    tests = (binomtest(int(right[rows].sum()), len(rows)) for rows in groups)
    bounds = np.transpose([test.proportion_ci(0.9, "wilson") for test in tests])
    ax = axes_or_new(ax, (4.5, 4.5))
    ax.plot([0, 1], [0, 1], color=GREY, lw=1, ls="--")
    ax.errorbar(x, y, np.abs(bounds - y), fmt="o-", color=BLUE, capsize=2, clip_on=False)
    ax.set(xlim=(0, 1), ylim=(0, 1), xlabel="confidence", ylabel="accuracy", aspect="equal")
    ax.set_title(f"Reliability on {len(right):,} held-out labels")
    return ax


def attention(fit: Fit, node: Any, most: int = 20, ax: Axes | None = None) -> Axes:
    """Draw the attention that the node with id `node` pays to its `most` heeded neighbours."""
    expect(fit, "attention", "a Fit")
    frame = fit.attention(node).sort_values("attention", ascending=False, kind="stable")
    shown = frame.head(most)
    rows = fit.graph.ids.get_indexer(pd.Index(shown["neighbour"], tupleize_cols=False))
    predicted = fit.probabilities[rows].argmax(axis=1)
    palette = np.array(colours(fit.graph.num_classes))
    ax = axes_or_new(ax, (6.5, 1.5 + 0.22 * len(shown)))
    ax.barh(range(len(shown)), shown["attention"], color=palette[predicted].tolist())
    ax.axvline(frame["attention"].mean(), color=GREY, lw=1, ls="--")
    names = node_names(fit.graph)
    name_ticks(ax.yaxis, names[rows])
    ax.invert_yaxis()
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.set(xlabel="attention (dashed: equal shares)", ylabel="neighbour")
    part = f": the top {len(shown)} of {len(frame):,}" if len(shown) < len(frame) else ""
    name = names[fit.graph.ids.get_loc(node)]
    ax.set_title(f"Node {shortened(name)}{part}", parse_math=False)
    present = np.unique(predicted)
    add_legend(ax, fit.graph.classes[present], palette[present].tolist())
    return ax
