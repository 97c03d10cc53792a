"""`reconstruct`: exact where it can be checked, and useful on planted graphs."""

from itertools import combinations, product

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pandas as pd
import pyro
import pyro.distributions as dist
import pytest
import torch
from scipy.special import expit
from scipy.stats import beta, kstest
from sklearn.metrics import roc_auc_score

import bgat_pyro as bp
from bgat_pyro.models.priors.pairs import all_pairs, among

TRUTH = nx.random_geometric_graph(300, 0.11, seed=0)
WHOLE = bp.Graph(list(TRUTH.edges), ids=[f"n{row}" for row in range(300)])
GONE = np.random.default_rng(0).random(WHOLE.num_edges) < 0.2
SEEN = WHOLE.with_edges(WHOLE.edges[~GONE])
KARATE = bp.Graph(bp.load_dataset("karate").edges)
TINY = bp.Graph([[0, 1], [1, 2], [0, 2]], ids=range(4))


@pytest.fixture(scope="module")
def network():
    return bp.reconstruct(SEEN, measurement=bp.EdgeNoise(0.2, false_rate=0.01))


@pytest.fixture(scope="module")
def karate():
    return bp.reconstruct(KARATE)


def every_pair(graph):
    return np.vstack(list(all_pairs(graph)))


def rows(frame, graph):
    return np.column_stack([graph.ids.get_indexer(frame[end]) for end in ("source", "target")])


def one_density(graph):
    chance = pyro.sample("density", dist.Beta(2.0, 3.0))
    return lambda source, target: chance.expand(len(source))


def test_known_probabilities_give_bayes_rule_and_the_enumerated_statistic():
    def fixed(graph):
        return lambda source, target: 0.1 + 0.12 * (source + target)

    found = bp.reconstruct(TINY, fixed, "map", measurement=bp.EdgeNoise(0.3, false_rate=0.2))
    hit, false = found.rates().iloc[0][["hit_rate", "false_rate"]]
    pairs = every_pair(TINY)
    prior, listed = 0.1 + 0.12 * pairs.sum(1), among(pairs, TINY.edges, 4)
    graphs = np.array(list(product([False, True], repeat=6)))
    reported = np.where(graphs, hit, false)
    weights = (np.where(graphs, prior, 1 - prior) * np.where(listed, reported, 1 - reported)).prod(
        1
    )
    weights /= weights.sum()
    assert hit == pytest.approx(0.7)
    assert found.links(pairs)["probability"].to_numpy() == pytest.approx(weights @ graphs, abs=1e-5)
    parts = [
        nx.number_connected_components(TINY.with_edges(pairs[g]).to_networkx()) for g in graphs
    ]
    drawn = found.statistic(nx.number_connected_components, draws=1000)
    assert drawn["mean"] == pytest.approx(weights @ parts, abs=0.06)


def test_a_latent_density_and_an_unknown_rate_agree_with_integration():
    noise, engine = bp.EdgeNoise(false_rate=0), bp.NUTS(150, 40, chains=1, max_depth=3)
    found = bp.reconstruct(TINY, one_density, engine, measurement=noise)
    p, m = np.meshgrid(*[np.linspace(0.002, 0.998, 250)] * 2)
    weights = beta.pdf(p, 2, 3) * beta.pdf(m, 1, 7) * (p * (1 - m) * (1 - p * (1 - m))) ** 3
    wanted = np.average(p * m / (1 - p * (1 - m)), weights=weights)
    assert found.links([(0, 3)])["probability"][0] == pytest.approx(wanted, abs=0.035)


def test_the_true_number_of_ties_has_a_uniform_rank_among_the_draws():
    """Simulation-based calibration, of graphs drawn from the prior and then measured."""
    generator, ranks = np.random.default_rng(0), []
    pairs, chances = np.array(list(combinations(range(12), 2))), np.linspace(0.1, 0.8, 12)

    def fixed(graph):
        return lambda source, target: torch.tensor(chances, dtype=torch.float32)[source]

    for seed in range(50):
        ties = pairs[generator.random(len(pairs)) < chances[pairs[:, 0]]]
        seen = bp.Graph(ties[generator.random(len(ties)) > 0.4], ids=range(12))
        found = bp.reconstruct(
            seen, fixed, "map", seed, measurement=bp.EdgeNoise(0.4, false_rate=0)
        )
        sizes = np.array([len(edges) for edges in found.ties.graphs(30, 0)])
        ranks.append(
            ((sizes < len(ties)).sum() + generator.random() * ((sizes == len(ties)).sum() + 1)) / 31
        )
    assert kstest(ranks, "uniform").pvalue > 0.01


def test_the_likeliest_pairs_beat_adamic_adar_and_are_calibrated(network):
    top, hidden = network.missing_edges(GONE.sum()), WHOLE.edges[GONE]
    hits = among(rows(top, SEEN), hidden, 300).sum()
    scores = sorted(nx.adamic_adar_index(nx.Graph(SEEN.edges.tolist())), key=lambda row: -row[2])
    assert hits > among(np.sort([row[:2] for row in scores[: len(hidden)]]), hidden, 300).sum()
    assert 0.8 < top["p_missing"].sum() / hits < 1.25


def test_every_pair_has_a_probability_and_the_totals_agree_with_the_rates(network):
    links = network.links(SEEN.ids.to_numpy()[every_pair(SEEN)])
    absent, edges = links[~links["observed"]], SEEN.num_edges
    assert (absent["probability"] > 0).all()
    assert absent["probability"].sum() == pytest.approx(0.99 * edges / 4, rel=0.05)
    assert (1 - network.observed_edges()["p_real"]).sum() == pytest.approx(0.01 * edges, rel=0.05)
    assert network.totals()["mean"].tolist() == pytest.approx(
        [0.01 * edges, 0.99 * edges / 4], 0.05
    )
    best = absent["probability"].nlargest(20).tolist()
    assert network.missing_edges(20)["p_missing"].tolist() == pytest.approx(best, abs=1e-5)


def test_drawn_graphs_hold_each_pair_as_often_as_its_probability(network):
    pairs = every_pair(SEEN)
    chances = network.ties.probabilities(pairs)
    shares = np.mean([among(pairs, each.edges, 300) for each in network.sample_graphs(48)], axis=0)
    groups = np.digitize(chances, [0.01, 0.1, 0.5, 0.9])
    assert np.bincount(groups, shares) == pytest.approx(np.bincount(groups, chances), 0.1, 2)


def test_statistics_cover_the_truth_and_remove_most_of_the_error(network):
    def both(graph):
        return {"transitivity": nx.transitivity(graph), "density": nx.density(graph)}

    found, truth, seen = (
        network.statistic(both, 0.98, draws=12),
        pd.Series(both(TRUTH)),
        both(SEEN.to_networkx()),
    )
    assert truth.between(found["low"], found["high"]).all()
    assert (abs(found["mean"] - truth) < 0.3 * abs(pd.Series(seen) - truth)).all()


def test_a_statistic_may_be_a_number_or_one_for_each_node(network):
    assert network.statistic(len, draws=2).to_dict() == {"mean": 300, "low": 300, "high": 300}
    with pytest.raises(TypeError, match="a number or a dict"):
        network.statistic(list, draws=2)
    degrees = network.statistic(nx.degree, draws=8)
    assert degrees.index.tolist() == SEEN.ids.tolist()
    assert (degrees["low"] >= 0).all()
    assert degrees["mean"].mean() == pytest.approx(2 * WHOLE.num_edges / 300, rel=0.05)


def test_random_edges_are_counted_and_doubted_and_true_ones_are_not(network):
    random = np.random.default_rng(1).integers(300, size=(WHOLE.num_edges // 3, 2))
    noisy = bp.reconstruct(WHOLE.with_edges(np.vstack([WHOLE.edges, random])))
    real, p_real = among(noisy.graph.edges, WHOLE.edges, 300), noisy.observed_edges()["p_real"]
    assert 0.7 < (1 - p_real).sum() / (~real).sum() < 1.4
    assert roc_auc_score(real, p_real) > 0.95
    assert noisy.diagnose().names == ["noisy_edges"]
    assert (bp.reconstruct(WHOLE).observed_edges()["p_real"] < 0.5).mean() < 0.01


def test_false_edges_at_the_labelled_nodes_are_traced_to_them():
    aimed = np.random.default_rng(0).integers([30, 300], size=(200, 2))
    graph = WHOLE.with_edges(np.vstack([WHOLE.edges, aimed]))
    found = bp.reconstruct(graph.with_labels({f"n{row}": row % 2 for row in range(30)}))
    assert np.median(found.posterior.draws.samples["labelled_excess"]) > 20


def test_a_random_graph_is_not_doubted_and_the_diagnosis_says_why():
    found = bp.reconstruct(bp.Graph(nx.gnm_random_graph(300, 1500, 0)))
    assert found.observed_edges()["p_real"].mean() > 0.9
    assert found.diagnose().names == ["no_structure"]


def test_features_find_the_ties_of_a_node_without_edges():
    places = np.array([TRUTH.nodes[node]["pos"] for node in TRUTH])
    alone = (WHOLE.edges < 10).any(1)
    found = bp.reconstruct(bp.Graph(WHOLE.edges[~alone], places))
    top = pd.concat(found.missing_edges(5, node=node) for node in range(10))
    assert among(np.sort(top[["source", "target"]]), WHOLE.edges, 300).mean() > 0.3


@pytest.mark.parametrize(
    ("prior", "engine"), [(None, None), (bp.MMSBM(2), bp.SVI(40)), (bp.MMSBM(2), bp.MAP(20))]
)
def test_rates_that_are_not_given_stay_wide(prior, engine):
    found = bp.reconstruct(KARATE, prior, engine)
    rates, totals = found.rates().iloc[0], found.totals()
    assert rates["hit_rate_low"] < 0.7 < 0.98 < rates["hit_rate_high"]
    assert totals.loc["missing", "high"] > 2 * totals.loc["missing", "mean"] > 15


def test_rates_of_zero_leave_the_graph_as_it_is():
    found = bp.reconstruct(KARATE, measurement=bp.EdgeNoise(0, false_rate=0))
    assert all(np.array_equal(each.edges, KARATE.edges) for each in found.sample_graphs(5))


def test_an_unobserved_pair_keeps_its_prior_probability():
    graph = WHOLE.with_edges(WHOLE.edges, unobserved=WHOLE.edges[::70])
    found = bp.reconstruct(graph, measurement=bp.EdgeNoise(0))
    assert found.missing_edges(10)["p_missing"].min() > 0.5
    assert among(graph.unobserved, found.sample_graphs(1)[0].edges, 300).mean() > 0.5


def test_direction_is_predicted():
    """Every arc of the truth runs from a lower node to a higher one."""
    found = bp.reconstruct(bp.Graph(SEEN.edges, directed=True, ids=range(300)))
    top = found.missing_edges(100)
    assert (top["source"] < top["target"]).mean() > 0.9
    assert found.links([SEEN.edges[0], SEEN.edges[0, ::-1]])["observed"].tolist() == [True, False]
    assert found.sample_graphs(1)[0].directed


@pytest.mark.parametrize(("prior", "engine"), [(None, None), (one_density, bp.SVI(40))])
def test_a_two_mode_graph_gets_no_tie_within_a_mode(prior, engine):
    graph = bp.Graph(nx.davis_southern_women_graph())
    found = bp.reconstruct(graph, prior, engine, measurement=bp.EdgeNoise(0.3))
    top = found.missing_edges(1000)
    assert len(top) == 18 * 14 - graph.num_edges
    assert found.links([("E1", "E2")])["probability"][0] == 0
    assert all(nx.is_bipartite(each.to_networkx()) for each in found.sample_graphs(5))


def test_a_nodes_own_missing_ties_are_its_best(network):
    top = network.missing_edges(3, node="n150")
    links = network.links([("n150", other) for other in SEEN.ids])
    assert top["source"].tolist() == ["n150"] * 3
    assert (
        top["target"].tolist()
        == links[~links["observed"]].nlargest(3, "probability")["target"].tolist()
    )


def test_an_explanation_adds_up_and_names_the_shared_neighbours(network):
    source, target, chance = network.missing_edges(1).iloc[0]
    why = network.explain(source, target)
    assert expit(why.terms.sum()) == pytest.approx(chance, abs=1e-5) == why.probability
    assert why.terms["measurement"] == pytest.approx(np.log(0.2), abs=0.5)
    assert why.terms[["shared neighbours", "paths of three steps"]].sum() > 3
    assert set(why.neighbours) == set(nx.common_neighbors(SEEN.to_networkx(), source, target))
    assert repr(why.neighbours[0]) in repr(why)


def test_a_seed_repeats_and_a_saved_reconstruction_gives_the_same_answers(karate, tmp_path):
    karate.save(tmp_path / "karate.bgat")
    for other in (bp.load(tmp_path / "karate.bgat"), bp.reconstruct(KARATE)):
        pd.testing.assert_frame_equal(other.missing_edges(20), karate.missing_edges(20))
        assert np.array_equal(other.sample_graphs(1)[0].edges, karate.sample_graphs(1)[0].edges)


def test_the_trained_likelihood_is_that_of_the_joint_model():
    noise = bp.EdgeNoise(0.2, false_rate=0.05)
    found = bp.reconstruct(KARATE, measurement=noise)
    weights = torch.tensor(found.state.draws.samples["weights"][0].mean(0), requires_grad=True)
    model = pyro.condition(found.posterior.pyro_model(), {"weights": weights})
    [slopes] = torch.autograd.grad(pyro.poutine.trace(model).get_trace().log_prob_sum(), weights)
    assert abs(slopes).max() < 0.5


@pytest.mark.parametrize("edges", [[], [[0, 1]], list(combinations(range(5), 2))])
def test_graphs_with_nothing_to_learn_from_still_get_answers(edges):
    found = bp.reconstruct(bp.Graph(edges, ids=range(5)))
    assert found.links(every_pair(found.graph))["probability"].between(0, 1).all()
    assert len(found.missing_edges(99)) == 10 - len(edges)


def test_the_plot_and_arviz_and_progress(karate, capsys):
    ax = bp.plots.ties(karate, 5)
    doubted = (karate.observed_edges()["p_real"] < 0.5).sum()
    assert [len(each.get_segments()) for each in ax.collections[:3]] == [78 - doubted, doubted, 5]
    plt.close("all")
    assert karate.to_arviz()["posterior"]["missing_rate"].shape == (1, 100)
    bp.reconstruct(TINY, progress=True)
    assert "Reconstructing" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda found: bp.reconstruct(TRUTH), TypeError, "must be a Graph"),
        (lambda found: bp.reconstruct(TINY, "node-copying"), ValueError, "NodeCopying"),
        (lambda found: bp.reconstruct(TINY, "triadic-closure"), ValueError, "TriadicClosure"),
        (lambda found: bp.reconstruct(TINY, measurement=0.2), TypeError, "measurement"),
        (lambda found: bp.EdgeNoise(false_rate=1), ValueError, "false_rate"),
        (lambda found: bp.EdgeNoise("a fifth"), TypeError, "missing_rate"),
        (lambda found: found.links([(0, 99)]), ValueError, "99"),
        (lambda found: found.missing_edges(node="Ann"), ValueError, "Ann"),
        (lambda found: found.statistic("density"), TypeError, "function"),
        (lambda found: found.statistic(nx.density, 90), ValueError, "level"),
    ],
)
def test_bad_input_is_named(karate, call, error, words):
    with pytest.raises(error, match=words):
        call(karate)
