"""New nodes get the features that the fitted graph's reader would have given them."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from reading import reader

from bgat_pyro import Graph, read_graph
from bgat_pyro.graph.changes import check_old_nodes
from bgat_pyro.readers.matching import features_like
from bgat_pyro.readers.records import graph_from_record, graph_record

EDGES = pd.DataFrame({"source": ["a"], "target": ["b"]})
OLD = pd.DataFrame(
    {
        "id": [*"abcdef"],
        "size": [1.0, 3, 1, 3, 1, 3],
        "team": ["Red", "blue", "Red", "blue", "blue", "red"],
        "text": ["cat sat", "cat cat ran", "dog sat", "dog", "owl ran", "cat dog"],
        "day": ["13/01/2024", "15/01/2024"] * 3,
        "place": ["[0, 4]", "[2, 8]"] * 3,
    }
)
NEW = pd.DataFrame(
    [["g", 6, "RED", "owl cat emu emu", "01/02/2024", "[3, 2]"], ["h", None, "green", "", "", ""]],
    columns=OLD.columns,
)
NAMES = ["size", "team=blue", "team=Red", *(f"text: {w}" for w in ("cat", "dog", "ran", "sat"))]
NAMES += ["day", "place[0]", "place[1]"]
EXPECTED = [[4, 0, 1, 1, 0, 0, 0, 18, 2, -2], [0] * 10]


def graph_of(*tables):
    return read_graph(EDGES, pd.concat(tables, ignore_index=True), False)


def reopened(graph):
    return graph_from_record(graph_record(graph))


def dense(matrix):
    return sp.csr_array(matrix).toarray()


def is_plain(value):
    if isinstance(value, dict):
        return all(type(key) is str and is_plain(item) for key, item in value.items())
    if type(value) in (list, tuple):
        return all(map(is_plain, value))
    if isinstance(value, np.ndarray):
        return value.dtype != object
    return value is None or type(value) in (bool, int, float, str, sp.csr_array)


@pytest.mark.parametrize("keep", [lambda graph: graph, reopened], ids=["in memory", "saved"])
def test_new_nodes_go_through_the_learnt_transforms(keep, tmp_path):
    fitted = keep(graph_of(OLD))
    assert fitted.feature_names.tolist() == NAMES
    grown = pd.concat([NEW, OLD]).assign(extra=range(8))
    shuffled = grown[grown.columns[::-1]].rename(columns=str.upper).to_csv(index=False)
    matrix, notes = features_like(reader(tmp_path)(EDGES, shuffled, False), fitted)
    np.testing.assert_allclose(dense(matrix)[:2], EXPECTED, atol=1e-4)
    np.testing.assert_array_equal(dense(matrix)[2:], dense(fitted.features))
    for fact in ("1 unseen category on 1 node", "'green'", "1 unseen word", "'emu'", "'EXTRA'"):
        assert fact in " ".join(notes)


def test_the_same_data_give_the_same_matrix():
    fitted = graph_of(OLD)
    assert is_plain(graph_record(fitted))
    for graph in (fitted, graph_of(OLD), reopened(fitted), Graph(fitted.to_pyg())):
        matrix, notes = features_like(graph, reopened(fitted))
        np.testing.assert_array_equal(dense(matrix), dense(fitted.features))
        assert notes == []


def test_a_column_that_is_constant_in_the_new_graph_is_still_read():
    graph = graph_of(OLD.assign(size=6.0, team="blue"))
    assert dense(features_like(graph, graph_of(OLD))[0])[:, :3].tolist() == [[4, 1, 0]] * 6


def test_a_missing_or_unreadable_column_is_named():
    with pytest.raises(ValueError, match="needs the column 'team'"):
        features_like(graph_of(OLD.drop(columns="team")), graph_of(OLD))
    with pytest.raises(ValueError, match="column 'size': 'big' cannot be read"):
        features_like(graph_of(OLD.assign(size="big")), graph_of(OLD))


def test_data_frames_match_by_name_and_arrays_by_position():
    table = pd.DataFrame({"x": [1.0, 2], "y": [30.0, 50]})
    fitted = Graph([[0, 1]], table)
    assert features_like(Graph([], table[["y", "x"]] + 1), fitted)[0].tolist() == [[2, 31], [3, 51]]
    assert features_like(Graph([], [[7, 8]]), fitted)[0].tolist() == [[7, 8]]
    with pytest.raises(ValueError, match="needs the column 'y'"):
        features_like(Graph([], table[["x"]]), fitted)
    with pytest.raises(ValueError, match="3 features to match by position"):
        features_like(Graph([], [[7, 8, 9]]), fitted)
    assert features_like(fitted, Graph([[0, 1]]))[0] is None


def test_plain_numbers_and_read_numbers_match_each_other():
    plain = Graph([], pd.DataFrame({"size": [6.0, 2]}))
    read = graph_of(OLD[["id", "size"]])
    assert dense(features_like(plain, read)[0]).tolist() == [[4], [0]]
    assert features_like(read, plain)[0][:, 0].tolist() == OLD["size"].tolist()


def test_features_that_lost_their_names_are_recognised_by_their_values():
    old = OLD[["id", "team", "text"]].assign(size=[1, 2, 3, 4, 5, 9])
    fitted = graph_of(old)
    nameless = graph_from_record(graph_record(fitted) | {"transforms": [], "feature_names": None})
    grown = graph_of(old, NEW[old.columns].assign(size=[20, 0]))
    expected = dense(features_like(grown, fitted)[0])
    np.testing.assert_allclose(dense(features_like(grown, nameless)[0]), expected, atol=1e-4)
    with pytest.raises(ValueError, match="0.1.0, and 1 of them cannot be recognised"):
        features_like(graph_of(old.drop(columns="size")), nameless)


RANDOM = np.random.default_rng(0)
CHAIN = pd.DataFrame({"from": range(199), "to": range(1, 200), "weight": RANDOM.gamma(2, size=199)})
PEOPLE = pd.DataFrame(
    {
        "id": range(200),
        "views": RANDOM.gamma(2, 1000, 200),
        "debt": RANDOM.gamma(2, 1000, 200) * (RANDOM.random(200) < 0.1),
        "team": RANDOM.choice(["red", "blue", "green"], 200),
    }
)


def check(nodes, edges=CHAIN):
    graph, fitted = read_graph(edges, nodes, False), read_graph(CHAIN, PEOPLE, False)
    check_old_nodes(graph, features_like(graph, fitted)[0], fitted)
    return graph.num_nodes


@pytest.mark.parametrize(
    "change",
    [
        {"views": PEOPLE["views"] / 1000},
        {"views": PEOPLE["views"] * 2.2},
        {"views": PEOPLE["views"].to_numpy()[::-1]},
        {"views": PEOPLE["views"].where(PEOPLE["id"] < 100)},
        {"debt": PEOPLE["debt"] * 100},
        {"team": PEOPLE["team"].replace("red", "R")},
    ],
    ids=["thousands", "pounds", "sorted apart", "half blank", "cents", "renamed"],
)
def test_a_column_that_changed_its_meaning_on_the_old_nodes_is_named(change):
    with pytest.raises(ValueError, match=f"column '{[*change][0]}'.*nodes that the fit has seen"):
        check(PEOPLE.assign(**change))


def test_missing_rows_and_weights_in_another_unit_are_named():
    with pytest.raises(ValueError, match=r"no row for 2 of the fit's nodes, such as \[0, 1\]"):
        check(PEOPLE[2:])
    with pytest.raises(ValueError, match="weigh 60 times.*'weight'"):
        check(PEOPLE, CHAIN.assign(weight=CHAIN["weight"] * 60))


def test_ordinary_updates_and_deleted_nodes_pass():
    views = PEOPLE["views"] * np.random.default_rng(1).uniform(0.9, 1.4, 200)
    updated = PEOPLE.assign(views=views, team=PEOPLE["team"].where(PEOPLE["id"] > 20, "red"))
    assert check(updated[5:], CHAIN[5:]) == 195
