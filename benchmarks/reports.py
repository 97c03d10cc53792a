"""Several reports of one network: real surveys, simulated reporters, labels and size.

GRAPH_TOOL_PYTHON names a Python that has graph-tool.
"""

import time

import numpy as np
import pandas as pd
import pyro
import pyro.distributions as dist
from common import main, means, over, seeds, show
from footprints import peak
from links_rivals import in_graph_tool
from reports_data import LEFT_OUT, OBSERVED, simulated, task
from sklearn.metrics import average_precision_score
from suite import load, with_budget

import bgat_pyro as bp

HIT, FALSE = np.array([0.8, 0.7, 0.6, 0.5]), np.array([0.3, 0.5, 0.3, 0.5])
"""Each simulated reporter's hit rate, and its false pairs for each true edge."""


def flat(graph: bp.Graph):
    """The same chance of a tie for every pair."""
    density = pyro.sample("density", dist.Normal(-2.0, 3.0)).sigmoid()
    return lambda source, target: density.expand(len(source))


MODELS = {
    "default": {},
    "flat prior": {"prior": flat},
    "no strengths": {"measurement": bp.Reporters(strengths=False)},
    "no returns": {"measurement": bp.Reporters(returns=False)},
}


def adamic_adar(graph: bp.Graph, pairs: np.ndarray) -> np.ndarray:
    """Count the reports, and break ties by the Adamic-Adar score in their union."""
    union = np.zeros((graph.num_nodes,) * 2)
    union[tuple(graph.edges.T)] = union[tuple(graph.edges.T[::-1])] = 1
    score = (union / np.log(union.sum(0).clip(2)) @ union)[tuple(pairs.T)]
    return graph.reports.count(*pairs.T)[0] + score / (score.max() + 1)


def graph_tool(graph: bp.Graph, pairs: np.ndarray, seed: int) -> np.ndarray:
    """Return the share of sweeps of MeasuredBlockState that hold each pair."""
    found = np.zeros((graph.num_nodes,) * 2)
    every = np.argwhere(1 - np.eye(len(found)) if graph.directed else np.triu(found + 1, 1))
    rows = np.column_stack([every, *graph.reports.count(*every.T)]).tolist()
    job = {"nodes": len(found), "directed": graph.directed, "rows": rows, "seed": seed}
    source, target, share = np.array(in_graph_tool("reports_graph_tool.py", job)).T
    found[source.astype(int), target.astype(int)] = share
    return (found if graph.directed else found + found.T)[tuple(pairs.T)]


def precision(dataset: str, method: str, seed: int) -> dict[str, float]:
    graph, pairs, ties = task(dataset)
    if method in MODELS:
        scores = bp.reconstruct(graph, seed=seed, **MODELS[method]).links(pairs)["probability"]
    elif method == "graph-tool":
        scores = graph_tool(graph, pairs, seed)
    else:
        count = graph.reports.count(*pairs.T)[0]
        scores = count if method == "count" else adamic_adar(graph, pairs)
    return {"AP": 100 * average_precision_score(ties, scores)}


def surveys() -> None:
    """Average precision on real reports, against the rivals and a flat prior."""
    methods = ["count", "count, then Adamic-Adar", "graph-tool", "flat prior", "default"]
    runs = over(precision, dataset=OBSERVED + LEFT_OUT, method=methods, seed=seeds(1))
    show(means(runs, "AP", "dataset", "method"))


def ablation() -> None:
    """The default without strengths, and without returned nominations."""
    cases = {"no strengths": ["bk_office", "celegans"], "no returns": OBSERVED[:2]}
    runs = [
        over(precision, dataset=names, method=["default", method], seed=seeds(1))
        for method, names in cases.items()
    ]
    show(means(pd.concat(runs), "AP", "dataset", "method"))


def reported(truth: bp.Graph, seed: int, reporters: int = 4) -> bp.Graph:
    frame = simulated(truth, HIT[:reporters], FALSE[:reporters], np.random.default_rng(seed))
    return bp.Graph(bp.Reports(frame), labels=truth.labels, ids=range(truth.num_nodes))


def wrong_pairs(dataset: str, reporters: int, seed: int) -> dict[str, float]:
    truth = load(dataset)
    graph = reported(truth, seed, reporters)
    network, votes = bp.reconstruct(graph, seed=seed), graph.reports.count(*graph.edges.T)[0]

    def wrong(pairs: np.ndarray) -> int:
        return len(set(map(tuple, pairs)) ^ set(map(tuple, truth.edges)))

    missing = network.missing_edges(truth.num_edges // 4).query("p_missing > 0.5")
    kept = network.observed_edges().query("p_real > 0.5")
    ours = wrong(pd.concat([kept, missing])[["source", "target"]].to_numpy())
    majority = wrong(graph.edges[votes > reporters / 2])
    rates, hit = network.rates(), HIT[:reporters]
    # A random pair that happens to be an edge is a hit too.
    hit = 1 - (1 - hit) * np.exp(-2 * FALSE[:reporters] * truth.num_edges / truth.num_nodes**2)
    return {
        "majority": majority,
        "best threshold": min(wrong(graph.edges[votes > k]) for k in range(reporters)),
        "default": ours,
        "ratio": ours / majority,
        "mean error": (rates["hit_rate"] - hit).mean(),
        "width": (rates["hit_rate_high"] - rates["hit_rate_low"]).mean(),
        "largest error": (rates["hit_rate"] - hit).abs().max(),
        "covered": ((rates["hit_rate_low"] <= hit) & (hit <= rates["hit_rate_high"])).mean(),
    }


def simulations() -> None:
    """Wrong pairs and hit rates, when three or four simulated reporters see a real graph."""
    graphs = ["football", "airports_europe", "school", "cora"]
    runs = over(wrong_pairs, dataset=graphs, reporters=[4, 3], seed=seeds(1))
    show(runs.drop(columns="seed").groupby(["reporters", "dataset"], sort=False).mean(), 2)


def accuracy(dataset: str, seed: int) -> dict[str, float]:
    truth = load(dataset)
    visible, test = with_budget(truth, "2" if truth.num_nodes < 300 else "5", seed)
    graph = reported(visible, seed)
    votes = graph.reports.count(*graph.edges.T)[0]
    plain = {"union": graph.edges, "majority": graph.edges[votes > 2]}
    graphs = {name: bp.Graph(edges, labels=visible.labels) for name, edges in plain.items()}
    guesses = {
        name: bp.BGAT().fit(each, seed=seed).probabilities.argmax(1)
        for name, each in ({"reports": graph} | graphs).items()
    }
    return {name: 100 * (guess == truth.labels)[test].mean() for name, guess in guesses.items()}


def labels() -> None:
    """Accuracy without features, from four simulated reporters."""
    runs = over(accuracy, dataset=["football", "polblogs", "cora"], seed=seeds(2))
    show(runs.drop(columns="seed").groupby("dataset", sort=False).mean())


def footprint(nodes: int) -> dict[str, float]:
    generator = np.random.default_rng(0)
    source = generator.integers(nodes, size=int(2.4 * nodes))
    truth = bp.Graph(np.c_[source, (source + generator.integers(1, 30, len(source))) % nodes])
    frame, began = simulated(truth, HIT, FALSE + 0.02, generator), time.process_time()
    network = bp.reconstruct(bp.Graph(bp.Reports(frame), ids=range(nodes)))
    error = (network.rates()["hit_rate"] - HIT).abs().max()
    network.missing_edges(100), network.diagnose()
    seconds = time.process_time() - began
    return {"reports": len(frame), "GiB": peak(), "s": seconds, "largest error": error}


def size() -> None:
    """Peak memory for a million reports. Run it alone, since the process's peak is measured."""
    show(over(footprint, nodes=[100_000]).set_index("nodes"), 2)


if __name__ == "__main__":
    main(surveys, ablation, simulations, labels, size)
