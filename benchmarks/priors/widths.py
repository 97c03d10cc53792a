"""SVI's means and standard errors against logistic regression, with and without node effects."""

from typing import Any

import numpy as np
import pyro
import pyro.distributions as dist
import scipy.sparse as sp
import torch
from scipy.special import expit

import bgat_pyro as bp

EFFECT_SPREAD, NODE_SPREAD = 5.0, 0.7
ENGINES = {"default": bp.SVI(draws=1000), "no response": bp.SVI(299, draws=1000)}


def regression(design: Any, linked: np.ndarray, spreads: np.ndarray) -> tuple[Any, Any]:
    """Return the mode and standard errors of a logistic regression with normal priors."""
    weights = np.zeros(len(spreads))
    for _ in range(15):
        chance = expit(design @ weights)
        curvature = design.T @ (design * (chance * (1 - chance))[:, None]) + np.diag(spreads**-2)
        weights += np.linalg.solve(curvature, design.T @ (linked - chance) - weights / spreads**2)
    return weights[:3], np.sqrt(np.diag(np.linalg.inv(curvature)))[:3]


def compare(nodes: int, node_effects: bool) -> None:
    """The effects are an intercept, a shared kind, and the sum of two ages that are not centred."""
    generator, (source, target) = np.random.default_rng(100), np.triu_indices(nodes, 1)
    age, kind = generator.normal(3, 1, nodes), generator.integers(2, size=nodes)
    terms = np.c_[np.ones(len(source)), kind[source] == kind[target], age[source] + age[target]]
    ends = sp.eye_array(nodes, nodes * node_effects, format="csr")
    design = sp.hstack([sp.csr_array(terms), ends[source] + ends[target]], format="csr")
    spreads = np.repeat([EFFECT_SPREAD, NODE_SPREAD], [3, ends.shape[1]])
    truth = np.r_[-np.log(nodes), 1.2, 0.2, generator.normal(0, spreads[3:])]
    linked = generator.random(len(source)) < expit(design @ truth)
    ages, kinds = torch.tensor(age).float(), torch.tensor(kind)

    def prior(graph: bp.Graph) -> Any:
        b = pyro.sample("effects", dist.Normal(torch.zeros(3), EFFECT_SPREAD).to_event(1))
        own = b[0] / 2 + b[2] * ages
        if node_effects:
            own += pyro.sample("pull", dist.Normal(torch.zeros(nodes), NODE_SPREAD).to_event(1))
        return lambda i, j: torch.sigmoid(own[i] + own[j] + b[1] * (kinds[i] == kinds[j]))

    graph = bp.Graph(np.c_[source, target][linked], ids=range(nodes))
    means, errors = regression(design, linked, spreads)
    for name, engine in ENGINES.items():
        drawn = bp.fit_prior(prior, graph, engine, 100).draws.samples["effects"][0]
        gaps, ratios = (drawn.mean(0) - means).round(3), (drawn.std(0) / errors).round(2)
        print(nodes, node_effects, name, "gaps", gaps, "errors", errors.round(3), "ratios", ratios)


if __name__ == "__main__":
    for case in ((60, False), (60, True), (600, False), (600, True)):
        compare(*case)
