"""The tables of docs/benchmarks-links.md."""

import os
import time
from unittest import mock

import numpy as np
import pandas as pd
from common import main, means, over, seeds, show
from footprints import peak
from joblib.externals.loky import ProcessPoolExecutor
from links_rivals import (
    adjacency,
    autoencoder,
    graph_tool,
    measured_blocks,
    top_pairs,
    usual_scores,
)
from sklearn.metrics import roc_auc_score
from suite import load

import bgat_pyro as bp
from bgat_pyro.benchmark.splits import split
from bgat_pyro.inference.reconstruction.statistics import rehearse, summarise
from bgat_pyro.models.priors.link_terms import LinkTerms
from bgat_pyro.models.priors.pairs import among

SMALL = ("football", "school", "airports_europe", "chameleon", "cora", "polblogs")
TUNED = (*SMALL[:-1], "airports_usa", "county", "fly_larva")
KEPT_APART = ("polblogs", "citeseer", "lastfm", "yelp_types")
GRAPHS = (*TUNED, *KEPT_APART)
OURS = "reconstruct"
RIVALS = {"GAE": autoencoder, "graph-tool": graph_tool, "MeasuredBlockState": measured_blocks}


def thinned(name: str, share: float, seed: int) -> tuple[bp.Graph, np.ndarray]:
    """Return a graph without a random share of its edges, and those edges."""
    graph = load(name)
    gone = np.random.default_rng(seed).random(graph.num_edges) < share
    return graph.with_edges(graph.edges[~gone]), graph.edges[gone]


def found(method: str, graph: str, seed: int) -> dict[str, float]:
    """Return the precision, in %, of as many absent pairs as there are hidden edges."""
    seen, hidden = thinned(graph, 0.1, seed)

    def precision(pairs: np.ndarray) -> float:
        return 100 * among(pairs, hidden, seen.num_nodes).mean()

    if method == "usual":
        each = usual_scores(seen).values()
        return {"precision": max(precision(top_pairs(s, seen, len(hidden))) for s in each)}
    if rival := RIVALS.get(method):
        return {"precision": precision(top_pairs(rival(seen, seed), seen, len(hidden)))}
    if method == "BGAT":
        top = bp.BGAT().fit(split(seen, 5, seed)[0], seed).missing_edges(len(hidden))
    else:
        network = bp.reconstruct(seen, seed=seed, measurement=bp.EdgeNoise(0.1))
        top = network.missing_edges(len(hidden))
    pairs = np.column_stack([seen.ids.get_indexer(top[end]) for end in ("source", "target")])
    return {"precision": precision(pairs), "claimed": 100 * top["p_missing"].mean()}


def missing() -> None:
    """Precision at k with a tenth of the edges hidden, and expected over actual hits."""
    runs = over(found, method=["usual", "GAE", OURS], graph=GRAPHS, seed=seeds(1))
    table = means(runs, "precision", "graph", "method")
    table["ratio"] = table[OURS] / table["usual"]
    table["expected / actual"] = means(runs, "claimed", "graph")["claimed"] / table[OURS]
    show(table, 2)
    print(f"mean ratio {table['ratio'].mean():.2f}\n")


def rivals() -> None:
    """The same for BGAT().fit and graph-tool."""
    methods = ["usual", OURS, "BGAT", "graph-tool"]
    table = means(
        over(found, method=methods, graph=SMALL, seed=seeds(1)), "precision", "graph", "method"
    )
    show(table)
    print(table.div(table["usual"], axis=0).mean().round(2).to_string(), end="\n\n")


def timed(method: str, graph: str) -> dict[str, float]:
    """Return `found`, with the CPU seconds of this process and its children."""
    bp.reconstruct(bp.load_dataset("karate"))
    load(graph)
    began = sum(os.times()[:4])
    return found(method, graph, 100) | {"seconds": sum(os.times()[:4]) - began}


def measured() -> None:
    """Precision and time beside graph-tool's MeasuredBlockState, over 300 + 1,000 sweeps."""
    runs = over(timed, method=[OURS, "MeasuredBlockState"], graph=SMALL[:3] + SMALL[4:5])
    show(means(runs, ["precision", "seconds"], "graph", "method"))


def without(term: str, graph: str, seed: int) -> dict[str, float]:
    """Return `found` for a link model that lacks a term."""
    terms = LinkTerms.columns

    def fewer(*arguments: object) -> dict:
        found = terms(*arguments).items()
        return {name: [column * (term not in name) for column in each] for name, each in found}

    with mock.patch.object(LinkTerms, "columns", fewer):
        return found(OURS, graph, seed)


def ablation() -> None:
    """Precision at k without each of the link model's terms."""
    terms = ["nothing", "communities", "degrees", "shared neighbours", "paths", "features"]
    runs = over(without, term=terms, graph=["airports_europe", "cora"], seed=seeds(1))
    show(means(runs, "precision", "term", "graph"))


def doubted(graph: str, added: float, seed: int) -> dict[str, float]:
    """Add random edges, as a share of the true ones, and see what is made of them."""
    truth = load(graph)
    size = int(added * truth.num_edges), 2
    random = np.random.default_rng(seed).integers(truth.num_nodes, size=size)
    seen = truth.with_edges(np.vstack([truth.edges, random]))
    p_real = bp.reconstruct(seen, seed=seed).observed_edges()["p_real"]
    real = among(seen.edges, truth.edges, truth.num_nodes)
    if not added:
        return {"doubted %": 100 * (p_real < 0.5).mean(), "false %": 100 * (1 - p_real).mean()}
    return {
        "expected / actual": (1 - p_real).sum() / (~real).sum(),
        "AUC": roc_auc_score(real, p_real),
    }


def false() -> None:
    """Edges doubted on untouched graphs, and random edges found."""
    clean = over(doubted, graph=[*SMALL, "citeseer", "actor", "texas"], added=[0], seed=seeds(1))
    show(means(clean, ["doubted %", "false %"], "graph"))
    runs = over(doubted, graph=SMALL, added=[0.1, 0.5], seed=seeds(1))
    show(means(runs, ["expected / actual", "AUC"], "graph", "added"), 2)


def statistics_of(edges: np.ndarray, size: int) -> pd.Series:
    """Return NetworkX's transitivity, density and degree assortativity, sooner."""
    a = adjacency(edges, size)
    d = a.sum(1, dtype=float)
    return pd.Series(
        {
            "transitivity": ((a @ a) * a).sum(dtype=float) / (d * (d - 1)).sum(),
            "density": d.sum() / size / (size - 1),
            "assortativity": np.corrcoef(d[edges].ravel(), d[edges[:, ::-1]].ravel())[0, 1],
        }
    )


def recovered(graph: str, seed: int) -> dict[str, float]:
    """Lose a fifth of the edges, and return each statistic's errors and whether it is covered."""
    seen, _ = thinned(graph, 0.2, seed)
    ties = bp.reconstruct(seen, seed=seed, measurement=bp.EdgeNoise(0.2)).ties

    def measure(edges: np.ndarray) -> pd.Series:
        return statistics_of(edges, seen.num_nodes)

    truth = measure(load(graph).edges)
    ours = summarise(measure, seen.edges, ties.graphs(48, 0), list(rehearse(ties)), 0.9)
    columns = {
        "before": abs(measure(seen.edges) - truth),
        "after": abs(ours["mean"] - truth),
        "covered": 1.0 * truth.between(ours["low"], ours["high"]),
        "width": ours["high"] - ours["low"],
    }
    return {f"{name} {key}": value for key, each in columns.items() for name, value in each.items()}


def statistics() -> None:
    """With a fifth of the edges lost: the error that is removed, and the 90% intervals."""
    runs = (
        over(recovered, graph=[*SMALL, "county", "citeseer"], seed=seeds(1))
        .drop(columns=["graph", "seed"])
        .mean()
    )
    table = runs.set_axis(runs.index.str.split(expand=True)).unstack()
    show(table.assign(removed=1 - table["after"] / table["before"]), 4)


def _cost(nodes: int) -> dict[str, float]:
    generator = np.random.default_rng(0)
    pull = generator.pareto(2.5, nodes) + 1
    source = generator.choice(nodes, 5 * nodes, p=pull / pull.sum())
    target = source // 50 * 50 + generator.integers(50, size=len(source))
    target = np.where(generator.random(len(source)) < 0.8, target, generator.permutation(source))
    features = generator.normal(size=(nodes // 50, 32)).repeat(50, 0) + generator.normal(
        size=(nodes, 32)
    )
    graph = bp.Graph(np.column_stack([source, target]), np.float32(features))
    bp.reconstruct(bp.load_dataset("karate"))
    began = time.process_time()
    network = bp.reconstruct(graph)
    fitted = time.process_time()
    network.missing_edges(100), network.sample_graphs(1)
    return {
        "fit, s": fitted - began,
        "top pairs and a graph, s": time.process_time() - fitted,
        "GiB": peak(),
    }


def cost(nodes: int) -> dict[str, float]:
    """Measure a planted graph with five edges and 32 features for each node, in a new process."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(_cost, nodes).result()


def scale() -> None:
    """CPU time and peak memory."""
    show(over(cost, nodes=[10**power for power in range(3, 7)]).set_index("nodes"), 2)


if __name__ == "__main__":
    main(missing, rivals, measured, ablation, false, statistics, scale)
