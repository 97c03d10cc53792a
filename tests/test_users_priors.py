"""Priors as users write them: without a start, with a class for each node, with covariates."""

import numpy as np
import pyro
import pyro.distributions as dist
import pytest
import torch
from own_prior import planted
from pyro import poutine
from pyro.infer import Predictive
from sklearn.metrics import normalized_mutual_info_score

import bgat_pyro as bp
from bgat_pyro.inference.engines import draws
from bgat_pyro.inference.engines.discrete import class_scores
from bgat_pyro.inference.isolation import isolated
from bgat_pyro.models.joint import JointModel
from bgat_pyro.models.priors.likelihood import ObservedPairs
from bgat_pyro.models.priors.sites import run_model

GRAPH = planted(120, 0.55 * np.eye(8) + 0.03)


class Softmax:
    """Its memberships are no site, and it says nothing of where to start."""

    def model(self, graph):
        pyro.sample("logits", dist.Normal(torch.zeros(graph.num_nodes, 8), 3.0).to_event(2))
        pyro.sample("rates", dist.Beta(torch.ones(2), 1.0).to_event(1))

    def memberships(self, params):
        return params["logits"].softmax(1)

    def edge_probabilities(self, params, source, target):
        shares = self.memberships(params)
        return params["rates"][0].lerp(params["rates"][1], (shares[source] * shares[target]).sum(1))


class Classes:
    def __init__(self, size):
        self.size = size

    def model(self, graph):
        pyro.sample("rates", dist.Beta(torch.ones(2), torch.tensor([5.0, 1.0])).to_event(1))
        sizes = pyro.sample("sizes", dist.Dirichlet(torch.ones(self.size)))
        with pyro.plate("nodes", graph.num_nodes):
            return pyro.sample("z", dist.Categorical(sizes))

    def memberships(self, params):
        return torch.eye(self.size)[params["z"]]

    def edge_probabilities(self, params, source, target):
        return params["rates"][(params["z"][source] == params["z"][target]).long()]


class Homophily:
    def model(self, graph):
        pyro.deterministic("x", torch.tensor(graph.features, dtype=torch.float32))
        pyro.sample("effects", dist.Normal(torch.zeros(2), 3.0).to_event(1))

    def edge_probabilities(self, params, source, target):
        alike = (params["x"][source] * params["x"][target]).sum(1)
        return torch.sigmoid(params["effects"][0] + params["effects"][1] * alike)


def agreement(posterior):
    return normalized_mutual_info_score(posterior.graph.labels, posterior.memberships.argmax(1))


def test_a_prior_with_memberships_gets_a_start(monkeypatch):
    assert agreement(bp.fit_prior(Softmax(), GRAPH, bp.SVI(40, 10))) > 0.95
    monkeypatch.setattr(draws, "start_of", lambda *_: {})
    assert agreement(bp.fit_prior(Softmax(), GRAPH, bp.SVI(40, 10))) < 0.6


def test_svi_fits_a_class_for_each_node_from_a_poor_start():
    graph, prior = planted(90, 0.4 * np.eye(3) + 0.04), Classes(3)
    noisy = np.where(np.arange(90) < 36, np.arange(90) // 12, graph.labels)
    found = draws.infer(prior, graph, bp.SVI(100, 20), 0, memberships=np.eye(3)[noisy])
    assert agreement(bp.Posterior(prior, graph, found, bp.SVI())) > 0.95
    np.testing.assert_allclose(found.samples["rates"].mean((0, 1)), [0.04, 0.44], rtol=0.2)
    assert agreement(bp.fit_prior(prior, graph, bp.SVI(30, 5, restarts=2))) > 0.95
    assert bp.check_prior(prior).ok
    for engine in ("nuts", "gibbs"):
        with pytest.raises(ValueError, match="'z' is discrete.*svi"):
            bp.fit_prior(prior, graph, engine)


def test_a_term_that_joins_the_classes_is_refused():
    class Balanced(Classes):
        def model(self, graph):
            pyro.factor("balance", -super().model(graph).sum().sub(4.0).square())

    with pytest.raises(ValueError, match="'balance' depends on the classes 'z'"):
        bp.fit_prior(Balanced(2), planted(8, [[0.5]]), bp.SVI(3, 2))


def test_class_scores_are_unbiased():
    graph, prior = planted(8, [[0.7, 0.2], [0.2, 0.7]]), Classes(2)
    model = JointModel(prior, ObservedPairs(graph, may_sample=True))
    with isolated(0):
        values = run_model(prior, graph)
        found = [class_scores(model, values, "z", torch.arange(2)) for _ in range(200)]
    gaps = np.array([scores[0].diff().item() for moved, scores in found if moved[0]])
    trials = (values | {"z": torch.cat([torch.tensor([k]), values["z"][1:]])} for k in range(2))
    exact = [
        poutine.trace(poutine.condition(model, t)).get_trace(graph).log_prob_sum() for t in trials
    ]
    assert abs(gaps.mean() - (exact[1] - exact[0]).item()) < 4 * gaps.std() / np.sqrt(len(gaps))


@pytest.mark.parametrize("engine", [bp.SVI(150, 30), bp.NUTS(20, 25, 2, max_depth=4)], ids=repr)
def test_covariates_are_stored_once(engine):
    edges = planted(60, [[0.5, 0.1], [0.1, 0.5]])
    posterior = bp.fit_prior(Homophily(), bp.Graph(edges.edges, np.eye(2)[edges.labels]), engine)
    assert posterior.draws.samples["x"].shape == (1, 1, 60, 2)
    np.testing.assert_allclose(
        posterior.edge_probabilities([[0, 2], [0, 1]]), [0.5, 0.1], atol=0.05
    )
    assert list(posterior.to_arviz().posterior) == ["effects"]


@pytest.mark.parametrize("prior", [bp.MMSBM(), bp.TriadicClosure(2), bp.LatentSpace()], ids=repr)
def test_pyro_model_is_the_model_that_the_engines_fit(prior):
    graph = planted(12, [[0.6, 0.1], [0.1, 0.6]])
    graph = graph.with_edges(graph.edges, [[0, 1]])
    model = bp.pyro_model(prior, graph)
    with isolated(0):
        trace = poutine.trace(model).get_trace()
        ours = poutine.replay(JointModel(prior, ObservedPairs(graph)), trace)
        torch.testing.assert_close(
            trace.log_prob_sum(), poutine.trace(ours).get_trace(graph).log_prob_sum()
        )
        drawn = Predictive(model, num_samples=4)(observed=False)["edges"]
    assert trace.nodes["edges"]["is_observed"]
    assert model.pairs[trace.nodes["edges"]["value"] == 1].tolist() == graph.edges.tolist()
    assert drawn.shape[0] == 4 and drawn.shape[-1] == 65 and drawn.std(0).any()
