import csv
import errno
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pandas as pd
import pytest

from bgat_pyro import Graph, plots
from bgat_pyro.output import files, gexf
from bgat_pyro.output.drawing import colours, layout
from bgat_pyro.output.gexf import write_gexf
from bgat_pyro.output.tables import write_csv
from bgat_pyro.storage.atomic import claimed, staged_files

NAMES = ("a", "b", "c")


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


@pytest.fixture
def earlier(tmp_path):
    for name in ("a", "c", "mine"):
        (tmp_path / name).write_text("old")
    return tmp_path


def write_new(folder, overwrite=True, failure=None):
    with claimed(folder, NAMES, overwrite), staged_files(folder, NAMES) as staging:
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


def test_a_killed_runs_folder_is_cleared_and_a_live_runs_is_not(tmp_path):
    script = f"""
from pathlib import Path
from bgat_pyro.storage.atomic import staged_files
with staged_files(Path({str(tmp_path)!r}), ["a"]) as staging:
    (staging / "a").write_text("half")
    print(flush=True)
    input()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as other:
        other.stdout.readline()
        write_new(tmp_path, overwrite=False)
        assert [path.read_text() for path in tmp_path.glob(".bgat-partial-*/new/a")] == ["half"]
        other.kill()
    write_new(tmp_path)
    assert contents(tmp_path) == {"a": "new", "b": "new"}


def test_a_run_killed_among_its_renames_is_finished(tmp_path):
    for place, text in {"old/a": "old", "old/b": "old", "new/b": "new", "../a": "new"}.items():
        (path := tmp_path / ".bgat-partial-x" / place).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    with claimed(tmp_path, NAMES, overwrite=True):
        pass
    assert contents(tmp_path) == {"a": "new", "b": "new"}


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_folder_serves_one_run_at_a_time(tmp_path, overwrite):
    with claimed(folder := tmp_path / "out", NAMES, overwrite):
        for _ in range(2):
            with pytest.raises(FileExistsError, match="another run"):
                write_new(folder, overwrite)
    write_new(folder, overwrite)
    assert contents(folder) == {"a": "new", "b": "new"}


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such permissions")
def test_a_replaced_file_keeps_its_permissions_and_a_new_one_is_as_private(earlier):
    (earlier / "a").chmod(0o664)
    (earlier / "c").chmod(0o600)
    write_new(earlier)
    assert [(earlier / name).stat().st_mode & 0o777 for name in "ab"] == [0o664, 0o600]


def test_an_edited_table_is_kept_beside_the_new_one(tmp_path):
    def write(taken=None):
        tables = {"ranking": pd.DataFrame({"id": [1]}), "predictions": pd.DataFrame({"id": [2]})}
        with files.writing(tmp_path, files.PREDICTION_FILES, tables, "Read.", taken):
            pass

    for note in ("first", "second", "taken"):
        write()
        (tmp_path / "ranking.csv").write_text(note)
    write(files.checksum(tmp_path / "ranking.csv"))
    kept = {name: text for name, text in contents(tmp_path).items() if "edited" in name}
    assert kept == {"ranking.edited-1.csv": "first", "ranking.edited-2.csv": "second"}


def test_a_write_error_names_the_users_path(tmp_path):
    with (
        pytest.raises(OSError, match="No space") as caught,
        staged_files(tmp_path, NAMES) as outer,
        staged_files(outer, ["b"]),
    ):
        raise OSError(errno.ENOSPC, "No space left")
    assert caught.value.filename == str(tmp_path / "b")
    with pytest.raises(FileNotFoundError) as caught, staged_files(tmp_path / "absent", NAMES):
        pass
    assert caught.value.filename == str(tmp_path / "absent")


def test_formulas_stay_text_and_negative_numbers_stay_numbers(tmp_path):
    text = ["=1+1", "+a", "-2+3", "@x", " =1", "-5", "007", "a\rb", 'a,"b"']
    write_csv(pd.DataFrame({"=id": text, "x": -0.5}), path := tmp_path / "t.csv")
    with path.open(newline="") as file:
        ids, numbers = zip(*csv.reader(file), strict=True)
    assert ids == ("'=id", "'=1+1", "'+a", "'-2+3", "'@x", "' =1", "-5", *text[6:])
    assert set(numbers[1:]) == {"-0.5"}


def test_a_table_reads_back_whole(tmp_path):
    frame = pd.DataFrame({"a": ["x", None] * 4, "b": [np.nan, *np.geomspace(1e-9, 1, 7)], "c": 3})
    write_csv(frame, path := tmp_path / "t.csv")
    found = pd.read_csv(path)
    assert (found["a"].fillna("").tolist(), found["c"].tolist()) == (["x", ""] * 4, [3] * 8)
    np.testing.assert_allclose(found["b"], frame["b"], rtol=1e-6)


def test_gephi_gets_text_names_weights_and_types(tmp_path, monkeypatch):
    monkeypatch.setattr(gexf, "_CHUNK", 1)
    graph = Graph(
        [[0, 1], [2, 1]],
        ids=["<b>x</b>", "b\x07", "c"],
        names=['Zoë "Z"\n&', "Bo", "Cy"],
        directed=True,
        weights=[2.5, 123456789],
        edge_types=["pays", "a<b"],
        node_types=["person", "firm", "person"],
    )
    nodes = pd.DataFrame({"id": graph.ids, "label": ["=1+1", None, "y"], "name": graph.names})
    nodes = nodes.assign(given_label=["=1+1", None, None], confidence=[0.75, np.nan, 1])
    write_gexf(graph, nodes, pd.DataFrame({"p_real": [0.25, 1]}), path := tmp_path / "g.gexf")
    network = nx.read_gexf(path)
    assert network.is_directed()
    assert list(network.edges.data()) == [
        ("<b>x</b>", "b\\x07", {"id": "0", "p_real": 0.25, "weight": 2.5, "edge_type": "pays"}),
        ("c", "b\\x07", {"id": "1", "p_real": 1, "weight": 123456789, "edge_type": "a<b"}),
    ]
    assert network.nodes["b\\x07"] == {"label": "Bo", "node_type": "firm"}
    assert network.nodes["<b>x</b>"] == {
        "label": 'Zoë "Z"\n&',
        "predicted_label": "=1+1",
        "given_label": "=1+1",
        "confidence": 0.75,
        "node_type": "person",
    }


def test_the_layout_puts_linked_nodes_together():
    graph = Graph(nx.connected_caveman_graph(6, 8))
    points = layout(graph)
    linked = np.linalg.norm(np.subtract(*points[graph.edges.T]), axis=1).mean()
    assert linked < np.linalg.norm(points[:, None] - points, axis=2).mean() / 3
    assert layout(Graph([], ids=["alone"])).tolist() == [[0.5, 0.5]]
    assert len(set(colours(500))) == 500


def test_names_stand_beside_their_ids(tmp_path):
    edges = pd.DataFrame(columns=["source", "target", "p_real", "source_name", "target_name"])
    write_csv(edges, path := tmp_path / "t.csv")
    assert path.read_text().strip() == "source,source_name,target,target_name,p_real"


def test_a_control_character_breaks_no_picture(tmp_path):
    names = ["a\x1b[31m\0", "b\nc\ufffe"]
    with plt.rc_context({"svg.fonttype": "none"}):
        figure = plots.graph(Graph([[0, 1]], labels=names, names=names)).figure
        figure.savefig(path := tmp_path / "picture.svg")
    plt.close(figure)
    assert {"a\\x1b[31m\\x00", "b c\\ufffe"} <= set(ElementTree.parse(path).getroot().itertext())
