"""What moved a node's label: experts, labelled nodes, neighbours and columns.

Every effect is a change in the log odds of the node's label over its runner-up.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from bgat_pyro.frames import row_frame
from bgat_pyro.graph import rows_of
from bgat_pyro.inference.isolation import usual_torch
from bgat_pyro.inference.state import FitRecord
from bgat_pyro.inference.summaries.occlusion import Surroundings
from bgat_pyro.models.budget import thinned
from bgat_pyro.models.inputs.nodes import classified_nodes
from bgat_pyro.models.settings import check_count
from bgat_pyro.text import visible

# At most this many neighbours, and this many columns, are taken out one at a time.
_TRIED = 20
_RIDGE = 2.0
_LEAST_CHANCE = 1e-30
_CHUNK_CELLS = 2**22
_PROFILED_NODES = 20_000


@dataclass(frozen=True, repr=False, eq=False)
class Explanation:
    """Why `node` is `label` and not `runner_up`. A positive ``effect`` speaks for the label.

    Attributes
    ----------
    experts
        Each expert's term in the log odds, with the class shares' and the network's. The term
        ``averaging`` is what Eq. 11 and its calibration change, so they total the fit's log odds.
    labels
        The labelled nodes that pull hardest, in the linear view of most weight.
    neighbours, columns
        What the log odds lose when the edge is removed, or when the column is blanked at the node
        and its neighbours. The fitted model is run again for each.
    """

    node: Any
    label: Any
    runner_up: Any
    confidence: float
    experts: pd.DataFrame
    labels: pd.DataFrame
    neighbours: pd.DataFrame
    columns: pd.DataFrame

    def __repr__(self) -> str:
        lines = [
            f"{self.node!r} is {self.label!r} ({self.confidence:.0%}), and not {self.runner_up!r}."
        ]
        for name in ("experts", "labels", "neighbours", "columns"):
            if len(table := getattr(self, name)):
                text = table.to_string(index=False, float_format="{:+.2f}".format)
                lines += ["", f"{name.capitalize()}:", *text.split("\n")]
        return "\n".join(map(visible, lines))


@usual_torch()
def explain(fit: FitRecord, node: Any, top: int) -> Explanation:
    """See `Fit.explain`."""
    check_count("top", top)
    graph, rows = fit.graph, rows_of(fit.graph.ids, [node])
    if fit.state.learnt is None:
        raise ValueError("a fit saved by 0.1.0 kept no terms to explain it by: use refit({}) first")
    if not classified_nodes(graph)[rows[0]]:
        raise ValueError(f"{node!r} is of a kind that has no labels, so it is not classified")
    [(label, runner_up)] = contested(fit, rows)
    terms = expert_terms(fit, rows).iloc[0]
    [pulling], [pulls] = influential_labels(fit, rows, top)
    around = Surroundings(graph, fit.state, fit.model, int(rows[0]), (label, runner_up))
    best, second = graph.classes[[label, runner_up]].tolist()
    return Explanation(
        node,
        best,
        second,
        float(fit.state.probabilities[rows[0], label]),
        _strongest(pd.DataFrame({"expert": terms.index, "effect": terms.to_numpy()}), len(terms)),
        row_frame(graph, pulling, {"label": graph.classes[graph.labels[pulling]], "effect": pulls}),
        _strongest(_neighbour_effects(fit, around), top),
        _strongest(_column_effects(fit, around), top),
    )


def contested(fit: FitRecord, rows: np.ndarray) -> np.ndarray:
    """Return each row's best class and its runner-up, (M, 2)."""
    return np.argsort(-fit.state.probabilities[rows], axis=1, kind="stable")[:, :2]


def expert_terms(fit: FitRecord, rows: np.ndarray) -> pd.DataFrame:
    """Return a column for each term of these rows' log odds, which they add up to."""
    attribution = fit.state.attribution
    assert attribution is not None
    names = [*(each.name for each in attribution.experts if each.share), "class shares", "network"]
    terms = pd.DataFrame(attribution.margins[rows].astype(float), columns=names)
    chances = fit.state.probabilities[rows[:, None], contested(fit, rows)].astype(float)
    odds = np.subtract(*np.log(chances.clip(_LEAST_CHANCE)).T)
    return pd.concat([terms, (odds - terms.sum(axis=1)).rename("averaging")], axis=1)


def influential_labels(fit: FitRecord, rows: np.ndarray, top: int) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each row, the `top` other labels that pull it to its label, and how hard."""
    points, known = fit.state.points, np.flatnonzero(fit.graph.labels >= 0)
    gram = points[known].T @ points[known] + _RIDGE * np.eye(points.shape[1], dtype=points.dtype)
    reach, classes = np.linalg.solve(gram, points[known].T), fit.graph.labels[known]
    top, found = min(top, len(known) - 1), []
    for some in np.array_split(rows, 1 + len(rows) * len(known) // _CHUNK_CELLS):
        pair = contested(fit, some)
        pulls = (points[some] @ reach) * (
            (classes == pair[:, :1]).astype(np.float32) - (classes == pair[:, 1:])
        )
        pulls[some[:, None] == known] = -np.inf
        best = np.argpartition(-pulls, max(top - 1, 0), axis=1)[:, :top]
        best = np.take_along_axis(best, np.argsort(-np.take_along_axis(pulls, best, 1), axis=1), 1)
        found.append((known[best], np.take_along_axis(pulls, best, 1)))
    return np.vstack([each[0] for each in found]), np.vstack([each[1] for each in found])


def column_profiles(fit: FitRecord) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's blank value, and (K, F) what a unit above it says for each class."""
    assert fit.graph.features is not None
    step = 1 + fit.graph.num_nodes // _PROFILED_NODES
    features, chances = (
        sp.csr_array(thinned(fit.graph.features, step), dtype=float),
        thinned(fit.state.probabilities, step),
    )
    means = features.mean(axis=0)
    variances = np.maximum((features * features).mean(axis=0) - means**2, 0) + 1e-30
    by_class = (features.T @ chances / chances.sum(axis=0).clip(1e-9)).T
    mostly_zero = (features != 0).mean(axis=0) <= 0.5
    return np.where(mostly_zero, 0, means), (by_class - means) / (
        variances + np.median(variances) * mostly_zero
    )


def column_names(fit: FitRecord) -> np.ndarray:
    """Return the features' names, or their positions if they have none."""
    names = fit.graph.feature_names
    return np.arange(fit.graph.num_features) if names is None else names.to_numpy()


def _neighbour_effects(fit: FitRecord, around: Surroundings) -> pd.DataFrame:
    chances, (label, runner_up) = fit.state.probabilities[around.neighbours], around.contest
    tried = around.neighbours[np.argsort(-abs(chances[:, label] - chances[:, runner_up]))[:_TRIED]]
    guesses = fit.graph.classes[fit.state.probabilities[tried].argmax(axis=1)].astype(object)
    effects = [around.without_edge_to(row) for row in tried]
    labels = guesses.where(classified_nodes(fit.graph)[tried], None)
    return row_frame(fit.graph, tried, {"label": labels, "effect": np.array(effects, float)})


def _column_effects(fit: FitRecord, around: Surroundings) -> pd.DataFrame:
    if fit.graph.features is None:
        return pd.DataFrame({"column": [], "value": [], "effect": []})
    blanks, profiles = column_profiles(fit)
    own = sp.csr_array(fit.graph.features[[around.row]]).toarray()[0]
    near = (
        own
        if not len(around.neighbours)
        else np.asarray(fit.graph.features[around.neighbours].mean(axis=0))
    )
    guess = abs((own + near - 2 * blanks) * np.subtract(*profiles[list(around.contest)]))
    tried = np.argsort(-guess)[: min(_TRIED, np.count_nonzero(guess))]
    effects = np.array([around.without_column(column, blanks[column]) for column in tried], float)
    return pd.DataFrame(
        {"column": column_names(fit)[tried], "value": own[tried], "effect": effects}
    )


def _strongest(table: pd.DataFrame, top: int) -> pd.DataFrame:
    """Keep the largest effects either way, and list those for the label first."""
    kept = table.iloc[np.argsort(-table["effect"].abs().to_numpy(), kind="stable")[:top]]
    return kept.sort_values("effect", ascending=False, kind="stable", ignore_index=True)
