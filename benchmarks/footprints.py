"""One default fit's CPU time and peak memory, as JSON: ``footprints.py SHAPE SIZE``.

It runs under earlier releases as well. The peak comes from Linux's /proc.
"""

import json
import re
import sys
import time
from pathlib import Path

import numpy as np

import bgat_pyro as bp
from bgat_pyro.benchmark.simulation import planted_graph
from bgat_pyro.benchmark.splits import split
from bgat_pyro.inference.footprint import peak_bytes


def hub(size: int) -> bp.Graph:
    graph = planted_graph(size, seed=100)
    spokes = np.column_stack([np.zeros(size, int), np.arange(size)])
    return graph.with_edges(np.vstack([graph.edges, spokes]))


def chain(size: int) -> bp.Graph:
    rows = np.arange(size)
    return bp.Graph(np.column_stack([rows[:-1], rows[1:]]), None, 4 * rows // size)


SHAPES = {
    "hub": hub,
    "chain": chain,
    "dense": lambda edges: planted_graph(3000, degree=2 * edges / 3000, homophily=0.4, seed=100),
    "200 classes": lambda size: planted_graph(size, classes=200, signal=3, seed=100),
    "4 classes": lambda size: planted_graph(size, classes=4, signal=3, seed=100),
    "5 classes": lambda size: planted_graph(size, classes=5, signal=3, seed=100),
    "plain": lambda size: planted_graph(size, classes=10, features=100, seed=100),
}


def peak() -> float:
    """Return the most GiB held since the last call, libraries and the graph included."""
    kilobytes = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    Path("/proc/self/clear_refs").write_text("5")
    return int(kilobytes) / 2**20


def measure(shape: str, size: int) -> dict[str, float]:
    bp.BGAT().fit(split(planted_graph(), 5, 100)[0])
    graph = SHAPES[shape](size)
    visible, test = split(graph, 5 if "classes" in shape else 20, 100)
    peak()
    before, began, clock = peak(), time.process_time(), time.perf_counter()
    guesses = bp.BGAT().fit(visible).probabilities.argmax(axis=1)
    found = {"s": time.process_time() - began, "elapsed": time.perf_counter() - clock}
    found["GiB"] = peak()
    found["GiB added"] = found["GiB"] - before
    found["GiB estimated"] = peak_bytes(bp.BGAT(), visible) / 2**30
    return found | {"accuracy": 100 * (guesses == graph.labels)[test].mean()}


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1], int(sys.argv[2]))))
