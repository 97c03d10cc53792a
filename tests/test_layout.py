"""Imports run one way, and setup.cfg installs what the source holds and needs."""

import ast
import configparser
import re
import sys
from importlib.metadata import packages_distributions
from importlib.util import resolve_name
from pathlib import Path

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


def test_no_engine_knows_a_particular_prior():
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
    assert not {pair for pair in imports_of("inference.engines") if within(pair[1], *priors)}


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
