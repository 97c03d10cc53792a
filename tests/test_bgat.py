"""BGAT end to end: its parts, awkward input and bad input."""

import copy
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
import torch
from planted import alone, problem, quick
from torch_geometric.nn import GraphSAGE

import bgat_pyro as bp
from bgat_pyro.benchmark.baselines import BASELINES
from bgat_pyro.benchmark.simulation import corrupted
from bgat_pyro.benchmark.splits import split
from bgat_pyro.models.inputs.features import balanced

GRAPH, ACCURACY = problem()
PAPER = replace(bp.BGAT.paper(), training=bp.Training(20, 0.01, warm_up=40, refit_every=10))


def assert_probabilities(fit):
    for array in (fit.probabilities, fit.raw_probabilities):
        assert array.shape == (fit.graph.num_nodes, fit.graph.num_classes)
        assert np.isfinite(array).all()
        np.testing.assert_allclose(array.sum(1), 1)


@pytest.mark.parametrize(
    "engine",
    [
        bp.SVI(60, 8),
        bp.NUTS(chains=1, warmup=12, draws=6, max_depth=4),
        bp.MAP(steps=30),
        bp.Langevin(steps=60, warmup=20, chains=1, draws=6),
    ],
    ids=["svi", "nuts", "map", "langevin"],
)
def test_every_engine_runs_end_to_end(engine):
    graph, accuracy = problem(nodes=60, labels=3)
    fit = alone(inference=engine).fit(graph)
    assert accuracy(quick(inference=engine, experts=["prior"]).fit(graph)) > 0.85
    assert_probabilities(fit)
    assert accuracy(fit) > 0.85
    assert fit.to_frame()["from_parameters"].isna().all() == isinstance(engine, bp.MAP)


@pytest.mark.parametrize(
    "prior",
    ["degree-corrected", "latent-space", "node-copying", "observed", bp.MMSBM(communities=5)],
    ids=str,
)
def test_every_prior_runs_end_to_end(prior):
    fit = alone(prior=prior, inference=bp.SVI(steps=30, draws=4)).fit(GRAPH)
    assert ACCURACY(fit) > 0.9
    assert fit.observed_edges()["p_real"].between(0, 1).all()
    assert len(fit.sample_graphs(2)) == 2


def test_the_network_alone_learns_from_the_stack_or_from_the_labels():
    still = bp.Training(1, learning_rate=1e-12)
    taught, whole = alone(training=still).fit(GRAPH), quick(training=still).fit(GRAPH)
    assert (taught.probabilities.argmax(1) == whole.probabilities.argmax(1)).mean() > 0.97
    assert taught.to_frame()["from_weights"].mean() > 0
    assert not taught.state.attribution.margins[:, :-1].any()
    assert ACCURACY(alone(guidance=bp.Guidance(0, unlabelled=0)).fit(GRAPH)) > 0.8
    assert ACCURACY(alone(guidance=bp.Guidance(0, 0), training=still).fit(GRAPH)) < 0.5


def test_a_directed_graph_keeps_its_direction():
    edges = np.vstack([GRAPH.edges[::2, ::-1], GRAPH.edges[::3]])
    graph = bp.Graph(edges, GRAPH.features, GRAPH.labels, directed=True)
    fit = alone(prior="directed").fit(graph)
    assert ACCURACY(fit) > 0.85
    assert len(fit.observed_edges()) == graph.num_edges
    [drawn] = fit.sample_graphs(1)
    assert len(set(map(tuple, drawn.edges)) & set(map(tuple, graph.edges))) > 0.7 * graph.num_edges


def test_each_draw_of_zeta_gives_its_own_graphs_and_probabilities():
    seen = {}

    def sampler(params, graph, generator):
        """Link each node to the ten nearest in ζ: nothing but ζ varies."""
        memberships = params["memberships"]
        nearest = torch.cdist(memberships, memberships).topk(10, largest=False).indices.numpy()
        edges = np.column_stack([np.repeat(np.arange(graph.num_nodes), 10), nearest.ravel()])
        seen[memberships.numpy().tobytes()] = edges.tobytes()
        return edges

    fit = quick(
        sampler=sampler, classifier=bp.GAT(dropout=0), guidance=None, inference=bp.SVI(30)
    ).fit(GRAPH)
    frame = fit.to_frame()
    assert len(set(seen.values())) == len(seen) == 2
    assert frame["from_parameters"].mean() > 1e-5
    assert frame[["from_graph", "from_weights"]].abs().max().max() < 1e-10


def test_the_paper_recipe_redraws_graphs_and_never_recalibrates():
    fit = PAPER.fit(GRAPH)
    assert ACCURACY(fit) > 0.8
    np.testing.assert_array_equal(fit.probabilities, fit.raw_probabilities)
    [drawn] = fit.sample_graphs(1)
    assert len(set(map(tuple, drawn.edges)) & set(map(tuple, GRAPH.edges))) < 0.25 * GRAPH.num_edges


@pytest.mark.parametrize("built", [True, False])
def test_a_pyg_module_can_be_the_classifier(built):
    def make(features, classes):
        return GraphSAGE(features, 16, 2, classes, dropout=0.3, norm="batch_norm")

    with torch.random.fork_rng():
        torch.manual_seed(0)
        module = make(20, 3)
    before = copy.deepcopy(module.state_dict())
    fit = quick(classifier=module if built else make, guidance=bp.Guidance(offset=0)).fit(GRAPH)
    assert ACCURACY(fit) > 0.85
    assert fit.to_frame()["from_weights"].mean() > 0
    torch.testing.assert_close(module.state_dict(), before)
    with pytest.raises(ValueError, match="reports no attention"):
        fit.attention(0)


def test_stochastic_attention_starts_from_a_deterministic_gat():
    trained = PAPER.fit(GRAPH)
    still = bp.Training(epochs=2, learning_rate=1e-6)
    tuned = replace(PAPER, classifier=bp.GAT(attention_scale=0.5), training=still).fit(
        GRAPH, start=trained
    )
    assert "first.attention.log_scale" in tuned.state.weights
    np.testing.assert_allclose(
        tuned.attention(0)["attention"], trained.attention(0)["attention"], atol=1e-3
    )
    assert tuned.attention(0)["attention"].sum() == pytest.approx(1)


def test_labels_overcome_the_prior_of_uniform_attention():
    """A leaf's class is that of one neighbour, marked by a feature; five others are decoys."""
    generator = np.random.default_rng(0)
    classes, marked = generator.integers(2, size=100), np.arange(100) < 50
    teachers = generator.integers(50, size=600)
    ends = np.column_stack([teachers, generator.integers(50, 100, size=(600, 5))])
    edges = np.column_stack([np.repeat(np.arange(100, 700), 6), ends.ravel()])
    features = np.vstack([np.column_stack([classes, 1 - classes, marked]), np.zeros((600, 3))])
    graph = bp.Graph(edges, features, np.append([-1] * 100, classes[teachers]))
    model = quick(
        prior="observed",
        classifier=bp.GAT(hidden=8, heads=1, dropout=0, attention_scale=0.3),
        guidance=None,
        training=bp.Training(epochs=100),
    )

    def attention_to_teachers(graph):
        fit = model.fit(graph)
        frames = (fit.attention(node) for node in range(100, 140))
        return np.mean([frame["attention"][frame["neighbour"] < 50].sum() for frame in frames])

    assert attention_to_teachers(graph.keep_labels(np.arange(100, 106))) == pytest.approx(
        1 / 7, abs=0.1
    )
    assert attention_to_teachers(graph) > 0.5


@pytest.mark.parametrize(
    "settings, best",
    [
        ({"homophily": 0.33, "signal": 4}, "own features"),
        (
            {"homophily": 0.0, "degree": 20, "signal": 1.5},
            "beside|position|mmsbm|degree|process|neighbours",
        ),
        ({"homophily": 0.9, "signal": 0}, "position|labels|mmsbm|degree|process"),
        ({"homophily": 0.9, "features": 0}, "position|labels|mmsbm|degree|process"),
    ],
    ids=["useless edges", "linked nodes differ", "useless features", "no features"],
)
def test_trust_adapts_to_the_graph(settings, best):
    graph, accuracy = problem(600, labels=8, **settings)
    fit = quick().fit(graph)
    assert accuracy(fit) > 0.93
    assert fit.trust.agreement == pytest.approx((settings["homophily"] - 1 / 3) * 1.5, abs=0.12)
    if best != "own features":
        assert any(
            word in max(fit.trust.views, key=fit.trust.views.get) for word in best.split("|")
        )


def test_class_sizes_are_learnt():
    graph, accuracy = problem(900, imbalance=15, homophily=0.7)
    sizes = np.bincount(quick().fit(graph).probabilities.argmax(1))
    np.testing.assert_allclose(sizes, np.bincount(accuracy.truth), atol=45)


def test_dense_and_sparse_features_give_one_result():
    counts = np.where(GRAPH.features > 1, np.ceil(GRAPH.features), 0)
    fits = [
        quick().fit(bp.Graph(GRAPH.edges, form(counts), GRAPH.labels))
        for form in (np.array, sp.csr_array)
    ]
    np.testing.assert_allclose(fits[0].probabilities, fits[1].probabilities, atol=1e-4)


def test_the_scale_of_feature_columns_does_not_matter():
    graph, accuracy = problem(homophily=0.33, signal=3)
    wild = np.column_stack([graph.features * np.geomspace(1, 1e9, 20) + 5e9, np.full(240, 7)])
    plain, scaled = (bp.Graph(graph.edges, x, graph.labels) for x in (graph.features, wild))
    np.testing.assert_allclose(balanced(scaled.features), balanced(plain.features), atol=1e-5)
    # Rounding changes the random draws, so the fits agree only as two seeds do.
    assert min(accuracy(quick().fit(each)) for each in (plain, scaled)) > 0.95


def test_the_cheaper_rules_for_many_classes_still_classify():
    graph, accuracy = problem(800, labels=3, classes=40, signal=3)
    fit = quick().fit(graph)
    assert accuracy(fit) > 0.85
    assert len(fit.state.learnt.stack.experts) <= 3


def test_one_column_can_separate_many_classes():
    truth = np.arange(300) % 5
    column = truth[:, None] + np.random.default_rng(0).normal(0, 0.12, (300, 1))
    fit = quick().fit(bp.Graph([], column, np.where(np.arange(300) < 25, truth, -1)))
    assert (fit.probabilities.argmax(1) == truth).mean() > 0.9


AWKWARD = {
    "isolated nodes": GRAPH.with_edges(GRAPH.edges[GRAPH.edges.max(1) < 100]),
    "no edges": GRAPH.with_edges([]),
    "one edge": GRAPH.with_edges([[0, 1]]),
    "no features": bp.Graph(GRAPH.edges, None, GRAPH.labels),
    "nothing but labels": bp.Graph([], None, [0, 1, -1]),
    "two nodes": bp.Graph([[0, 1]], [[1.0], [2.0]], [0, 1]),
    "complete": bp.Graph(np.indices((9, 9)).reshape(2, -1).T, None, [0, 1] + [-1] * 7),
    "star": bp.Graph([[0, j] for j in range(30)], np.eye(30), [0, 1] + [-1] * 28),
    "integer features": bp.Graph(GRAPH.edges, GRAPH.features.astype(int), GRAPH.labels),
    "all-zero features": bp.Graph(GRAPH.edges, np.zeros((240, 4)), GRAPH.labels),
    "one label in a class": GRAPH.with_labels({int(np.argmin(GRAPH.labels)): 9}),
    "every node labelled": bp.Graph(GRAPH.edges, GRAPH.features, ACCURACY.truth),
}


@pytest.mark.parametrize("name", AWKWARD)
@pytest.mark.parametrize("paper", [False, True], ids=["default", "paper"])
def test_awkward_graphs_give_finite_answers(name, paper):
    short = replace(PAPER, training=bp.Training(2, warm_up=2), averaging=bp.Averaging(1, 2, 2))
    graph = AWKWARD[name]
    fit = (short if paper else quick()).fit(graph)
    assert_probabilities(fit)
    assert np.isfinite(fit.to_frame()[["novelty", "entropy", "ambiguity"]]).all(axis=None)
    assert fit.observed_edges()["p_real"].between(0, 1).all()
    assert fit.missing_edges(3)["p_missing"].between(0, 1).all()
    assert len(set(fit.suggest_labels(wanted := min(2, int((graph.labels < 0).sum()))))) == wanted
    assert "Trust" in fit._repr_html_()


def test_hundreds_of_classes_with_single_members():
    labels = np.append(np.arange(500), np.arange(100))
    graph = bp.Graph(
        [[i, 500 + i] for i in range(100)], None, np.where(np.arange(600) < 500, labels, -1)
    )
    fit = quick(inference=bp.SVI(steps=2, draws=2), training=bp.Training(2)).fit(graph)
    assert (fit.probabilities.argmax(1) == labels)[500:].mean() > 0.9


def test_large_graphs_train_on_neighbourhood_batches(monkeypatch):
    for module in ("learner", "batches"):
        monkeypatch.setattr(f"bgat_pyro.inference.training.{module}.BATCH_NODES", 300)
    monkeypatch.setattr("bgat_pyro.inference.training.batches._ROOTS", 20)
    graph, accuracy = problem(1200)
    model = quick(
        guidance=bp.Guidance(offset=0), classifier=bp.GAT(8, heads=2), training=bp.Training(30)
    )
    assert accuracy(model.fit(graph)) > 0.9


@pytest.mark.parametrize(
    "attempt, error, message",
    [
        (lambda: quick().fit(GRAPH.keep_labels([])), ValueError, "no labels"),
        (lambda: quick().fit(GRAPH.keep_labels(GRAPH.labels == 1)), ValueError, "one class"),
        (lambda: quick().fit(GRAPH.edges), TypeError, "must be a Graph"),
        (lambda: quick().fit(GRAPH, seed=-1), ValueError, "seed"),
        (lambda: quick(device="abacus").fit(GRAPH), ValueError, "abacus"),
        (lambda: bp.BGAT(inference="nust"), ValueError, "did you mean 'nuts'"),
        (lambda: bp.BGAT(prior="msbm"), ValueError, "did you mean 'mmsbm'"),
        (lambda: bp.BGAT(classifier=bp.GAT), TypeError, r"write GAT\(\)"),
        (lambda: bp.BGAT(sampler="redraw"), TypeError, "cannot be the sampler"),
        (lambda: bp.Averaging(graphs=0), ValueError, "graphs"),
        (lambda: bp.GAT(dropout=1), ValueError, "dropout"),
        (lambda: bp.EdgeNoise(missing_rate=1), ValueError, "missing_rate"),
        (lambda: quick(classifier=GraphSAGE(20, 4, 1, 7)).fit(GRAPH), ValueError, r"\(240, 3\)"),
    ],
)
def test_bad_input_is_named(attempt, error, message):
    with pytest.raises(error, match=message):
        attempt()


def test_a_job_that_cannot_fit_is_refused_with_an_estimate():
    huge = bp.Graph([[0, 9_999_999]], labels=dict(enumerate(range(2000))))
    with pytest.raises(MemoryError, match=r"needs about [\d,.]+ GiB"):
        bp.BGAT().fit(huge)


def test_cora_from_five_labels_and_with_random_edges(data_dir):
    cora = bp.load_dataset("cora", data_dir)
    for graph in (cora, corrupted(cora, 1, 0, 0)):
        visible, test = split(graph, 5, 0)
        both = bp.BGAT().fit(visible).probabilities, BASELINES["GAT"](visible, 0)
        ours, plain = ((each.argmax(1) == cora.labels)[test].mean() for each in both)
        assert ours > plain + 0.05


def test_coauthor_physics_whose_rare_draws_once_ended_the_run(data_dir):
    graph = bp.read_graph(next((data_dir / "coauthor_physics").glob("*.npz")))
    visible, test = split(graph, 5, 0)
    assert (bp.BGAT().fit(visible).probabilities.argmax(1) == graph.labels)[test].mean() > 0.89


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("model", [quick(), PAPER], ids=["default", "paper"])
def test_cuda(model):
    fit = replace(model, device="cuda").fit(GRAPH)
    assert_probabilities(fit)
    assert ACCURACY(fit) > 0.8


def test_the_plain_torch_path_of_other_devices_fits_too(monkeypatch):
    monkeypatch.setattr("bgat_pyro.models.kernels.fused.PRECISION", None)
    assert ACCURACY(quick().fit(GRAPH)) > 0.9
    assert ACCURACY(alone().fit(GRAPH)) > 0.85


@pytest.mark.parametrize(
    "shape",
    [nx.karate_club_graph(), nx.star_graph(40), nx.complete_graph(40), nx.caveman_graph(30, 2)],
    ids=["karate", "star", "complete", "matching"],
)
def test_graphs_of_low_rank_or_repeated_eigenvalues(shape):
    graph = bp.Graph(shape, labels={0: "a", 33: "b"})
    for seed in range(3):
        assert_probabilities(quick().fit(graph, seed))


def test_the_rules_for_large_graphs_drop_experts_and_keep_the_accuracy(monkeypatch):
    graph, accuracy = problem(900, labels=20, classes=4)
    usual = bp.BGAT().fit(graph)
    monkeypatch.setattr("bgat_pyro.models.inputs.graph_sample._LARGE_NODES", 300)
    large = bp.BGAT().fit(graph)
    assert (usual.experts["weight"] > 0).sum() > 3 >= (large.experts["weight"] > 0).sum()
    assert accuracy(large) > accuracy(usual) - 0.02
