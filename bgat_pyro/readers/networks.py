"""GraphML, GEXF and GML, through NetworkX, as an edge table and a node table."""

import re
import warnings
from collections.abc import Collection
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import networkx as nx
import pandas as pd

from bgat_pyro.limits import check_limit
from bgat_pyro.readers.columns import cell_text
from bgat_pyro.readers.files import check_size, extension, open_file, text_lines
from bgat_pyro.readers.options import Account, Table, some
from bgat_pyro.readers.tables import from_frame

EXTENSIONS = (".graphml", ".gexf", ".gml")
_GML_OPENING = re.compile(r'\A(?:"[^"]*"|#.*+|[^"#\[])*+\[')


def parse_network(path: Path, encoding: str) -> Any:
    """Return the file's NetworkX graph, with any repeated edges."""
    check_size(path)
    kind = extension(path)
    text = "".join(text_lines(path, encoding)) if kind == ".gml" else ""
    try:
        if kind == ".gml":
            # NetworkX refuses a repeated edge unless the file declares a multigraph.
            text = _GML_OPENING.sub(r"\g<0> multigraph 1 ", text)
            return nx.parse_gml(text.split("\n"), label=None)
        declared = _declared_nodes(path)
        with open_file(path) as file, warnings.catch_warnings(action="ignore"):
            network = (
                nx.read_gexf(file)
                if kind == ".gexf"
                else nx.read_graphml(file, force_multigraph=True)
            )
        if missed := sorted(declared - set(network)):
            raise ValueError(f"the nodes {some(missed)} are in a second or nested graph")
        return network
    except (
        nx.NetworkXError,
        SyntaxError,
        LookupError,
        ValueError,
        TypeError,
        AttributeError,
        RecursionError,
    ) as error:
        raise ValueError(f"{path} cannot be read as {kind[1:].upper()}: {error}") from None


def _declared_nodes(path: Path) -> set[str]:
    """List the nodes, which NetworkX would merge in silence if one were declared twice."""
    nodes: set[str] = set()
    with open_file(path) as file:
        for _, element in ElementTree.iterparse(file):
            if element.tag.rpartition("}")[2] == "node":
                name = element.attrib["id"]
                if name in nodes:
                    raise ValueError(f"it declares the node {name!r} twice")
                nodes.add(name)
                check_limit("nodes", len(nodes), "it", partial=True)
            element.clear()
    return nodes


def network_tables(
    network: Any, path: Path, listed: Collection[str], directed: bool, account: Account
) -> tuple[Table, Table]:
    """Return the edge and node tables. `listed` holds the ids of a node table to be joined."""
    defaults = network.graph.get("node_default", {})
    records = [{**defaults, **attributes} for _, attributes in network.nodes(data=True)]
    nodes = pd.DataFrame(records, index=range(len(records)), dtype=object)
    drawing = [name for name in nodes if any(isinstance(cell, dict) for cell in nodes[name])]
    if {"r", "g", "b"} <= set(nodes):
        drawing += [name for name in ("r", "g", "b", "x", "y", "z", "size") if name in nodes]
    account.columns += [(name, "ignored: drawing settings or nested values") for name in drawing]
    nodes = nodes.drop(columns=drawing)

    # In GML, and in igraph's GraphML, the id is a serial number and an attribute holds the name.
    keys = {"id": [cell_text(node) for node in network]}
    for name in ("label", "name"):
        values = [cell_text(value) for value in nodes.get(name, [""])]
        if all(values) and len(set(values)) == len(records):
            keys[name] = values
    usual = "label" if extension(path) == ".gml" else "id"
    key = max(keys, key=lambda name: (sum(each in listed for each in keys[name]), name == usual))
    if key != "id":
        account.notes.append(f"{path.name}: the attribute {key!r} names the nodes.")
        nodes = nodes.drop(columns=key)
    if keys.get("label") == keys[key]:
        nodes = nodes.drop(columns="label", errors="ignore")
    nodes.insert(0, "id", keys[key], allow_duplicates=True)

    names = dict(zip(network, keys[key], strict=True))
    pairs = [(names[source], names[target]) for source, target in network.edges()]
    unused = {name for *_, data in network.edges(data=True) for name in data} - {"id"}
    if unused:
        account.notes.append(f"{path.name}: ignored the edge attributes {some(sorted(unused))}.")
    if network.is_directed() and not directed:
        account.notes.append(f"{path.name} is directed; direction is ignored without --directed.")
    if directed and not network.is_directed():
        account.notes.append(f"{path.name} is undirected, so each edge runs both ways.")
        pairs += [(target, source) for source, target in pairs if source != target]
    edges = pd.DataFrame(pairs, columns=["source", "target"], dtype=object)
    tables = Table(path.name, edges), from_frame(nodes, path.name, "node")
    for table in tables:
        table.frame.index += 1
    return tables
