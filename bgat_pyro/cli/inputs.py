"""Reading the files that a command names, on their own or as an earlier fit's were read."""

from __future__ import annotations

import copy
import warnings
from argparse import Namespace
from collections.abc import Iterable
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from bgat_pyro.graph import Graph
from bgat_pyro.readers.account import account_text
from bgat_pyro.readers.columns import cell_text, matches
from bgat_pyro.readers.datasets import NAMES, load_dataset
from bgat_pyro.readers.options import Account, Options
from bgat_pyro.readers.reading import ReadWarning, read_graph
from bgat_pyro.readers.sources import open_tables

if TYPE_CHECKING:
    from bgat_pyro.fit import Fit


def read_input(arguments: Namespace, **defaults: Any) -> Graph:
    """Read the graph. `defaults` are keywords of `read_graph`, which the flags override."""
    name = str(arguments.graph).lower()
    if name in NAMES and not arguments.graph.is_file():
        if arguments.nodes or arguments.label or arguments.tokens or arguments.directed:
            raise ValueError(f"{name} is undirected, and brings its own features and labels")
        graph = load_dataset(name, arguments.data)
        graph.account = account_text(graph)
        return graph
    given = _options(arguments) | {"tokens": arguments.tokens}
    if arguments.label is not None:
        given["label"] = arguments.label
    if arguments.directed:
        given["directed"] = True
    with warnings.catch_warnings(action="ignore", category=ReadWarning):  # The account has them.
        return read_graph(arguments.graph, arguments.nodes, **defaults | given)


def _options(arguments: Namespace) -> dict[str, Any]:
    given = {field.name: getattr(arguments, field.name, None) for field in fields(Options)}
    given |= {name: given.get(name) or None for name in ("count_repeats", "directed")}
    return {name: value for name, value in given.items() if value is not None}


def open_fit(path: Path) -> Fit:
    """Open a saved fit, or the one in a folder of results."""
    from bgat_pyro.loading import load

    return load(path / "fit.bgat" if path.is_dir() else path)


def read_as_before(fitted: Graph, arguments: Namespace) -> dict[str, Any]:
    """Return the keywords that read the new files as those of `fitted` were read.

    The new files may lack the columns of labels and names, which the model does not need.
    """
    keywords = fitted.roles | {"directed": fitted.directed}
    if fitted.roles:
        keywords = dict.fromkeys(("weight", "edge_type", "node_type"), False) | keywords
        keywords["count_repeats"] = fitted.weights is not None and "weight" not in fitted.roles
        headers = _node_headers(arguments, fitted.roles.get("label"))
        for role in fitted.roles.keys() & {"label", "name"}:
            if not matches(headers, keywords[role]):
                del keywords[role]
    models = (getattr(transform, "model", None) for transform in fitted.transforms or ())
    return keywords | {"text_model": next(filter(None, models), None)}


def _node_headers(arguments: Namespace, label: str | None) -> list[str]:
    options = Options(**_options(arguments))
    try:
        _, tables = open_tables(arguments.graph, arguments.nodes, label, options, Account())
    except (ValueError, OSError):  # Reading the graph says why, or finds a file without tables.
        return []
    return [str(name) for each in tables for name in each.table.frame]


def spelt_like(graph: Graph, other: Graph) -> Graph:
    """Return `graph` under the names of `other` wherever they read alike, as 7 and "7" do."""
    changed = copy.copy(graph)
    for part in ("ids", "classes", "edge_type_names", "node_type_names"):
        ours, theirs = getattr(graph, part), getattr(other, part)
        if ours is not None and theirs is not None:
            known = by_text(theirs)
            names = [known.get(cell_text(name), name) for name in ours]
            setattr(changed, part, pd.Index(names, tupleize_cols=False))
    return changed


def by_text(names: Iterable[Any]) -> dict[str, Any]:
    """Return each of `names` under the text that a file would hold for it."""
    return {cell_text(name): name for name in names}
