import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given
from hypothesis import strategies as st

from bgat_pyro import Graph

EDGES = [[0, 1], [1, 2]]
FEATURES = np.array([[1.0, 0], [0, 2], [3, 0], [0, 0]])
LABELS = [1, -1, 0, -1]


def pyg():
    from torch_geometric.data import Data

    return Data(
        x=torch.tensor(FEATURES),
        edge_index=torch.tensor(EDGES).T,
        y=torch.tensor([1, 1, 0, 0]),
        train_mask=torch.tensor([True, False, True, False]),
    )


def network():
    graph = nx.MultiDiGraph()
    graph.add_nodes_from((row, {"x": x}) for row, x in enumerate(FEATURES))
    nx.set_node_attributes(graph, {0: 1, 2: 0}, "y")
    graph.add_edges_from([(1, 0), (1, 0), (1, 2)])
    return graph


FORMS = {
    "lists": lambda: Graph(EDGES, FEATURES.tolist(), LABELS),
    "tensors": lambda: Graph(*map(torch.tensor, (EDGES, FEATURES, LABELS))),
    "pandas": lambda: Graph(
        pd.DataFrame(EDGES), pd.DataFrame(FEATURES), pd.Series([1, None, 0, None], dtype="Int64")
    ),
    "floats": lambda: Graph(np.array(EDGES, float), FEATURES, [1.0, np.nan, 0.0, np.nan]),
    "sparse": lambda: Graph(
        sp.coo_matrix(([5, 0.1, 0], ([0, 2, 0], [1, 1, 3])), (4, 4)),
        sp.csc_matrix(FEATURES.astype(int)),
        {0: 1, 2: 0},
    ),
    "NetworkX": lambda: Graph(network(), "x", "y"),
    "PyG": lambda: Graph(pyg()),
    "through PyG": lambda: Graph(Graph(EDGES, sp.csr_array(FEATURES), LABELS).to_pyg()),
}


@pytest.mark.parametrize("build", FORMS.values(), ids=FORMS)
def test_every_input_form_gives_the_same_graph(build):
    graph = build()
    assert graph.edges.tolist() == EDGES
    assert graph.labels.tolist() == LABELS
    assert graph.ids.tolist() == [0, 1, 2, 3]
    assert graph.classes.tolist() == [0, 1]
    np.testing.assert_array_equal(sp.csr_array(graph.features).toarray(), FEATURES)


@given(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6))), st.randoms())
def test_order_direction_repeats_and_loops_do_not_matter(edges, random):
    noisy = [pair[:: random.choice([1, -1])] for pair in edges * 2] + [(3, 3)]
    random.shuffle(noisy)
    expected = sorted({(min(pair), max(pair)) for pair in edges if pair[0] != pair[1]})
    assert list(map(tuple, Graph(noisy, ids=range(7)).edges.tolist())) == expected


def test_direction_is_kept_on_request():
    assert Graph([[1, 0], [0, 1], [2, 1]], directed=True).edges.tolist() == [[0, 1], [1, 0], [2, 1]]
    assert Graph(nx.path_graph(2), directed=True).edges.tolist() == [[0, 1], [1, 0]]


def test_own_ids_and_class_names_survive_pyg():
    graph = Graph(nx.path_graph(["c", ("a", 1), "b"]), labels={"c": "y", "b": "x"})
    for each in (graph, Graph(graph.to_pyg())):
        assert each.ids.tolist() == ["c", ("a", 1), "b"]
        assert each.classes.tolist() == ["x", "y"]
        assert each.labels.tolist() == [1, -1, 0]


def test_a_series_of_labels_is_matched_by_id():
    graph = Graph(EDGES, labels=pd.Series({"c": "x", "a": "y"}), ids=["a", "b", "c"])
    assert graph.labels.tolist() == [1, -1, 0]


def test_classes_are_those_that_have_a_label():
    graph = Graph(EDGES, labels=[7, -1, 3])
    assert (graph.classes.tolist(), graph.labels.tolist()) == ([3, 7], [1, -1, 0])
    assert Graph(EDGES, labels=[2, -1, 0], classes=["z", "y", "x"]).classes.tolist() == ["z", "x"]


def test_copies_leave_the_original_alone():
    graph = Graph(EDGES, labels=["x", None, "y"], ids=["a", "b", "c"])
    relabelled = graph.with_labels({"b": "w", "c": None})
    assert (relabelled.classes.tolist(), relabelled.labels.tolist()) == (["w", "x"], [1, 0, -1])
    assert graph.keep_labels([2]).classes.tolist() == ["y"]
    hidden = graph.with_edges([[0, 1], [2, 0]], unobserved=[[1, 0]])
    assert (hidden.edges.tolist(), hidden.unobserved.tolist()) == ([[0, 2]], [[0, 1]])
    assert (graph.edges.tolist(), graph.labels.tolist()) == (EDGES, [0, -1, 1])


def test_changing_the_input_afterwards_does_not_change_the_graph():
    features = FEATURES.copy()
    graph = Graph(EDGES, features)
    features[:] = 9
    np.testing.assert_array_equal(graph.features, FEATURES)


def test_no_edges_and_features_in_the_billions():
    graph = Graph([], [[9_000_000_001], [9_000_000_002]])
    assert graph.edges.shape == (0, 2)
    assert graph.features[1, 0] - graph.features[0, 0] == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"features": [[1], [np.nan], [0]]}, "NaN or infinity, first at row 1, column 0"),
        ({"features": sp.csr_array([[0, 0], [0, 0], [0, np.inf]])}, "row 2, column 1"),
        ({"features": [["a"], ["b"], ["c"]]}, "must be numbers"),
        ({"features": [1, 2, 3]}, r"shape \(N, F\)"),
        ({"labels": [0, 1]}, r"row 1 is \[1, 2\], out of range"),
        ({"edges": [[0, -1]]}, "out of range"),
        ({"edges": [[0, 1.5]]}, "whole numbers"),
        ({"edges": [[0, 1, 2], [1, 2, 0]]}, "transpose"),
        ({"edges": [["a", "b"]]}, "read_graph"),
        ({"edges": sp.csr_array((2, 3))}, "square"),
        ({"edges": []}, "no nodes"),
        ({"features": FEATURES, "labels": [0, 1, 0]}, "4 in features, 3 in labels"),
        ({"labels": [0, 0.5, 1]}, "0.5 at row 1 is not a class"),
        ({"labels": np.eye(3)}, "one class a node"),
        ({"labels": {9: "x"}}, "no node has the id 9"),
        ({"ids": ["a", "b", "a"]}, "'a' repeats"),
        ({"edges": nx.path_graph(3), "labels": "club"}, "no node has the attribute 'club'"),
    ],
)
def test_faults_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        Graph(**{"edges": EDGES, **arguments})


def given_labels(graph):
    return {
        graph.ids[row]: graph.classes[graph.labels[row]] for row in np.where(graph.labels >= 0)[0]
    }


@pytest.mark.parametrize("ids", [[0, 1, 2], ["a", "b", "c"], [(0, 0), (0, 1), (1, 1)]])
def test_tables_are_matched_to_networkx_nodes_by_index(ids):
    table = pd.DataFrame({"f": [0.0, 1, 2], "y": ["L", None, "R"]}, index=ids)
    graph = Graph(nx.path_graph([ids[2], ids[0], ids[1]]), table[["f"]], table["y"])
    assert graph.features[:, 0].tolist() == [2, 0, 1]
    assert given_labels(graph) == {ids[0]: "L", ids[2]: "R"}


def test_a_stray_or_absent_id_in_a_table_is_named():
    with pytest.raises(ValueError, match="row for 'C', which is no node"):
        Graph(nx.path_graph("abc"), labels=pd.Series(["x", "y", "x"], [*"abC"]))
    with pytest.raises(ValueError, match="no row for 'c'"):
        Graph(nx.path_graph("abc"), pd.DataFrame({"f": [1, 2]}, [*"ab"]))


def test_the_columns_of_one_table_stay_together_whatever_its_index():
    table = pd.DataFrame({"id": [0, 1, 2], "y": [*"xyz"]}, index=[2, 0, 1])
    assert given_labels(Graph(EDGES, labels=table["y"], ids=table["id"])) == dict(enumerate("xyz"))


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr])
def test_sparse_and_narrow_tensors(layout):
    from torch_geometric.transforms import ToSparseTensor

    data = ToSparseTensor(layout=layout)(pyg())
    data.x, data.y = data.x.bfloat16().to_sparse(layout=layout), data.y.byte()
    graph = Graph(data, directed=True)
    assert (graph.edges.tolist(), graph.labels.tolist()) == (EDGES, LABELS)
    np.testing.assert_array_equal(graph.features.toarray(), FEATURES)


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["L", -1, "R"]),
        np.array(["L", np.nan, "R"]),
        np.ma.array(["L", "L", "R"], mask=[0, 1, 0]),
        np.ma.array([3, 3, 4], mask=[0, 1, 0]),
    ],
)
def test_unknown_labels_as_numpy_holds_them(labels):
    assert Graph(EDGES, labels=labels).labels.tolist() == [0, -1, 1]


def test_a_mask_of_zeros_and_ones_is_a_mask():
    graph = Graph(EDGES, labels=[*"xyz"])
    assert given_labels(graph.keep_labels(np.array([0, 0, 1], "uint8"))) == {2: "z"}
    assert given_labels(graph.keep_labels([0, 1])) == {0: "x", 1: "y"}


def test_a_class_that_is_really_called_minus_one_is_kept():
    graph = Graph(EDGES, labels=[0, -1, 1], classes=["-1", "1"])
    assert given_labels(graph.with_labels({1: "-1"})) == {0: "-1", 1: "-1", 2: "1"}
    assert given_labels(Graph(graph.to_pyg())) == {0: "-1", 2: "1"}
