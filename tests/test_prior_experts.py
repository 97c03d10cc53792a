"""A prior is weighed by the ζ that predicts, and its posterior is finished on demand."""

from dataclasses import dataclass

import numpy as np
import pytest
import torch
from planted import problem, quick

import bgat_pyro as bp
from bgat_pyro.inference.config import engine_of
from bgat_pyro.inference.stacking import prior_experts

GRAPH, ACCURACY = problem(150, labels=10, signal=0, homophily=0.85)
GRAPH = bp.Graph(GRAPH.edges, labels=GRAPH.labels)


@dataclass(frozen=True, repr=False)
class Uninformative(bp.MMSBM):
    def edge_probabilities(self, params, source, target):
        return torch.full(source.shape, 0.05)


def weighed(priors, **settings):
    return quick(prior=priors, experts=["prior"], **settings).fit(GRAPH)


@pytest.mark.parametrize("worse", [bp.MMSBM(concentration=50), Uninformative()], ids=repr)
def test_the_prior_that_predicts_better_gets_the_weight(worse):
    engine = bp.SVI(60, 8, 1)
    both = weighed([bp.MMSBM(), worse], inference=engine)
    assert ACCURACY(both) > 0.85
    assert both.experts.loc["MMSBM()", "weight"] > 0.8
    scores = both.experts["log_score"]
    assert scores["MMSBM()"] > scores[repr(worse)] + 0.2


@pytest.mark.parametrize("prior", [bp.MMSBM(), bp.DegreeCorrected()], ids=repr)
def test_message_passing_gives_the_held_out_scores_that_the_engine_would(prior, monkeypatch):
    assert prior_experts.passes_messages(prior)
    passed = weighed(prior)
    monkeypatch.setattr(prior_experts, "passes_messages", lambda prior: False)
    fitted = weighed(prior)
    assert passed.state.priors[0].engine == fitted.state.priors[0].engine
    held_out = [fit.state.held_out.ravel() for fit in (passed, fitted)]
    assert not np.array_equal(*held_out) and np.corrcoef(held_out)[0, 1] > 0.95
    scores = [fit.experts["log_score"].item() for fit in (passed, fitted)]
    assert scores[0] == pytest.approx(scores[1], abs=0.1)


def test_message_passing_stands_in_for_no_other_settings_or_model():
    others = bp.MMSBM(concentration=5), bp.MMSBM("auto"), bp.TriadicClosure(), Uninformative()
    assert not any(map(prior_experts.passes_messages, others))


def test_svi_by_name_is_the_whole_run_and_the_default_is_finished_on_demand():
    club = bp.load_dataset("karate").keep_labels([0, 1, 32, 33])
    assert engine_of(bp.BGAT(inference="svi"), bp.Graph([[0, 1]])) == bp.SVI()
    fit = quick().fit(club)
    assert fit.state.priors[0].engine != bp.SVI() == fit.posterior.engine
    found = fit.posterior.diagnose().names
    assert "not_converged" not in found and set(found) <= set(fit.diagnose().names)
