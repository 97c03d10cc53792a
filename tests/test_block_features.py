"""Block models that generate the nodes' features too."""

import numpy as np
import pandas as pd
import pyro
import pytest
import torch
from own_prior import planted
from pyro.infer import Predictive
from scipy.special import logsumexp
from scipy.stats import norm, poisson
from sklearn.metrics import normalized_mutual_info_score as nmi

import bgat_pyro as bp
from bgat_pyro.inference.isolation import isolated
from bgat_pyro.models.priors.features import observed_features

WEAK = planted(120, 0.02 * np.eye(3) + 0.03)
GROUP, RANDOM = WEAK.labels, np.random.default_rng(0)
QUICK = bp.SVI(40, 10, 1)


def words(group):
    chosen = np.append(RANDOM.integers(60, size=8) + 60 * group, RANDOM.integers(180, size=8))
    return " ".join(f"w{number}" for number in chosen)


COLUMNS = {
    "words": {"text": [words(group) for group in GROUP]},
    "numbers": {f"x{k}": 1e6 + 1e3 * RANDOM.normal(4.0 * (k == GROUP)) for k in range(3)},
    "categories": {f"c{k}": np.array(["red", "green", "blue"])[(GROUP + k) % 3] for k in range(3)},
}


def found(prior, graph):
    return nmi(GROUP, bp.fit_prior(prior, graph, QUICK).memberships.argmax(1))


@pytest.mark.parametrize("kind", COLUMNS)
def test_features_with_gaps_reveal_communities_that_the_edges_do_not(kind, tmp_path):
    table = pd.DataFrame(COLUMNS[kind])
    table.mask(np.random.default_rng(1).random(table.shape) < 0.1).to_csv(
        tmp_path / "nodes.csv", index_label="id"
    )
    pd.DataFrame(WEAK.edges, columns=["source", "target"]).to_csv(tmp_path / "e.csv", index=False)
    graph = bp.read_graph(tmp_path / "e.csv", tmp_path / "nodes.csv", label=False)
    assert list(graph.ids.astype(int)) == list(range(120))
    assert found(bp.DegreeCorrected(3, features=True), graph) > 0.7
    if kind == "numbers":
        assert found(bp.DegreeCorrected(3), graph) < 0.2
        assert observed_features(graph).known.mean() == pytest.approx(0.9, abs=0.04)
        assert found(bp.MMSBM("auto", features=True), graph) > 0.7


def test_features_that_are_noise_leave_clear_communities_alone():
    noise = np.column_stack(
        [np.eye(3)[RANDOM.integers(3, size=120)], RANDOM.normal(size=(120, 20))]
    )
    graph = bp.Graph(planted(120, 0.2 * np.eye(3) + 0.02).edges, noise)
    assert found(bp.MMSBM(3, features=True), graph) > 0.9


def test_the_term_is_a_mixture_that_no_relabelling_changes():
    features = np.column_stack([RANDOM.normal(size=(120, 2)), np.eye(3)[GROUP]])
    prior, graph = bp.MMSBM(3, features=True), bp.Graph(WEAK.edges, features)
    model = bp.pyro_model(prior, graph)

    def trace(values):
        with isolated(0):
            return pyro.poutine.trace(pyro.condition(model, values)).get_trace()

    sites = trace({})
    draw = {name: sites.nodes[name]["value"] for name in sites.stochastic_nodes}
    numbers = (features[:, None, :2] - features[:, :2].mean(0)) / features[:, :2].std(0)
    each = norm.logpdf(numbers, draw["feature_means"], draw["feature_noise"]) - norm.logpdf(0)
    each = each.sum(2) + poisson.logpmf(features[:, None, 2:], draw["feature_rates"]).sum(2)
    expected = logsumexp(each, 1, draw["memberships"].numpy()).sum()
    moved = prior.align(draw, {"memberships": draw["memberships"].roll(1, 1)})
    assert not torch.equal(moved["memberships"], draw["memberships"])
    for values in (draw, moved):
        term = trace(values).nodes["features"]["fn"].log_factor
        assert term.item() == pytest.approx(expected, rel=1e-4)
    with isolated(0):
        assert len(Predictive(model, num_samples=2, parallel=True)()["feature_means"]) == 2


def test_what_cannot_work_is_named():
    with pytest.raises(ValueError, match="needs features, and the graph has none"):
        bp.fit_prior(bp.MMSBM(features=True), WEAK)
    with pytest.raises(TypeError, match="True or False"):
        bp.MMSBM(features=np.eye(2))


def test_words_find_the_topics_of_cora(data_dir):
    cora = bp.load_dataset("cora", data_dir)
    posterior = bp.fit_prior(bp.DegreeCorrected(7, features=True), cora.keep_labels([]), QUICK)
    assert nmi(cora.labels, posterior.memberships.argmax(1)) > 0.53
