"""Time and peak resident memory of a fit's stages. The peaks come from Linux's /proc."""

import re
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd

import bgat_pyro as bp
from bgat_pyro.benchmark.simulation import planted_graph
from bgat_pyro.inference.footprint import peak_bytes


def apart(work: Callable[[bp.Graph], Any], graph: bp.Graph) -> Any:
    """Run `work` in a new process, so that its memory is its own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work, graph).result()


def _peak() -> float:
    """Return the most GiB held since the last call, libraries and the graph included."""
    kilobytes = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    Path("/proc/self/clear_refs").write_text("5")
    return int(kilobytes) / 2**20


class _Stopwatch:
    """Stands in for the fit's progress bar, which is told the name of each stage."""

    def __init__(self) -> None:
        self.stage, self.since, self.rows = "Survey", time.perf_counter(), []

    def set_description(self, stage: str, refresh: bool = True) -> None:
        if stage != self.stage:
            self.rows.append((self.stage, time.perf_counter() - self.since, _peak()))
            self.stage, self.since = stage, time.perf_counter()


def staged_fit(graph: bp.Graph) -> tuple[pd.DataFrame, np.ndarray]:
    """Return a warm default fit's figures by stage, and its predicted classes."""
    bp.BGAT().fit(graph if graph.num_nodes < 50_000 else planted_graph().keep_labels(range(40)))
    _peak()
    before, watch = _peak(), _Stopwatch()
    with patch("tqdm.tqdm.set_description", lambda _, *a, **k: watch.set_description(*a, **k)):
        guesses = bp.BGAT().fit(graph).probabilities.argmax(axis=1)
    watch.set_description("")
    table = pd.DataFrame([row[1:] for row in watch.rows], [row[0] for row in watch.rows])
    table.columns = ["s", "GiB"]
    table.loc["Whole fit"] = table["s"].sum(), table["GiB"].max()
    table.loc["Estimated beforehand"] = np.nan, before + peak_bytes(bp.BGAT(), graph) / 2**30
    return table, guesses


def peer_footprint(graph: bp.Graph) -> pd.DataFrame:
    """Return the same figures for PyG's usual script, scaled from 10 epochs."""
    from peers import UsualGAT

    peer = UsualGAT(graph, sparse=False)
    peer.epoch()
    _peak()
    began = time.perf_counter()
    for _ in range(10):
        peer.epoch()
    return pd.DataFrame({"s": 20 * (time.perf_counter() - began), "GiB": _peak()}, ["PyG"])
