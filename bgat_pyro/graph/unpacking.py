"""Taking any graph object apart into plain arrays."""

from dataclasses import replace

import numpy as np
import pandas as pd
import scipy.sparse as sp

from bgat_pyro.graph.arrays import is_a
from bgat_pyro.graph.networkx_graphs import from_networkx
from bgat_pyro.graph.parts import Parts, aligned, for_each_edge, with_own_weights
from bgat_pyro.graph.pyg_graphs import from_data, from_hetero
from bgat_pyro.graph.reports import Reports


def unpack(parts: Parts) -> Parts:
    """Return `parts` with the edges as pairs, and with all else that their object brings."""
    if isinstance(parts.edges, Reports):
        parts = parts.edges.unpacked(parts)
    if is_a(parts.edges, "networkx", "Graph"):
        parts = from_networkx(parts)
    else:
        for name in ("labels", "weights", "edge_types", "node_types", "names"):
            if isinstance(value := getattr(parts, name), str):
                raise ValueError(
                    f"{name}={value!r} names an attribute, which needs a NetworkX graph"
                )
        if parts.ids is not None:
            parts = aligned(parts, parts.ids, own_order=True)
        if is_a(parts.edges, "torch_geometric.data", "HeteroData"):
            parts = from_hetero(parts)
        elif is_a(parts.edges, "torch_geometric.data", "Data"):
            parts = from_data(parts)
        elif sp.issparse(parts.edges):
            parts = _from_matrix(parts)
    columns = parts.features.columns if isinstance(parts.features, pd.DataFrame) else None
    if columns is not None and not columns.equals(pd.RangeIndex(len(columns))):
        parts = replace(parts, feature_names=[str(name) for name in columns])
    declined = ("weights", "edge_types", "node_types", "names")
    return replace(parts, **{name: None for name in declined if getattr(parts, name) is False})


def _from_matrix(parts: Parts) -> Parts:
    if parts.edges.shape[0] != parts.edges.shape[1]:
        raise ValueError(f"an adjacency matrix must be square, not {parts.edges.shape}")
    entries = sp.coo_array(parts.edges)
    linked = entries.data != 0
    pairs = np.column_stack([entries.row, entries.col])
    # A Laplacian's diagonal says nothing about the edges, so it cannot spoil their weights.
    values = np.where(entries.row == entries.col, 0, entries.data)
    parts = with_own_weights(parts, values, "the matrix")
    parts = for_each_edge(parts, len(linked), lambda values: values[linked])
    return replace(parts, edges=pairs[linked], size=entries.shape[0])
