"""A graph and its results as GEXF for Gephi, written a part at a time."""

from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bgat_pyro.graph import Graph
from bgat_pyro.text import visible

_HEAD = """<?xml version="1.0" encoding="utf-8"?>
<gexf xmlns="http://www.gexf.net/1.2draft" version="1.2">
<graph defaultedgetype="{}" mode="static">
"""
_ENTITIES = str.maketrans({mark: f"&#{ord(mark)};" for mark in '&<>"\t\n\r'})
_TYPES = {pa.float32(): "double", pa.bool_(): "boolean"}
# Elements become text this many at a time, which bounds the memory that writing takes.
_CHUNK = 5000
_Columns = dict[str, pa.Array]


def write_gexf(graph: Graph, nodes: pd.DataFrame, edges: pd.DataFrame, path: Path) -> None:
    """Write `graph` with its names, weights and types, and the columns of `nodes` and `edges`."""
    ids = _escaped(graph.ids)
    # Gephi shows "label" as a node's name.
    node_keys = {"id": ids, "label": ids if graph.names is None else _escaped(graph.names)}
    edge_keys = {
        "id": pa.array(np.arange(graph.num_edges)),
        "source": _coded(graph.edges[:, 0], ids),
        "target": _coded(graph.edges[:, 1], ids),
    }
    if graph.weights is not None:
        edge_keys["weight"] = pa.array(graph.weights)
    of_nodes = _attributes(nodes) | _types("node_type", graph)
    of_edges = _attributes(edges) | _types("edge_type", graph)
    with path.open("w", encoding="utf-8") as file:
        file.write(_HEAD.format("directed" if graph.directed else "undirected"))
        file.write(_declared("node", of_nodes) + _declared("edge", of_edges))
        _write_elements(file, "node", node_keys, of_nodes)
        _write_elements(file, "edge", edge_keys, of_edges)
        file.write("</graph>\n</gexf>\n")


def _xml(value: Any) -> str:
    """Escape text for an attribute. What XML cannot hold is spelt as Python would."""
    return visible(str(value).translate(_ENTITIES))


def _escaped(values: pd.Index) -> pa.Array:
    return pa.array([_xml(value) for value in values.tolist()], pa.string())


def _coded(codes: np.ndarray, text: pa.Array) -> pa.Array:
    return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), text)


def _attributes(frame: pd.DataFrame) -> _Columns:
    columns = {}
    for name, column in frame.drop(columns=["id", "name"], errors="ignore").items():
        if name in ("label", "given_label"):
            codes, classes = pd.factorize(column)
            columns["predicted_label" if name == "label" else name] = _coded(
                codes, _escaped(classes)
            )
        else:
            values = column.to_numpy(bool if column.dtype == bool else np.float32)
            columns[str(name)] = pa.array(values, from_pandas=True)
    return columns


def _types(name: str, graph: Graph) -> _Columns:
    codes, names = getattr(graph, f"{name}s"), getattr(graph, f"{name}_names")
    return {} if codes is None else {name: _coded(codes, _escaped(names))}


def _declared(tag: str, columns: _Columns) -> str:
    lines = (
        f'<attribute id="{at}" title="{_xml(name)}" type="{_TYPES.get(column.type, "string")}"/>\n'
        for at, (name, column) in enumerate(columns.items())
    )
    return f'<attributes class="{tag}" mode="static">\n{"".join(lines)}</attributes>\n'


def _write_elements(file: IO[str], tag: str, keys: _Columns, values: _Columns) -> None:
    file.write(f"<{tag}s>\n")
    for first in range(0, len(keys["id"]), _CHUNK):
        part, pieces = slice(first, first + _CHUNK), [f"<{tag}"]
        for name, column in keys.items():
            pieces += [f' {name}="', column[part].cast(pa.string()), '"']
        pieces.append("><attvalues>")
        for at, column in enumerate(values.values()):
            opening, text = f'<attvalue for="{at}" value="', column[part].cast(pa.string())
            pieces.append(pc.binary_join_element_wise(opening, text, '"/>', "").fill_null(""))
        lines = pc.binary_join_element_wise(*pieces, f"</attvalues></{tag}>\n", "")
        file.write("".join(lines.to_numpy(zero_copy_only=False)))
    file.write(f"</{tag}s>\n")
