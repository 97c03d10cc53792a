"""What each part adds, against a control that differs in that part alone."""

from functools import lru_cache
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch
from common import main, means, over, seeds, show
from kinds import fitted
from scipy.optimize import minimize
from scipy.special import log_softmax
from suite import SMALL, fit_on, load, preprocessed, score, with_budget

import bgat_pyro as bp
from bgat_pyro.benchmark.scores import scores
from bgat_pyro.inference.isolation import isolated
from bgat_pyro.inference.stacking import stacker
from bgat_pyro.inference.stacking.candidates import candidates_for, prior_fitters
from bgat_pyro.inference.stacking.weights import Weighing
from bgat_pyro.models.experts.labels import FOLDS, Labels
from bgat_pyro.models.experts.registry import DEFAULT

NETWORKS = {
    # Its last layer stays at its start of zero.
    "without": {"guidance": bp.Guidance(unlabelled=0), "training": bp.Training(1, 1e-12)},
    "alone": {"guidance": bp.Guidance(offset=0)},
}
PARTS = (
    "nothing",
    "SMC",
    "prior weights",
    "both priors",
    "mmsbm",
    "degree-corrected",
    *DEFAULT[1:],
)


def with_network(dataset: str, budget: str, network: str, seed: int) -> dict[str, float]:
    visible, test = with_budget(graph := load(dataset), budget, seed)
    fit = fit_on(dataset, visible, seed, **NETWORKS[network])
    return {"score": score(fit.probabilities[test], graph.labels[test])}


def compared(count: int, **grid: Any) -> pd.DataFrame:
    default = over(fitted, **grid, seed=seeds(count)).assign(network="default")
    return pd.concat([default, over(with_network, **grid, network=NETWORKS, seed=seeds(count))])


def network() -> None:
    """The default, the same without its GAT, and the GAT alone, on one split."""
    runs = compared(1, dataset=SMALL, budget=("5", "20"))
    show(means(runs, "score", "budget", "network"))
    runs = compared(1, dataset=["minesweeper"], budget=["50%"])
    show(means(runs, "score", "dataset", "network"))


def plain_stacking(held_out: torch.Tensor, labels: Labels, *_: Any) -> Weighing:
    """The non-negative weights of best held-out log score, under a slight ridge."""
    table, truth = held_out.double().numpy(), labels.indicators.numpy()

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(table @ weights, axis=1)
        slope = np.einsum("lk,lke->e", np.exp(logs) - truth, table) + 0.1 * weights
        return 0.05 * weights @ weights - (truth * logs).sum(), slope

    start = np.full(table.shape[2], 0.1)
    best = torch.tensor(minimize(loss, start, jac=True, bounds=[(1e-6, None)] * len(start)).x)
    return Weighing(best.float()[None], best.float().expand(FOLDS + 1, -1))


@lru_cache(maxsize=1)
def heard(dataset: str, seed: int) -> tuple[list[Any], Labels, np.ndarray]:
    """Return every expert with its scores, which all controls share."""
    visible, test = with_budget(load(dataset), "5", seed)
    sample = preprocessed(dataset).sample
    with isolated(0), torch.no_grad():
        labels = Labels.deal(visible.labels, visible.num_classes)
        for fitter in (fitters := prior_fitters(bp.BGAT(), visible, sample)):
            fitter.prepare(sample, labels, 0)
        candidates = candidates_for(bp.BGAT(), fitters, sample, labels)
        return [(each, each.expert.cross_fit(sample, labels)) for each in candidates], labels, test


def without(dataset: str, seed: int, part: str) -> dict[str, float]:
    experts, labels, test = heard(dataset, seed)
    kept = [
        (each._replace(log_prior=0.0) if part == "prior weights" else each, found)
        for each, found in experts
        if each.name != part and not (part == "both priors" and each.is_prior)
    ]
    rule = plain_stacking if part == "SMC" else stacker.stack
    with isolated(0), patch.object(stacker, "stack", rule):
        sample = preprocessed(dataset).sample
        logits = stacker.weigh(*zip(*kept, strict=True), sample, labels, None, 1.0).logits
    probabilities, truth = logits.softmax(1).numpy()[test], load(dataset).labels[test]
    return {
        "score": score(probabilities, truth),
        "log loss": scores(probabilities, truth)["log loss"],
    }


def stacking() -> None:
    """The stack's own answer without each part, at 5 labels per class, over 2 splits."""
    runs = over(without, dataset=SMALL, seed=seeds(2), part=PARTS)
    table = means(runs, "score", "part", "dataset")
    changes = table - table.loc["nothing"]
    summary = changes.agg(["mean", "sem", "min", "idxmin"], axis=1)
    show(summary.join(means(runs, "log loss", "part")), 2)


if __name__ == "__main__":
    main(network, stacking)
