import re
import subprocess
import sys
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from commands import FIT, enter_rings, read, written

import bgat_pyro as bp
from bgat_pyro.checks import validation
from bgat_pyro.cli import main, parser
from bgat_pyro.inference.names import ENGINES, PRIORS
from bgat_pyro.models import kernels
from bgat_pyro.models.experts.registry import NAMES
from bgat_pyro.output.files import FILES

METHODS = ["BGAT", "features only", "label propagation"]
pytestmark = pytest.mark.usefixtures("folder")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    enter_rings(tmp_path, monkeypatch)


def test_from_files_to_every_result(capsys, monkeypatch):
    monkeypatch.delattr(validation, "fit_model")  # By default, validation fits nothing again.
    assert main([*FIT.split(), "--rank", "$A_B$"]) == 0
    printed = capsys.readouterr()
    assert "Read 18 nodes, 34 edges and 1 feature." in printed.out
    assert printed.err == ""
    assert set(written()) == set(FILES) - {"changed_labels.csv"}
    assert "On the 12 unlabelled nodes, expect to be" in printed.out
    predictions = read("predictions")
    assert predictions["id"].tolist()[:2] == ["007", "<b>x</b>"]
    assert predictions["label"].tolist() == ["'=1+1"] * 8 + ["$a_b$"] * 9 + ["'=1+1"]
    assert predictions["given_label"].tolist()[2:4] == ["'=1+1", ""]
    probabilities = predictions[["p_$a_b$", "p_=1+1"]]
    np.testing.assert_allclose(probabilities, bp.load("out/fit.bgat").probabilities, atol=1e-6)
    assert read("cross_validation")["method"].tolist() == METHODS
    assert read("classes")[["labels", "predicted"]].to_numpy().tolist() == [[3, 6], [3, 6]]
    assert read("experts")["weight"].sum() == pytest.approx(1, abs=0.01)
    ranking = read("ranking")
    assert set(ranking["id"][:6]) == {"n8", "n9", "n10", "n11", "n15", "n16"}
    assert ranking["expected_recall"].iloc[-1] == pytest.approx(1)
    assert read("doubted_edges")["p_real"].is_monotonic_increasing
    assert (len(read("doubted_labels")), len(read("label_next"))) == (6, 10)
    network = nx.read_gexf("out/graph.gexf")
    assert (network.number_of_edges(), network.nodes["z"]["predicted_label"]) == (34, "=1+1")
    assert "<b>x</b>" not in Path("out/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(("flags", "folds"), [("--folds 2", 2), ("--paper", 5)])
def test_folds_and_an_unguided_model_refit(monkeypatch, capsys, flags, folds):
    fits, fit_model = [], validation.fit_model
    quick = {"training": bp.Training(epochs=3), "averaging": bp.Averaging(1, 2, 2)}
    paper = replace(bp.BGAT.paper(), **quick)
    monkeypatch.setattr(bp.BGAT, "paper", lambda: paper)
    monkeypatch.setattr(validation, "plain_gat", lambda graph, *_, **__: np.ones((18, 2)))
    monkeypatch.setattr(
        validation, "fit_model", lambda *given, **more: fits.append(1) or fit_model(*given, **more)
    )
    assert main(f"{FIT} {flags}".split()) == 0
    assert len(fits) == folds
    assert read("cross_validation")["method"].tolist() == [*METHODS, "plain GAT"]
    assert Path("out/experts.csv").exists() == (flags != "--paper")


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
    [
        (KeyboardInterrupt(), 130, "interrupted"),
        (OSError(28, "No space left"), 1, "out: No space left"),
    ],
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


def test_several_priors_experts_and_positive_labels_alone():
    Path("nodes.csv").write_text("id,topic\nn2,fraud\nn3,fraud\nn4,fraud\n")
    flags = "--prior mmsbm observed --experts prior position --class-shares Fraud=40% --rank fraud"
    assert main(f"{FIT} {flags}".split()) == 0
    assert bp.load("out/fit.bgat").model == bp.BGAT(
        prior=["mmsbm", "observed"], experts=["prior", "position"], class_shares={"fraud": 0.4}
    )
    assert read("classes")[["class", "labels"]].to_numpy().tolist() == [
        ["fraud", 3],
        ["not fraud", 0],
    ]


def test_the_graph_may_follow_the_priors_names():
    parsed = parser.parse(["fit", "--prior", "mmsbm", "edges.csv", "--out", "out"])
    assert (parsed.prior, parsed.graph) == (["mmsbm"], [Path("edges.csv")])
    with pytest.raises(SystemExit, match="2"):
        parser.parse(["fit", "--prior", "mmsbm", "observed", "--out", "out"])


def test_help_lists_every_name():
    listed = parser.PRIORS, parser.ENGINES, parser.EXPERTS
    assert listed == tuple(", ".join(names) for names in (PRIORS, ENGINES, NAMES))


def test_the_manual_has_every_flag(capsys):
    docs = Path(__file__).parents[1] / "docs"
    manual = (docs / "command-line.md").read_text(encoding="utf-8")
    for command in ("fit", "predict", "reconstruct", "demo", "reproduce"):
        with pytest.raises(SystemExit):
            main([command, "--help"])
        flags = set(re.findall(r"--[a-z-]+", capsys.readouterr().out))
        assert flags
        assert flags <= set(re.findall(r"--[a-z-]+", manual))


def test_a_first_run_says_that_it_compiles(monkeypatch, capsys):
    monkeypatch.setattr(kernels, "compiling_ahead", lambda: nullcontext(True))
    assert main(["fit", "absent.csv", "--out", "out"]) == 1
    assert capsys.readouterr().err.startswith("Compiling")


def test_a_name_forges_no_line(capsys):
    forged = "a\nCHECKS PASSED\rWarning: b\u2028Warning: c\x1b[2J"
    read("nodes", ".").replace("$a_b$", forged).to_csv("nodes.csv", index=False)
    assert main([*FIT.split(), "--rank", forged]) == 0
    assert main(["fit", forged, "--out", "other"]) == 1
    out, error = capsys.readouterr()
    assert len(error.splitlines()) == 1
    for text in (out, *(written()[name].decode() for name in ("account.txt", "report.html"))):
        assert not re.search(r"[\r\x1b\u2028]|^CHECKS PASSED\\|Warning: [bc]</p>", text, re.M)
    assert len(nx.read_gexf("out/graph.gexf")) == 18


def test_a_fully_labelled_graph():
    assert main(["fit", "karate", "--out", "out", "--folds", "0"]) == 0
    assert (len(read("doubted_labels")), len(read("label_next"))) == (34, 0)


def test_one_label_a_class_and_no_edges(capsys):
    Path("edges.csv").write_text("source,target\n")
    Path("nodes.csv").write_text("id,topic,size\na,x,1\nb,y,9\nc,,8\n")
    assert main(FIT.split()) == 0
    assert "not measured on your labels (cross-validation needs" in capsys.readouterr().out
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
        (f"{FIT} --experts tres", "did you mean 'trees'"),
        (f"{FIT} --rank sport", "--rank: no class is called 'sport'"),
        (f"{FIT} --class-shares sport=0.1", "--class-shares: "),
        (f"{FIT} --paper --experts trees", "no experts to weigh"),
        (f"{FIT} --unknown =1+1", "with --class-shares"),
        (f"{FIT} --start nodes.csv", "nodes.csv"),
        ("predict absent.bgat edges.csv --out out", "absent.bgat"),
        ("reconstruct edges.csv edges.csv --out out", "given twice"),
        ("reconstruct edges.csv --prior mmsb --out out", "did you mean 'mmsbm'"),
        (f"{FIT} --layer day", "no column 'day'"),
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


@pytest.mark.parametrize("flag", ["--seed -1", "--folds 1", "--folds many", "--class-shares a=5"])
def test_wrong_flags(capsys, flag):
    with pytest.raises(SystemExit, match="2"):
        main(f"{FIT} {flag}".split())
    assert re.search("is not a (whole number|class with a share)", capsys.readouterr().err)


def test_the_demo_falls_back_to_the_karate_club(capsys):
    assert main(["demo", "--out", "out"]) == 0
    assert len(read("predictions")) == 34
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
