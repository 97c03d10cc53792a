"""The files on which the command line's tests run."""

from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pandas as pd

from bgat_pyro.models import kernels

FIT = "fit edges.csv --nodes nodes.csv --label topic --out out"


def enter_rings(tmp_path, monkeypatch):
    """Two rings of eight with one bridge, a node in no edge, and a node in no table."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BGAT_PYRO_DATA", str(tmp_path))
    monkeypatch.setattr(kernels, "compiling_ahead", lambda: nullcontext(False))
    ids = ["007", "<b>x</b>", *(f"n{row}" for row in range(2, 17))]
    pairs = [
        (i + side, (i + step) % 8 + side) for side in (0, 8) for i in range(8) for step in (1, 2)
    ]
    edges = [(ids[i], ids[j]) for i, j in [*pairs, (7, 8)]] + [("n2", "z")]
    pd.DataFrame(edges, columns=["source", "target"]).to_csv("edges.csv", index=False)
    nodes = pd.DataFrame({"id": ids, "topic": ["=1+1"] * 3 + [""] * 9 + ["$a_b$"] * 3 + [""] * 2})
    nodes["revenue"] = np.where(np.arange(17) < 8, 2e9, 9e9) + 1e7 * np.arange(17)
    nodes.to_csv("nodes.csv", index=False)


def read(name, folder="out"):
    return pd.read_csv(f"{folder}/{name}.csv", dtype={"id": str}, keep_default_na=False)


def written():
    return {path.name: path.read_bytes() for path in Path("out").iterdir()}
