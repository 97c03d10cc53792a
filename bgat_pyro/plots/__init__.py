"""Plots. Each draws on the Matplotlib axes that it is given, or on new ones, and returns them."""

from bgat_pyro.plots.answers import attention, reliability
from bgat_pyro.plots.network import graph
from bgat_pyro.plots.posteriors import adjacency, block_matrix, memberships, predictive_check

__all__ = [
    "adjacency",
    "attention",
    "block_matrix",
    "graph",
    "memberships",
    "predictive_check",
    "reliability",
]
