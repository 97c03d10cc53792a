"""Simulation-based calibration: ranks of the true ζ among posterior draws should be uniform."""

import argparse
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from joblib import Memory, Parallel, delayed
from scipy.stats import chisquare

import bgat_pyro as bp
from bgat_pyro.inference.engines.draws import params_at, spread
from bgat_pyro.inference.engines.gibbs.chain import BlockChain
from bgat_pyro.inference.engines.simulation import simulate
from bgat_pyro.models.priors.likelihood import ObservedPairs
from bgat_pyro.models.protocols import Params

NODES, KEPT, BINS = 8, 19, 5
PRIOR = bp.MMSBM(communities=2, concentration=0.5, off_diagonal=1e-4)


@dataclass(frozen=True, repr=False)
class CountsPairsTwice(bp.MMSBM):
    """A plausible mistake: summing over (i, j) and (j, i) in an undirected graph."""

    def log_likelihood(self, params: Params, pairs: ObservedPairs) -> torch.Tensor:
        return 2 * super().log_likelihood(params, pairs)


@dataclass(frozen=True, repr=False)
class DropsBrightPairs(bp.MMSBM):
    """A plausible mistake: taking the Poisson bound on the non-edges for their likelihood."""

    def sweeper(self, *arguments: Any) -> Any:
        chain = BlockChain(*arguments)
        chain.augmentation._bright = lambda *_: [np.zeros(0, np.int64)] * 3 + [np.zeros(0)]
        return chain


GIBBS = bp.Gibbs(sweeps=8 * KEPT, warmup=30, draws=KEPT, chains=1)
NUTS = bp.NUTS(draws=3 * KEPT, warmup=30, chains=1, max_depth=4)
CASES = {
    "NUTS": (PRIOR, NUTS, 40),
    "NUTS, pairs counted twice": (CountsPairsTwice(2, 0.5, off_diagonal=1e-4), NUTS, 30),
    "Gibbs": (PRIOR, GIBBS, 100),
    "Gibbs, without its bright pairs": (DropsBrightPairs(2, 0.5, off_diagonal=1e-4), GIBBS, 100),
    "SVI": (PRIOR, bp.SVI(200, KEPT), 40),
    "Langevin": (PRIOR, bp.Langevin(steps=25 * KEPT, warmup=150, draws=KEPT, chains=1), 100),
}


def quantities(params: Params, graph: bp.Graph) -> dict[str, float]:
    """Return functions of ζ that do not depend on how the communities are numbered."""
    memberships = params["memberships"]
    return {
        "p_01": PRIOR.edge_probabilities(params, torch.tensor([0]), torch.tensor([1])).item(),
        "overlap_01": (memberships[0] @ memberships[1]).item(),
        "largest_rate": params["block_rates"].max().item(),
        "log_likelihood": ObservedPairs(graph).exact(PRIOR.edge_probabilities, params).item(),
    }


def ranks(prior: bp.MMSBM, engine: Any, seed: int) -> pd.Series:
    """Simulate one graph, fit it, and rank the truth among the draws."""
    truth, graph = simulate(PRIOR, bp.Graph([], ids=range(NODES)), seed)
    draws = bp.fit_prior(prior, graph, engine, seed + 10**6, align=False).draws
    drawn = pd.DataFrame(quantities(params_at(draws, i), graph) for i in spread(draws, KEPT))
    return drawn.lt(pd.Series(quantities(truth, graph))).sum()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", default="results/calibration", help="delete it to start afresh")
    parser.add_argument("cases", nargs="*", help=f"of {list(CASES)}; by default all")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    cached = Memory(options.cache, verbose=0).cache(ranks)
    for name in options.cases or CASES:
        prior, engine, size = CASES[name]
        tasks = (delayed(cached)(prior, engine, seed) for seed in range(size))
        table = pd.DataFrame(Parallel(options.jobs)(tasks))
        print(f"{name}, {size} simulations: counts in each fifth of the ranks, and χ² p-value")
        for quantity, column in table.items():
            counts = np.bincount(column * BINS // (KEPT + 1), minlength=BINS)
            print(f"  {quantity:15} {counts}  {chisquare(counts).pvalue:.2g}", flush=True)


if __name__ == "__main__":
    main()
