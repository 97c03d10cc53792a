"""The block models against graph-tool's: time, and agreement with the classes."""

import argparse
import json
import subprocess
import time
from pathlib import Path

import numpy as np
from sklearn.metrics import normalized_mutual_info_score

import bgat_pyro as bp
from bgat_pyro.readers.datasets import load_dataset

PEER = Path(__file__).with_name("graph_tool_fit.py")
SEEDS = (100, 101, 102)


def ours(prior: str, graph: bp.Graph, seed: int) -> tuple[float, np.ndarray]:
    began = time.process_time()
    blocks = bp.fit_prior(prior, graph, seed=seed).memberships.argmax(1)
    return time.process_time() - began, blocks


def theirs(python: str, prior: str, graph: bp.Graph, seed: int) -> tuple[float, np.ndarray]:
    job = {"nodes": graph.num_nodes, "edges": graph.edges.tolist(), "blocks": graph.num_classes}
    job |= {"corrected": prior == "degree-corrected", "seed": seed}
    done = subprocess.run(
        [python, PEER], input=json.dumps(job), stdout=subprocess.PIPE, text=True, check=True
    )
    seconds, blocks = json.loads(done.stdout)
    return seconds, np.array(blocks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default="/usr/bin/python3", help="one that has graph-tool")
    python = parser.parse_args().python
    ours("mmsbm", load_dataset("karate"), 0)
    for name in ("cora", "polblogs"):
        graph = load_dataset(name)
        for prior in ("mmsbm", "degree-corrected"):
            for tool, runs in (
                ("bgat-pyro", [ours(prior, graph, seed) for seed in SEEDS]),
                ("graph-tool", [theirs(python, prior, graph, seed) for seed in SEEDS]),
            ):
                seconds = np.mean([run[0] for run in runs])
                nmi = np.mean([normalized_mutual_info_score(graph.labels, run[1]) for run in runs])
                print(f"{name:9} {prior:17} {tool:11} {seconds:5.1f} s  NMI {nmi:.2f}", flush=True)


if __name__ == "__main__":
    main()
