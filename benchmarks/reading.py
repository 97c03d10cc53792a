"""The time to read a simulated graph from CSV files, beside pandas only parsing them."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import bgat_pyro as bp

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


if __name__ == "__main__":
    main()
