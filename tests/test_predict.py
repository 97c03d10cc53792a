"""Scoring a graph that has changed, and explaining one node."""

import numpy as np
import pandas as pd
import pytest
from planted import problem, quick

import bgat_pyro as bp

GRAPH, ACCURACY = problem(600, labels=10, homophily=0.75, signal=1.5)
OLD = np.flatnonzero((np.arange(600) % 5 > 0) | (GRAPH.labels >= 0))
NEW = np.setdiff1d(np.arange(600), OLD)


def among(rows, features=GRAPH.features):
    """Return the graph among `rows`, in that order, under ids that do not depend on it."""
    place = np.full(600, -1)
    place[rows] = np.arange(len(rows))
    edges = place[GRAPH.edges]
    kept = None if features is None else features[rows]
    ids = [f"n{row}" for row in rows]
    return bp.Graph(edges[edges.min(axis=1) >= 0], kept, GRAPH.labels[rows], ids=ids)


@pytest.fixture(scope="module")
def fit():
    return bp.BGAT().fit(among(OLD))


@pytest.mark.parametrize(
    "model",
    [bp.BGAT(), quick(prior="latent-space", inference=bp.SVI(20)), quick(guidance=None)],
    ids=["default", "latent space", "unguided"],
)
def test_the_fitted_graph_gets_the_fits_own_answers_before_and_after_saving(model, tmp_path):
    (fit := model.fit(among(OLD))).save(path := tmp_path / "fit.bgat")
    for each in (fit, bp.load(path)):
        pd.testing.assert_frame_equal(each.predict(among(OLD)), fit.to_frame(), atol=1e-6)


@pytest.mark.parametrize("features", [GRAPH.features, None], ids=["features", "none"])
def test_new_nodes_in_any_order_are_labelled_nearly_as_by_a_refit(features):
    fit, order = bp.BGAT().fit(among(OLD, features)), np.random.default_rng(0).permutation(600)
    predicted = fit.predict(grown := among(order, features))
    assert f"{len(NEW)} of 600 nodes are new" in predicted.attrs["account"]
    again = bp.BGAT().fit(grown, start=fit)
    ours, refitted = (
        (frame["label"] == ACCURACY.truth[order])[np.isin(order, NEW)].mean()
        for frame in (predicted, again.to_frame())
    )
    assert ours > max(refitted - 0.05, 0.9)
    before, after = (each.to_frame().set_index("id")["label"] for each in (fit, again))
    assert set(again.changed_labels()["id"]) == set(before.index[before != after[before.index]])


def test_new_nodes_of_another_kind_call_for_a_refit(fit):
    features = GRAPH.features.copy()
    features[NEW] = 4 * np.random.default_rng(0).normal(size=20)
    with pytest.warns(UserWarning, match="new nodes' features.*fit the grown graph again"):
        fit.predict(among(np.arange(600), features))


def test_a_fit_knows_its_nodes_under_another_type_of_id():
    fit = bp.BGAT().fit(GRAPH)
    ids = [f"{row:04}" for row in range(600)]
    predicted = fit.predict(bp.Graph(GRAPH.edges, GRAPH.features, ids=ids))
    assert "0 of 600 nodes are new" in predicted.attrs["account"]
    assert predicted["id"].tolist() == ids


def test_an_old_column_in_another_unit_is_refused(fit):
    features = GRAPH.features.copy()
    features[:, 3] /= 1000
    with pytest.raises(ValueError, match="column 3 has another scale"):
        fit.predict(among(np.arange(600), features))


def test_missing_columns_are_an_error(fit):
    for features in (None, GRAPH.features[:, :-1]):
        with pytest.raises(ValueError, match="feature|column"):
            fit.predict(among(OLD, features))


def test_the_experts_terms_add_up_to_the_log_odds():
    """One stray draw of W in the default eight can move a sure node's log odds by several units."""
    fit = bp.BGAT(averaging=bp.Averaging(weights=64)).fit(among(OLD))
    rows = fit.probabilities.max(1).argsort()[np.linspace(0, len(OLD) - 1, 6).astype(int)]
    totals = [fit.explain(fit.graph.ids[row]).experts["effect"].sum() for row in rows]
    best, second = np.sort(fit.probabilities[rows])[:, :-3:-1].T
    assert np.corrcoef(totals, np.log(best / second))[0, 1] > 0.9


def test_an_explanation_names_the_column_and_the_neighbours_that_were_planted():
    generator, classes = np.random.default_rng(0), np.arange(400) % 2
    table = pd.DataFrame(generator.normal(size=(400, 6)), columns=list("abcdef"))
    table["d"] += 4 * classes
    labels = np.where(np.arange(400) < 60, classes, -1)
    by_column = bp.BGAT().fit(bp.Graph(generator.integers(400, size=(800, 2)), table, labels))
    named = [by_column.explain(node).columns["column"][0] for node in range(100, 110)]
    assert named.count("d") >= 9

    graph, accuracy = problem(features=0)
    by_edges, node = bp.BGAT().fit(graph), int(accuracy.test[0])
    found = by_edges.explain(node, top=3)
    assert found.label == accuracy.truth[node] == accuracy.truth[found.neighbours["id"][0]]
    assert found.neighbours["effect"][0] > 0
    assert found.labels["label"][0] == found.label
    assert repr(found).startswith(f"{node} is {found.label}")
