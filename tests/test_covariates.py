"""Covariates against logistic regression, enumeration and simulation."""

import itertools

import networkx as nx
import numpy as np
import pandas as pd
import pyro
import pyro.distributions as dist
import pytest
import scipy.sparse as sp
import torch
from matplotlib.figure import Figure
from own_prior import Overlap, planted
from pyro.infer import Predictive
from scipy.special import expit

import bgat_pyro as bp
from bgat_pyro.inference.engines.simulation import simulate
from bgat_pyro.inference.isolation import isolated
from bgat_pyro.inference.names import resolve_prior
from bgat_pyro.models.priors.likelihood import ObservedPairs
from bgat_pyro.models.priors.pairs import all_pairs, among
from bgat_pyro.models.priors.redraw import pair_probabilities, redraw_edges
from bgat_pyro.models.priors.terms import read_terms, term_values
from bgat_pyro.models.protocols import HasMemberships
from bgat_pyro.models.settings import label

QUICK = bp.SVI(20, 5, 1)
SMALL = planted(20, [[0.6, 0.1], [0.1, 0.6]])
ARCS = planted(20, [[0.6, 0.1], [0.1, 0.6]], directed=True)
AGE = np.arange(20.0)
TERMS = {"same": bp.same(AGE % 3), "km/h": bp.difference(AGE)}


def popularity(graph):
    with pyro.plate("nodes", graph.num_nodes):
        pull = pyro.sample("pull", dist.Normal(-1.0, 1.0))
    return lambda source, target: torch.sigmoid(pull[source] + pull[target])


def every_pair(graph):
    return np.vstack(list(all_pairs(graph)))


def drawn(log_odds, directed=False, seed=0):
    links = np.random.default_rng(seed).random(log_odds.shape) < expit(log_odds)
    edges = np.argwhere(links if directed else np.triu(links))
    return bp.Graph(edges, ids=range(len(links)), directed=directed)


def test_without_a_base_it_is_logistic_regression_in_any_units():
    generator = np.random.default_rng(0)
    kind, born = generator.integers(3, size=70), generator.normal(2000, 8, 70)
    metres = np.abs(np.subtract.outer(*[generator.uniform(0, 5000, 70)] * 2))
    columns = [kind[:, None] == kind, metres, np.tile(born[:, None], 70), np.ones((70, 70))]
    graph = drawn(columns[0] - metres / 2000 + 0.05 * (columns[2] - 2000) - 1, directed=True)
    pairs = every_pair(graph)
    table, linked = (
        np.column_stack([c[tuple(pairs.T)] for c in columns]),
        among(pairs, graph.edges, 70),
    )
    best = np.zeros(4)
    for _ in range(20):
        chance = expit(table @ best)
        information = (table.T * chance * (1 - chance)) @ table
        best += np.linalg.solve(information, table.T @ (linked - chance))
    errors = np.sqrt(np.linalg.inv(information).diagonal())

    terms = {"kind": bp.same(kind), "metres": metres, "born": bp.sender(born)}
    posterior = bp.fit_prior(bp.Covariates(terms), graph, bp.SVI(300, 400, 1))
    effects = posterior.effects(0.9)
    assert list(effects.index) == [*terms, "intercept"]
    assert list(effects.columns) == ["mean", "low", "high"]
    assert (abs(effects["mean"] - best) < 0.5 * errors).all()
    np.testing.assert_allclose((effects.high - effects.low) / 3.29, errors, rtol=0.25)
    ax = bp.plots.effects(posterior, ax=Figure().subplots())
    assert [text.get_text() for text in ax.get_yticklabels()] == list(terms)
    np.testing.assert_allclose(ax.lines[-1].get_xdata(), effects["mean"][:3])


def test_a_base_removes_what_the_communities_confound():
    group = np.arange(80) % 2
    kind = np.where(np.random.default_rng(0).random(80) < 0.8, group, 1 - group)
    graph = drawn(-3.5 + 2.5 * (group[:, None] == group) + 0.5 * (kind[:, None] == kind))
    naive, adjusted = (
        bp.fit_prior(bp.Covariates({"kind": bp.same(kind)}, base), graph, bp.SVI(200, 50, 1))
        for base in (None, bp.DegreeCorrected(2))
    )
    assert naive.effects()["low"]["kind"] > 0.7
    assert adjusted.effects()["mean"]["kind"] == pytest.approx(0.5, abs=0.25)
    assert abs(np.corrcoef(adjusted.memberships[:, 0], group)[0, 1]) > 0.95


@pytest.mark.parametrize("base", [None, "mmsbm", "latent-space", popularity, Overlap()])
def test_any_base_keeps_the_contract_and_passes_on_its_memberships(base):
    prior = bp.Covariates(TERMS, base)
    assert bp.check_prior(prior, SMALL).names == []
    posterior = bp.fit_prior(prior, SMALL, QUICK)
    has_communities = base == "mmsbm" or isinstance(base, Overlap)
    assert isinstance(posterior.prior, HasMemberships) == has_communities
    assert np.isfinite(posterior.effects()).all(axis=None)
    with isolated(0):
        forwards = Predictive(posterior.pyro_model(), num_samples=3, parallel=True)(observed=False)
    assert forwards["edges"].shape == (3, 190)


def test_values_go_by_row_id_or_column_and_gaps_get_their_own_term():
    ids, kinds = [3, 1, 2], ["a", "b", "a"]
    graph = bp.Graph([[0, 1]], pd.DataFrame({"age": [7.0, 9.0, 8.0]}, ids), ids=ids)
    by_id = {1: "b", 2: "a", 3: "a", 4: "stranger"}
    square = np.array([[np.nan, 2, 1], [2, 0, 1], [1, 1, 0]])
    terms = {
        **{
            f"same {n}": bp.same(each)
            for n, each in enumerate([kinds, by_id, pd.Series(by_id).rename(str)])
        },
        "column": bp.difference("age"),
        "array": square,
        "sparse": sp.coo_array(np.nan_to_num(square)),
        "frame": pd.DataFrame(square, ids, ids).sort_index(),
        "function": lambda source, target: square[source, target],
        "gap": bp.same(["a", None, "a"]),
        "sender": bp.sender([1, 2, 4]),
    }
    read = read_terms(terms, graph)
    assert list(read)[-2] == "gap (unknown)"
    expected = [[0, 1, 0]] * 3 + [[2, 1, 1]] * 5 + [[np.nan, 1, np.nan], [1, 0, 1], [3, 5, 6]]
    np.testing.assert_array_equal(term_values(read, every_pair(graph)).T, expected)
    np.testing.assert_array_equal(
        term_values(read, np.array([[0, 1]]))[0], np.array(expected)[:, 0]
    )
    ends = read_terms({"s": bp.sender(AGE), "r": bp.receiver(AGE)}, ARCS)
    assert term_values(ends, np.array([[4, 9]])).tolist() == [[4, 9]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"terms": {"x": bp.same([1, 2])}}, "'x' needs a value for each of the 20 nodes"),
        ({"terms": {"x": bp.same(pd.Series(AGE, AGE + 1))}}, "by id, and lacks 0"),
        ({"terms": {"x": bp.difference(["a"] * 20)}}, "node 0 has 'a'.*same"),
        ({"terms": {"x": bp.same(AGE)}}, "'x' does not vary"),
        ({"terms": {"x": AGE}}, "Wrap values of nodes"),
        ({"terms": {"x": np.eye(3)}}, r"shape \(20, 20\)"),
        ({"terms": {"x": np.triu(np.ones((20, 20)))}}, "must be symmetric"),
        ({"terms": {"x": np.full((20, 20), np.inf)}}, "is inf for the rows"),
        ({"terms": {"x": lambda source, target: 1.0}}, "one number for each"),
        ({"terms": [bp.same(AGE)]}, "must map names"),
        ({"terms": TERMS, "base": "triadic-closure"}, "TriadicClosure.*independent pairs"),
        ({"terms": TERMS, "base": "node-copying"}, "NodeCopying"),
        ({"reciprocity": True}, "needs a directed graph"),
    ],
)
def test_bad_terms_and_bases_are_named(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        bp.fit_prior(bp.Covariates(**arguments), SMALL, QUICK)


def test_reciprocity_sums_to_one_and_its_draws_match_its_likelihood():
    nodes = bp.Graph([], ids=range(3), directed=True)
    prior = resolve_prior(bp.Covariates({"s": bp.sender([0, 1, 3])}, reciprocity=True), nodes)
    params = {
        "standard_effects": torch.tensor([0.7, 0.8]),
        "standard_intercept": torch.tensor(-1.0),
    }
    pairs, outcomes = every_pair(nodes), np.array(list(itertools.product([False, True], repeat=6)))

    def chance(linked, hidden=None):
        graph = nodes.with_edges(pairs[linked], hidden)
        return prior.log_likelihood(params, ObservedPairs(graph)).exp().item()

    chances = np.array([chance(each) for each in outcomes])
    assert chances.sum() == pytest.approx(1, abs=1e-5)
    assert chance(outcomes[21], pairs[:1]) == pytest.approx(chances[[21, 53]].sum(), rel=1e-4)
    given = resolve_prior(prior, nodes.with_edges(pairs[outcomes[10]]))
    expected = chances[42] / chances[[10, 42]].sum()
    assert pair_probabilities(given, params, pairs[:1])[0] == pytest.approx(expected, rel=1e-4)
    generator = np.random.default_rng(0)
    graphs = [among(pairs, redraw_edges(prior, params, nodes, generator), 3) for _ in range(1000)]
    seen = np.bincount(np.array(graphs) @ 2 ** np.arange(5, -1, -1), minlength=64)
    assert (abs(seen - 1000 * chances) < 4 * np.sqrt(1000 * chances) + 2).all()


def test_missed_reciprocity_is_noticed_and_then_reproduced():
    edges = planted(60, [[0.08]], directed=True).edges
    graph = bp.Graph([*edges, *edges[::4, ::-1]], directed=True)
    plain = bp.fit_prior(bp.MMSBM(1), graph, bp.SVI(60, 20, 1))
    assert "reciprocity" in plain.diagnose().names
    mutual = bp.fit_prior(bp.Covariates(reciprocity=True), graph, bp.SVI(200, 50, 1))
    row = mutual.predictive_check(30).table.loc["reciprocity"]
    assert row["observed"] == pytest.approx(among(graph.edges[:, ::-1], graph.edges, 60).mean())
    assert row["median"] == pytest.approx(row["observed"], abs=0.04)
    assert "reciprocity" not in mutual.diagnose().names
    with pytest.raises(ValueError, match="reciprocity=True.*depend on each other"):
        bp.fit_prior(mutual.prior, graph, measurement=bp.EdgeNoise())


@pytest.mark.parametrize("base", [None, bp.DegreeCorrected(2, degree_spread=0.5)], ids=label)
def test_thinning_draws_the_stated_edges_without_visiting_every_pair(base):
    nodes = bp.Graph([], ids=range(600))
    prior = resolve_prior(bp.Covariates({"x": bp.same(np.arange(600) % 5)}, base), nodes)
    params = simulate(base, nodes, 0)[0] if base else {"standard_intercept": torch.tensor(-4.0)}
    params["standard_effects"] = torch.tensor([1.0])
    thinning = prior._thinning(params, nodes)
    assert thinning._cost < 600**2 / 8
    pairs, generator = every_pair(nodes), np.random.default_rng(0)
    edges = np.vstack([redraw_edges(prior, params, nodes, generator) for _ in range(5)])
    expected = 5 * np.bincount(np.diff(pairs)[:, 0] % 5, pair_probabilities(prior, params, pairs))
    assert (abs(np.bincount(np.diff(edges)[:, 0] % 5) - expected) < 4 * np.sqrt(expected)).all()


def test_a_large_graph_is_fitted_and_checked():
    generator, size = np.random.default_rng(0), 30_000
    ends = generator.integers(size, size=(60_000, 2))
    graph = bp.Graph(ends[(np.diff(ends)[:, 0] % 2 == 0) | (np.arange(60_000) % 3 == 0)])
    prior = bp.Covariates({"parity": lambda source, target: (source - target) % 2 == 0})
    posterior = bp.fit_prior(prior, graph, bp.SVI(80, 10, 1))
    assert posterior.effects()["mean"]["parity"] == pytest.approx(np.log(3), abs=0.1)
    row = posterior.predictive_check(2).table.loc["density"]
    assert row["median"] == pytest.approx(row["observed"], rel=0.1)


def test_a_posterior_is_saved_and_exported_with_its_effects(tmp_path):
    terms = TERMS | {"table": np.add.outer(AGE, AGE**2), "list": sp.csr_array(np.eye(20, k=1))}
    posterior = bp.fit_prior(bp.Covariates(terms, "mmsbm", reciprocity=True), ARCS, QUICK)
    posterior.save(tmp_path / "posterior.bgat")
    again = bp.load(tmp_path / "posterior.bgat")
    pd.testing.assert_frame_equal(again.effects(), posterior.effects())
    np.testing.assert_array_equal(again.edge_probabilities(), posterior.edge_probabilities())
    exported = posterior.to_arviz().posterior["effect of km per h"]
    assert float(exported.mean()) == pytest.approx(posterior.effects()["mean"]["km/h"])

    prior = bp.Covariates({"own": lambda source, target: source + target}, popularity)
    posterior = bp.fit_prior(prior, SMALL, QUICK)
    posterior.save(tmp_path / "own.bgat")
    again = bp.load(tmp_path / "own.bgat", prior=prior)
    pd.testing.assert_frame_equal(again.effects(), posterior.effects())


def test_a_term_on_the_labels_cannot_enter_a_fit_that_predicts_them():
    club = nx.karate_club_graph()
    nodes = pd.DataFrame({"id": list(club), "club": [club.nodes[n]["club"] for n in club]})
    graph = bp.read_graph(pd.DataFrame(club.edges, columns=["source", "target"]), nodes, "club")
    with pytest.raises(ValueError, match="'club', the column of labels"):
        bp.BGAT(prior=bp.Covariates({"same club": bp.same("club")})).fit(graph)
