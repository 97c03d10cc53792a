"""What each of our low-level parts saves: the time without it, over the time with it."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numba
import numpy as np
import pandas as pd
import torch
from common import main, show
from speed import seconds

from bgat_pyro.benchmark.simulation import planted_graph
from bgat_pyro.models.kernels.patterns import Adjacency
from bgat_pyro.models.kernels.products import aggregate

ROOT = Path(__file__).resolve().parents[1]
NO_PREFETCH = "builder.call(function, [address, word(0), word(3), word(1)])", "pass"
SUM_OF_A_LARGE_GRAPH = "import low_level; print(low_level.our_sum(300_000, 1, 8))"


@numba.njit(fastmath=True)
def _plain_sum(
    starts: np.ndarray, columns: np.ndarray, weights: np.ndarray, values: np.ndarray
) -> np.ndarray:
    out = np.zeros_like(values)
    for row in range(len(starts) - 1):
        for head in range(values.shape[1]):
            total = out[row, head]
            for arc in range(starts[row], starts[row + 1]):
                heard, weight = values[np.uint32(columns[arc]), head], weights[arc, head]
                for k in range(len(total)):
                    total[k] += weight * heard[k]
    return out


def _operands(nodes: int, heads: int, width: int) -> tuple[Adjacency, torch.Tensor, torch.Tensor]:
    graph = Adjacency(planted_graph(nodes, features=1).edges, nodes)
    return graph, torch.rand(len(graph.columns), heads), torch.randn(nodes, heads, width)


def our_sum(nodes: int, heads: int, width: int) -> float:
    operands = _operands(nodes, heads, width)
    return seconds(lambda: aggregate(*operands), 9)


def vectors() -> None:
    """The weighted sum over arcs as a plain Numba loop, over ours with explicit vectors."""
    rows = {}
    for heads, width in ((8, 8), (1, 8), (1, 128)):
        graph, weights, values = _operands(10_000, heads, width)
        arrays = graph.starts, graph.columns, weights.numpy(), values.numpy()
        plain = seconds(lambda arrays=arrays: _plain_sum(*arrays), 9)
        rows[f"{heads} × {width}"] = plain / our_sum(10_000, heads, width)
    show(pd.Series(rows).to_frame("Ratio"), 2)


def prefetch() -> None:
    """The same sum on 300,000 nodes, from a copy of the source that asks for no memory ahead."""
    times = []
    for change in (NO_PREFETCH, ("", "")):
        with tempfile.TemporaryDirectory() as folder:
            for name, place in {
                "bgat_pyro": "",
                "models": "models",
                "inference": "inference",
            }.items():
                shutil.copytree(ROOT / name, Path(folder, "bgat_pyro", place))
            source = Path(folder, "bgat_pyro", "models", "kernels", "prefetch.py")
            source.write_text(source.read_text().replace(*change))
            settings = os.environ | {"PYTHONPATH": f"{folder}{os.pathsep}{ROOT / 'benchmarks'}"}
            command = [sys.executable, "-c", SUM_OF_A_LARGE_GRAPH]
            times.append(float(subprocess.check_output(command, env=settings, cwd=folder)))
    show(pd.DataFrame({"Ratio": [times[0] / times[1]]}), 2)


def warming() -> None:
    """A first `bgat-pyro demo` over a later one, with and without compiling on a second core."""
    rows = {}
    for name, start in (("with", ""), ("without", "k.compiling_ahead = contextlib.nullcontext; ")):
        script = f"import contextlib, bgat_pyro.cli as c, bgat_pyro.models.kernels as k; {start}"
        with tempfile.TemporaryDirectory() as folder:
            times: list[float] = []
            for out in ("first", "later"):
                command = [sys.executable, "-c", f"{script}c.main(['demo', '--out', '{out}'])"]
                settings, began = os.environ | {"NUMBA_CACHE_DIR": folder}, time.perf_counter()
                subprocess.run(command, env=settings, cwd=folder, capture_output=True, check=True)
                times.append(time.perf_counter() - began)
        rows[name] = *times, times[0] / times[1]
    show(pd.DataFrame(rows, ["First, s", "Later, s", "Ratio"]).T, 2)


if __name__ == "__main__":
    main(vectors, prefetch, warming)
