import re
import subprocess
import sys
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import bgat_pyro as bp
from bgat_pyro.cli import main
from bgat_pyro.output.results import FILES

FIT = "fit edges.csv --nodes nodes.csv --label topic --out out"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Two rings of eight with one bridge, a node in no edge, and a node in no table."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BGAT_PYRO_DATA", str(tmp_path))
    ids = ["007", "<b>x</b>", *(f"n{row}" for row in range(2, 17))]
    pairs = [
        (i + side, (i + step) % 8 + side) for side in (0, 8) for i in range(8) for step in (1, 2)
    ]
    edges = [(ids[i], ids[j]) for i, j in [*pairs, (7, 8)]] + [("n2", "z")]
    pd.DataFrame(edges, columns=["source", "target"]).to_csv("edges.csv", index=False)
    nodes = pd.DataFrame({"id": ids, "topic": ["=1+1"] * 3 + [""] * 9 + ["$a_b$"] * 3 + [""] * 2})
    nodes["revenue"] = np.where(np.arange(17) < 8, 2e9, 9e9) + 1e7 * np.arange(17)
    nodes.to_csv("nodes.csv", index=False)


def read(name):
    return pd.read_csv(f"out/{name}.csv", dtype={"id": str}, keep_default_na=False)


def written():
    return {path.name: path.read_bytes() for path in Path("out").iterdir()}


def test_from_files_to_every_result(capsys):
    assert main(f"{FIT} --folds 2".split()) == 0
    printed = capsys.readouterr()
    assert "Read 18 nodes, 34 edges and 1 feature." in printed.out
    assert printed.err == ""
    assert set(written()) == set(FILES)
    predictions = read("predictions")
    assert predictions["id"].tolist()[:2] == ["007", "<b>x</b>"]
    assert predictions["label"].tolist() == ["'=1+1"] * 8 + ["$a_b$"] * 9 + ["'=1+1"]
    assert predictions["given_label"].tolist()[2:4] == ["'=1+1", ""]
    probabilities = predictions[["p_$a_b$", "p_=1+1"]]
    np.testing.assert_allclose(probabilities, bp.load("out/fit.bgat").probabilities, atol=1e-6)
    assert read("cross_validation")["method"].tolist() == ["BGAT", "features only", "plain GAT"]
    assert read("doubted_edges")["p_real"].is_monotonic_increasing
    assert (len(read("doubted_labels")), len(read("label_next"))) == (6, 10)
    network = nx.read_gexf("out/graph.gexf")
    assert (network.number_of_edges(), network.nodes["z"]["predicted_label"]) == (34, "=1+1")
    assert "<b>x</b>" not in Path("out/report.html").read_text(encoding="utf-8")


def test_seeds_and_overwriting(capsys):
    command = f"{FIT} --folds 0 --seed".split()
    assert main([*command, "1"]) == 0
    first = written()
    assert main([*command, "2"]) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert main([*command, "1", "--overwrite"]) == 0
    assert written()["predictions.csv"] == first["predictions.csv"]
    assert main([*command, "2", "--overwrite"]) == 0
    assert written()["predictions.csv"] != first["predictions.csv"]


@pytest.mark.parametrize(
    ("failure", "status", "message"),
    [(KeyboardInterrupt(), 130, "interrupted"), (OSError(28, "No space left"), 1, "No space left")],
)
def test_a_failure_at_the_last_step_leaves_earlier_results(
    monkeypatch, capsys, failure, status, message
):
    def fail(*arguments):
        raise failure

    Path("out").mkdir()
    Path("out/predictions.csv").write_bytes(b"earlier")
    monkeypatch.setattr(bp.Fit, "save", fail)
    assert main(f"{FIT} --folds 0 --overwrite".split()) == status
    assert message in capsys.readouterr().err
    assert written() == {"predictions.csv": b"earlier"}


def test_flags_choose_the_model():
    assert main(f"{FIT} --folds 0 --prior directed --inference map --ignore revenue".split()) == 0
    fit = bp.load("out/fit.bgat")
    assert fit.model == bp.BGAT(prior="directed", inference="map")
    assert (fit.graph.directed, fit.graph.features) == (True, None)


def test_a_fully_labelled_graph():
    assert main(["fit", "karate", "--out", "out", "--folds", "0"]) == 0
    assert (len(read("doubted_labels")), len(read("label_next"))) == (34, 0)


def test_one_label_a_class_and_no_edges(capsys):
    Path("edges.csv").write_text("source,target\n")
    Path("nodes.csv").write_text("id,topic,size\na,x,1\nb,y,9\nc,,8\n")
    assert main(FIT.split()) == 0
    assert "Accuracy was not measured (cross-validation needs" in capsys.readouterr().out
    assert read("predictions")["label"].tolist() == ["x", "y", "y"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit absent.csv --out out", "absent.csv: No such file"),
        ("fit edges.csv --out out", "no node has a label"),
        ("fit . --out out", "Is a directory"),
        (f"{FIT} --label topik", "no column 'topik'"),
        (f"{FIT} --label revenue", "does not hold classes"),
        (f"{FIT} --inference nutz", "did you mean 'nuts'"),
        (f"{FIT} --device nowhere", "device 'nowhere'"),
        (f"{FIT} --encoding klingon", "not a known text encoding"),
        (f"{FIT} --out nodes.csv", "is a file"),
        ("fit graph.gexf --out . --overwrite", "would replace the input"),
        ("demo --dataset dblp", "dblp.npz"),
        ("reproduce --out tables --datasets kora", "kora"),
    ],
)
def test_bad_input_gets_one_message(capsys, command, message):
    assert main(command.split()) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert line.startswith("bgat-pyro: error: ")
    assert message in line
    assert not Path("out").exists()


@pytest.mark.parametrize("flag", ["--seed -1", "--folds 1", "--folds many"])
def test_wrong_flags(capsys, flag):
    with pytest.raises(SystemExit, match="2"):
        main(f"{FIT} {flag}".split())
    assert "is not a whole number" in capsys.readouterr().err


def test_the_demo_falls_back_to_the_karate_club(capsys):
    assert main(["demo"]) == 0
    printed = capsys.readouterr().out
    assert "Cora is not available" in printed
    assert float(re.search(r"BGAT +([\d.]+)%\n +plain GAT +[\d.]+%", printed)[1]) > 80


def test_the_demo_on_cora(data_dir, capsys):
    assert main(["demo", "--data", str(data_dir)]) == 0
    ours, plain = map(float, re.findall(r"([\d.]+)%", capsys.readouterr().out))
    assert ours > plain > 50


def test_help_and_version_import_nothing_heavy():
    for flags in (["--version"], ["fit", "--help"]):
        command = [sys.executable, "-X", "importtime", "-m", "bgat_pyro", *flags]
        run = subprocess.run(command, capture_output=True, text=True, check=True)
        assert "bgat-pyro" in run.stdout
        assert not re.search(r"\b(torch|pandas|numpy)\b", run.stderr)
