"""Plots. Each draws on the Matplotlib axes that it is given, or on new ones, and returns them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Literal

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LogNorm, to_rgb, to_rgba_array
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter
from scipy.stats import binomtest

from bgat_pyro.graph import Graph
from bgat_pyro.output.drawing import colours, layout
from bgat_pyro.output.verdict import doubted_edges

if TYPE_CHECKING:
    from bgat_pyro.checks.predictive import PredictiveCheck
    from bgat_pyro.fit import Fit
    from bgat_pyro.posterior import Posterior

__all__ = [
    "adjacency",
    "attention",
    "block_matrix",
    "graph",
    "memberships",
    "predictive_check",
    "reliability",
]

_MOST_EDGES = 50_000
_MOST_NAMES = 20
_MOST_PIXELS = 400
_BLUE, _PALE, _RED, _GREY = "#0072b2", "#a8d1ea", "#d7191c", "#6b7686"


def graph(
    fit: Fit | Graph, by: Literal["class", "uncertainty"] = "class", ax: Axes | None = None
) -> Axes:
    """Draw the graph (the paper's Fig. 3–4), with labelled nodes ringed and doubted edges red.

    Parameters
    ----------
    fit
        A fit, for its predictions, or a graph, for its given labels.
    by
        ``"class"``, paler where less confident, or ``"uncertainty"``, which is 1 − confidence.
    """
    if by not in ("class", "uncertainty"):
        raise ValueError(f"by must be 'class' or 'uncertainty', not {by!r}")
    if isinstance(fit, Graph):
        if by == "uncertainty":
            raise ValueError("a graph has no uncertainty until it is fitted: pass the fit")
        data, groups, confidence = fit, fit.labels, np.ones(fit.num_nodes)
        doubted = None
    else:
        data, groups = fit.graph, fit.probabilities.argmax(axis=1)
        confidence = fit.probabilities.max(axis=1)
        doubted = doubted_edges(fit)
    if doubted is None:
        doubted = np.zeros(data.num_edges, bool)
    ax = _axes(ax, (7, 5.5))
    points = layout(data, groups)
    x, y = points.T
    drawn = np.random.default_rng(0).permutation(data.num_edges)[:_MOST_EDGES]
    faint = min(0.5, 12 / np.sqrt(len(drawn) + 1))
    for colour, alpha, rows in (
        (_GREY, faint, drawn[~doubted[drawn]]),
        (_RED, min(0.9, 2 * faint), drawn[doubted[drawn]]),
    ):
        lines = list(points[data.edges[rows]])
        ax.add_collection(
            LineCollection(lines, color=colour, alpha=alpha, lw=0.3 + faint, zorder=1)
        )
    size = min(90, 2 + 20_000 / data.num_nodes)
    palette = colours(data.num_classes)
    if by == "class":
        faces = to_rgba_array([*palette, "#c9ced6"])[groups]
        faces[:, :3] = 1 - (1 - faces[:, :3]) * (0.25 + 0.75 * confidence[:, None] ** 2)
        ax.scatter(x, y, s=size, c=faces, linewidths=0, zorder=2)
        _legend(ax, data.classes, palette)
    else:
        order = np.argsort(-confidence)
        doubt = 1 - confidence[order]
        dots = ax.scatter(x[order], y[order], s=size, c=doubt, cmap="magma_r", lw=0, zorder=2)
        dots.set_clim(-0.1 * doubt.max(), max(doubt.max(), 1e-6))
        bar = ax.figure.colorbar(dots, ax=ax, label="1 − confidence", shrink=0.7)
        bar.ax.set_ylim(bottom=0)
    given = data.labels >= 0
    if given.mean() < 0.5:
        ax.scatter(x[given], y[given], s=size + 12, facecolors="none", edgecolors="k", zorder=3)
    ax.set_aspect("equal")
    ax.set_axis_off()
    return ax


def memberships(posterior: Posterior | Fit, ax: Axes | None = None) -> Axes:
    """Draw each node's mean memberships π as a stacked bar, sorted by its main community."""
    posterior = _posterior(posterior)
    order, _ = _by_community(posterior.memberships)
    shares = posterior.memberships[order]
    ax = _axes(ax, (8, 3))
    palette = colours(shares.shape[1])
    shown = np.unique(np.linspace(0, len(order) - 1, 5 * _MOST_PIXELS).round().astype(int))
    heights = np.linspace(0, 1, 200, endpoint=False) + 1 / 400
    stripes = [np.searchsorted(row[:-1], heights) for row in shares[shown].cumsum(axis=1)]
    image = np.array([to_rgb(colour) for colour in palette])[np.transpose(stripes)]
    extent = (-0.5, len(order) - 0.5, 0, 1)
    ax.imshow(image, origin="lower", extent=extent, aspect="auto", interpolation="nearest")
    if len(order) <= 60:
        _name_ticks(ax.xaxis, posterior.graph.ids[order], rotation=90, fontsize=8)
    ax.set(xlabel="node, by main community", ylabel="membership")
    _legend(ax, _communities(posterior), palette)
    return ax


def block_matrix(posterior: Posterior | Fit, interval: float = 0.9, ax: Axes | None = None) -> Axes:
    """Draw the mean of the block rates B, with a central `interval` in up to 10 × 10 cells."""
    from bgat_pyro.inference.engines.draws import count, params_at, spread

    posterior = _posterior(posterior)
    blocks = getattr(posterior.prior, "block_matrix", None)
    if blocks is None:
        raise ValueError(f"{posterior.prior!r} has no block matrix")
    if not 0 < interval < 1:
        raise ValueError(f"interval must be between 0 and 1, not {interval}")
    chosen = spread(posterior.draws, min(count(posterior.draws), 400))
    draws = np.stack([blocks(params_at(posterior.draws, index)).numpy() for index in chosen])
    mean = np.maximum(draws.mean(axis=0), 1e-12)
    low, high = np.quantile(draws, [(1 - interval) / 2, (1 + interval) / 2], axis=0)
    side = min(max(4.0, 1.5 + 0.9 * len(mean)), 9)
    ax = _axes(ax, (side + 1, side))
    shade = LogNorm(mean.min() / 1.5, mean.max())
    ax.figure.colorbar(ax.imshow(mean, cmap="Blues", norm=shade), ax=ax, shrink=0.7)
    annotated = len(mean) <= 10
    for cell in np.ndindex(mean.shape if annotated else (0, 0)):
        text = f"{mean[cell]:.2g}"
        if low[cell] < high[cell]:
            text += f"\n({low[cell]:.2g},\n{high[cell]:.2g})"
        colour = "white" if shade(mean[cell]) > 0.6 else "black"
        ax.text(cell[1], cell[0], text, ha="center", va="center", color=colour, fontsize=8)
    if len(mean) <= _MOST_NAMES:
        _name_ticks(ax.xaxis, _communities(posterior), rotation=30, ha="right")
        _name_ticks(ax.yaxis, _communities(posterior))
    ax.set_title(
        "Block rates" + f": mean and {interval:.0%} interval" * (annotated and len(draws) > 1)
    )
    return ax


def adjacency(posterior: Posterior | Fit, ax: Axes | None = None) -> Axes:
    """Draw the observed adjacency matrix, with the nodes sorted by their main community."""
    posterior = _posterior(posterior)
    data = posterior.graph
    order, sizes = _by_community(posterior.memberships)
    pixels = min(data.num_nodes, _MOST_PIXELS // 2)
    cells = np.argsort(order)[data.edges] * pixels // data.num_nodes
    counts = np.zeros((pixels, pixels))
    np.add.at(counts, tuple(cells.T), 1)
    if not data.directed:
        counts = counts + counts.T
    ax = _axes(ax, (6, 5.5))
    darkest = np.quantile(counts[counts > 0], 0.9) if counts.any() else 1
    extent = (0, data.num_nodes, data.num_nodes, 0)
    ax.imshow(counts, cmap="Greys", vmin=0, vmax=darkest, extent=extent, interpolation="nearest")
    ends = sizes.cumsum()
    if len(sizes) <= _MOST_NAMES:
        for draw_line in (ax.axhline, ax.axvline):
            for end in ends[:-1]:
                draw_line(end, color=_BLUE, lw=0.6)
        names = np.array(_communities(posterior), object)[sizes > 0]
        _name_ticks(ax.yaxis, names, (ends - sizes / 2)[sizes > 0])
    ax.set_xlabel("node, by main community")
    return ax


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
        seen = predictions.graph
        if truth is None or not truth.ids.equals(seen.ids):
            raise ValueError("a fit needs truth, a graph of the same nodes with more labels")
        rows = (truth.labels >= 0) & (seen.labels < 0)
        probabilities = predictions.probabilities[rows]
        confidence = probabilities.max(axis=1)
        right = seen.classes[probabilities.argmax(axis=1)] == truth.classes[truth.labels[rows]]
    if not len(right):
        raise ValueError("there are no held-out labels to check the fit against")
    groups = np.array_split(np.argsort(confidence), max(1, min(bins, len(right) // 8)))
    x, y = (np.array([values[rows].mean() for rows in groups]) for values in (confidence, right))
    tests = (binomtest(int(right[rows].sum()), len(rows)) for rows in groups)
    bounds = np.transpose([test.proportion_ci(0.9, "wilson") for test in tests])
    ax = _axes(ax, (4.5, 4.5))
    ax.plot([0, 1], [0, 1], color=_GREY, lw=1, ls="--")
    ax.errorbar(x, y, np.abs(bounds - y), fmt="o-", color=_BLUE, capsize=2, clip_on=False)
    ax.set(xlim=(0, 1), ylim=(0, 1), xlabel="confidence", ylabel="accuracy", aspect="equal")
    ax.set_title(f"Reliability on {len(right):,} held-out labels")
    return ax


def predictive_check(
    check: PredictiveCheck, statistic: str = "degrees", ax: Axes | None = None
) -> Axes:
    """Draw the observed graph against the drawn ones of `Posterior.predictive_check`.

    Parameters
    ----------
    statistic
        ``"degrees"``, for the whole degree distribution, or a row of ``check.table``.
    """
    if statistic not in (names := ["degrees", *check.observed.index]):
        raise ValueError(f"unknown statistic {statistic!r}: choose from {', '.join(names)}")
    ax = _axes(ax, (5, 3.5))
    drawn = f"{check.kind} draws"
    if statistic == "degrees":
        counts = np.vstack([check.observed_degrees, check.replicate_degrees])
        at_least = counts[:, ::-1].cumsum(axis=1)[:, ::-1] / counts[0].sum()
        degrees = np.arange(counts.shape[1])
        low, high = np.quantile(at_least[1:], [0.025, 0.975], axis=0)
        ax.fill_between(degrees, low, high, step="mid", color=_PALE, label=f"95% of {drawn}")
        ax.step(degrees, at_least[0], where="mid", color="black", label="observed")
        ax.set(xlabel="degree", ylabel="share of nodes with at least this degree", yscale="log")
        ax.set_ylim(0.5 / counts[0].sum(), 1.2)
    else:
        values = check.replicates[statistic].dropna()
        ax.hist(values, bins=15, histtype="stepfilled", fc=_PALE, ec=_BLUE, label=drawn)
        ax.axvline(check.observed[statistic], color="black", label="observed")
        ax.set(xlabel=statistic.replace("_", " "), ylabel="graphs")
    ax.legend(framealpha=0.9)
    return ax


def attention(fit: Fit, node: Any, most: int = 20, ax: Axes | None = None) -> Axes:
    """Draw the attention that the node with id `node` pays to its `most` heeded neighbours."""
    frame = fit.attention(node).sort_values("attention", ascending=False, kind="stable")
    shown = frame.head(most)
    rows = fit.graph.ids.get_indexer(pd.Index(shown["neighbour"], tupleize_cols=False))
    predicted = fit.probabilities[rows].argmax(axis=1)
    palette = np.array(colours(fit.graph.num_classes))
    ax = _axes(ax, (6.5, 1.5 + 0.22 * len(shown)))
    ax.barh(range(len(shown)), shown["attention"], color=palette[predicted].tolist())
    ax.axvline(frame["attention"].mean(), color=_GREY, lw=1, ls="--")
    _name_ticks(ax.yaxis, shown["neighbour"])
    ax.invert_yaxis()
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.set(xlabel="attention (dashed: equal shares)", ylabel="neighbour")
    part = f": the top {len(shown)} of {len(frame):,}" if len(shown) < len(frame) else ""
    ax.set_title(f"Node {_short(node)}{part}", parse_math=False)
    present = np.unique(predicted)
    _legend(ax, fit.graph.classes[present], palette[present].tolist())
    return ax


def _axes(ax: Axes | None, size: tuple[float, float]) -> Axes:
    return plt.subplots(figsize=size, layout="constrained")[1] if ax is None else ax


def _posterior(source: Any) -> Posterior:
    return getattr(source, "posterior", source)


def _communities(posterior: Posterior) -> list[Any]:
    """Name communities after classes only where beliefs tie each to one."""
    size = posterior.memberships.shape[1]
    tied = getattr(posterior.prior, "beliefs", None) is not None
    if tied and size == posterior.graph.num_classes:
        return posterior.graph.classes.tolist()
    return [f"community {number}" for number in range(size)]


def _by_community(shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the nodes' order, and each community's size."""
    main = shares.argmax(axis=1)
    return np.lexsort((-shares.max(axis=1), main)), np.bincount(main, minlength=shares.shape[1])


def _short(name: Any) -> str:
    text = " ".join(str(name).split())
    return text if len(text) <= 30 else text[:29] + "…"


def _name_ticks(axis: Any, names: Iterable[Any], places: Any = None, **style: Any) -> None:
    labels = [_short(name) for name in names]
    axis.set_ticks(range(len(labels)) if places is None else places, labels, **style)
    for label in axis.get_ticklabels():
        label.set_parse_math(False)


def _legend(ax: Axes, names: Sequence[Any] | pd.Index, palette: Sequence[str]) -> None:
    if not 0 < len(names) <= _MOST_NAMES:
        return
    marks = [Line2D([], [], marker="o", ls="", color=colour) for colour in palette]
    legend = ax.legend(
        marks, ["."] * len(marks), loc="center left", bbox_to_anchor=(1, 0.5), frameon=False
    )
    # Set afterwards, since Matplotlib hides a name that starts with "_" and typesets "$".
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=_short(name), parse_math=False)
