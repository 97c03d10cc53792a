"""The real graphs of these benchmarks, from the folder that ``BGAT_PYRO_DATA`` names."""

import os
from pathlib import Path

import bgat_pyro as bp


def real_graph(name: str) -> bp.Graph:
    """Return a graph with its labels, and without weights."""
    folder = Path(os.environ["BGAT_PYRO_DATA"])
    if name == "polbooks":
        graph = bp.read_graph(folder / "gephi_polbooks" / "political-books-edges.csv")
    elif name in ("lastfm", "tolokers"):
        graph = bp.read_graph(folder / "kinds" / f"{name}.npz")
    else:
        graph = bp.load_dataset(name)
    return bp.Graph(graph.edges, graph.features, graph.labels)
