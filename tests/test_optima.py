"""Inference that knows when it failed: several starts, wide enough guides, and the checks."""

from dataclasses import dataclass, replace

import numpy as np
import pyro
import pyro.distributions as dist
import pytest
import torch
from own_prior import Coin, Popularity, planted

import bgat_pyro as bp
from bgat_pyro.checks.optimum import check_optimum
from bgat_pyro.inference.engines import svi
from bgat_pyro.inference.engines.alignment import align_draws
from bgat_pyro.inference.engines.draws import infer, over_draws
from bgat_pyro.inference.isolation import isolated
from bgat_pyro.models.priors.sites import run_model
from bgat_pyro.models.protocols import Draws

GRAPH = planted(45, 0.6 * np.eye(3) + 0.03)


def two_peaks(_):
    x = pyro.sample("x", dist.Normal(0.0, 3.0))
    pyro.factor("peaks", torch.maximum(-20 * (x + 4) ** 2 - 9, -20 * (x + 1) ** 2))


def test_the_best_start_is_kept_and_one_start_is_one():
    start = {"x": torch.tensor(-4.0)}
    one, several = (bp.SVI(60, 20, n).run(two_peaks, None, start, 0) for n in (1, 3))
    assert one.samples["x"].mean() == pytest.approx(-4, abs=0.3) and len(one.history) == 2
    assert several.samples["x"].shape == (1, 20)
    assert several.samples["x"].mean() == pytest.approx(-1, abs=0.3)


def test_a_run_from_an_earlier_fit_has_one_start(monkeypatch):
    monkeypatch.setattr(svi, "LONG_RUN", 5)
    first = infer(Coin(), GRAPH, bp.SVI(5, 2), 0)
    assert first.history["trial_elbo"].shape == (1, 4)
    assert "trial_elbo" not in infer(Coin(), GRAPH, bp.SVI(5, 2), 0, previous=first).history


@pytest.mark.parametrize("engine", ["svi", "nuts", "gibbs"])
def test_a_prior_without_sites_has_nothing_to_fit(engine):
    posterior = bp.fit_prior(lambda graph: lambda source, _: 0.1 + 0 * source, GRAPH, engine)
    np.testing.assert_allclose(posterior.edge_probabilities(), 0.1, rtol=1e-6)


def test_an_intercept_is_as_wide_as_the_node_effects_that_can_offset_it_allow(monkeypatch):
    def model(y):
        intercept = pyro.sample("intercept", dist.Normal(0.0, 10.0))
        effects = pyro.sample("effects", dist.Normal(torch.zeros(len(y)), 1.0).to_event(1))
        pyro.sample("y", dist.Normal(intercept + effects, 0.2).to_event(1), obs=y)

    def intercepts():
        y = 2 + torch.linspace(-2, 2, 100)
        return bp.SVI(300, 500, 1).run(model, y, {}, 0).samples["intercept"]

    wide = intercepts()
    assert wide.mean() == pytest.approx(2, abs=0.02)
    assert wide.std() == pytest.approx(np.sqrt(1.04 / 100), rel=0.05)
    monkeypatch.setattr(svi, "LONG_RUN", 301)
    assert intercepts().std() < wide.std() / 3


def blocks(graph):
    rates = pyro.sample("rates", dist.Beta(torch.ones(2), 1.0).to_event(1))
    with pyro.plate("nodes", graph.num_nodes):
        shares = pyro.sample("shares", dist.Dirichlet(torch.full((3,), 0.2)))
    return lambda source, target: rates[0].lerp(rates[1], (shares[source] * shares[target]).sum(1))


@pytest.fixture(scope="module")
def good():
    return bp.fit_prior(blocks, GRAPH, bp.SVI(50, 20, restarts=2))


def test_a_function_prior_starts_at_clusters_and_its_starts_agree(good):
    found = good.draws.samples["shares"].mean((0, 1)).argmax(1)
    assert len(set(zip(found, GRAPH.labels, strict=True))) == len(set(found)) == 3
    assert check_optimum(good).ok and check_optimum(good).measures["restart_agreement"] > 0.95


@pytest.mark.parametrize(
    ("elbos", "agreement", "words"),
    [
        ([-90, -70, -90], [0.7, 1, 0.8], "Only one of SVI's 3 starts"),
        ([-70, -71, -72], [1, 0.99, 0.8], "different fit that is as good"),
        ([-70, -71, -90], [1, 0.99, 0.8], "No problems"),
    ],
)
def test_only_real_disagreement_is_reported(good, elbos, agreement, words):
    history = {"trial_elbo": np.array([elbos]), "trial_agreement": np.array([agreement])}
    found = check_optimum(replace(good, draws=replace(good.draws, history=history)))
    assert words in " ".join(str(found).split())


def test_a_fit_in_which_all_nodes_are_alike_is_named(good):
    samples = good.draws.samples | {"shares": np.full((1, 20, 45, 3), 1 / 3, np.float32)}
    flat = replace(good, draws=replace(good.draws, samples=samples))
    assert "missed_groups" in flat.diagnose(misfit=False).names


@dataclass(frozen=True, repr=False)
class Boosted(bp.MMSBM):
    """It has a site for each community, and one that has their length by chance."""

    def model(self, graph):
        super().model(graph)
        for name in ("boosts", "by_row"):
            pyro.sample(name, dist.Normal(torch.zeros(3), 1.0).to_event(1))

    def edge_probabilities(self, params, source, target):
        own = params["memberships"] @ params["boosts"] + params["by_row"].repeat(15)
        return super().edge_probabilities(params, source, target) * own.sigmoid()[source]


class Tilted(bp.LatentSpace):
    def edge_probabilities(self, params, source, target):
        return super().edge_probabilities(params, source, target) * (
            params["positions"][source, 0].sigmoid()
        )


@pytest.mark.parametrize(("prior", "aligned"), [(Boosted(3), True), (Tilted(2), False)], ids=repr)
def test_an_inherited_align_changes_no_edge_probability(prior, aligned):
    with isolated(0):
        each = [run_model(prior, GRAPH) for _ in range(12)]
    draws = Draws({n: np.stack([draw[n] for draw in each])[None] for n in each[0]}, "mcmc")
    raw, ends = {n: v.copy() for n, v in draws.samples.items()}, torch.tensor(GRAPH.edges.T)
    before = over_draws(draws, lambda params: prior.edge_probabilities(params, *ends))
    align_draws(bp.pyro_model(prior, GRAPH), draws, {})
    after = over_draws(draws, lambda params: prior.edge_probabilities(params, *ends))
    np.testing.assert_allclose(after, before, rtol=1e-4, atol=1e-9)
    assert any((raw[n] != v).any() for n, v in draws.samples.items()) == aligned


class Banded:
    """A measurement whose site has the communities' length by chance."""

    def model(self, graph):
        pyro.sample("hits", dist.Beta(torch.ones(3), 1.0).to_event(1))

    def log_likelihoods(self, params, source, target):
        return torch.zeros(len(source)), params["hits"][source % 3].log()


def test_alignment_leaves_a_measurements_sites_alone():
    model = bp.pyro_model(bp.MMSBM(3), GRAPH, measurement=Banded())
    with isolated(0):
        each = [model.latent() for _ in range(12)]
    draws = Draws({n: np.stack([draw[n] for draw in each])[None] for n in each[0]}, "mcmc")
    align_draws(model, draws, {})
    same = {n: np.array_equal(v[0], [draw[n] for draw in each]) for n, v in draws.samples.items()}
    assert same["hits"] and not same["memberships"]


def with_site(add):
    class Changed(Popularity):
        def model(self, graph):
            super().model(graph)
            add()

    return Changed()


def subsampled():
    with pyro.plate("rows", 100, subsample_size=10):
        pyro.sample("row", dist.Normal(0.0, 1.0), obs=torch.zeros(10))


def returning(function):
    def prior(graph):
        pull = pyro.sample("pull", dist.Normal(torch.zeros(graph.num_nodes), 1.0).to_event(1))
        return lambda source, target: function(pull[source], pull[target])

    return prior


class Copier(bp.NodeCopying):
    def model(self, graph):
        super().model(graph)
        pyro.sample("effect", dist.Normal(0.0, 1.0))


@pytest.mark.parametrize(
    ("prior", "words"),
    [
        (with_site(subsampled), "'rows' subsamples"),
        (with_site(lambda: pyro.param("free", torch.ones(1))), "'free' is a pyro.param"),
        (with_site(lambda: pyro.sample("on", dist.Bernoulli(0.5))), "'on' is discrete.*a Beta"),
        (returning(lambda a, b: a + b), "Return probabilities"),
        (returning(lambda a, b: (a - b).sigmoid()), "Make it symmetric"),
        (returning(lambda a, b: (a + b).detach().sigmoid()), "no gradient"),
        (Copier(), r"Copier.*\['effect'\] cannot be fitted"),
    ],
)
def test_fit_prior_refuses_a_faulty_prior_on_a_graph_of_any_size(prior, words):
    with pytest.raises(ValueError, match=words):
        bp.fit_prior(prior, bp.Graph(np.arange(4000).reshape(-1, 2)), bp.SVI(2, 2))
