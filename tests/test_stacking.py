"""The stack, and the network beside it, against simulation from their own models."""

import networkx as nx
import numpy as np
import pytest
import torch
from planted import problem, quick

import bgat_pyro as bp
from bgat_pyro.benchmark.simulation import planted_graph
from bgat_pyro.inference.isolation import isolated
from bgat_pyro.inference.stacking.shares import infer_shares, matching_intercepts
from bgat_pyro.inference.stacking.typicality import typicality
from bgat_pyro.inference.stacking.weights import _anneal, stack
from bgat_pyro.models.experts.labels import Labels


@pytest.fixture
def seeded():
    with isolated(0):
        yield


def test_the_sampler_finds_a_gaussian_posterior(seeded):
    seen = torch.tensor([[2.0, -1.0]] * 24)

    def log_scores(free):
        return -(free[:, None] - seen).square().sum(2) / 2

    particles, _ = _anneal(log_scores, torch.randn(4000, 2))
    torch.testing.assert_close(particles.mean(0), seen[0] * 24 / 25, atol=0.03, rtol=0)
    torch.testing.assert_close(particles.std(0), torch.full((2,), 0.2), atol=0.03, rtol=0)


def weights_from(count, truth):
    scores = torch.randn(count, 4, len(truth))
    classes = torch.multinomial((scores @ torch.tensor(truth)).softmax(1), 1)[:, 0]
    return stack(scores, Labels.deal(classes.numpy(), 4), torch.zeros(len(truth))).weights


def test_many_labels_recover_planted_weights_and_few_leave_them_open(seeded):
    truth = [1.5, 0.7, 0.0, 0.0]
    many, few = weights_from(2500, truth), weights_from(16, truth)
    torch.testing.assert_close(many.mean(0), torch.tensor(truth), atol=0.2, rtol=0)
    assert few.std(0)[0] > 3 * many.std(0)[0]


@pytest.mark.parametrize("way", ["by class", "at random", "from the top"])
def test_class_shares_are_inferred_however_the_labels_were_chosen(seeded, way):
    classes = (torch.rand(3000) < 0.15).long()
    gaps = 3 * (torch.randn(3000) + 3 * classes) - 4.5  # The exact log likelihood ratio.
    shown, asked = np.full(3000, -1), np.zeros(3000, bool)
    rows = np.arange(150)
    if way != "at random":
        rows = np.concatenate([np.flatnonzero(classes == k)[:40] for k in range(2)])
    asked[gaps.argsort()[-300:]] = way == "from the top"
    asked[rows] = False
    shown[rows], shown[asked] = classes[rows], classes[asked]
    scores, labels = torch.stack([-gaps, gaps], 1) / 2, Labels.deal(shown, 2, asked)
    found = infer_shares(scores, scores[labels.rows], labels, None, 1.0)
    assert found.logs[1].exp() == pytest.approx(0.15, abs=0.05)
    assert (found.sampled > 0.5) == (way == "at random")


@pytest.mark.parametrize("truth", [[0.46, 0.44, 0.05, 0.03, 0.02], [0.2] * 5])
def test_the_shares_of_several_classes_are_found_from_as_many_labels_of_each(seeded, truth):
    classes = torch.multinomial(torch.tensor(truth), 3000, replacement=True)
    scores = 2 * (torch.randn(3000, 5) + 2 * torch.eye(5)[classes])  # The exact log likelihoods.
    rows = np.concatenate([np.flatnonzero(classes == k)[:20] for k in range(5)])
    shown = np.full(3000, -1)
    shown[rows] = classes[rows]
    labels = Labels.deal(shown, 5)
    found = infer_shares(scores, scores[labels.rows], labels, None, 1.0)
    assert (found.logs.exp() - torch.tensor(truth)).abs().sum() / 2 < 0.08


@pytest.mark.parametrize("clarity, expected", [(2, 1), (6, 0)])
def test_labels_on_the_clearest_nodes_are_no_sample_of_their_class(seeded, clarity, expected):
    rows = torch.arange(3000)
    signal = torch.where(rows < 80, clarity, 2)[:, None] * torch.eye(4)[rows % 4]
    scores = torch.randn(3000, 4) + signal
    labels = Labels.deal(np.where(rows < 80, rows % 4, -1), 4)
    assert (typical := typicality(scores, torch.ones(3000), rows < 80).shares) == expected
    found = infer_shares(scores, scores[labels.rows], labels, None, 1.0, typical)
    assert found.logs.exp().tolist() == pytest.approx([0.25] * 4, abs=0.06)


def test_labelling_the_hubs_of_citeseer_does_not_give_one_class_the_rest(data_dir):
    graph = bp.load_dataset("citeseer", data_dir)
    order = np.argsort(-np.bincount(graph.edges.ravel(), minlength=graph.num_nodes), kind="stable")
    hubs = np.concatenate([order[graph.labels[order] == k][:10] for k in range(6)])
    guesses = bp.BGAT().fit(graph.keep_labels(hubs)).probabilities.argmax(1)
    assert (guesses == graph.labels).mean() > 0.6


def test_intercepts_can_match_any_shares(seeded):
    logits, shares = 3 * torch.randn(500, 3), torch.tensor([0.02, 0.28, 0.7])
    found = (logits + matching_intercepts(logits, shares)).softmax(1).mean(0)
    torch.testing.assert_close(found, shares, atol=0, rtol=0.01)


def test_confidence_is_near_chance_when_nothing_predicts_the_labels():
    graph, _ = problem(600, labels=20, homophily=1 / 3, signal=0)
    assert bp.BGAT().fit(graph).to_frame()["confidence"].mean() < 0.48


def test_a_class_with_one_label_keeps_its_nodes():
    graph = planted_graph(900, classes=4, signal=2)
    rows = [np.flatnonzero(graph.labels == k)[: 10 if k else 1] for k in range(4)]
    guesses = bp.BGAT().fit(graph.keep_labels(np.concatenate(rows))).probabilities.argmax(1)
    assert (guesses[graph.labels == 0] == 0).mean() > 0.7


@pytest.mark.parametrize(
    "shape, size, rows",
    [
        (nx.barbell_graph(8, 0), 8, [0, 15]),
        (nx.barbell_graph(4, 0), 4, [3, 4]),
        (nx.connected_caveman_graph(4, 6), 6, [2, 8, 14, 20]),
        # On a plain path, classes that alternate would explain the two labels as well.
        (nx.power(nx.path_graph(10), 2), 5, [0, 9]),
    ],
    ids=["cliques", "cliques from their bridge", "caves", "strip"],
)
def test_symmetric_graphs_from_one_label_each(shape, size, rows):
    """The labelled nodes have one role, so that expert's scores are faint, and must stay so."""
    classes = np.arange(len(shape)) // size
    graph = bp.Graph(np.array(shape.edges), None, classes).keep_labels(rows)
    for seed in range(3):
        np.testing.assert_array_equal(bp.BGAT().fit(graph, seed).probabilities.argmax(1), classes)


def test_the_network_learns_what_the_stack_misses_and_needs_attention_for_it():
    """A node's class is the value of its one neighbour whose edge is of the telling type."""
    generator = np.random.default_rng(0)
    values, others = generator.integers(2, size=2000), generator.integers(1000, size=(1000, 5))
    edges = np.column_stack([np.repeat(np.arange(1000, 2000), 5), others.ravel()])
    truth = values[others[:, 0]]
    labels = np.concatenate([[-1] * 1000, truth[:700], [-1] * 300])
    types = np.tile(["telling", "idle", "idle", "idle", "idle"], 1000)
    graph = bp.Graph(edges, np.eye(2)[values], labels, edge_types=types)

    def fitted(**settings):
        fit = bp.BGAT("observed", experts=["roles"], **settings).fit(graph)
        return fit, (fit.probabilities[1700:].argmax(1) == truth[700:]).mean()

    fit, whole = fitted()
    assert whole > 0.93
    assert fitted(classifier=bp.ResidualGAT(attention_scale=0))[1] < 0.8
    assert fitted(training=bp.Training(1, learning_rate=1e-12))[1] < 0.6
    shares = [
        fit.attention(1000 + row).set_index("neighbour")["attention"][others[row, 0]]
        for row in range(30)
    ]
    assert np.mean(shares) > 0.4


def test_the_network_cannot_read_the_label_that_it_must_give():
    graph = planted_graph(1500, classes=2, homophily=0.5, signal=0).keep_labels(range(1000))
    fit = quick(training=bp.Training(60)).fit(graph)
    assert fit.to_frame()["confidence"][1000:].mean() < 0.62
