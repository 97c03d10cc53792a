"""How fast the two reports open and answer in Chromium, at 100,000 nodes and 500,000 edges.

The results are synthetic: those of a real fit of 1,000 nodes, laid side by side 100 times.
"""

import copy
import shutil
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import common
import numpy as np
import pandas as pd
from playwright.sync_api import sync_playwright

import bgat_pyro as bp
from bgat_pyro.benchmark.simulation import planted_graph
from bgat_pyro.output import labels, results, ties

NODES, COPIES = 1000, 100
# Two frames later, the page has been drawn.
_DRAWN = "() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"


def _tiled(values: np.ndarray) -> np.ndarray:
    return np.concatenate([values] * COPIES)


def _graph(small: bp.Graph, copies: int) -> bp.Graph:
    rows = range(NODES * copies)
    return bp.Graph(
        np.vstack([small.edges + NODES * each for each in range(copies)]),
        np.vstack([small.features] * copies),
        np.tile(small.labels, copies),
        ids=[f"account-{row:07}" for row in rows],
        names=[f"Zoë Müller {row}" for row in rows],
    )


def _labels(small: bp.Graph, large: bp.Graph) -> results.Results:
    found = results.collect(bp.BGAT().fit(small), "labels")
    state = found.fit.state
    state = replace(
        state,
        **{name: _tiled(getattr(state, name)) for name in ("probabilities", "points", "attention")},
        edges=replace(state.edges, p_real=_tiled(state.edges.p_real)),
        attribution=replace(state.attribution, margins=_tiled(state.attribution.margins)),
    )
    found.classes  # noqa: B018 - The table is the small fit's, so it is made before the change.
    larger = copy.copy(found)
    vars(larger).update(
        fit=replace(found.fit, graph=large, state=state),
        predictions=pd.concat([found.predictions] * COPIES, ignore_index=True),
        doubted=_tiled(found.doubted),
    )
    return larger


def _ties(small: bp.Graph, large: bp.Graph) -> ties.Results:
    found = ties.collect(bp.reconstruct(small), "ties")
    network = copy.copy(found.network)
    network.graph, network.state = (
        large,
        replace(network.state, p_real=_tiled(network.state.p_real)),
    )
    lists = {name: pd.concat([frame] * COPIES) for name, frame in found.lists.items()}
    return replace(found, network=network, lists=lists)


def _steps(browser: Any, path: Path) -> dict[str, float]:
    page, seconds = browser.new_page(offline=True), {}
    device = page.context.new_cdp_session(page)
    device.send("Performance.enable")

    def cpu() -> float:
        metrics = device.send("Performance.getMetrics")["metrics"]
        return next(each["value"] for each in metrics if each["name"] == "ProcessTime")

    for name, step in {
        "open, s": lambda: page.goto(path.as_uri(), timeout=0),
        "search, s": lambda: page.fill("#search", "muller 4711"),
        "choose, s": lambda: page.click("#rows button"),
    }.items():
        began = cpu()
        step()
        page.evaluate(_DRAWN)
        seconds[name] = cpu() - began
    page.close()
    return seconds


def opening() -> None:
    """CPU seconds of the page's process, on all its threads, until each step has been drawn."""
    planted = planted_graph(NODES, classes=7, features=16, degree=10).keep_labels(range(70))
    small, large, rows = _graph(planted, 1), _graph(planted, COPIES), {}
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name, writer, make in ("fit", labels, _labels), ("reconstruct", ties, _ties):
            writer.write_report(make(small, large), path := Path(folder, f"{name}.html"))
            rows[name] = {"MB": path.stat().st_size / 1e6, **_steps(browser, path)}
    common.show(pd.DataFrame(rows).T)


if __name__ == "__main__":
    common.main(opening)
