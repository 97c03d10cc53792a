"""Reports are read from a long table or from several files, and a bad row is named."""

import pytest

from bgat_pyro.cli.reports import holds_reports, read_reports


def write(folder, **files):
    for name, text in files.items():
        (folder / f"{name}.csv").write_text(text.replace(" ", "\n") + "\n")
    return [folder / f"{name}.csv" for name in files]


def counts(graph, *pairs):
    rows = [graph.ids.get_indexer(ends) for ends in zip(*pairs, strict=True)]
    return list(zip(*graph.reports.count(*rows), strict=True))


def test_a_long_table_keeps_its_noes_and_joins_the_nodes(tmp_path):
    long, nodes = write(
        tmp_path,
        long="wave,ego,alter,said,Weight 1,a,b,Yes,3 1,b,a,no, 2,a,b,1,1 2,a,c,0, 2,c,d,,",
        nodes="id,team d,red c,red b,blue a,",
    )
    graph = read_reports([long], nodes, "team", layer="wave", reporter="ego", reported="said")
    assert graph.num_edges == 1 and graph.num_classes == 2 and graph.roles["layer"] == "wave"
    assert counts(graph, "ab", "ac", "cd") == [(2, 3), (0, 1), (0, 0)]
    assert graph.reports.strength[graph.reports.reported].tolist() == [3, 1]
    assert "2 reports in 2 layers" in graph.account and "Merged" not in graph.account
    again = read_reports([long], nodes, like=graph)
    assert again.roles == graph.roles and counts(again, "ab", "ac") == [(2, 3), (0, 1)]
    print(graph.account)


def test_a_header_shows_reports_unless_it_is_ignored(tmp_path):
    [path] = write(tmp_path, long="source,target,Reporter,note 1,2,1,x 02,1,2,y")
    assert holds_reports(path) and not holds_reports(path, ignore=["reporter"])
    assert counts(read_reports([path], ignore=["note"]), "12") == [(2, 2)]


@pytest.mark.parametrize("text", ["id,team 1,1 2,2", "pupil,team 1,red 2,blue"])
def test_a_table_of_nodes_is_no_layer(tmp_path, text):
    with pytest.raises(ValueError, match="--nodes"):
        read_reports(write(tmp_path, edges="source,target 1,2", nodes=text))


def test_files_are_layers(tmp_path):
    paths = write(tmp_path, monday="source,target 1,2 2,3", tuesday="from,to 2,1 3,4")
    graph = read_reports(paths)
    assert graph.reports.layers == ["monday", "tuesday"]
    assert counts(graph, "12", "34", "14") == [(2, 2), (1, 2), (0, 2)]
    with pytest.raises(ValueError, match="given twice"):
        read_reports(paths * 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("source,target,reported a,b,1 b,c,1 a,b,0", "row 4 of long.csv contradicts"),
        (
            "source,target,reporter a,b,a b,c,b c,a,zed",
            "row 4 of long.csv has the unknown reporter",
        ),
        ("source,target,reported a,b,1 b,c,maybe", "row 3 of long.csv has 'maybe' for reported"),
    ],
)
def test_a_bad_row_is_named(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        read_reports(write(tmp_path, long=text))
