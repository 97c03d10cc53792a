"""Problems whose answer a user knows, and the labelling loop."""

import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from planted import problem, quick

import bgat_pyro as bp
from bgat_pyro.checks.validation import validate_stack
from bgat_pyro.models.budget import thinned
from bgat_pyro.models.experts.columns import telling_columns
from bgat_pyro.models.inputs.embedding import Principal

GENERATOR = np.random.default_rng(0)
USELESS = GENERATOR.integers(300, size=(900, 2))
FLAGS, NOISE = GENERATOR.integers(2, size=(300, 10)), GENERATOR.normal(size=(300, 200))
WORDS = 1.0 * (GENERATOR.random((300, 400)) < 0.03)
LEVELS = np.digitize(NOISE[:, 0], [0.1, 0.7])
AMOUNTS = np.choose(LEVELS, [0, 10, 1e4]) * GENERATOR.uniform(0.5, 2, 300)
TREE = np.array(nx.barabasi_albert_graph(300, 2, seed=0).edges)
EASY = {
    "a flag among numbers": (USELESS, np.c_[NOISE, FLAGS[:, 0]], FLAGS[:, 0], 12),
    "a word among words": (USELESS, np.c_[WORDS, FLAGS[:, 0]], FLAGS[:, 0], 15),
    "an exclusive or": (USELESS, FLAGS, FLAGS[:, 0] ^ FLAGS[:, 1], 20),
    "a parity of three": (USELESS, FLAGS, FLAGS[:, :3].sum(1) % 2, 40),
    "an amount that is mostly zero": (USELESS, np.c_[AMOUNTS, FLAGS], LEVELS, 15),
    "bands of degree": (TREE, None, np.digitize(np.bincount(TREE.ravel()), [3, 5]), 25),
}


def fitted(edges, features, truth, each):
    order = np.random.default_rng(0).permutation(len(truth))
    rows = np.concatenate([order[truth[order] == k][:each] for k in np.unique(truth)])
    return quick(prior="observed").fit(bp.Graph(edges, features, truth).keep_labels(rows))


@pytest.mark.parametrize("name", EASY)
def test_an_easy_problem_is_solved(name):
    assert (fitted(*EASY[name]).probabilities.argmax(1) == EASY[name][2]).mean() >= 0.97


@pytest.mark.parametrize("directed", [False, True])
def test_labels_travel_along_a_chain_and_not_along_ties_that_were_only_drawn(directed):
    rows = np.arange(1200)
    chain = bp.Graph(np.c_[rows[:-1], rows[1:]], labels=rows // 300, directed=directed)
    fit = bp.BGAT(experts=["propagation"]).fit(chain.keep_labels(rows[50::100]))
    assert (fit.probabilities.argmax(1) == chain.labels).mean() >= 0.97


MIXED = np.c_[NOISE[:, :3], FLAGS[:, :2], AMOUNTS / 1e4]
HARDER = 1 * (NOISE[:, 1] + 2 * FLAGS[:, 0] + LEVELS + 0.5 * NOISE[:, 9] > 1.7)
RECODINGS = [lambda x: x, np.exp, np.cbrt, lambda x: np.unique(x, return_inverse=True)[1]]


@pytest.fixture(scope="module")
def as_coded():
    return fitted(USELESS, MIXED, HARDER, 30).probabilities


@settings(max_examples=3, deadline=None, derandomize=True, database=None, phases=[Phase.generate])
@given(
    st.integers(0, 5),
    st.sampled_from(RECODINGS),
    st.sampled_from([-1e4, -1.0, 1e-3, 50.0]),
    st.floats(-100, 100),
)
def test_recoding_a_column_changes_little(as_coded, column, recode, scale, shift):
    features = MIXED.copy()
    features[:, column] = scale * (recode(features[:, column]) + shift)
    recoded = fitted(USELESS, features, HARDER, 30).probabilities
    before, after = ((each.argmax(1) == HARDER).mean() for each in (as_coded, recoded))
    assert after == pytest.approx(before, abs=0.03)
    assert abs(recoded - as_coded).mean() < 0.1


def test_columns_that_say_nothing_are_seldom_chosen():
    generator, everything = np.random.default_rng(0), np.ones((1, 40), bool)
    tables = (np.c_[generator.normal(size=(40, 20)), FLAGS[:40]] for _ in range(60))
    classes = (np.eye(2)[generator.permutation(40) % 2] for _ in range(60))
    assert sum(telling_columns(*each, everything)[1] for each in zip(tables, classes)) <= 5  # noqa: B905


def test_a_new_seed_changes_few_labels():
    graph, _ = problem(600, homophily=0.7, degree=5, signal=1.5)
    first, second = (bp.BGAT().fit(graph, seed).probabilities for seed in range(2))
    assert (first != second).any()
    assert (first.argmax(1) != second.argmax(1)).mean() < 0.04


def test_reviewing_the_ranking_keeps_the_yield_true_through_saving(tmp_path):
    generator = np.random.default_rng(0)
    truth = 1 * (generator.random(1500) < 0.15)
    features = generator.normal(size=(1500, 5)) + truth[:, None]
    graph = bp.Graph(generator.integers(1500, size=(3000, 2)), features, truth)
    fit = quick(prior="observed").fit(graph.keep_labels(range(100)))
    for _ in range(2):
        fit.refit({node: truth[node] for node in fit.ranking(1)["id"][:40]}).save(tmp_path / "fit")
        fit = bp.load(tmp_path / "fit")
    assert len(fit.asked) == 80
    left = fit.ranking(1)
    assert 0.6 < left["probability"].sum() / truth[left["id"]].sum() < 1.6
    right = (fit.probabilities.argmax(1) == truth)[left["id"]].mean()
    assert fit.estimated_accuracy()["accuracy"] == pytest.approx(right, abs=0.05)
    assert len(validate_stack(fit).predictions) == 100
    assert fit.model.fit(fit.graph, start=fit).asked.equals(fit.asked)


@pytest.fixture(scope="module")
def club():
    return quick(prior="observed").fit(bp.load_dataset("karate").keep_labels([0, 1, 32, 33]))


def test_a_node_that_could_not_be_answered_is_not_asked_again(club):
    asked = club.suggest_labels(3)
    later = club.refit(dict.fromkeys(asked)).refit({})
    assert set(later.suggest_labels(30)) == set(club.suggest_labels(30)) - set(asked)


@pytest.mark.parametrize(
    "call",
    [
        lambda fit: fit.prediction_sets(0.5, fit.graph.labels),
        lambda fit: fit.refit([1, 2]),
        lambda fit: fit.changed_labels(fit.graph),
        lambda fit: bp.BGAT().fit(fit.graph, start="fit.bgat"),
        lambda fit: bp.BGAT().fit(fit.graph, asked=3),
        lambda fit: bp.cross_validate(fit, fit.graph),
    ],
)
def test_an_argument_of_the_wrong_type_is_named(club, call):
    with pytest.raises(TypeError, match="must"):
        call(club)


def test_a_share_lies_within_its_own_interval():
    order = np.random.default_rng(0).permutation(80)
    labels = {node: max(node - 39, 0) for node in range(59)}
    shares = (
        quick(prior="observed")
        .fit(bp.Graph(np.c_[order, np.roll(order, 1)], labels=labels))
        .class_shares()
    )
    assert shares["share"].between(shares["low"], shares["high"]).all()


@pytest.mark.parametrize("rows", [[0, 1, 32, 33], [0, 33]], ids=str)
def test_the_karate_club_splits_from_its_leaders(rows):
    club = bp.load_dataset("karate")
    fit = bp.BGAT().fit(club.keep_labels(rows))
    assert (fit.probabilities.argmax(1) != club.labels).sum() <= 3


@pytest.mark.parametrize("step", [1, 2, 3, 6])
def test_a_sample_of_rows_holds_each_kind_that_takes_turns(step):
    rows = thinned(np.arange(36_001), step)
    assert np.array_equal(rows // step, np.arange(len(rows)))
    assert np.bincount(rows % 6) / len(rows) == pytest.approx([1 / 6] * 6, abs=0.02)


def test_a_large_graphs_components_see_classes_that_take_turns():
    generator, truth = np.random.default_rng(0), np.arange(20_000) % 4
    points = torch.tensor(generator.normal(size=(20_000, 16)) + 4 * np.eye(4, 16)[truth]).float()
    components = Principal.learn([points])([points])
    assert components.mean(0).abs().max() < 0.05
    assert components.var(0).numpy() == pytest.approx(1, abs=0.05)


def test_faint_blocks_are_found_past_the_size_at_which_one_prior_gives_up():
    graph, accuracy = problem(20_000, classes=5, degree=6, homophily=0.6, features=0)
    assert accuracy(bp.BGAT().fit(graph)) > 0.6
