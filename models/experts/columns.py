"""The few columns that tell the classes apart, however many others there are and however coded.

Columns are chosen by their ranks, alone and in products, and decision trees read the chosen ones.
A node's observed degrees are columns like any other.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations_with_replacement
from math import comb

import numpy as np
import torch
from scipy.special import betainc
from scipy.stats import rankdata
from torch import Tensor

from bgat_pyro.models.experts.cross_fitting import OutOfFoldScores
from bgat_pyro.models.experts.labels import Labels, LabelSet
from bgat_pyro.models.experts.trees import Forest, vote_logits
from bgat_pyro.models.inputs.features import Scales, as_dense
from bgat_pyro.models.inputs.graph_sample import GraphSample
from bgat_pyro.models.inputs.nodes import Nodes
from bgat_pyro.models.protocols import Params

# The chance that labels which have nothing to do with the columns choose one, at each order.
_FALSE_CHOICE = 0.01
_MOST_CHOSEN, _HIGHEST_ORDER = 8, 3
# Labels times terms that are tested at one order, and the labels that test them.
_CELLS, _MOST_LABELS = 4_000_000, 400


@dataclass(frozen=True, eq=False)
class FittedColumns:
    """The `Scorer` that `Columns` leaves. `chosen` are places among the degrees, then features."""

    chosen: np.ndarray
    scales: Scales
    forest: Forest

    @classmethod
    def learn(cls, nodes: Nodes, labels: LabelSet, chosen: np.ndarray) -> FittedColumns:
        """Grow trees on the `chosen` columns."""
        scales = Scales.learn(known := _values(nodes, labels.rows.numpy(), chosen))
        return cls(chosen, scales, Forest.grow(scales(known), labels, greedy=True))

    def scores(self, sample: GraphSample, params: Params) -> Tensor:
        """See `Scorer`."""
        return self.at(sample.nodes, slice(None))[:, None]

    def at(self, nodes: Nodes, rows: np.ndarray | slice) -> Tensor:
        """Return the scores of some `rows`."""
        return vote_logits(self.forest(self.scales(_values(nodes, rows, self.chosen))))


@dataclass(frozen=True)
class Columns:
    """Each fold chooses its own columns. Where the labels choose none, it says nothing."""

    def cross_fit(self, sample: GraphSample, labels: Labels) -> OutOfFoldScores:
        """See `CrossFittedExpert`."""
        nodes, tested = sample.nodes, labels.thinned(_MOST_LABELS)
        masks = torch.stack([torch.isin(tested.rows, each.rows) for each in labels.sets])
        width = nodes.degrees.shape[1] + (0 if nodes.given is None else nodes.given.shape[1])
        values = _values(nodes, tested.rows.numpy(), np.arange(width))
        chosen, telling = telling_columns(values, tested.indicators.numpy(), masks.numpy())
        if not telling:
            return OutOfFoldScores.silent(sample, labels)
        fitted = [FittedColumns.learn(nodes, *each) for each in zip(labels.sets, chosen)]  # noqa: B905
        held_out = torch.stack([each.at(nodes, labels.rows.numpy()) for each in fitted], dim=1)
        scores = fitted[-1].at(nodes, slice(None))
        return OutOfFoldScores(scores, labels.held_out(held_out), lambda sets: fitted[-1])


def telling_columns(
    values: np.ndarray, indicators: np.ndarray, masks: np.ndarray
) -> tuple[list[np.ndarray], bool]:
    """Return the columns that each of the labels' `masks` chooses, and whether the last has any.

    A term is a product of up to three columns' centred ranks, so a flag, a band and an exclusive
    or each have one. Its test is an analysis of variance over the classes, with Bonferroni's bound.
    """
    varied = np.flatnonzero((values != np.median(values, axis=0)).sum(axis=0) > 1)
    if not len(varied):
        return [], False
    ranks = rankdata(values[:, varied].T, axis=1).astype(np.float32) / (len(values) + 1) - 0.5
    terms, chances = [], []
    for order in range(1, _HIGHEST_ORDER + 1):
        if order == 1 or comb(len(ranks) + order - 1, order) * len(values) <= _CELLS:
            each = np.array(list(combinations_with_replacement(range(len(ranks)), order)))
        elif order == 2:
            each = np.arange(len(ranks)).repeat(2).reshape(-1, 2)
        else:
            break
        terms += list(each)
        chances.append(len(each) * _p_values(ranks[each.T].prod(axis=0), indicators, masks))
    chosen = []
    for by_term in np.hstack(chances):
        best = np.argsort(by_term, kind="stable")[: max((by_term < _FALSE_CHOICE).sum(), 1)]
        columns: dict[int, None] = {}
        for term in best[: 8 * _MOST_CHOSEN]:
            # A product with a column that tells by itself says nothing for its other factors.
            if not columns.keys() & set(terms[term]):
                columns |= dict.fromkeys(terms[term])
        chosen.append(np.sort(varied[list(columns)[:_MOST_CHOSEN]]))
    return chosen, bool(by_term.min() < _FALSE_CHOICE)


def _p_values(terms: np.ndarray, indicators: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """Return (masks, terms): the chance of class means as far apart, were the classes alike."""
    found, squares = np.ones((len(masks), len(terms))), np.square(terms) @ masks.T
    for index, mask in enumerate(masks):
        seen = indicators[:, indicators[mask].any(axis=0)] * mask[:, None]
        sums, size, classes = terms @ seen, int(mask.sum()), seen.shape[1]
        overall = sums.sum(axis=1) ** 2 / size
        between, total = (
            np.square(sums) @ (1 / seen.sum(axis=0)) - overall,
            squares[:, index] - overall,
        )
        unexplained = (1 - between / (total + 1e-4 * squares[:, index] + 1e-30)).clip(0, 1)
        best = np.argsort(unexplained)[: 8 * _MOST_CHOSEN]
        if size > classes > 1:
            found[index, best] = betainc(
                (size - classes) / 2, (classes - 1) / 2, unexplained[best].astype(float)
            )
    return found


def _values(nodes: Nodes, rows: np.ndarray | slice, chosen: np.ndarray) -> np.ndarray:
    own = chosen - nodes.degrees.shape[1]
    parts = [nodes.degrees[rows][:, chosen[own < 0]]]
    if (own >= 0).any():
        parts.append(as_dense(nodes.given[rows][:, own[own >= 0]]))
    return np.hstack(parts)
