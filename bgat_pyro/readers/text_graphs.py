"""Graph files of plain text: GML, Pajek, node-link JSON, SIF and N-Triples.

NetworkX reads GML's 9e-05 as 9, and merges Pajek's nodes that share a caption, so these are read
here.
"""

import html
import json
import re
from contextlib import suppress
from typing import Any

from bgat_pyro.limits import check_limit
from bgat_pyro.readers.columns import cell_text
from bgat_pyro.readers.networks import Network
from bgat_pyro.readers.numbers import NUMBER
from bgat_pyro.readers.options import count, some

_GML_TOKEN = re.compile(r'"[^"]*"|#.*|[\[\]]|[^\s\[\]"]+|"')
_GML_KEY = re.compile(r"[^\W\d]\S*")
_ENTITY = re.compile(r"&#?\w+;")
_PAJEK_TOKEN = re.compile(r'"[^"]*"|\S+')
_TERM = r"(<[^>]*>|_:\S*[^\s.])"
_TRIPLE = re.compile(rf'{_TERM}\s*{_TERM}\s*(?:{_TERM}|".*"\S*?)\s*\.\s*(?:#.*)?')


def _line(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def _gml_value(token: str) -> Any:
    if token.startswith('"'):
        return _ENTITY.sub(lambda found: html.unescape(found[0]), token[1:-1])
    for kind in (int, float):
        with suppress(ValueError):
            return kind(token)
    return token


def _gml_tree(text: str) -> dict[str, list[Any]]:
    """Return each key's values, where a value in brackets is such a dictionary again."""
    stack: list[dict[str, list[Any]]] = [{}]
    key = None
    for found in _GML_TOKEN.finditer(text):
        token = found[0]
        if token.startswith("#"):
            continue
        if key is None and token == "]" and len(stack) > 1:
            stack.pop()
        elif key is None and _GML_KEY.fullmatch(token):
            key = token
        elif key is None or token in ("]", '"'):
            raise ValueError(f"line {_line(text, found.start())} has an unexpected {some([token])}")
        else:
            value = {} if token == "[" else _gml_value(token)
            stack[-1].setdefault(key, []).append(value)
            stack += [value] if token == "[" else []
            key = None
    if len(stack) > 1:
        raise ValueError("it ends inside a bracket")
    return stack[0]


def _gml_attributes(item: Any, required: tuple[str, ...]) -> dict[str, Any]:
    if not isinstance(item, dict) or not all(key in item for key in required):
        raise ValueError(f"a node or an edge lacks its {' or '.join(required)}")
    return {
        key: values[0] if len(values) == 1 else [v for v in values if v != "_networkx_list_start"]
        for key, values in item.items()
    }


def read_gml(text: str) -> Network:
    """Read GML, in which ``id`` is a serial number and ``label`` the name."""
    graphs = [each for each in _gml_tree(text).get("graph", []) if isinstance(each, dict)]
    if len(graphs) != 1:
        raise ValueError(f"it holds {len(graphs)} graphs; save one graph in a file")
    network, one_way = Network(named_by="label"), graphs[0].get("directed") == [1]
    for item in graphs[0].get("node", []):
        attributes = _gml_attributes(item, ("id",))
        network.add_node(attributes.pop("id"), attributes)
    for item in graphs[0].get("edge", []):
        attributes = _gml_attributes(item, ("source", "target"))
        ends = attributes.pop("source"), attributes.pop("target")
        network.add_edge(*ends, bool(attributes.pop("directed", one_way)), attributes)
    return _closed(network)


def _closed(network: Network) -> Network:
    if strays := [end for pair in network.ends for end in pair if end not in network.nodes]:
        raise ValueError(f"an edge names the node {strays[0]!r}, which it does not declare")
    return network


def read_pajek(text: str) -> Network:
    """Read a Pajek network: vertices, then arcs and edges as pairs, lists or a matrix."""
    network, section, relation, row = Network(named_by="label"), "", {}, 0
    for number, line in enumerate(text.split("\n"), 1):
        cells = [token.strip('"') for token in _PAJEK_TOKEN.findall(line)]
        if not cells or cells[0].startswith("%"):
            continue
        if cells[0].startswith("*"):
            section, row = cells[0].lower(), 0
            relation = {"relation": cells[-1]} if cells[1:] and cells[1].startswith(":") else {}
            if section == "*vertices" and not network.nodes:
                _pajek_vertices(network, cells[1:])
            elif network.nodes and not section.startswith(("*arcs", "*edges", "*matrix")):
                network.notes.append(f"everything from {cells[0]} on line {number} is ignored.")
                break
        elif section == "*vertices" and cells[0] in network.nodes:
            network.nodes[cells[0]] |= {"label": cells[1]} if cells[1:] else {}
        elif section.startswith(("*arcs", "*edges", "*matrix")):
            row += 1
            for source, target, weight in _pajek_edges(section, cells, row):
                one_way = not section.startswith("*edges")
                network.add_edge(source, target, one_way, relation | {"weight": _gml_value(weight)})
        else:
            raise ValueError(f"line {number} is not one of its *Vertices, *Arcs or *Edges")
    if not network.nodes:
        raise ValueError("it has no *Vertices")
    return _closed(network)


def _pajek_vertices(network: Network, sizes: list[str]) -> None:
    if not sizes or not all(map(str.isdecimal, sizes)):
        raise ValueError("*Vertices is not followed by their number")
    check_limit("nodes", int(sizes[0]), "it")
    for number in range(1, int(sizes[0]) + 1):
        mode = {"node_type": 1 + (number > int(sizes[1]))} if sizes[1:] else {}
        network.add_node(number, mode)


def _pajek_edges(section: str, cells: list[str], row: int) -> list[tuple[str, str, str]]:
    if section == "*matrix":
        return [(str(row), str(at), cell) for at, cell in enumerate(cells, 1) if float(cell)]
    if section.endswith("list"):
        return [(cells[0], target, "1") for target in cells[1:]]
    if len(cells) < 2:
        raise ValueError(f"an edge from {cells[0]} has no other end")
    return [(cells[0], cells[1], cells[2] if cells[2:] and NUMBER.fullmatch(cells[2]) else "1")]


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
