"""Everything that the command line asks of a fit."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bgat_pyro.checks.diagnosis import Diagnosis
from bgat_pyro.frames import pair_frame
from bgat_pyro.graph import rows_of
from bgat_pyro.inference.summaries.estimates import open_rows
from bgat_pyro.output.wording import for_the_command_line, phrase
from bgat_pyro.readers.account import account_text

if TYPE_CHECKING:
    from bgat_pyro.checks.validation import Validation
    from bgat_pyro.fit import Fit

DOUBTED = 0.5
"""An edge or a label is called doubted when it is more likely wrong than right."""

EDGES_LISTED = 100
_SUGGESTIONS = 10
# An expert with less weight, which would print as 0%, is left to experts.csv.
_LEAST_WEIGHT = 0.005


@dataclass(frozen=True, eq=False)
class Results:
    """A fit's tables and findings.

    Attributes
    ----------
    lists
        Tables of nodes or of edges, under the names of their files.
    doubted
        Which edges are probably spurious. None if the model has no notion of spurious.
    estimate
        `Fit.estimated_accuracy`. None if every node has a label, or the fit is not calibrated.
    ranked
        The class of ``lists["ranking"]``.
    unscored
        Why there is no `validation`.
    """

    title: str
    fit: Fit
    predictions: pd.DataFrame
    lists: dict[str, pd.DataFrame]
    doubted: np.ndarray | None
    diagnosis: Diagnosis
    estimate: pd.Series | None
    shares: pd.DataFrame
    experts: pd.DataFrame | None
    account: str
    ranked: Any
    validation: Validation | None = None
    unscored: str = "validation was not run"

    @property
    def weights(self) -> dict[str, float]:
        """The weight of each expert that has some, under a plain phrase for it."""
        weights = {} if self.experts is None else self.experts["weight"].to_dict()
        return {phrase(name): each for name, each in weights.items() if each >= _LEAST_WEIGHT}

    @property
    def guess(self) -> float:
        """The accuracy of always guessing the commonest class: held out, or else on all nodes."""
        if self.validation is None:
            return float(self.shares["share"].max())
        return float(self.validation.predictions["given_label"].value_counts(normalize=True).max())

    @cached_property
    def classes(self) -> pd.DataFrame:
        """For each class, its labels, the other nodes given it, its share and held-out scores."""
        graph = self.fit.graph
        guesses = self.fit.state.probabilities[open_rows(self.fit)].argmax(axis=1)
        counts = {
            name: np.bincount(codes, minlength=graph.num_classes)
            for name, codes in (("labels", graph.labels[graph.labels >= 0]), ("predicted", guesses))
        }
        parts = [pd.DataFrame(counts, graph.classes), self.shares]
        if self.validation is not None:
            parts.append(self.validation.classes.drop(columns="labels"))
        return pd.concat(parts, axis=1).rename_axis("class")


def collect(fit: Fit, title: str, suggestions: int | None = None, ranked: Any = None) -> Results:
    """Ask a fit for everything that is written out."""
    predictions, guided = fit.to_frame(), fit.model.guidance is not None
    doubted = fit.state.edges.p_real < DOUBTED if fit.state.sampler.judges_edges else None
    lists = {
        "doubted_labels": fit.doubted_labels(),
        "label_next": _suggested(fit, predictions, suggestions),
        "doubted_edges": _least_real(fit, doubted),
        "missing_edges": fit.missing_edges(EDGES_LISTED),
    }
    if ranked is not None:
        lists["ranking"] = fit.ranking(ranked)
    if fit.earlier is not None:
        lists["changed_labels"] = fit.changed_labels()
    return Results(
        title=title,
        fit=fit,
        predictions=predictions,
        lists=lists,
        doubted=doubted,
        diagnosis=for_the_command_line(fit.diagnose(finish=False)),
        estimate=fit.estimated_accuracy() if guided and len(open_rows(fit)) else None,
        shares=fit.class_shares(),
        experts=fit.experts if guided else None,
        account=fit.graph.account or account_text(fit.graph),
        ranked=ranked,
    )


def _suggested(fit: Fit, predictions: pd.DataFrame, wanted: int | None) -> pd.DataFrame:
    ids = fit.suggest_labels(min(_SUGGESTIONS if wanted is None else wanted, len(open_rows(fit))))
    columns = predictions.filter(["id", "name", "label", "confidence"])
    return columns.iloc[rows_of(fit.graph.ids, ids)]


def _least_real(fit: Fit, doubted: np.ndarray | None) -> pd.DataFrame:
    p_real = fit.state.edges.p_real
    listed = max(EDGES_LISTED, 0 if doubted is None else int(doubted.sum()))
    worst = np.argsort(p_real, kind="stable")[:listed]
    return pair_frame(fit.graph, fit.graph.edges[worst], p_real=p_real[worst])
