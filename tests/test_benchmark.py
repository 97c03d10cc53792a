"""The protocol, the baselines and the tables."""

import numpy as np
import pandas as pd
import pytest
from planted import problem

import bgat_pyro as bp
from bgat_pyro.benchmark import reproduce
from bgat_pyro.benchmark.baselines import BASELINES, COLUMN_SCALED
from bgat_pyro.benchmark.simulation import planted_graph
from bgat_pyro.benchmark.splits import split


def test_splits_are_nested_and_test_outside_the_pools():
    graph = bp.Graph([], labels=[0] * 100 + [1] * 9 + [2] + [-1] * 5)
    (few, test), (many, same) = split(graph, 2, 7), split(graph, 20, 7)
    assert np.bincount(few.labels + 1)[1:].tolist() == [2, 2, 1]
    assert np.bincount(many.labels + 1)[1:].tolist() == [20, 4, 1]
    assert np.bincount(graph.labels[test]).tolist() == [80, 5]
    assert (many.labels[few.labels >= 0] >= 0).all()
    assert (many.labels[test] < 0).all()
    np.testing.assert_array_equal(test, same)


def test_planted_graphs_are_as_asked():
    graph = planted_graph(5000, degree=8, homophily=0.3, imbalance=10)
    sizes, ends = np.bincount(graph.labels), graph.labels[graph.edges]
    assert sizes.max() / sizes.min() == pytest.approx(10, rel=0.02)
    assert 2 * graph.num_edges / 5000 == pytest.approx(8, rel=0.02)
    assert (ends[:, 0] == ends[:, 1]).mean() == pytest.approx(0.3, abs=0.02)


@pytest.mark.parametrize("name", BASELINES)
def test_every_baseline_solves_an_easy_problem(name):
    graph, accuracy = problem(homophily=0.95, signal=4)
    assert (BASELINES[name](graph, 0).argmax(1) == accuracy.truth).mean() > 0.85


def test_the_plain_gat_of_cross_validation_fits_long_rows_of_counts():
    generator, classes = np.random.default_rng(0), np.arange(120) % 3
    words = generator.random((120, 600)) < 0.3 + 0.15 * (np.arange(600) % 3 == classes[:, None])
    graph = bp.Graph([], words * generator.uniform(1, 1000, 600), classes).keep_labels(range(60))
    probabilities = COLUMN_SCALED["GAT"](graph, 0)
    assert probabilities[np.arange(60), classes[:60]].mean() > 0.8
    assert (probabilities.argmax(1) == classes)[60:].mean() > 0.85


def test_differences_are_paired():
    runs = pd.DataFrame(
        {
            "labels": 5,
            "seed": [0, 1, 0, 1],
            "method": ["GAT", "GAT", "BGAT()", "BGAT()"],
            "accuracy": [60, 78, 63, 83],
        }
    )
    assert reproduce.accuracy_table(runs)["5"].tolist() == [
        "69.0 ± 12.7 (-4.0 ± 1.0)",
        "73.0 ± 14.1",
    ]


def test_reproduce_resumes_and_says_what_it_could_not_run(tmp_path, monkeypatch):
    calls = []

    def method(graph, seed):
        calls.append(seed)
        return BASELINES["Label propagation"](graph, seed)

    def dataset(name, folder):
        if name == "pubmed":
            raise FileNotFoundError("no features")
        return bp.load_dataset(name)

    monkeypatch.setattr(reproduce, "METHODS", {"GAT": method, "BGAT()": method})
    monkeypatch.setattr(reproduce, "cached_dataset", dataset)
    reproduce.reproduce(tmp_path, None, 1, ["karate"])
    text = reproduce.reproduce(tmp_path, None, 2, ["karate", "pubmed"])
    assert calls == [100] * 6 + [101] * 6
    assert "| GAT | not run | not run | not run | 68.0 / 72.6 / 76.4 |" in text
