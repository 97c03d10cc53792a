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
    assert plain.directed == declares
    assert not read_graph(path, directed=False).directed


def test_an_npz_file_brings_them_too(tmp_path):
    matrix = sp.csr_array([[0, 2, 0], [0, 0, 5], [0, 0, 0]])
    parts = {f"adj_{key}": getattr(matrix, key) for key in ("data", "indices", "indptr", "shape")}
    np.savez(path := tmp_path / "g.npz", **parts, edge_type=[7, 3], node_type=[*"uuv"])
    graph = read_graph(path)
    assert graph.weights.tolist() == [2, 5]
    assert graph.edge_type_names[graph.edge_types].tolist() == [7, 3]
    assert graph.node_types.tolist() == [0, 0, 1]
    assert not graph.directed  # Half of a symmetric matrix looks the same.
    sp.save_npz(path, sp.csr_array([[0, 2, 0], [0, 0, 5], [-1, 0, 0]]))
    graph = read_graph(path)
    assert (graph.directed, graph.weights.tolist()) == (True, [2, 5, 1])
    assert graph.edge_type_names[graph.edge_types].tolist() == ["positive", "positive", "negative"]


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


def test_one_odd_weight_leaves_the_others(read):
    edges = "source,target,Weight\na,b,2\nb,c,tbc\nc,d,8"
    assert read(edges).weights.tolist() == [2, 5, 8]
    assert "'tbc'" in read(edges).account
    assert read(edges, ignore="weight").weights is None
    with pytest.raises(ValueError, match="row 3, column 'Weight': 'tbc', 'big' is not a weight"):
        read(edges.replace("8", "big"))
    worded = "from,to,strength\na,b,weak\nb,c,strong"
    assert types(read(worded)) == {"ab": "weak", "bc": "strong"}


@pytest.mark.parametrize("header", ["", "from,to,RATING\n", "from,to,vote\n"])
def test_a_sign_is_the_type_and_the_size_is_the_weight(read, header):
    graph = read(header + "1,2,10\n2,3,-10\n3,4,4")
    assert weights(graph) == {"12": 10, "23": 10, "34": 4}
    assert types(graph) == {"12": "positive", "23": "negative", "34": "positive"}


def test_a_comma_in_a_weight_needs_a_flag_unless_the_separator_settles_it(read):
    edges = "source\ttarget\tweight\na\tb\t1,125\nb\tc\t2"
    with pytest.raises(ValueError, match="1125 or 1.125.*--decimal"):
        read(edges)
    assert read(edges, decimal=".").weights.tolist() == [1125, 2]
    assert read(edges.replace("\t", ";")).weights.tolist() == [1.125, 2]


def test_a_blank_weight_is_the_median(read):
    assert read("from,to,weight\na,b,2\nb,c,\nc,d,8").weights.tolist() == [2, 5, 8]


def test_an_unnamed_third_column_is_a_weight_unless_it_is_a_time(read):
    assert read("1 2 5\n2 3 7").weights.tolist() == [5, 7]
    assert read("1 2 1082040961\n2 3 1082155839").weights is None


def test_too_many_types_are_refused(read, monkeypatch):
    monkeypatch.setitem(LIMITS, "edge types", 1)
    with pytest.raises(ValueError, match="--no-edge-type.*2 edge types; the limit is 1"):
        read(TABLE)


def test_gephis_type_column_is_direction(read):
    edges = "Source,Target,Type\na,b,Directed\nb,c,Undirected"
    assert read(edges).edge_types is None
    assert pairs(read(edges)) == {("a", "b"), ("b", "c"), ("c", "b")}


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
