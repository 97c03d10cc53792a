"""How often ``"auto"`` finds the number of communities."""

import numpy as np
from graphs import real_graph

import bgat_pyro as bp

MEMBERS, WITHIN, BETWEEN = 40, 10, 3
"""The size of a planted community, and a node's expected edges within it and outside."""

ENGINE = bp.Gibbs(sweeps=100, chains=1)
SEEDS = range(100, 105)


def planted(size: int, members: int, seed: int) -> bp.Graph:
    groups = np.arange(size * members) % size
    rates = WITHIN / members, BETWEEN / max(len(groups) - members, 1)
    chances = np.where(groups[:, None] == groups, *rates)
    linked = np.random.default_rng(seed).random(chances.shape) < chances
    return bp.Graph(np.argwhere(np.triu(linked)), ids=range(len(groups)))


def main() -> None:
    cases = {f"planted {k}": [planted(k, MEMBERS, s) for s in SEEDS] for k in (2, 3, 5, 10, 15, 20)}
    cases["random"] = [planted(1, 300, seed) for seed in SEEDS]
    cases["football"] = [real_graph("football")] * len(SEEDS)
    for name, graphs in cases.items():
        for prior in (bp.MMSBM("auto"), bp.DegreeCorrected("auto")):
            fits = [bp.fit_prior(prior, g, ENGINE, s) for g, s in zip(graphs, SEEDS, strict=True)]
            columns = [fit.memberships.shape[1] for fit in fits]
            modes = [int(fit.occupied_communities().idxmax()) for fit in fits]
            print(
                f"{name:11} {type(prior).__name__:16} columns {columns}, mode {modes}", flush=True
            )


if __name__ == "__main__":
    main()
