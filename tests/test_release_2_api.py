"""A user's program written against the manual of release 0.2.0. It passes on that release too."""

from operator import attrgetter

import numpy as np
import pandas as pd
import pytest
from pyro import poutine
from test_release_api import EDGES, FEATURES, GRAPH, IDS, SIDES, assert_takes

import bgat_pyro as bp
from bgat_pyro.cli import main
from bgat_pyro.models import protocols

BLOCKS = "communities concentration rate_prior assortative off_diagonal directed beliefs"
LEARNT = (
    "between_prior belief_weight concentration_range typical_degrees most_communities "
    "community_mass"
)
ARGUMENTS = {
    "BGAT": "prior inference sampler classifier guidance training averaging device experts "
    "class_shares",
    "Graph": "edges features labels * weights edge_types node_types names",
    "MMSBM": f"{BLOCKS} * {LEARNT}",
    "DegreeCorrected": f"{BLOCKS} degree_spread * {LEARNT} spread_range largest_odds",
    "TriadicClosure": f"{BLOCKS} degree_spread * {LEARNT} typical_introductions memory",
    "LatentSpace": "dimensions spread use_features * intercept_spread sociability_spread "
    "feature_directions",
    "Gibbs": "sweeps warmup draws chains jobs",
    "ResidualGAT": "hidden dropout layers attention_scale",
    "load": "path prior classifier * experts",
    "pyro_model": "prior graph",
    "Fit.predict": "self graph",
    "Fit.explain": "self node top",
    "Fit.sample_labels": "self n seed",
    "Fit.class_shares": "self level",
    "Fit.estimated_accuracy": "self level",
    "Fit.ranking": "self name",
    "Fit.changed_labels": "self earlier",
    "Posterior.derive": "self function",
    "Posterior.diagnose": "self * misfit",
    "plots.graph": "fit by ax * like",
}
READING = (
    "--nodes --label --directed --out --overwrite --data --weight --no-weight --edge-type "
    "--no-edge-type --node-type --no-node-type --name --no-name --count-repeats --text-model --id "
    "--source --target --ignore --unknown --tokens --separator --decimal --encoding --edge-header "
    "--edge-sheet --node-header --node-sheet"
)
FLAGS = {
    "predict": READING,
    "fit": f"{READING} --seed --class-shares --prior --inference --experts --paper --device "
    "--start --folds --rank --suggest --answers --answers-encoding",
}


class ByFirstColumn:
    def fit(self, sample, labels):
        assert (sample.size, sample.edges.shape, sample.trust.shape) == (16, (57, 2), (57,))
        means = [sample.features[labels == k, 0].mean() for k in range(labels.max() + 1)]
        return lambda sample: -((sample.features[:, :1] - means) ** 2)


@pytest.fixture(scope="module")
def fit():
    return bp.BGAT().fit(GRAPH, seed=0)


@pytest.mark.parametrize("name", ARGUMENTS)
def test_arguments_keep_their_names_and_places(name):
    assert_takes(attrgetter(name)(bp), ARGUMENTS[name])


@pytest.mark.parametrize("command", FLAGS)
def test_every_flag_is_offered(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    assert set(FLAGS[command].split()) <= set(capsys.readouterr().out.replace(",", " ").split())


def test_what_a_fit_answers(fit):
    assert {"weight", "log_score", "over_chance"} <= set(fit.experts)
    assert fit.explain("n5", top=2).label == "left"
    assert fit.sample_labels(3, seed=1).shape == (3, 16)
    assert list(fit.class_shares(0.8)) == ["share", "low", "high"]
    assert list(fit.estimated_accuracy(0.8).index) == ["accuracy", "low", "high"]
    assert set(fit.ranking("left")["id"][:5]) == set(IDS[3:8])
    assert fit.refit({"n5": "left"}).changed_labels().empty
    grown = bp.Graph([*EDGES, (0, 16)], np.vstack([FEATURES, FEATURES[0]]), ids=[*IDS, "new"])
    assert fit.predict(grown)["label"].tolist() == [*SIDES, "left"]


def test_experts_by_name_and_of_ones_own():
    names = ["prior", "self-trained", "propagation", "neighbours", "roles", "position", "hops"]
    experts = [*names, "trees", ByFirstColumn()]
    model = bp.BGAT(["mmsbm", "degree-corrected"], experts=experts, class_shares={"left": 0.5})
    assert model.fit(GRAPH).to_frame()["label"].tolist() == SIDES
    assert isinstance(experts[-1], protocols.Expert)


def test_gibbs_and_pyros_own_tools():
    posterior = bp.fit_prior(bp.DegreeCorrected("auto"), GRAPH, bp.Gibbs(sweeps=20, chains=1))
    assert posterior.occupied_communities().sum() == pytest.approx(1)
    assert posterior.derive(lambda draw: draw["memberships"][0].sum()) == pytest.approx(1, abs=1e-4)
    assert posterior.edge_probabilities([[0, 1], [0, 15]]).argmax() == 0
    model = bp.pyro_model("degree-corrected", GRAPH)
    assert poutine.trace(model).get_trace().nodes["edges"]["value"].sum() == 57
    drawn = poutine.trace(model).get_trace(observed=False).nodes["edges"]
    assert not drawn["is_observed"] and drawn["value"].shape == (len(model.pairs),) == (120,)


def test_a_second_round_and_predict_on_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(np.array(IDS)[EDGES], columns=["source", "target"]).to_csv("e.csv", index=False)
    sides = ["left"] * 2 + [None] * 12 + ["right"] * 2
    pd.DataFrame({"id": IDS, "side": sides}).to_csv("n.csv", index=False)
    files = ["e.csv", "--nodes", "n.csv"]
    assert main(["fit", *files, "--out", "one"]) == 0
    assert main(["fit", *files, "--out", "two", "--start", "one/fit.bgat"]) == 0
    assert main(["predict", "two/fit.bgat", *files, "--out", "three"]) == 0
    assert pd.read_csv("three/predictions.csv", index_col="id").loc[IDS, "label"].tolist() == SIDES
