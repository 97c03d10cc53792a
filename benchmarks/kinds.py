"""Every kind of graph at four label budgets, against the best rival or baseline."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
import pandas as pd
from common import main, means, over, seeds, show
from suite import BUDGETS, KEPT_APART, KINDS, TUNED, load, score, with_budget

import bgat_pyro as bp
from bgat_pyro.benchmark.baselines import BASELINES, COLUMN_SCALED
from bgat_pyro.benchmark.reproduce import FIRST_SEED
from bgat_pyro.benchmark.rivals import Rivals
from bgat_pyro.benchmark.scores import scores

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


def fitted(dataset: str, budget: str, seed: int) -> dict[str, float]:
    visible, test = with_budget(graph := load(dataset), budget, seed)
    fit = bp.BGAT().fit(visible, seed)
    probabilities, truth = fit.probabilities[test], graph.labels[test]
    return {
        "score": score(probabilities, truth),
        "calibration error": scores(probabilities, truth)["calibration error"],
        "doubted edges": float((fit.observed_edges()["p_real"] < 0.5).mean()),
        "prior's weight": sum(
            each.share for each in fit.state.attribution.experts if each.is_prior
        ),
    }


def on_every_budget(measure: Callable[..., dict[str, float]], names: Sequence[str]) -> pd.DataFrame:
    return pd.concat(
        over(measure, dataset=names, budget=[budget], seed=seeds(count))
        for budget, count in BUDGETS.items()
    )


def against_the_best(names: Sequence[str]) -> pd.Series:
    """Show each setting's score beside its best rival's, and return the leads."""
    ours = on_every_budget(fitted, names).groupby(["dataset", "budget"])["score"].mean()
    others = on_every_budget(rivalled, names).drop(columns="seed").groupby(["dataset", "budget"])
    complete = others.mean().where(others.count().eq(others.size(), axis=0))
    best, leads = complete.max(axis=1), ours - complete.max(axis=1)
    cells = ours.map("{:.1f}".format) + " / " + best.map("{:.1f}".format)
    cells = cells.where(leads >= -2, "**" + cells + "**") + " " + complete.idxmax(axis=1)
    show(cells.unstack().loc[list(names), list(BUDGETS)])
    return leads


def accuracy() -> None:
    """BGAT() / the best rival, on the graphs that it was tuned on and on those kept apart."""
    leads = {"tuned on": against_the_best(TUNED), "kept apart": against_the_best(KEPT_APART)}
    leads["all"] = pd.concat(leads.values())
    rows = {
        name: (len(each), each.mean(), 100 * (each >= -2).mean()) for name, each in leads.items()
    }
    show(pd.DataFrame(rows, ["settings", "mean lead", "% within 2 points"]).T)


def honesty() -> None:
    """Calibration error over the graphs of other kinds, and the share of edges that are doubted."""
    runs = on_every_budget(fitted, (*TUNED, *KEPT_APART))
    errors = means(runs[runs["dataset"].isin(KINDS)], "calibration error", "dataset", "budget")
    show(errors.agg(["mean", "max"]), 3)
    show(100 * runs.groupby("dataset")[["doubted edges", "prior's weight"]].mean())


if __name__ == "__main__":
    main(accuracy, honesty)
