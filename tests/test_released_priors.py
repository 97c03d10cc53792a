"""Resolved priors, and the meaning that release 0.1.0 gave to a prior's fields."""

from pathlib import Path

import numpy as np
import pyro
import pytest
import torch
from own_prior import planted

import bgat_pyro as bp
from bgat_pyro.inference.isolation import isolated
from bgat_pyro.inference.names import ENGINES, PRIORS, SAVED_KINDS
from bgat_pyro.models.priors import block_settings
from bgat_pyro.models.priors.sites import run_model
from bgat_pyro.storage.released_priors import as_released

FIXTURES = Path(__file__).parent / "fixtures" / "v1"
GRAPH = planted(30, 0.4 * np.eye(3) + 0.05)
BELIEFS = 0.7 * np.eye(3)[GRAPH.labels] + 0.1


def log_density(prior, params, graph):
    trace = pyro.poutine.trace(pyro.condition(prior.model, params)).get_trace(graph)
    return trace.log_prob_sum().item()


@pytest.mark.parametrize("name", ["default", "paper", "directed", "mcmc"])
def test_a_released_prior_gives_the_density_and_probabilities_that_it_gave(name):
    posterior, then = (
        bp.load(FIXTURES / f"{name}.bgat").posterior,
        np.load(FIXTURES / f"{name}.npz"),
    )
    old, graph = posterior.prior, posterior.graph
    saved = {
        "default": lambda: bp.MMSBM().informed_by(old.beliefs),
        "paper": lambda: bp.MMSBM(concentration=1.0, off_diagonal=1e-4),
        "directed": lambda: PRIORS["directed"].informed_by(old.beliefs),
        "mcmc": lambda: bp.DegreeCorrected().informed_by(old.beliefs),
    }[name]()
    draw = {site: torch.tensor(value[0, 0]) for site, value in posterior.draws.samples.items()}
    for prior in (as_released(saved, graph), saved.resolved(graph)):
        assert log_density(prior, draw, graph) == pytest.approx(then["log prior density"], rel=1e-5)
        now = bp.Posterior(prior, graph, posterior.draws, posterior.engine).edge_probabilities()
        np.testing.assert_allclose(now, then["edge_probabilities"], rtol=1e-6)


def test_the_released_default_learns_nothing():
    prior = as_released(bp.MMSBM(), GRAPH)
    assert (prior.concentration, prior.rate_prior, prior.off_diagonal) == (0.2, (1, 1), 1e-4)
    with isolated(0):
        assert list(run_model(prior, GRAPH)) == ["memberships", "block_rates"]


@pytest.mark.parametrize(
    "prior",
    [
        bp.MMSBM(),
        bp.MMSBM("auto"),
        bp.MMSBM(off_diagonal=0.01),
        bp.MMSBM(beliefs=BELIEFS),
        bp.DegreeCorrected(5).informed_by(BELIEFS),
    ],
    ids=repr,
)
def test_a_resolved_prior_is_the_same_and_heeds_no_constant(prior, monkeypatch):
    with isolated(0):
        params = run_model(prior, GRAPH)
    before, resolved = log_density(prior, params, GRAPH), prior.resolved(GRAPH)
    rates = prior.block_matrix(params)
    for name in ("BELIEF_WEIGHT", "FIXED_BETWEEN", "USUAL_MOST_COMMUNITIES"):
        monkeypatch.setattr(block_settings, name, getattr(block_settings, name) / 10)
    assert log_density(resolved, params, GRAPH) == pytest.approx(before, rel=1e-6)
    assert resolved.block_matrix(params).equal(rates)


def test_every_part_that_ships_can_be_saved():
    assert {type(part) for part in (PRIORS | ENGINES).values()} <= set(SAVED_KINDS.values())
    assert all(prior.resolved(GRAPH) is not None for prior in PRIORS.values())
