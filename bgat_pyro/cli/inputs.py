"""Reading the files that a command names."""

from __future__ import annotations

import warnings
from argparse import Namespace
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bgat_pyro.cli.reports import ROLES, holds_reports, read_reports
from bgat_pyro.graph import Graph
from bgat_pyro.readers.account import account_text
from bgat_pyro.readers.datasets import NAMES, load_dataset
from bgat_pyro.readers.options import Options
from bgat_pyro.readers.reading import ReadWarning, read_graph

if TYPE_CHECKING:
    from bgat_pyro.fit import Fit


def read_input(arguments: Namespace, like: Graph | None = None, **defaults: Any) -> Graph:
    """Read the graph, as `like` was read. The flags override that, and the keywords `defaults`."""
    names = ("label", "tokens", *ROLES, *(field.name for field in fields(Options)))
    flags = {name: getattr(arguments, name, None) for name in names}
    given = {name: value for name, value in flags.items() if value is not None}
    path, name = arguments.graph[0], str(arguments.graph[0]).lower()
    if name in NAMES and not path.is_file():
        if any(given.values()) or arguments.nodes or arguments.graph[1:]:
            raise ValueError(f"{name} is undirected, and brings its own features and labels")
        graph = load_dataset(name, arguments.data)
        graph.account = account_text(graph)
        return graph
    several = bool(arguments.graph[1:] or given.keys() & ROLES) or (
        holds_reports(path, given.get("ignore", ())) if like is None else like.roles.keys() & ROLES
    )
    read, source = (read_reports, arguments.graph) if several else (read_graph, path)
    with warnings.catch_warnings(action="ignore", category=ReadWarning):  # The account has them.
        graph = read(source, arguments.nodes, like=like, **defaults | given)
    return graph if like is None else graph.spelt_like(like)


def open_fit(path: Path) -> Fit:
    """Open a saved fit."""
    from bgat_pyro.fit import Fit
    from bgat_pyro.loading import load

    if not isinstance(fit := load(path), Fit):
        raise ValueError(f"{path} holds no fit of labels, such as bgat-pyro fit writes")
    return fit
