"""Eq. 11 against enumeration and closed forms."""

from itertools import combinations, product
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from planted import problem, quick

import bgat_pyro as bp
from bgat_pyro.inference.equation_11 import equation_11
from bgat_pyro.inference.isolation import isolated
from bgat_pyro.models.networks.architectures import Task
from bgat_pyro.models.networks.network import NetworkInput
from bgat_pyro.models.priors.redraw import redraw_edges


def averaged(draw_graph, logits, shape, draws, sizes):
    """Run Eq. 11 on a stand-in for a `Predictor`, whose scenes are bare edges."""
    model = SimpleNamespace(
        source=SimpleNamespace(
            draw=draw_graph,
            sharing_graphs=lambda zetas: [[zeta] for zeta in zetas],
            sample=SimpleNamespace(size=shape[0]),
        ),
        on=lambda edges, zetas: iter([lambda draw: logits(edges)]),
        inputs=SimpleNamespace(device="cpu"),
        classes=shape[1],
        stack=None,
    )
    return equation_11(model, draws, sizes, seed=0)[0]


def test_equation_11_equals_the_sum_over_all_graphs():
    graph, prior = bp.Graph([[0, 1], [2, 3]]), bp.MMSBM(communities=2, assortative=False)

    def inputs_of(edges):
        return NetworkInput(np.eye(4, dtype=np.float32), edges, torch.full((4,), -1))

    with isolated(1):
        module = bp.GAT(hidden=4, heads=2, dropout=0).build(inputs_of(graph.edges), Task(3, 0))
        for parameter in module.parameters():
            torch.nn.init.normal_(parameter)
        draws = [
            {"memberships": torch.randn(4, 2).mul(2).softmax(1), "block_rates": torch.rand(3)}
            for _ in range(2)
        ]

    def logits(edges):
        return module(inputs_of(edges)).detach()

    pairs, exact = np.array(list(combinations(range(4), 2))), np.zeros((4, 3))
    for params, present in product(draws, product([False, True], repeat=6)):
        memberships = params["memberships"]
        chances = (memberships @ prior.block_matrix(params) @ memberships.T).numpy()[*pairs.T]
        weight = np.where(present, chances, 1 - chances).prod()
        exact += weight * logits(pairs[list(present)]).softmax(1).numpy() / len(draws)

    def draw_graph(params, generator):
        return redraw_edges(prior, params, graph, generator)

    average = averaged(draw_graph, logits, (4, 3), draws, bp.Averaging(2, 500, 1))
    error = np.sqrt(average.variances[1][:, None] / 500)
    assert error.max() > 1e-3, "the graph must matter for this test to mean anything"
    assert (abs(average.mean - exact) < 4 * error + 1e-6).all()


def nested(sizes):
    """Class 0 has probability 0.5, ± 0.1 by ζ, ± 0.15 by the graph's coin and ± 0.2 by W's."""
    generator = np.random.default_rng(0)
    draws = [generator.choice([-0.1, 0.1], 4000) for _ in range(sizes.parameters)]

    def draw_graph(zeta, generator):
        return zeta + generator.choice([-0.15, 0.15], 4000)

    def logits(shift):
        chance = 0.5 + torch.tensor(shift).float() + 0.2 * (2 * torch.randint(2, (4000,)) - 1)
        return torch.stack([chance, 1 - chance], dim=1).log()

    return averaged(draw_graph, logits, (4000, 2), draws, sizes)


def test_nested_variances_match_their_closed_forms():
    average = nested(bp.Averaging(12, 4, 3))
    expected = 2 * np.square([0.1, 0.15, 0.2])  # Twice each variance, for two classes.
    np.testing.assert_allclose(average.variances[:3].mean(1), expected, rtol=0.05)
    np.testing.assert_allclose(
        average.variances.sum(0), 1 - np.square(average.mean).sum(1), atol=1e-5
    )
    np.testing.assert_allclose(
        np.square(average.error).mean(), np.square(average.mean - 0.5).sum(1).mean(), rtol=0.1
    )
    np.testing.assert_allclose(average.kept.mean(0), average.mean, atol=1e-5)


@pytest.mark.parametrize("level", range(3))
def test_a_level_with_one_draw_is_not_estimated(level):
    average = nested(bp.Averaging(*(1 if at == level else 2 for at in range(3))))
    assert np.isnan(average.variances).all(1).tolist() == [at == level for at in range(4)]


def test_kept_draws_are_thinned_to_the_limit(monkeypatch):
    monkeypatch.setattr("bgat_pyro.inference.equation_11.KEPT_BYTES", 5 * 4000 * 2 * 4)
    assert nested(bp.Averaging(3, 3, 3)).kept.shape == (5, 4000, 2)


@pytest.mark.parametrize(
    "settings, still",
    [
        ({}, []),
        ({"sampler": lambda params, graph, generator: graph.edges}, ["from_graph"]),
        ({"prior": "observed"}, ["from_parameters", "from_graph"]),
    ],
    ids=["default", "null sampler", "nothing to infer"],
)
def test_a_source_that_cannot_vary_has_a_variance_of_exactly_zero(settings, still):
    frame = quick(**settings).fit(problem(features=0, homophily=0.7)[0]).to_frame()
    sources = frame[["from_parameters", "from_graph", "from_weights"]]
    assert [name for name in sources if (sources[name] == 0).all()] == still


def test_the_variance_from_the_weights_falls_as_labels_are_added():
    def variance(labels):
        graphs = (problem(400, labels=labels, homophily=0.7, seed=seed)[0] for seed in range(3))
        return np.mean([bp.BGAT().fit(g).to_frame()["from_weights"].mean() for g in graphs])

    assert variance(2) > 2 * variance(20)
