"""Different values stay different and equal ones match, in files and in Python."""

import numpy as np
import pandas as pd
import pytest
from reading import labels, pairs, reader

from bgat_pyro import Graph, read_graph
from bgat_pyro.graph import positions
from bgat_pyro.readers.records import graph_from_record, graph_record

EDGE = pd.DataFrame({"from": [0], "to": [1]})


@pytest.fixture
def read(tmp_path):
    return reader(tmp_path)


def table(tally):
    cells = [name for name, size in tally.items() for _ in range(size)]
    return pd.DataFrame({"id": range(len(cells)), "v": cells})


@pytest.mark.parametrize(
    ("tally", "expected"),
    [
        ({"CO": 10, "Co": 10, "Ni": 10}, ["CO", "Co", "Ni"]),
        ({"CO": 40, "Co": 4}, ["CO", "Co"]),
        ({"AA": 80, "Aa": 19, "aa": 1}, ["AA", "Aa", "aa"]),
        ({"Polish": 9, "polish": 8, "Czech": 9}, ["Czech", "Polish", "polish"]),
        ({"fraud": 20, "Fraud": 3, "fraud.": 1, "ok": 30, "OK": 2}, ["fraud", "ok"]),
        ({"yes": 9, "Yes": 8, "no": 9, "No": 8}, ["no", "yes"]),
        ({"M": 20, "m": 1, "F": 20}, ["F", "M"]),
    ],
)
def test_case_matters_in_classes_and_categories_unless_it_is_a_slip(tally, expected):
    assert read_graph(EDGE, table(tally)).classes.tolist() == expected
    graph = read_graph(EDGE, table(tally), False)
    assert sorted(graph.feature_names) == [f"v={name}" for name in expected]
    assert (graph.features.sum(axis=1) == 1).all()


@pytest.mark.parametrize(
    ("tally", "expected"),
    [
        ({"10.0": 1, "2": 1, "2.0": 1}, ["2", "10"]),
        ({"x": 3, "y": 3, "NA": 9}, ["x", "y"]),
        ({"x": 3, "y": 3, "": 9, "-": 2, "n/a": 2, "unknown": 2}, ["x", "y"]),
        ({"EU": 3, "NA": 3, "": 9}, ["EU", "NA"]),
        ({"Na": 3, "K": 3}, ["K", "Na"]),
        ({"+": 3, "-": 3}, ["+", "-"]),
        ({"1": 3, "-1": 3}, ["-1", "1"]),
        ({"1": 3, "0": 3, "-1": 3, "": 9}, ["-1", "0", "1"]),
        ({"1": 3, "0": 3, "-1": 30}, ["0", "1"]),
        ({"2": 3, "1": 3, "0": 3, "-1": 3}, ["0", "1", "2"]),
    ],
)
def test_the_other_labels_show_whether_a_word_means_unknown(tally, expected):
    assert read_graph(EDGE, table(tally)).classes.tolist() == expected


@pytest.mark.parametrize(
    "tally",
    [{"-1": 3, "0": 3, "1": 3}, {"NA": 3, "EU": 3, "AS": 3}, {"-": 3, "a": 3, "b": 3, "": 9}],
)
def test_a_word_that_could_be_a_class_or_unknown_needs_a_flag(tally):
    word = next(iter(tally))
    with pytest.raises(ValueError, match=f"'{word}'.*could be a class or mean unknown"):
        read_graph(EDGE, table(tally))
    assert read_graph(EDGE, table(tally), unknown=[]).num_classes == 3
    assert read_graph(EDGE, table(tally), unknown=word).num_classes == 2


@pytest.mark.parametrize(
    ("edges", "listed", "expected"),
    [
        ("1,2.0\n2,3.0", "1 2 3", "1 2 3"),
        ("1.0,2.0\n2.0,3.0", "1 2 3", "1 2 3"),
        ("1,0002\n2.0,3", "1 2 3", "1 2 3"),
        ("1,2\n2,3", "0001 0002 0003", "0001 0002 0003"),
        ("ANN,bo\nBo,cy", "Ann Bo Cy", "Ann Bo Cy"),
        ("1,2.0\n3,2", "", "1 2 3"),
        ("1.0e+00,2.0e+00\n2.000000,3", "", "1 2 3"),
        ("1,1.0\n1,2.0\n2,3.0", "", "1 2 3"),
        ("007,1\n1,7", "007 1 7", "007 1 7"),
        ("1.1,1.10\n1.10,2", "", "1.1 1.10 2"),
    ],
)
def test_ids_match_however_they_are_written(read, edges, listed, expected):
    graph = read("from,to\n" + edges, "\n".join(["id", *listed.split()]) if listed else None)
    first, middle, last = expected.split()
    assert graph.num_nodes == 3
    assert set(map(frozenset, pairs(graph))) == {
        frozenset([first, middle]),
        frozenset([middle, last]),
    }


def test_a_column_that_tells_two_spellings_apart_is_believed(read):
    assert read("from,to\n007,a\n7,b", "id,class\n7,x\na,y").num_nodes == 4


def test_na_is_a_node_only_if_the_node_table_lists_it(read):
    edges = "from,to\nZA,BW\nAO,NA\nZM,NA"
    assert read(edges, "id\nZA\nBW\nAO\nZM\nNA").num_edges == 3
    graph = read(edges, "id,class\nZA,x\nBW,y\nNA,x\nNA,y")
    assert (graph.ids.tolist(), graph.num_edges) == (["ZA", "BW", "AO", "ZM"], 1)
    assert "skipped 2 rows without an id" in graph.account


def test_answers_in_python_follow_the_same_rules():
    graph = Graph([[0, 1]], labels=[0, 1, 2, -1], classes=["1", "CO", "Co"], ids=[*"1234"])
    assert labels(graph.with_labels({4.0: 1}))["4"] == "1"
    assert graph.with_labels({"0004": 2}).classes.tolist() == ["1", "2", "CO", "Co"]
    with pytest.raises(ValueError, match="'co' could be 'CO' or 'Co'"):
        graph.with_labels({4: "co"})
    with pytest.raises(TypeError, match="must map node ids"):
        graph.with_labels([1, 2])
    signed = Graph([[0, 1]], labels=[0, 1, -1], classes=[-1, 1])
    assert labels(signed.with_labels({"2": "-1"})) == {0: -1, 1: 1, 2: -1}
    assert positions(pd.Index(["7", "007", "Bo"]), [7, "07", "bo"]).tolist() == [0, -1, 2]


def test_answers_are_saved_with_the_labels_that_they_replaced():
    graph = Graph([[0, 1]], labels=["x", "y", None]).with_labels({0: "Y", 2: "x"})
    graph = graph_from_record(graph_record(graph.with_labels({0: None})))
    assert graph.answers == {0: (None, "x"), 2: ("x", None)}
    assert graph.keep_labels([1]).answers == {}


def test_a_graph_takes_anothers_spelling_without_merging_its_own_nodes():
    ours = Graph([[0, 1]], labels=np.array(["1", "2", ""]), ids=["007", "7", "8.0"])
    respelt = ours.spelt_like(Graph([[0, 1]], labels=[1, 2], ids=[7, 8]))
    assert (respelt.ids.tolist(), respelt.classes.tolist()) == (["007", 7, 8], [1, 2])
