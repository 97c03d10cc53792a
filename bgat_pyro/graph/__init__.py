"""The graph that every other part reads, and the ways to build one from Python objects."""

from bgat_pyro.graph.core import Graph, key_pairs, pair_keys, places_among
from bgat_pyro.graph.spelling import class_called, positions, rows_of

__all__ = [
    "Graph",
    "class_called",
    "key_pairs",
    "pair_keys",
    "places_among",
    "positions",
    "rows_of",
]
