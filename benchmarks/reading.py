"""The time to read a graph from CSV files, and to refuse one that has too many nodes."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

import bgat_pyro as bp
from bgat_pyro.limits import LIMITS

NODES, EDGES, NUMBERS = 50_000, 250_000, 32


def main() -> None:
    random = np.random.default_rng(0)
    edges = pd.DataFrame(random.integers(0, NODES, (EDGES, 2)), columns=["source", "target"])
    nodes = pd.DataFrame(random.normal(size=(NODES, NUMBERS)).round(5)).add_prefix("x")
    nodes["class"] = random.choice([*"abc", *[""] * 27], NODES)
    read_graph = bp.read_graph  # Importing it is not part of the time.
    with tempfile.TemporaryDirectory() as folder:
        paths = Path(folder, "edges.csv"), Path(folder, "nodes.csv")
        edges.to_csv(paths[0], index=False)
        nodes.to_csv(paths[1], index_label="id")
        started = time.process_time()
        for path in paths:
            pd.read_csv(path)
        parsed = time.process_time()
        graph = read_graph(*paths)
        ours = time.process_time() - parsed
    print(f"{graph}: {ours:.2f} s, {ours / (parsed - started):.1f} times pandas.read_csv")


def refusal() -> None:
    ends = np.arange(LIMITS["nodes"] + 200_000).reshape(-1, 2)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "edges.csv")
        pyarrow.csv.write_csv(pa.table({"source": ends[:, 0], "target": ends[:, 1]}), path)
        started = time.process_time()
        pyarrow.csv.read_csv(path).to_pandas().stack().nunique()
        counted = time.process_time()
        try:
            bp.read_graph(path)
        except ValueError as error:
            ours = time.process_time() - counted
            print(f"{error}: {ours:.1f} s, {ours / (counted - started):.1f} times counting them")


if __name__ == "__main__":
    main()
    refusal()
