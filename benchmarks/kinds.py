"""Every kind of graph at several label budgets, against the best rival or baseline."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
import pandas as pd
from common import main, means, over, seeds, show
from rivals import Rivals
from suite import BUDGETS, KEPT_APART, KINDS, SMALL, TUNED, fit_on, load, score, with_budget

import bgat_pyro as bp
from bgat_pyro.benchmark.baselines import BASELINES, COLUMN_SCALED
from bgat_pyro.benchmark.reproduce import FIRST_SEED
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
    fit = fit_on(dataset, visible, seed)
    probabilities, truth = fit.probabilities[test], graph.labels[test]
    found = {
        "score": score(probabilities, truth),
        "calibration error": scores(probabilities, truth)["calibration error"],
        "prior's weight": sum(e.share for e in fit.state.attribution.experts if e.is_prior),
    }
    return found | (judged(fit, graph) if dataset in SMALL and graph.labels.min() >= 0 else {})


def judged(fit: bp.Fit, graph: bp.Graph) -> dict[str, float]:
    """Score a fit's 90% intervals against the truth, and say whether it warns of its labels."""
    guesses = fit.graph.classes[fit.probabilities.argmax(axis=1)]
    right = (guesses == graph.classes[graph.labels])[fit.graph.labels < 0].mean()
    estimate, shares = fit.estimated_accuracy(), fit.class_shares()
    truth = np.bincount(graph.labels) / graph.num_nodes
    return {
        "accuracy covered": float(estimate["low"] <= right <= estimate["high"]),
        "accuracy width": estimate["high"] - estimate["low"],
        "shares covered": ((shares["low"] <= truth) & (truth <= shares["high"])).mean(),
        "shares width": (shares["high"] - shares["low"]).mean(),
        "new class": float("nodes_fit_no_class" in fit.diagnose(finish=False).names),
    }


def on_budgets(
    measure: Callable[..., dict[str, float]], names: Sequence[str], budgets: Sequence[str]
) -> pd.DataFrame:
    return pd.concat(
        over(measure, dataset=[name], budget=[budget], seed=seeds(BUDGETS[budget]))
        for name in names
        for budget in budgets
    )


def against_the_best(names: Sequence[str], budgets: Sequence[str]) -> None:
    """Show each setting's score beside its best rival's, and the leads."""
    ours = on_budgets(fitted, names, budgets).groupby(["dataset", "budget"])["score"].mean()
    others = (
        on_budgets(rivalled, names, budgets).drop(columns="seed").groupby(["dataset", "budget"])
    )
    complete = others.mean().where(others.count().eq(others.size(), axis=0))
    best, leads = complete.max(axis=1), ours - complete.max(axis=1)
    cells = ours.map("{:.1f}".format) + " / " + best.map("{:.1f}".format)
    cells = cells.where(leads >= -2, "**" + cells + "**") + " " + complete.idxmax(axis=1)
    show(cells.unstack().loc[list(names), list(budgets)])
    show(leads.agg(["size", "mean", "min"]).to_frame("lead"))


def few() -> None:
    """BGAT() / the best rival at 5 and 20 labels per class, on the tuning graphs and the others."""
    for names in (TUNED, KEPT_APART):
        against_the_best(names, ("5", "20"))


def many() -> None:
    """The same with 10% and 50% of each class labelled."""
    for names in (TUNED, KEPT_APART):
        against_the_best(names, ("10%", "50%"))


def honesty() -> None:
    """Calibration error on the graphs of other kinds; intervals and alarms on the small ones."""
    runs = on_budgets(fitted, KINDS, ("5", "20"))
    show(means(runs, "calibration error", "dataset", "budget").agg(["mean", "max"]), 3)
    runs = on_budgets(fitted, SMALL, list(BUDGETS)).drop(columns=["dataset", "seed", "score"])
    show(runs.groupby("budget", sort=False).mean(), 2)


def citation() -> None:
    """Cora and Citeseer over 20 splits."""
    runs = over(fitted, dataset=("cora", "citeseer"), budget=("5", "20"), seed=seeds(20))
    figures = runs.groupby(["dataset", "budget"])[["score", "calibration error"]]
    show(figures.agg(["mean", "std"]), 3)


if __name__ == "__main__":
    main(few, many, honesty, citation)
