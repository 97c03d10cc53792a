"""What a fit doubts, checked against planted faults and closed forms."""

import json

import numpy as np
import pytest
import scipy.sparse as sp
from planted import problem, quick
from sklearn.metrics import roc_auc_score

import bgat_pyro as bp
from bgat_pyro.benchmark.scores import scores
from bgat_pyro.benchmark.simulation import corrupted, planted_graph
from bgat_pyro.checks.conformal import threshold

GRAPH, ACCURACY = problem(600, labels=12, classes=5, homophily=1.0, signal=3)
TRUTH = ACCURACY.truth


@pytest.fixture(scope="module")
def clean():
    return quick().fit(GRAPH)


@pytest.fixture(scope="module")
def noisy():
    return quick().fit(corrupted(GRAPH, added=0.4, deleted=0, seed=0))


def among(edges, others):
    return np.isin(edges @ [1000, 1], others @ [1000, 1])


def test_a_clean_graph_is_left_nearly_alone(clean):
    assert clean.observed_edges()["p_real"].mean() > 0.98


def test_p_real_finds_planted_edges_and_counts_them(noisy):
    real, p_real = among(noisy.graph.edges, GRAPH.edges), noisy.observed_edges()["p_real"]
    assert roc_auc_score(real, p_real) > 0.85
    # Only half of a floor of random edges is called false, and a fifth of these join like nodes.
    assert 0.4 < (1 - p_real.mean()) / (1 - real.mean()) < 1.25
    assert ACCURACY(noisy) > 0.95


def test_drawn_graphs_hold_each_edge_as_often_as_reported(noisy):
    graphs, missing = noisy.sample_graphs(400, seed=1), noisy.missing_edges(500)
    for frame in (noisy.observed_edges(), missing):
        pairs, reported = frame[["source", "target"]].to_numpy(), frame.iloc[:, 2].to_numpy()
        seen = np.mean([among(pairs, graph.edges) for graph in graphs], axis=0)
        assert seen.mean() == pytest.approx(reported.mean(), abs=0.01)
        assert np.abs(seen - reported).mean() < 0.04


def test_missing_edges_finds_deleted_ones():
    points = np.random.default_rng(0).random((400, 2))
    near = np.argwhere(np.linalg.norm(points[:, None] - points, axis=2) < 0.09)
    whole = bp.Graph(near, None, {int(points[:, 0].argmin()): 0, int(points[:, 0].argmax()): 1})
    fit = quick().fit(corrupted(whole, added=0, deleted=0.1, seed=0))
    best = fit.missing_edges(50)
    pairs = best[["source", "target"]].to_numpy()
    assert best["p_missing"].is_monotonic_decreasing
    assert not among(pairs, fit.graph.edges).any()
    assert among(pairs, whole.edges).mean() > 0.4  # by chance, 0.003


def test_no_edge_is_added_if_none_is_assumed_missing():
    fit = quick(sampler=bp.EdgeNoise(missing_rate=0)).fit(GRAPH)
    assert all(among(graph.edges, GRAPH.edges).all() for graph in fit.sample_graphs(5))


def test_a_graph_of_random_edges_is_said_to_have_no_structure():
    fit = quick().fit(corrupted(GRAPH, added=1, deleted=1, seed=0))
    assert "no_structure" in fit.diagnose(finish=False).names


def test_a_fit_answers_about_edges_from_the_reconstruction_that_it_drew_from(noisy):
    network = noisy.reconstruction
    assert network.state is noisy.state.sampler.state
    np.testing.assert_allclose(noisy.observed_edges()["p_real"], network.observed_edges()["p_real"])
    assert noisy.missing_edges(5, node=7).equals(network.missing_edges(5, node=7))


def test_a_named_prior_says_which_ties_are_real():
    club = bp.load_dataset("karate").keep_labels([0, 1, 32, 33])
    fit = quick(prior=bp.LatentSpace(2), inference=bp.SVI(20, 4)).fit(club)
    assert fit.reconstruction.posterior.prior == bp.LatentSpace(2)
    assert "false_rate" in fit.reconstruction.posterior.draws.samples


def test_tampering_with_the_labelled_nodes_is_noticed(data_dir):
    folder = data_dir / "prognn_polblogs"
    edges = sp.load_npz(folder / "polblogs_meta_adj_0.25.npz")
    rows = json.loads((folder / "polblogs_prognn_splits.json").read_text())["idx_train"]
    with np.load(folder / "polblogs.npz") as whole:
        parts = tuple(whole[f"adj_{name}"] for name in ("data", "indices", "indptr"))
        component = sp.csgraph.connected_components(sp.csr_array(parts, whole["adj_shape"]))[1]
        classes = whole["labels"][component == np.bincount(component).argmax()]
    fit = bp.BGAT().fit(bp.Graph(edges, None, classes).keep_labels(rows))
    assert "labelled_edges_contradict" in fit.diagnose(finish=False).names
    assert fit.to_frame()["confidence"].mean() < 0.7


def test_confidence_tracks_accuracy_on_a_hard_problem():
    graph = planted_graph(3000, classes=3, homophily=0.45, degree=4, features=20, signal=1)
    fit = quick().fit(graph.keep_labels(range(500)))
    found = scores(fit.probabilities[500:], graph.labels[500:])
    assert found["accuracy"] < 80
    assert found["calibration error"] < 0.06  # 500 labels fix the accuracy to within 0.02
    np.testing.assert_array_equal(fit.probabilities.argmax(1), fit.raw_probabilities.argmax(1))


def test_scores_on_a_case_worked_by_hand():
    found = scores(np.array([[0.9, 0.1], [0.9, 0.1], [0.3, 0.7]]), np.array([0, 1, 1]))
    expected = [200 / 3, (0.8 + 0.3) / 3, -np.log(0.9 * 0.1 * 0.7) / 3, (0.02 + 1.62 + 0.18) / 3]
    np.testing.assert_allclose(list(found.values()), expected)


@pytest.mark.parametrize(
    "size, coverage, exact", [(9, 0.9, 0.9), (20, 0.9, 19 / 21), (7, 0.5, 0.5)]
)
def test_the_conformal_threshold_covers_exactly(size, coverage, exact):
    """Leave each of size + 1 exchangeable values out in turn."""
    values = np.random.default_rng(0).random(size + 1)
    covered = [
        value >= threshold(np.delete(values, at), coverage) for at, value in enumerate(values)
    ]
    assert np.mean(covered) == pytest.approx(exact)


def test_split_conformal_sets_cover_each_class():
    graph, accuracy = problem(1500, homophily=0.5, degree=4, signal=1.2, imbalance=4)
    fit, truth, generator = quick().fit(graph), accuracy.truth, np.random.default_rng(0)
    members, covered = [np.flatnonzero((truth == k) & (graph.labels < 0)) for k in range(3)], []
    for _ in range(150):
        parts = [np.split(generator.permutation(rows), [19]) for rows in members]
        sets = fit.prediction_sets(0.9, {row: truth[row] for held, _ in parts for row in held})
        covered.append([sets.to_numpy()[rest, k].mean() for k, (_, rest) in enumerate(parts)])
    np.testing.assert_allclose(np.mean(covered, 0), 0.9, atol=4 * np.std(covered) / np.sqrt(150))


def test_cross_validated_sets_and_their_refusals(clean):
    sets = clean.prediction_sets(0.9)
    assert sets.to_numpy()[np.arange(600), TRUTH].mean() > 0.8
    assert sets.sum(axis=1).mean() < 1.5
    with pytest.raises(ValueError, match="at least 19 labels in each class, and 0 has 12"):
        clean.prediction_sets(0.95)
    with pytest.raises(ValueError, match="at least 99 labels, and there are 60"):
        clean.prediction_sets(0.99, by_class=False)
    with pytest.raises(ValueError, match="not held out"):
        clean.prediction_sets(0.5, {int(GRAPH.labels.argmax()): 4})


def test_an_unlabelled_class_is_novel_and_is_suggested():
    fit = quick().fit(GRAPH.keep_labels(GRAPH.labels < 3))
    assert roc_auc_score(TRUTH >= 3, fit.to_frame()["novelty"]) > 0.95
    suggested = fit.suggest_labels(8)
    assert {3, 4} <= set(TRUTH[suggested])
    assert ACCURACY(fit.refit({node: TRUTH[node] for node in suggested})) > 0.9


def test_flipped_labels_are_doubted_first():
    flipped = np.flatnonzero(GRAPH.labels >= 0)[:4]
    fit = quick().fit(GRAPH.with_labels({row: (TRUTH[row] + 1) % 5 for row in flipped}))
    worst = fit.doubted_labels().head(4)
    assert set(worst["id"]) == set(flipped)
    assert worst["alternative"].tolist() == TRUTH[worst["id"]].tolist()


def test_a_refit_begins_with_the_last_weights():
    first = quick(classifier=bp.DiffusedGAT()).fit(GRAPH)
    still = bp.Training(2, learning_rate=1e-7)
    again = quick(classifier=bp.DiffusedGAT(), training=still).fit(GRAPH, start=first)
    np.testing.assert_allclose(
        again.state.weights["hidden"], first.state.weights["hidden"], atol=1e-5
    )


def test_rarity_alone_raises_no_doubt_about_a_label():
    graph = planted_graph(1200, classes=2, imbalance=15, homophily=0.8, signal=2)
    rows = [np.flatnonzero(graph.labels == k)[:count] for k, count in enumerate((95, 5))]
    doubts = quick().fit(graph.keep_labels(np.concatenate(rows))).doubted_labels()
    assert doubts["doubt"][doubts["given_label"] == 1].median() < 0.5


def test_results_carry_the_users_names():
    ids = [f"<n{row}>" for row in range(600)]
    fit = quick(inference=bp.SVI(10, 4)).fit(
        bp.Graph(GRAPH.edges, GRAPH.features, GRAPH.labels, ids=ids, classes=list("vwxyz"))
    )
    frame, data = fit.to_frame(), fit.to_arviz()
    assert frame["id"].tolist() == ids
    np.testing.assert_array_equal(frame["p_x"], fit.probabilities[:, 2])
    assert frame["given_label"].notna().sum() == 60
    names = [
        *fit.suggest_labels(3),
        *fit.missing_edges(3)["source"],
        *fit.attention("<n3>")["neighbour"],
    ]
    assert set(names) <= set(ids)
    draws = data["class_probabilities"]["class_probabilities"]
    np.testing.assert_allclose(
        draws.sel({"node": "<n7>", "class": "x"}).mean(), fit.raw_probabilities[7, 2], atol=1e-5
    )


def test_diagnose_is_silent_on_a_good_fit_and_names_too_few_draws():
    assert bp.BGAT().fit(GRAPH).diagnose().names == []
    assert (
        "monte_carlo_error"
        in quick(averaging=bp.Averaging(1, 1, 1)).fit(GRAPH).diagnose(finish=False).names
    )


def test_cross_validation_cannot_see_the_labels_that_it_hides():
    shuffled = np.random.default_rng(0).permutation(TRUTH)
    nonsense = bp.Graph(GRAPH.edges, GRAPH.features, np.where(GRAPH.labels >= 0, shuffled, -1))
    good, bad = (bp.cross_validate(quick(), graph, folds=2) for graph in (GRAPH, nonsense))
    assert list(good.summary.index) == ["BGAT", "features only", "label propagation", "plain GAT"]
    assert good.summary.loc["BGAT", "low"] > 0.85
    assert bad.summary["accuracy"].max() < 0.4
    with pytest.raises(ValueError, match="at least 2 labels"):
        bp.cross_validate(quick(), bp.Graph([[0, 1]], labels=[0, 1]))
