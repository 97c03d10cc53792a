"""``bgat-pyro demo`` and ``reproduce``, the commands that run benchmarks."""

import sys
import time
from argparse import Namespace
from contextlib import nullcontext

from bgat_pyro.benchmark.baselines import BASELINES
from bgat_pyro.benchmark.splits import split
from bgat_pyro.bgat import BGAT
from bgat_pyro.cli.commands import point_to, validated
from bgat_pyro.cli.printing import say
from bgat_pyro.graph import Graph
from bgat_pyro.output.files import FILES, reserved
from bgat_pyro.output.labels import write_results
from bgat_pyro.output.results import collect
from bgat_pyro.readers.datasets import load_dataset


def demo(arguments: Namespace) -> None:
    """Classify a benchmark graph from a few labels, beside a plain GAT on the same split."""
    with reserved(arguments.out, FILES, arguments.overwrite) if arguments.out else nullcontext():
        _demo(arguments)


def _demo(arguments: Namespace) -> None:
    name, graph = _dataset(arguments)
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
    if arguments.out:
        write_results(validated(collect(fitted, name), None), arguments.out)
        point_to(arguments.out)


def _dataset(arguments: Namespace) -> tuple[str, Graph]:
    name = (arguments.dataset or "cora").lower()
    try:
        return name, load_dataset(name, arguments.data)
    except FileNotFoundError as error:
        if arguments.dataset:
            raise
        say(f"Cora is not available: {error}.\nUsing the karate club instead.\n")
        return "karate", load_dataset("karate")


def reproduce(arguments: Namespace) -> None:
    """Rerun the paper's tables, resuming from the output folder."""
    from bgat_pyro.benchmark.reproduce import reproduce as run

    progress = sys.stderr.isatty()
    say(run(arguments.out, arguments.data, arguments.splits, arguments.datasets, progress))
