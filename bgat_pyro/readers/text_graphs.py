"""Graph files of plain text: GML, Pajek, node-link JSON, SIF and N-Triples."""

import json
import re
from itertools import repeat
from typing import Any

import numpy as np
import scipy.sparse as sp

from bgat_pyro.graph.spelling import cell_text
from bgat_pyro.limits import check_limit
from bgat_pyro.readers.layouts import has_direction
from bgat_pyro.readers.networks import Network
from bgat_pyro.readers.numbers import NUMBER
from bgat_pyro.readers.options import count, some

# A string, a comment, the graph's opening, or a key whose value is neither quoted nor whole.
_GML_TOKEN = re.compile(
    r'"[^"]*"|#.*|\b(graph\s*\[)|\b([A-Za-z]\w*\s+)(?:-?\d+(?![^\s\]])|([^\s\[\]"]+))'
)
_PAJEK_TOKEN = re.compile(r'"[^"]*"|\S+')
_PAJEK_DRAWING = re.compile("s_size|[xy]_fact|l?phi|[rq]|[ibl]c|bw|l[ar]|fos|font|url")
_TERM = r"(<[^>]*>|_:\S*[^\s.])"
_TRIPLE = re.compile(rf'{_TERM}\s*{_TERM}\s*(?:{_TERM}|".*"\S*?)\s*\.\s*(?:#.*)?')


def read_gml(text: str) -> Network:
    """Read GML, in which ``id`` is a serial number and ``label`` the name."""
    import networkx as nx

    def mended(token: re.Match[str]) -> str:
        """NetworkX refuses repeated edges and a bare NaN, and would read 9e-05 as 9."""
        if token[1]:
            return "graph [ multigraph 1 "
        return f'{token[2]}"{token[3]}"' if token[3] else token[0].replace("\n", " ")

    try:
        graph = nx.parse_gml(_GML_TOKEN.sub(mended, text), label=None)
    except (nx.NetworkXError, AttributeError, TypeError) as error:
        raise ValueError(str(error)) from None
    network = Network(named_by="label")
    for node, data in graph.nodes(data=True):
        network.add_node(node, data)
    for source, target, data in graph.edges(data=True):
        network.add_edge(source, target, bool(data.pop("directed", graph.is_directed())), data)
    return network


def _closed(network: Network) -> Network:
    if strays := [end for pair in network.ends for end in pair if end not in network.nodes]:
        raise ValueError(f"an edge names the node {strays[0]!r}, which it does not declare")
    return network


def read_pajek(text: str) -> Network:
    """Read a Pajek network: vertices, edges as pairs, lists or a matrix, partitions and vectors.

    NetworkX merges the nodes that share a caption, and reads neither lists nor two modes.
    """
    network, first_mode, column = Network(named_by="label"), 0, None
    for section, heading, rows in _pajek_sections(text):
        if section == "*vertices" and column:
            for data, cells in zip(network.nodes.values(), rows, strict=True):
                data[column] = cells[0]
        elif section == "*vertices" and not network.nodes:
            first_mode = _pajek_vertices(network, heading, rows)
        elif section in ("*partition", "*vector"):
            column = re.sub(r"\.(clu|vec)$", "", " ".join(heading)) or section[1:]
        elif section.startswith(("*arcs", "*edges", "*matrix")):
            relation = {"relation": heading[-1]} if heading and heading[0][0] == ":" else {}
            _pajek_edges(network, section, rows, relation, first_mode)
        elif network.nodes:
            network.notes.append(f"everything from {section} {' '.join(heading)} on is ignored.")
            break
    if not network.nodes:
        raise ValueError("it has no *Vertices")
    return _closed(network)


def _pajek_sections(text: str) -> list[tuple[str, list[str], list[list[str]]]]:
    """Return each section's name, the rest of its first line, and its rows."""
    sections: list[tuple[str, list[str], list[list[str]]]] = []
    for number, line in enumerate(text.split("\n"), 1):
        cells = [token.strip('"') for token in _PAJEK_TOKEN.findall(line)]
        if cells and cells[0].startswith("*"):
            sections.append((cells[0].lower(), cells[1:], []))
        elif cells and not cells[0].startswith(("%", "#")):
            if not sections:
                raise ValueError(f"line {number} is not one of its *Vertices, *Arcs or *Edges")
            sections[-1][2].append(cells)
    return sections


def _pajek_vertices(network: Network, sizes: list[str], rows: list[list[str]]) -> int:
    """Declare the nodes, and return the size of the first of two modes, or 0."""
    if not sizes or not all(map(str.isdecimal, sizes)):
        raise ValueError("*Vertices is not followed by their number")
    check_limit("nodes", int(sizes[0]), "it")
    first_mode = int(sizes[1]) if sizes[1:] else 0
    for number in range(1, int(sizes[0]) + 1):
        network.add_node(number, {"node_type": 1 + (number > first_mode)} if first_mode else {})
    for node, *cells in rows:
        if node not in network.nodes:
            raise ValueError(f"{node!r} is not one of its {sizes[0]} *Vertices")
        # NetworkX writes attributes as names and values, after the position and the shape.
        pairs = zip(cells[4::2], cells[5::2], strict=False) if cells[3:4] == ["ellipse"] else ()
        network.nodes[node] |= {k: value for k, value in pairs if not _PAJEK_DRAWING.fullmatch(k)}
        network.nodes[node] |= {"label": cells[0]} if cells else {}
    return first_mode


def _pajek_edges(
    network: Network, section: str, rows: list[list[str]], relation: dict[str, Any], first_mode: int
) -> None:
    one_way, edges = section.startswith("*arcs"), []
    if section == "*matrix":
        matrix = sp.coo_array(np.array(rows, float, ndmin=2))
        two_mode = matrix.shape == (first_mode, len(network.nodes) - first_mode)
        one_way, start = not two_mode and has_direction(matrix), 1 + first_mode * two_mode
        edges = list(zip(matrix.row + 1, matrix.col + start, matrix.data, repeat(relation)))
    for cells in () if section == "*matrix" else rows:
        kind = {"relation": cells.pop(0)[:-1]} if cells[0].endswith(":") else relation
        if section.endswith("list"):
            edges += [(cells[0], target, None, kind) for target in cells[1:]]
        elif len(cells) < 2:
            raise ValueError(f"the edge {some(cells)} has no other end")
        else:
            weight = cells[2] if cells[2:] and NUMBER.fullmatch(cells[2]) else None
            edges.append((cells[0], cells[1], weight, kind))
    for source, target, weight, kind in edges:
        network.add_edge(source, target, one_way, kind | ({"weight": weight} if weight else {}))


def read_node_link(text: str) -> Network:
    """Read the JSON of NetworkX, D3 or Cytoscape: a list of nodes, and one of links or edges."""
    document = json.loads(text)
    lists = document.get("elements", document) if isinstance(document, dict) else None
    links = lists.get("links", lists.get("edges")) if isinstance(lists, dict) else None
    if lists is None or not isinstance(links, list) or not isinstance(lists.get("nodes"), list):
        raise ValueError('it needs a list of "nodes", and one of "links" or "edges"')
    nodes, links = ([_json_item(each) for each in items] for items in (lists["nodes"], links))
    if not all("source" in link and "target" in link for link in links):
        raise ValueError('a link lacks its "source" or "target"')
    network = Network()
    ends = {cell_text(link[end]) for link in links for end in ("source", "target")}
    # Early D3 links nodes by their position, whatever else they are called.
    called = (key for key in ("id", "key", "name") if all(key in node for node in nodes))
    key = next((k for k in called if ends <= {cell_text(node[k]) for node in nodes}), None)
    if key is None and any(cell_text(node.get("id")) in ends for node in nodes):
        key = "id"
    network.named_by = None if key else "id"
    for position, node in enumerate(nodes):
        network.add_node(node.pop(key, None) if key else position, node)
    for link in links:
        network.add_edge(link.pop("source"), link.pop("target"), document.get("directed"), link)
    return _closed(network)


def _json_item(item: Any) -> dict[str, Any]:
    if not isinstance(item, dict):
        raise ValueError(f"the node or link {some([item])} is not an object")
    for nested in ("data", "attributes"):
        if isinstance(item.get(nested), dict):
            item = item.pop(nested) | item
    return item


def read_sif(text: str) -> Network:
    """Read Cytoscape's lines of a source, a relation and any number of targets."""
    network, separator = Network(), "\t" if "\t" in text else None
    for number, line in enumerate(text.split("\n"), 1):
        cells = [cell.strip() for cell in line.split(separator) if cell.strip()]
        if len(cells) == 2:
            raise ValueError(f"line {number} has a source and a relation, but no target")
        for name in cells[:1] + cells[2:]:
            network.nodes.setdefault(name, {})
        for target in cells[2:]:
            network.add_edge(cells[0], target, None, {"interaction": cells[1]})
    return network


def read_triples(text: str) -> Network:
    """Read N-Triples: each predicate is a type of edge. Literal values are left out."""
    network, literals = Network(), 0
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if not line or line.startswith("#"):
            continue
        if not (found := _TRIPLE.fullmatch(line)):
            raise ValueError(f"line {number} is not a subject, a predicate and an object")
        subject, predicate, target = ((term or "").strip("<>") for term in found.groups())
        network.nodes.setdefault(subject, {})
        literals += not target
        if target:
            network.add_edge(subject, target, True, {"predicate": predicate})
    if literals:
        network.notes.append(f"ignored {count(literals, 'triple')} whose object is a literal.")
    return network
