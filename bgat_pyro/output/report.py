"""``report.html``: one page that works offline."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np
import pandas as pd

from bgat_pyro import __version__
from bgat_pyro.output.drawing import colours, layout
from bgat_pyro.output.verdict import verdict
from bgat_pyro.readers.options import count

if TYPE_CHECKING:
    from bgat_pyro.output.results import Results

_MOST_EDGES = 30_000
_MOST_ROWS = 10
_HEADINGS = {"p_real": "Real", "p_missing": "Missing", "label": "Predicted", "given_label": "Given"}


def render(results: Results) -> str:
    """Return the page's HTML."""
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("bgat_pyro.output"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    graph = results.graph
    sizes = (
        count(graph.num_nodes, "node"),
        count(graph.num_edges, "edge"),
        count(graph.num_features, "feature"),
        f"{count(int((graph.labels >= 0).sum()), 'label')} in {count(graph.num_classes, 'class')}",
    )
    scores = (
        [] if results.scores is None else results.scores[["accuracy", "low", "high"]].itertuples()
    )
    lines = results.account.splitlines()
    return pages.get_template("report.html").render(
        title=results.title,
        sizes=" · ".join(sizes),
        verdict=verdict(results),
        scores=list(scores),
        warnings=[line for line in lines if line.startswith("Warning: ")],
        hidden_edges=max(graph.num_edges - _MOST_EDGES, 0),
        **{name: _table(frame) for name, frame in results.doubts.items()},
        diagnosis=results.diagnosis,
        trust=results.trust,
        model=results.model,
        account=results.account,
        version=__version__,
        data=_data(results),
    )


def _percent(value: float) -> str:
    return "not checked" if np.isnan(value) else f"{value:.1%}"


def _table(frame: pd.DataFrame) -> dict[str, Any]:
    numeric = [dtype.kind == "f" for dtype in frame.dtypes]
    headings = [_HEADINGS.get(name, name.replace("_", " ").capitalize()) for name in frame]
    rows = [
        [
            _percent(cell) if is_number else cell
            for cell, is_number in zip(row, numeric, strict=True)
        ]
        for row in frame.head(_MOST_ROWS).itertuples(index=False)
    ]
    return {"columns": list(zip(headings, numeric, strict=True)), "rows": rows, "total": len(frame)}


def _data(results: Results) -> dict[str, Any]:
    graph, probabilities = results.graph, results.probabilities
    nodes = np.arange(graph.num_nodes)
    first, second = np.argsort(-probabilities, axis=1, kind="stable")[:, :2].T
    x, y = layout(graph, first).round(4).T
    drawn = np.sort(np.random.default_rng(0).permutation(graph.num_edges)[:_MOST_EDGES])
    doubted = np.zeros(len(drawn), bool) if results.doubted is None else results.doubted[drawn]
    arrays = {
        "label": first,
        "confidence": probabilities[nodes, first].astype(float).round(4),
        "second": second,
        "secondChance": probabilities[nodes, second].astype(float).round(3),
        "given": graph.labels,
        "x": x,
        "y": y,
        "edges": graph.edges[drawn[~doubted]].ravel(),
        "doubted": graph.edges[drawn[doubted]].ravel(),
    }
    return {
        "ids": [str(name) for name in graph.ids],
        "classes": [str(name) for name in graph.classes],
        "colours": colours(graph.num_classes),
        **{name: array.tolist() for name, array in arrays.items()},
    }
