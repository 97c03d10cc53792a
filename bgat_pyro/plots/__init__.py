"""Plots. Each draws on the Matplotlib axes that it is given, or on new ones, and returns them."""

from bgat_pyro.plots.answers import attention, reliability
from bgat_pyro.plots.network import graph
from bgat_pyro.plots.posteriors import (
    adjacency,
    block_matrix,
    effects,
    memberships,
    predictive_check,
)
from bgat_pyro.plots.reporters import reporters
from bgat_pyro.plots.ties import ties

__all__ = [
    "adjacency",
    "attention",
    "block_matrix",
    "effects",
    "graph",
    "memberships",
    "predictive_check",
    "reliability",
    "reporters",
    "ties",
]
