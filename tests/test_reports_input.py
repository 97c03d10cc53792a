"""`Reports` keeps who was asked what, and names the row that it refuses."""

import itertools

import numpy as np
import pandas as pd
import pytest

import bgat_pyro as bp

IDS = list("abcd")


def table(text, columns="source target layer reporter"):
    frame = pd.DataFrame([row.split() for row in text.split(",")], columns=columns.split())
    return frame.astype({"reported": int}) if "reported" in frame else frame


def counts(graph, *pairs):
    rows = np.array([graph.ids.get_indexer(list(pair)) for pair in pairs])
    return list(zip(*graph.reports.count(*rows.T), strict=True))


def test_layers_ask_everyone_and_mirrored_rows_are_one_report():
    graph = bp.Graph(bp.Reports(table("a b x, b a x, b a y, c d y", "source target layer")))
    assert graph.ids.tolist() == IDS and graph.edges.tolist() == [[0, 1], [2, 3]]
    assert counts(graph, "ab", "dc", "ac") == [(2, 2), (1, 2), (0, 2)]


def test_not_asked_differs_from_not_reported():
    rows = table("a b q a, b a q b, a c q a")
    graph = bp.Graph(bp.Reports(rows, asked=["a", "b"]), ids=IDS)
    assert counts(graph, "ab", "ac", "bd", "cd") == [(2, 2), (1, 1), (0, 1), (0, 0)]
    screens = table("a b x, a b y", "source target layer")
    asked = {"x": ["a", "b", "c"], "y": [("b", "a"), ("c", "d")]}
    graph = bp.Graph(bp.Reports(screens, asked), ids=IDS)
    assert counts(graph, "ab", "ac", "cd", "ad") == [(2, 2), (0, 1), (0, 1), (0, 0)]


def test_a_survey_cut_to_its_respondents_says_nothing_of_outsiders():
    rows = pd.DataFrame(itertools.permutations(range(6), 2), columns=["source", "target"])
    graph = bp.Graph(bp.Reports(rows.assign(reporter=rows.source), range(6)), ids=range(12))
    assert counts(graph, (0, 1), (0, 9)) == [(2, 2), (0, 0)]


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("who", ["source", "target", "either", "observers", "nobody"])
def test_listing_every_no_changes_nothing(who, directed):
    pairs = (
        itertools.permutations
        if directed or who in ("source", "target")
        else itertools.combinations
    )
    every = list(pairs(range(7), 2))
    asked = {
        "source": lambda i, j: [i],
        "target": lambda i, j: [j],
        "either": lambda i, j: [i, j],
        "observers": lambda i, j: ["ann", "bo"],
        "nobody": lambda i, j: [None],
    }[who]
    rows = [(i, j, layer, each) for i, j in every for layer in "xy" for each in asked(i, j)]
    rows = pd.DataFrame(rows, columns=["source", "target", "layer", "reporter"])
    rows["reported"] = np.random.default_rng(0).random(len(rows)) < 0.3
    listed, implicit = (
        bp.Graph(bp.Reports(frame, directed=directed), ids=range(7)).reports.count(
            *np.array(every).T
        )
        for frame in (rows, rows[rows.reported].drop(columns="reported"))
    )
    assert np.array_equal(listed, implicit) and listed[1].min() >= 2


def test_a_copy_keeps_the_reports_only_if_it_hides_pairs_or_drops_direction():
    graph = bp.Graph(bp.Reports(table("a b q a, b a q b, a c q a"), directed=True), ids=IDS)
    assert graph.directed and counts(graph, "ab", "ca") == [(1, 1), (0, 1)]
    hiding = graph.with_edges(graph.edges, [[0, 1], [2, 3]])
    assert counts(hiding, "ab", "ba", "cd") == [(0, 0), (1, 1), (0, 0)]
    assert hiding.with_edges(hiding.edges).reports is None
    assert graph.with_edges([[0, 3]]).reports is None
    seen = bp.pyro_model(bp.MMSBM(2, directed=False), graph).graph
    assert counts(seen, "ab", "ca") == [(2, 2), (1, 2)]


def test_ids_come_from_the_labels_too():
    graph = bp.Graph(bp.Reports(table("a b", "source target")), labels={"z": "red", "a": "blue"})
    assert graph.ids.tolist() == ["z", "a", "b"] and graph.labels.tolist() == [1, 0, -1]


@pytest.mark.parametrize(
    ("rows", "asked", "message"),
    [
        (table("a b 1, b c 1, b a 0", "source target reported"), None, "row 2 contradicts"),
        (table("a b 1, b c 2", "source target reported"), None, "row 1 has 2 for reported"),
        (table("a b q a, b c q zed"), None, "row 1 has the unknown reporter 'zed'"),
        (table("a b q a, b c q b"), ["a"], "row 1 has the reporter 'b', who was not asked"),
        (
            table("a b, b c", "source target"),
            ["a", "b"],
            "row 1 reports 'b' and 'c', which was not",
        ),
        (
            table("a b, b c", "source target"),
            [("a", "b")],
            "row 1 reports 'b' and 'c', which was not",
        ),
        (table("a b, b e", "source target"), None, "row 1 has the target 'e', which is no node"),
        (table("a b q a"), {"r": ["a"]}, "asked names the layer 'r'"),
        (table("a b q a"), ["a", "e"], "asked names 'e', which is no node"),
        (table("a b high", "source target weight"), None, "row 0 has the strength 'high'"),
        (table("a b 1, b c 0", "source target value"), None, "call that column reported"),
        (table("a b", "from to"), None, "need the columns source and target"),
    ],
)
def test_bad_reports_are_refused_by_row(rows, asked, message):
    with pytest.raises(ValueError, match=message):
        bp.Graph(bp.Reports(rows, asked), ids=IDS)
