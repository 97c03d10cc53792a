"""Eq. 11 against enumeration and closed forms."""

from itertools import combinations, product

import numpy as np
import pytest
import torch

import bgat_pyro as bp
from bgat_pyro.inference.classifier.predictor import Predictor
from bgat_pyro.inference.equation_11 import equation_11
from bgat_pyro.inference.isolation import isolated
from bgat_pyro.models.edges.redraw import redraw_edges
from bgat_pyro.models.networks.architectures import Network


def test_equation_11_equals_the_sum_over_all_graphs():
    graph, prior = bp.Graph([[0, 1], [2, 3]]), bp.MMSBM(communities=2, assortative=False)
    with isolated(1):
        module = bp.GAT(hidden=4, heads=2, dropout=0).build(4, 3)
        for parameter in module.parameters():
            torch.nn.init.normal_(parameter)
        draws = [
            {"memberships": torch.randn(4, 2).mul(2).softmax(1), "block_rates": torch.rand(3)}
            for _ in range(2)
        ]
    predictor = Predictor(module, np.eye(4, dtype=np.float32), torch.zeros(4, 3))

    pairs, exact = np.array(list(combinations(range(4), 2))), np.zeros((4, 3))
    for params, present in product(draws, product([False, True], repeat=6)):
        memberships = params["memberships"]
        chances = (memberships @ prior.block_matrix(params) @ memberships.T).numpy()[*pairs.T]
        weight = np.where(present, chances, 1 - chances).prod()
        exact += weight * predictor.probabilities(pairs[list(present)]) / len(draws)

    def draw_graph(params, generator):
        return redraw_edges(prior, params, graph, generator)

    average = equation_11(predictor, draw_graph, draws, bp.Averaging(2, 500, 1), seed=0)
    error = np.sqrt(average.variances[1][:, None] / 1000)
    assert error.max() > 1e-3, "the graph must matter for this test to mean anything"
    assert (abs(average.mean - exact) < 4 * error + 1e-6).all()


class Additive(Network):
    """Class 0 has probability 0.5, ± 0.15 by a node's edge, ± 0.1 by a coin."""

    def forward(self, features, graph):
        coin = 2.0 * torch.randint(2, (graph.size,)) - 1
        chance = 0.5 + 0.15 * (2 * graph.degrees[:, 0] - 3) + 0.1 * coin
        return torch.stack([chance, 1 - chance], dim=1).log()


def nested(sizes):
    """Each of 2,000 pairs is linked with probability 0.1 or 0.9, as ζ says."""
    pairs, generator = np.arange(4000).reshape(-1, 2), np.random.default_rng(0)
    draws = [{"p": generator.choice([0.1, 0.9], 2000)} for _ in range(sizes.parameters)]
    predictor = Predictor(Additive(), np.ones((4000, 1), np.float32), torch.zeros(4000, 2))

    def draw_graph(params, generator):
        return pairs[generator.random(2000) < params["p"]]

    return equation_11(predictor, draw_graph, draws, sizes, seed=0)


def test_nested_variances_match_their_closed_forms():
    average = nested(bp.Averaging(12, 4, 3))
    # Twice each variance, for two classes: Var ζ = (0.3 · 0.4)², E Var G = 0.3² · 0.09.
    expected = 2 * np.array([0.12**2, 0.3**2 * 0.09, 0.1**2])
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
