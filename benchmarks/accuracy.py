"""The tables of docs/benchmarks-accuracy.md."""

import pandas as pd
from common import RESULTS, main, means, over, seeds, show

from bgat_pyro.benchmark.baselines import BASELINES
from bgat_pyro.benchmark.reproduce import METHODS, OURS, accuracy_table, compare
from bgat_pyro.benchmark.scores import scores
from bgat_pyro.benchmark.simulation import planted_graph
from bgat_pyro.benchmark.splits import split

RIVALS = BASELINES | {OURS: METHODS[OURS]}


def citation() -> None:
    """Cora and Citeseer at 1 to 20 labels per class, over 20 splits."""
    for name in ("cora", "citeseer"):
        scarce = compare(name, (1, 2), 20, RIVALS, RESULTS)
        usual = compare(name, (5, 10, 20), 20, METHODS, RESULTS)
        show(accuracy_table(pd.concat([scarce, usual])).loc[list(METHODS)])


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


if __name__ == "__main__":
    main(citation, featureless, sweep)
