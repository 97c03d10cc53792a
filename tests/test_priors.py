"""Every prior under every engine, graph draws, and the contract check."""

from dataclasses import replace

import numpy as np
import pyro
import pyro.distributions as dist
import pytest
import torch
from own_prior import Overlap, Popularity, planted

import bgat_pyro as bp
from bgat_pyro.inference.engines.draws import count, infer, params_at
from bgat_pyro.inference.engines.gibbs.chain import BlockChain
from bgat_pyro.inference.engines.simulation import simulate
from bgat_pyro.inference.names import PRIORS
from bgat_pyro.models.priors.communities import regroup
from bgat_pyro.models.priors.likelihood import ObservedPairs
from bgat_pyro.models.priors.pairs import all_pairs, among, as_modelled
from bgat_pyro.models.priors.redraw import pair_probabilities, redraw_edges
from bgat_pyro.models.protocols import has_likelihood

AUTO = {"auto": bp.MMSBM("auto", most_communities=3)}
EVERY_PRIOR = PRIORS | AUTO | {"own": Popularity(), "own-communities": Overlap()}
QUICK = {
    "svi": bp.SVI(steps=40, draws=10),
    "gibbs": bp.Gibbs(10, draws=5, chains=2),
    "nuts": bp.NUTS(draws=5, warmup=15, chains=2, max_depth=3),
    "langevin": bp.Langevin(steps=20, warmup=30, draws=5, chains=2),
    "map": bp.MAP(steps=40),
}


def small(directed=False):
    graph = planted(24, [[0.6, 0.05], [0.05, 0.6]], directed=directed)
    features = np.random.default_rng(0).normal(graph.labels[:, None], size=(24, 3))
    return bp.Graph(graph.edges, features, graph.labels, directed=directed)


@pytest.mark.parametrize("engine", QUICK)
@pytest.mark.parametrize("name", EVERY_PRIOR)
def test_every_prior_works_with_every_engine(name, engine):
    prior, graph = EVERY_PRIOR[name], small(name == "directed")
    if engine == "gibbs" and name in ("latent-space", "own", "own-communities"):
        pytest.skip("without sweeps it runs NUTS, which has its own case")
    posterior = bp.fit_prior(prior, graph, QUICK[engine])
    pairs = np.vstack(list(all_pairs(graph)))
    chance, linked = posterior.edge_probabilities(pairs), among(pairs, graph.edges, 24)
    assert ((chance >= 0) & (chance <= 1)).all()
    assert chance[linked].mean() > chance[~linked].mean()
    first, second = posterior.sample_graphs(2, seed=1)
    assert (first.num_nodes, first.directed) == (24, graph.directed)
    assert np.array_equal(first.edges, second.edges) == (name == "observed")
    np.testing.assert_array_equal(posterior.sample_graphs(2, seed=1)[0].edges, first.edges)
    assert len(posterior.predictive_check(3).replicates) == 3
    assert all(finding.message and finding.advice for finding in posterior.diagnose())
    if has_likelihood(prior):
        assert count(posterior.draws) == (1 if engine == "map" else 10)
        scored = engine != "map" and name != "triadic-closure"
        assert hasattr(posterior.to_arviz(), "log_likelihood") == scored
    else:
        with pytest.raises(ValueError, match="no parameters"):
            posterior.to_arviz()


@pytest.mark.parametrize("name", EVERY_PRIOR)
def test_every_prior_keeps_the_contract(name):
    assert bp.check_prior(EVERY_PRIOR[name]).names == []


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize(
    "prior",
    [
        bp.MMSBM(3, concentration=0.5, assortative=False),
        bp.MMSBM(2, rate_prior=(30, 0.5)),
        bp.DegreeCorrected(2, assortative=False, degree_spread=1),
        bp.NodeCopying(communities=2),
        Popularity(),
    ],
    ids=["full", "near-one", "degrees", "copying", "own"],
)
def test_drawn_edges_have_the_stated_frequencies(prior, directed):
    graph = planted(8, [[0.8, 0.2], [0.1, 0.7]], directed=directed)
    params, generator, size = simulate(prior, graph, 0)[0], np.random.default_rng(0), 1000
    pairs = np.vstack(list(all_pairs(graph)))
    drawn = [among(pairs, redraw_edges(prior, params, graph, generator), 8) for _ in range(size)]
    chance = pair_probabilities(prior, params, pairs)
    error = np.sqrt(chance * (1 - chance) / size)
    assert (np.abs(np.mean(drawn, 0) - chance) <= 4 * error + 2 / size).all()


def test_block_matrix_gives_the_edge_probability():
    prior = bp.MMSBM(2, assortative=False)
    memberships = torch.tensor([[1.0, 0.0], [0.25, 0.75]])
    params = {"memberships": memberships, "block_rates": torch.tensor([0.8, 0.2, 0.4])}
    found = pair_probabilities(prior, params, np.array([[0, 1], [1, 0]]))
    np.testing.assert_allclose(found, 0.25 * 0.8 + 0.75 * 0.2, rtol=1e-6)


def test_large_graphs_are_drawn_by_blocks_or_refused():
    nodes = bp.Graph([], ids=range(200_000))
    params, graph = simulate(bp.MMSBM(1, rate_prior=(100, 1e7), off_diagonal=1e-4), nodes, 0)
    expected = params["block_rates"].item() * 200_000**2 / 2
    assert abs(graph.num_edges - expected) < 4 * np.sqrt(expected)
    with pytest.raises(ValueError, match="no draw_edges.*20,000 nodes"):
        bp.simulate_graph(Popularity(), nodes)
    with pytest.raises(ValueError, match="edges; the limit is 5,000,000"):
        bp.simulate_graph(bp.MMSBM(2, rate_prior=(1, 1)), nodes)
    assert bp.simulate_graph(bp.MMSBM(2), nodes).num_edges < 50 * nodes.num_nodes


@pytest.mark.parametrize("engine", ["svi", "langevin", "map", "gibbs"])
@pytest.mark.parametrize(
    "prior",
    [bp.MMSBM(1), bp.MMSBM(5, assortative=False), bp.TriadicClosure("auto"), "latent-space"],
    ids=repr,
)
@pytest.mark.parametrize(("edges", "nodes"), [([], 1), ([[0, 1]], 3), ([], 400)])
def test_degenerate_graphs_give_finite_draws(prior, engine, edges, nodes):
    short = {"svi": bp.SVI(8, 2), "langevin": bp.Langevin(4, 4, chains=1), "map": bp.MAP(8)}
    short["gibbs"] = short["svi"] if prior == "latent-space" else bp.Gibbs(20, chains=1)
    posterior = bp.fit_prior(prior, bp.Graph(edges, ids=range(nodes)), short[engine])
    assert all(np.isfinite(values).all() for values in posterior.draws.samples.values())
    assert posterior.sample_graphs(1)[0].num_nodes == nodes


@pytest.mark.parametrize("family", [bp.MMSBM, bp.DegreeCorrected])
@pytest.mark.parametrize("communities", [None, 1, 2, 7])
def test_beliefs_inform_any_number_of_communities(family, communities):
    graph = planted(60, 0.3 * np.eye(3) + 0.02)
    prior = family(communities).informed_by(0.7 * np.eye(3)[graph.labels] + 0.1)
    assert "beliefs=<60 × 3>" in repr(prior)
    memberships = bp.fit_prior(prior, graph, QUICK["svi"]).memberships
    assert memberships.shape == (60, communities or 3)
    np.testing.assert_allclose(memberships.sum(1), 1, atol=1e-5)
    if communities in (None, 7):
        assert (memberships.argmax(1) % 3 == graph.labels).mean() > 0.95


def test_regrouping_splits_or_pools_classes():
    beliefs = np.array([[0.2, 0.5, 0.3]])
    np.testing.assert_allclose(regroup(beliefs, 4), [[0.1, 0.5, 0.3, 0.1]])
    np.testing.assert_allclose(regroup(beliefs, 2), [[0.5, 0.5]])


def test_hundreds_of_classes_keep_their_beliefs_and_the_density():
    labels = np.arange(1500) // 3
    graph = bp.Graph(np.arange(1500).reshape(-1, 3)[:, [0, 1, 1, 2]].reshape(-1, 2), labels=labels)
    posterior = bp.fit_prior(bp.MMSBM().informed_by(np.eye(500)[labels]), graph, bp.SVI(5, 2))
    assert (posterior.memberships.argmax(1) == labels).all()
    assert 0.5 < posterior.sample_graphs(1)[0].num_edges / graph.num_edges < 2


def test_node_copying_copies_within_the_believed_class():
    graph = planted(40, [[0.4, 0], [0, 0.4]])
    prior = bp.NodeCopying(copy_probability=1).informed_by(np.eye(2)[graph.labels])
    drawn = bp.fit_prior(prior, graph).sample_graphs(1)[0]
    assert not np.diff(graph.labels[drawn.edges]).any()
    assert 0.2 < among(drawn.edges, graph.edges, 40).mean() < 0.8


def test_direction_is_needed_followed_or_dropped():
    graph = planted(60, [[0.02, 0.5], [0.02, 0.02]], directed=True)
    draws = infer(PRIORS["directed"], graph, bp.MAP(100), 0, memberships=np.eye(2)[graph.labels])
    rates = params_at(draws, 0)["block_rates"]
    assert rates[0, 1] > 0.4 > 0.05 > rates[1, 0]
    drawn = bp.fit_prior(bp.MMSBM(directed=False), graph, bp.MAP(5)).sample_graphs(1)[0]
    assert among(drawn.edges[:, ::-1], drawn.edges, 60).all()
    with pytest.raises(ValueError, match="needs a directed graph"):
        bp.fit_prior("directed", small())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bp.MMSBM(0), "communities must be a whole number of at least 1"),
        (lambda: bp.MMSBM(concentration=0.01), "at least 0.05"),
        (lambda: bp.MMSBM(rate_prior=(1, 0.001)), "rate_prior must be at least 0.05"),
        (lambda: bp.MMSBM(off_diagonal=2), "off_diagonal must be between 0 and 1"),
        (lambda: bp.MMSBM().informed_by([[1, 0], [np.nan, 1]]), "row 1"),
        (lambda: bp.fit_prior(bp.MMSBM().informed_by(np.eye(2)), small()), "2 rows, for 24 nodes"),
        (lambda: bp.fit_prior("mmsbm", bp.Graph([[0, 1]])), r"MMSBM\(communities=...\)"),
        (lambda: bp.fit_prior("mmsb", small()), "did you mean 'mmsbm'.*'latent-space'"),
        (lambda: bp.fit_prior("mmsbm", small(), "NUTS"), "did you mean 'nuts'.*'langevin'"),
        (lambda: bp.fit_prior(bp.MMSBM, small()), r"write MMSBM\(\)"),
        (lambda: bp.fit_prior("mmsbm", [[0, 1]]), "must be a Graph"),
        (lambda: bp.fit_prior("mmsbm", small(), seed=-1), "seed"),
        (lambda: bp.fit_prior("observed", small()).edge_probabilities([[0, 24]]), "the id 24"),
        (lambda: bp.fit_prior("mmsbm", small(), bp.SVI(draws=10**9)), "GiB"),
        (lambda: bp.NUTS(chains=0), "chains"),
        (lambda: bp.MAP(alpha=0.5), "at least 1"),
        (lambda: bp.Langevin(steps=5, draws=6), "must not exceed"),
    ],
)
def test_bad_settings_are_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def broken(**methods):
    return type("Broken", (Popularity,), {k: staticmethod(v) for k, v in methods.items()})()


def score(params, source, target):
    return params["popularity"][source] + params["popularity"][target]


@pytest.mark.parametrize(
    ("prior", "words"),
    [
        (object(), "lacks the method"),
        (broken(model=lambda g: pyro.sample("z", dist.Bernoulli(0.5))), "'z' is discrete"),
        (broken(model=lambda g: pyro.param("w", torch.ones(1))), "pyro.param"),
        (broken(model=lambda g: None), "KeyError: 'popularity'"),
        (broken(edge_probabilities=score), "torch.sigmoid"),
        (broken(edge_probabilities=lambda *a: score(*a).sigmoid()[:, None]), "(561, 1)"),
        (broken(edge_probabilities=lambda p, s, t: score(p, s, s).sigmoid()), "symmetric"),
        (broken(edge_probabilities=lambda p, s, t: torch.rand(len(s))), "between calls"),
        (broken(edge_probabilities=lambda *a: score(*a).sigmoid().detach()), "no gradient"),
        (broken(edge_probabilities=lambda *a: (0 * score(*a)).sqrt().sigmoid()), "not finite"),
        (broken(memberships=lambda p: p["popularity"]), "(N, K)"),
        (broken(log_likelihood=lambda p, pairs: p["level"]), "sum over all pairs"),
        (broken(draw_edges=lambda p, graph, generator: [[0, 1]]), "are expected"),
        (broken(align=lambda p, reference: reference), "changes the edge probabilities"),
    ],
)
def test_contract_check_says_what_is_wrong(prior, words):
    assert words in " ".join(map(str, bp.check_prior(prior)))


def test_contract_check_catches_a_wrong_sampler():
    class Forgetful(bp.MMSBM):
        def sweeper(self, model, start, generator):
            graph = model.graph
            halved = ObservedPairs(graph.with_edges(graph.edges[: graph.num_edges // 2]))
            return BlockChain(replace(model, observed=halved), start, generator)

    assert bp.check_prior(Forgetful()).names == ["sweeper"]


@pytest.mark.parametrize("prior", ["mmsbm", "triadic-closure", "latent-space", "node-copying"])
def test_no_impossible_edge_is_drawn(prior):
    edges = planted(40, [[0, 0.4], [0.4, 0]]).edges
    graph = bp.Graph(edges, labels=np.arange(40) // 20, node_types=np.arange(40) % 2)
    drawn = bp.fit_prior(prior, graph, bp.SVI(5, 2)).sample_graphs(2)
    ends = np.vstack([each.edges for each in (*drawn, bp.simulate_graph(prior, graph))])
    assert len(ends) and (ends.sum(1) % 2 == 1).all()


def test_dropping_direction_keeps_weights_and_types():
    edges, marks = [[0, 1], [1, 0], [2, 1]], {"weights": [1, 2, 5], "edge_types": ["a", "a", "b"]}
    seen = as_modelled(bp.MMSBM(directed=False), bp.Graph(edges, directed=True, **marks))
    plain = bp.Graph(edges, **marks)
    np.testing.assert_equal((seen.weights, seen.edge_types), (plain.weights, plain.edge_types))


def test_hyperparameters_are_learnt_and_the_prior_alone_is_sparse():
    graph = planted(200, 0.2 * np.eye(4) + 0.02)
    for engine in (bp.SVI(100, 20), bp.Gibbs(60, chains=1)):
        posterior = bp.fit_prior("mmsbm", graph, engine)
        assert posterior.draws.samples["between_rate"].mean() == pytest.approx(0.02, rel=0.3)
        assert posterior.draws.samples["concentration"].mean() < 0.04
        assert "density" not in posterior.predictive_check(40).flagged
    cliques = planted(60, 0.9 * np.eye(4) + 0.03)
    fitted = bp.fit_prior("degree-corrected", cliques, bp.Gibbs(100, chains=1))
    assert "density" not in fitted.predictive_check(40).flagged
    mixed = bp.simulate_graph(bp.MMSBM(4, 0.15, (20, 20), off_diagonal=0.01), 200)
    learnt = bp.fit_prior(bp.MMSBM(4), mixed, bp.Gibbs(150, chains=1)).draws.samples
    assert learnt["concentration"].mean() == pytest.approx(0.15, rel=0.35)
    degrees = [bp.simulate_graph(bp.MMSBM(7), 3000, seed).num_edges / 1500 for seed in range(15)]
    assert 1 < np.median(degrees) < 15


def test_closure_is_recovered_and_its_likelihood_matches_its_draws():
    prior = bp.TriadicClosure(1, degree_spread=0.5, largest_odds=1)
    params, nodes = simulate(prior, bp.Graph([], ids=range(4)), 0)
    params |= {"block_rates": torch.tensor([0.7]), "introductions": torch.tensor(1.5)}
    generator, pairs = np.random.default_rng(0), np.vstack(list(all_pairs(nodes)))
    drawn = [among(pairs, redraw_edges(prior, params, nodes, generator), 4) for _ in range(1500)]
    seen = np.bincount(np.array(drawn) @ 2 ** np.arange(6), minlength=64)
    graphs = (nodes.with_edges(pairs[(code >> np.arange(6)) % 2 == 1]) for code in range(64))
    chances = np.exp([prior.log_likelihood(params, ObservedPairs(g)).item() for g in graphs])
    assert chances.sum() == pytest.approx(1, abs=1e-4)
    assert (abs(seen - 1500 * chances) < 4 * np.sqrt(1500 * chances) + 2).all()

    params, nodes = simulate(prior, bp.Graph([], ids=range(600)), 0)
    params |= {"block_rates": torch.tensor([0.005]), "between_rate": torch.tensor(0.001)}
    params["introductions"] = torch.tensor(0.5)
    graph = nodes.with_edges(redraw_edges(prior, params, nodes, generator))
    posterior = bp.fit_prior(prior, graph, bp.SVI(80, 20))
    assert posterior.draws.samples["introductions"].mean() == pytest.approx(0.5, rel=0.2)
    assert posterior.draws.samples["neighbours"].shape[:2] == (1, 1)


def test_summary_in_jupyter_escapes_the_priors_text():
    prior = type("Odd", (Overlap,), {"__repr__": lambda self: "<script>"})()
    page = bp.fit_prior(prior, small(), bp.MAP(2))._repr_html_()
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
