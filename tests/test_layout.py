"""Imports run one way, and setup.cfg installs what the source holds and needs."""

import ast
import configparser
import os
import re
import sys
from importlib.metadata import packages_distributions
from importlib.util import resolve_name
from pathlib import Path

import networkx as nx

ROOT = Path(__file__).parents[1]


def parse_source():
    """Yield each module's installed name without ``bgat_pyro.``, and its syntax tree."""
    for folder in ("bgat_pyro", "inference", "models"):
        for path in sorted((ROOT / folder).rglob("*.py")):
            name = ".".join(path.relative_to(ROOT).with_suffix("").parts)
            yield name.removeprefix("bgat_pyro."), ast.parse(path.read_text("utf-8"))


def imported_by(module, tree):
    """Yield the full name of all that a module imports, in functions and for typing too."""
    package = f"bgat_pyro.{module}".rpartition(".")[0]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{source}.{alias.name}" for alias in node.names)


TREES = dict(parse_source())
IMPORTS = {(module, name) for module, tree in TREES.items() for name in imported_by(module, tree)}
OWN = {(m, name.partition(".")[2]) for m, name in IMPORTS if name.split(".")[0] == "bgat_pyro"}
OWN -= {(module, "__version__") for module in TREES}
SETUP = configparser.ConfigParser()
SETUP.read(ROOT / "setup.cfg")


def within(name, *places):
    return any(f"{name}.".startswith(f"{place}.") for place in places)


def imports_of(*places):
    found = {(module, name) for module, name in OWN if within(module, *places)}
    assert found, f"nothing in {places} imports anything"
    return found


def graph_and_its_helpers():
    """The lowest layer: `graph`, and the modules beside it from which it is built."""
    base = {"graph"}
    while more := {name.split(".")[0] for _, name in imports_of(*base)} & TREES.keys() - base:
        base |= more
    return base


def test_each_layer_imports_only_those_below_it():
    base = graph_and_its_helpers()
    for layer, below in [(base, []), (["models"], base), (["inference"], ["models", *base])]:
        assert not {pair for pair in imports_of(*layer) if not within(pair[1], *layer, *below)}


def test_the_product_does_not_import_the_benchmark():
    importers = {module for module, name in OWN if within(name, "benchmark")}
    assert not {module for module in importers if not within(module, "benchmark")}


def test_no_import_circles_between_modules_or_folders():
    def home(name):
        return next(
            n for n in (name, name.rpartition(".")[0]) if {n, f"{n}.__init__"} & TREES.keys()
        )

    siblings = nx.DiGraph()
    for module, name in OWN:
        ends = module.split("."), home(name).split(".")
        shared = len(os.path.commonprefix(ends))
        if all(len(end) > shared for end in ends):
            siblings.add_edge(*(".".join(end[: shared + 1]) for end in ends))
    assert siblings.has_edge("inference", "models") and siblings.has_edge("bgat", "fit")
    assert [group for group in nx.strongly_connected_components(siblings) if len(group) > 1] == []


def test_only_gibbs_knows_a_particular_prior():
    """That no prior knows an engine follows from the layers."""
    priors = {
        module
        for module, tree in TREES.items()
        for node in ast.walk(tree)
        if within(module, "models.priors")
        and isinstance(node, ast.ClassDef)
        and {"model", "edge_probabilities"} & {getattr(member, "name", "") for member in node.body}
    }
    assert {"models.priors.mmsbm", "models.priors.latent_space"} <= priors
    knowing = {module for module, name in imports_of("inference.engines") if within(name, *priors)}
    assert knowing == {"inference.engines.gibbs.sweepers"}


def test_commands_do_not_import_the_parser():
    assert not {pair for pair in imports_of("cli.commands") if within(pair[1], "cli.parser")}


def test_only_the_kernel_decorator_calls_numbas():
    """Another call could bring back Numba's threads, or a cache that must be writable."""
    users = {module for module, name in IMPORTS if name in ("numba", "numba.njit", "numba.jit")}
    assert users == {"models.kernels.compiling"}


def test_setup_lists_every_package():
    folders = {f"bgat_pyro.{module}".rpartition(".")[0] for module in TREES}
    assert set(SETUP["options"]["packages"].split()) == folders


def test_setup_declares_every_library_that_is_imported():
    def plain(requirement):
        return re.split("[<>=]", requirement)[0].lower().replace("_", "-")

    lists = [SETUP["options"]["install_requires"], *SETUP["options.extras_require"].values()]
    declared, providers = set(map(plain, " ".join(lists).split())), packages_distributions()
    libraries = {name.split(".")[0] for _, name in IMPORTS} - sys.stdlib_module_names
    for library in libraries - {"bgat_pyro"}:
        assert declared & set(map(plain, providers.get(library, [library]))), library
