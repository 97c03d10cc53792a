"""The account of a graph, as the user reads it."""

from itertools import groupby

import numpy as np
import pandas as pd

from bgat_pyro.graph import Graph
from bgat_pyro.readers.options import Account, count, some
from bgat_pyro.text import visible

# More columns than this are listed by their use.
MOST_LISTED_COLUMNS = 30


def account_text(graph: Graph, account: Account | None = None) -> str:
    """Write the account: sizes, labels per class, each column's use, notes and warnings."""
    account = account or Account()
    edges = count(graph.num_edges, "directed edge" if graph.directed else "edge")
    features = count(graph.num_features, "feature")
    sizes = np.bincount(graph.labels[graph.labels >= 0], minlength=graph.num_classes)
    lines = [
        f"Read {count(graph.num_nodes, 'node')}, {edges} and {features}.",
        *_attributes(graph),
        f"{count(int(sizes.sum()), 'label')} in {count(graph.num_classes, 'class')}"
        + (":" if len(sizes) else "."),
        *(f"  {name}: {size:,}" for name, size in zip(graph.classes, sizes, strict=True)),
        *_columns(account.columns),
    ]
    notes = list(account.notes)
    alone = np.flatnonzero(np.bincount(graph.edges.ravel(), minlength=graph.num_nodes) == 0)
    if len(alone):
        notes.append(f"Kept {count(len(alone), 'node')} with no edge: {some(graph.ids[alone])}.")
    if notes:
        lines += ["Notes:", *(f"  {note}" for note in notes)]
    lines += [f"Warning: {warning}" for warning in account.warnings]
    return "\n".join(map(visible, lines))


def _attributes(graph: Graph) -> list[str]:
    lines = []
    if graph.weights is not None and graph.num_edges:
        low, middle, high = np.quantile(graph.weights, [0, 0.5, 1])
        lines.append(f"Edge weights run from {low:g} to {high:g}, with a median of {middle:g}.")
    kinds: dict[str, pd.Index | None] = {
        "edge": graph.edge_type_names,
        "node": graph.node_type_names,
    }
    for noun, names in kinds.items():
        if names is not None:
            lines.append(f"{count(len(names), 'type')} of {noun}: {some(names, 10)}.")
    return lines


def _columns(columns: list[tuple[str, str]]) -> list[str]:
    if len(columns) <= MOST_LISTED_COLUMNS:
        return ["Columns:", *(f"  {name}: {use}" for name, use in columns)] if columns else []
    lines = ["Columns:"]
    for use, group in groupby(sorted(columns, key=lambda each: each[1]), key=lambda each: each[1]):
        names = [name for name, _ in group]
        shown = f"{len(names):,} columns, {some(names, 3)}" if names[1:] else names[0]
        lines.append(f"  {shown}: {use}")
    return lines
