import csv
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from bgat_pyro import Graph
from bgat_pyro.inference.atomic import output_folder
from bgat_pyro.output.drawing import colours, layout
from bgat_pyro.output.tables import write_csv, write_gexf

NAMES = ("a", "b", "c")


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


@pytest.fixture
def earlier(tmp_path):
    for name in ("a", "c", "mine"):
        (tmp_path / name).write_text("old")
    return tmp_path


def write_new(folder, overwrite=True, failure=None):
    with output_folder(folder, NAMES, overwrite) as staging:
        for name in "ab":
            (staging / name).write_text("new")
        if failure:
            raise failure


def test_new_and_empty_folders_are_used(tmp_path):
    for folder in (tmp_path, tmp_path / "x" / "y"):
        write_new(folder, overwrite=False)
        assert contents(folder) == {"a": "new", "b": "new"}


def test_overwriting_is_asked_for_and_touches_only_our_files(earlier):
    with pytest.raises(FileExistsError, match="--overwrite"):
        write_new(earlier, overwrite=False)
    write_new(earlier)
    assert contents(earlier) == {"a": "new", "b": "new", "mine": "old"}


@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError])
def test_a_failure_while_writing_changes_nothing(earlier, failure):
    before = contents(earlier)
    for folder in (earlier, earlier / "new"):
        with pytest.raises(failure):
            write_new(folder, failure=failure)
    assert contents(earlier) == before


@pytest.mark.parametrize("step", range(5))
def test_an_interruption_at_any_rename_changes_nothing(earlier, monkeypatch, step):
    before, replace, calls = contents(earlier), Path.replace, iter(range(99))

    def interrupted(path, target):
        if next(calls) == step:
            raise KeyboardInterrupt
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write_new(earlier)
    assert contents(earlier) == before


def test_formulas_stay_text_and_negative_numbers_stay_numbers(tmp_path):
    text = ["=1+1", "+a", "-2+3", "@x", " =1", "-5", "007", "a\rb"]
    write_csv(pd.DataFrame({"=id": text, "x": -0.5}), path := tmp_path / "t.csv")
    with path.open(newline="") as file:
        ids, numbers = zip(*csv.reader(file), strict=True)
    assert ids == ("'=id", "'=1+1", "'+a", "'-2+3", "'@x", "' =1", "-5", "007", "a\rb")
    assert set(numbers[1:]) == {"-0.5"}


def test_gephi_gets_the_text_unchanged(tmp_path):
    nodes = pd.DataFrame(
        {"id": ["<b>x</b>", "b\x07"], "label": ["=1+1", "y"], "given_label": ["=1+1", None]}
    ).assign(confidence=0.75)
    edges = pd.DataFrame({"source": ["<b>x</b>"], "target": ["b\x07"], "p_real": [0.25]})
    write_gexf(nodes, edges, True, path := tmp_path / "g.gexf")
    network = nx.read_gexf(path)
    assert list(network.edges(data="p_real")) == [("<b>x</b>", "b\\x07", 0.25)]
    assert network.nodes["<b>x</b>"] == {
        "label": "<b>x</b>",
        "predicted_label": "=1+1",
        "given_label": "=1+1",
        "confidence": 0.75,
    }


def test_the_layout_puts_linked_nodes_together():
    graph = Graph(nx.connected_caveman_graph(6, 8))
    points = layout(graph)
    linked = np.linalg.norm(np.subtract(*points[graph.edges.T]), axis=1).mean()
    assert linked < np.linalg.norm(points[:, None] - points, axis=2).mean() / 3
    assert layout(Graph([], ids=["alone"])).tolist() == [[0.5, 0.5]]
    assert len(set(colours(500))) == 500
