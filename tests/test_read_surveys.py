"""Networks as social scientists save them."""

import io
from itertools import product

import networkx as nx
import pandas as pd
import pytest
from reading import labels, reader, types

CLUB = nx.Graph(nx.karate_club_graph().edges)
ORDER = sorted(CLUB)


@pytest.fixture
def read(tmp_path):
    return reader(tmp_path)


def layouts(name):
    """Return the club's edges in each layout, with `name` spelling each node."""
    later = {name(u): [name(v) for v in CLUB[u] if v > u] for u in ORDER}
    ends = [(name(u), name(v)) for u, v in CLUB.edges]
    survey = pd.DataFrame([dict(enumerate(row)) for row in later.values()], [*later]).add_prefix(
        "Friend "
    )
    survey = survey.rename_axis("respondent")
    dyads = [(name(u), name(v), int(CLUB.has_edge(u, v))) for u, v in product(ORDER, ORDER)]
    dyads = pd.DataFrame(dyads, columns=["i", "j", "talks"])
    matrix = nx.to_pandas_adjacency(nx.relabel_nodes(CLUB, name), dtype=int)
    return {
        "survey": survey.to_csv(),
        "survey with 999": survey.to_csv(na_rep="999"),
        "survey with attributes": survey.assign(sex=["f", "m"] * 17, q1=2, q2=[1, 2] * 17).to_csv(),
        "survey of one cell": "who,friends\n"
        + "\n".join(f"{u},{';'.join(later[u])}" for u in later),
        "survey of spaced names": "who,friends\n"
        + "\n".join(f"{u},{' '.join(later[u])}" for u in later),
        "adjacency list": "\n".join(" ".join([u, *later[u]]) for u in later),
        "Gephi's list": "\n".join(";".join([u, *later[u]]) for u in later),
        "padded list": survey.to_csv(header=False),
        "pairs": dyads.to_csv(index=False),
        "pairs in words": dyads.assign(
            talks=dyads["talks"].map(["no", "yes"].__getitem__)
        ).to_csv(),
        "melted matrix": dyads.set_axis(["source", "target", "value"], axis=1).to_csv(index=False),
        "matrix": matrix.to_csv(),
        "log": "when,who,whom\n" + "\n".join(f"2024-03-01 09:00,{u},{v}" for u, v in ends),
        "log of numbers": "time,a,b\n" + "\n".join(f"{t},{u},{v}" for t, (u, v) in enumerate(ends)),
        "spells first": "start,end,a,b\n" + "\n".join(f"3,9,{u},{v}" for u, v in ends),
        "spells": "who,whom,start,end\n" + "\n".join(f"{u},{v},3,9" for u, v in ends),
    }


@pytest.mark.parametrize("layout", layouts(str))
@pytest.mark.parametrize("name", [lambda k: str(k + 1), "id{}".format], ids=["numbers", "names"])
def test_each_layout_gives_the_same_graph(read, layout, name):
    text = layouts(name)[layout]
    sources = [text] if "list" in layout else [text, pd.read_csv(io.StringIO(text))]
    for source in sources:
        network = nx.relabel_nodes(read(source).to_networkx(), str)
        assert nx.utils.graphs_equal(network, nx.relabel_nodes(CLUB, name))


def test_each_question_of_a_survey_is_a_type(read):
    graph = read("id,friend1,friend2,advice1,advice2\na,b,c,d,\nb,,,c,\nc,,,,\nd,,,,")
    assert types(graph) == {"ab": "friend", "ac": "friend", "ad": "advice", "bc": "advice"}


def test_a_list_of_pairs_may_hold_ticks_counts_and_an_odd_cell(read):
    text = "u,v,met,gap\na,b,{},0\na,c,{},0\na,d,{},5\nb,c,{},2\nb,d,{},1\nc,d,{},3"
    for cells in (["x", "", "", "x", "", "x"], [1, 0, "refused", 1, 0, 1]):
        assert read(text.format(*cells)).edges.tolist() == [[0, 1], [1, 2], [2, 3]]
    assert read(text.format(4, 0, 0, 2, 0, 1), ignore="gap").weights.tolist() == [4, 2, 1]


@pytest.mark.parametrize("title", ["sep=,\n", "Details,\n", "Spring survey\n\n"])
@pytest.mark.parametrize("layout", ["survey", "log"])
def test_a_title_does_not_make_a_table_an_adjacency_list(read, title, layout):
    graph = read(title + layouts(str)[layout])
    assert (graph.num_nodes, graph.num_edges) == (34, 78)


def test_lists_of_edges_are_not_taken_for_other_layouts(read):
    ends = list(CLUB.edges)
    keyed = "id,person1,person2\n" + "\n".join(f"{k},{u},{v}" for k, (u, v) in enumerate(ends))
    flagged = "from,to,family\n" + "\n".join(f"{u},{v},{u % 2}" for u, v in ends)
    assert read(keyed).num_edges == read(flagged).num_edges == 78
    complete = nx.to_pandas_edgelist(nx.complete_graph(5))
    assert read(complete.to_csv()).num_edges == 10


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("20 1 2\n20 3 4\n40 1 2\n60 2 3\n80 1 4", "--source and --target"),
        ("1,2,3\n2,3,4\n3,4,5\n4,5,1\n5,1,2", "two neighbours in each row, or one edge"),
        ("u,v,likes,helps\n1,2,0,1\n2,1,0,0\n1,3,1,0\n3,2,1,1", "'likes', 'helps'.*--weight"),
        ("1500000009 1 2\n1500000001 2 3\n1500000005 3 1", "--source and --target"),
        ("from,to\na,b\nb,a;c", "'a;c' names several nodes"),
        ("DL, N=2, FORMAT = edgelist1\nDATA:\n1 2 1", "UCINET"),
        (":START_ID(A),:END_ID(B)\n1,1\n1,2", "two-mode Neo4j"),
    ],
)
def test_what_is_ambiguous_is_refused(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_pajeks_two_modes_relations_and_attributes(read):
    nodes = (
        '# note\n*Vertices 4 2\n1 "a" 0 0 ellipse club red\n2 b 0 0 ellipse club blue\n3 c\n4 d\n'
    )
    graph = read(nodes + "*Matrix\n1 0\n1 1", label="club", file="g.net")
    assert (graph.edges.tolist(), graph.directed) == ([[0, 2], [1, 2], [1, 3]], False)
    assert labels(graph) == {"a": "red", "b": "blue"}
    rest = "*Edges\n1: 1 3\n1: 1 3\n2: 2 4\n*Partition camp.clu\n*Vertices 4\n1\n1\n2\n2"
    graph = read(nodes + rest, label="camp", file="g.paj")
    assert (types(graph), graph.weights) == ({"ac": "1", "bd": "2"}, None)
    assert graph.labels.tolist() == [0, 0, 1, 1]
