"""The model that a user writes is the one that is fitted, and Pyro's own tools work on it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyro
import pyro.distributions as dist
import pytest
import torch
from pyro import poutine
from pyro.infer import MCMC, NUTS, SVI, Predictive, Trace_ELBO, autoguide
from pyro.infer.inspect import get_model_relations
from scipy.stats import bernoulli, norm

import bgat_pyro as bp
from bgat_pyro.inference.isolation import isolated
from bgat_pyro.models.priors.abilities import has_fast_draws, has_fast_likelihood

ROOT = Path(__file__).parents[1]
CLUB = bp.load_dataset("karate").keep_labels([0, 1, 32, 33])
PLAIN = bp.Graph(CLUB.edges, np.random.default_rng(0).normal(size=(34, 3)), CLUB.labels)
DIRECTED = bp.Graph(CLUB.edges, labels=CLUB.labels, directed=True)


def popularity(graph):
    with pyro.plate("nodes", graph.num_nodes):
        pull = pyro.sample("pull", dist.Normal(-1.0, 1.0))
    return lambda source, target: torch.sigmoid(pull[source] + pull[target])


class Lossy:
    """Reports a tie of the club with chance `hit`, and any other pair once in a hundred."""

    listed = torch.zeros(34, 34, dtype=torch.bool)
    listed[tuple(CLUB.edges.T)] = True

    def model(self, graph):
        pyro.sample("hit", dist.Beta(8.0, 2.0))

    def log_likelihoods(self, params, source, target):
        said = self.listed[source, target].float()
        return dist.Bernoulli(0.01).log_prob(said), dist.Bernoulli(params["hit"]).log_prob(said)


def with_effect(family):
    @dataclass(frozen=True, repr=False)
    class WithEffect(family):
        def model(self, graph):
            super().model(graph)
            pyro.sample("effect", dist.Normal(0.0, 1.0))

        def edge_probabilities(self, params, source, target):
            base = torch.logit(super().edge_probabilities(params, source, target), 1e-6)
            return torch.sigmoid(base + params["effect"] * (source % 10 == target % 10))

    return WithEffect


@pytest.fixture(autouse=True)
def own_randomness():
    with isolated(0):
        yield


@pytest.mark.parametrize(
    ("family", "size"),
    [(bp.MMSBM, 320), (bp.DegreeCorrected, 320), (bp.LatentSpace, 150), (bp.TriadicClosure, 150)],
)
def test_a_subclass_that_adds_an_effect_recovers_it(family, size):
    nodes = np.arange(size)
    alike, together = (
        nodes[:, None] % 10 == nodes % 10,
        nodes[:, None] * 2 // size == nodes * 2 // size,
    )
    chance = 1 / (1 + np.exp(4.0 - 1.5 * together - 1.2 * alike))
    graph = bp.Graph(
        np.argwhere(np.triu(np.random.default_rng(0).random(chance.shape) < chance, 1))
    )
    prior = with_effect(family)(2)
    effect = bp.fit_prior(prior, graph, bp.SVI(250, 50, 1)).derive(lambda draw: draw["effect"])
    assert effect.mean() == pytest.approx(1.2, abs=0.25) and effect.std() < 0.25


def test_fast_paths_serve_only_the_model_that_they_were_written_for():
    class Renamed(bp.MMSBM):
        pass

    assert has_fast_likelihood(Renamed()) and has_fast_draws(Renamed())
    changed = with_effect(bp.MMSBM)()
    assert not has_fast_likelihood(changed) and not has_fast_draws(changed)


CASES = {
    "mmsbm": (bp.MMSBM(), CLUB, {"observations": ["labels"]}),
    "auto": (bp.DegreeCorrected("auto", assortative=False), CLUB, {}),
    "directed": (bp.DegreeCorrected(assortative=False), DIRECTED, {}),
    "latent space": (bp.LatentSpace(2), PLAIN, {}),
    "closure": (bp.TriadicClosure(), CLUB, {}),
    "function": (popularity, CLUB, {}),
    "noisy": (bp.MMSBM(), CLUB, {"measurement": bp.EdgeNoise()}),
    "measured": (popularity, CLUB, {"measurement": Lossy()}),
}


def model_of(name):
    prior, graph, parts = CASES[name]
    return bp.pyro_model(prior, graph, **parts)


@pytest.mark.parametrize("name", CASES)
def test_vectorised_draws_are_those_of_one_draw_at_a_time(name):
    model = model_of(name)
    drawn = Predictive(model, num_samples=3, parallel=True)(observed=False)
    assert drawn["edges"].shape == (3, len(model.pairs))
    with pyro.plate("particles", 3, dim=-2):
        trace = poutine.trace(model).get_trace()
    site = trace.nodes["reports" if model.measurement else "edges"]
    together = site["fn"].log_prob(site["value"]).reshape(3, -1).sum(1)
    for index, expected in enumerate(together):
        one = {
            key: trace.nodes[key]["value"][index].reshape(value.shape)
            for key, value in model.latent().items()
            if not trace.nodes[key]["is_observed"]
        }
        alone = poutine.trace(pyro.condition(model, one)).get_trace().nodes[site["name"]]
        torch.testing.assert_close(alone["fn"].log_prob(alone["value"]).sum(), expected)


@pytest.mark.parametrize("name", CASES)
def test_the_network_has_its_parents_and_an_autoguide_climbs(name):
    model = model_of(name)
    parents = get_model_relations(model)["sample_sample"]
    assert {"memberships", "positions", "pull"} & {*parents.get("edges", parents.get("reports"))}
    svi = SVI(model, autoguide.AutoNormal(model), pyro.optim.Adam({"lr": 0.05}), Trace_ELBO())
    losses = [svi.step() for _ in range(40)]
    assert np.mean(losses[-5:]) < np.mean(losses[:5])


def test_pyros_mcmc_finds_the_hubs():
    run = MCMC(NUTS(model_of("function"), max_tree_depth=3), 15, 25, disable_progbar=True)
    run.run()
    assert set(run.get_samples()["pull"].mean(0).topk(3).indices.tolist()) >= {0, 33}


def log_density(model, values):
    return poutine.trace(pyro.condition(model, values)).get_trace().log_prob_sum().item()


def test_the_density_with_a_measurement_sums_the_true_tie_out():
    model, pull = model_of("measured"), torch.linspace(-2, 0, 34)
    source, target = model.pairs.T
    chance, said = torch.sigmoid(pull[source] + pull[target]).numpy(), Lossy.listed[source, target]
    reports = bernoulli.logpmf(said, 0.7 * chance + 0.01 * (1 - chance)).sum()
    expected = reports + norm.logpdf(pull, -1).sum() + np.log(72 * 0.7**7 * 0.3)
    values = {"pull": pull, "hit": torch.tensor(0.7)}
    assert log_density(model, values) == pytest.approx(expected, rel=1e-5)


def test_each_observation_adds_its_own_term():
    inside = np.equal(*bp.load_dataset("karate").labels[CLUB.edges].T)
    hub = np.isin(CLUB.edges, [0, 33]).any(1)
    graph = bp.Graph(CLUB.edges, labels=CLUB.labels, edge_types=np.where(hub & inside, "a", "b"))
    prior = bp.MMSBM(assortative=False)
    values = bp.pyro_model(prior, graph).latent()
    plain, shares = log_density(bp.pyro_model(prior, graph), values), values["memberships"].numpy()
    rows = np.flatnonzero(graph.labels >= 0)
    repeats = 1 + np.bincount(graph.edges.ravel())[rows]
    labels = repeats @ np.log(0.98 * shares[rows, graph.labels[rows]] + 0.01)
    labelled = bp.pyro_model(prior, graph, observations=["labels"])
    assert log_density(labelled, values) - plain == pytest.approx(labels, rel=1e-3)

    typed = bp.pyro_model(prior, graph, observations=["edge attributes"])
    values["attribute_shares"] = torch.tensor([[0.8, 0.2]] * 3)  # The commoner type comes first.
    types = np.log(np.where(hub & inside, 0.2, 0.8)).sum()
    assert log_density(typed, values) - plain == pytest.approx(types, rel=1e-3)
    assert Predictive(typed, num_samples=2, parallel=True)()["attribute_shares"].shape[0] == 2


def test_a_prior_with_dependent_edges_refuses_a_measurement_by_name():
    with pytest.raises(ValueError, match="TriadicClosure.*depend on each other"):
        bp.pyro_model("triadic-closure", CLUB, measurement=Lossy())


def test_a_function_is_a_prior_everywhere():
    assert not bp.check_prior(popularity).findings
    assert bp.simulate_graph(popularity, 40).num_edges > 20
    posterior = bp.fit_prior(popularity, CLUB, bp.SVI(100, 20, 1))
    assert posterior.derive(lambda draw: draw["pull"]).mean((0, 1)).argmax() in (0, 33)
    fit = bp.BGAT(prior=popularity, inference=bp.SVI(30, 8, 1)).fit(CLUB)
    assert "popularity" in fit.experts.index
    with pytest.raises(TypeError, match="must return a function"):
        bp.fit_prior(lambda graph: None, CLUB)


def plate_diagram(model):
    found, lines = get_model_relations(model), ["flowchart TD"]

    def node(name):
        return f"{name}[{name}]" if name in found["observed"] else f"{name}([{name}])"

    for plate, names in found["plate_sample"].items():
        lines += [f"  subgraph {plate}", *(f"    {node(name)}" for name in sorted(names)), "  end"]
    for name, parents in found["sample_sample"].items():
        lines += [f"  {node(parent)} --> {node(name)}" for parent in sorted(parents)]
    return "\n".join(lines)


def test_the_manuals_plate_diagram_is_that_of_the_code():
    parts = {"measurement": bp.EdgeNoise(), "observations": ["labels"]}
    drawn = plate_diagram(bp.pyro_model("degree-corrected", CLUB, **parts))
    assert f"```mermaid\n{drawn}\n```" in (ROOT / "docs" / "joint-model.md").read_text("utf-8")
