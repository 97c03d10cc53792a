"""The arguments of ``bgat-pyro``. Nothing heavy is imported, so that ``--help`` is instant."""

import argparse
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from bgat_pyro import __version__

# The homes of these names import torch. A test holds the lists equal.
PRIORS = "mmsbm, degree-corrected, latent-space, node-copying, directed, observed, triadic-closure"
ENGINES = "svi, gibbs, nuts, langevin, map"
EXPERTS = "prior, self-trained, propagation, neighbours, roles, position, hops, trees"

_EXAMPLES = """examples:
  bgat-pyro demo
  bgat-pyro fit edges.csv --nodes nodes.xlsx --label topic --out results
  bgat-pyro fit network.graphml --label department --out results
  bgat-pyro predict results/fit.bgat new_edges.csv --nodes new_nodes.xlsx --out next
"""
# Listing every flag of these commands would bury an error's message.
_USAGES = {"fit": "GRAPH --out DIR", "predict": "FIT GRAPH --out DIR"}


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


def _share(text: str) -> tuple[str, float]:
    if found := re.fullmatch(r"(.+)=\s*([0-9]*\.?[0-9]+(?:e-[0-9]+)?)(%?)", text):
        share = float(found[2]) / (100 if found[3] else 1)
        if 0 < share < 1:
            return found[1].strip(), share
    raise argparse.ArgumentTypeError(
        f"{text!r} is not a class with a share between 0 and 1, such as fraud=0.05 or fraud=5%"
    )


def _add_files(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--nodes", metavar="FILE", type=_path, help="a table with ids, labels and features")
    add("--label", metavar="COLUMN", help="the column of classes, blank where unknown")
    add("--directed", action="store_true", help="keep the direction of edges")
    add("--out", metavar="DIR", type=_path, required=True, help="a new or empty folder")
    add("--overwrite", action="store_true", help="replace earlier results in DIR")


def _add_fit(parser: argparse.ArgumentParser) -> None:
    graph = parser.add_argument(
        "graph",
        metavar="GRAPH",
        type=_path,
        help="edges or a square matrix as CSV, TSV, spaced text, xlsx or Parquet; a GraphML, GEXF, "
        "GML, Pajek, node-link JSON, SIF, N-Triples, Matrix Market, LINQS .cites, .npz, .mat or "
        "Planetoid file; or the name of a public data set",
    )
    graph.required = False  # It may follow --prior's names: see `parse`.
    _add_files(parser)
    _add_model(parser)
    _add_results(parser)
    _add_reading(parser)


def _add_model(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("model").add_argument
    add(
        "--class-shares",
        metavar="CLASS=SHARE",
        type=_share,
        nargs="+",
        action="extend",
        help="each class's share of all nodes, such as fraud=0.05; one class may be left out, "
        "and one may have no label (default: inferred)",
    )
    add(
        "--prior",
        metavar="NAME",
        nargs="+",
        help=f"one or more of {PRIORS}, which the labels weigh (default: the first two)",
    )
    add("--inference", metavar="NAME", help=f"one of {ENGINES} (default: svi)")
    add("--experts", metavar="NAME", nargs="+", help=f"some of {EXPERTS} (default: all)")
    add("--paper", action="store_true", help="start from the published method's settings")
    add("--device", default="cpu", help="a torch device (default: cpu)")
    add(
        "--start",
        metavar="FIT",
        type=_path,
        help="an earlier fit.bgat or its folder: fit its model again on this graph, and list the "
        "labels that changed",
    )


def _add_results(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("checking, ranking and labelling").add_argument
    add(
        "--folds",
        metavar="N",
        type=_folds,
        help="cross-validate in N folds, each of which fits the model and a plain GAT again; 0 "
        "skips validation (default: use the experts' own held-out scores, with no further fit; "
        "with --paper, 5 folds)",
    )
    add("--rank", metavar="CLASS", help="list the unlabelled nodes by their chance of this class")
    add(
        "--suggest",
        metavar="N",
        type=_whole(0),
        help="the number of nodes to put in label_next.csv (default: 10)",
    )
    add(
        "--answers",
        metavar="FILE",
        type=_path,
        help="label_next.csv with its answer column filled in, as CSV or xlsx",
    )
    add("--answers-encoding", metavar="NAME", default="utf-8", help="default: utf-8")


def _add_predict(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("fit", metavar="FIT", type=_path, help="a fit.bgat, or its folder")
    parser.add_argument(
        "graph",
        metavar="GRAPH",
        type=_path,
        help="the whole graph as it is now, old nodes included, in any format that fit reads",
    )
    _add_files(parser)
    _add_reading(parser)


def _add_demo(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--dataset", metavar="NAME", help="default: cora, or karate without it")
    add("--labels-per-class", metavar="N", type=_whole(1), help="default: 5, or 2 for karate")
    add("--out", metavar="DIR", type=_path, help="also write tables and a report")
    add("--overwrite", action="store_true", help="replace earlier results in DIR")


def _add_reproduce(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", metavar="DIR", type=_path, required=True, help="a rerun resumes from this folder")
    add("--splits", metavar="N", type=_whole(1), default=20, help="default: 20")
    add("--datasets", metavar="NAME", nargs="+", help="default: the paper's")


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
    for name, add_flags, summary in (
        ("demo", _add_demo, "classify a benchmark graph, beside a plain attention network"),
        ("fit", _add_fit, "label your own graph, and write tables and a report"),
        ("predict", _add_predict, "label a graph that has grown or changed, without a refit"),
        ("reproduce", _add_reproduce, "rerun the paper's tables"),
    ):
        command = commands.add_parser(name, help=summary, description=summary.capitalize() + ".")
        add_flags(command)
        if name in _USAGES:
            command.usage = f"%(prog)s {_USAGES[name]} [--nodes FILE] [options]"
        if name in ("demo", "fit"):
            command.add_argument(
                "--seed", metavar="N", type=_whole(0), default=0, help="default: 0"
            )
        command.add_argument(
            "--data",
            metavar="DIR",
            type=_path,
            help="the folder of public data sets (default: $BGAT_PYRO_DATA, else a download)",
        )
    return parser


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    """Parse a command line. In ``fit --prior mmsbm edges.csv``, the last name is the graph."""
    parser = build_parser()
    parsed = parser.parse_args(arguments)
    if parsed.command == "fit" and parsed.graph is None:
        if len(parsed.prior or ()) < 2 or parsed.prior[-1] in PRIORS.split(", "):
            parser.error("fit needs a GRAPH, before any flag that takes several values")
        parsed.graph = _path(parsed.prior.pop())
    return parsed
