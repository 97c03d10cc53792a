"""The tables of docs/benchmarks-accuracy.md."""

from dataclasses import replace

import pandas as pd
from common import RESULTS, main, means, over, seeds, show

import bgat_pyro as bp
from bgat_pyro.benchmark.baselines import BASELINES, COLUMN_SCALED
from bgat_pyro.benchmark.reproduce import METHODS, OURS, accuracy_table, cached_dataset, compare
from bgat_pyro.benchmark.scores import scores
from bgat_pyro.benchmark.simulation import corrupted, planted_graph
from bgat_pyro.benchmark.splits import split
from bgat_pyro.inference.recipe import beliefs_of

RIVALS = BASELINES | {OURS: METHODS[OURS]}
OTHER_GRAPHS = ("dblp", "amazon_photo", "flickr", "texas", "coauthor_cs", "facebook", "wisconsin")


def citation() -> None:
    """Cora and Citeseer at 1 to 20 labels per class, over 20 splits."""
    for name in ("cora", "citeseer"):
        scarce = compare(name, (1, 2), 20, RIVALS, RESULTS)
        usual = compare(name, (5, 10, 20), 20, METHODS, RESULTS)
        show(accuracy_table(pd.concat([scarce, usual])).loc[list(METHODS)])


def graphs() -> None:
    """Seven more graphs at 5 labels per class, over 5 splits."""
    scaled = {f"{name} by column": method for name, method in COLUMN_SCALED.items()}
    methods = BASELINES | scaled | RIVALS
    _against_the_best(pd.concat(compare(name, [5], 5, methods, RESULTS) for name in OTHER_GRAPHS))


def featureless() -> None:
    """Graphs without features at 2 labels per class, over 20 splits."""
    names = ("polblogs", "football")
    _against_the_best(pd.concat(compare(name, [2], 20, RIVALS, RESULTS) for name in names))


def _against_the_best(runs: pd.DataFrame, by: str = "dataset") -> None:
    table = means(runs, "accuracy", by, "method")
    each = runs.pivot(index=[by, "seed"], columns="method", values="accuracy")
    best = table.drop(columns=OURS).idxmax(axis=1)
    gaps = {row: each.loc[row, OURS] - each.loc[row, rival] for row, rival in best.items()}
    table["Lead over the best"] = [f"{gap.mean():+.1f} ± {gap.sem():.1f}" for gap in gaps.values()]
    show(table)


# Homophily, mean degree, imbalance and feature signal. With 4 classes, homophily 0.25 is chance.
SETTINGS = [
    *(f"{h} 10 1 {signal}" for signal in (0, 1.5, 4) for h in (0, 0.25, 0.5, 0.75, 1)),
    *(f"{h} {degree} 1 1.5" for degree in (2, 50) for h in (0.1, 0.7)),
    *(f"{h} 10 {imbalance} 1.5" for imbalance in (5, 20) for h in (0.1, 0.7)),
]


def simulated(setting: str, seed: int, method: str) -> dict[str, float]:
    homophily, degree, imbalance, signal = map(float, setting.split())
    graph = planted_graph(
        1500, homophily=homophily, degree=degree, imbalance=imbalance, signal=signal, seed=seed
    )
    visible, test = split(graph, 5, seed)
    return scores(RIVALS[method](visible, seed)[test], graph.labels[test])


def sweep() -> None:
    """Simulated graphs by homophily, degree, imbalance and signal, at 5 labels, over 5 seeds."""
    runs = over(simulated, setting=SETTINGS, seed=seeds(5), method=list(RIVALS))
    _against_the_best(runs, "setting")


DEFAULT = bp.BGAT()
REMOVED = {
    "the graph posterior": replace(DEFAULT, prior="observed"),
    "attention (frozen at uniform)": replace(
        DEFAULT, classifier=bp.DiffusedGAT(attention_scale=1e-4)
    ),
    "attention's prior (deterministic)": replace(
        DEFAULT, classifier=bp.DiffusedGAT(attention_scale=None)
    ),
    "averaging (one draw)": replace(DEFAULT, averaging=bp.Averaging(1, 1, 1)),
    "the network's pull on unlabelled nodes": replace(DEFAULT, guidance=bp.Guidance(unlabelled=0)),
    "Q's offset": replace(DEFAULT, guidance=bp.Guidance(offset=0)),
    "all guidance by Q": replace(DEFAULT, guidance=None),
}
Q_ALONE = "the network (Q alone)"


def ablated(problem: str, seed: int, without: str) -> dict[str, float]:
    name, labels, *noisy = problem.split()
    if name == "disagreeing":
        graph = planted_graph(1500, homophily=0, seed=seed)
    else:
        graph = cached_dataset(name)
    visible, test = split(corrupted(graph, 1, 0, seed) if noisy else graph, int(labels), seed)
    fit = REMOVED.get(without, DEFAULT).fit(visible, seed)
    alone = scores(beliefs_of(fit.state.survey)[test], graph.labels[test])["accuracy"]
    return scores(fit.probabilities[test], graph.labels[test]) | {Q_ALONE: alone}


def ablation() -> None:
    """The change in accuracy without each part, over 10 splits."""
    problems = ("cora 5", "cora 20", "citeseer 5", "cora 5 noisy", "disagreeing 5")
    runs = over(ablated, problem=problems, seed=seeds(10), without=["nothing", *REMOVED])
    whole = runs[runs["without"] == "nothing"].set_index(["problem", "seed"])
    each = runs.pivot(index=["problem", "seed"], columns="without", values="accuracy")
    each = each[list(REMOVED)].join(whole[Q_ALONE])
    gaps = each.sub(whole["accuracy"], axis=0).groupby("problem")
    table = gaps.agg(lambda gap: f"{gap.mean():+.1f} ± {gap.sem():.1f}")
    table.insert(0, "nothing", whole["accuracy"].groupby("problem").mean())
    show(table.T[list(problems)])


if __name__ == "__main__":
    main(citation, graphs, featureless, sweep, ablation)
