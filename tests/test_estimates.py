"""Joint draws, the intervals that come from them, given shares, and warnings on the labels."""

import numpy as np
import pytest
from planted import problem, quick

import bgat_pyro as bp
from bgat_pyro.benchmark.simulation import planted_graph
from bgat_pyro.checks.validation import validate_stack

HARD = {"homophily": 0.6, "degree": 5, "signal": 1.3}
RARE = planted_graph(1500, classes=2, imbalance=12, homophily=0.6, degree=4, signal=2)
SHARE = RARE.labels.mean()


@pytest.fixture(scope="module")
def fit():
    return bp.BGAT().fit(problem(600, **HARD)[0])


def first_labels(graph, *counts):
    rows = [np.flatnonzero(graph.labels == k)[:count] for k, count in enumerate(counts)]
    return graph.keep_labels(np.concatenate(rows))


def test_joint_draws_keep_each_nodes_probabilities_and_move_together(fit):
    drawn, given = fit.sample_labels(1500), fit.graph.labels >= 0
    assert (drawn[:, given] == fit.graph.labels[given]).all()
    chances, counts = fit.probabilities[~given], np.eye(3)[drawn[:, ~given]]
    assert abs(counts.mean(0) - chances).mean() < 0.02
    independent = (chances * (1 - chances)).sum(0)
    assert (counts.sum(1).var(0) > 4 * independent).all()
    np.testing.assert_array_equal(fit.sample_labels(3), drawn[:3])


def test_intervals_cover_the_truth_on_simulated_graphs():
    shares, accuracies = [], []
    for seed in range(8):
        graph, accuracy = problem(500, labels=8, seed=seed, imbalance=2, **HARD)
        fit, truth = quick().fit(graph, seed), np.bincount(accuracy.truth) / 500
        found, estimate = fit.class_shares(0.9), fit.estimated_accuracy(0.9)
        shares.append(((found["low"] <= truth) & (truth <= found["high"])).mean())
        accuracies.append(estimate["low"] <= accuracy(fit) <= estimate["high"])
        assert (found["high"] - found["low"]).max() < 0.45
    assert np.mean(shares) > 0.75
    assert np.mean(accuracies) > 0.6


def test_arviz_gets_the_joint_draws(fit):
    with pytest.warns(UserWarning, match="log_likelihood"):
        data, shares = fit.to_arviz(), fit.class_shares()
    assert data["labels"]["labels"].shape == (1, 200, 600)
    drawn = data["class_shares"]["class_shares"].mean(("chain", "draw"))
    np.testing.assert_allclose(drawn, shares["share"], atol=0.02)


@pytest.mark.parametrize("negatives", [15, 0], ids=["both", "positives only"])
def test_a_given_share_sets_the_total_and_the_ranking_finds_the_class(negatives):
    fit = bp.BGAT(class_shares={1: SHARE}).fit(first_labels(RARE, negatives, 15))
    assert fit.to_frame()["p_1"].mean() == pytest.approx(SHARE, rel=0.02)
    ranked = fit.ranking(1)
    found = RARE.labels[ranked["id"][:50]].mean()
    assert found > 0.6
    assert ranked["expected_precision"][49] == pytest.approx(found, abs=0.25)
    assert ranked["expected_recall"].iloc[-1] == pytest.approx(1)


def test_validation_ranks_a_rare_class():
    classes = validate_stack(quick().fit(first_labels(RARE, 95, 8))).classes
    assert classes["labels"].tolist() == [95, 8]
    assert classes["roc_auc"][1] > 0.8
    assert classes["average_precision"][1] > 0.4


@pytest.mark.parametrize(
    "shares, message",
    [
        ({0: 0.7, 1: 0.7}, "more than 1"),
        ({0: 0.2, 1: 0.2, 2: 0.2}, "sum to 0.6"),
        ({0: 0.5}, "no share for 1"),
        ({0: -1}, "the share of 0"),
    ],
)
def test_bad_shares_are_named(fit, shares, message):
    with pytest.raises(ValueError, match=message):
        quick(class_shares=shares).fit(fit.graph)


def test_each_warning_on_the_labels_appears_only_for_its_cause():
    graph = planted_graph(1500, classes=4, homophily=0.9, signal=3)
    degrees = np.bincount(graph.edges.ravel())
    hubs = [np.argsort(-degrees * (graph.labels == k))[:10] for k in range(4)]
    cases = {
        (): first_labels(graph, 10, 10, 10, 10),
        ("nodes_fit_no_class",): first_labels(graph, 10, 10, 10),
        ("labels_unlike_other_nodes",): graph.keep_labels(np.concatenate(hubs)),
    }
    for names, visible in cases.items():
        assert tuple(bp.BGAT().fit(visible).diagnose(finish=False).names) == names


def test_many_random_labels_raise_no_alarm_of_a_new_class():
    gaps = [
        quick(prior="observed")
        .fit(planted_graph(300, classes=3, signal=2, seed=seed).keep_labels(range(120)))
        .diagnose(finish=False)
        .measures["label_gap"]
        for seed in range(4)
    ]
    assert abs(np.mean(gaps)) < 1.2


def test_a_class_that_is_predicted_nowhere_is_named():
    model = quick(class_shares={1: 0.002})
    graph = first_labels(planted_graph(600, classes=2, homophily=0.5, signal=0), 40, 40)
    findings = {each.name: each.message for each in model.fit(graph).diagnose(finish=False)}
    assert "class 1" in findings["class_predicted_nowhere"]
