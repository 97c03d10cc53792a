"""A user's program written against the manual of release 0.1.0. It passes on that release too."""

import dataclasses
import inspect

import networkx as nx
import numpy as np
import pandas as pd
import pyro
import pyro.distributions as dist
import pytest
import scipy.sparse as sp
import torch
from matplotlib.figure import Figure

import bgat_pyro as bp
from bgat_pyro.cli import main
from bgat_pyro.models import protocols
from bgat_pyro.models.priors.mmsbm import equation_9

# Each callable's arguments in order. Those after a star are given by name only.
ARGUMENTS = {
    "Graph": "edges features labels * ids classes directed unobserved",
    "Graph.with_labels": "self labels",
    "Graph.keep_labels": "self rows",
    "Graph.with_edges": "self edges unobserved",
    "read_graph": "edges nodes label * directed tokens",
    "load_dataset": "name folder",
    "simulate_graph": "prior nodes seed",
    "BGAT": "prior inference sampler classifier guidance training averaging device",
    "BGAT.fit": "self graph seed * start checkpoint progress",
    "MMSBM": "communities concentration rate_prior assortative off_diagonal directed beliefs",
    "DegreeCorrected": "communities concentration rate_prior assortative off_diagonal directed "
    "beliefs degree_spread",
    "LatentSpace": "dimensions spread use_features",
    "NodeCopying": "copy_probability communities beliefs",
    "SVI": "steps draws restarts learning_rate tolerance guide jobs",
    "NUTS": "draws warmup chains target_accept max_depth jobs",
    "Langevin": "steps warmup draws chains step_size friction jobs",
    "MAP": "steps batch epsilon tau kappa eta alpha rho",
    "EdgeNoise": "missing_rate spurious_level",
    "Redraw": "hardened",
    "DiffusedGAT": "hidden dropout hops attention_scale",
    "GAT": "hidden dropout heads attention_scale",
    "Guidance": "offset unlabelled",
    "Training": "epochs learning_rate weight_decay warm_up refit_every",
    "Averaging": "parameters graphs weights",
    "Fit.missing_edges": "self k",
    "Fit.suggest_labels": "self k",
    "Fit.refit": "self labels",
    "Fit.prediction_sets": "self coverage held_out * by_class",
    "Fit.attention": "self node",
    "Fit.sample_graphs": "self n seed",
    "Fit.save": "self path",
    "load": "path prior classifier",
    "cross_validate": "model graph folds seed",
    "fit_prior": "prior graph inference seed * device align",
    "Posterior.edge_probabilities": "self pairs draws",
    "Posterior.sample_graphs": "self n seed",
    "Posterior.predictive_check": "self draws seed * kind",
    "check_prior": "prior graph",
    "compare_priors": "priors graph inference seed * held_out classify",
    "plots.graph": "fit by ax",
    "plots.memberships": "posterior ax",
    "plots.block_matrix": "posterior interval ax",
    "plots.adjacency": "posterior ax",
    "plots.reliability": "predictions truth bins ax",
    "plots.predictive_check": "check statistic ax",
    "plots.attention": "fit node most ax",
}
PROTOCOLS = {
    "Prior": {"model": "graph", "edge_probabilities": "params source target"},
    "DrawsGraphs": {"draw_edges": "params graph generator"},
    "HasMemberships": {"memberships": "params"},
    "Informable": {"informed_by": "beliefs"},
    "HasStart": {"start": "graph generator memberships"},
    "FastLikelihood": {"log_likelihood": "params pairs"},
    "Alignable": {"align": "params reference"},
    "Engine": {"run": "model data start seed"},
    "GraphSampler": {"__call__": "params graph generator"},
    "Classifier": {"__call__": "features edges"},
}
# Every flag, with a value where it takes one.
FLAGS = {
    "demo": "--dataset karate --labels-per-class 2 --seed 1 --out o --overwrite --data d",
    "reproduce": "--out o --splits 2 --datasets cora citeseer --data d",
    "fit": "g.csv --nodes n.csv --label a --out o --overwrite --prior mmsbm --inference svi "
    "--paper --directed --device cpu --folds 0 --id a --source a --target b --ignore a b "
    "--unknown a b --tokens t.json --separator tab --decimal , --encoding cp1252 --edge-header "
    "--no-edge-header --node-header --no-node-header --edge-sheet a --node-sheet b --seed 1 "
    "--data d",
}

IDS = [f"n{row}" for row in range(16)]
SIDES = ["left"] * 8 + ["right"] * 8
EDGES = np.array(nx.barbell_graph(8, 0).edges)
FEATURES = np.random.default_rng(0).normal(size=(16, 3)) + np.repeat([[0], [4]], 8, axis=0)
TRUTH = bp.Graph(EDGES, FEATURES, SIDES, ids=IDS)
GRAPH = TRUTH.keep_labels([0, 1, 2, 13, 14, 15])
ENGINE = bp.SVI(5, 4)
MODEL = bp.BGAT(
    "mmsbm",
    ENGINE,
    bp.EdgeNoise(0.1, 0.01),
    bp.DiffusedGAT(8, 0.5, 2, 0.1),
    bp.Guidance(1.0, 2.0),
    bp.Training(3, 0.02, 5e-4, 0, None),
    bp.Averaging(2, 2, 2),
    "cpu",
)


@pytest.fixture(scope="module")
def fit():
    return MODEL.fit(GRAPH, 3)


def assert_columns(frame, names):
    assert set(names.split()) <= set(frame.columns)


def assert_takes(function, arguments):
    """The old positions and names hold, and no new argument is required."""
    positional, _, named = (part.split() for part in arguments.partition("*"))
    signature = inspect.signature(function)
    bound = signature.bind(*positional, **{name: name for name in named})
    assert bound.arguments == {name: name for name in positional + named}


@pytest.mark.parametrize("name", ARGUMENTS)
def test_arguments_keep_their_names_and_places(name):
    found = bp
    for part in name.split("."):
        found = getattr(found, part)
    assert_takes(found, ARGUMENTS[name])


@pytest.mark.parametrize("name", PROTOCOLS)
def test_protocols_ask_for_what_they_did(name):
    protocol = getattr(protocols, name)
    for method, arguments in PROTOCOLS[name].items():
        assert_takes(getattr(protocol, method), "self " + arguments)
    assert {member for member in vars(protocol) if member[0] != "_"} <= set(PROTOCOLS[name])


def test_graphs():
    assert (GRAPH.num_nodes, GRAPH.num_edges, GRAPH.num_features) == (16, 57, 3)
    assert (GRAPH.num_classes, list(GRAPH.classes), list(GRAPH.ids)) == (2, ["left", "right"], IDS)
    assert not GRAPH.directed and len(GRAPH.unobserved) == 0 and GRAPH.features.shape == (16, 3)
    assert GRAPH.labels[[0, 5, 15]].tolist() == [0, -1, 1]
    assert GRAPH.with_labels({"n5": "right"}).labels[5] == 1
    assert GRAPH.with_edges(EDGES[:4]).num_edges == 4

    matrix = sp.coo_array((np.ones(57), EDGES.T), (16, 16))
    for edges in (matrix, nx.barbell_graph(8, 0), GRAPH.to_pyg()):
        np.testing.assert_array_equal(bp.Graph(edges).edges, GRAPH.edges)
    arcs = bp.Graph(
        [[0, 1], [1, 0]], None, [1, -1, 0], classes=["a", "b"], directed=True, unobserved=[[0, 2]]
    )
    assert (arcs.num_edges, len(arcs.unobserved), arcs.classes[arcs.labels[0]]) == (2, 1, "b")
    assert bp.load_dataset("karate", None).num_nodes == 34
    assert bp.simulate_graph(bp.MMSBM(2), 20, 1).num_nodes == 20


def test_what_a_fit_holds(fit, tmp_path):
    assert isinstance(fit, bp.Fit) and (fit.model, fit.graph, fit.seed) == (MODEL, GRAPH, 3)
    assert fit.probabilities.shape == fit.raw_probabilities.shape == (16, 2)
    frame = fit.to_frame()
    assert (frame["id"].tolist(), frame["label"].tolist()) == (IDS, SIDES)
    assert_columns(frame, "given_label confidence p_left p_right entropy mutual_information")
    assert_columns(frame, "from_parameters from_graph from_weights ambiguity novelty")
    assert len(fit.trust.views) > 0
    for name in ("own_share", "reach", "agreement", "smoothness"):
        assert np.isfinite(getattr(fit.trust, name))
    fit.save(tmp_path / "fit.bgat")
    np.testing.assert_array_equal(bp.load(tmp_path / "fit.bgat").probabilities, fit.probabilities)


def test_what_a_fit_answers(fit):
    assert_columns(fit.observed_edges(), "source target p_real")
    assert_columns(fit.missing_edges(2), "source target p_missing")
    assert_columns(fit.doubted_labels(), "id given_label alternative doubt")
    assert_columns(fit.attention("n0"), "neighbour attention")
    assert [graph.num_nodes for graph in fit.sample_graphs(2, 1)] == [16, 16]
    truth = dict(zip(IDS, SIDES, strict=True))
    refitted = fit.refit({node: truth[node] for node in fit.suggest_labels(2)})
    assert (refitted.graph.labels >= 0).sum() == 8
    for by_class in (True, False):
        sets = fit.prediction_sets(0.5, {n: truth[n] for n in IDS[3:13]}, by_class=by_class)
        assert list(sets.columns) == ["left", "right"] and sets.to_numpy().dtype == bool
    diagnosis = fit.diagnose()
    assert diagnosis.ok == (not diagnosis.findings) and isinstance(diagnosis.measures, dict)
    assert all(finding.name and finding.message and finding.advice for finding in diagnosis)
    assert fit.to_arviz()["class_probabilities"].sizes["node"] == 16


def test_priors_on_their_own():
    posterior = bp.fit_prior("mmsbm", GRAPH, ENGINE, 1, device="cpu", align=True)
    assert isinstance(posterior, bp.Posterior) and posterior.memberships.shape == (16, 2)
    assert posterior.edge_probabilities([[0, 1], [0, 15]]).shape == (2,)
    assert len(posterior.sample_graphs(2)) == 2
    assert posterior.diagnose().names[0] == "not_converged"
    assert posterior.to_arviz().posterior["memberships"].sizes["node"] == 16
    table = bp.compare_priors(["mmsbm", "observed"], GRAPH, ENGINE, 0, held_out=0.2, classify=False)
    assert_columns(table, "log_score log_score_se behind behind_se auc auc_se")


def test_validation_and_plots(fit):
    checked = bp.cross_validate(MODEL, GRAPH, 2, 0)
    assert_columns(checked.summary, "accuracy low high")
    assert_columns(checked.predictions, "id given_label label confidence")
    assert "BGAT" in checked.summary.index
    check = fit.posterior.predictive_check(3)
    assert set(check.flagged) <= set(check.table.index)
    for name, *arguments in [
        ("graph", fit, "class"),
        ("graph", fit, "uncertainty"),
        ("memberships", fit.posterior),
        ("block_matrix", fit.posterior),
        ("adjacency", fit.posterior),
        ("reliability", checked),
        ("reliability", fit, TRUTH),
        ("predictive_check", check, "triangles"),
        ("attention", fit, "n0"),
    ]:
        ax = Figure().subplots()
        assert getattr(bp.plots, name)(*arguments, ax=ax) is ax and ax.has_data()


class Coin:
    def model(self, graph):
        pyro.sample("rate", dist.Beta(2.0, 3.0))

    def edge_probabilities(self, params, source, target):
        return params["rate"].expand(len(source))


class Half:
    def run(self, model, data, start, seed):
        return protocols.Draws({"rate": np.full((1, 2), 0.5, np.float32)}, "point", {}, {})


class Linear(torch.nn.Linear):
    def forward(self, x, edge_index):
        return super().forward(x)


def test_a_users_own_parts():
    prior, seen = Coin(), []
    assert isinstance(prior, protocols.Prior) and protocols.has_likelihood(prior)
    assert isinstance(Half(), protocols.Engine) and bp.check_prior(prior, GRAPH).ok

    def sampler(params: protocols.Params, graph, generator):
        seen.append(float(params["rate"]))
        return graph.edges

    model = bp.BGAT(prior, Half(), sampler, Linear, None, MODEL.training, MODEL.averaging)
    assert model.fit(GRAPH).probabilities.shape == (16, 2)
    assert set(seen) == {0.5}


def test_the_paper_and_a_start(tmp_path):
    quick = {"inference": bp.MAP(3), "training": MODEL.training, "averaging": MODEL.averaging}
    paper = dataclasses.replace(bp.BGAT.paper(), **quick, classifier=bp.GAT(4, 0.5, 1))
    plain = paper.fit(GRAPH, checkpoint=tmp_path, progress=False)
    stochastic = dataclasses.replace(paper, classifier=bp.GAT(4, 0.5, 1, 0.5))
    assert stochastic.fit(GRAPH, start=plain).probabilities.shape == (16, 2)


def test_equation_9():
    assert_takes(equation_9, "prior graph source target linked")
    with torch.random.fork_rng([]):
        links = equation_9(bp.MMSBM(2), GRAPH, *torch.as_tensor(EDGES.T))
    assert links.shape == (57,) and set(links.tolist()) <= {0, 1}


@pytest.mark.parametrize("command", FLAGS)
def test_every_flag_is_accepted(command, capsys):
    """A last --help stops the command once the flags before it have been read."""
    with pytest.raises(SystemExit) as stopped:
        main([command, *FLAGS[command].split(), "--help"])
    assert stopped.value.code == 0
    offered = capsys.readouterr().out.replace(",", " ").split()
    assert {word for word in FLAGS[command].split() if word.startswith("--")} <= set(offered)


def test_files_and_the_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(np.array(IDS)[EDGES], columns=["source", "target"]).to_csv("e.csv", index=False)
    sides = ["left"] + [None] * 14 + ["right"]
    pd.DataFrame({"id": IDS, "side": sides}).to_csv("n.csv", index=False)
    assert bp.read_graph("e.csv", "n.csv", "side").account
    assert main(["fit", "e.csv", "--nodes", "n.csv", "--out", "out", "--folds", "0"]) == 0
    found = pd.read_csv("out/predictions.csv", index_col="id")
    assert found.loc[IDS, "label"].tolist() == SIDES
    with pytest.raises(SystemExit):
        main(["--version"])
    assert capsys.readouterr().out.endswith(f"bgat-pyro {bp.__version__}\n")
