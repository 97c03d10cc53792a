"""Results as CSV for a spreadsheet, and as GEXF for Gephi."""

import re
from pathlib import Path
from typing import Any

import networkx as nx
import pandas as pd

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def _inert(value: Any) -> Any:
    if isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value):
        return "'" + value
    return value


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Write a table. An apostrophe goes before text that a spreadsheet would run as a formula."""
    text = {
        name: pd.Series([_inert(cell) for cell in frame[name]], frame.index, object)
        for name, dtype in frame.dtypes.items()
        if dtype.kind == "O"
    }
    safe = frame.assign(**text).rename(columns=_inert)
    # Only characters of the line ending get a cell quoted, and a bare CR would start a new row.
    safe.to_csv(path, index=False, float_format="%.7g", lineterminator="\r\n", encoding="utf-8")


def _xml(value: Any) -> str:
    return _NOT_XML.sub(lambda found: ascii(found[0])[1:-1], str(value))


def write_gexf(nodes: pd.DataFrame, edges: pd.DataFrame, directed: bool, path: Path) -> None:
    """Write `Fit.to_frame` and `Fit.observed_edges` as one graph."""
    # Gephi shows "label" as a node's name.
    nodes = nodes.rename(columns={"label": "predicted_label"}).rename(columns=_xml)
    network = nx.DiGraph() if directed else nx.Graph()
    text = {"predicted_label", "given_label"}
    for row in nodes.to_dict("records"):
        name = _xml(row.pop("id"))
        known = {key: value for key, value in row.items() if pd.isna(value) is not True}
        network.add_node(name)
        network.nodes[name].update(
            (key, _xml(value) if key in text or isinstance(value, str) else _rounded(value))
            for key, value in known.items()
        )
    for source, target, p_real in zip(
        edges["source"], edges["target"], edges["p_real"], strict=True
    ):
        network.add_edge(_xml(source), _xml(target), p_real=_rounded(p_real))
    nx.write_gexf(network, path, prettyprint=False)


def _rounded(value: float) -> float:
    return round(float(value), 6)
