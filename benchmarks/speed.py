"""The tables of docs/benchmarks-speed.md. Run it on an otherwise idle machine."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial

import numba
import numpy as np
import pandas as pd
import torch
from common import main, show
from footprints import apart, peer_footprint, staged_fit
from peers import UsualGAT
from torch_geometric.nn import GATConv

import bgat_pyro as bp
from bgat_pyro.benchmark.simulation import planted_graph
from bgat_pyro.benchmark.splits import split
from bgat_pyro.inference.classifier.learner import Learner
from bgat_pyro.inference.classifier.predictor import Predictor
from bgat_pyro.inference.isolation import isolated
from bgat_pyro.models.experts.features import row_normalised
from bgat_pyro.models.kernels.arc_softmax import attend
from bgat_pyro.models.kernels.patterns import Adjacency
from bgat_pyro.models.kernels.products import aggregate
from bgat_pyro.models.networks.attention import AttentionLayer

GRAPHS = ("cora", "citeseer", "amazon_photo")


def seconds(work: Callable[[], object], repeats: int) -> float:
    """Return the median time of `work`, after one run to warm up."""
    times = []
    for _ in range(repeats + 1):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return float(np.median(times[1:]))


def problem(name: str) -> bp.Graph:
    return split(bp.load_dataset(name), 20, 100)[0]


def fit() -> None:
    """A warm default fit against PyG's 200 epochs, scaled from the median of 10."""
    rows = {}
    for name in GRAPHS:
        graph = problem(name)
        ours = seconds(partial(bp.BGAT().fit, graph), 3)
        dense, sparse = (200 * seconds(UsualGAT(graph, kind).epoch, 10) for kind in (False, True))
        rows[name] = ours, dense, ours / dense, sparse, ours / sparse
    columns = ["BGAT(), s", "PyG, s", "Ratio", "PyG on sparse features, s", "Ratio "]
    show(pd.DataFrame.from_dict(rows, "index", columns=columns), 2)


def _epoch_times() -> tuple[float, float]:
    graph = problem("cora")
    module = bp.GAT(hidden=8, dropout=0.6).build(graph.num_features, graph.num_classes)
    zeros = torch.zeros(graph.num_nodes, graph.num_classes)
    predictor = Predictor(module, row_normalised(graph.features, graph.num_nodes), zeros)
    learner = Learner(predictor, bp.Training(), graph.labels, zeros, pull=0)
    with isolated(0):
        ours = seconds(partial(learner.step, graph.edges, np.random.default_rng(0)), 50)
    return ours, seconds(UsualGAT(graph, sparse=False).epoch, 20)


def _layer_times(graph: bp.Graph, width: int, repeats: int) -> tuple[float, float]:
    x = torch.randn(graph.num_nodes, width, requires_grad=width == 64)
    gradient = torch.randn(graph.num_nodes, 64)

    def timed(layer: torch.nn.Module, edges: object) -> float:
        return seconds(lambda: layer(x, edges).backward(gradient), repeats)

    ours = timed(AttentionLayer(width, 8, 8, 0.0), Adjacency(graph.edges, graph.num_nodes))
    return ours, timed(GATConv(width, 8, heads=8), graph.to_pyg().edge_index)


def layers() -> None:
    """One epoch, and one layer of 8 heads of 8 forward and backward on dense input."""
    cora, large = problem("cora"), planted_graph(200_000, features=1)
    rows = {
        "A GAT epoch on Cora": _epoch_times(),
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


def cold() -> None:
    """Seconds for a new process, with imports, before and after the kernels are cached."""
    job = "import bgat_pyro as bp; bp.BGAT().fit(bp.load_dataset('cora').keep_labels(range(140)))"
    commands = {
        "bgat-pyro --help": ["-m", "bgat_pyro", "--help"],
        "The first fit on Cora ever, compiling": ["-c", job],
        "Each later process's fit on Cora": ["-c", job],
        "Importing PyG alone": ["-c", "import torch_geometric.nn"],
    }
    times = {}
    with tempfile.TemporaryDirectory() as cache:
        settings = os.environ | {"NUMBA_CACHE_DIR": cache}
        for name, command in commands.items():
            began = time.perf_counter()
            subprocess.run(
                [sys.executable, *command], env=settings, check=True, capture_output=True
            )
            times[name] = time.perf_counter() - began
    show(pd.DataFrame({"Seconds": times}))


def stages() -> None:
    """Each stage's seconds and peak GiB, beside PyG's, each in a process of its own."""
    found = {}
    for name in GRAPHS:
        graph = problem(name)
        found[name] = pd.concat([apart(staged_fit, graph)[0], apart(peer_footprint, graph)])
    show(pd.concat(found, axis=1), 2)


def scaling() -> None:
    """Simulated graphs of mean degree 10, homophily 0.8, 100 weak features and 10 classes."""
    found, accuracy = {}, {}
    for nodes in (10_000, 100_000, 1_000_000):
        graph = planted_graph(nodes, classes=10, features=100, seed=100)
        visible, test = split(graph, 20, 100)
        found[f"{nodes:,}"], guesses = apart(staged_fit, visible)
        accuracy[f"{nodes:,}"] = 100 * (guesses == graph.labels)[test].mean()
    show(pd.concat(found, axis=1), 2)
    total = pd.Series({size: table.loc["Whole fit", "s"] for size, table in found.items()})
    show(pd.DataFrame({"Accuracy": accuracy, "Time over the last": total / total.shift()}))


if __name__ == "__main__":
    print(f"Threads: torch {torch.get_num_threads()}, Numba {numba.config.NUMBA_NUM_THREADS}\n")
    main(fit, layers, bandwidth, cold, stages, scaling)
