"""The priors' likelihoods and kernels, against enumeration and their plain definitions."""

import itertools

import numpy as np
import pytest
import torch
from own_prior import Popularity, planted
from pyro import poutine
from torch.distributions import Dirichlet

import bgat_pyro as bp
from bgat_pyro.inference.engines import dirichlet, simplex
from bgat_pyro.inference.isolation import isolated
from bgat_pyro.models.kernels.pair_dots import pair_dots, plain_pair_dots
from bgat_pyro.models.priors import likelihood
from bgat_pyro.models.priors.distributions import draw_shares
from bgat_pyro.models.priors.likelihood import ObservedPairs
from bgat_pyro.models.priors.mmsbm import equation_9
from bgat_pyro.models.priors.pairs import all_pairs, count_pairs, uniform_pairs
from bgat_pyro.models.priors.series import (
    TOLERANCE,
    odds_series,
    plain_odds_series,
    plain_series,
    series,
)
from bgat_pyro.models.priors.sites import run_model


@pytest.fixture(autouse=True)
def seeded():
    with isolated(0):
        yield


def leaves(prior, graph, scale=1.0):
    params = run_model(prior, graph)
    if "block_rates" in params:
        params["block_rates"] = torch.rand_like(params["block_rates"]) * scale
    return {name: value.double().requires_grad_() for name, value in params.items()}


def with_gradient(value, params):
    parts = torch.autograd.grad(value, list(params.values()), materialize_grads=True)
    return torch.cat([value.detach().view(1), *(part.ravel() for part in parts)])


def dense_sum(prior, params, graph):
    """The likelihood from a full adjacency matrix, sharing no code with ObservedPairs."""
    state = torch.zeros(graph.num_nodes, graph.num_nodes, dtype=torch.int64)
    state[tuple(graph.edges.T)], state[tuple(graph.unobserved.T)] = 1, 2
    counted = (state < 2) & ~torch.eye(graph.num_nodes, dtype=torch.bool)
    source, target = (counted if graph.directed else counted.triu()).nonzero().T
    chance = prior.edge_probabilities(params, source, target)
    return torch.where(state[source, target] == 1, chance, 1 - chance).log().sum()


def masked(nodes, rate, directed=False):
    graph = planted(nodes, [[rate, rate / 4], [rate / 2, rate]], directed=directed)
    others = np.random.default_rng(1).integers(nodes, size=(5 * nodes, 2))
    return graph.with_edges(graph.edges, np.vstack([graph.edges[::9], others]))


@pytest.mark.parametrize(
    ("assortative", "directed"), [(True, False), (False, False), (False, True)]
)
def test_likelihood_equals_equation_9_summed_over_every_z(assortative, directed):
    prior = bp.MMSBM(2, concentration=1, assortative=assortative, off_diagonal=0.05)
    hidden = [[1, 0], [2, 0], [1, 2]] if directed else None
    graph = bp.Graph([[0, 1], [2, 1]], directed=directed, unobserved=hidden)
    source, target, linked = torch.tensor([[0, 0, 2], [1, 2, 1], [1, 0, 1]])
    params, terms = leaves(prior, graph), []
    for z in itertools.product(range(2), repeat=6):
        given = params | {"z_source": torch.tensor(z[:3]), "z_target": torch.tensor(z[3:])}
        model = poutine.trace(poutine.condition(equation_9, given))
        trace = model.get_trace(prior, graph, source, target, linked.double())
        terms.append(trace.log_prob_sum(lambda name, site: name not in params))
    expected = with_gradient(torch.stack(terms).logsumexp(0), params)
    found = with_gradient(prior.log_likelihood(params, ObservedPairs(graph)), params)
    torch.testing.assert_close(found[0], expected[0], rtol=1e-6, atol=0)
    # Categorical renormalises π, so the gradients can only agree along the simplex.
    along = [(rows := g[1:7].view(3, 2))[:, 0] - rows[:, 1] for g in (found, expected)]
    torch.testing.assert_close(*along, rtol=1e-5, atol=1e-7)
    torch.testing.assert_close(found[7:], expected[7:], rtol=1e-5, atol=1e-7)


def test_equation_9_runs_forwards_with_the_same_edge_probability():
    prior, graph = bp.MMSBM(3, concentration=1, assortative=False), bp.Graph([[0, 1]])
    params = run_model(prior, graph)
    source = torch.zeros(20_000, dtype=torch.int64)
    linked = poutine.condition(equation_9, params)(prior, graph, source, source + 1)
    chance = prior.edge_probabilities(params, source[:1], source[:1] + 1).item()
    assert abs(linked.mean() - chance) < 4 * np.sqrt(chance * (1 - chance) / len(source))


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("scale", [0.02, 0.6])
def test_series_stays_within_its_bound_and_fused_equals_plain(directed, scale):
    prior, graph = bp.MMSBM(3, assortative=False), masked(150, 0.05, directed)
    params, pairs = leaves(prior, graph, scale), ObservedPairs(graph)
    results = []
    for function in (series, plain_series):
        value, bound = function(params["memberships"], prior.block_matrix(params), pairs)
        results.append((with_gradient(value, params), torch.tensor(bound)))
    torch.testing.assert_close(*results)
    exact = with_gradient(dense_sum(prior, params, graph), params)
    present = prior.edge_probabilities(params, *torch.tensor(graph.edges.T)).log().sum()
    assert 0 < results[0][0][0] - exact[0] <= bound * (present - exact[0])
    assert (bound <= TOLERANCE) == (scale == 0.02)
    if bound <= TOLERANCE:
        assert (results[0][0] - exact)[1:].norm() < TOLERANCE * exact[1:].norm()


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("prior", [bp.MMSBM(2), Popularity()], ids=["mmsbm", "own"])
def test_exact_sum_in_chunks_equals_the_dense_sum(prior, directed):
    graph = masked(600, 0.05, directed)
    params = leaves(prior, graph)
    found = 3 * ObservedPairs(graph).log_likelihood(prior, params)
    expected = 3 * dense_sum(prior, params, graph)
    torch.testing.assert_close(with_gradient(found, params), with_gradient(expected, params))


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize(
    "prior", [bp.MMSBM(2), bp.DegreeCorrected(2), Popularity()], ids=["mmsbm", "degrees", "own"]
)
def test_subsampling_is_unbiased(prior, directed):
    graph = masked(320, 0.05, directed)
    params, pairs = leaves(prior, graph), ObservedPairs(graph, may_sample=True)
    exact = with_gradient(dense_sum(prior, params, graph), params)
    probe = torch.randn_like(exact)
    estimates = torch.stack(
        [with_gradient(pairs.log_likelihood(prior, params), params) for _ in range(100)]
    )
    for values, truth in ((estimates[:, 0], exact[0]), (estimates @ probe, exact @ probe)):
        assert values.std() > 0
        assert abs(values.mean() - truth) < 4 * values.std() / 10


@pytest.mark.parametrize("directed", [False, True])
def test_a_table_and_a_search_keep_the_same_non_edges(directed, monkeypatch):
    graph, kept = masked(40, 0.3, directed), []
    for table_bytes in (0, 10**6):
        monkeypatch.setattr(likelihood, "TABLE_BYTES", table_bytes)
        with isolated(0):
            kept.append(np.column_stack(ObservedPairs(graph).sample_by_degree()[:2]))
    np.testing.assert_array_equal(*kept)
    listed = np.vstack([graph.edges, graph.unobserved, np.arange(40).repeat(2).reshape(-1, 2)])
    assert len(kept[0]) > 100
    assert not set(map(tuple, kept[0])) & set(map(tuple, listed))


def test_large_graph_is_refused_where_only_the_exact_sum_will_do():
    path = bp.Graph(np.arange(4000).reshape(-1, 2))
    with pytest.raises(ValueError, match="limited to 3,000 nodes.*langevin"):
        bp.fit_prior(Popularity(), path, "nuts")
    assert bp.fit_prior(Popularity(), path, bp.SVI(3, 2)).draws.samples["level"].shape == (1, 2)


@pytest.mark.parametrize(("nodes", "directed"), [(1, False), (6, False), (7, False), (6, True)])
def test_a_full_sample_of_pairs_lists_each_once(nodes, directed):
    graph = bp.Graph([], ids=range(nodes), directed=directed)
    expected = (itertools.permutations if directed else itertools.combinations)(range(nodes), 2)
    listed = np.vstack(list(all_pairs(graph)))
    assert list(map(tuple, listed)) == list(expected)
    assert len(listed) == count_pairs(graph)
    np.testing.assert_array_equal(uniform_pairs(graph, 99, np.random.default_rng(0)), listed)


def test_pair_dots_equals_its_definition():
    sides = {name: torch.randn(9, 5, requires_grad=True) for name in ("left", "right")}
    ends, weights = torch.randint(9, (2, 40)), torch.randn(40)
    results = [f(*sides.values(), *ends) @ weights for f in (pair_dots, plain_pair_dots)]
    torch.testing.assert_close(*(with_gradient(result, sides) for result in results))
    with pytest.raises(IndexError, match="out of range"):
        pair_dots(*sides.values(), *(ends + 5))


@pytest.mark.parametrize("point", [[0.3], [0.3, -1.2, 0.8]])
def test_stick_breaking_has_the_right_jacobian_and_inverse(point):
    point = torch.tensor(point, dtype=torch.float64)

    def shares(free):
        return simplex.log_shares(simplex.logits(free)[0]).exp()

    slopes = torch.autograd.functional.jacobian(lambda free: shares(free)[:-1], point)
    jacobian = shares(point).log().sum() + simplex.logits(point)[1]
    torch.testing.assert_close(jacobian, slopes.slogdet()[1])
    torch.testing.assert_close(simplex.coordinates(shares(point)), point)


@pytest.mark.parametrize("rows", [1, 5000])
def test_dirichlet_divergence_equals_torch(rows):
    own = torch.randn(5000, 4, dtype=torch.float64).mul(2).exp().requires_grad_()
    prior = torch.rand(rows, 4, dtype=torch.float64).add(0.05).requires_grad_()
    results = [
        with_gradient(f(own, prior.expand(5000, 4)), {"own": own, "prior": prior})
        for f in (dirichlet.divergence, dirichlet.plain_divergence)
    ]
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("directed", [False, True])
def test_fused_sampled_likelihoods_equal_their_definitions(directed):
    prior, graph = bp.MMSBM(3, assortative=False), masked(150, 0.05, directed)
    params, pairs = leaves(prior, graph), ObservedPairs(graph, may_sample=True)

    def estimates(of_chances, of_odds):
        rows, rates = params["memberships"], prior.block_matrix(params)
        with isolated(1):
            values = of_chances(rows, rates, pairs)[0], of_odds(3 * rows @ rates, rows, pairs)
        return with_gradient(values[0] + 2 * values[1], params)

    fused, plain = estimates(series, odds_series), estimates(plain_series, plain_odds_series)
    torch.testing.assert_close(fused, plain)


@pytest.mark.parametrize("draw", [dirichlet.draw, draw_shares])
@pytest.mark.parametrize("alpha", [[0.01, 0.05, 2.0], [0.7, 1.0, 3.0], [30.0, 2.0, 200.0]])
def test_dirichlet_draws_have_the_moments_and_gradients_of_the_closed_form(draw, alpha):
    alpha, size = torch.tensor(alpha, requires_grad=True), 100_000
    weights = torch.tensor([1.0, -2.0, 0.5])
    rows = alpha.detach().repeat(size, 1).requires_grad_()
    values = draw(rows).square() @ weights
    exact = (Dirichlet(alpha).variance + Dirichlet(alpha).mean ** 2) @ weights
    found = torch.column_stack([values.detach(), *torch.autograd.grad(values.sum(), rows)])
    error = found.mean(0) - with_gradient(exact, {"alpha": alpha})
    assert (error.abs() < 4 * found.std(0) / size**0.5).all()
