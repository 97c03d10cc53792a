"""The paper's Tables II–IV, and the same comparison on any benchmark graph."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

import pandas as pd

from bgat_pyro.benchmark.baselines import BASELINES, Method, bgat_method
from bgat_pyro.benchmark.ledger import markdown, run_cases
from bgat_pyro.benchmark.scores import scores
from bgat_pyro.benchmark.splits import split
from bgat_pyro.bgat import BGAT
from bgat_pyro.models.networks.architectures import GCN
from bgat_pyro.models.settings import check_count
from bgat_pyro.readers.datasets import load_dataset

FIRST_SEED = 100
"""Split seeds 0 to 9 were used for tuning, so published figures start here."""

OURS = "BGAT()"
METHODS: dict[str, Method] = BASELINES | {
    "BGCN": bgat_method(replace(BGAT.paper(), classifier=GCN())),
    "BGAT.paper()": bgat_method(BGAT.paper()),
    OURS: bgat_method(BGAT()),
}

_LABELS = (5, 10, 20)
_TITLES = {
    "cora": "Table II: Cora",
    "citeseer": "Table III: Citeseer",
    "pubmed": "Table IV: Pubmed",
}
# Mean accuracy at 5, 10 and 20 labels per class, from Sun et al.
_QUOTED_ROWS = ("ChebNet", "GCN", "GAT", "BGCN", "BGAT.paper()")
_QUOTED = {
    "cora": (
        "61.7 72.5 78.8",
        "70.0 76.0 79.8",
        "70.4 76.6 79.9",
        "74.6 77.5 80.2",
        "74.8 78.8 84.3",
    ),
    "citeseer": (
        "58.5 65.8 67.5",
        "58.5 65.4 67.8",
        "56.7 64.1 67.6",
        "63.0 69.9 71.1",
        "68.6 71.4 74.2",
    ),
    "pubmed": (
        "62.7 68.6 74.3",
        "69.7 73.9 77.5",
        "68.0 72.6 76.4",
        "70.2 73.3 76.0",
        "71.4 72.3 74.5",
    ),
}

cached_dataset = lru_cache(maxsize=1)(load_dataset)


def _measure(
    folder: Path | None,
    methods: Mapping[str, Method],
    dataset: str,
    labels: int,
    seed: int,
    method: str,
) -> dict[str, float]:
    graph = cached_dataset(dataset, folder)
    visible, test = split(graph, labels, seed)
    return scores(methods[method](visible, seed)[test], graph.labels[test])


def compare(
    dataset: str,
    labels: Sequence[int],
    splits: int,
    methods: Mapping[str, Method],
    out: Path,
    folder: Path | None = None,
    progress: bool = False,
) -> pd.DataFrame:
    """Score every method on the same splits of one graph, resuming from `out`."""
    cases = [
        {"dataset": dataset, "labels": count, "seed": seed, "method": method}
        for seed in range(FIRST_SEED, FIRST_SEED + splits)
        for count in labels
        for method in methods
    ]
    return run_cases(partial(_measure, folder, methods), cases, out / "runs", progress)


def accuracy_table(runs: pd.DataFrame, across: str = "labels") -> pd.DataFrame:
    """Return "mean ± deviation (paired difference from BGAT() ± its standard error)" by method."""
    table: dict[str, dict[str, str]] = {}
    for column, part in runs.groupby(across, sort=False):
        accuracy = part.pivot(index="seed", columns="method", values="accuracy")
        for method in part["method"].unique():
            own, gap = accuracy[method], accuracy[method] - accuracy[OURS]
            mean, difference = f"{own.mean():.1f}", f"{gap.mean():+.1f}"
            if own.count() > 1:
                mean, difference = f"{mean} ± {own.std():.1f}", f"{difference} ± {gap.sem():.1f}"
            cell = mean if method == OURS else f"{mean} ({difference})"
            table.setdefault(method, {})[str(column)] = cell
    return pd.DataFrame.from_dict(table, "index")


def reproduce(
    out: Path,
    folder: Path | None,
    splits: int = 20,
    datasets: Sequence[str] | None = None,
    progress: bool = False,
) -> str:
    """Run the tables and return them as Markdown, which is also written to ``out/tables.md``."""
    check_count("splits", splits)
    parts = [
        f"Accuracy in % by labels per class: mean ± deviation over {splits} splits. In brackets, "
        f"the paired difference from {OURS} ± its standard error."
    ]
    for dataset in datasets or (*_TITLES, "dblp"):
        parts.append(f"## {_TITLES.get(dataset, dataset)}")
        try:
            cached_dataset(dataset, folder)
        except FileNotFoundError as error:
            parts.append(f"Not run: {error}.")
            table = pd.DataFrame("not run", list(METHODS), _LABELS)
        else:
            table = accuracy_table(
                compare(dataset, _LABELS, splits, METHODS, out, folder, progress)
            )
        if dataset in _QUOTED:
            quoted = (row.replace(" ", " / ") for row in _QUOTED[dataset])
            table["Quoted from the paper"] = pd.Series(quoted, _QUOTED_ROWS)
        parts.append(markdown(table, "Method"))
    text = "\n\n".join(parts)
    out.mkdir(parents=True, exist_ok=True)
    (out / "tables.md").write_text(text + "\n", encoding="utf-8")
    return text
