"""What follows a first fit: answering its questions, predicting new nodes and fitting again."""

import csv
import io
import shutil
from argparse import Namespace
from pathlib import Path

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


def answered(path, graph=GRAPH, start=None, encoding="utf-8"):
    """Return the graph with the answers in `path` and those of `start`, and what was typed."""
    flags = {"answers": path and Path(path), "answers_encoding": encoding}
    return with_answers(graph, Namespace(**flags, start=Path("x.bgat"), out=Path("out")), start)


def labels_of(graph):
    return {node: name for node, (name, _) in graph.answers.items()}


def filled_in_by_excel():
    """Return the rows of label_next.csv as Excel keeps them, with answers typed carelessly."""
    asked = pd.DataFrame({"id": IDS[:6], "label": "01", "confidence": 0.5})
    write_questions(asked, asked, None, Path("asked.csv"))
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
    graph, typed = answered(name, encoding=encoding)
    assert labels_of(graph) == ANSWERS
    assert typed["notes"].to_dict() == dict.fromkeys(IDS[:6], "asked Jo")
    assert (graph.classes.tolist(), (graph.labels >= 0).sum()) == (GRAPH.classes.tolist(), 7)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"id,answer\nZo\xeb,01\n", "--answers-encoding"),
        (b"id,answer\n7,01\nnobody,01\n", "row 3: the graph has no node 'nobody'"),
        (b"id,answer\n7,01\n7,x\n", "rows 2 and 3"),
        (b"id,answer\n7,\n", "nothing in its column 'answer'"),
        (b"id,answer\n7,\n,01\n", "row 3: the graph has no node ''"),
        (b"id,answer\n7,Cafe\n", "row 2: 'Cafe' is no class. Correct it if you meant 'Café'"),
        (b"id,label\n7,01\n", "no column 'answer'"),
    ],
)
def test_faulty_answers_are_named(content, message):
    Path("a.csv").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        answered("a.csv")


def test_a_new_class_and_a_replaced_label_are_reported():
    Path("a.csv").write_text("id,answer\n7,Bar\na,01\n007,Café\n", encoding="utf-8")
    graph, _ = answered("a.csv")
    assert labels_of(graph) == {"7": "Bar", "a": "01", "007": "Café"}
    assert "They replace 1 label: 'a'." in graph.account
    assert "They add 1 class: 'Bar'." in graph.account


@pytest.mark.parametrize("word", ["?", "N/A", "Don’t know", "cannot tell", "todo"])
def test_cannot_say_is_no_class_and_removes_no_label(word):
    graph = GRAPH.with_labels({})
    graph.reading = {"unknown": ["TODO"]}
    Path("a.csv").write_text(f"id,answer\n7,{word}\na,{word}\n", encoding="utf-8")
    graph, _ = answered("a.csv", graph)
    assert graph.answers == {"7": (None, None)}
    assert graph.labels.tolist() == GRAPH.labels.tolist()


def test_an_earlier_answer_holds_until_the_node_table_says_something_new():
    start = GRAPH.with_labels({"7": "01", "3-4": "01", "a": "01", "b": None, "Zoë": "01"})
    now = bp.Graph([[0, 1]], ids=IDS[:5] + IDS[6:], labels={"a": "Café", "b": "01", "7": "Café"})
    graph, typed = answered(None, now, start)
    assert labels_of(graph) == {"3-4": "01", "a": "01", "b": None}
    assert "overrules 1 answer: '7'" in graph.account
    # The node that has gone keeps its row, which counts again when it returns.
    nodes = pd.DataFrame({"id": now.ids, "label": "01", "confidence": 0.5})
    write_questions(nodes[:0], nodes, typed, Path("a.csv"))
    assert "Zoë" not in answered("a.csv", now)[0].answers
    assert labels_of(answered("a.csv")[0])["Zoë"] == "01"


def test_answers_for_another_column_are_not_carried_over():
    start, now = GRAPH.with_labels({"7": "01"}), GRAPH.with_labels({})
    start.roles, now.roles = {"label": "shop"}, {"label": "fraud"}
    with pytest.raises(ValueError, match="answers for the column 'shop'"):
        answered(None, now, start)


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


def type_in(path, row=0, **cells):
    sheet = pd.read_csv(path, dtype=str)
    sheet.loc[row, list(cells)] = list(cells.values())
    sheet.to_csv(path, index=False)
    return sheet["id"][row]


def test_nothing_typed_is_lost_and_nothing_excluded_returns(capsys):
    nodes = read("nodes", ".").assign(illness=["migraine", "gout"] * 8 + ["gout"])
    nodes.replace({"topic": {"": "todo"}}).to_csv("nodes.csv", index=False)
    quick = "fit edges.csv --nodes nodes.csv --folds 0 --experts propagation --suggest 4"
    first = f"{quick} --label topic --ignore illness --unknown todo --out out"
    assert main(first.split()) == 0
    sure = type_in("out/label_next.csv", answer="$a_b$", why="by phone", illness="migraine")
    unsure = type_in("out/label_next.csv", 1, answer="?")
    noted = type_in("out/label_next.csv", 2, why="ask Jo")
    type_in("out/label_next.csv", 3, id="n2", answer="$a_b$")
    assert main(f"{first} --overwrite".split()) == 1
    assert "would lose" in capsys.readouterr().err

    assert main(f"{quick} --start out --out two --rank $a_b$".split()) == 0
    ranked = read("ranking", "two").reset_index().query("id not in (@unsure, @noted)")
    top = type_in("two/ranking.csv", ranked["index"].iloc[0], answer="$a_b$", seen="Monday")
    flags = "--start two --out two --overwrite --answers two/ranking.csv"
    assert main(f"{quick} {flags}".split()) == 0
    sheet = read("label_next", "two").set_index("id")
    assert sheet.index.is_unique
    assert sheet.loc[[sure, noted, top], ["why", "seen"]].sum(axis=1).tolist() == [
        "by phone",
        "ask Jo",
        "Monday",
    ]

    shutil.copy("two/fit.bgat", "alone.bgat")
    assert main(f"{quick} --start alone.bgat --out three --suggest 99".split()) == 0
    fit, sheet = bp.load("three/fit.bgat"), read("label_next", "three")
    assert labels_of(fit.graph) == dict.fromkeys([sure, "n2", top], "$a_b$") | {unsure: None}
    assert set(fit.asked) == {sure, unsure, top}
    assert sheet.loc[sheet["id"] == unsure, "answer"].tolist() == ["?"]
    assert (fit.graph.num_classes, fit.graph.num_features) == (2, 1)

    predict = "predict three edges.csv --nodes nodes.csv --rank $a_b$ --out"
    assert main(f"{predict} three --overwrite".split()) == 1
    assert "another command's results" in capsys.readouterr().err
    assert main(f"{predict} next".split()) == 0
    assert read("predictions", "next").set_index("id")["given_label"]["n2"] == "$a_b$"
    ranking, expected = read("ranking", "next"), fit.ranking("$a_b$")
    assert set(expected["id"]) <= set(ranking["id"]) <= {*expected["id"], unsure}
    assert ranking["probability"].is_monotonic_decreasing
    assert ranking["expected_precision"].iloc[-1] == pytest.approx(ranking["probability"].mean())
    later = [path for place in ("two", "three", "next") for path in Path(place).iterdir()]
    assert not [path for path in later if b"migraine" in path.read_bytes()]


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
