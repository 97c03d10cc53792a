"""The files that the commands write."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from bgat_pyro.output.gexf import write_gexf
from bgat_pyro.output.questions import write_questions
from bgat_pyro.output.tables import names_beside_ids, write_csv

if TYPE_CHECKING:
    from bgat_pyro.output.results import Results

PREDICTION_FILES = ("predictions.csv", "account.txt")
FILES = (
    *PREDICTION_FILES,
    "report.html",
    "doubted_labels.csv",
    "doubted_edges.csv",
    "missing_edges.csv",
    "label_next.csv",
    "ranking.csv",
    "changed_labels.csv",
    "classes.csv",
    "experts.csv",
    "cross_validation.csv",
    "graph.gexf",
    "fit.bgat",
)


def write_predictions(predictions: pd.DataFrame, account: str, folder: Path) -> None:
    """Write the `PREDICTION_FILES` into `folder`."""
    write_csv(names_beside_ids(predictions), folder / "predictions.csv")
    (folder / "account.txt").write_text(account + "\n", encoding="utf-8")


def write_results(results: Results, folder: Path) -> None:
    """Write those of the `FILES` that these results have into `folder`."""
    from bgat_pyro.output.report import write_report

    write_predictions(results.predictions, results.account, folder)
    for name, frame in results.lists.items():
        if name != "label_next":
            write_csv(names_beside_ids(frame), folder / f"{name}.csv")
    write_questions(results, folder / "label_next.csv")
    write_csv(results.classes.reset_index(), folder / "classes.csv")
    if results.experts is not None:
        write_csv(results.experts.reset_index(), folder / "experts.csv")
    if results.validation is not None:
        scores = results.validation.summary.rename_axis("method").reset_index()
        write_csv(scores, folder / "cross_validation.csv")
    fit = results.fit
    write_gexf(fit.graph, results.predictions, fit.state.edges.p_real, folder / "graph.gexf")
    write_report(results, folder / "report.html")
    fit.save(folder / "fit.bgat")
