"""The arguments of ``bgat-pyro``. Nothing heavy is imported, so that ``--help`` is instant."""

import argparse
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from bgat_pyro import __version__

# The homes of these names import torch. A test holds the lists equal.
PRIORS = "mmsbm, degree-corrected, latent-space, node-copying, directed, observed, triadic-closure"
ENGINES = "svi, gibbs, nuts, langevin, map"
EXPERTS = (
    "prior, self-trained, propagation, neighbours, roles, process, columns, position, hops, trees"
)

_EXAMPLES = """examples:
  bgat-pyro demo
  bgat-pyro fit edges.csv --nodes nodes.xlsx --label topic --out results
  bgat-pyro fit network.graphml --label department --out results
  bgat-pyro predict results/fit.bgat new_edges.csv --nodes new_nodes.xlsx --out next
  bgat-pyro reconstruct edges.csv --missing-rate 0.2 --out ties
"""
_GRAPH = (
    "edges or a square matrix as CSV, TSV, spaced text, xlsx or Parquet; a GraphML, GEXF, GML, "
    "Pajek, node-link JSON, SIF, N-Triples, Matrix Market, LINQS .cites, .npz, .mat or Planetoid "
    "file; or the name of a public data set. Several files are several reports of one network"
)

# Each flag is written as its help shows it. A word in capitals is a value, which `_TYPES` reads;
# "..." takes several, and a flag in brackets has an opposite that starts with --no-.
_OUT = {
    "--out DIR": "a new or empty folder",
    "--overwrite": "replace earlier results in DIR",
    "--data DIR": "the folder of public data sets (default: $BGAT_PYRO_DATA, else a download)",
}
_FILES = _OUT | {
    "--nodes FILE": "a table with ids, labels and features",
    "--label COLUMN": "the column of classes, blank where unknown",
    "[--directed]": "keep the direction of edges (default: if the file declares one)",
}
_SEED = {"--seed N": "default: 0"}
_RANK = {"--rank CLASS": "list the unlabelled nodes by their chance of this class"}
_INFERENCE = _SEED | {
    "--inference NAME": f"one of {ENGINES} (default: a short run of svi)",
    "--missing-rate SHARE": "the share of true ties that your list lacks, if you know it",
    "--false-rate SHARE": "the share of your list that is not true, if you know it",
}
_MODEL = {
    "--class-shares CLASS=SHARE...": "each class's share of all nodes, such as fraud=0.05; one "
    "class may be left out, and one may have no label (default: inferred)",
    "--prior NAME...": f"one or more of {PRIORS}, which the labels weigh (default: the first two)",
    "--experts NAME...": f"some of {EXPERTS} (default: all but position and hops)",
    "--paper": "start from the published method's settings",
    "--device NAME": "a torch device (default: cpu)",
    "--start FIT": "an earlier fit.bgat or its folder: fit its model again on this graph, with its "
    "answers and ignored columns, and list the labels that changed",
}
_CHECKS = _RANK | {
    "--folds FOLDS": "cross-validate by fitting the model and a plain GAT this many more times; 0 "
    "skips validation (default: use the experts' own held-out scores; with --paper, 5)",
    "--suggest N": "the number of nodes to put in label_next.csv (default: 10)",
    "--answers FILE": "label_next.csv, or another list, with a column answer; CSV or xlsx",
    "--answers-encoding NAME": "default: utf-8",
}
_READING = {
    "weights, types, names and text (by default, the columns with the usual headers)": {
        "[--weight] COLUMN": "the edges' weights",
        "[--edge-type] COLUMN": "the edges' types",
        "[--node-type] COLUMN": "the kinds of node",
        "[--name] COLUMN": "the names to display",
        "--count-repeats": "an edge weighs as many as its rows",
        "--text-model MODEL": "read text by meaning, with a sentence-transformers model from the "
        "hub or a folder (without a value: all-MiniLM-L6-v2, for English)",
    },
    "several reports of one network": {
        "--layer COLUMN": "the question, screen or day of each row",
        "--reporter COLUMN": "who said so",
        "--reported COLUMN": "1 for a tie and 0 for none, if the rows are all that was asked",
    },
    "reading, where the files are ambiguous": {
        "--id COLUMN": "the node table's ids",
        "--source COLUMN": "where each edge starts",
        "--target COLUMN": "where each edge ends",
        "--ignore COLUMN...": "columns not to use",
        "--keep COLUMN...": "columns to use, though hidden, ignored earlier or like the label",
        "--unknown LABEL...": "labels that mean unknown",
        "--tokens FILE": "JSON that lists each id's features",
        "--separator CHAR": "one character, tab or space (default: detected)",
        "--decimal CHAR": ". or , (default: detected)",
        "--encoding NAME": "such as cp1252 or utf-16 (default: utf-8)",
        "[--edge-header]": "whether the edge table's first row names its columns",
        "[--node-header]": "whether the node table's first row names its columns",
        "--edge-sheet NAME": "the worksheet of edges",
        "--node-sheet NAME": "the worksheet of nodes",
    },
}
_DEMO = {
    "--dataset NAME": "default: cora, or karate without it",
    "--labels-per-class COUNT": "default: 5, or 2 for karate",
}
_REPRODUCE = {
    "--out DIR": "a rerun resumes from this folder",
    "--splits COUNT": "default: 20",
    "--datasets NAME...": "default: the paper's",
    "--data DIR": _OUT["--data DIR"],
}
_ONE_PRIOR = {"--prior NAME": f"one of {PRIORS} (default: the link model)"}
_DEFAULTS = {"--seed": 0, "--splits": 20, "--answers-encoding": "utf-8", "--device": "cpu"}

# Each command's summary, its arguments besides flags, and its flags by heading.
_COMMANDS = {
    "demo": (
        "classify a benchmark graph, beside a plain attention network",
        "",
        {"demo": _DEMO | _SEED | _OUT},
    ),
    "fit": (
        "label your own graph, and write tables and a report",
        "GRAPH",
        {"files": _FILES, "model": _MODEL | _INFERENCE, "checks and labelling": _CHECKS} | _READING,
    ),
    "predict": (
        "label the whole graph as it is now, old nodes included, without a refit",
        "FIT GRAPH",
        {"files": _FILES | _RANK} | _READING,
    ),
    "reconstruct": (
        "find the ties that are missing or false; no labels are needed",
        "GRAPH",
        {"files": _FILES, "model": _ONE_PRIOR | _INFERENCE} | _READING,
    ),
    "reproduce": ("rerun the paper's tables", "", {"tables": _REPRODUCE}),
}


def _whole(least: int, text: str) -> int:
    if not re.fullmatch("[0-9]{1,18}", text) or int(text) < least:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {least} up")
    return int(text)


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _share(text: str) -> float:
    found = re.fullmatch(r"\s*([0-9]*\.?[0-9]+(?:e-[0-9]+)?)(%?)", text)
    if found and (share := float(found[1]) / (100 if found[2] else 1)) < 1:
        return share
    raise argparse.ArgumentTypeError(f"{text!r} is not a share under 1, such as 0.05 or 5%")


def _class_share(text: str) -> tuple[str, float]:
    name, _, share = text.rpartition("=")
    with suppress(argparse.ArgumentTypeError):
        if name and _share(share):
            return name.strip(), _share(share)
    raise argparse.ArgumentTypeError(
        f"{text!r} is not a class with a share between 0 and 1, such as fraud=0.05 or fraud=5%"
    )


_TYPES: dict[str, Any] = {
    "FILE": _path,
    "DIR": _path,
    "FIT": lambda text: _path(text) / "fit.bgat" if _path(text).is_dir() else _path(text),
    "N": partial(_whole, 0),
    "COUNT": partial(_whole, 1),
    "FOLDS": lambda text: 0 if text == "0" else _whole(2, text),
    "SHARE": _share,
    "CLASS=SHARE": _class_share,
}


def _add_flag(group: Any, written: str, meaning: str, command: str) -> None:
    flag, _, value = written.removesuffix("...").partition(" ")
    opposite, flag = flag.startswith("["), flag.strip("[]")
    how: dict[str, Any] = {"metavar": value, "type": _TYPES.get(value)}
    if not value:
        how = {"action": argparse.BooleanOptionalAction if opposite else "store_true"}
    elif written.endswith("..."):
        how |= {"nargs": "+", "action": "extend"}
    elif value == "MODEL":
        how |= {"nargs": "?", "const": True}
    required = flag == "--out" and command != "demo"
    added = group.add_argument(
        flag, help=meaning, default=_DEFAULTS.get(flag), required=required, **how
    )
    if opposite and value:
        group.add_argument(
            f"--no-{flag[2:]}", dest=added.dest, action="store_const", const=False, help="read none"
        )


def build_parser() -> argparse.ArgumentParser:
    """Return the parser of the whole command line."""
    parser = argparse.ArgumentParser(
        prog="bgat-pyro",
        description="Label nodes and find true ties, in a network whose edges may be wrong.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"bgat-pyro {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, (summary, files, groups) in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary.capitalize() + ".")
        if "FIT" in files:
            command.add_argument(
                "fit", metavar="FIT", type=_TYPES["FIT"], help="a fit.bgat, or its folder"
            )
        if files:
            graph = command.add_argument(
                "graph", metavar="GRAPH", type=_path, nargs="+", help=_GRAPH
            )
            graph.required = name != "fit"  # There it may follow --prior's names: see `parse`.
            # Listing every flag would bury an error's message.
            command.usage = f"%(prog)s {files} --out DIR [--nodes FILE] [options]"
        for heading, flags in groups.items():
            group = command.add_argument_group(heading)
            for written, meaning in flags.items():
                _add_flag(group, written, meaning, name)
    return parser


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    """Parse a command line. In ``fit --prior mmsbm edges.csv``, the last name is the graph."""
    parser = build_parser()
    parsed = parser.parse_args(arguments)
    if parsed.command == "fit" and parsed.graph is None:
        if len(parsed.prior or ()) < 2 or parsed.prior[-1] in PRIORS.split(", "):
            parser.error("fit needs a GRAPH, before any flag that takes several values")
        parsed.graph = [_path(parsed.prior.pop())]
    if "directed" in (getattr(parsed, "prior", None) or ()):
        parsed.directed = True
    return parsed
