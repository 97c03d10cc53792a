"""Writing a fit's results."""

from pathlib import Path

import pandas as pd

from bgat_pyro.output import files, page_data
from bgat_pyro.output.gexf import write_gexf
from bgat_pyro.output.questions import write_questions
from bgat_pyro.output.report import write_page
from bgat_pyro.output.results import Results
from bgat_pyro.output.verdict import POOR_RECALL, verdict


def write_results(
    results: Results, folder: Path, typed: pd.DataFrame | None = None, taken: str | None = None
) -> None:
    """Write those of the `files.FILES` that these results have. `typed` are answers and notes."""
    fit, predictions = results.fit, results.predictions
    tables = results.lists | {"predictions": predictions, "classes": results.classes.reset_index()}
    suggested = tables.pop("label_next")
    if results.experts is not None:
        tables["experts"] = results.experts.reset_index()
    if results.validation is not None:
        tables["cross_validation"] = results.validation.summary.rename_axis("method").reset_index()
    with files.writing(folder, files.FILES, tables, results.account, taken) as staging:
        write_questions(suggested, predictions, typed, staging / files.QUESTIONS)
        edges = pd.DataFrame({"p_real": fit.state.edges.p_real})
        write_gexf(fit.graph, predictions, edges, staging / "graph.gexf")
        write_report(results, staging / "report.html")
        fit.save(staging / "fit.bgat")


def write_report(results: Results, path: Path) -> None:
    """Write the page of a fit."""
    fit, graph, lists = results.fit, results.fit.graph, page_data.worth_showing(results.lists)
    if results.doubted is None:
        lists["doubted_edges"] = lists["doubted_edges"][:0]
    write_page(
        "labels",
        graph,
        path,
        results=results,
        lists=lists,
        verdict=verdict(results),
        poor_recall=POOR_RECALL,
        model=f"{fit.model!r}, seed {fit.seed}",
        data=page_data.of_labels(results, lists),
    )
