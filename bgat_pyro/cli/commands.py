"""What each command of ``bgat-pyro`` does. Torch loads only once the input has been read."""

from __future__ import annotations

import sys
import textwrap
import time
import warnings
from argparse import Namespace
from contextlib import nullcontext
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING

from bgat_pyro.cli.printing import say
from bgat_pyro.graph import Graph
from bgat_pyro.inference.atomic import output_folder
from bgat_pyro.output.results import FILES, Results, collect, write
from bgat_pyro.output.verdict import verdict
from bgat_pyro.readers.account import account_text
from bgat_pyro.readers.datasets import NAMES, load_dataset
from bgat_pyro.readers.options import Options
from bgat_pyro.readers.reading import ReadWarning, read_graph

if TYPE_CHECKING:
    from bgat_pyro.bgat import BGAT
    from bgat_pyro.fit import Fit


def fit(arguments: Namespace) -> None:
    """Read the user's files, fit, cross-validate and write the results."""
    outputs = {(arguments.out / name).resolve() for name in FILES}
    for path in (arguments.graph, arguments.nodes, arguments.tokens):
        if path is not None and path.resolve() in outputs:
            raise ValueError(f"the results would replace the input {path}; choose another --out")
    with output_folder(arguments.out, FILES, arguments.overwrite) as staging:
        graph = _read(arguments)
        say(graph.account + "\n")
        if not graph.num_classes:
            raise ValueError(
                "no node has a label; give a table with a few filled in, with --nodes and --label"
            )
        fitted = _model(arguments).fit(graph, seed=arguments.seed, progress=sys.stderr.isatty())
        results = collect(fitted, arguments.graph.name)
        if arguments.folds:
            results = _cross_validated(results, fitted, arguments.folds)
        write(results, staging)
        fitted.save(staging / "fit.bgat")
    say("\n".join(textwrap.fill(line, 100, subsequent_indent="  ") for line in verdict(results)))
    if results.scores is not None:
        say("\n" + results.scores.rename_axis(None).to_string(float_format="{:.1%}".format))
    _point_to(arguments.out)


def _read(arguments: Namespace) -> Graph:
    name = str(arguments.graph).lower()
    if name in NAMES and not arguments.graph.is_file():
        if arguments.nodes or arguments.label or arguments.tokens or arguments.directed:
            raise ValueError(f"{name} is undirected, and brings its own features and labels")
        graph = load_dataset(name, arguments.data)
        graph.account = account_text(graph)
        return graph
    given = {field.name: getattr(arguments, field.name) for field in fields(Options)}
    with warnings.catch_warnings(action="ignore", category=ReadWarning):  # The account has them.
        return read_graph(
            arguments.graph,
            arguments.nodes,
            arguments.label,
            directed=arguments.directed or arguments.prior == "directed",
            tokens=arguments.tokens,
            **{name: value for name, value in given.items() if value is not None},
        )


def _model(arguments: Namespace) -> BGAT:
    from bgat_pyro.bgat import BGAT

    chosen = {name: getattr(arguments, name) for name in ("prior", "inference", "device")}
    model = BGAT.paper() if arguments.paper else BGAT()
    return replace(model, **{name: value for name, value in chosen.items() if value is not None})


def _cross_validated(results: Results, fitted: Fit, folds: int) -> Results:
    from bgat_pyro import cross_validate

    say(f"Fitted. Cross-validating in {folds} folds; --folds 0 skips this.\n")
    try:
        checked = cross_validate(fitted.model, fitted.graph, folds=folds, seed=fitted.seed)
    except ValueError as error:
        return replace(results, unscored=str(error))
    return replace(results, scores=checked.summary, held_out=checked.predictions)


def _point_to(folder: Path) -> None:
    say(f"\nOpen {folder / 'report.html'}. The predictions are in {folder / 'predictions.csv'}.")


def demo(arguments: Namespace) -> None:
    """Classify a benchmark graph from a few labels, beside a plain GAT on the same split."""
    out = arguments.out
    with output_folder(out, FILES, arguments.overwrite) if out else nullcontext() as staging:
        name = (arguments.dataset or "cora").lower()
        try:
            graph = load_dataset(name, arguments.data)
        except FileNotFoundError as error:
            if arguments.dataset:
                raise
            say(f"Cora is not available: {error}.\nUsing the karate club instead.\n")
            name, graph = "karate", load_dataset("karate")

        from bgat_pyro.benchmark.baselines import BASELINES
        from bgat_pyro.benchmark.splits import split
        from bgat_pyro.bgat import BGAT

        per_class = arguments.labels_per_class or (2 if name == "karate" else 5)
        visible, test = split(graph, per_class, arguments.seed)
        say(f"{name}: {visible}\nAccuracy on {len(test):,} other nodes:")
        started = time.perf_counter()
        fitted = BGAT().fit(visible, seed=arguments.seed, progress=sys.stderr.isatty())
        seconds = time.perf_counter() - started
        plain = BASELINES["GAT"](visible, arguments.seed)
        for method, probabilities in (("BGAT", fitted.probabilities), ("plain GAT", plain)):
            predicted = visible.classes[probabilities[test].argmax(axis=1)]
            say(f"  {method:<10} {(predicted == graph.classes[graph.labels[test]]).mean():.1%}")
        say(f"BGAT took {seconds:.0f} s. This is one split; --seed draws another.")
        if staging:
            write(collect(fitted, name), staging)
            fitted.save(staging / "fit.bgat")
    if out:
        _point_to(out)


def reproduce(arguments: Namespace) -> None:
    """Rerun the paper's tables, resuming from the output folder."""
    from bgat_pyro.benchmark.reproduce import reproduce as run

    say(
        run(
            arguments.out, arguments.data, arguments.splits, arguments.datasets, sys.stderr.isatty()
        )
    )
