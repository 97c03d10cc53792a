import gzip
import io
import json
import subprocess
import sys
from contextlib import nullcontext

import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from reading import EDGES, NODES, labels, pairs, reader, standardised

from bgat_pyro import read_graph
from bgat_pyro.limits import LIMITS
from bgat_pyro.readers import grid
from bgat_pyro.readers.reading import ReadWarning

SIZES = np.array([1.5, 2.25, 1000, -4])


@pytest.fixture
def read(tmp_path):
    return reader(tmp_path)


def assert_clean(graph, features=True):
    assert graph.ids.tolist() == ["a", "b", "c", "d"]
    assert pairs(graph) == {("a", "b"), ("b", "c"), ("c", "d")}
    assert labels(graph) == {"a": "x", "d": "y"}
    if features:
        np.testing.assert_allclose(graph.features.toarray().T, [standardised(SIZES)], atol=1e-6)


def column(read, cells, separator=",", **options):
    rows = [f'n{row}{separator}"{cell}"' for row, cell in enumerate(cells)]
    nodes = "\n".join([f"id{separator}v", *rows])
    return read("source,target\nn0,n1", nodes, False, **options)


SAVED = {
    "clean": lambda text: text,
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "bars": lambda text: text.replace(",", "|"),
    "spaces after commas": lambda text: text.replace(",", " , "),
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "empty rows": lambda text: "\n" + text.replace("\n", "\n\n,,\n"),
    "title": lambda text: "Survey of the spring\n\n" + text,
    "padded title": lambda text: "Survey,\n" + text,
    "title with a comma": lambda text: "Survey, spring\n\n" + text,
    "separator line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "comments": lambda text: '# made, "today\n#v2\n' + text.replace("\nc", "\n# a,d\nc"),
    "header as a comment": lambda text: "# " + text,
    "code fence": lambda text: f"```csv\n{text}```\n",
    "capitals": lambda text: text[:13].upper() + text[13:],
    "quotes": lambda text: '"' + text[:-1].replace(",", '","').replace("\n", '"\n"') + '"',
    "trailing separators": lambda text: text.replace("\n", ",,\n"),
    "repeated header": lambda text: text.replace("\nc", "\n" + text.split("\n")[0] + "\nc"),
    "pandas index": lambda text: pd.read_csv(io.StringIO(text)).to_csv(),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_files_as_people_save_them(read, save):
    assert_clean(read(save(EDGES), save(NODES), "topic"))


@pytest.mark.parametrize(
    ("edges", "nodes"),
    [
        ("Id,Type,Target,Source,Weight\n0,U,b,a,1\n1,U,c,b,1\n2,U,d,c,1", "Id,topic,size"),
        (":TYPE,:START_ID(P),:END_ID(P)\nK,a,b\nK,b,c\nK,c,d", "who:ID(P),topic:string,size:float"),
        ("~id,~from,~to,~label\n1,a,b,k\n2,b,c,k\n3,c,d,k", "~id,topic:String(single),size:Double"),
        ("# Nodes: 4\n# FromNodeId\tToNodeId\na\tb\nb\tc\nc\td", "node,topic,size"),
        ("a b {'w': 1, 'v': 2}\nb c {}\nc d {'w': 3}", "name,topic,size"),
        ("% KONECT\na  b 1\n b\tc 2\nc d 3", "name,topic,size"),
        ("user,friend\na,b\nb,c\nc,d", "user,topic,size"),
    ],
    ids=["Gephi", "Neo4j", "Neptune", "SNAP", "NetworkX", "spaces", "own names"],
)
def test_column_conventions(read, edges, nodes):
    graph = read(edges, nodes + NODES[13:], "topic", directed=True)
    assert_clean(graph)


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_both_parsers_give_one_account(read, save, monkeypatch):
    account = read(save(EDGES), save(NODES), "topic").account
    monkeypatch.setattr(grid, "parse_regular", lambda *arguments: None)
    assert read(save(EDGES), save(NODES), "topic").account == account


def test_a_regular_table_is_not_taken_a_row_at_a_time(read, monkeypatch):
    monkeypatch.delattr(grid, "rectangle")
    with pytest.raises(ValueError, match="on rows 4 and 9"):
        read("# source target\na b\nb c", "Title\n\n" + NODES + '\n"a", y ,1.5\n\n', "topic")


def test_tables_without_headers(read):
    assert_clean(read(EDGES[14:], "a,x\nb,\nc\nd,y"), features=False)
    assert_clean(read(EDGES[14:], NODES[14:], 2))


def test_a_first_row_that_could_be_either_is_refused_until_a_flag_says(read):
    text = "ann,bo\ncy,di\ndi,ed"
    with pytest.raises(ValueError, match="row 1.*--no-edge-header"):
        read(text)
    assert read(text, edge_header=False).num_edges == 3
    assert read(text, edge_header=True).num_edges == 2


@pytest.mark.parametrize("title", ["My own graph\n", "#my own graph\n"])
def test_a_title_above_spaced_columns(read, title):
    assert pairs(read(title + "1 2\n2 3")) == {("1", "2"), ("2", "3")}


def test_two_rows_that_could_be_the_header_are_refused_until_a_flag_says(read):
    nodes = "Staff, spring\nwho,team\na,x\nb,\nc,\nd,y"
    with pytest.raises(ValueError, match="row 1 .* or row 2 .*--id"):
        read(EDGES, nodes)
    assert_clean(read(EDGES, nodes, id="who"), features=False)


def test_a_data_frame_may_hold_its_ids_in_its_index():
    edges = pd.DataFrame({"u": [10, 20], "v": [20, 30]})
    for index in ([10, 20, 30], ["10", "20", "30"]):
        graph = read_graph(edges, pd.DataFrame({"y": ["a", None, "b"]}, index))
        assert labels(graph) == {index[0]: "a", index[2]: "b"}


def test_repeated_edges_in_gml(tmp_path):
    edge = "edge [ source 1 target 2 ]"
    text = f'Creator "graph [x]" graph [ node [ id 1 ] node [ id 2 ] {edge} {edge} ]'
    (path := tmp_path / "g.gml").write_text(text)
    assert pairs(read_graph(path)) == {("1", "2")}


def test_flags_name_columns(read):
    edges = "w,p:string,q\n1,a,b\n1,b,c\n1,c,d"
    nodes = "topic,size,junk,key\nx,1.5,1,a\n,2.25,5,b\n,1000,2,c\ny,-4,2,d"
    options = {"source": "P", "target": 3, "id": "key", "ignore": "junk"}
    assert_clean(read(edges, nodes, "topic", **options))


def test_the_label_column_is_found_only_when_one_column_could_be_it(read):
    assert_clean(read(EDGES, "Id,Label,topic\na,A,x\nb,B,\nc,C,\nd,D,y"), features=False)
    assert_clean(read(EDGES, NODES.replace("topic", "class")))
    with pytest.raises(ValueError, match="--label.*'topic', 'size'"):
        read(EDGES, NODES)


def test_ids_stay_text(read):
    ids = ["007", "7", "NA", "null", "#tag", "1234567890123456789", "1234567890123456788", "7.0"]
    graph = read("source,target\n" + "\n".join(f"{node},hub" for node in ids))
    assert set(graph.ids) == {*ids, "hub"}
    assert read("5 900\n900 10000000000").ids.tolist() == ["5", "900", "10000000000"]


def test_accents_match_however_they_are_stored(read):
    assert read("source,target\nJose\u0301,b", "id,class\nJos\u00e9,x\nb,y").num_nodes == 2


def test_a_node_missing_from_the_table_is_kept_without_features(read):
    graph = read(EDGES + "a,z\n", NODES, "topic")
    assert ("a", "z") in pairs(graph)
    assert graph.features[[4]].nnz == 0
    assert "Kept 1 node not listed in nodes.csv" in graph.account


def test_repeats_loops_and_lone_nodes_are_accounted_for(read):
    edges = "source,target,year\na,b,1\na,b,2\nb,a,1\nc,c,1"
    graph = read(edges, NODES + "Total,,999.75", "topic")
    assert pairs(graph) == {("a", "b")}
    for fact in (
        "Merged 2",
        "1 edge from a node to itself",
        "ignored 'year'",
        "2 nodes with no edge",
    ):
        assert fact in graph.account
    assert "skipped row 6, 'Total'" in graph.account
    assert pairs(read(edges, directed=True)) == {("a", "b"), ("b", "a")}


def test_repeated_node_rows_merge_if_they_agree(read):
    assert_clean(read(EDGES, NODES.replace("a,x,1.5", "a,,1.5") + "a,x,\nd,y,-4", "topic"))


@pytest.mark.parametrize(
    ("cells", "warning"),
    [
        ([1200 + 85 * (row % 26) for row in range(30)], "Each of the 26 values is read as a class"),
        ([0.5, 1.25, 2.0, 0.5], "look like measurements"),
        (["a;b", "a", "c"], "look like lists .'a;b'."),
        (["a, b", "a", "c"], "look like lists"),
        (["[1, 2]", "[2]", "[3]"], "look like lists"),
        ([row % 40 for row in range(120)], None),
        ([2004, 2005, 2009, 2005], None),
        (["Health, Fitness", "Art", "Art"], None),
    ],
)
def test_labels_that_may_not_be_classes(cells, warning):
    nodes = pd.DataFrame({"id": range(len(cells)), "y": cells})
    with pytest.warns(ReadWarning, match=warning) if warning else nullcontext():
        graph = read_graph(pd.DataFrame({"from": [0], "to": [1]}), nodes)
    assert graph.num_classes == len(set(cells))


@pytest.mark.parametrize(
    ("edges", "nodes", "message"),
    [
        (EDGES, NODES + "a,y,1.5", r"id 'a' on rows 2 and 6, with 'x' and 'y'"),
        (EDGES, NODES + "a,x,7", r"id 'a' on rows 2 and 6.*'size'"),
        (EDGES + "d,\n", NODES, r"edges.csv, row 5, has no id in the column 'target'"),
        (EDGES, NODES + ",x,3", r"nodes.csv, row 6, has no id"),
        (EDGES, NODES + "e,x,1,5", r"row 6, has 4 cells where row 1 has 3"),
        (EDGES, NODES.replace("b,,", 'b,"x,'), r"row 3: a quoted cell is not closed"),
        (EDGES + "1.23457E+18,a", NODES, r"row 5.*lost digits"),
        ("source,target\n1,2", NODES, r"no id in edges.csv \('1', '2'\) is in nodes.csv"),
        ("", NODES, "edges.csv is empty"),
        ("a\nb\n", NODES, "one column"),
        (EDGES, NODES.replace("topic", "kind"), "no column 'topic'.*'kind'"),
        (EDGES, NODES.replace("size", "topic"), "could be any of"),
        (EDGES, NODES.replace("y", "é").encode("cp1252"), "line 5, is not utf-8.*--encoding"),
        (EDGES.encode("utf-16"), NODES, "--encoding"),
    ],
)
def test_faults_are_named_with_their_place(read, edges, nodes, message):
    with pytest.raises(ValueError, match=message):
        read(edges, nodes, "topic")


def test_a_cell_may_hold_a_long_article(read):
    graph = column(read, ['a ""line""\n' + "word " * 30_000, "a word", "line"])
    assert graph.feature_names.tolist() == ["v: a", "v: line", "v: word"]
    assert graph.features.toarray()[0].tolist() == [1, 1, 30_000]


def test_a_name_forges_no_line_of_the_account(read):
    account = read(EDGES, 'id,topic\na,"x\nWarning: \x1b[31m"\nd,y').account
    assert "\nWarning" not in account and "\x1b" not in account


@pytest.mark.parametrize(
    "wrong",
    [{"edges": [[0, 1]]}, {"label": ["a"]}, {"directed": "no"}, {"ignore": 1.5}, {"like": 1}],
)
def test_an_argument_of_the_wrong_type_is_named(read, wrong):
    with pytest.raises(TypeError, match=f"{[*wrong][0]} .*must be"):
        read(**wrong)


def test_a_named_encoding_and_separator(read):
    files = (text.replace(",", ":").encode("utf-16") for text in (EDGES, NODES))
    assert_clean(read(*files, "topic", encoding="utf-16", separator=":"))


@pytest.mark.parametrize(
    "kind", ["xlsx", "parquet", "graphml", "gexf", "gml", "npz", "mat", "gz", "json", "mtx", "net"]
)
@pytest.mark.parametrize("content", [b"", b"not this format\n" * 20])
def test_a_damaged_file_is_an_error_that_names_it(tmp_path, kind, content):
    path = tmp_path / f"graph.{kind}"
    path.write_bytes(content)
    with pytest.raises(ValueError, match=f"graph.{kind}"):
        read_graph(path)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "$20", "(3)", "−4", "5%"], [1234.5, 20, -3, -4, 5]),
        (["1.234,5", "20 €", "1 000", "0,25"], [1234.5, 20, 1000, 0.25]),
        (["9000000001", "9000000002", "9000000007"], [1, 2, 7]),
        (["1e300", "2e300", "7e300"], [1, 2, 7]),
        (["1e-9", "2e-9", "7e-9"], [1, 2, 7]),
        (["1", "", "n/a", "inf", "#DIV/0!", "7", "３"], [1, *[np.nan] * 4, 7, 3]),
        (["2024-01-01", "2024-01-02", "2024-02-01"], [0, 1, 31]),
        (["01/01/2024", "13/01/2024", "01/02/2024"], [0, 12, 31]),
        (["01/01/2024", "01/02/2024", "01/01/2025"], [0, 31, 366]),
        (["01/01/2024", "02/01/2024", "01/01/2025"], [0, 31, 366]),
        (["2024-01", "2024-02", "Jan 2025"], [0, 31, 366]),
        (["02.01.2024", "03.01.2024", "02.02.2024"], [0, 1, 31]),
        (["1 Jan 2024", "January 2, 2024", "01-Feb-2024"], [0, 1, 31]),
    ],
)
def test_numbers_on_any_scale_and_in_any_spelling(read, cells, values):
    features = column(read, cells).features.toarray()
    np.testing.assert_allclose(features.T, [standardised(values)], atol=1e-6)


def test_an_ambiguous_decimal_mark_needs_a_flag(read):
    cells = ["1.234", "567", "2.500"]
    with pytest.raises(ValueError, match="row 2, column 'v'.*1.234 or 1234.*--decimal"):
        column(read, cells, ";")
    features = column(read, cells, ";", decimal=",").features.toarray()
    np.testing.assert_allclose(features.T, [standardised([1234, 567, 2500])], atol=1e-6)


def test_doubtful_cells_get_a_warning(read):
    with pytest.warns(ReadWarning, match="row 7, column 'v': 'six'"):
        assert column(read, [1, 2, 3, 4, 9, "six"]).features[[5]].nnz == 0
    with pytest.warns(ReadWarning, match="'soon' in a column of dates"):
        assert column(read, [*(f"2024-01-0{day}" for day in range(1, 6)), "soon"]).num_features == 1


def test_dates_that_could_start_with_the_day_or_the_month_are_refused(read):
    with pytest.raises(ValueError, match="row 2, column 'v'.*day or the month"):
        column(read, ["01/02/2024", "03/04/2024"])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["red", "Red", "blue", "", "red", "blue"], [[0, 0, 1, 0, 0, 1], [1, 1, 0, 0, 1, 0]]),
        (["02139", "02139", "10001", "10001"], [[1, 1, 0, 0], [0, 0, 1, 1]]),
        (["cat cat\nsat", "a Cat", "dog sat", ""], [[2, 1, 0, 0], [1, 0, 1, 0]]),
        ([0, 0, 0, 0, 3e9, 3e9, 6e9], [[0, 0, 0, 0, 1, 1, 2]]),
        (["[1, 0]", "[-1, 0]", ""], [[1, -1, 0], [0, 0, 0]]),
    ],
    ids=["categories", "codes", "text", "counts", "vectors"],
)
def test_other_kinds_of_column(read, cells, expected):
    np.testing.assert_array_equal(column(read, cells).features.toarray().T, expected)


def test_constants_and_identifiers_are_not_features(read):
    graph = read(EDGES, "id,topic,k,user_id\na,x,5,91\nb,,5,17\nc,,5,33\nd,y,5,2", "topic")
    assert graph.features is None
    assert "k: ignored: a single value" in graph.account
    assert "user_id: ignored: an identifier" in graph.account


def test_data_frames_keep_their_integers_and_are_not_changed():
    big = 1234567890123456789
    edges = pd.DataFrame({"u": [big, 5], "v": [5, 9]})
    nodes = pd.DataFrame({"y": [1, None, 0]}, pd.Index([9, 5, big], name="who"))
    before = nodes.copy()
    assert labels(read_graph(edges, nodes)) == {9: 1, big: 0}
    pd.testing.assert_frame_equal(nodes, before)
    with pytest.raises(ValueError, match="lost digits"):
        read_graph(edges.astype(float))


def test_a_workbook_with_two_sheets_a_title_and_numeric_ids(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheets = {
        "Links": [["from", "to"], [1, "007"], [2.0, 1]],
        "Nodes": [["Members"], [], [None, "id", "topic"], [None, 1, "x"], [None, "007", "y"]],
    }
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path := tmp_path / "book.xlsx")
    graph = read_graph(path, path)
    assert (pairs(graph), labels(graph)) == ({("007", "1"), ("1", "2")}, {"1": "x", "007": "y"})
    with pytest.raises(ValueError, match="no sheet 'Ties'.*'Links'"):
        read_graph(path, edge_sheet="Ties")


def test_a_node_table_joins_onto_a_graph_file_and_outranks_its_labels(read, tmp_path):
    network = nx.relabel_nodes(nx.path_graph(4), dict(enumerate("abcd")))
    nx.set_node_attributes(network, dict(zip("abcd", "ppqq", strict=True)), "topic")
    nx.write_gml(network, path := tmp_path / "g.gml")
    assert_clean(read(path, NODES, "topic"))


def test_a_node_declared_twice_in_graphml_is_refused(tmp_path):
    text = "\n".join(nx.generate_graphml(nx.path_graph(2))).replace('node id="1"', 'node id="0"')
    (path := tmp_path / "g.graphml").write_text(text)
    with pytest.raises(ValueError, match="node '0' twice"):
        read_graph(path)


def test_tokens_from_json(read, tmp_path):
    (path := tmp_path / "t.json").write_text(json.dumps({"d": [4, 9], "a": [4, 2], "b": [9, 1]}))
    graph = read(EDGES, "id,topic\na,x\nb,\nc,\nd,y", tokens=path)
    assert graph.features.toarray().tolist() == [[1, 0], [0, 1], [0, 0], [1, 1]]


def test_matrix_files(tmp_path):
    adjacency = sp.csr_array(np.eye(3, k=1))
    variables = {"Network": adjacency, "Attributes": np.eye(3), "Label": [[1], [2], [1]]}
    scipy.io.savemat(tmp_path / "g.mat", variables)
    parts = {
        f"adj_{key}": getattr(adjacency, key) for key in ("data", "indices", "indptr", "shape")
    }
    np.savez(tmp_path / "g.npz", **parts, attr_matrix=np.eye(3), labels=[1, 2, 1])
    for name in ("g.mat", "g.npz"):
        graph = read_graph(tmp_path / name)
        assert (pairs(graph), labels(graph)) == ({(0, 1), (1, 2)}, {0: 1, 1: 2, 2: 1})
        assert graph.num_features == 3
    np.savez(tmp_path / "pickled.npz", **parts, labels=np.array([1, 2, 1], object))
    with pytest.raises(ValueError, match="Object arrays cannot be loaded"):
        read_graph(tmp_path / "pickled.npz")


def test_five_hundred_classes_are_read_but_a_column_of_names_is_not():
    edges = pd.DataFrame({"source": [0], "target": [1]})
    nodes = pd.DataFrame({"id": range(1500), "name": [f"n{row}" for row in range(1500)]})
    nodes["kind"] = nodes["name"].where(nodes["id"] < 500)
    assert read_graph(edges, nodes, "kind").num_classes == 500
    with pytest.raises(ValueError, match="1,500 different values.*--label"):
        read_graph(edges, nodes, "name")


@pytest.mark.parametrize("what", [what for what in LIMITS if not what.endswith("types")])
def test_each_limit_is_enforced(read, monkeypatch, what):
    monkeypatch.setitem(LIMITS, what, 0 if what == "features" else 1)
    with pytest.raises(ValueError, match=f"{what}; the limit is"):
        read(EDGES, NODES, "topic")


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")
def test_input_past_the_limits_is_refused_under_a_memory_cap(tmp_path):
    (tmp_path / "rows.csv.gz").write_bytes(gzip.compress(b"1,2\n" * 10**6) * 201)
    (tmp_path / "wide.csv").write_text("id" + ",0" * 2_000_000)
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(5 * 2**30)
    script = """
import resource, psutil
from bgat_pyro import Graph
from bgat_pyro import read_graph
cap = psutil.Process().memory_info().vms + 2**28
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for source in ("rows.csv.gz", "wide.csv", "huge.csv", [[0, 10**10]]):
    try:
        (read_graph if isinstance(source, str) else Graph)(source)
    except ValueError as error:
        print(str(error).split("; the limit")[0].split()[-1])
"""
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert run.stdout.split() == [b"edges", b"features", b"bytes", b"nodes"], run.stderr


def write(folder, kind, ids, edges, classes, sizes):
    """Write a graph, and return the arguments that read it."""
    tables = {
        "edges": pd.DataFrame(edges, columns=["source", "target"]),
        "nodes": pd.DataFrame({"id": ids, "topic": classes, "size": sizes}),
    }
    paths = [folder / f"{name}.{kind}" for name in tables]
    if kind == "frame":
        return list(tables.values())
    if kind in ("graphml", "gexf", "gml", "graphml.gz"):
        network = nx.MultiGraph()
        network.add_nodes_from(tables["nodes"].set_index("id").to_dict("index").items())
        network.add_edges_from(edges)
        getattr(nx, f"write_{kind.removesuffix('.gz')}")(network, paths[0])
        return paths[0], None
    for path, table in zip(paths, tables.values(), strict=True):
        if kind == "xlsx":
            table.to_excel(path, index=False)
        elif kind == "parquet":
            table.to_parquet(path)
        else:
            separator = {"tsv": "\t", "txt": " ", "de.csv": ";"}.get(kind, ",")
            decimal = "," if kind == "de.csv" else "."
            table.to_csv(path, sep=separator, decimal=decimal, index=False, quoting=2)
    return paths


NAMES = st.text("ab07 ,;|\"'<&é中_-", min_size=1, max_size=6).map(str.strip).filter(bool)
FORMATS = [
    "csv",
    "de.csv",
    "tsv",
    "txt",
    "csv.gz",
    "xlsx",
    "parquet",
    "frame",
    "graphml",
    "graphml.gz",
    "gexf",
    "gml",
]


@pytest.mark.parametrize("kind", FORMATS)
@settings(max_examples=15, phases=[Phase.generate])
@given(st.lists(NAMES, min_size=3, max_size=8, unique=True), st.data())
def test_writing_a_graph_and_reading_it_back(tmp_path_factory, kind, ids, data):
    def each(strategy, **rules):
        return data.draw(st.lists(strategy, min_size=len(ids), max_size=len(ids), **rules))

    edges = data.draw(st.lists(st.tuples(*[st.sampled_from(ids)] * 2), min_size=1, max_size=12))
    classes = ["a, b", *each(st.sampled_from(["", "a, b", "007", "é"]))[1:]]
    sizes = each(st.integers(-(10**9), 10**9).map(lambda value: value / 16), unique=True)
    graph = read_graph(
        *write(tmp_path_factory.mktemp("g"), kind, ids, edges, classes, sizes), "topic"
    )
    assert graph.ids.tolist() == ids
    assert pairs(graph) == {tuple(sorted(edge)) for edge in edges if edge[0] != edge[1]}
    assert labels(graph) == {node: name for node, name in zip(ids, classes, strict=True) if name}
    np.testing.assert_allclose(graph.features.toarray().T, [standardised(sizes)], atol=1e-5)


BOOKS = "gephi_polbooks/political-books-"
REAL = [
    (["linqs_cora/cora.cites"], None, (2708, 5278, 7)),
    # The 15 ids that Citeseer cites and does not list are kept, with their 16 edges.
    (["linqs_citeseer/citeseer.cites"], None, (3312 + 15, 4536 + 16, 6)),
    ([BOOKS + "edges.csv", BOOKS + "nodes.csv"], None, (105, 441, 3)),
    ([BOOKS + "network.graphml", BOOKS + "nodes.csv"], None, (105, 441, 3)),
    (["football_gml/football.gml"], None, (115, 613, 12)),
    (["polblogs_gml/polblogs.gml"], "value", (1490, 19022, 2)),
    (["school_gexf/sp_data_school_day_1_g.gexf"], "classname", (236, 5899, 11)),
    (
        ["facebook_pages/facebook_edges.csv", "facebook_pages/facebook_target.csv"],
        "page_type",
        (22470, 170823, 4),
    ),
    (
        ["webkb_texas/out1_graph_edges.txt", "webkb_texas/out1_node_feature_label.txt"],
        None,
        (183, 279, 5),
    ),
    (["planetoid/ind.cora.graph"], None, (2708, 5278, 7)),
]


@pytest.mark.parametrize(("files", "label", "sizes"), REAL, ids=[row[0][0] for row in REAL])
def test_real_files_have_their_published_sizes(data_dir, files, label, sizes):
    graph = read_graph(*(data_dir / file for file in files), label=label)
    assert (graph.num_nodes, graph.num_edges, graph.num_classes) == sizes
