"""The ``bgat-pyro`` command: its arguments, and its errors. `commands` does the work."""

import argparse
import re
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

from bgat_pyro import __version__
from bgat_pyro.cli.printing import say

_EXAMPLES = """examples:
  bgat-pyro demo
  bgat-pyro fit edges.csv --nodes nodes.xlsx --label topic --out results
  bgat-pyro fit network.graphml --label department --out results
"""


def _whole(least: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not re.fullmatch("[0-9]{1,18}", text) or int(text) < least:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {least} up")
        return int(text)

    return parse


def _folds(text: str) -> int:
    return 0 if text == "0" else _whole(2)(text)


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _add_fit(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "graph",
        metavar="GRAPH",
        type=_path,
        help="edges or a square matrix as CSV, TSV, spaced text, xlsx or Parquet; a GraphML, GEXF, "
        "GML, Pajek, node-link JSON, SIF, N-Triples, Matrix Market, LINQS .cites, .npz, .mat or "
        "Planetoid file; or the name of a public data set",
    )
    add("--nodes", metavar="FILE", type=_path, help="a table with ids, labels and features")
    add("--label", metavar="COLUMN", help="the column of classes, blank where unknown")
    add("--out", metavar="DIR", type=_path, required=True, help="a new or empty folder")
    add("--overwrite", action="store_true", help="replace earlier results in DIR")

    add = parser.add_argument_group("model").add_argument
    add(
        "--prior",
        metavar="NAME",
        help="mmsbm, degree-corrected, latent-space, node-copying, directed or observed",
    )
    add("--inference", metavar="NAME", help="svi, nuts, langevin or map")
    add("--paper", action="store_true", help="start from the published method's settings")
    add("--directed", action="store_true", help="keep the direction of edges")
    add("--device", default="cpu", help="a torch device (default: cpu)")
    add(
        "--folds",
        metavar="N",
        type=_folds,
        default=5,
        help="cross-validation folds, each one more fit; 0 skips it (default: 5)",
    )
    _add_reading(parser)


def _add_reading(parser: argparse.ArgumentParser) -> None:
    """Add a flag for each field of the readers' `Options`, and for the tokens."""
    add = parser.add_argument_group("weights, types, names and text").add_argument
    for flag, meaning in {
        "weight": "edge weights",
        "edge-type": "edge types",
        "node-type": "kinds of node",
        "name": "display names",
    }.items():
        add(f"--{flag}", metavar="COLUMN", help=f"the {meaning} (default: by the usual headers)")
        dest = flag.replace("-", "_")
        add(f"--no-{flag}", dest=dest, action="store_const", const=False, help=f"read no {meaning}")
    add("--count-repeats", action="store_true", help="an edge weighs as many as its rows")
    add(
        "--text-model",
        metavar="MODEL",
        nargs="?",
        const=True,
        help="read text by meaning, with a sentence-transformers model from the hub or a folder "
        "(without a value: all-MiniLM-L6-v2, for English)",
    )

    add = parser.add_argument_group("reading, where the files are ambiguous").add_argument
    add("--id", metavar="COLUMN", help="the node table's ids")
    add("--source", metavar="COLUMN", help="where each edge starts")
    add("--target", metavar="COLUMN", help="where each edge ends")
    add("--ignore", metavar="COLUMN", nargs="+", action="extend", help="columns not to use")
    add("--unknown", metavar="LABEL", nargs="+", action="extend", help="labels that mean unknown")
    add("--tokens", metavar="FILE", type=_path, help="JSON that lists each id's features")
    add("--separator", metavar="CHAR", help="one character, tab or space (default: detected)")
    add("--decimal", metavar="CHAR", help=". or , (default: detected)")
    add("--encoding", metavar="NAME", help="such as cp1252 or utf-16 (default: utf-8)")
    for role in ("edge", "node"):
        add(
            f"--{role}-header",
            action=argparse.BooleanOptionalAction,
            help=f"whether the {role} table's first row names its columns",
        )
        add(f"--{role}-sheet", metavar="NAME", help=f"the worksheet of {role}s")


def build_parser() -> argparse.ArgumentParser:
    """Return the parser of the whole command line."""
    parser = argparse.ArgumentParser(
        prog="bgat-pyro",
        description="Label a graph from a few labels and edges that may be wrong.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"bgat-pyro {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    demo, fit, reproduce = (
        commands.add_parser(name, help=summary, description=summary.capitalize() + ".")
        for name, summary in {
            "demo": "classify a benchmark graph, beside a plain attention network",
            "fit": "label your own graph, and write tables and a report",
            "reproduce": "rerun the paper's tables",
        }.items()
    )
    _add_fit(fit)
    demo.add_argument("--dataset", metavar="NAME", help="default: cora, or karate without it")
    demo.add_argument(
        "--labels-per-class", metavar="N", type=_whole(1), help="default: 5, or 2 for karate"
    )
    demo.add_argument("--out", metavar="DIR", type=_path, help="also write tables and a report")
    demo.add_argument("--overwrite", action="store_true", help="replace earlier results in DIR")
    reproduce.add_argument(
        "--out", metavar="DIR", type=_path, required=True, help="a rerun resumes from this folder"
    )
    reproduce.add_argument("--splits", metavar="N", type=_whole(1), default=20, help="default: 20")
    reproduce.add_argument("--datasets", metavar="NAME", nargs="+", help="default: the paper's")
    for command in (demo, fit):
        command.add_argument("--seed", metavar="N", type=_whole(0), default=0, help="default: 0")
    for command in (demo, fit, reproduce):
        command.add_argument(
            "--data",
            metavar="DIR",
            type=_path,
            help="the folder of public data sets (default: $BGAT_PYRO_DATA, else a download)",
        )
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    parsed = build_parser().parse_args(arguments)
    try:
        from bgat_pyro.cli import commands

        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}", error=True)
            getattr(commands, parsed.command)(parsed)
    except KeyboardInterrupt:
        say("bgat-pyro: interrupted; earlier results are unchanged", error=True)
        return 130
    except (ValueError, OSError, MemoryError) as error:
        cause = str(error) or "out of memory"
        if isinstance(error, OSError) and error.strerror:
            cause = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
        say(f"bgat-pyro: error: {cause}", error=True)
        return 1
    return 0
