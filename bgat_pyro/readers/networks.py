"""What a graph file holds, whatever its format, as an edge table and a node table."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from bgat_pyro.graph.spelling import cell_text
from bgat_pyro.limits import LIMITS, check_limit
from bgat_pyro.readers.columns import CAPTION, matches
from bgat_pyro.readers.options import Account, Table
from bgat_pyro.readers.tables import from_frame

_NAMING = ("id", "label", "name", CAPTION)
_GEPHI_DRAWING = ("r", "g", "b", "x", "y", "z", "size")


@dataclass
class Network:
    """Nodes and edges with their attributes.

    `named_by` is the attribute that stands for the ids, where those are only serial numbers.
    """

    nodes: dict[str, dict[str, Any]] = field(default_factory=dict)
    ends: list[tuple[str, str]] = field(default_factory=list)
    one_way: list[bool | None] = field(default_factory=list)
    edge_attributes: list[dict[str, Any]] = field(default_factory=list)
    named_by: str | None = None
    notes: list[str] = field(default_factory=list)

    def add_node(self, name: Any, attributes: dict[str, Any], caption: Any = None) -> None:
        """Declare a node. `caption` is drawn beside it, and never replaces an attribute."""
        if (name := cell_text(name)) in self.nodes:
            raise ValueError(f"it declares the node {name!r} twice")
        if len(self.nodes) >= LIMITS["nodes"]:
            check_limit("nodes", len(self.nodes) + 1, "it", partial=True)
        self.nodes[name] = attributes if caption is None else attributes | {CAPTION: caption}

    def add_edge(
        self, source: Any, target: Any, one_way: bool | None, attributes: dict[str, Any]
    ) -> None:
        """List an edge. `one_way` is None if the format does not say."""
        self.ends.append((cell_text(source), cell_text(target)))
        self.one_way.append(one_way)
        self.edge_attributes.append(attributes)

    def mentioned(self) -> set[str]:
        """Return everything by which a node table might call the nodes."""
        named = (data.get(name) for data in self.nodes.values() for name in _NAMING)
        return {*self.nodes, *map(cell_text, named), *(end for pair in self.ends for end in pair)}


def network_tables(
    network: Network, name: str, listed: Collection[str], ignore: Collection[str], account: Account
) -> tuple[Table, Table]:
    """Return the edge and node tables. `listed` holds the ids of a node table to be joined."""
    account.notes += [f"{name}: {note}" for note in network.notes]
    for pair in network.ends:
        for end in pair:
            network.nodes.setdefault(end, {})
    nodes = _without_drawing(_frame(list(network.nodes.values())), account)
    if CAPTION in nodes and not any(str(each).casefold() == "label" for each in nodes):
        nodes = nodes.rename(columns={CAPTION: "label"})
    if any(matches([network.named_by or ""], each) for each in ignore):
        network.named_by = None
    ids, nodes = _choose_ids(network, nodes, listed, name, account)
    nodes.insert(0, "id", ids, allow_duplicates=True)
    node_table = from_frame(nodes, name, "node")
    node_table.frame.index += 1
    return _edge_table(network, dict(zip(network.nodes, ids, strict=True)), name), node_table


def _frame(records: list[dict[str, Any]]) -> pd.DataFrame:
    return pd.DataFrame(records, index=range(len(records)), dtype=object)


def _without_drawing(frame: pd.DataFrame, account: Account) -> pd.DataFrame:
    drawing = [name for name in frame if any(isinstance(cell, dict) for cell in frame[name])]
    if {"r", "g", "b"} <= set(frame):
        drawing += [name for name in _GEPHI_DRAWING if name in frame]
    account.columns += [(name, "ignored: drawing settings or nested values") for name in drawing]
    return frame.drop(columns=drawing)


def _choose_ids(
    network: Network, nodes: pd.DataFrame, listed: Collection[str], name: str, account: Account
) -> tuple[list[str], pd.DataFrame]:
    """Return the ids that match `listed` best, and the attributes that do not repeat them."""
    choices: dict[str | None, list[str]] = {None: list(network.nodes)}
    for attribute in _NAMING:
        values = [cell_text(value) for value in nodes.get(attribute, [""])]
        if all(values) and len(set(values)) == len(nodes):
            choices[attribute] = values
    key = max(choices, key=lambda k: (sum(v in listed for v in choices[k]), k == network.named_by))
    if key is not None:
        account.notes.append(f"{name}: the attribute {key!r} names the nodes.")
    nodes = nodes.drop(columns=[k for k in choices if k and choices[k] == choices[key]])
    if "id" in choices and "id" in nodes:  # The ids that igraph read, beside its serial numbers.
        spare = nodes.pop("id")
        nodes = (
            nodes if {"label", "name", CAPTION} & set(nodes) else nodes.assign(**{CAPTION: spare})
        )
    return choices[key], nodes


def _edge_table(network: Network, ids: dict[str, str], name: str) -> Table:
    attributes = _without_drawing(_frame(network.edge_attributes), Account())
    attributes = attributes.drop(columns=["id", "source", "target"], errors="ignore")
    for weight in (each for each in attributes if str(each).casefold() == "weight"):
        # Writers leave out a weight of 1, which is the default of GEXF, Pajek and NetworkX.
        attributes[weight] = attributes[weight].where(attributes[weight].notna(), 1)
    pairs = [(ids[source], ids[target]) for source, target in network.ends]
    ends = pd.DataFrame(pairs, columns=["source", "target"], dtype=object)
    table = from_frame(pd.concat([ends, attributes], axis=1), name, "edge")
    table.frame.index += 1
    if None not in network.one_way:
        table.one_way = pd.Series(network.one_way, table.frame.index, bool)
    return table
