"""`Fit.diagnose`: the posterior's findings, and those of Eq. 11."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from bgat_pyro.checks.diagnosis import Diagnosis, Finding

if TYPE_CHECKING:
    from bgat_pyro.fit import Fit

ERROR_LIMIT = 0.1
"""The Monte Carlo error that 95% of the nodes should stay under."""


def diagnose(fit: Fit) -> Diagnosis:
    """See `Fit.diagnose`."""
    findings, error = [], float(np.quantile(fit.state.average.error, 0.95))
    if not error <= ERROR_LIMIT:
        size = (
            "unknown after one draw" if np.isnan(error) else f"{error:.2f} or more for 5% of nodes"
        )
        findings.append(
            Finding(
                "monte_carlo_error",
                f"Eq. 11 has too few draws: the error of its probabilities is {size}.",
                "Raise the counts in Averaging; four times the draws halve the error.",
            )
        )
    labels = fit.graph.labels
    guesses = fit.state.probabilities.argmax(axis=1)[labels >= 0]
    if (fitted := float((guesses == labels[labels >= 0]).mean())) < 0.5:
        findings.append(
            Finding(
                "unfitted_labels",
                f"The fit reproduces only {fitted:.0%} of the labels that it was given.",
                "Look at doubted_labels(); if they are right, the features and edges say little.",
            )
        )
    measures = {"monte_carlo_error": error, "labels_reproduced": fitted}
    return fit.posterior.diagnose() + Diagnosis(tuple(findings), measures)
