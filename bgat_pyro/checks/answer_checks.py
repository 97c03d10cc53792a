"""`Fit.diagnose`: findings on the labels, the edges, the posterior over ζ and Eq. 11."""

from __future__ import annotations

import textwrap
from dataclasses import dataclass, replace

import numpy as np

from bgat_pyro.checks.diagnosis import Diagnosis, Finding
from bgat_pyro.checks.label_checks import check_labels
from bgat_pyro.inference.state import FitRecord
from bgat_pyro.models.inputs.nodes import classified_nodes

ERROR_LIMIT = 0.15
"""The Monte Carlo error that 95% of the nodes should stay under."""
_LEAST_REPRODUCED = 0.5


@dataclass(frozen=True, repr=False)
class FitDiagnosis(Diagnosis):
    """A `Diagnosis`, with `notes` on what is no fault but worth knowing."""

    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return "\n".join([super().__repr__(), *(textwrap.fill(note, 88) for note in self.notes)])


def diagnose(fit: FitRecord, of_posterior: Diagnosis, of_ties: Diagnosis) -> FitDiagnosis:
    """See `Fit.diagnose`."""
    prior, influence = _prior(fit, of_posterior)
    # The fit weighs each edge by its probability, so noise is no fault of the labels.
    allowed_for = [each for each in of_ties if each.name == "noisy_edges"]
    whole = (
        check_labels(fit)
        + replace(of_ties, findings=tuple(f for f in of_ties if f not in allowed_for))
        + _tampering(fit)
        + prior
        + _monte_carlo(fit)
        + _reproduction(fit)
    )
    return FitDiagnosis(
        whole.findings, whole.measures, (*influence, *(each.message for each in allowed_for))
    )


def _prior(fit: FitRecord, found: Diagnosis) -> tuple[Diagnosis, list[str]]:
    """Pass on what was `found` of the posterior, and say how much it influenced the answer."""
    attribution = fit.state.attribution
    if fit.model.guidance is None:
        return found, ["The prior draws every graph that the classifier sees."]
    if attribution is None:
        return found, []
    rows = classified_nodes(fit.graph)
    weight = sum(each.share for each in attribution.experts if each.is_prior)
    changed = float(
        (attribution.without_prior != fit.state.probabilities.argmax(axis=1))[rows].mean()
        * (weight > 0)
    )
    note = (
        f"The prior holds {weight:.0%} of the stack's weight, "
        f"and without it {changed:.0%} of the labels would change."
    )
    measures = found.measures | {"prior_weight": weight, "prior_changed_labels": changed}
    return Diagnosis(found.findings, measures), [note]


def _tampering(fit: FitRecord) -> Diagnosis:
    message = "The labelled nodes' edges contradict the rest of the graph, as if tampered with."
    if fit.graph.features is None:
        message += (
            " Without features the classes may have swapped names, so confidence was lowered."
        )
    finding = Finding("labelled_edges_contradict", message, "Label some other nodes, and compare.")
    return Diagnosis((finding,) * (fit.state.edges.tampered > 0.5))


def _monte_carlo(fit: FitRecord) -> Diagnosis:
    error = float(np.quantile(fit.state.marginals.error, 0.95))
    size = "unknown after one draw" if np.isnan(error) else f"{error:.2f} or more for 5% of nodes"
    finding = Finding(
        "monte_carlo_error",
        f"Eq. 11 has too few draws: the error of its probabilities is {size}.",
        "Raise the counts in Averaging; four times the draws halve the error.",
    )
    return Diagnosis((finding,) * (not error <= ERROR_LIMIT), {"monte_carlo_error": error})


def _reproduction(fit: FitRecord) -> Diagnosis:
    labels = fit.graph.labels
    fitted = float((fit.state.probabilities.argmax(axis=1) == labels)[labels >= 0].mean())
    finding = Finding(
        "unfitted_labels",
        f"The fit reproduces only {fitted:.0%} of the labels that it was given.",
        "Look at the doubted labels; if they are right, the features and edges say little.",
    )
    # Given shares may rightly outweigh the labels of a rare class.
    faulty = fitted < _LEAST_REPRODUCED and fit.model.class_shares is None
    return Diagnosis((finding,) * faulty, {"labels_reproduced": fitted})
