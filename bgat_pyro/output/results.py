"""Everything that the command line writes about a fit."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bgat_pyro.graph import Graph
from bgat_pyro.output import report
from bgat_pyro.output.tables import write_csv, write_gexf
from bgat_pyro.output.verdict import doubted_edges
from bgat_pyro.readers.account import account_text

if TYPE_CHECKING:
    from bgat_pyro.fit import Fit

FILES = (
    "predictions.csv",
    "report.html",
    "doubted_labels.csv",
    "doubted_edges.csv",
    "missing_edges.csv",
    "label_next.csv",
    "cross_validation.csv",
    "graph.gexf",
    "account.txt",
    "fit.bgat",
)

_EDGES_LISTED = 100
_SUGGESTIONS = 10


@dataclass(frozen=True)
class Results:
    """A fit's tables and texts. `edges` and `doubted` follow the order of `graph`'s edges."""

    title: str
    graph: Graph
    probabilities: np.ndarray
    predictions: pd.DataFrame
    edges: pd.DataFrame
    doubted: np.ndarray | None
    doubts: dict[str, pd.DataFrame]
    model: str
    trust: str
    diagnosis: str
    problems: int
    account: str
    scores: pd.DataFrame | None = None
    held_out: pd.DataFrame | None = None
    unscored: str = "cross-validation was not run"


def collect(fit: Fit, title: str) -> Results:
    """Ask a fit for everything that is written out."""
    graph, predictions, edges = fit.graph, fit.to_frame(), fit.observed_edges()
    doubted = doubted_edges(fit)
    listed = max(_EDGES_LISTED, 0 if doubted is None else int(doubted.sum()))
    suggested = fit.suggest_labels(min(_SUGGESTIONS, int((graph.labels < 0).sum())))
    rows = graph.ids.get_indexer(pd.Index(suggested, tupleize_cols=False))
    diagnosis = fit.diagnose()
    return Results(
        title=title,
        graph=graph,
        probabilities=fit.probabilities,
        predictions=predictions,
        edges=edges,
        doubted=doubted,
        doubts={
            "doubted_labels": fit.doubted_labels(),
            "doubted_edges": edges.sort_values("p_real", kind="stable").head(listed),
            "missing_edges": fit.missing_edges(_EDGES_LISTED),
            "label_next": predictions.iloc[rows][["id", "label", "confidence"]],
        },
        model=f"{fit.model!r}\nseed {fit.seed}",
        trust=str(fit.trust),
        diagnosis=str(diagnosis),
        problems=len(diagnosis),
        account=graph.account or account_text(graph),
    )


def write(results: Results, folder: Path) -> None:
    """Write the tables, the graph for Gephi, the account and the report into `folder`."""
    for name, frame in {"predictions": results.predictions, **results.doubts}.items():
        write_csv(frame, folder / f"{name}.csv")
    if results.scores is not None:
        scores = results.scores.rename_axis("method").reset_index()
        write_csv(scores, folder / "cross_validation.csv")
    write_gexf(results.predictions, results.edges, results.graph.directed, folder / "graph.gexf")
    (folder / "account.txt").write_text(results.account + "\n", encoding="utf-8")
    (folder / "report.html").write_text(report.render(results), encoding="utf-8")
