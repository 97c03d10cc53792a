"""GraphML and GEXF, under any namespace.

NetworkX and igraph each refuse files that Gephi and graph-tool write, or drop their defaults, so
these read the elements themselves. A value that is not of its declared type stays text.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, iterparse

from bgat_pyro.readers.files import open_file
from bgat_pyro.readers.networks import Network

_WHOLE = {"int", "integer", "long", "short", "byte", "biginteger"}
_FRACTIONAL = {"float", "double", "bigdecimal"}
_TRUTHS = {"true": True, "1": True, "false": False, "0": False}
_LIST = re.compile(r"(?:vector_|list)(\w+)")


def read_xml(path: Path) -> Network:
    """Read GraphML or GEXF, as the root element says."""
    with open_file(path) as file:
        events = _local(iterparse(file, ("start", "end")))
        root = next(events)[1].tag
        if root not in ("graphml", "gexf"):
            raise ValueError(f"its root element is <{root}>, not <graphml> or <gexf>")
        return (_GraphML if root == "graphml" else _GEXF)().read(events)


def _local(events: Any) -> Iterator[tuple[str, Element]]:
    for event, element in events:
        if event == "start":
            element.tag = element.tag.rpartition("}")[2]
        yield event, element


def _value(text: str | None, kind: str) -> Any:
    text = (text or "").strip()
    if kind == "boolean":
        return _TRUTHS.get(text.lower(), text)
    if kind in _WHOLE or kind in _FRACTIONAL:
        with suppress(ValueError):  # graph-tool writes floats in hexadecimal.
            return (
                float.fromhex(text) if "x" in text else int(text) if kind in _WHOLE else float(text)
            )
    if (listed := _LIST.fullmatch(kind)) and (items := text.strip("[]")):
        return [_value(item, listed[1]) for item in re.split("[,;|]", items)]
    return "" if listed else text


def _required(element: Element, name: str) -> str:
    if name not in element.attrib:
        raise ValueError(f"one <{element.tag}> has no {name}")
    return element.attrib[name]


class _Reader:
    """Walks the elements once. `keys` maps an owner and a key's id to its name and type."""

    direction: str

    def __init__(self) -> None:
        self.network = Network()
        self.keys: dict[tuple[str, str], tuple[str, str]] = {}
        self.defaults: dict[str, dict[str, Any]] = {"node": {}, "edge": {}}
        self.one_way: list[bool] = []  # The default of each graph that is open.

    def read(self, events: Iterator[tuple[str, Element]]) -> Network:
        graphs = 0
        for event, element in events:
            if element.tag == "graph" and event == "start":
                graphs += not self.one_way
                self.one_way.append(element.get(self.direction) == "directed")
            elif element.tag == "graph":
                self.one_way.pop()
            elif event == "end" and element.tag in ("node", "edge") and self.one_way:
                (self.node if element.tag == "node" else self.edge)(element)
                element.clear()
            elif event == "end":
                self.other(element)
        if graphs != 1:
            raise ValueError(f"it holds {graphs} graphs; save one graph in a file")
        return self.network

    def declare(self, owner: str, key: Element, name: str, kind: str) -> None:
        self.keys[owner, _required(key, "id")] = name, kind.lower()
        default = _value(key.findtext("default"), kind.lower())
        if default != "" and owner in self.defaults:
            self.defaults[owner][name] = default

    def attributes(self, owner: str, cells: list[tuple[str, str | None]]) -> dict[str, Any]:
        found = dict(self.defaults[owner])
        for key, text in cells:
            name, kind = self.keys.get((owner, key), (key, "string"))
            found[name] = _value(text, kind)
        return found

    def node(self, element: Element) -> None:
        raise NotImplementedError

    def edge(self, element: Element) -> None:
        raise NotImplementedError

    def other(self, element: Element) -> None:
        raise NotImplementedError


class _GraphML(_Reader):
    direction = "edgedefault"

    def other(self, element: Element) -> None:
        if element.tag == "hyperedge":
            raise ValueError("it has hyperedges; give each one a node, linked to its members")
        if element.tag == "key" and "yfiles.type" not in element.attrib:
            owner, name = element.get("for", "all"), element.get("attr.name", element.get("id", ""))
            for each in ("node", "edge") if owner == "all" else (owner,):
                self.declare(each, element, name, element.get("attr.type", "string"))

    def data(self, element: Element) -> dict[str, Any]:
        # Elements inside <data> are yEd's drawing.
        cells = [(_required(d, "key"), d.text) for d in element.findall("data") if not len(d)]
        return self.attributes(element.tag, cells)

    def node(self, element: Element) -> None:
        caption = element.findtext("data//NodeLabel")
        self.network.add_node(_required(element, "id"), self.data(element), caption)

    def edge(self, element: Element) -> None:
        one_way = _TRUTHS.get(element.get("directed", "").strip(), self.one_way[-1])
        ends = _required(element, "source"), _required(element, "target")
        self.network.add_edge(*ends, one_way, self.data(element))


class _GEXF(_Reader):
    direction = "defaultedgetype"

    def other(self, element: Element) -> None:
        if element.tag == "attributes":
            for key in element.findall("attribute"):
                name = key.get("title", key.get("id", ""))
                self.declare(element.get("class", "node"), key, name, key.get("type", "string"))

    def data(self, element: Element) -> dict[str, Any]:
        values = element.findall(".//attvalue")
        cells = [(each.get("for") or _required(each, "id"), each.get("value")) for each in values]
        if len(dict(cells)) < len(cells):
            self.network.notes = ["of an attribute that changes over time, the last value is read."]
        return self.attributes(element.tag, cells)

    def node(self, element: Element) -> None:
        self.network.add_node(_required(element, "id"), self.data(element), element.get("label"))

    def edge(self, element: Element) -> None:
        one_way = element.get("type") in ("directed", "dir") if "type" in element.attrib else None
        own: dict[str, Any]
        own = {name: element.get(name) for name in ("kind", "label") if name in element.attrib}
        if "weight" in element.attrib:
            own["weight"] = _value(element.get("weight"), "float")
        ends = _required(element, "source"), _required(element, "target")
        one_way = self.one_way[-1] if one_way is None else one_way
        self.network.add_edge(*ends, one_way, own | self.data(element))
