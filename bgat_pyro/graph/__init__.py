"""The graph that every other part reads, and the ways to build one from Python objects."""

from bgat_pyro.graph.core import Graph, key_pairs, pair_keys
from bgat_pyro.graph.node_values import rows_of

__all__ = ["Graph", "key_pairs", "pair_keys", "rows_of"]
