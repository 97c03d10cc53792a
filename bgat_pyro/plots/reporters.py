"""How reliable each layer or reporter is."""

from typing import Any

from matplotlib.axes import Axes

from bgat_pyro.plots.style import BLUE, MOST_NAMES, PALE, axes_or_new, shortened

MOST_INTERVALS = 300


def reporters(network: Any, level: float = 0.9, ax: Axes | None = None) -> Axes:
    """Plot each row of ``network.rates(level)``: its hit rate against its false rate.

    The best are at the top left. Of more than 20, only those at the extremes are named.
    """
    rates, ax = network.rates(level), axes_or_new(ax, (6, 4.5))
    false, hit = rates["false_rate"], rates["hit_rate"]
    if len(rates) <= MOST_INTERVALS:
        ax.hlines(hit, rates["false_rate_low"], rates["false_rate_high"], PALE, lw=1)
        ax.vlines(false, rates["hit_rate_low"], rates["hit_rate_high"], PALE, lw=1)
    ax.scatter(false, hit, 16, BLUE, zorder=2)
    extremes = {false.argmin(), false.argmax(), hit.argmin(), (hit - false).argmax()}
    for row in range(len(rates)) if len(rates) <= MOST_NAMES else extremes:
        name = rates.index[row]
        text = shortened(" ".join(map(str, name)) if isinstance(name, tuple) else name)
        style: Any = {"textcoords": "offset points", "fontsize": 8, "parse_math": False}
        ax.annotate(text, (false.iloc[row], hit.iloc[row]), (3, 3), **style)
    ax.set_xlabel("false rate: the chance that a pair without a tie is reported")
    ax.set(ylabel="hit rate: the chance that a tie is reported", xscale="log", ylim=(0, 1.02))
    return ax
