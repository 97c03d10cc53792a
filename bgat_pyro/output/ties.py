"""What ``bgat-pyro reconstruct`` asks of a reconstruction, says of it and writes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from bgat_pyro.checks.diagnosis import Diagnosis
from bgat_pyro.checks.predictive import statistics
from bgat_pyro.graph import Graph, rows_of
from bgat_pyro.inference.reconstruction.statistics import rehearse, summarise
from bgat_pyro.output import files, page_data
from bgat_pyro.output.gexf import write_gexf
from bgat_pyro.output.report import write_page
from bgat_pyro.output.results import DOUBTED, EDGES_LISTED
from bgat_pyro.output.summary import closed, table_text
from bgat_pyro.output.verdict import Verdict, worded
from bgat_pyro.output.wording import PAIR_PHRASES, for_the_command_line, number
from bgat_pyro.readers.options import count
from bgat_pyro.reconstruction import Reconstruction

_LEVEL, _GRAPHS = 0.9, 48
# The page gives the terms of this many pairs in each list.
_EXPLAINED = 1000


@dataclass(frozen=True, eq=False)
class Results:
    """A reconstruction's tables, under the names of their files, and its findings."""

    title: str
    network: Reconstruction
    lists: dict[str, pd.DataFrame]
    statistics: pd.DataFrame
    rates: pd.DataFrame
    diagnosis: Diagnosis
    account: str


def collect(network: Reconstruction, title: str, progress: bool = False) -> Results:
    """Ask a reconstruction for everything that is written out."""
    # No more than twice the expected number of pairs can each be more likely tied than not.
    expected = int(network.totals().loc["missing", "mean"])
    missing = network.missing_edges(max(EDGES_LISTED, 2 * expected + 1))
    likely = int((missing["p_missing"] > DOUBTED).sum())
    observed = network.observed_edges().sort_values("p_real", kind="stable")
    lists = {
        "missing_edges": missing.head(max(EDGES_LISTED, expected, likely)),
        "doubted_edges": observed[observed["p_real"] < DOUBTED],
    }
    figures, diagnosis = _statistics(network, progress), for_the_command_line(network.diagnose())
    return Results(
        title, network, lists, figures, network.rates(_LEVEL), diagnosis, network.graph.account
    )


def _statistics(network: Reconstruction, progress: bool) -> pd.DataFrame:
    graph = network.graph

    def measure(edges: np.ndarray) -> pd.Series:
        values, sizes = statistics(
            Graph(edges, ids=range(graph.num_nodes), directed=graph.directed)
        )
        degrees = np.arange(len(sizes))
        transitivity = 6 * values["triangles"] / max(sizes @ (degrees * (degrees - 1.0)), 1)
        named = {name.replace("_", " "): value for name, value in values.items()}
        return pd.Series({"ties": len(edges), "transitivity": transitivity} | named)

    rehearsed = list(tqdm(rehearse(network.ties), "Checking", leave=False, disable=not progress))
    drawn = network.ties.graphs(_GRAPHS, network.seed)
    drawn = tqdm(drawn, "Statistics", _GRAPHS, leave=False, disable=not progress)
    found = summarise(measure, graph.edges, drawn, rehearsed, _LEVEL)
    return pd.concat([measure(graph.edges).rename("observed"), found], axis=1).rename_axis(
        "statistic"
    )


def verdict(results: Results) -> Verdict:
    """Say how noisy the network is, and what that rests on."""
    network, lists = results.network, results.lists
    false, missing = (
        f"{mean:,.0f} (plausibly {low:,.0f} to {high:,.0f})"
        for mean, low, high in network.totals(_LEVEL).loc[["false", "missing"]].to_numpy()
    )
    edges = count(network.graph.num_edges, "edge")
    headline = f"Of {edges}, expect {false} to be false, and {missing} true ties to be missing."
    likely = (lists["missing_edges"]["p_missing"] > DOUBTED).sum()
    facts = [
        f"The cleaned network drops {count(len(lists['doubted_edges']), 'edge')} and adds "
        f"{likely:,}: only those pairs are each more likely wrong than right. The statistics allow "
        "for the rest too, so quote them, and not the cleaned network's."
    ]
    for name in ("missing", "false") if network.graph.reports is None else ():
        rate = getattr(network.state.measurement, f"{name}_rate")
        facts.append(
            f"One list says little about its own {name} rate, so the intervals allow for a wide "
            f"range. If you know it, give --{name}-rate."
            if rate is None
            else f"The {name} rate is the one that you gave, {100 * rate:g}%."
        )
    found = {each.name: worded(each) for each in results.diagnosis}
    if reason := found.pop("no_structure", None):
        return Verdict("bad", reason, [*found.values()], facts)
    return Verdict("caution" if found else "good", headline, [*found.values()], facts)


def summary(results: Results) -> str:
    """Return the tables, and last the verdict."""
    parts = [f"The true network, with 90% intervals:\n{table_text(results.statistics, number)}"]
    if results.network.graph.reports is not None:
        parts.append(
            "The chances that a tie is reported, and that a pair without one is:\n"
            + table_text(results.rates[["hit_rate", "false_rate"]], number, "rates.csv")
        )
    return closed(parts, verdict(results))


def write_results(results: Results, folder: Path) -> None:
    """Write the `files.TIE_FILES` into `folder`."""
    network, graph = results.network, results.network.graph
    added = _pairs(graph, results.lists["missing_edges"][lambda rows: rows["p_missing"] > DOUBTED])
    cleaned = graph.with_edges(np.vstack([graph.edges[network.state.p_real >= DOUBTED], added]))
    ties = network.links(graph.ids.to_numpy(object)[cleaned.edges])
    figures = {name: getattr(results, name).reset_index() for name in ("statistics", "rates")}
    tables = results.lists | figures | {"cleaned_edges": ties}
    with files.writing(folder, files.TIE_FILES, tables, results.account) as staging:
        values = ties[["probability", "observed"]]
        write_gexf(cleaned, pd.DataFrame(), values, staging / "cleaned.gexf")
        write_report(results, staging / "report.html")
        network.save(staging / "reconstruction.bgat")


def write_report(results: Results, path: Path) -> None:
    """Write the page of a reconstruction."""
    network, lists = results.network, page_data.worth_showing(results.lists)
    graph, state, shown = network.graph, network.state, page_data.Selection(network.graph, lists)
    nodes = {
        name: np.bincount(_pairs(graph, frame).ravel(), minlength=graph.num_nodes)[shown.rows]
        for name, frame in lists.items()
    }
    data = shown.data(nodes, {"real": state.p_real, "doubted": state.p_real < DOUBTED}) | {
        "reasons": {name: _reasons(network, frame) for name, frame in lists.items()},
        "commonTerm": PAIR_PHRASES["any pair"],
    }
    values = {"results": results, "lists": lists, "verdict": verdict(results), "data": data}
    model = f"{state.prior!r}, {state.measurement!r}, seed {network.seed}"
    write_page("ties", graph, path, model=model, **values)


def _pairs(graph: Graph, frame: pd.DataFrame) -> np.ndarray:
    return np.column_stack(
        [rows_of(graph.ids, frame[end].tolist()) for end in ("source", "target")]
    )


def _reasons(network: Reconstruction, pairs: pd.DataFrame) -> list[Any]:
    if not len(pairs := pairs.head(_EXPLAINED)):
        return []
    terms = network.terms(pairs).rename(columns=PAIR_PHRASES)
    return [{"terms": [*row.items()], "total": row.sum()} for _, row in terms.round(3).iterrows()]
