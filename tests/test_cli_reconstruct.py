"""``bgat-pyro reconstruct``, and several reports on the command line."""

from itertools import combinations
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from commands import enter_rings, read, written

import bgat_pyro as bp
from bgat_pyro.cli import main
from bgat_pyro.cli.choices import chosen_prior
from bgat_pyro.output.files import TIE_FILES

TRUE = [(f"n{8 * c + a}", f"n{8 * c + b}") for c in range(6) for a, b in combinations(range(8), 2)]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    enter_rings(tmp_path, monkeypatch)


def pairs(rows):
    return {frozenset(row) for row in rows}


def listed(name):
    return pairs(read(name)[["source", "target"]].to_numpy())


def test_six_cliques_get_their_ties_back_and_lose_the_false_ones(capsys):
    lost, false = TRUE[::17], [(f"n{row}", f"n{(row + 19) % 48}") for row in range(0, 48, 8)]
    seen = [pair for pair in TRUE if pair not in lost] + false
    pd.DataFrame(seen, columns=["source", "target"]).to_csv("edges.csv", index=False)
    assert (
        main(
            [
                "reconstruct",
                "edges.csv",
                "--missing-rate",
                "6%",
                "--false-rate",
                "0.04",
                "--out",
                "out",
            ]
        )
        == 0
    )
    printed = " ".join(capsys.readouterr().out.split())
    assert "Of 164 edges, expect" in printed
    assert "The missing rate is the one that you gave, 6%." in printed
    assert set(written()) == set(TIE_FILES)
    assert pairs(read("missing_edges")[["source", "target"]].to_numpy()[: len(lost)]) == pairs(lost)
    assert listed("doubted_edges") == pairs(false)
    cleaned = nx.read_gexf("out/cleaned.gexf")
    assert pairs(cleaned.edges) == listed("cleaned_edges") == pairs(TRUE)
    assert pairs(pair for *pair, old in cleaned.edges.data("observed") if not old) == pairs(lost)

    figures, graph = read("statistics").set_index("statistic"), nx.Graph(seen)
    expected = nx.transitivity(graph), nx.density(graph), nx.degree_assortativity_coefficient(graph)
    observed = figures["observed"][["transitivity", "density", "assortativity"]]
    np.testing.assert_allclose(observed, expected, rtol=1e-5)
    assert figures["low"]["ties"] <= len(TRUE) <= figures["high"]["ties"]
    assert figures["mean"]["transitivity"] > figures["observed"]["transitivity"]
    network = bp.load("out/reconstruction.bgat")
    assert (
        network.missing_edges(3)["source"].tolist() == read("missing_edges")["source"][:3].tolist()
    )

    for command, message in [
        ("predict out/reconstruction.bgat edges.csv --out next", "holds no fit of labels"),
        ("fit karate --out out --overwrite", "another command's results"),
    ]:
        assert main(command.split()) == 1
        assert message in capsys.readouterr().err


def test_a_block_model_needs_no_labels_but_every_model_needs_edges(capsys):
    assert chosen_prior("mmsbm") == bp.MMSBM(communities="auto")
    assert chosen_prior("latent-space") == bp.LatentSpace()
    Path("edges.csv").write_text("source,target\n")
    assert main(["reconstruct", "edges.csv", "--nodes=nodes.csv", "--out=out"]) == 1
    assert "has no edges" in capsys.readouterr().err


def write_days(rates):
    generator = np.random.default_rng(0)
    for day, rate in rates.items():
        rows = [pair for pair in TRUE if generator.random() < rate]
        rows += [(f"n{a}", f"n{b}") for a, b in generator.integers(48, size=(15, 2)) if a != b]
        pd.DataFrame(rows, columns=["source", "target"]).to_csv(f"{day}.csv", index=False)


def test_several_files_are_layers_with_rates_of_their_own(capsys):
    write_days(rates := {"mon": 0.9, "tue": 0.7, "wed": 0.5})
    command = "reconstruct mon.csv tue.csv wed.csv --out out"
    assert main(f"{command} --false-rate 5%".split()) == 1
    assert "describe one list" in capsys.readouterr().err
    assert main(command.split()) == 0
    assert read("rates").set_index("layer")["hit_rate"].to_dict() == pytest.approx(rates, abs=0.1)
    assert len(listed("cleaned_edges") ^ pairs(TRUE)) <= 6


def test_a_fit_takes_a_long_table_and_remembers_its_columns():
    write_days(days := {"mon": 0.9, "tue": 0.7})
    pd.concat(read(day, ".").assign(day=day) for day in days).to_csv("long.csv", index=False)
    Path("nodes.csv").write_text("id,side\n" + "".join(f"n{8 * c},c{c}\n" for c in range(6)))
    flags = "long.csv --nodes nodes.csv"
    assert main(f"fit {flags} --label side --layer day --out out".split()) == 0
    assert list(bp.load("out/fit.bgat").graph.reports.layers) == list(days)
    assert main(f"predict out {flags} --out next".split()) == 0
    assert "2 layers" in Path("next/account.txt").read_text()
    for place in ("out", "next"):
        found = read("predictions", place)
        assert (found["label"] == [f"c{int(node[1:]) // 8}" for node in found["id"]]).mean() > 0.9
