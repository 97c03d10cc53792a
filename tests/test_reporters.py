"""`Reporters` states a proper likelihood, recovers known rates, and its checks find faults."""

import itertools

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pyro
import pytest
import torch
from scipy.special import expit

import bgat_pyro as bp
from bgat_pyro.checks.report_checks import report_counts, report_findings
from bgat_pyro.models.priors.likelihood import pair_terms
from bgat_pyro.models.priors.sites import run_model

NODES, HIT = 60, np.array([0.9, 0.75, 0.6, 0.5])
PAIRS = np.argwhere(np.triu(np.ones((NODES, NODES)), 1))
TIED = np.random.default_rng(0).random(len(PAIRS)) < np.where(np.ptp(PAIRS // 15, 1), 0.02, 0.7)
QUICK = bp.SVI(steps=120, draws=40)


def known_blocks(graph):
    rates = pyro.sample("rates", pyro.distributions.Normal(torch.zeros(2), 3).to_event(1))
    return lambda source, target: rates.sigmoid()[(source // 15 == target // 15).long()]


def layers(hits, false=0.08, seed=1):
    generator = np.random.default_rng(seed)
    said = [PAIRS[generator.random(len(PAIRS)) < np.where(TIED, hit, false)] for hit in hits]
    frames = [pd.DataFrame(pairs, columns=["source", "target"]) for pairs in said]
    return pd.concat([frame.assign(layer=f"screen {n}") for n, frame in enumerate(frames)])


def fitted(frame, measurement=None):
    graph = bp.Graph(bp.Reports(frame), ids=range(NODES))
    return bp.fit_prior(known_blocks, graph, QUICK, measurement=measurement)


def drawn(frame, **keywords):
    graph = bp.Graph(bp.Reports(frame, **keywords), ids=range(4))
    measurement = bp.Reporters().bound(graph)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        return measurement, run_model(measurement, graph)


def likelihoods(measurement, params, source, target):
    ends = torch.tensor([source]), torch.tensor([target])
    return torch.cat(measurement.log_likelihoods(params, *ends)).exp().numpy()


@pytest.mark.parametrize("listed", [False, True])
def test_a_surveys_likelihood_is_that_of_its_story(listed):
    """Each end names the other of its own accord, or else may return a nomination."""
    for first, second in itertools.product([0, 1], repeat=2):
        rows = [(0, 1, first), (1, 0, second), (2, 3, 1), (3, 2, 0)]
        frame = pd.DataFrame(rows, columns=["source", "target", "reported"])
        frame = frame.assign(reporter=frame.source)
        frame = frame if listed else frame[frame.pop("reported") == 1]
        measurement, params = drawn(frame)
        params["return_rate"] = torch.tensor([0.3])
        a, b = measurement.rates(params)[["false_rate", "hit_rate"]].loc[[0, 1]].to_numpy()
        alone = np.array([a * (1 - b), b * (1 - a)])
        story = [[(1 - a) * (1 - b), alone[1] * 0.7], [alone[0] * 0.7, a * b + alone.sum(0) * 0.3]]
        assert likelihoods(measurement, params, 1, 0) == pytest.approx(story[first][second], 1e-4)
        assert (likelihoods(measurement, params, 0, 2) == 1).all() == listed


def test_the_outcomes_of_a_layer_with_strengths_sum_to_one():
    rows = [(0, 1, 1), (0, 2, 5), (1, 2, 5), (0, 3, 40)]
    measurement, params = drawn(pd.DataFrame(rows, columns=["source", "target", "weight"]))
    outcomes = [
        likelihoods(measurement, params, *pair) for pair in [(0, 1), (0, 2), (0, 3), (2, 3)]
    ]
    assert np.sum(outcomes, 0) == pytest.approx([1, 1], 1e-4)
    assert 1 - outcomes[3][::-1] == pytest.approx(measurement.rates(params).iloc[0].tolist(), 1e-4)


def test_summing_the_listed_pairs_is_summing_all():
    frame = layers(HIT[:2]).assign(reported=lambda rows: rows.index % 3 > 0)
    model = bp.pyro_model(known_blocks, bp.Graph(bp.Reports(frame), ids=range(NODES)))
    with torch.random.fork_rng():
        params = model.latent()
    terms = pair_terms(model.prior.edge_probabilities, model.measurement)
    fast = model.observed.log_likelihood(model.prior, params, model.measurement)
    assert fast.item() == pytest.approx(
        terms(params, *model.observed.every_pair).sum().item(), 1e-4
    )


def test_a_sample_of_pairs_is_unbiased():
    reports = bp.Graph(bp.Reports(layers(HIT)), ids=range(NODES)).reports
    generator, totals = np.random.default_rng(0), []
    for pairs, weights in (reports.sample(200, generator) for _ in range(50)):
        totals.append(reports.count(*pairs.T) @ weights)
    assert np.mean(totals, 0) == pytest.approx([reports.reported.sum(), 4 * len(PAIRS)], rel=0.02)


@pytest.fixture(scope="module")
def network():
    return bp.reconstruct(bp.Graph(bp.Reports(layers(HIT)), ids=range(NODES)))


def test_the_default_beats_a_majority_and_recovers_the_rates(network):
    votes = network.graph.reports.count(*PAIRS.T)[0]
    wrong = ((network.links(PAIRS)["probability"] > 0.5) != TIED).sum()
    assert wrong < 0.6 * ((votes > 2) != TIED).sum()
    rates = network.rates()
    assert rates.index.tolist() == [f"screen {n}" for n in range(4)]
    assert rates["hit_rate"].to_numpy() == pytest.approx(HIT, abs=0.06)
    assert rates["false_rate"].to_numpy() == pytest.approx(0.08, abs=0.02)


def test_independent_reports_pass_the_checks(network):
    assert report_findings(network.posterior).ok
    seen, again = report_counts(network.posterior, 20, 0)
    assert seen.tolist() == np.bincount(network.graph.reports.count(*PAIRS.T)[0]).tolist()
    assert ((seen - again.mean()).abs() < 3 * again.std()).all()


def test_reports_are_saved_exported_and_plotted(network, tmp_path):
    network.save(tmp_path / "network.bgat")
    pd.testing.assert_frame_equal(bp.load(tmp_path / "network.bgat").rates(), network.rates())
    assert network.to_arviz().posterior["hit_rate"].shape[-1] == 4
    ax = bp.plots.reporters(network)
    assert sorted(text.get_text() for text in ax.texts) == network.rates().index.tolist()
    plt.close(ax.figure)


def test_a_partial_copy_is_found_and_named():
    frame = layers([0.7] * 3)
    copy = frame[frame.layer == "screen 1"].sample(frac=0.8, random_state=0).assign(layer="copy")
    [finding] = report_findings(fitted(pd.concat([frame, copy])))
    assert finding.name == "shared errors" and "'screen 1' and 'copy'" in finding.message


@pytest.mark.parametrize("hits", [[0.8], [0.08] * 3], ids=["one layer", "noise"])
def test_unidentified_rates_are_found(hits):
    assert "rates not identified" in report_findings(fitted(layers(hits))).names


def test_strengths_tell_true_reports_from_false():
    frame = layers([0.6, 0.6])
    true = pd.MultiIndex.from_frame(frame[["source", "target"]]).isin(PAIRS[TIED].tolist())
    ranks = np.random.default_rng(0).normal(-2.0 * true)  # The lower, the stronger.
    slopes = fitted(frame.assign(weight=ranks)).draws.samples["strength_slopes"].mean((0, 1))
    assert (slopes[:, 0] - slopes[:, 1] > 1).all()


def test_returned_nominations_are_not_taken_for_ties():
    generator, ties, frames = np.random.default_rng(0), np.zeros((NODES, NODES), bool), []
    ties[tuple(PAIRS[TIED].T)] = True
    for wave in range(2):
        said = generator.random(ties.shape) < np.where(ties | ties.T, 0.6, 0.05)
        source, target = np.nonzero(said | said.T & (generator.random(ties.shape) < 0.6))
        rows = {"source": source, "target": target, "reporter": source, "layer": wave}
        frames.append(pd.DataFrame(rows))
    allowing, blind = (fitted(pd.concat(frames), bp.Reporters(each)) for each in (True, False))
    assert allowing.draws.samples["return_rate"].mean() == pytest.approx(0.6, abs=0.08)
    between = [expit(each.draws.samples["rates"][..., 0]).mean() for each in (allowing, blind)]
    assert between[0] == pytest.approx(0.02, abs=0.015) and between[1] > between[0]
