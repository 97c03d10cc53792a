"""Every kind of graph at four label budgets, against the best rival or baseline."""

from functools import lru_cache

import numpy as np
from common import over
from suite import load, score, with_budget

from bgat_pyro.benchmark.baselines import BASELINES, COLUMN_SCALED
from bgat_pyro.benchmark.reproduce import FIRST_SEED
from bgat_pyro.benchmark.rivals import Rivals

# Of the baselines, those that are best on some graph at 5 labels per class.
OTHERS = {name: COLUMN_SCALED[name] for name in ("GCN", "APPNP")} | {
    "Linear Q": BASELINES["Linear Q"]
}
# Points behind the best, on the first split, from which a rival is not run on the others.
NEAR_BY_COUNT, NEAR_BY_SHARE = 10, 2


@lru_cache(maxsize=1)
def rivals_on(name: str) -> Rivals:
    return Rivals(load(name))


def rivalled(dataset: str, budget: str, seed: int) -> dict[str, float]:
    """Score every rival on the first split, and on the others those that came near the best."""
    visible, test = with_budget(graph := load(dataset), budget, seed)
    rivals = rivals_on(dataset)
    names = [*rivals.names, *OTHERS]
    if seed != FIRST_SEED:
        first = over(rivalled, dataset=[dataset], budget=[budget], seed=[FIRST_SEED]).iloc[0]
        margin = NEAR_BY_SHARE if budget.endswith("%") else NEAR_BY_COUNT
        names = [name for name in names if first[name] >= first[names].max() - margin]

    def probabilities(name: str) -> np.ndarray:
        if name in OTHERS:
            return OTHERS[name](visible, seed)
        return rivals.probabilities(name, visible.labels)

    return {name: score(probabilities(name)[test], graph.labels[test]) for name in names}
