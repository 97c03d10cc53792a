"""What the command line costs beyond its fit: validation, compiling, reading and writing.

Every figure is a ratio within one run. The peaks of memory come from Linux's /proc.
"""

import io
import os
import pkgutil
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager, redirect_stdout
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import common
import numpy as np
import pandas as pd
from common import show

from bgat_pyro import cli
from bgat_pyro.benchmark.simulation import planted_graph

# The command, which then prints the CPU time of its own process, without any helper's.
_COMMAND = "import time, bgat_pyro.cli as c; assert not c.main(); print(time.process_time())"
_STAGES = {
    "read": "bgat_pyro.cli.commands._labelled_graph",
    "fit": "bgat_pyro.bgat.fit_model",
    "ask": "bgat_pyro.output.results.collect",
    "validate": "bgat_pyro.cli.commands.validated",
    "write": "bgat_pyro.output.labels.write_results",
}


@contextmanager
def _command(nodes: int, classes: int, per_class: int) -> Iterator[list[str]]:
    """Yield the arguments that fit a simulated graph, from CSV files."""
    graph = planted_graph(nodes, classes=classes, features=32)
    table = pd.DataFrame(graph.features.astype(float).round(4)).add_prefix("x")
    labels = pd.Series([f"c{label}" for label in graph.labels])
    table["class"] = labels.where(labels.groupby(labels).cumcount() < per_class)
    with TemporaryDirectory() as folder:
        edges, rows, out = (str(Path(folder, name)) for name in ("edges.csv", "nodes.csv", "out"))
        pd.DataFrame(graph.edges, columns=["source", "target"]).to_csv(edges, index=False)
        table.to_csv(rows, index_label="id")
        yield ["fit", edges, "--nodes", rows, "--out", out, "--overwrite"]


def _cpu_seconds(arguments: list[str]) -> float:
    began = time.process_time()
    with redirect_stdout(io.StringIO()):
        if cli.main(arguments):
            raise RuntimeError(f"bgat-pyro {' '.join(arguments)} failed")
    return time.process_time() - began


def _warm_up() -> None:
    with _command(2000, 4, 10) as arguments:
        _cpu_seconds(arguments)


def validation() -> None:
    """CPU seconds of fit with its default validation, and with --folds 0, imports aside."""
    _warm_up()
    rows = {}
    for nodes, classes, per_class in (3000, 7, 5), (3000, 7, 200), (3750, 200, 5):
        with _command(nodes, classes, per_class) as arguments:
            checked, bare = _cpu_seconds(arguments), _cpu_seconds([*arguments, "--folds", "0"])
        name = f"{nodes:,} nodes, {classes} classes, {classes * per_class:,} labels"
        rows[name] = {"with": checked, "without": bare, "ratio": checked / bare}
    show(pd.DataFrame(rows).T, 2)


def _new_process(arguments: list[str], cache: str) -> dict[str, float]:
    before, settings = os.times(), os.environ | {"NUMBA_CACHE_DIR": cache}
    command = [sys.executable, "-P", "-c", _COMMAND, *arguments]
    printed = subprocess.run(command, env=settings, check=True, capture_output=True).stdout
    spent = os.times_result(np.subtract(os.times(), before))
    return {
        "elapsed s": spent.elapsed,
        "CPU s, the command": float(printed.split()[-1]),
        "CPU s, with its helper": spent.children_user + spent.children_system,
    }


def first_run() -> None:
    """A command with no compiled kernel in the cache, and the same command again."""
    with _command(3000, 7, 5) as fit:
        for arguments in fit, ["demo"]:
            with TemporaryDirectory() as cache:
                runs = {name: _new_process(arguments, cache) for name in ("first", "later")}
            table = pd.DataFrame(runs).rename(lambda row, name=arguments[0]: f"{name}: {row}")
            show(table.assign(ratio=table["first"] / table["later"]), 2)


def _peak() -> float:
    """Return the most GiB that this process has held since the last call."""
    kilobytes = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    Path("/proc/self/clear_refs").write_text("5")
    return int(kilobytes) / 2**20


def _by_stage(arguments: list[str]) -> pd.DataFrame:
    rows = {}

    def watched(stage: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*given: Any) -> Any:
            _peak()
            began = time.process_time()
            result = function(*given)
            rows[stage] = {"CPU s": time.process_time() - began, "peak GiB": _peak()}
            return result

        return call

    _warm_up()
    with ExitStack() as stack:
        for stage, name in _STAGES.items():
            stack.enter_context(patch(name, watched(stage, pkgutil.resolve_name(name))))
        _cpu_seconds(arguments)
    return pd.DataFrame(rows).T


def files() -> None:
    """Each stage of fit on 50,000 nodes, 250,000 edges and 32 columns, in a process of its own."""
    spawn = get_context("spawn")
    with _command(50_000, 7, 20) as arguments, ProcessPoolExecutor(1, spawn) as pool:
        table = pool.submit(_by_stage, arguments).result()
    for stages in ["read", "write"], ["read", "ask", "write"]:
        rows = table.loc[stages]
        table.loc[" + ".join(stages)] = rows["CPU s"].sum(), rows["peak GiB"].max()
    show(table.join((table / table.loc["fit"]).add_suffix(", over the fit's")), 2)


PARTS = validation, first_run, files


def main() -> None:
    """Run every part, whatever the command line says."""
    for part in PARTS:
        print(f"## {part.__name__}: {part.__doc__}\n", flush=True)
        part()


if __name__ == "__main__":
    common.main(*PARTS)
