"""Weights, direction, types and names from files."""

import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from reading import EDGES, NODES, labels, pairs, reader, types, weights

from bgat_pyro import read_graph
from bgat_pyro.cli.inputs import read_input
from bgat_pyro.cli.parser import build_parser
from bgat_pyro.limits import LIMITS
from bgat_pyro.readers.reading import ReadWarning

WEIGHTS = {"ab": 2.5, "bc": 1, "cd": 4}
TYPES = {"ab": "pays", "bc": "calls", "cd": "pays"}
TABLE = pd.DataFrame(
    [(*ends, WEIGHTS[ends], TYPES[ends]) for ends in WEIGHTS],
    columns=["source", "target", "weight", "relation"],
)
NETWORK = nx.from_pandas_edgelist(TABLE, edge_attr=True, create_using=nx.DiGraph)
PAJEK = """*Vertices 4\n1 "a" 0.1 0.2\n2 b\n3 c\n4 d
*Arcs :1 "pays"\n1 2 2.5\n3 4 4 c Blue\n*Arcs :2 "calls"\n2 3\n"""
WRITERS = {
    "csv": lambda path: TABLE.to_csv(path, sep=";", decimal=","),
    "xlsx": lambda path: TABLE.to_excel(path, index=False),
    "parquet": TABLE.to_parquet,
    "edgelist": lambda path: nx.write_edgelist(NETWORK, path),
    "graphml": lambda path: nx.write_graphml(NETWORK, path),
    "gexf": lambda path: nx.write_gexf(NETWORK, path),
    "gml": lambda path: nx.write_gml(NETWORK, path),
    "json": lambda path: path.write_text(json.dumps(nx.node_link_data(NETWORK, edges="links"))),
    "net": lambda path: path.write_text(PAJEK),
}


@pytest.fixture
def read(tmp_path):
    return reader(tmp_path)


@pytest.mark.parametrize("kind", WRITERS)
def test_every_format_brings_weights_types_and_direction(tmp_path, kind):
    WRITERS[kind](path := tmp_path / f"g.{kind}")
    graph = read_graph(path, directed=True)
    assert (weights(graph), types(graph)) == (WEIGHTS, TYPES)
    plain = read_graph(path, weight=False, edge_type=False)
    assert plain.weights is plain.edge_types is None
    declares = kind in ("graphml", "gexf", "gml", "json", "net")
    assert ("without --directed" in plain.account) == declares


def test_an_npz_file_brings_them_too(tmp_path):
    matrix = sp.csr_array([[0, 2, 0], [0, 0, 5], [0, 0, 0]])
    parts = {f"adj_{key}": getattr(matrix, key) for key in ("data", "indices", "indptr", "shape")}
    np.savez(path := tmp_path / "g.npz", **parts, edge_type=[7, 3], node_type=[*"uuv"])
    graph = read_graph(path)
    assert graph.weights.tolist() == [2, 5]
    assert graph.edge_type_names[graph.edge_types].tolist() == [7, 3]
    assert graph.node_types.tolist() == [0, 0, 1]
    assert "without --directed" in graph.account
    sp.save_npz(path, -matrix)
    with pytest.warns(ReadWarning, match="not negative"):
        assert read_graph(path).weights is None


def test_flags_name_the_columns(tmp_path):
    TABLE.set_axis(["from", "to", "sum", "how"], axis=1).to_csv(tmp_path / "e.csv", index=False)
    (tmp_path / "n.csv").write_text("id,class,who,sort\na,x,Ann,p\nb,,Bo,q\nc,,,p\nd,y,Di,q")
    command = ["fit", str(tmp_path / "e.csv"), "--nodes", str(tmp_path / "n.csv"), "--out", "out"]
    flags = ["--weight=sum", "--edge-type=how", "--node-type=sort", "--name=who"]
    graph = read_input(build_parser().parse_args(command + flags))
    assert (weights(graph), types(graph)) == (WEIGHTS, TYPES)
    assert graph.node_types.tolist() == [0, 1, 0, 1]
    assert graph.names.tolist() == ["Ann", "Bo", "c", "Di"]
    assert graph.roles["weight"] == "sum"
    plain = read_input(build_parser().parse_args(command))
    assert plain.weights is plain.edge_types is plain.node_types is plain.names is None


def test_repeated_rows_count_on_request(read):
    edges = EDGES + "a,b\nb,a\n"
    assert read(edges).weights is None
    assert weights(read(edges, count_repeats=True)) == {"ab": 3, "bc": 1, "cd": 1}
    assert weights(read(EDGES + "b,a\n", count_repeats=True))["ab"] == 2


@pytest.mark.parametrize("cell", ["strong", "-1"])
def test_a_column_that_cannot_be_weights_is_ignored(read, cell):
    edges = f"source,target,Weight\na,b,2\nb,c,{cell}"
    with pytest.warns(ReadWarning, match=f"row 3, column 'Weight': '{cell}' is not a weight"):
        graph = read(edges)
    assert (graph.num_edges, graph.weights) == (2, None)
    assert read(edges, ignore="weight").weights is None


def test_a_blank_weight_is_the_median(read):
    assert read("from,to,weight\na,b,2\nb,c,\nc,d,8").weights.tolist() == [2, 5, 8]


def test_an_unnamed_third_column_is_a_weight_unless_it_is_a_time(read):
    assert read("1 2 5\n2 3 7").weights.tolist() == [5, 7]
    assert read("1 2 1082040961\n2 3 1082155839").weights is None


def test_too_many_types_are_ignored(read, monkeypatch):
    monkeypatch.setitem(LIMITS, "edge types", 1)
    with pytest.warns(ReadWarning, match="too many for edge types"):
        assert read(TABLE).edge_types is None


def test_gephis_type_column_is_direction(read):
    edges = "Source,Target,Type\na,b,Directed\nb,c,Undirected"
    assert read(edges).edge_types is None
    assert "without --directed" in read(edges).account
    assert pairs(read(edges, directed=True)) == {("a", "b"), ("b", "c"), ("c", "b")}


def southern_women(header):
    network = nx.davis_southern_women_graph()
    kinds = [("woman", "event")[side] for _, side in network.nodes(data="bipartite")]
    return nx.to_pandas_edgelist(network), pd.DataFrame({"id": list(network), header: kinds})


@pytest.mark.parametrize("header", ["node_type", "type"])
def test_a_column_of_kinds_is_found_and_stays_a_feature(header):
    graph = read_graph(*southern_women(header), label=False)
    assert graph.possible([[0, 1], [0, 31], [30, 31]]).tolist() == [False, True, False]
    assert graph.feature_names.tolist() == [f"{header}=event", f"{header}=woman"]
    assert read_graph(*southern_women(header), label=False, node_type=False).node_types is None


def test_labels_and_ordinary_categories_are_not_taken_for_kinds():
    edges, nodes = southern_women("node_type")
    graph = read_graph(edges, nodes)
    assert (graph.num_classes, graph.node_types) == (2, None)
    nodes = nodes[["id"]].assign(type=["odd", "even"] * 16)
    assert read_graph(edges, nodes, label=False).node_types is None


@pytest.mark.parametrize("header", ["name", "Label", "page_name"])
def test_display_names_are_found(read, header):
    graph = read(EDGES, f"id,{header},class\na,Ann,x\nb,Bo,\nc,Cy,\nd,Di,y")
    assert graph.names.tolist() == ["Ann", "Bo", "Cy", "Di"]
    assert labels(graph) == {"a": "x", "d": "y"}
    assert read(EDGES, NODES.replace("topic", header), header).names is None
