"""What the command line says of a fit, and the reasons that the report gives."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from reports import LABELS, bad_results, good_results

from bgat_pyro import explanation
from bgat_pyro.checks import answer_checks
from bgat_pyro.checks.answer_checks import FitDiagnosis
from bgat_pyro.checks.diagnosis import Finding
from bgat_pyro.cli import main
from bgat_pyro.inference.names import PRIORS
from bgat_pyro.models.experts.registry import NAMES
from bgat_pyro.output import reasons
from bgat_pyro.output.summary import summary
from bgat_pyro.output.verdict import verdict
from bgat_pyro.output.wording import ADVICE, PHRASES, for_the_command_line, phrase


def judged(*names, results=None, **changes):
    found = FitDiagnosis(tuple(Finding(name, f"Found {name}.", "") for name in names))
    return verdict(replace(results or good_results(), diagnosis=found, **changes))


def test_the_headline_is_the_estimate_beside_the_held_out_figure():
    results = good_results()
    figures = [*results.fit.estimated_accuracy(), *results.validation.summary.loc["BGAT"]]
    figures.append(np.bincount(results.fit.graph.labels[:LABELS]).max() / LABELS)
    assert judged().grade == "good"
    assert re.findall(r"\d+%", judged().headline) == [f"{each:.0%}" for each in figures]


@pytest.mark.parametrize(
    "name", ["labels_unlike_other_nodes", "nodes_fit_no_class", "class_predicted_nowhere"]
)
def test_a_label_finding_is_the_headline_and_no_accuracy_is_claimed(name):
    found = judged("r_hat", name)
    assert (found.grade, found.headline) == ("unknown", f"Found {name}.")
    assert "right" not in " ".join(found.cautions + found.facts)
    assert found.cautions[0] == "Found r_hat."


def test_chance_is_a_bad_verdict():
    assert judged(results=bad_results()).grade == "bad"
    both = judged("nodes_fit_no_class", results=bad_results())
    assert (both.grade, both.cautions[0]) == ("bad", "Found nodes_fit_no_class.")
    assert "no better than always guessing" in both.headline
    assert re.search("!{80}\nDO NOT RELY ON THIS FIT", summary(bad_results()))


def test_each_weakness_is_a_caution():
    checked, shares = good_results().validation, good_results().shares
    rival = replace(checked, summary=checked.summary.assign(high=0.9, accuracy=[0.8, 0.95, 0.5]))
    missed = replace(checked, classes=checked.classes.assign(recall=[1, 1, 0], roc_auc=0.9))
    for found, words in [
        (judged(validation=rival), "better here: features only."),
        (judged(validation=missed), "hidden labels of '3'. It does rank '3' well"),
        (judged(validation=None, unscored="too few"), "not measured on your labels (too few)"),
        (judged(shares=shares.assign(share=[1, 0, 0])), "Calling every node '1'"),
        (judged("unheard_of"), "Found unheard_of."),
    ]:
        assert found.grade == "caution"
        assert words in " ".join(found.cautions)
    assert judged(validation=None, estimate=None).grade == "unknown"
    assert "does not judge edges" in judged(doubted=None).facts[-1]


def test_advice_names_a_flag_that_exists_or_is_not_given(capsys):
    findings = (Finding(name, "", "Raise SVI's steps.") for name in ("not_converged", "unheard_of"))
    known, unknown = for_the_command_line(FitDiagnosis(tuple(findings)))
    assert ("--inference" in known.advice, unknown.advice) == (True, "")
    for command in ("fit", "reconstruct"):
        with pytest.raises(SystemExit):
            main([command, "--help"])
    offered = capsys.readouterr().out.split()
    assert set(re.findall("--[a-z-]+", " ".join(ADVICE.values()))) <= set(offered)
    checks = Path(answer_checks.__file__).parent.glob("*.py")
    source = "".join(path.read_text(encoding="utf-8") for path in checks)
    assert [name for name in ADVICE if f'"{name}"' not in source] == []


def test_every_expert_has_a_phrase_of_its_own():
    assert {*NAMES, *PRIORS} - {"prior"} <= PHRASES.keys()
    assert len(set(PHRASES.values())) == len(PHRASES)
    assert phrase("roles, with weights (2)") == f"{PHRASES['roles']}, with weights (2)"
    assert phrase("by degree") == "the expert “by degree”"


@pytest.mark.parametrize("results", [good_results, bad_results])
def test_the_terms_add_up_to_the_log_odds_of_the_label(results):
    fit, rows = results().fit, np.arange(100)
    second, best = np.sort(fit.probabilities[rows])[:, -2:].T
    totals = explanation.expert_terms(fit, rows).sum(axis=1)
    np.testing.assert_allclose(totals, np.log(best / second), atol=1e-4)


def test_the_columns_named_are_each_nodes_most_typical(monkeypatch):
    monkeypatch.setattr(reasons, "_CHUNK_CELLS", 100)
    fit, rows = good_results().fit, np.arange(0, 300, 7)
    phrases, codes = reasons.telling_columns(fit, rows)
    blanks, profiles = explanation.column_profiles(fit)
    for row, found, pair in zip(rows, codes, explanation.contested(fit, rows), strict=True):
        gaps = fit.graph.features[row] - blanks
        worth = gaps * np.subtract(*profiles[pair])
        best = [at for at in np.argsort(-worth)[:3] if worth[at] > 0]
        expected = [f"feature {at} ({'high' if gaps[at] > 0 else 'low'})" for at in best]
        assert [phrases[code] for code in found if code >= 0] == expected


@pytest.mark.parametrize("results", [good_results, bad_results])
def test_attention_by_edge_is_the_fits_own(results):
    fit = results().fit
    for ends, both in zip(fit.graph.edges[::40], reasons.edge_attention(fit)[::40], strict=True):
        for (node, other), weight in zip((ends, ends[::-1]), both, strict=True):
            paid = fit.attention(fit.graph.ids[node]).set_index("neighbour")["attention"]
            assert paid.loc[fit.graph.ids[other]] == weight


@pytest.mark.parametrize(("area", "grade"), [(0.95, "caution"), (0.7, "bad")])
def test_a_rare_class_is_judged_by_its_ranking(area, grade):
    results = good_results()
    checked = replace(
        results.validation,
        summary=results.validation.summary.assign(accuracy=0.9, low=0.8, high=0.95),
        predictions=results.validation.predictions.assign(given_label=[1] * 39 + [2, 3] * 3),
        classes=results.validation.classes.assign(labels=[39, 3, 3], roc_auc=area),
    )
    shares = results.shares.assign(share=[0.9, 0.05, 0.05])
    found = judged(validation=checked, shares=shares, estimate=None)
    assert found.grade == grade
    assert "Your labels hold far more of '2', '3'" in " ".join(found.facts)
