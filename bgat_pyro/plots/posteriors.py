"""Plots of a graph prior's posterior."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, to_rgb

from bgat_pyro.output.drawing import colours
from bgat_pyro.plots.style import (
    BLUE,
    GREY,
    MOST_NAMES,
    PALE,
    add_legend,
    axes_or_new,
    community_names,
    name_ticks,
    node_names,
    posterior_of,
)

if TYPE_CHECKING:
    from bgat_pyro.checks.predictive import PredictiveCheck
    from bgat_pyro.fit import Fit
    from bgat_pyro.posterior import Posterior

_MOST_PIXELS = 400
_MOST_NAMED_NODES = 60
_MOST_ANNOTATED = 10
_MOST_DRAWS = 400


def memberships(posterior: Posterior | Fit, ax: Axes | None = None) -> Axes:
    """Draw each node's mean memberships π as a stacked bar, sorted by its main community."""
    posterior = posterior_of(posterior)
    order, _ = _by_community(posterior.memberships)
    shares = posterior.memberships[order]
    ax = axes_or_new(ax, (8, 3))
    palette = colours(shares.shape[1])
    shown = np.unique(np.linspace(0, len(order) - 1, 5 * _MOST_PIXELS).round().astype(int))
    heights = np.linspace(0, 1, 200, endpoint=False) + 1 / 400
    stripes = [np.searchsorted(row[:-1], heights) for row in shares[shown].cumsum(axis=1)]
    image = np.array([to_rgb(colour) for colour in palette])[np.transpose(stripes)]
    extent = (-0.5, len(order) - 0.5, 0, 1)
    ax.imshow(image, origin="lower", extent=extent, aspect="auto", interpolation="nearest")
    if len(order) <= _MOST_NAMED_NODES:
        name_ticks(ax.xaxis, node_names(posterior.graph)[order], rotation=90, fontsize=8)
    ax.set(xlabel="node, by main community", ylabel="membership")
    add_legend(ax, community_names(posterior), palette)
    return ax


def block_matrix(posterior: Posterior | Fit, interval: float = 0.9, ax: Axes | None = None) -> Axes:
    """Draw the mean of the block rates B, with a central `interval` in up to 10 × 10 cells."""
    from bgat_pyro.inference.engines.draws import count, params_at, spread

    posterior = posterior_of(posterior)
    blocks = getattr(posterior.prior, "block_matrix", None)
    if blocks is None:
        raise ValueError(f"{posterior.prior!r} has no block matrix")
    if not 0 < interval < 1:
        raise ValueError(f"interval must be between 0 and 1, not {interval}")
    chosen = spread(posterior.draws, min(count(posterior.draws), _MOST_DRAWS))
    kept = np.ix_(*[posterior.kept_communities] * 2)
    draws = np.stack([blocks(params_at(posterior.draws, index)).numpy()[kept] for index in chosen])
    mean = np.maximum(draws.mean(axis=0), 1e-12)
    low, high = np.quantile(draws, [(1 - interval) / 2, (1 + interval) / 2], axis=0)
    side = min(max(4.0, 1.5 + 0.9 * len(mean)), 9)
    ax = axes_or_new(ax, (side + 1, side))
    shade = LogNorm(mean.min() / 1.5, mean.max())
    ax.figure.colorbar(ax.imshow(mean, cmap="Blues", norm=shade), ax=ax, shrink=0.7)
    annotated = len(mean) <= _MOST_ANNOTATED
    for cell in np.ndindex(mean.shape if annotated else (0, 0)):
        text = f"{mean[cell]:.2g}"
        if low[cell] < high[cell]:
            text += f"\n({low[cell]:.2g},\n{high[cell]:.2g})"
        colour = "white" if shade(mean[cell]) > 0.6 else "black"
        ax.text(cell[1], cell[0], text, ha="center", va="center", color=colour, fontsize=8)
    if len(mean) <= MOST_NAMES:
        name_ticks(ax.xaxis, community_names(posterior), rotation=30, ha="right")
        name_ticks(ax.yaxis, community_names(posterior))
    ax.set_title(
        "Block rates" + f": mean and {interval:.0%} interval" * (annotated and len(draws) > 1)
    )
    return ax


def adjacency(posterior: Posterior | Fit, ax: Axes | None = None) -> Axes:
    """Draw the observed adjacency matrix, with the nodes sorted by their main community."""
    posterior = posterior_of(posterior)
    data = posterior.graph
    order, sizes = _by_community(posterior.memberships)
    pixels = min(data.num_nodes, _MOST_PIXELS // 2)
    cells = np.argsort(order)[data.edges] * pixels // data.num_nodes
    counts = np.zeros((pixels, pixels))
    np.add.at(counts, tuple(cells.T), 1)
    if not data.directed:
        counts = counts + counts.T
    ax = axes_or_new(ax, (6, 5.5))
    darkest = np.quantile(counts[counts > 0], 0.9) if counts.any() else 1
    extent = (0, data.num_nodes, data.num_nodes, 0)
    ax.imshow(counts, cmap="Greys", vmin=0, vmax=darkest, extent=extent, interpolation="nearest")
    ends = sizes.cumsum()
    if len(sizes) <= MOST_NAMES:
        for draw_line in (ax.axhline, ax.axvline):
            for end in ends[:-1]:
                draw_line(end, color=BLUE, lw=0.6)
        names = np.array(community_names(posterior), object)[sizes > 0]
        name_ticks(ax.yaxis, names, (ends - sizes / 2)[sizes > 0])
    ax.set_xlabel("node, by main community")
    return ax


def effects(posterior: Posterior | Fit, level: float = 0.9, ax: Axes | None = None) -> Axes:
    """Draw `Posterior.effects` as a forest plot: each mean and interval, without the intercept."""
    table = posterior_of(posterior).effects(level).drop(index="intercept", errors="ignore")
    ax, rows = axes_or_new(ax, (6, 1.2 + 0.4 * len(table))), np.arange(len(table))
    ax.axvline(0, color=GREY, lw=0.8)
    ax.hlines(rows, table["low"], table["high"], color=BLUE, lw=2)
    ax.plot(table["mean"], rows, "o", color=BLUE)
    name_ticks(ax.yaxis, table.index)
    ax.set(xlabel=f"effect on the log odds of an edge, with its {level:.0%} interval")
    ax.set_ylim(len(table) - 0.5, -0.5)
    return ax


def predictive_check(
    check: PredictiveCheck, statistic: str = "degrees", ax: Axes | None = None
) -> Axes:
    """Draw the observed graph against the drawn ones of a prior or posterior predictive check.

    Parameters
    ----------
    statistic
        ``"degrees"``, for the whole degree distribution, or a row of ``check.table``.
    """
    if statistic not in (names := ["degrees", *check.observed.index]):
        raise ValueError(f"unknown statistic {statistic!r}: choose from {', '.join(names)}")
    ax = axes_or_new(ax, (5, 3.5))
    drawn = f"{check.kind} draws"
    if statistic == "degrees":
        counts = np.vstack([check.observed_degrees, check.replicate_degrees])
        at_least = counts[:, ::-1].cumsum(axis=1)[:, ::-1] / counts[0].sum()
        degrees = np.arange(counts.shape[1])
        low, high = np.quantile(at_least[1:], [0.025, 0.975], axis=0)
        ax.fill_between(degrees, low, high, step="mid", color=PALE, label=f"95% of {drawn}")
        ax.step(degrees, at_least[0], where="mid", color="black", label="observed")
        ax.set(xlabel="degree", ylabel="share of nodes with at least this degree", yscale="log")
        ax.set_ylim(0.5 / counts[0].sum(), 1.2)
    else:
        values = check.replicates[statistic].dropna()
        ax.hist(values, bins=15, histtype="stepfilled", fc=PALE, ec=BLUE, label=drawn)
        ax.axvline(check.observed[statistic], color="black", label="observed")
        ax.set_xlabel(statistic.replace("_", " "), parse_math=False)
        ax.set_ylabel("graphs")
    ax.legend(framealpha=0.9)
    return ax


def _by_community(shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the nodes' order, and each community's size."""
    main = shares.argmax(axis=1)
    return np.lexsort((-shares.max(axis=1), main)), np.bincount(main, minlength=shares.shape[1])
