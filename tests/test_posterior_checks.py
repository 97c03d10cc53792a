"""Diagnoses, predictive checks and the comparison of priors."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pyro
import pytest
import torch
from own_prior import Coin, planted
from sklearn.metrics import roc_auc_score

import bgat_pyro as bp
from bgat_pyro.checks.diagnosis import Diagnosis, Finding
from bgat_pyro.checks.predictive import statistics
from bgat_pyro.comparison import HeldOut
from bgat_pyro.models.priors.pairs import among
from bgat_pyro.models.protocols import Draws
from bgat_pyro.readers.datasets import load_dataset

GRAPH = planted(40, 0.5 * np.eye(2) + 0.02)


@pytest.fixture(scope="module")
def good():
    return bp.fit_prior("mmsbm", GRAPH, bp.SVI(200, restarts=2))


@pytest.fixture(scope="module")
def chains():
    return bp.fit_prior("mmsbm", GRAPH, bp.Gibbs(200, chains=2))


def as_chains(posterior, samples, **stats):
    return replace(posterior, draws=Draws(samples, "mcmc", stats))


def test_a_good_fit_is_silent_and_a_guide_gets_no_r_hat(good):
    diagnosis = good.diagnose()
    assert diagnosis.ok and not diagnosis
    assert str(diagnosis) == "No problems found."
    assert "r_hat" not in diagnosis.measures
    assert diagnosis.measures["restart_agreement"] > 0.95
    assert bp.fit_prior("mmsbm", GRAPH, "map").diagnose().ok


def test_unaligned_chains_are_named(chains):
    samples = dict(chains.draws.samples)
    for name in ("memberships", "block_rates"):
        samples[name] = np.stack([samples[name][0], samples[name][1, ..., ::-1]])
    assert "unaligned" in as_chains(chains, samples).diagnose().names


def test_chains_that_disagree_or_diverge_are_named(chains):
    samples = {name: array.copy() for name, array in chains.draws.samples.items()}
    samples["block_rates"][1] /= 2
    diagnosis = as_chains(chains, samples, diverging=np.eye(2, 200, dtype=bool)).diagnose()
    assert diagnosis.names == ["r_hat", "ess", "divergences"]
    assert "'block_rates'" in diagnosis.findings[0].message


@pytest.mark.parametrize(
    ("engine", "name"),
    [
        (bp.SVI(steps=5), "not_converged"),
        (bp.SVI(steps=200, learning_rate=0.01), "not_converged"),
        (bp.MAP(steps=5), "not_converged"),
        (bp.Langevin(40, 40, chains=1), "ess"),
        (bp.NUTS(3, 3, max_depth=2), "ess"),
    ],
    ids=repr,
)
def test_a_run_cut_short_is_named(engine, name):
    assert name in bp.fit_prior("latent-space", GRAPH, engine).diagnose().names


def test_collapsed_fits_and_empty_communities_are_named():
    vague = bp.fit_prior(bp.MMSBM(concentration=20), GRAPH, bp.SVI(200))
    assert "collapsed" in vague.diagnose().names
    beliefs = np.eye(3)[GRAPH.labels]
    spare = bp.fit_prior(bp.MMSBM().informed_by(beliefs), GRAPH, bp.SVI(200))
    assert spare.diagnose().names == ["empty_communities"]
    assert "communities=2" in str(spare.diagnose())


def test_a_gross_misfit_is_named_and_a_prior_that_fits_is_silent():
    graph = bp.Graph(nx.powerlaw_cluster_graph(400, 3, 0.9, seed=0))
    posterior = bp.fit_prior(bp.MMSBM(1), graph, bp.SVI(60, 5))
    assert '"degree-corrected"' in str(posterior.diagnose())
    assert '"triadic-closure"' in str(posterior.diagnose())
    assert "misfit" not in posterior.diagnose(misfit=False).names
    assert "misfit" not in bp.fit_prior(bp.TriadicClosure(1), graph, bp.SVI(60, 5)).diagnose().names


def test_auto_says_when_it_has_no_room_left():
    graph = planted(90, 0.5 * np.eye(3) + 0.02)
    for room in (2, 5):
        posterior = bp.fit_prior(
            bp.MMSBM("auto", most_communities=room), graph, bp.Gibbs(10, chains=1)
        )
        assert ("no_room" in posterior.diagnose().names) == (room == 2)


def test_diagnoses_add_up():
    total = Diagnosis((), {"a": 1}) + Diagnosis((Finding("noise", "Too much.", "Draw more."),))
    assert total and not total.ok
    assert (str(total), total.measures) == ("- noise: Too much. Draw more.", {"a": 1})


def test_statistics_equal_those_of_networkx():
    network = nx.gnp_random_graph(80, 0.04, seed=1)
    found, counts = statistics(bp.Graph(network))
    degrees = [degree for _, degree in network.degree]
    assert list(counts) == nx.degree_histogram(network)
    assert found == pytest.approx(
        {
            "density": nx.density(network),
            "degree_sd": np.std(degrees),
            "max_degree": max(degrees),
            "isolated_nodes": nx.number_of_isolates(network),
            "triangles": sum(nx.triangles(network).values()) / 3,
            "assortativity": nx.degree_assortativity_coefficient(network),
            "components": nx.number_connected_components(network),
        }
    )


def test_predictive_checks_pass_the_true_family_and_flag_another(good):
    assert not {"density", "triangles"} & set(good.predictive_check().flagged)
    coin = bp.fit_prior(Coin(), GRAPH, "map")
    assert "triangles" in coin.predictive_check().flagged
    # Beta(2, 3) has mean 0.4 and standard deviation 0.2, whatever the graph.
    densities = coin.predictive_check(100, kind="prior").replicates["density"]
    assert densities.mean() == pytest.approx(0.4, abs=4 * 0.2 / 10)
    assert bp.fit_prior("observed", bp.Graph([], ids=range(3))).predictive_check(2).flagged == []


def test_only_degree_correction_fits_the_blogs_degrees(data_dir):
    blogs, degrees = load_dataset("polblogs", data_dir), {"degree_sd", "max_degree"}
    plain, corrected = (
        set(bp.fit_prior(prior, blogs, bp.SVI(299, 50)).predictive_check(50).flagged)
        for prior in ("mmsbm", "degree-corrected")
    )
    assert degrees <= plain
    assert not degrees & corrected


def test_held_out_scores_are_unbiased_and_hidden_from_the_fit():
    graph = planted(300, 0.04 * np.eye(2) + 0.005)
    truth = np.where(graph.labels[:, None] == graph.labels, 0.045, 0.005)
    edges = tuple(graph.edges.T)
    total = np.log(truth[edges] / (1 - truth[edges])).sum() + np.triu(np.log1p(-truth), 1).sum()
    scores = []
    for seed in range(100):
        split = HeldOut.of(graph, 0.1, np.random.default_rng(seed))
        chance = truth[tuple(split.pairs.T)]
        # What a perfect fit to the masked graph would believe.
        odds = chance / (1 - chance) * (1 - split.edge_share) / (1 - split.non_edge_share)
        scores.append(split.total(split.log_terms(odds / (1 + odds))))
    values, errors = np.transpose(scores)
    assert abs(values.mean() - total / graph.num_edges) < 4 * values.std() / 10
    assert errors.mean() == pytest.approx(values.std(), rel=0.3)
    assert split.auc(chance)[0] == pytest.approx(roc_auc_score(split.linked, chance))
    assert not among(split.pairs, split.training.edges, 300).any()
    assert among(split.pairs, split.training.unobserved, 300).all()


FAMILIES = {
    "mmsbm": bp.MMSBM(4, concentration=0.05, rate_prior=(10, 10)),
    "degree-corrected": bp.DegreeCorrected(4, 0.05, (10, 10), degree_spread=1),
    "latent-space": bp.LatentSpace(dimensions=2, spread=1.5),
}


@pytest.mark.parametrize("truth", FAMILIES)
def test_the_true_prior_ranks_first_or_within_error(truth):
    graph = bp.simulate_graph(FAMILIES[truth], 120, seed=1)
    table = bp.compare_priors(FAMILIES | {"coin": Coin()}, graph, bp.SVI(250, 50), held_out=0.2)
    assert table.behind[truth] <= 2 * table.behind_se[truth]
    assert table.behind["coin"] > 2 * table.behind_se["coin"]


def test_the_directed_prior_ranks_first_on_its_own_graph():
    true = bp.MMSBM(3, 0.05, (0.5, 1), assortative=False, directed=True)
    graph = bp.simulate_graph(true, 110, seed=1)
    table = bp.compare_priors([bp.MMSBM(3), true], graph, bp.SVI(250, 50))
    assert table.index[0] == repr(true)
    with pytest.raises(ValueError, match="cannot be ranked together"):
        bp.compare_priors([true, bp.MMSBM(3, directed=False)], graph)


def test_priors_without_a_likelihood_have_no_log_score_or_loo():
    priors = ["observed", "node-copying", "mmsbm"]
    table = bp.compare_priors(priors, GRAPH, bp.SVI(100), classify=False)
    assert list(table.index) == priors[::-1]
    assert table.loc[priors[:2], ["log_score", "loo"]].isna().all(axis=None)
    assert (table.dtypes == "float64").all()
    assert table.auc["observed"] == 0.5
    assert table.loo["mmsbm"] < 0


def test_comparison_refuses_leaks_and_tiny_graphs():
    with pytest.raises(ValueError, match="would leak"):
        bp.compare_priors([bp.MMSBM().informed_by(np.eye(2)[GRAPH.labels])], GRAPH)
    with pytest.raises(ValueError, match="masks 0 of 1 edges"):
        bp.compare_priors(["observed"], bp.Graph([[0, 1]]))


def test_comparison_classifies_hidden_labels():
    table = bp.compare_priors(["mmsbm", "observed"], GRAPH, bp.MAP(50))
    assert (table.accuracy > 0.9).all()


def test_features_carry_link_prediction_on_cora(data_dir):
    cora = load_dataset("cora", data_dir)
    table = bp.compare_priors(["latent-space"], cora, bp.SVI(200, 30), classify=False)
    assert table.auc.item() >= 0.92


def test_a_users_own_statistic_is_checked_with_or_without_a_fit(good):
    check = good.predictive_check(5, statistics={"closed": nx.transitivity})
    assert check.observed["closed"] == pytest.approx(
        nx.transitivity(nx.Graph(GRAPH.edges.tolist()))
    )
    assert check.replicates["closed"].nunique() == 5
    before = bp.prior_predictive_check(Coin(), GRAPH, 5, statistics=nx.density)
    after = bp.fit_prior(Coin(), GRAPH, bp.MAP(1)).predictive_check(5, kind="prior")
    assert before.kind == "prior" and before.replicates["density"].std() > 0.05
    np.testing.assert_allclose(before.replicates["density"], after.replicates["density"])
    with pytest.raises(TypeError, match="'clustering' must return a number"):
        good.predictive_check(2, statistics=nx.clustering)


def test_a_list_that_lost_ties_is_not_checked_as_the_truth():
    class Halved:
        def model(self, graph):
            pass

        def log_likelihoods(self, params, source, target):
            listed = torch.tensor(among(torch.stack([source, target], 1).numpy(), GRAPH.edges, 40))
            return torch.where(listed, -30.0, 0.0), torch.full(listed.shape, np.log(0.5))

    posterior = bp.fit_prior(Coin(), GRAPH, bp.SVI(150, 40, 1), measurement=Halved())
    row = posterior.predictive_check(40).table.loc["density"]
    assert row["observed"] == pytest.approx(2 * GRAPH.num_edges / 780, rel=0.1)
    assert not row["flagged"]


def test_pairs_are_named_by_id(good):
    expected = good.edge_probabilities([[0, 2], [0, 1]])
    for ids in (range(1, 41), [f"n{row}" for row in range(40)], [str(40 - n) for n in range(40)]):
        named = replace(good, graph=bp.Graph(GRAPH.edges, ids=ids))
        pairs = [[ids[0], ids[2]], [ids[0], ids[1]]]
        for given in (pairs, pd.DataFrame(pairs)):
            np.testing.assert_array_equal(named.edge_probabilities(given), expected)
    np.testing.assert_array_equal(named.edge_probabilities([[40, 38], [40, 39]]), expected)
    with pytest.raises(ValueError, match="no node has the id 0"):
        named.edge_probabilities([[0, 2]])


def flat(graph):
    rate = pyro.sample("rate", pyro.distributions.Beta(1.0, 1.0))
    return lambda source, target: rate.expand(len(source))


def test_each_compared_prior_takes_its_own_engine():
    engines = {"mmsbm": bp.Gibbs(20, chains=1), "flat": bp.MAP(30)}
    table = bp.compare_priors([flat, "mmsbm"], GRAPH, engines, classify=False)
    assert list(table.index) == list(engines)
    listed = bp.compare_priors(["mmsbm", flat], GRAPH, list(engines.values()), classify=False)
    pd.testing.assert_frame_equal(table, listed)
    with pytest.raises(ValueError, match="names 'mmsb', but the priors are"):
        bp.compare_priors(["mmsbm"], GRAPH, {"mmsb": "map"})


def test_priors_are_compared_and_checked_on_the_reports_themselves():
    pairs, generator = np.argwhere(np.tri(40, k=-1).T), np.random.default_rng(0)
    chance = np.where(among(pairs, GRAPH.edges, 40), 0.7, 0.02)
    rows = [(*pair, day) for day in range(3) for pair in pairs[generator.random(780) < chance]]
    graph = bp.Graph(bp.Reports(pd.DataFrame(rows, columns=["source", "target", "layer"])))
    table = bp.compare_priors([flat, bp.MMSBM(2)], graph, bp.SVI(100, 20, 1), held_out=0.2)
    assert table.behind["flat"] > 2 * table.behind_se["flat"]
    # Three reports of each pair are harder to predict than their union, which scores about -1.5.
    assert table.log_score.max() < -2
    check = bp.fit_prior(flat, graph, bp.SVI(100, 20, 1)).predictive_check(10)
    assert check.observed["pairs with 0 reports"] == 780 - graph.num_edges
    assert check.observed["density"] < 0.95 * graph.num_edges / 780
