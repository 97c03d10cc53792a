"""What follows a first fit: answering its questions, predicting new nodes and fitting again."""

import csv
import io
from pathlib import Path
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from commands import FIT, enter_rings, read

import bgat_pyro as bp
from bgat_pyro.cli import main
from bgat_pyro.cli.answers import with_answers
from bgat_pyro.output.questions import write_questions

IDS = ["007", "7", "1234567890123456789", "=x", "3-4", "Zoë", "a", "b"]
GRAPH = bp.Graph([[0, 1]], ids=IDS, labels={"a": "Café", "b": "01"})
ANSWERS = {"007": "Café", "1234567890123456789": "01", "=x": "Café", "3-4": "01", "Zoë": "01"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    enter_rings(tmp_path, monkeypatch)


def filled_in_by_excel():
    """Return the rows of label_next.csv as Excel keeps them, with answers typed carelessly."""
    asked = pd.DataFrame({"id": IDS[:6], "label": "01", "confidence": 0.5})
    write_questions(SimpleNamespace(lists={"label_next": asked}, answers={}), Path("asked.csv"))
    assert Path("asked.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    sheet = read("asked", ".")
    sheet["id"] = sheet["id"].replace({"007": 7, IDS[2]: "1.23457E+18", "3-4": "04-Mar"})
    return sheet.assign(answer=["café ", "", 1, "CAFÉ", 1, "01"]).iloc[::-1]


@pytest.mark.parametrize(
    ("name", "style"),
    [
        ("a.csv", {"encoding": "utf-8-sig", "lineterminator": "\r\n"}),
        ("a.csv", {"encoding": "cp1252", "sep": ";", "decimal": ","}),
        ("a.txt", {"encoding": "utf-16", "sep": "\t"}),
        ("a.xlsx", {}),
    ],
)
def test_answers_as_people_save_them(name, style):
    sheet = filled_in_by_excel().assign(notes="asked Jo")
    (sheet.to_csv if style else sheet.to_excel)(name, index=False, **style)
    encoding = style.get("encoding", "utf-8").removesuffix("-sig")
    graph, answers = with_answers(GRAPH, Path(name), encoding)
    assert answers == ANSWERS
    assert (graph.classes.tolist(), (graph.labels >= 0).sum()) == (GRAPH.classes.tolist(), 7)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"id,answer\nZo\xeb,01\n", "--answers-encoding"),
        (b"id,answer\n7,01\nnobody,01\n", "row 3: the graph has no node 'nobody'"),
        (b"id,answer\n7,01\n7,x\n", "rows 2 and 3"),
        (b"id,answer\n7,\n", "nothing in its column 'answer'"),
        (b"id,answer\n7,\n,01\n", "row 3, has no id"),
        (b"id,label\n7,01\n", "no column 'answer'"),
    ],
)
def test_faulty_answers_are_named(content, message):
    Path("a.csv").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        with_answers(GRAPH, Path("a.csv"), "utf-8")


def test_a_new_class_and_a_replaced_label_are_reported():
    Path("a.csv").write_text("id,answer\n7,Cafe\na,01\n007,Café\nZoë,?\n", encoding="utf-8")
    graph, answers = with_answers(GRAPH, Path("a.csv"), "utf-8")
    assert list(answers) == ["7", "a", "007"]
    assert "They replace 1 label: 'a'." in graph.account
    assert "Warning: The answers add 1 class: 'Cafe'." in graph.account


def answer_the_open_rows():
    path = Path("out/label_next.csv")
    rows = list(csv.DictReader(io.StringIO(path.read_text(encoding="utf-8"))))
    assert list(rows[0]) == ["id", "name", "label", "confidence", "answer"]
    pd.DataFrame([row | {"answer": row["answer"] or row["label"]} for row in rows]).to_csv(
        path, index=False
    )
    return [row["id"] for row in rows if not row["answer"]]


def test_two_rounds_of_labelling_in_one_folder_lose_nothing(capsys):
    read("nodes", ".").assign(name=lambda f: "Dr " + f["id"]).to_csv("nodes.csv", index=False)
    command = f"{FIT} --folds 0 --suggest 2 --overwrite".split()
    assert main(command) == 0
    first = answer_the_open_rows()
    assert main(command) == 1
    assert "holds answers that this run would lose" in capsys.readouterr().err
    command += ["--answers", "out/label_next.csv"]
    assert main(command) == 0
    second = answer_the_open_rows()
    assert main(command) == 0
    given = read("predictions").query("given_label != ''")
    assert len({*first, *second} & set(given["id"])) == 4
    assert (len(given), given["given_label"].nunique()) == (10, 2)


def grown_files():
    """Twenty old nodes with integer ids, and two new ones, one on each side."""
    edges = pd.DataFrame(list(nx.barbell_graph(10, 0).edges), columns=["source", "target"])
    edges["amount"] = 1 + np.arange(len(edges)) % 3
    nodes = pd.DataFrame({"id": range(22), "size": [*np.repeat([1.5, 9.5], 10), 1.5, 9.5]})
    nodes["side"] = nodes["id"].map({0: 1, 1: 1, 18: 2, 19: 2})
    nodes["who"] = [f"Person{row}" for row in range(22)]
    more = pd.DataFrame({"source": [20, 20, 21, 21], "target": [2, 3, 15, 16], "amount": 2})
    pd.concat([edges, more]).to_csv("edges.csv", index=False)
    nodes.to_csv("nodes.csv", index=False)
    nodes[["size", "id"]].to_csv("bare.csv", index=False)
    return bp.read_graph(edges, nodes[:20], "side", directed=True, weight="amount", name="who")


def test_predicting_and_refitting_from_a_fit_of_dataframes(capsys):
    graph = grown_files()
    assert (graph.ids.dtype.kind, graph.classes.dtype.kind) == ("i", "i")
    bp.BGAT(experts=["self-trained", "hops"]).fit(graph).save("old.bgat")
    for nodes in ("bare", "nodes"):
        assert main(f"predict old.bgat edges.csv --nodes {nodes}.csv --out {nodes}".split()) == 0
        printed = capsys.readouterr().out
        assert "2 of 22 nodes are new" in printed
        assert "directed edges" in printed
        found = read("predictions", nodes)
        assert found["label"].tolist() == [1] * 10 + [2] * 10 + [1, 2]
        assert found["new"].tolist() == [False] * 20 + [True] * 2
        assert found["given_label"].tolist()[:3] == ["1", "1", ""]
    assert found["name"].iloc[-1] == "Person21"

    read("nodes", ".").drop(columns="size").to_csv("lacking.csv", index=False)
    assert main(["predict", "old.bgat", "edges.csv", "--nodes=lacking.csv", "--out=x"]) == 1
    assert "the column 'size'" in capsys.readouterr().err

    changed = read("nodes", ".")
    changed.loc[20, "side"] = "1.0"
    changed.loc[9, ["size", "side"]] = 9.5, "2.0"
    changed.to_csv("nodes.csv", index=False)
    Path("edges.csv").write_text(
        "".join(
            line for line in Path("edges.csv").read_text().splitlines(True) if ",9," not in line
        )
    )
    assert main(["fit", "edges.csv", "--nodes=nodes.csv", "--start=old.bgat", "--out=out"]) == 0
    moved = read("changed_labels")[["id", "earlier_label", "label", "name"]]
    assert moved.to_numpy().tolist() == [["9", 1, 2, "Person9"]]
    assert bp.load("out/fit.bgat").model.experts == ("self-trained", "hops")


def test_a_kind_without_labels_is_left_blank_everywhere(capsys):
    women = nx.davis_southern_women_graph()
    nx.set_node_attributes(women, {"Evelyn Jefferson": "a", "Nora Fayette": "b"}, "class")
    women.graph.clear()
    nx.write_graphml(women, "women.graphml")
    assert main(["fit", "women.graphml", "--label=class", "--out=out", "--suggest=99"]) == 0
    assert "Not classified, as their kind has no label: 14 nodes." in capsys.readouterr().out
    assert main(["predict", "out", "women.graphml", "--out", "next"]) == 0
    for place in ("out", "next"):
        events = read("predictions", place).set_index("id").filter(regex=r"^E\d", axis=0)
        assert (len(events), *set(events[["label", "confidence"]].to_numpy().ravel())) == (14, "")
    assert len(read("label_next")) == 16
    assert "predicted_label" not in nx.read_gexf("out/graph.gexf").nodes["E1"]
