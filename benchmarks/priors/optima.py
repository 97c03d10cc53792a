"""How often a default fit of a hand-written prior lands in a poor optimum, and whether it says so.

A fit is poor if its edge probabilities are further from the planted ones, in mean squared error,
than 1.5 times those of a fit that began at the planted communities.
"""

import argparse
from typing import Any

import numpy as np
import pandas as pd
import pyro
import pyro.distributions as dist
import torch
from joblib import Memory

import bgat_pyro as bp
from bgat_pyro.inference.engines.draws import infer

NODES, GROUPS, POOR = 72, 4, 1.5
SIZES = [28, 20, 14, 10]


def hierarchical(graph: bp.Graph) -> Any:
    """Block log odds that are pooled, which lets every block become alike."""
    level = pyro.sample("level", dist.Normal(-2.0, 1.0))
    spread = pyro.sample("spread", dist.HalfNormal(1.0))
    offsets = pyro.sample("offsets", dist.Normal(torch.zeros(GROUPS, GROUPS), 1.0).to_event(2))
    with pyro.plate("nodes", graph.num_nodes):
        shares = pyro.sample("shares", dist.Dirichlet(torch.full((GROUPS,), 0.2)))
    rates = torch.sigmoid(level + spread * (offsets + offsets.T) / 2)
    return lambda source, target: (shares @ rates @ shares.T)[source, target]


def softmax(graph: bp.Graph) -> Any:
    """Memberships that are no site."""
    logits = pyro.sample("logits", dist.Normal(torch.zeros(NODES, GROUPS), 3.0).to_event(2))
    odds = pyro.sample("odds", dist.Normal(torch.zeros(2), 3.0).to_event(1))
    overlap = logits.softmax(1) @ logits.softmax(1).T
    return lambda source, target: torch.sigmoid(odds[0] + odds[1] * overlap[source, target])


def factors(graph: bp.Graph) -> Any:
    """Poisson factorisation."""
    weights = pyro.sample("weights", dist.Gamma(torch.full((NODES, GROUPS), 0.3), 2.0).to_event(2))
    return lambda source, target: -torch.expm1(-(weights @ weights.T)[source, target])


PRIORS = {prior.__name__: prior for prior in (hierarchical, softmax, factors)}


def trial(name: str, seed: int) -> dict[str, Any]:
    groups, pairs = np.repeat(np.arange(GROUPS), SIZES), np.transpose(np.triu_indices(NODES, 1))
    truth = np.where(np.equal(*groups[pairs.T]), 0.4, 0.05)
    graph = bp.Graph(
        pairs[np.random.default_rng(seed).random(len(pairs)) < truth], ids=range(NODES)
    )
    fit = bp.fit_prior(PRIORS[name], graph, seed=seed)
    engine, planted = bp.SVI(200, 50), 0.9 * np.eye(GROUPS)[groups] + 0.1 / GROUPS
    told = infer(fit.prior, graph, engine, seed, memberships=planted)
    fits = fit, bp.Posterior(fit.prior, graph, told, engine)
    error, least = (np.square(each.row_probabilities(pairs, 50) - truth).mean() for each in fits)
    found = fit.diagnose(misfit=False)
    return {"prior": name, "error": error / least, "findings": found.names, **found.measures}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--cache", default="results/optima", help="delete it to start afresh")
    options = parser.parse_args()
    cached = Memory(options.cache, verbose=0).cache(trial)
    table = pd.DataFrame(cached(p, 100 + seed) for seed in range(options.seeds) for p in PRIORS)
    print(table.round(2).to_string())
    poor, flagged = (table.error > POOR).rename("poor"), table.findings.map(bool).rename("flagged")
    print(pd.crosstab(table.prior, [poor, flagged]))


if __name__ == "__main__":
    main()
