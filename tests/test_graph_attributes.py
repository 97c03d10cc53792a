"""Weights, types and names on a Graph, and its saved record."""

import copy

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch

from bgat_pyro import Graph
from bgat_pyro.readers.records import graph_from_record, graph_record

ROWS = [[2, 1], [0, 1], [2, 3]]
WEIGHTS = [5.0, 2.0, 0.5]
TYPES = ["cites", "writes", "cites"]
KINDS = ["author", "paper", "paper", "paper"]


def attributed():
    features = pd.DataFrame({"age": [1.0, 2, 3, 4]})
    extras = {"weights": WEIGHTS, "edge_types": TYPES, "node_types": KINDS}
    return Graph(ROWS, features, ["a", "b", None, None], names=[*"wxyz"], **extras)


def network():
    graph = nx.Graph()
    graph.add_nodes_from((row, {"node_type": kind}) for row, kind in enumerate(KINDS))
    for pair, weight, kind in zip(ROWS, WEIGHTS, TYPES, strict=True):
        graph.add_edge(*pair, weight=weight, type=kind)
    return graph


def matrix():
    entries = sp.coo_array((WEIGHTS, tuple(np.array(ROWS).T)), shape=(4, 4))
    return Graph(entries, edge_types=TYPES, node_types=KINDS)


def hetero():
    from torch_geometric.data import HeteroData
    from torch_geometric.transforms import ToUndirected

    data = HeteroData()
    data["author"].num_nodes, data["paper"].x = 1, torch.eye(3)
    data["paper"].y, data["paper"].train_mask = torch.tensor([1, 0, 0]), torch.arange(3) < 2
    writes, cites = data["author", "writes", "paper"], data["paper", "cites", "paper"]
    writes.edge_index, writes.edge_weight = torch.tensor([[0], [0]]), torch.tensor([2.0])
    cites.edge_index, cites.edge_weight = torch.tensor([[1, 1], [0, 2]]), torch.tensor([5, 0.5])
    return Graph(ToUndirected()(data))


FORMS = {
    "arrays": attributed,
    "SciPy": matrix,
    "NetworkX": lambda: Graph(network()),
    "HeteroData": hetero,
    "through PyG": lambda: Graph(attributed().to_pyg()),
    "through a record": lambda: graph_from_record(graph_record(attributed())),
    "with other labels": lambda: attributed().keep_labels([0]).with_labels({3: "c"}),
}


@pytest.mark.parametrize("build", FORMS.values(), ids=FORMS)
def test_every_form_brings_its_weights_and_types(build):
    graph = build()
    assert graph.edges.tolist() == [[0, 1], [1, 2], [2, 3]]
    assert graph.weights.tolist() == [2, 5, 0.5]
    assert graph.edge_type_names[graph.edge_types].tolist() == ["writes", "cites", "cites"]
    assert graph.node_type_names[graph.node_types].tolist() == KINDS
    assert graph.possible([[3, 0], [1, 3], [0, 0]]).tolist() == [True, True, False]


def test_each_kind_of_node_brings_its_own_features_and_labels():
    graph = hetero()
    assert graph.ids.tolist() == ["author:0", "paper:0", "paper:1", "paper:2"]
    assert graph.labels.tolist() == [-1, 1, 0, -1]
    np.testing.assert_array_equal(graph.features.toarray(), np.eye(4)[:, 1:])


@pytest.mark.parametrize(
    ("rows", "weights", "expected"),
    [
        ([[0, 1], [0, 1], [1, 2], [2, 2]], [1, 2, 7, 9], [3, 7]),
        ([[0, 1], [1, 0], [1, 2]], [2, 2, 7], [2, 7]),
        ([[0, 1], [1, 0], [1, 2], [2, 1]], [2, 2, 7, 1], [4, 8]),
    ],
    ids=["repeats add up", "a mirror adds nothing", "two directions add up"],
)
def test_the_rows_of_one_pair_are_merged(rows, weights, expected):
    assert Graph(rows, weights=weights).weights.tolist() == expected


def test_direction_keeps_weights_apart_until_it_is_dropped():
    graph = Graph([[1, 0], [0, 1], [2, 1]], weights=[1, 2, 7], directed=True)
    assert graph.weights.tolist() == [2, 1, 7]
    undirected = copy.copy(graph)
    undirected.directed = False
    assert undirected.with_edges(graph.edges).weights.tolist() == [3, 7]


def test_attributes_that_say_nothing_are_dropped():
    graph = Graph(ROWS, weights=[3, 3, 3], edge_types=[1, 1, 1], node_types=[*"aaaa"])
    assert graph.weights is graph.edge_types is graph.node_types is None
    assert graph.possible([[0, 3]]).all()
    assert Graph(network(), weights=False).weights is None


def test_a_pair_of_several_types_gets_a_compound():
    graph = Graph([[0, 1], [1, 0], [0, 1], [1, 2]], edge_types=["b", "a", "b", "b"])
    assert graph.edge_type_names[graph.edge_types].tolist() == ["a+b", "b"]


def test_other_edges_keep_their_attributes_or_get_the_usual_ones():
    graph = attributed().with_edges([[3, 2], [3, 0], [1, 3]])
    assert graph.edges.tolist() == [[0, 3], [1, 3], [2, 3]]
    assert graph.weights.tolist() == [2, 2, 0.5]
    assert graph.edge_type_names[graph.edge_types].tolist() == ["writes", "cites", "cites"]
    assert attributed().with_edges([]).possible([[0, 1]]).all()


def test_weights_that_cannot_serve():
    with pytest.raises(ValueError, match="one is -1"):
        Graph(ROWS, weights=[1, -1, 2])
    with pytest.raises(ValueError, match="each of the 3 rows"):
        Graph(ROWS, weights=[1, 2])
    with pytest.raises(ValueError, match="'weight' is not one finite number.*weights=False"):
        Graph(nx.Graph([(0, 1, {"weight": "strong"})]))


def test_the_signs_that_an_object_brings_are_types():
    matrix = sp.csr_array([[0, -1, 2], [-1, 0, 0], [2, 0, 0]])
    for graph in (Graph(matrix), Graph(nx.from_scipy_sparse_array(matrix))):
        assert graph.weights.tolist() == [1, 2]
        assert graph.edge_type_names[graph.edge_types].tolist() == ["negative", "positive"]


@pytest.mark.parametrize("grouped", [None, ["weight"]])
def test_pyg_brings_the_weights_that_it_took_from_networkx(grouped):
    from torch_geometric.utils import from_networkx

    club = nx.karate_club_graph()
    data = from_networkx(club, group_edge_attrs=grouped)
    assert Graph(data).weights.tolist() == Graph(club).weights.tolist()


def test_columns_and_networkx_come_back_by_id():
    club = Graph(nx.karate_club_graph(), labels="club").keep_labels([0])
    assert club.column("club").tolist() == ["Mr. Hi", *[None] * 33]
    assert Graph(network()).column("node_type").tolist() == KINDS
    assert attributed().with_edges([]).column("age").tolist() == [1, 2, 3, 4]
    with pytest.raises(ValueError, match="no column 'size'.*'age'"):
        attributed().column("size")
    assert nx.utils.edges_equal(club.to_networkx().edges, nx.karate_club_graph().edges)


@pytest.mark.parametrize("way", ["through PyG", "through a record"])
def test_names_survive(way):
    graph = FORMS[way]()
    assert (graph.names.tolist(), graph.feature_names.tolist()) == ([*"wxyz"], ["age"])


def test_the_record_of_version_1_opens():
    names = ("edges", "unobserved", "features", "labels", "directed", "account", "classes", "ids")
    graph = graph_from_record({name: graph_record(attributed())[name] for name in names})
    assert (graph.num_edges, graph.weights, graph.classes.tolist()) == (3, None, ["a", "b"])


@pytest.mark.parametrize(
    "name", ["labels", "weights", "edge_types", "node_types", "names", "feature_names", "edges"]
)
def test_a_record_of_inconsistent_lengths_is_refused(name):
    record = graph_record(attributed())
    with pytest.raises(ValueError, match="shape|lengths"):
        graph_from_record(record | {name: record[name][:-1]})
