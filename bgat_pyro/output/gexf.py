"""A fitted graph as GEXF for Gephi, written a part at a time."""

import re
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bgat_pyro.graph import Graph
from bgat_pyro.output.tables import chunks, number_text

_HEAD = """<?xml version="1.0" encoding="utf-8"?>
<gexf xmlns="http://www.gexf.net/1.2draft" version="1.2">
<graph defaultedgetype="{}" mode="static">
"""
_ENTITIES = {mark: f"&#{ord(mark)};" for mark in '&<>"\t\n\r'}
_SPECIAL = re.compile('[&<>"\0-\x1f\ud800-\udfff\ufffe\uffff]')


class _Names:
    """A column of text, held as positions among its distinct values. -1 is a blank."""

    def __init__(self, codes: np.ndarray, text: pa.Array) -> None:
        self.codes, self.text = codes, text

    def __getitem__(self, part: slice) -> pa.Array:
        return self.text.take(pa.array(self.codes[part], mask=self.codes[part] < 0))


class _Numbers:
    """A column of numbers, in which NaN is a blank."""

    def __init__(self, values: np.ndarray) -> None:
        self.values = values

    def __getitem__(self, part: slice) -> pa.Array:
        return number_text(self.values[part])


_Columns = dict[str, _Names | _Numbers]
_TYPES = {_Names: "string", _Numbers: "double"}


def write_gexf(graph: Graph, predictions: pd.DataFrame, p_real: np.ndarray, path: Path) -> None:
    """Write `graph` with its names, weights and types, `Fit.to_frame` and each edge's `p_real`."""
    ids, rows = _escaped(graph.ids), np.arange(graph.num_nodes)
    # Gephi shows "label" as a node's name.
    captions = ids if graph.names is None else _escaped(graph.names)
    node_keys: _Columns = {"id": _Names(rows, ids), "label": _Names(rows, captions)}
    edge_keys: _Columns = {
        "id": _Numbers(np.arange(graph.num_edges)),
        "source": _Names(graph.edges[:, 0], ids),
        "target": _Names(graph.edges[:, 1], ids),
    }
    if graph.weights is not None:
        edge_keys["weight"] = _Numbers(graph.weights)
    of_nodes = _predicted(predictions) | _types("node_type", graph)
    of_edges = {"p_real": _Numbers(p_real.astype(np.float32))} | _types("edge_type", graph)
    with path.open("w", encoding="utf-8") as file:
        file.write(_HEAD.format("directed" if graph.directed else "undirected"))
        file.write(_declared("node", of_nodes) + _declared("edge", of_edges))
        _write_elements(file, "node", graph.num_nodes, node_keys, of_nodes)
        _write_elements(file, "edge", graph.num_edges, edge_keys, of_edges)
        file.write("</graph>\n</gexf>\n")


def _xml(value: Any) -> str:
    """Escape text for an attribute. What XML cannot hold is spelt as Python would."""
    return _SPECIAL.sub(lambda found: _ENTITIES.get(found[0], ascii(found[0])[1:-1]), str(value))


def _escaped(values: pd.Index) -> pa.Array:
    return pa.array([_xml(value) for value in values.tolist()], pa.string())


def _predicted(predictions: pd.DataFrame) -> _Columns:
    columns: _Columns = {}
    for name, column in predictions.items():
        if name in ("label", "given_label"):
            codes, classes = pd.factorize(column)
            title = "predicted_label" if name == "label" else str(name)
            columns[title] = _Names(codes, _escaped(classes))
        elif name not in ("id", "name"):
            columns[str(name)] = _Numbers(column.to_numpy(np.float32))
    return columns


def _types(name: str, graph: Graph) -> _Columns:
    codes, names = getattr(graph, f"{name}s"), getattr(graph, f"{name}_names")
    return {} if codes is None else {name: _Names(codes, _escaped(names))}


def _declared(tag: str, columns: _Columns) -> str:
    lines = (
        f'<attribute id="{at}" title="{_xml(name)}" type="{_TYPES[type(column)]}"/>\n'
        for at, (name, column) in enumerate(columns.items())
    )
    return f'<attributes class="{tag}" mode="static">\n{"".join(lines)}</attributes>\n'


def _write_elements(file: IO[str], tag: str, size: int, keys: _Columns, values: _Columns) -> None:
    file.write(f"<{tag}s>\n")
    for part in chunks(size, len(keys) + len(values)):
        pieces = [f"<{tag}"]
        for name, column in keys.items():
            pieces += [f' {name}="', column[part], '"']
        pieces.append("><attvalues>")
        for at, column in enumerate(values.values()):
            opening = f'<attvalue for="{at}" value="'
            pieces.append(
                pc.binary_join_element_wise(opening, column[part], '"/>', "").fill_null("")
            )
        lines = pc.binary_join_element_wise(*pieces, f"</attvalues></{tag}>\n", "")
        file.write("".join(lines.to_numpy(zero_copy_only=False)))
    file.write(f"</{tag}s>\n")
