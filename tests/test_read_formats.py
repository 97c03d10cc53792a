"""Graph files as their own programs write them, and tables that are not lists of edges."""

import gzip
import json

import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp
from reading import EDGES, NODES, labels, pairs, reader, saved, standardised, types, weights

from bgat_pyro import read_graph
from bgat_pyro.readers.reading import ReadWarning

PATH = {("a", "b"), ("b", "c"), ("c", "d")}
NUMBERED = {("0", "1"), ("1", "2"), ("2", "3")}


@pytest.fixture
def read(tmp_path):
    return reader(tmp_path)


def graphml(keys, cells, edges='<edge source="a" target="b"/>'):
    nodes = "".join(f'<node id="{n}">{cell}</node>' for n, cell in zip("abc", cells, strict=True))
    return (
        '<graphml xmlns="http://graphml.graphdrawing.org/xmlns" xmlns:y="urn:yed">'
        f'{keys}<graph edgedefault="undirected">{nodes}{edges}</graph></graphml>'
    )


def data(*values):
    return ["" if value is None else f'<data key="k">{value}</data>' for value in values]


def gexf(title, kind, values, namespace="http://gexf.net/1.3"):
    nodes = "".join(
        f'<node id="{node}" label="{node.upper()}"><attvalues>'
        + ("" if value is None else f'<attvalue for="k" value="{value}"/>')
        + "</attvalues></node>"
        for node, value in zip("abc", values, strict=True)
    )
    return (
        f'<gexf xmlns="{namespace}"><graph><attributes class="node"><attribute id="k" '
        f'title="{title}" type="{kind}"/></attributes><nodes>{nodes}</nodes><edges>'
        '<edge source="a" target="b" weight="3"/><edge source="c" target="b" type="directed"/>'
        "</edges></graph></gexf>"
    )


def gml(values):
    nodes = "".join(f"node [ id {at} v {value} ]\n" for at, value in enumerate(values))
    return f"graph [\n{nodes} edge [ source 0 target 1 ] ]"


def test_graphml_defaults(read):
    key = '<key id="k" for="{}" attr.name="side" attr.type="string">{}</key>'
    cells = data("x", None, "y")
    empty = read(graphml(key.format("node", "<default/>"), cells), file="g.graphml")
    assert labels(empty) == {"a": "x", "c": "y"}
    shared = read(graphml(key.format("all", "<default>z</default>"), cells), file="g.xml")
    assert labels(shared) == {"a": "x", "b": "z", "c": "y"}


def test_yeds_drawing_gives_names_and_no_features(read):
    shape = '<y:ShapeNode><y:Geometry x="{}" y="1"/><y:NodeLabel>{}</y:NodeLabel></y:ShapeNode>'
    cells = data(*(shape.format(*each) for each in enumerate(["Ann", "Bo", "Cy"])))
    text = graphml('<key id="k" for="node" yfiles.type="nodegraphics"/>', cells)
    graph = read(text, label=False, file="g.graphml")
    assert (graph.names.tolist(), graph.features) == (["Ann", "Bo", "Cy"], None)


def typed(kind, *values):
    return graphml(f'<key id="k" for="node" attr.name="v" attr.type="{kind}"/>', data(*values))


@pytest.mark.parametrize(
    ("file", "text", "expected"),
    [
        ("g.graphml", typed("float", "0x1.0p-1", "0x1.8p+0", "0x1.0p+2"), [[0.5, 1.5, 4]]),
        ("g.graphml", typed("vector_float", "1, 2", "0x1.0p+1, 1", "4, 9"), [[1, 2, 4], [2, 1, 9]]),
        ("g.gexf", gexf("v", "listfloat", ["[1, 2]", "2|1", "[4, 9]"]), [[1, 2, 4], [2, 1, 9]]),
        ("g.gexf", gexf("v", "short", [1, 2, 4]), [[1, 2, 4]]),
        ("g.gexf", gexf("v", "double", ["null", 2, 4]), [[np.nan, 2, 4]]),
        ("g.gml", gml(["9e-05", "0.5", "1E1"]), [[9e-05, 0.5, 10]]),
        ("g.gml", gml(["NaN", "1", "-3"]), [[np.nan, 1, -3]]),
    ],
    ids=["hexadecimal", "vector", "list", "short", "null", "exponent", "NaN"],
)
def test_values_of_every_type(read, file, text, expected):
    features = read(text, label=False, file=file).features.toarray()
    np.testing.assert_allclose(features.T, [*map(standardised, expected)], atol=1e-6)


def test_booleans_with_spaces(read):
    graph = read(typed("boolean", "\n true\n", "0", "TRUE"), file="g.graphml")
    assert labels(graph) == {"a": "True", "b": "False", "c": "True"}


@pytest.mark.parametrize("namespace", ["http://www.gexf.net/1.3", "http://www.gephi.org/gexf", ""])
def test_gexf_keeps_its_label_attribute_apart_from_its_captions(read, namespace):
    graph = read(gexf("label", "string", ["x", None, "y"], namespace), file="g.gexf", directed=True)
    assert (labels(graph), graph.names.tolist()) == ({"a": "x", "c": "y"}, [*"ABC"])
    assert (weights(graph), graph.features) == ({"ab": 3, "ba": 3, "cb": 1}, None)


def test_graphml_of_mixed_direction(read):
    edges = '<edge source="a" target="b"/><edge source="c" target="b" directed="true"/>'
    graph = read(graphml("", [""] * 3, edges), file="g.graphml", directed=True)
    assert pairs(graph) == {("a", "b"), ("b", "a"), ("c", "b")}


def test_igraphs_id_attribute_joins_a_node_table(read):
    text = graphml('<key id="k" for="node" attr.name="id"/>', data("p", "q", "r"))
    graph = read(text, "id,side\np,x\nr,y", file="g.graphml")
    assert (pairs(graph), labels(graph)) == ({("p", "q")}, {"p": "x", "r": "y"})
    alone = read(text, file="g.graphml")
    assert (alone.names.tolist(), alone.num_classes) == ([*"pqr"], 0)


D3 = {
    "nodes": [{"name": name} for name in "abcd"],
    "links": [{"source": at, "target": at + 1} for at in range(3)],
}
CYTOSCAPE = {
    "nodes": [{"data": {"id": name}} for name in "abcd"],
    "edges": [{"data": {"source": a, "target": b}} for a, b in PATH],
}
VERTICES = '*Network n\n% note\n*Vertices 4\n1 "a"\n2 "b"\n3 "c"\n4 "d"\n'
LAYOUTS = {
    "g.sif": "b pp a c\nc pd d\n",
    "g.nt": '<a> <p> <b> .\n<b> <q> <c> .\n<c> <p> <d>.\n<a> <n> "x > y"@en .\n',
    "triples.txt": "a\tlikes\tb\nb\tlikes\tc\nc\tknows\td\n",
    "triples.csv": "head,relation,tail\na,p,b\nb,p,c\nc,q,d\n",
    "d3.json": json.dumps(D3),
    "g.cyjs": json.dumps({"elements": CYTOSCAPE}),
    "lists.net": VERTICES + "*Arcs\n*Edgeslist\n2 1 3\n3 4\n",
    "matrix.net": VERTICES + "*Matrix\n0 1 0 0\n0 0 1 0\n0 0 0 1\n0 0 0 0\n",
    "square.csv": ",a,b,c,d\na,0,1,0,0\nb,1,0,1,0\nc,0,1,0,1\nd,0,0,1,0\n",
    "shuffled.csv": "who,D,B,C,A\na,,1,,\nb,,,1,1\nc,1,1,,\nd,,,1,\n",
    "headed.csv": "a,b,c,d\n0,1,0,0\n1,0,1,0\n0,1,0,1\n0,0,1,0\n",
    "r.txt": '"a" "b" "c" "d"\n"a" 0 1 0 0\n"b" 1 0 1 0\n"c" 0 1 0 1\n"d" 0 0 1 0\n',
    "rows.csv": "a,b,c,b,c,d\nb,c,d,a,b,c\n",
}


@pytest.mark.parametrize("file", LAYOUTS)
def test_other_layouts_give_the_right_graph(read, file):
    graph = read(LAYOUTS[file], NODES, "topic", file=file)
    assert (pairs(graph), labels(graph), graph.num_nodes) == (PATH, {"a": "x", "d": "y"}, 4)


def test_the_middle_of_a_triple_is_its_type(read):
    graph = read(LAYOUTS["triples.txt"], file="triples.txt")
    assert types(graph) == {"ab": "likes", "bc": "likes", "cd": "knows"}


@pytest.mark.parametrize(
    "text",
    [
        "0,1,0,0\n1,0,1,0\n0,1,0,1\n0,0,1,0",
        "0.0 2.5 0.0 0.0\n2.5 0.0 1.0 0.0\n0.0 1.0 0.0 1.0\n0.0 0.0 1.0 0.0",
        ",0,1,2,3\n0,0,1,0,0\n1,1,0,1,0\n2,0,1,0,1\n3,0,0,1,0",
        "0,1,2,1,2,3\n1,2,3,0,1,2",
        ",0,1,2,3,4,5\n0,0,1,2,1,2,3\n1,1,2,3,0,1,2",
        "% asym positive\n% 3 4 4\n0\t1 1 1200\n1\t2 1 1201\n2\t3 1 1200",
        "0 1 1\n1 2 1\n2 3 1",
        "u,v,w\n1,0,1\n2,1,1\n3,2,1",
    ],
    ids=[
        "matrix",
        "weighted",
        "pandas",
        "edge_index",
        "in pandas",
        "KONECT",
        "a square list",
        "a tree",
    ],
)
def test_layouts_of_numbers(read, text):
    assert pairs(read(text)) == NUMBERED


def test_a_square_data_frame_keeps_weights_and_lone_nodes():
    network = nx.Graph([("a", "b", {"weight": 2}), ("b", "c", {"weight": 5})])
    network.add_node("d")
    graph = read_graph(nx.to_pandas_adjacency(network))
    assert (weights(graph), graph.num_nodes) == ({"ab": 2, "bc": 5}, 4)
    numbered = read_graph(nx.to_pandas_adjacency(nx.path_graph(4)))
    assert numbered.edges.tolist() == [[0, 1], [1, 2], [2, 3]]


@pytest.mark.parametrize(
    ("text", "layout"),
    [
        (",u1,u2,u3,u4\na,1,1,0,0\nb,0,1,0,0\nf,0,0,1,1", "incidence matrix"),
        ("who,u1,u2,u3\na,3,0,0\nb,0,1,0\nc,0,0,2\nd,0,4,0\ne,1,0,0", "incidence matrix"),
        ("1,0,0\n0,1,0\n0,1,1\n1,0,0\n0,0,1", "incidence matrix"),
        (",a,b,c\na,0,1,0\nb,1,0,some\nc,0,1,0", "adjacency matrix, but 'some' is not a number"),
        (",a,b,c,note\na,0,1,0,x\nb,1,0,1,\nc,0,1,0,", "adjacency matrix, but 'note' is not both"),
        ("a,b,c,\n0,1,0,a\n1,0,1,b\n0,1,0,c", "adjacency matrix, but its rows are not named"),
        ("% bip unweighted\n1 1\n1 2\n2 1", "two-mode KONECT"),
    ],
)
def test_layouts_that_are_refused_by_name(read, text, layout):
    with pytest.raises(ValueError, match=layout):
        read(text)


@pytest.mark.parametrize("first", [0, 1])
def test_matrix_market_joins_ids_from_0_or_1(read, tmp_path, first):
    scipy.io.mmwrite(path := tmp_path / "g.mtx", sp.coo_array([[0, 2, 0], [2, 0, 5], [0, 5, 0]]))
    graph = read(path, f"id,side\n{first},x\n{first + 1},\n{first + 2},y")
    assert (graph.edges.tolist(), graph.weights.tolist()) == ([[0, 1], [1, 2]], [2, 5])


def test_ogbs_rows_are_its_nodes(tmp_path):
    files = {
        "edge": b"0,1\n1,2\n2,3",
        "node-label": b"1\n1\n0\n0",
        "node-feat": b"1,5\n2,1\n4,1\n8,3",
    }
    edges, classes, _ = (saved(tmp_path, f"{k}.csv.gz", gzip.compress(v)) for k, v in files.items())
    for graph in (read_graph(edges), read_graph(edges, classes)):
        assert (pairs(graph), graph.labels.tolist()) == (NUMBERED, [1, 1, 0, 0])
        np.testing.assert_allclose(graph.features.toarray()[:, 0], standardised([1, 2, 4, 8]), 1e-6)


@pytest.mark.parametrize("header", ["", "side\n"])
def test_a_bare_column_of_labels_keeps_its_blanks(read, header):
    graph = read("from,to\n0,1\n1,2\n2,3", header + "x\n\nx\ny\n")
    assert labels(graph) == {"0": "x", "2": "x", "3": "y"}


def test_a_table_as_r_writes_it(read):
    edges = '"from" "to"\n"1" "a" "b"\n"2" "b" "c"\n"3" "c" "d"\n'
    nodes = '"side" "age"\n"a" x 1\n"b" NA 2\n"c" NA 4\n"d" y 8\n'
    graph = read(edges, nodes, "side", unknown="NA")
    assert (pairs(graph), labels(graph)) == (PATH, {"a": "x", "d": "y"})
    assert graph.feature_names.tolist() == ["age"]


def test_a_worksheets_errors_and_formulas_without_a_value(read, tmp_path):
    book = openpyxl.Workbook()
    for row in (["id", "topic"], ["a", "x"], ["b", "#REF!"], ["c"], ["d", "y"]):
        book.active.append(row)
    book.active.row_dimensions[5].hidden = True  # As a filter hides it.
    book.save(path := tmp_path / "nodes.xlsx")
    with pytest.warns(ReadWarning, match="1 cell with an error, read as blank: '#REF! in row 3'"):
        assert labels(read(EDGES, path)) == {"a": "x", "d": "y"}
    book.active["B3"] = "=B2"
    book.save(path)
    with pytest.raises(ValueError, match="formula in B3 has no stored value"):
        read(EDGES, path)


def test_a_square_table_of_edges_is_not_a_matrix():
    edges = pd.DataFrame({"u": [0, 1, 2], "v": [1, 2, 3], "w": [0.5, 1, 2]})
    assert read_graph(edges).edges.tolist() == [[0, 1], [1, 2], [2, 3]]
