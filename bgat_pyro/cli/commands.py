"""``bgat-pyro fit`` and ``predict``. A fit loads torch only once its input has been read."""

from __future__ import annotations

import sys
import warnings
from argparse import Namespace
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bgat_pyro.cli.answers import keep_unused_answers, with_answers
from bgat_pyro.cli.inputs import open_fit, read_as_before, read_input, spelt_like
from bgat_pyro.cli.printing import say
from bgat_pyro.graph import Graph
from bgat_pyro.output.files import FILES, PREDICTION_FILES, write_predictions, write_results
from bgat_pyro.storage.atomic import check_output, output_folder

if TYPE_CHECKING:
    from bgat_pyro.fit import Fit
    from bgat_pyro.output.results import Results

# An unguided model has no held-out scores of its own, so it is fitted again this many times.
_UNGUIDED_FOLDS = 5


def fit(arguments: Namespace) -> None:
    """Read the user's files, fit, validate and write the results."""
    _check_out(arguments, FILES)
    start = None if arguments.start is None else open_fit(arguments.start)
    graph, answers = _labelled_graph(arguments, start)
    if start is not None:
        start = replace(start, graph=spelt_like(start.graph, graph))

    from bgat_pyro.cli.choices import chosen_model, ranked_class
    from bgat_pyro.output.results import collect
    from bgat_pyro.output.summary import summary

    model = chosen_model(arguments, graph, start)
    ranked = ranked_class(arguments.rank, model, graph)
    fitted = model.fit(graph, arguments.seed, start=start, progress=sys.stderr.isatty())
    results = collect(fitted, arguments.graph.name, arguments.suggest, ranked, answers)
    results = validated(results, arguments.folds)
    with output_folder(arguments.out, FILES) as staging:
        write_results(results, staging)
    say(summary(results))
    point_to(arguments.out)


def _check_out(arguments: Namespace, names: Collection[str]) -> None:
    outputs = {(arguments.out / name).resolve() for name in names}
    inputs = [arguments.graph, arguments.nodes, arguments.tokens]
    # The new label_next.csv repeats the answers, so that one file may be replaced.
    if (answers := getattr(arguments, "answers", None)) and answers.name != "label_next.csv":
        inputs.append(answers)
    for path in inputs:
        if path is not None and path.resolve() in outputs:
            raise ValueError(f"the results would replace the input {path}; choose another --out")
    check_output(arguments.out, names, arguments.overwrite)


def _labelled_graph(arguments: Namespace, start: Fit | None) -> tuple[Graph, dict[Any, Any]]:
    defaults = {} if start is None else read_as_before(start.graph, arguments)
    if "directed" in (arguments.prior or ()):
        defaults["directed"] = True
    graph, answers = read_input(arguments, **defaults), dict[Any, Any]()
    if arguments.answers is not None:
        graph, answers = with_answers(graph, arguments.answers, arguments.answers_encoding)
    earlier = (arguments.out / "label_next.csv").resolve()
    if arguments.answers is None or arguments.answers.resolve() != earlier:
        keep_unused_answers(graph, arguments.out / earlier.name)
    say(graph.account + "\n")
    if not graph.num_classes:
        raise ValueError(
            "no node has a label; give a table with a few filled in, with --nodes and --label"
        )
    return graph, answers


def validated(results: Results, folds: int | None) -> Results:
    """Add held-out scores: the pool's own, or those of full refits if `folds` asks for them."""
    from bgat_pyro.checks.validation import cross_validate, validate_stack

    fitted = results.fit
    if folds == 0:
        return replace(results, unscored="--folds 0 skips that")
    try:
        if folds is None and fitted.model.guidance is not None:
            return replace(results, validation=validate_stack(fitted))
        folds = folds or _UNGUIDED_FOLDS
        say(f"Fitted. Cross-validating with {folds} more fits; --folds 0 skips this.\n")
        checked = cross_validate(fitted.model, fitted.graph, folds, fitted.seed)
        return replace(results, validation=checked)
    except ValueError as error:
        return replace(results, unscored=str(error))


def point_to(folder: Path) -> None:
    """Say where the results are."""
    say(f"\nOpen {folder / 'report.html'}. The predictions are in {folder / 'predictions.csv'}.")


def predict(arguments: Namespace) -> None:
    """Score a graph that has grown or changed with a saved fit."""
    _check_out(arguments, PREDICTION_FILES)
    fitted = open_fit(arguments.fit)
    defaults = {"label": False} | read_as_before(fitted.graph, arguments)
    graph = spelt_like(read_input(arguments, **defaults), fitted.graph)
    say(graph.account + "\n")
    if not graph.ids.isin(fitted.graph.ids).any():
        say("Warning: no node of the fit is in this graph; give the old nodes too.", error=True)
    with warnings.catch_warnings(action="default", category=UserWarning):
        frame = fitted.predict(graph)
    notes = frame.attrs["account"]
    with output_folder(arguments.out, PREDICTION_FILES) as staging:
        write_predictions(_with_history(frame, graph, fitted), f"{graph.account}\n{notes}", staging)
    say(f"{notes}\n\nThe predictions are in {arguments.out / 'predictions.csv'}.")


def _with_history(frame: pd.DataFrame, graph: Graph, fitted: Fit) -> pd.DataFrame:
    """Mark the new nodes, and show the fit's labels where the new files have none."""
    old = fitted.graph
    rows = old.ids.get_indexer(graph.ids)
    before = np.append(old.classes.to_numpy(object), [None])[np.append(old.labels, -1)[rows]]
    given = frame["given_label"].where(graph.labels >= 0, pd.Series(before, dtype=object))
    return frame.assign(given_label=given, new=rows < 0)
