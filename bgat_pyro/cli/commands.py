"""``bgat-pyro fit``, ``predict`` and ``reconstruct``. Torch loads once the input has been read."""

from __future__ import annotations

import sys
import warnings
from argparse import Namespace
from collections.abc import Collection
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bgat_pyro.cli.answers import with_answers
from bgat_pyro.cli.inputs import open_fit, read_input
from bgat_pyro.cli.printing import say
from bgat_pyro.graph import Graph, rows_of
from bgat_pyro.output import files
from bgat_pyro.text import visible

if TYPE_CHECKING:
    from bgat_pyro.fit import Fit
    from bgat_pyro.output.results import Results

# An unguided model has no held-out scores of its own, so it is fitted again this many times.
_UNGUIDED_FOLDS = 5


def fit(arguments: Namespace) -> None:
    """Read the user's files, fit, validate and write the results."""
    with _out(arguments, files.FILES):
        start = None if arguments.start is None else open_fit(arguments.start)
        taken = arguments.answers and files.checksum(arguments.answers)
        graph, typed = _labelled_graph(arguments, None if start is None else start.graph)

        from bgat_pyro.cli.choices import chosen_model, ranked_class
        from bgat_pyro.output.labels import write_results
        from bgat_pyro.output.results import collect
        from bgat_pyro.output.summary import summary

        model = chosen_model(arguments, graph, start)
        ranked = ranked_class(arguments.rank, model, graph)
        asked, progress = _asked(graph, start), sys.stderr.isatty()
        fitted = model.fit(graph, arguments.seed, start=start, progress=progress, asked=asked)
        results = collect(fitted, _title(arguments), arguments.suggest, ranked)
        results = validated(results, arguments.folds)
        write_results(results, arguments.out, typed, taken)
    say(summary(results))
    point_to(arguments.out)


def _out(arguments: Namespace, names: Collection[str]) -> AbstractContextManager[None]:
    outputs = {(arguments.out / name).resolve() for name in names}
    for path in (*arguments.graph, arguments.nodes, arguments.tokens):
        if path is not None and path.resolve() in outputs:
            raise ValueError(f"the results would replace the input {path}; choose another --out")
    return files.reserved(arguments.out, names, arguments.overwrite)


def _title(arguments: Namespace) -> str:
    return ", ".join(path.name for path in arguments.graph)


def _labelled_graph(arguments: Namespace, start: Graph | None) -> tuple[Graph, pd.DataFrame]:
    graph, typed = with_answers(read_input(arguments, start), arguments, start)
    say(graph.account + "\n")
    if not graph.num_classes:
        raise ValueError(
            "no node has a label; give a table with a few filled in, with --nodes and --label. "
            "To judge the edges alone, use bgat-pyro reconstruct"
        )
    return graph, typed


def _asked(graph: Graph, start: Fit | None) -> list[Any]:
    """Return the nodes that were answered, or labelled in the node table after `start` was seen."""
    asked = [node for node, (_, as_read) in graph.answers.items() if as_read is None]
    if start is None:
        return asked
    unlabelled = start.graph.ids[start.graph.labels < 0]
    return [*asked, *graph.ids[(graph.labels >= 0) & graph.ids.isin(unlabelled)]]


def validated(results: Results, folds: int | None) -> Results:
    """Add held-out scores: the stack's own, or those of full refits if `folds` asks for them."""
    from bgat_pyro.checks.validation import cross_validate, validate_stack

    fitted = results.fit
    if folds == 0:
        return replace(results, unscored="--folds 0 skips that")
    try:
        if folds is None and fitted.model.guidance is not None:
            return replace(results, validation=validate_stack(fitted))
        folds = folds or _UNGUIDED_FOLDS
        say(f"Fitted. Cross-validating with {folds} more fits; --folds 0 skips this.\n")
        checked = cross_validate(fitted.model, fitted.graph, folds, fitted.seed, asked=fitted.asked)
        return replace(results, validation=checked)
    except ValueError as error:
        return replace(results, unscored=str(error))


def point_to(
    folder: Path, what: str = "The predictions are", name: str = "predictions.csv"
) -> None:
    """Say where the results are."""
    say("\n" + visible(f"Open {folder / 'report.html'}. {what} in {folder / name}."))


def predict(arguments: Namespace) -> None:
    """Score a graph that has grown or changed with a saved fit."""
    from bgat_pyro.cli.choices import ranked_class

    with _out(arguments, files.PREDICTION_FILES):
        fitted = open_fit(arguments.fit)
        ranked = ranked_class(arguments.rank, fitted.model, fitted.graph)
        unlabelled = {} if "label" in fitted.graph.roles else {"label": False}
        graph = read_input(arguments, fitted.graph, **unlabelled)
        say(graph.account + "\n")
        with warnings.catch_warnings(action="default", category=UserWarning):
            frame = fitted.predict(graph)
        notes = frame.attrs["account"]
        tables = {"predictions": _with_history(frame, graph, fitted)}
        if ranked is not None:
            tables["ranking"] = _ranking(tables["predictions"], f"p_{ranked}")
        with files.writing(
            arguments.out, files.PREDICTION_FILES, tables, f"{graph.account}\n{notes}"
        ):
            say(notes)
    say("\n" + visible(f"The predictions are in {arguments.out / 'predictions.csv'}."))


def _with_history(frame: pd.DataFrame, graph: Graph, fitted: Fit) -> pd.DataFrame:
    """Mark the new nodes. Show the fit's answers, and its labels where the new files have none."""
    old = fitted.graph
    rows = old.ids.get_indexer(graph.ids)
    before = np.append(old.classes.to_numpy(object), [None])[np.append(old.labels, -1)[rows]]
    as_read = (graph.labels >= 0) & ~np.isin(rows, rows_of(old.ids, list(old.answers)))
    given = frame["given_label"].where(as_read, pd.Series(before, dtype=object))
    return frame.assign(given_label=given.fillna(frame["given_label"]), new=rows < 0)


def _ranking(predictions: pd.DataFrame, column: str) -> pd.DataFrame:
    unlabelled = predictions[predictions["given_label"].isna() & predictions[column].notna()]
    ranked = unlabelled.sort_values(column, ascending=False, kind="stable")
    found = ranked[column].astype(float).cumsum()
    return ranked.filter(["id", "name"]).assign(
        probability=ranked[column],
        expected_precision=found / np.arange(1, len(found) + 1),
        expected_recall=found / found.max(),
        new=ranked["new"],
    )


def reconstruct(arguments: Namespace) -> None:
    """Infer the true network from the user's files, and write what differs from it."""
    with _out(arguments, files.TIE_FILES):
        graph = read_input(arguments, label=False)
        say(graph.account + "\n")
        if not graph.num_edges:
            raise ValueError("the graph has no edges, so there is nothing to learn its ties from")

        from bgat_pyro import reconstruction
        from bgat_pyro.cli.choices import chosen_noise, chosen_prior
        from bgat_pyro.output import ties

        network = reconstruction.reconstruct(
            graph,
            chosen_prior(arguments.prior),
            arguments.inference,
            arguments.seed,
            measurement=chosen_noise(arguments, graph),
            progress=sys.stderr.isatty(),
        )
        say("Fitted. Drawing networks for the statistics.\n")
        results = ties.collect(network, _title(arguments), sys.stderr.isatty())
        ties.write_results(results, arguments.out)
    say(ties.summary(results))
    point_to(arguments.out, "The cleaned network is", "cleaned.gexf")
