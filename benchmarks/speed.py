"""The tables of docs/benchmarks-speed.md. Run it on an otherwise idle machine."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numba
import numpy as np
import pandas as pd
import torch
from common import main, over, show
from peers import UsualGAT
from suite import load, with_budget
from torch_geometric.nn import GATConv

import bgat_pyro as bp
from bgat_pyro.benchmark.simulation import planted_graph
from bgat_pyro.models.kernels.arc_softmax import attend
from bgat_pyro.models.kernels.patterns import Adjacency
from bgat_pyro.models.kernels.products import aggregate
from bgat_pyro.models.kernels.threads import thread_count
from bgat_pyro.models.networks.attention import AttentionLayer

FITS = (
    *((name, "20") for name in ("cora", "citeseer", "amazon_photo", "tolokers", "amherst_gender")),
    *((name, "50%") for name in ("cora", "amherst_gender", "minesweeper")),
)
SIZES = {
    "hub": (10_000, 100_000),
    "chain": (10_000, 100_000),
    "dense": (100_000, 1_000_000),
    "200 classes": (2_000, 20_000),
    "4 classes": (2_000, 20_000),
    "5 classes": (2_000, 20_000),
}
RELEASE = "534a936"


def seconds(work: Callable[[], object], repeats: int) -> float:
    """Return the median time of `work`, after one run to warm up."""
    times = []
    for _ in range(repeats + 1):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return float(np.median(times[1:]))


def problem(name: str, budget: str = "20") -> bp.Graph:
    return with_budget(load(name), budget, 100)[0]


def fit() -> None:
    """A warm default fit against PyG's 200 epochs, scaled from the median of 5."""
    rows = {}
    for name, budget in FITS:
        graph = problem(name, budget)
        ours = seconds(partial(bp.BGAT().fit, graph), 3 if budget == "20" else 1)
        dense, sparse = (200 * seconds(UsualGAT(graph, kind).epoch, 5) for kind in (False, True))
        rows[name, budget] = ours, dense, ours / dense, ours / sparse
    columns = ["BGAT(), s", "PyG, s", "Ratio", "Ratio to PyG on sparse features"]
    show(pd.DataFrame(rows, columns).T, 3)


def _layer_times(graph: bp.Graph, width: int, repeats: int) -> tuple[float, float]:
    x = torch.randn(graph.num_nodes, width, requires_grad=width == 64)
    gradient = torch.randn(graph.num_nodes, 64)

    def timed(layer: torch.nn.Module, edges: object) -> float:
        return seconds(lambda: layer(x, edges).backward(gradient), repeats)

    ours = timed(AttentionLayer(width, 8, 8, 0.0), Adjacency(graph.edges, graph.num_nodes))
    return ours, timed(GATConv(width, 8, heads=8), graph.to_pyg().edge_index)


def layers() -> None:
    """One layer of 8 heads of 8 forward and backward on dense input."""
    cora, large = problem("cora"), planted_graph(200_000, features=1)
    rows = {
        "The layer on Cora, 64 inputs": _layer_times(cora, 64, 50),
        "The layer on Cora, 1,433 inputs": _layer_times(cora, 1433, 30),
        "The layer on a million edges, 64 inputs": _layer_times(large, 64, 5),
    }
    table = 1000 * pd.DataFrame.from_dict(rows, "index", columns=["Ours, ms", "PyG, ms"])
    show(table.assign(**{"Times faster": table["PyG, ms"] / table["Ours, ms"]}))


@numba.njit(parallel=True)
def _triad(a: np.ndarray, b: np.ndarray, c: np.ndarray) -> None:
    for at in numba.prange(len(a)):
        a[at] = b[at] + np.float32(3) * c[at]


def bandwidth() -> None:
    """GB/s of the attention-weighted sum on a million nodes, against a streaming triad."""
    a, b, c = np.ones((3, 10**8), np.float32)
    stream = 3 * a.nbytes / seconds(partial(_triad, a, b, c), 5) / 1e9
    graph = Adjacency(planted_graph(10**6, features=1).edges, 10**6)
    values, weights = torch.randn(10**6, 8, 8), attend(graph, *torch.randn(2, 10**6, 8))
    # Each arc reads its column, 8 weights and a row of 64 values, and each node writes a row.
    moved = len(graph.columns) * 4 * (1 + 8 + 64) + 4 * values.numel()
    kernel = moved / seconds(partial(aggregate, graph, weights, values), 5) / 1e9
    show(pd.DataFrame({"Kernel": [kernel], "Triad": stream, "Share": kernel / stream}), 2)


def footprint(shape: str, size: int, code: str, threads: int = 1) -> dict[str, float]:
    """Fit in a process of its own, with today's `code` or a commit's."""
    root, libraries = Path(__file__).resolve().parents[1], ("OMP", "NUMBA", "OPENBLAS")
    with tempfile.TemporaryDirectory() as folder:
        if code != "today":
            archive = subprocess.check_output(["git", "archive", code], cwd=root)
            subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        settings = os.environ | {f"{name}_NUM_THREADS": str(threads) for name in libraries}
        settings["PYTHONPATH"] = str(root) if code == "today" else folder
        command = [sys.executable, root / "benchmarks" / "footprints.py", shape, str(size)]
        return json.loads(subprocess.check_output(command, env=settings, cwd=folder))


def shapes() -> None:
    """CPU seconds and memory of awkward shapes, each at two sizes a factor of 10 apart."""
    runs = pd.concat(
        over(footprint, shape=[shape], size=sizes, code=["today"]) for shape, sizes in SIZES.items()
    )
    show(runs.drop(columns="code").set_index(["shape", "size"]), 2)


def tenfold() -> None:
    """A thousand to a million nodes, beside release 0.2.0."""
    sizes = [10**power for power in range(3, 7)]
    runs = over(footprint, shape=["plain"], size=sizes, code=["today", RELEASE])
    show(runs.drop(columns="shape").set_index(["size", "code"]), 2)


def cores() -> None:
    """100,000 nodes on one thread and on two."""
    runs = over(footprint, shape=["plain"], size=[100_000], code=["today"], threads=[1, 2])
    show(runs.set_index("threads")[["elapsed"]])


if __name__ == "__main__":
    print(f"Threads: torch {torch.get_num_threads()}, kernels {thread_count()}\n")
    main(fit, layers, bandwidth, shapes, tenfold, cores)
