import io
import json
import zipfile
from dataclasses import replace
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pyro
import pyro.distributions as dist
import pytest
import scipy.sparse as sp
import torch
from test_joint import popularity

import bgat_pyro as bp
from bgat_pyro.inference.names import ENGINES, PRIORS
from bgat_pyro.storage import archive

FIXTURE = Path(__file__).parent / "fixtures" / "fit-v1.bgat"


def club():
    karate = bp.load_dataset("karate")
    features = sp.csr_array(np.eye(4)[np.arange(34) * 4 // 34])
    labels = {"m0": "Mr. Hi", "m1": "Mr. Hi", "m32": "Officer", "m33": "Officer"}
    return bp.Graph(karate.edges, features, labels, ids=[f"m{row}" for row in range(34)])


@pytest.fixture(scope="module")
def fit():
    return bp.BGAT().fit(club(), seed=0)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.bgat"


def edited(path, name, change):
    with zipfile.ZipFile(path) as source:
        members = {each: source.read(each) for each in source.namelist()}
    members[name] = change(members[name])
    with zipfile.ZipFile(path, "w") as target:
        for each, content in members.items():
            target.writestr(each, content)
    return path


def assert_same(loaded, fit):
    assert repr(loaded) == repr(fit)
    for table in ("to_frame", "observed_edges", "missing_edges", "doubted_labels"):
        pd.testing.assert_frame_equal(getattr(loaded, table)(), getattr(fit, table)())
    assert loaded.suggest_labels(2) == fit.suggest_labels(2)
    for ours, theirs in zip(loaded.sample_graphs(2, 1), fit.sample_graphs(2, 1), strict=True):
        np.testing.assert_array_equal(ours.edges, theirs.edges)


def test_a_loaded_fit_gives_the_same_answers_and_equal_fits_the_same_file(fit, path):
    fit.save(path)
    first, loaded = path.read_bytes(), bp.load(path)
    assert_same(loaded, fit)
    assert (
        loaded.to_arviz().posterior["memberships"].equals(fit.to_arviz().posterior["memberships"])
    )
    bp.BGAT().fit(club(), seed=0).save(path)
    assert path.read_bytes() == first


def test_the_first_format_still_opens():
    fit = bp.load(FIXTURE)
    frame = fit.to_frame().set_index("id")
    assert frame["label"][["m4", "m29"]].tolist() == ["Mr. Hi", "Officer"]
    np.testing.assert_allclose(fit.probabilities.sum(axis=1), 1, atol=1e-6)
    assert fit.sample_graphs(1)[0].num_edges > 0
    assert "memberships" in fit.to_arviz().posterior


def test_every_shipped_part_can_be_saved(fit, path):
    models = [bp.BGAT.paper()]
    models += [bp.BGAT(prior=prior) for prior in PRIORS.values()]
    models += [bp.BGAT(inference=engine) for engine in ENGINES.values()]
    for model in models:
        bp.Fit(model, fit.graph, 0, fit.state).save(path)
        assert bp.load(path).model == model


def test_ids_direction_and_unobserved_pairs_survive(path):
    network = nx.path_graph([("a", 1), 10**19, "007", 2.5, "é"], nx.DiGraph)
    graph = bp.Graph(network, labels=[3, -1, -1, -1, 8], directed=True, unobserved=[[4, 0]])
    graph.account = "as read"
    (fit := bp.BGAT().fit(graph)).save(path)
    loaded = bp.load(path)
    assert_same(loaded, fit)
    assert loaded.graph.ids.tolist() == list(network)
    assert (loaded.graph.unobserved.tolist(), loaded.graph.account) == ([[4, 0]], "as read")


class Uniform:
    def model(self, graph):
        pyro.sample("rate", dist.Beta(1.0, 1.0))

    def edge_probabilities(self, params, source, target):
        return params["rate"].expand(source.shape)

    def __repr__(self):
        return "Uniform()"


class Linear(torch.nn.Linear):
    def forward(self, features, edges):
        return super().forward(features)


def test_own_parts_are_passed_again(path):
    model = bp.BGAT(prior=Uniform(), inference=bp.SVI(steps=20), classifier=Linear)
    (fit := model.fit(club())).save(path)
    bare = bp.load(path)
    pd.testing.assert_frame_equal(bare.to_frame(), fit.to_frame())
    with pytest.raises(ValueError, match=r"Uniform\(\).*load\(path, prior="):
        bare.sample_graphs(1)
    with pytest.raises(ValueError, match=r"load\(path, classifier="):
        bp.load(path, prior=Uniform()).refit({"m5": "Mr. Hi"})
    assert_same(bp.load(path, prior=Uniform(), classifier=Linear), fit)


def test_a_shipped_prior_cannot_be_swapped_while_loading(fit, path):
    fit.save(path)
    with pytest.raises(ValueError, match="takes no prior="):
        bp.load(path, prior=Uniform())


def test_truncated_damaged_and_foreign_files(fit, path):
    fit.save(path)
    whole = path.read_bytes()
    flipped = whole[:200] + bytes([whole[200] ^ 255]) + whole[201:]
    cases = [(whole[:size], "is truncated") for size in (0, 2, len(whole) // 2, len(whole) - 1)]
    for content, message in [*cases, (flipped, "is damaged"), (b"id,label", "not a saved fit")]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=message):
            bp.load(path)


def test_a_newer_format(fit, path):
    fit.save(path)
    newer = {"version": archive.VERSION + 1, "written_by": "9.0", "fit": {"new tag": 1}}
    edited(path, "fit.json", lambda text: json.dumps(json.loads(text) | newer))
    with pytest.raises(ValueError, match="newer version, bgat-pyro 9.0"):
        bp.load(path)


def test_a_file_can_name_no_other_class_and_hold_no_pickle(fit, path):
    fit.save(path)
    edited(path, "fit.json", lambda text: text.replace(b'"trust", "fields"', b'"Path", "fields"'))
    with pytest.raises(ValueError, match="the class 'Path'"):
        bp.load(path)
    fit.save(path)
    np.save(pickled := io.BytesIO(), np.array([{}], object))
    with pytest.raises(ValueError, match="is damaged"):
        bp.load(edited(path, "arrays/0.npy", lambda _: pickled.getvalue()))


def test_a_failed_save_leaves_the_earlier_file(fit, path, monkeypatch):
    def full(*arguments, **keywords):
        raise OSError(28, "No space left on device")

    path.write_text("earlier")
    monkeypatch.setattr(np.lib.format, "write_array", full)
    with pytest.raises(OSError, match="No space"):
        fit.save(path)
    assert [each.read_text() for each in path.parent.iterdir()] == ["earlier"]


class ByDegree:
    def __init__(self, power):
        self.power = power

    def fit(self, scene, labels):
        def degrees(scene):
            return np.bincount(scene.edges.ravel(), minlength=scene.size) ** self.power

        means = [degrees(scene)[labels == k].mean() for k in range(labels.max() + 1)]
        return lambda scene: -((degrees(scene)[:, None] - means) ** 2)


def test_own_experts_predict_as_before_once_they_are_passed_again(path):
    edges = bp.load_dataset("karate").edges
    graph = bp.Graph(edges, labels=(np.bincount(edges.ravel()) > 3).astype(int))
    graph = graph.keep_labels(range(0, 34, 2))
    fit = bp.BGAT(experts=[ByDegree(0.3), ByDegree(0.5)]).fit(graph)
    fit.save(path)
    loaded = bp.load(path, experts=[ByDegree(0.3), ByDegree(0.5)])
    pd.testing.assert_frame_equal(loaded.predict(graph), fit.predict(graph))
    assert loaded.explain(1).label == fit.explain(1).label
    with pytest.raises(ValueError, match="experts="):
        bp.load(path).predict(graph)


def test_a_fit_from_a_device_that_is_not_here_runs_on_the_cpu(fit, path):
    replace(fit, model=replace(fit.model, device="cuda:99")).save(path)
    loaded = bp.load(path)
    assert loaded.model.device == "cpu"
    pd.testing.assert_frame_equal(loaded.predict(fit.graph), fit.predict(fit.graph))


def test_a_posterior_is_saved_and_its_function_passed_again(path):
    club = bp.load_dataset("karate")
    for prior in ("degree-corrected", popularity):
        posterior = bp.fit_prior(prior, club, bp.SVI(5, 4, 1))
        posterior.save(path)
        loaded = bp.load(path, prior=popularity if prior is popularity else None)
        np.testing.assert_array_equal(loaded.edge_probabilities(), posterior.edge_probabilities())
    with pytest.raises(ValueError, match="own prior, popularity.*prior="):
        bp.load(path).edge_probabilities()
