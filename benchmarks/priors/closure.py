"""Triadic closure against the degree-corrected prior: triangles, and the held-out log score."""

from graphs import real_graph

import bgat_pyro as bp

PRIORS = ["degree-corrected", "triadic-closure"]
ENGINE = bp.Gibbs(sweeps=150, draws=50, chains=1)


def main() -> None:
    for name in ("football", "cora"):
        graph = real_graph(name)
        for prior in PRIORS:
            check = bp.fit_prior(prior, graph, ENGINE, 100).predictive_check(30, 100)
            print(f"{name}, {prior}\n{check.table.loc[['density', 'triangles']]}")
        for seed in (100, 101, 102):
            table = bp.compare_priors(PRIORS, graph, ENGINE, seed, classify=False)
            print(table[["log_score", "behind", "behind_se", "auc"]].round(3), flush=True)


if __name__ == "__main__":
    main()
