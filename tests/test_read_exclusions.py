"""What is ignored, hidden or made from the label is not used, now or in a later round."""

import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import pytest

from bgat_pyro import read_graph
from bgat_pyro.readers.records import graph_from_record, graph_record

ROWS = np.arange(60)
TOPIC = np.array(["red", "blue", "green"], object)[ROWS % 3]
KNOWN = ROWS < 30
EDGES = pd.DataFrame({"source": ROWS[:-1], "target": ROWS[1:]})
NODES = pd.DataFrame({"id": ROWS, "topic": np.where(KNOWN, TOPIC, None), "size": ROWS % 7})
PRIVATE = NODES.assign(illness=["gout", "flu"] * 30)


def used(graph):
    return [transform.column for transform in graph.transforms]


def test_an_ignored_column_is_ignored_wherever_it_is_held(tmp_path):
    network = nx.path_graph(60)
    nx.set_node_attributes(network, dict(enumerate(PRIVATE["illness"])), "Illness")
    nx.set_edge_attributes(network, {(k, k + 1): f"t{k % 2}" for k in range(59)}, "type")
    nx.write_graphml(network, path := tmp_path / "g.graphml")
    graph = read_graph(path, PRIVATE, "topic", ignore=["illness", "type"])
    assert (used(graph), list(graph.cells), graph.edge_types) == (["size"], ["size"], None)
    with pytest.raises(ValueError, match="no column 'ilness' for --ignore"):
        read_graph(path, PRIVATE, "topic", ignore="ilness")


def test_ignored_names_do_not_become_ids(tmp_path):
    nx.write_gml(nx.path_graph(["Ann", "Bo"]), path := tmp_path / "g.gml")
    graph = read_graph(path, ignore="label")
    assert (graph.ids.tolist(), graph.names, graph.num_classes) == (["0", "1"], None, 0)


@pytest.mark.parametrize("dropped", [[], ["reading"]], ids=["format 3", "format 2"])
def test_later_rounds_remember_what_was_ignored_and_unknown(dropped):
    nodes = PRIVATE.fillna({"topic": "todo"})
    record = graph_record(read_graph(EDGES, nodes, "topic", ignore=4, unknown="todo"))
    first = graph_from_record({key: record[key] for key in record if key not in dropped})
    without = read_graph(EDGES, nodes[["id", "size"]], like=first)
    assert without.num_classes == 0
    again = read_graph(EDGES, nodes[nodes.columns[::-1]], "topic", like=without)
    assert (used(again), again.num_classes) == (["size"], 3)
    assert used(read_graph(EDGES, nodes, like=first, keep="illness")) == ["size", "illness"]


def test_a_later_round_may_ignore_a_column_that_had_a_role():
    nodes = NODES.assign(name=[f"Person {row}" for row in ROWS])
    first = read_graph(EDGES, nodes, "topic")
    assert first.names[0] == "Person 0"
    assert read_graph(EDGES, nodes, like=first, ignore="name").names is None


def test_a_hidden_column_is_read_only_if_it_is_named(tmp_path):
    PRIVATE.assign(more=ROWS % 5).to_excel(path := tmp_path / "nodes.xlsx", index=False)
    book = openpyxl.load_workbook(path)
    book.active.column_dimensions.group("D", "E", hidden=True)
    book.active.column_dimensions["A"].hidden = True
    book.save(path)
    graph = read_graph(EDGES, path, "topic", ignore="more")
    assert (used(graph), graph.num_nodes) == (["size"], 60)
    assert "gout" not in repr(graph_record(graph))
    assert used(read_graph(EDGES, path, "topic", keep="illness")) == ["size", "illness"]


LEAKS = {
    "code": np.where(KNOWN, ROWS % 3, np.nan),
    "status": np.where(KNOWN, [f"T{row % 3}" for row in ROWS], "pending"),
    "flag": (KNOWN & (TOPIC == "red")) * 1,
    "closed": np.where(KNOWN & (TOPIC == "red"), [f"2024-01-{1 + r % 28:02}" for r in ROWS], None),
    "score": np.where(KNOWN, ROWS % 3 + ROWS / 100, np.nan),
    "topic_code": ROWS % 3,
    "note": [f"is a {topic} one, no. {row}" for row, topic in enumerate(TOPIC)],
}


@pytest.mark.parametrize("name", LEAKS)
def test_a_column_that_gives_the_label_away_is_used_only_if_it_is_named(name):
    nodes = NODES.assign(**{name: LEAKS[name]})
    graph = read_graph(EDGES, nodes, "topic")
    assert used(graph) == ["size"]
    assert f"{name}: ignored: it gives the label away" in graph.account
    assert used(read_graph(EDGES, nodes, "topic", keep=name)) == ["size", name]


def test_honest_strong_columns_are_used():
    nodes = NODES.assign(floor=ROWS % 3, last_topic=np.where(ROWS % 10, TOPIC, "red"))
    assert used(read_graph(EDGES, nodes, "topic")) == ["size", "floor", "last_topic"]
