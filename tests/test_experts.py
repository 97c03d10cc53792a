"""Each expert, on a problem that it alone is meant for, and against leaks."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from planted import problem, quick
from scipy.special import softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge

import bgat_pyro as bp
from bgat_pyro.benchmark.simulation import planted_graph
from bgat_pyro.inference.isolation import isolated
from bgat_pyro.inference.pipeline import preprocess_for
from bgat_pyro.inference.stacking.candidates import candidates_for, prior_fitters
from bgat_pyro.models.experts.dual_ridge import DualRidge
from bgat_pyro.models.experts.labels import Labels
from bgat_pyro.models.experts.linear import applied, discriminant, ridge
from bgat_pyro.models.experts.process import kernel_variances
from bgat_pyro.models.experts.registry import DEFAULT, NAMES
from bgat_pyro.models.inputs.features import Scales

ROWS = np.arange(600)


def random_edges(generator, count=2400, appeal=None):
    return generator.choice(600, (count, 2), p=None if appeal is None else appeal / appeal.sum())


def blocks(generator, **settings):
    return planted_graph(600, classes=3, **{"features": 0, "homophily": 0.85} | settings)


def hubs(generator):
    return bp.Graph(random_edges(generator, 6000, 1.0 + 4 * (ROWS % 2)), None, ROWS % 2)


def neighbours_features(generator):
    """The class is the sign of the neighbours' mean, which the node's own value says nothing of."""
    edges, values = bp.Graph(random_edges(generator)).edges, generator.normal(size=600)
    sums = np.bincount(edges.ravel(), values[edges[:, ::-1].ravel()], 600)
    return bp.Graph(edges, values[:, None], (sums > 0).astype(int))


def middling_values(generator):
    values = generator.normal(size=(600, 2))
    return bp.Graph(random_edges(generator), values, (abs(values[:, 0]) < 0.7).astype(int))


def words(generator):
    graph = blocks(generator)
    chances = np.where(np.arange(300) % 3 == graph.labels[:, None], 0.05, 0.01)
    return bp.Graph(graph.edges, sp.csr_array(generator.random((600, 300)) < chances), graph.labels)


MEANT_FOR = {
    "prior": (lambda generator: blocks(generator, homophily=0.0, degree=24), 30),
    "self-trained": (lambda generator: blocks(generator, features=20, signal=1.5), 9),
    "propagation": (lambda generator: bp.Graph(np.c_[ROWS[1:], ROWS[:-1]], None, ROWS // 200), 60),
    "neighbours": (lambda generator: blocks(generator, homophily=0.0, degree=40), 150),
    "roles": (hubs, 20),
    "position": (blocks, 90),
    "hops": (neighbours_features, 100),
    "process": (neighbours_features, 100),
    "columns": (middling_values, 60),
    "trees": (middling_values, 400),
}


@pytest.mark.parametrize("name", NAMES)
def test_an_expert_alone_solves_the_problem_that_it_is_meant_for(name):
    make, count = MEANT_FOR[name]
    graph, order = make(generator := np.random.default_rng(0)), generator.permutation(600)
    silent = bp.Training(1, learning_rate=1e-12)
    fit = quick(experts=[name], training=silent).fit(graph.keep_labels(order[:count]))
    assert (fit.probabilities.argmax(1) == graph.labels)[order[count:]].mean() > 0.85
    assert fit.experts["over_chance"].max() > 0.2


def cross_fits(graph, sample, labels):
    model = bp.BGAT()
    fitters = prior_fitters(model, graph, sample)
    for fitter in fitters:
        fitter.prepare(sample, labels, 0)
    candidates = candidates_for(model, fitters, sample, labels)
    for candidate in candidates:
        with isolated(0), torch.no_grad():
            yield candidate.name, candidate.expert.cross_fit(sample, labels)


def test_no_held_out_score_has_seen_its_own_label():
    """Labels that are shuffled can be reproduced only by having seen them."""
    graph = words(generator := np.random.default_rng(0))
    shuffled = np.where(ROWS < 300, generator.permutation(graph.labels), -1)
    graph = bp.Graph(graph.edges, graph.features, shuffled)
    sample, seen, hidden = preprocess_for(bp.BGAT(), graph, 0).sample, {}, {}
    with isolated(0):
        labels = Labels.deal(graph.labels, 3)
    for name, cross_fit in list(cross_fits(graph, sample, labels)):
        hidden[name] = (cross_fit.held_out.argmax(1) == labels.classes).float().mean()
        seen[name] = (cross_fit.scores[labels.rows].argmax(1) == labels.classes).float().mean()
    assert len(hidden) == len(DEFAULT) + 1
    assert max(hidden.values()) < 1 / 3 + 3.5 * (2 / 9 / 300) ** 0.5
    assert min(seen[name] for name in ("trees", "neighbours", "propagation")) > 0.8


def test_changing_one_label_leaves_its_own_held_out_scores_alone():
    graph = words(np.random.default_rng(0)).keep_labels(ROWS[:60])
    sample = preprocess_for(bp.BGAT(), graph, 0).sample
    with isolated(0):
        labels = Labels.deal(graph.labels, 3)
    changed = replace(labels, classes=labels.classes.clone())
    changed.classes[0] = (labels.classes[0] + 1) % 3
    before, after = (dict(list(cross_fits(graph, sample, each))) for each in (labels, changed))
    # Trees deal the labels by class, and self-training weighs its views by the other folds.
    for name in set(before) - {"trees", "self-trained", "columns"}:
        torch.testing.assert_close(before[name].held_out[0], after[name].held_out[0], msg=name)
        assert not torch.allclose(before[name].scores, after[name].scores)


def test_the_linear_solvers_equal_scikit_learns():
    with isolated(0):
        points, labels = torch.randn(400, 6), Labels.deal(np.minimum(ROWS[:400] % 4, 2), 3)
        points[:, :3] += labels.indicators
    theirs = Ridge(2.0).fit(points, labels.indicators, labels.weights)
    np.testing.assert_allclose(ridge(points, [labels], 2.0)[0, :-1], theirs.coef_.T, atol=1e-5)
    slopes, _ = DualRidge([labels]).solve(points.matmul, points.T.matmul, 2.0, steps=12)
    np.testing.assert_allclose(slopes, theirs.coef_.T, atol=1e-3)
    gaussian = LinearDiscriminantAnalysis(priors=[1 / 3] * 3).fit(points, labels.classes)
    ours = applied(points, discriminant(points, [labels]))[:, 0].softmax(1)
    np.testing.assert_allclose(ours, gaussian.predict_proba(points), atol=0.03)


def test_the_process_finds_the_variances_of_its_own_model():
    with isolated(0):
        table, kernel_of = torch.randn(150, 30) / 10**0.5, torch.arange(30) // 10
        truth = torch.tensor([0.5, 0.1, 0.02, 0.3])
        values = table * truth[kernel_of].sqrt() @ torch.randn(30, 40) + 0.3**0.5 * torch.randn(
            150, 40
        )
    found = kernel_variances(table, kernel_of, values / 40**0.5)
    torch.testing.assert_close(found, truth, atol=0.01, rtol=0.2)


def test_a_heavy_tail_is_compressed_and_new_values_meet_the_same_scale():
    logs = np.random.default_rng(0).normal(0, 3, (2000, 1))
    scales = Scales.learn(np.exp(logs))
    assert np.corrcoef(scales(np.exp(logs)).ravel(), logs.ravel())[0, 1] > 0.85
    np.testing.assert_array_equal(scales(np.exp(logs[:5])), scales(np.exp(logs))[:5])


def test_a_faint_tie_back_does_not_weaken_an_edge_in_either_order():
    graph = bp.Graph([[0, 1], [1, 0], [1, 2], [2, 1]], labels={0: "a", 2: "b"}, directed=True)
    sample = preprocess_for(bp.BGAT(prior="observed"), graph, 0).sample
    links = replace(sample.links, trust=np.float32([1, 0.05, 0.05, 1]))
    assert replace(sample, links=links).trust.tolist() == [1, 1]


def true_propagation(graph, homophily, sweeps=150):
    """Return the marginals of belief propagation that knows a `planted_graph`'s even blocks."""
    size, count = graph.num_nodes, graph.num_classes
    rates = np.where(np.eye(count), homophily, (1 - homophily) / (count - 1)) * count
    source, target = np.vstack([graph.edges, graph.edges[:, ::-1]]).T
    back = np.roll(np.arange(len(source)), graph.num_edges)
    into = sp.csr_array(
        (np.ones(len(target)), (target, np.arange(len(target)))), (size, len(target))
    )
    given = np.where(graph.labels[:, None] < 0, 0, np.where(np.eye(count)[graph.labels], 0, -30))
    beliefs, field = softmax(given, axis=1), np.zeros(count)
    messages = beliefs[source]
    for _ in range(sweeps):
        heard = np.log(messages @ rates + 1e-12)
        field += (len(source) / size * beliefs.mean(axis=0) @ rates - field) / 2
        total = given + into @ heard - field
        beliefs = softmax(total, axis=1)
        messages += (softmax(total[source] - heard[back], axis=1) - messages) / 2
    return beliefs


def test_faint_blocks_are_found_as_well_as_by_one_who_knows_their_rates():
    graph, accuracy = problem(2000, 20, classes=2, degree=4, homophily=0.82, features=0)
    known = (true_propagation(graph, 0.82).argmax(1) == accuracy.truth)[accuracy.test].mean()
    assert accuracy(bp.BGAT().fit(graph)) > known - 0.03 > 0.7


def test_the_prior_carries_the_answer_and_diagnose_says_so():
    graph, accuracy = problem(900, 5, homophily=0.0, degree=9, features=0)
    whole, flat = bp.BGAT().fit(graph), bp.BGAT(bp.MMSBM(communities=1)).fit(graph)
    assert accuracy(whole) > max(accuracy(flat) + 0.02, 0.95)
    assert whole.observed_edges()["p_real"].mean() > 0.9
    assert whole.diagnose(finish=False).measures["prior_changed_labels"] > 0.02
    assert flat.diagnose(finish=False).measures["prior_weight"] == 0


def test_the_class_scores_follow_the_engines_draws():
    class Shuffling:
        def run(self, model, data, start, seed):
            draws = bp.SVI(steps=5, draws=2).run(model, data, start, seed)
            np.random.default_rng(0).shuffle(draws.samples["memberships"], axis=2)
            return draws

    graph, accuracy = problem(features=0)
    fits = [
        quick(experts=["prior"], inference=each).fit(graph) for each in (bp.SVI(5, 2), Shuffling())
    ]
    assert accuracy(fits[0]) > 0.9
    assert accuracy(fits[1]) < 0.6


def test_several_priors_are_weighed_and_a_named_one_replaces_the_default_ones():
    graph, _ = problem(features=0)
    names = [
        set(quick(prior=prior, experts=["prior"], inference=bp.SVI(20)).fit(graph).experts.index)
        for prior in ("degree-corrected", ["mmsbm", "latent-space"])
    ]
    assert names == [{"degree-corrected"}, {"mmsbm", "latent-space"}]


class Parity:
    """A user's expert: a node's class goes with the parity of its degree."""

    name = "parity"

    def fit(self, sample, labels):
        def odd(sample):
            return np.bincount(sample.edges.ravel(), minlength=sample.size) % 2

        counts = np.ones((2, labels.max() + 1))
        np.add.at(counts, (odd(sample)[labels >= 0], labels[labels >= 0]), 1)
        return lambda sample: np.log(counts)[odd(sample)]


def test_a_users_expert_joins_the_stack_and_is_passed_again_on_loading(tmp_path):
    edges = bp.Graph(random_edges(np.random.default_rng(0))).edges
    graph = bp.Graph(edges, None, np.bincount(edges.ravel(), minlength=600) % 2)
    fit = quick(prior="observed", experts=[*NAMES, Parity()]).fit(graph.keep_labels(ROWS[:40]))
    assert fit.experts.index[0] == "parity"
    assert (fit.probabilities.argmax(1) == graph.labels).mean() > 0.98
    fit.save(path := tmp_path / "fit.bgat")
    np.testing.assert_array_equal(bp.load(path).probabilities, fit.probabilities)
    again = bp.load(path, experts=[Parity()]).refit({})
    np.testing.assert_array_equal(again.probabilities, fit.probabilities)


class Giving:
    def __init__(self, scores):
        self.scores = scores

    def fit(self, sample, labels):
        return lambda sample: self.scores


@pytest.mark.parametrize(
    "experts, error, message",
    [
        (["tree"], ValueError, "did you mean 'trees'"),
        ([], ValueError, "experts is empty"),
        ([Parity], TypeError, r"write Parity\(\)"),
        ([3], TypeError, "lacks the method fit"),
        ([Giving(np.ones(240))], ValueError, r"Giving.*\(240, 3\)"),
        ([Giving(np.full((240, 3), np.nan))], ValueError, "Giving scored row 0 as NaN"),
    ],
)
def test_bad_experts_are_named(experts, error, message):
    with pytest.raises(error, match=message):
        quick(experts=experts).fit(problem()[0])


def test_experts_that_cannot_serve_the_graph_are_refused():
    with pytest.raises(ValueError, match="none of the experts"):
        quick(experts=["hops"]).fit(bp.load_dataset("karate").keep_labels([0, 33]))
