"""GraphML and GEXF, under any namespace.

NetworkX and igraph each refuse files that Gephi and graph-tool write, or drop their defaults, so
this reads the elements itself. A value that is not of its declared type stays text.
"""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, iterparse

from bgat_pyro.readers.files import open_file
from bgat_pyro.readers.networks import Network

_WHOLE = {"int", "integer", "long", "short", "byte", "biginteger"}
_FRACTIONAL = {"float", "double", "bigdecimal"}
_TRUTHS = {"true": True, "1": True, "false": False, "0": False}
_ONE_WAY = _TRUTHS | {"directed": True, "dir": True, "undirected": False, "mutual": False}
_LIST = re.compile(r"(?:vector_|list)(\w+)")

Keys = dict[str, dict[str, tuple[str, str, str | None]]]
"""For "node" and "edge", the name, type and default of each attribute, by its id."""


def read_xml(path: Path) -> Network:
    """Read GraphML or GEXF, an element at a time. Nested graphs are flattened."""
    network, graphs = Network(), 0
    keys: Keys = {"node": {}, "edge": {}}
    directed: list[bool] = []  # The default of each graph that is open.
    with open_file(path) as file:
        for event, element in iterparse(file, ("start", "end")):
            tag = element.tag = element.tag.rpartition("}")[2]
            if tag == "graph" and event == "start":
                graphs += not directed
                directed.append(
                    element.get("edgedefault", element.get("defaultedgetype")) == "directed"
                )
            elif event == "start":
                continue
            elif tag == "graph":
                directed.pop()
            elif tag in keys and directed:
                _add(element, network, keys, directed[-1])
                element.clear()
            elif tag == "hyperedge":
                raise ValueError("it has hyperedges; give each one a node, linked to its members")
            elif tag == "key" and "yfiles.type" not in element.attrib:
                _declare(keys, element.get("for", "all"), element, "attr.name", "attr.type")
            elif tag == "attributes":
                for key in element.findall("attribute"):
                    _declare(keys, element.get("class", "node"), key, "title", "type")
    if graphs != 1:
        raise ValueError(f"it holds {graphs} graphs; save one graph in a file")
    return network


def _declare(keys: Keys, owner: str, key: Element, name: str, kind: str) -> None:
    known_as = _required(key, "id")
    for each in keys.keys() if owner == "all" else keys.keys() & {owner}:
        keys[each][known_as] = (
            key.get(name, known_as),
            key.get(kind, "").lower(),
            key.findtext("default"),
        )


def _add(element: Element, network: Network, keys: Keys, directed: bool) -> None:
    declared = keys[element.tag]
    # Elements inside <data> are yEd's drawing.
    cells = [
        (_required(each, "key"), each.text) for each in element.findall("data") if not len(each)
    ]
    cells += [
        (each.get("for") or _required(each, "id"), each.get("value"))
        for each in element.iter("attvalue")
    ]
    if len(dict(cells)) < len(cells):
        network.notes = ["of an attribute that changes over time, the last value is read."]
    data = {name: _value(default, kind) for name, kind, default in declared.values() if default}
    for key, text in cells:
        name, kind, _ = declared.get(key, (key, "", None))
        data[name] = _value(text, kind)
    if element.tag == "node":
        caption = element.get("label", element.findtext("data//NodeLabel"))
        network.add_node(_required(element, "id"), data, caption)
        return
    own = {
        name: element.get(name) for name in ("kind", "label", "weight") if name in element.attrib
    }
    one_way = _ONE_WAY.get(element.get("directed", element.get("type", "")).strip(), directed)
    network.add_edge(
        _required(element, "source"), _required(element, "target"), one_way, own | data
    )


def _value(text: str | None, kind: str) -> Any:
    text = (text or "").strip()
    if kind == "boolean":
        return _TRUTHS.get(text.lower(), text)
    if kind in _WHOLE or kind in _FRACTIONAL:
        with suppress(ValueError):  # graph-tool writes floats in hexadecimal.
            return float.fromhex(text) if "x" in text else (int if kind in _WHOLE else float)(text)
    if (listed := _LIST.fullmatch(kind)) and (items := text.strip("[]")):
        return [_value(item, listed[1]) for item in re.split("[,;|]", items)]
    return "" if listed else text


def _required(element: Element, name: str) -> str:
    if name not in element.attrib:
        raise ValueError(f"one <{element.tag}> has no {name}")
    return element.attrib[name]
