"""A diagnosis for people who have flags, and not Python's arguments, to change."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bgat_pyro.checks.answer_checks import FitDiagnosis

_OTHER_ENGINE = "Fit again with another --inference, and compare the labels."
_OTHER_SEED = "Fit again with another --seed, and compare the labels."
ADVICE = {
    "labels_unlike_other_nodes": "Label some nodes drawn at random.",
    "nodes_fit_no_class": "Label a few of the nodes of highest novelty in predictions.csv.",
    "class_predicted_nowhere": "If it is rare, list its likeliest nodes with --rank. Otherwise "
    "label more of it.",
    "labelled_edges_contradict": "Label some other nodes, and compare.",
    "edges_like_random": "Check that --source, --target and --id name the right columns.",
    "unfitted_labels": "Look at doubted_labels.csv; if those labels are right, the features and "
    "edges say little.",
    "monte_carlo_error": _OTHER_SEED,
    "restarts_disagree": _OTHER_SEED,
    "not_converged": _OTHER_ENGINE,
    "r_hat": _OTHER_ENGINE,
    "ess": _OTHER_ENGINE,
    "divergences": _OTHER_ENGINE,
    "collapsed": "The graph may have no communities: try another --prior.",
}
"""By the name of the finding. One that no flag can mend gets none."""


def for_the_command_line(diagnosis: FitDiagnosis) -> FitDiagnosis:
    """Return the same findings with advice that can be followed from the command line."""
    findings = (replace(each, advice=ADVICE.get(each.name, "")) for each in diagnosis)
    return replace(diagnosis, findings=tuple(findings))
