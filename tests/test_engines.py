"""The engines, against closed forms and planted truth, and their isolation."""

import random
import subprocess
import sys
import warnings

import joblib
import numpy as np
import pyro
import pyro.distributions as dist
import pytest
import torch
from own_prior import Coin, Overlap, planted
from pyro.infer.autoguide import AutoNormal, AutoNormalMessenger
from scipy import stats

import bgat_pyro as bp
from bgat_pyro.inference.engines import chains
from bgat_pyro.inference.engines.draws import count, infer, params_at
from bgat_pyro.inference.engines.gibbs import engine as gibbs_engine
from bgat_pyro.inference.engines.nuts import traced
from bgat_pyro.inference.engines.target import FlatTarget, Target, unvalidated, value_and_gradient
from bgat_pyro.inference.isolation import isolated
from bgat_pyro.models.joint import JointModel
from bgat_pyro.models.priors.likelihood import ObservedPairs
from bgat_pyro.models.protocols import Draws
from bgat_pyro.readers.datasets import load_dataset

COUNTS = torch.tensor([6.0, 0.0, 2.0])
ALPHA = torch.tensor([0.5, 0.3, 1.0])


def conjugate(counts):
    shares = pyro.sample("shares", dist.Dirichlet(ALPHA))
    pyro.factor("counts", counts @ shares.log())
    rate = pyro.sample("rate", dist.Gamma(3.0, 1.0))
    pyro.sample("total", dist.Poisson(rate), obs=counts.sum())
    pyro.deterministic("twice", 2 * rate)


@pytest.mark.parametrize(
    "engine",
    [
        bp.SVI(400, 500, 1),
        bp.NUTS(draws=400, warmup=100, chains=1),
        bp.Langevin(steps=4000, warmup=300, draws=1000, chains=1),
    ],
    ids=repr,
)
def test_engines_match_a_conjugate_posterior(engine):
    samples = engine.run(conjugate, COUNTS, {}, 0).samples
    shapes = (ALPHA + COUNTS).numpy()
    truths = [stats.beta(a, shapes.sum() - a) for a in shapes] + [stats.gamma(11, scale=0.5)]
    for values, truth in zip([*samples["shares"][0].T, samples["rate"][0]], truths, strict=True):
        # Four standard errors at an effective sample size of 200.
        assert abs(values.mean() - truth.mean()) < 4 * truth.std() / np.sqrt(200)
        assert stats.kstest(values, truth.cdf).statistic < 2 / np.sqrt(200)
    np.testing.assert_allclose(samples["twice"], 2 * samples["rate"])


def test_langevin_moves_a_parameter_that_thousands_of_others_hold_back():
    def model(y):
        mean = pyro.sample("mean", dist.Normal(0.0, 100.0))
        parts = pyro.sample("parts", dist.Normal(mean, 1).expand(y.shape).to_event(1))
        pyro.sample("y", dist.Normal(parts, 20).to_event(1), obs=y)

    start = {"mean": torch.tensor(0.0), "parts": torch.zeros(10_000)}
    draws = bp.Langevin(200, 700, 20, 1).run(model, torch.full((10_000,), 5.0), start, 0)
    assert draws.samples["mean"].mean() == pytest.approx(5, abs=4 * np.sqrt(401 / 10_000))


def test_langevin_absorbs_the_noise_of_sampled_gradients():
    def model(size):
        x = pyro.sample("x", dist.Normal(0.0, 1).expand([size]).to_event(1))
        pyro.factor("noise", x @ torch.randn(size) / 2)

    # A fifth of the squared gradient is noise, which adds 10% at the highest default friction.
    draws = bp.Langevin(200, 300, 20, 1).run(model, 10_000, {}, 0)
    assert 0.95 < draws.samples["x"].var() < 1.15


SHORT = [bp.SVI(300, 200, 1), bp.MAP(300), bp.Langevin(2000, 200, chains=1)]


@pytest.mark.parametrize("fault", ["value", "gradient"])
@pytest.mark.parametrize("engine", SHORT, ids=repr)
def test_a_rare_draw_ends_no_run(engine, fault):
    def model(_):
        x = pyro.sample("x", dist.Normal(2.0, 1.0))
        if torch.rand(()) < 0.05:
            pyro.factor("rare", x * torch.nan if fault == "value" else (x - x.detach()).sqrt())

    assert engine.run(model, None, {}, 0).samples["x"].mean() == pytest.approx(2, abs=0.5)


def test_an_infinite_gradient_in_a_users_guide_ends_no_run():
    def guide(_):
        shapes = pyro.param("shapes", torch.zeros(2, 50)).exp()
        pyro.sample("rates", dist.Beta(*shapes).to_event(1))

    def model(_):
        rates = pyro.sample("rates", dist.Beta(torch.full((50,), 2.0), 6.0).to_event(1))
        pyro.factor("steep", (rates[0] - rates[0].detach()).sqrt())

    rates = bp.SVI(200, guide=guide).run(model, None, {}, 0).samples["rates"]
    assert rates[..., 1:].mean() == pytest.approx(0.25, abs=0.03)


@pytest.mark.parametrize("engine", SHORT, ids=repr)
def test_a_model_without_density_is_an_error_that_advises_no_setting(engine):
    def model(calls):
        calls.append(pyro.sample("x", dist.Normal(0.0, 1.0)))
        pyro.factor("broken", calls[-1] * (torch.nan if len(calls) > 9 else 0))

    with pytest.raises(FloatingPointError, match="nan at 20 steps in a row, so the model gives"):
        engine.run(model, [], {}, 0)


def test_map_finds_the_mode_under_the_models_prior_or_the_papers():
    graph = planted(12, [[0.3]])
    for eta, (a, b) in ((None, (2, 3)), (1, (1, 1)), (9, (9, 9))):
        rate = bp.fit_prior(Coin(), graph, bp.MAP(200, eta=eta)).draws.samples["rate"].item()
        assert rate == pytest.approx((graph.num_edges + a - 1) / (66 + a + b - 2), abs=2e-3)


def test_map_takes_the_papers_step_on_a_batch_of_rows():
    def model(counts):
        shares = pyro.sample("shares", dist.Dirichlet(torch.ones(10, 3)).to_event(1))
        pyro.factor("counts", (shares.log() @ counts).sum())

    start = torch.tensor([0.5, 0.2, 0.3])
    engine = bp.MAP(steps=1, batch=4, epsilon=0.5, tau=900, kappa=0.6, alpha=2, rho=0.1)
    rows = engine.run(model, COUNTS, {"shares": start.repeat(10, 1)}, 0).samples["shares"][0, 0]
    weights = start + 0.5 * 900**-0.6 * (2 - 1 - 0.1 * start + COUNTS - COUNTS.sum() * start)
    assert np.isclose(rows, (weights / weights.sum()).numpy()).all(1).sum() == 4
    assert np.isclose(rows, start.numpy()).all(1).sum() == 6


@pytest.mark.parametrize("engine", [bp.SVI(400, 500, 1), bp.Langevin(3000, 300, 1000, 1)], ids=repr)
def test_a_hyperprior_on_concentrations_is_learnt(engine):
    def model(counts):
        alpha = pyro.sample("alpha", dist.LogNormal(0.0, 1.0))
        shares = pyro.sample("shares", dist.Dirichlet(alpha * torch.ones(20, 2)).to_event(1))
        pyro.factor("counts", (counts * shares.log()).sum())

    heads = np.random.default_rng(0).binomial(30, stats.beta(4, 4).rvs(20, random_state=0))
    grid = np.linspace(-2, 4, 300)
    likelihood = stats.betabinom.pmf(heads[:, None], 30, np.exp(grid), np.exp(grid)).prod(0)
    expected = np.average(grid, weights=likelihood * stats.norm.pdf(grid))
    draws = engine.run(model, torch.tensor(np.column_stack([heads, 30 - heads])), {}, 0)
    assert np.log(draws.samples["alpha"]).mean() == pytest.approx(expected, abs=0.15)


@pytest.mark.parametrize(
    "engine",
    [
        bp.SVI(150, 50),
        "map",
        bp.Gibbs(100, chains=1),
        bp.NUTS(25, 30, 1, max_depth=4),
        bp.Langevin(300, 200, chains=1),
    ],
    ids=repr,
)
def test_planted_memberships_and_rates_are_recovered(engine):
    rates = np.diag([0.6, 0.45, 0.3])
    graph = planted(90, rates + 0.01 * (rates == 0))
    posterior = bp.fit_prior(bp.MMSBM(concentration=0.05, off_diagonal=0.01), graph, engine)
    order = np.eye(3)[graph.labels].T.dot(posterior.memberships).argmax(1)
    assert (posterior.memberships[:, order].argmax(1) == graph.labels).mean() > 0.97
    found = posterior.draws.samples["block_rates"].mean((0, 1))[order]
    # Three standard errors of a rate measured on a block's 435 pairs.
    np.testing.assert_array_less(rates.diagonal() - 3 * 0.5 / np.sqrt(435), found)
    # The joint mode mixes the nodes of low degree, and raises a dense block's rate to make up.
    bias = 1.2 if engine == "map" else 1
    np.testing.assert_array_less(found, bias * rates.diagonal() + 3 * 0.5 / np.sqrt(435))


def test_nuts_refuses_a_density_that_is_only_estimated():
    def model(rows):
        mean = pyro.sample("mean", dist.Normal(0.0, 10.0))
        with pyro.plate("rows", len(rows), subsample_size=10) as some:
            pyro.sample("row", dist.Normal(mean, 1.0), obs=rows[some])

    with pytest.raises(ValueError, match="remove subsample_size"):
        bp.NUTS(5, 5, 1).run(model, torch.arange(200.0), {}, 0)


def branching(_):
    x = pyro.sample("x", dist.Normal(torch.zeros(3), 1.0).to_event(1))
    pyro.factor("term", (x**2).sum() if x[0] > 0 else (x**4).sum())


def through_numpy(_):
    x = pyro.sample("x", dist.Normal(torch.zeros(3), 1.0).to_event(1))
    pyro.factor("term", (x * torch.from_numpy(x.detach().numpy() ** 2)).sum())


@pytest.mark.parametrize(
    "model", [branching, through_numpy, bp.MMSBM(3), bp.TriadicClosure(2), bp.LatentSpace()]
)
def test_a_traced_density_equals_the_model_or_is_given_up(model):
    club, ours = load_dataset("karate"), not callable(model)
    model = JointModel(model, ObservedPairs(club)) if ours else model
    with isolated(0), unvalidated():
        flat = FlatTarget(Target(model, club, {"x": torch.zeros(3)}))
        density = traced(flat, flat.displaced_start())
        for position in (2 * flat.displaced_start() for _ in range(5)):
            found, wanted = (value_and_gradient(f, position) for f in (density, flat.log_density))
            torch.testing.assert_close(found, wanted, rtol=1e-4, atol=1e-4)
    assert (density != flat.log_density) == ours


def test_a_chain_that_leaves_its_traces_branch_runs_again():
    def model(_):
        x = pyro.sample("x", dist.Normal(3.0, 1.0))
        pyro.factor("wall", -50 * (x - 2) ** 2 if x > 2 else 0 * x)

    draws = bp.NUTS(30, 20, 1, max_depth=3).run(model, None, {"x": torch.tensor(0.0)}, 0)
    assert 1 < draws.samples["x"].mean() < 2.1 and draws.stats["n_steps"].shape == (1, 30)


def test_long_chains_take_the_cores_unless_told_otherwise(monkeypatch):
    monkeypatch.setattr(chains, "cpu_count", lambda: 3)
    asked = [(None, 4, True), (None, 2, True), (None, 4, False), (1, 4, True)]
    assert [chains.workers(*each) for each in asked] == [3, 2, None, 1]
    with joblib.parallel_config(n_jobs=1):
        assert chains.workers(None, 4, True) is None


def test_svi_stops_once_the_elbo_is_level():
    history = bp.fit_prior(Coin(), planted(12, [[0.3]])).draws.history
    assert history["converged"].all()
    assert 200 < np.isfinite(history["elbo"]).sum() < 1000


def test_svi_takes_a_guide_function_or_an_autoguide_class():
    graph, initial = planted(12, [[0.3]]), torch.zeros(2)

    def guide(graph):
        odds, failures = pyro.param("logs", initial).exp()
        pyro.sample("rate", dist.Beta(odds * failures, failures))

    truth = stats.beta(2 + graph.num_edges, 3 + 66 - graph.num_edges)
    for own in (guide, AutoNormalMessenger, AutoNormal):
        rates = bp.fit_prior(Coin(), graph, bp.SVI(250, 300, guide=own)).draws.samples["rate"]
        assert rates.mean() == pytest.approx(truth.mean(), abs=truth.std() / 2)
        assert rates.std() == pytest.approx(truth.std(), rel=0.3)
    assert not initial.any()
    with pyro.settings.context(module_local_params=True):
        local = bp.fit_prior(Coin(), graph, bp.SVI(250, 300, guide=AutoNormal))
        assert pyro.settings.get("module_local_params")
    np.testing.assert_array_equal(local.draws.samples["rate"], rates)
    with pytest.raises(ValueError, match=r"does not draw.*'rate'"):
        bp.fit_prior(Coin(), graph, bp.SVI(guide=lambda graph: None))


def test_a_fit_continues_from_earlier_draws_or_from_memberships():
    graph, prior = planted(60, 0.3 * np.eye(3) + 0.01), bp.MMSBM()
    given = 0.7 * np.eye(3)[(graph.labels + 1) % 3] + 0.1
    first = infer(prior, graph, bp.MAP(100), 0, memberships=given)
    assert (params_at(first, 0)["memberships"].argmax(1).numpy() == given.argmax(1)).all()
    second = infer(prior, graph, bp.MAP(5), 1, previous=first)
    before, after = first.history["objective"][0], second.history["objective"][0]
    assert abs(after[0] - before[-1]) < 0.01 * (before[-1] - before[0])
    assert count(infer(Coin(), graph, bp.MAP(1), 0, memberships=given)) == 1


@pytest.mark.parametrize("prior", [bp.MMSBM(2, assortative=False), Overlap()], ids=["ours", "own"])
def test_alignment_undoes_relabelling_and_keeps_edge_probabilities(prior):
    graph, engine = planted(30, [[0.7, 0], [0, 0.4]]), bp.SVI(30, 10)
    name = "mix" if isinstance(prior, Overlap) else "memberships"

    class Opposed:
        def run(self, model, data, start, seed):
            start = torch.tensor(0.8 * np.eye(2)[graph.labels] + 0.1, dtype=torch.float32)
            draws, other = (engine.run(model, data, {name: s}, seed) for s in (start, 1 - start))
            both = {n: np.concatenate([v, other.samples[n]]) for n, v in draws.samples.items()}
            return Draws(both, "variational")

    raw, aligned = (bp.fit_prior(prior, graph, Opposed(), align=align) for align in (False, True))
    assert raw.memberships.max() < 0.7 < aligned.memberships.max(1).min()
    np.testing.assert_allclose(raw.edge_probabilities(), aligned.edge_probabilities(), rtol=1e-5)


CHAINED = [bp.SVI(5, 3, restarts=2), bp.NUTS(3, 5, 2, max_depth=2), bp.Langevin(6, 6, 3, 2)]


def all_draws(prior, graph, seed=0):
    fits = [bp.fit_prior(prior, graph, engine, seed) for engine in CHAINED]
    return [array for fit in fits for array in fit.draws.samples.values()]


def global_state():
    return (
        torch.get_rng_state().tolist(),
        np.random.get_state()[1].tolist(),  # noqa: NPY002
        random.getstate(),
        {name: value.tolist() for name, value in pyro.get_param_store().items()},
        torch.get_num_threads(),
        torch.distributions.Distribution._validate_args,
        dist.is_validation_enabled(),
        list(warnings.filters),
    )


def test_fits_repeat_and_leave_global_state_alone():
    graph = planted(20, 0.5 * np.eye(2) + 0.05)
    with pyro.get_param_store().scope():
        pyro.param("mine", torch.ones(2))
        before = global_state()
        first, other, again = (all_draws("mmsbm", graph, seed) for seed in (0, 1, 0))
        assert global_state() == before
    np.testing.assert_equal(first, again)
    assert not any(map(np.array_equal, first, other))
    assert not any(np.array_equal(*chains) for chains in first if len(chains) == 2)


def test_first_use_adds_no_warning_filter_and_keeps_the_thread_count():
    script = """
import warnings, numba, pandas, pyro, scipy.stats, torch
torch.set_num_threads(3)
before = list(warnings.filters)
import bgat_pyro as bp
bp.fit_prior(bp.MMSBM(2), bp.Graph([[0, 1], [1, 2]]), bp.SVI(2, 2)).to_arviz()
print(torch.get_num_threads(), [entry for entry in warnings.filters if entry not in before])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.strip() == "3 []", done.stderr


def cell_prior():
    class Local:
        """Like a class in a notebook cell, it cannot be imported by a worker."""

        def model(self, graph):
            pyro.sample("logit", dist.Normal(0.0, 1.0))

        def edge_probabilities(self, params, source, target):
            return params["logit"].sigmoid().expand(len(source))

    return Local()


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_parallel_chains_equal_serial_ones(backend):
    graph = planted(20, 0.5 * np.eye(2) + 0.05)
    serial = [all_draws(prior, graph) for prior in ("mmsbm", cell_prior())]
    with joblib.parallel_config(backend, n_jobs=2):
        parallel = [all_draws(prior, graph) for prior in ("mmsbm", cell_prior())]
    np.testing.assert_equal(parallel, serial)


def test_chains_and_restarts_on_dask_equal_serial_ones(monkeypatch):
    distributed = pytest.importorskip("distributed")
    graph = planted(20, 0.5 * np.eye(2) + 0.05)
    for name, value in {"USUAL_SWEEPS": (6, 6), "LEAST_JUDGED": 0, "MOST_DOUBLINGS": 1}.items():
        monkeypatch.setattr(gibbs_engine, name, value)

    def work():
        lengthened = bp.fit_prior("mmsbm", graph, bp.Gibbs(chains=2)).draws
        assert lengthened.history["sweeps"][0] == 12
        return all_draws(cell_prior(), graph), lengthened.samples

    serial, local = work(), {"host": "127.0.0.1", "dashboard_address": None}
    with (
        distributed.Client(n_workers=1, threads_per_worker=2, **local) as client,
        joblib.parallel_config("dask", n_jobs=2),
    ):
        np.testing.assert_equal(work(), serial)
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("engine", ["svi", "map", bp.Langevin(300, 200, chains=1)], ids=repr)
def test_a_gpu_recovers_planted_communities(engine):
    graph = planted(400, 0.1 * np.eye(2) + 0.001)
    found = bp.fit_prior("mmsbm", graph, engine, device="cuda").memberships.argmax(1)
    assert abs((found == graph.labels).mean() - 0.5) > 0.47
