"""Direction, weights and kinds of edge and node: used where they tell, and free elsewhere."""

import networkx as nx
import numpy as np
import pytest
from planted import problem, quick

import bgat_pyro as bp

CLASSES = np.arange(600) % 3
LABELS = np.where(np.arange(600) < 45, CLASSES, -1)


def telling(mark):
    """Edges are random, and only their `mark` has anything to do with the classes."""
    generator = np.random.default_rng(0)
    edges = bp.Graph(generator.integers(600, size=(7000, 2))).edges
    step = np.subtract(*CLASSES[edges].T) % 3
    if mark == "direction":
        turned = np.where(step, step == 1, generator.random(len(step)) < 0.5)
        return np.where(turned[:, None], edges[:, ::-1], edges), {"directed": True}
    if mark == "types":
        return edges, {"edge_types": np.where(step, "foe", "friend")}
    return edges, {"weights": generator.poisson(np.where(step, 2, 30)) + 1}


@pytest.mark.parametrize("mark", ["direction", "types", "weights"])
def test_a_mark_carries_the_classes_and_outlives_drawing_and_saving(mark, tmp_path):
    edges, marks = telling(mark)
    graphs = bp.Graph(edges, None, LABELS, **marks), bp.Graph(edges, None, LABELS)
    fit, plain = (quick().fit(graph) for graph in graphs)
    assert (fit.probabilities.argmax(1) == CLASSES).mean() > 0.85
    assert (plain.probabilities.argmax(1) == CLASSES).mean() < 0.5
    assert fit.experts.index[0].endswith(f"with {mark}")
    fit.save(tmp_path / "fit.bgat")
    loaded = bp.load(tmp_path / "fit.bgat")
    [drawn] = loaded.sample_graphs(1)
    for name in ("weights", "edge_types"):
        assert (getattr(drawn, name) is None) == (name not in marks)
    np.testing.assert_allclose(loaded.predict(graphs[0])["p_1"], fit.probabilities[:, 1], atol=1e-6)


@pytest.mark.parametrize("mark", ["types", "weights"])
def test_the_block_model_alone_reads_the_marks(mark):
    edges, marks = telling(mark)
    fit = quick(experts=["prior"]).fit(bp.Graph(edges, None, LABELS, **marks))
    assert (fit.probabilities.argmax(1) == CLASSES).mean() > 0.85
    assert "attribute_shares" in fit.state.priors[0].draws.samples


def test_random_marks_change_no_answer():
    graph, generator = problem(homophily=0.6)[0], np.random.default_rng(0)
    marks = {"weights": generator.random(graph.num_edges) + 0.1}
    marks["edge_types"] = generator.integers(3, size=graph.num_edges)
    fit = quick().fit(bp.Graph(graph.edges, graph.features, graph.labels, **marks))
    assert fit.state.learnt.links.reading.names == []
    # A node's summed weight is still one of its degrees, which the labels judge.
    np.testing.assert_allclose(fit.probabilities, quick().fit(graph).probabilities, atol=0.02)


def test_only_labelled_kinds_are_classified_and_no_impossible_edge_is_drawn():
    network = nx.davis_southern_women_graph()
    kinds = np.array([kind for _, kind in network.nodes(data="bipartite")])
    labels = {"Evelyn Jefferson": "first", "Nora Fayette": "second"}
    graph = bp.Graph(network, labels=labels, node_types=kinds)
    for model in (bp.BGAT(), quick(sampler=bp.Redraw())):
        fit = model.fit(graph)
        assert (fit.to_frame()["label"].isna() == (kinds == 1)).all()
        assert (fit.sample_labels(2)[:, kinds == 1] == -1).all()
        assert not kinds[graph.ids.get_indexer(fit.suggest_labels(5))].any()
        ends = fit.missing_edges(100)[["source", "target"]].to_numpy().ravel()
        missing = graph.ids.get_indexer(ends).reshape(-1, 2)
        pairs = np.vstack([missing, *(drawn.edges for drawn in fit.sample_graphs(20))])
        assert (kinds[pairs].sum(axis=1) == 1).all()
