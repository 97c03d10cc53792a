"""Extremely randomised trees, for classes that are no linear function of anything."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
import torch
from sklearn import config_context
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier
from torch import Tensor
from torch.nn.functional import one_hot, pad

from bgat_pyro.models.experts.cross_fitting import OutOfFoldScores
from bgat_pyro.models.experts.labels import MANY_CLASSES, Labels, LabelSet
from bgat_pyro.models.experts.plain import hops_blocks, position_table
from bgat_pyro.models.inputs.graph_sample import GraphSample
from bgat_pyro.models.kernels.by_rows import by_rows
from bgat_pyro.models.kernels.patterns import Pattern
from bgat_pyro.models.kernels.products import aggregate
from bgat_pyro.models.kernels.threads import spread
from bgat_pyro.models.kernels.tree_kernels import find_leaves
from bgat_pyro.models.protocols import Params

# The labels are dealt into several parts, more than once. A forest never sees one part.
_PARTS, _DEALS, _FOREST = 6, 2, 10
# A tree's time is bounded by the labels that it sees, and the columns that it tries at a split.
_MOST_LABELS = 2500
_TRIED_SHARE, _MOST_TRIED = 0.2, 64
_SMOOTHED_FROM = 500
_POSITIONS = 32
# Forests that vote in one draw of W.
_IN_A_DRAW = 3
# Added to each class's share of the votes, as a part of an even share.
_SMOOTHING = 0.2
_STEP_COST = 100
# The weight of a label that a bootstrap leaves out.
_IF_LEFT_OUT = 0.01


@dataclass(frozen=True, eq=False)
class Forest:
    """Trees as arrays. See `find_leaves`. `votes` has a row of class shares for each leaf."""

    roots: np.ndarray
    splits: np.ndarray
    thresholds: np.ndarray
    votes: sp.csr_array

    @classmethod
    def grow(cls, table: np.ndarray, labels: LabelSet, greedy: bool = False) -> Forest:
        """Grow trees on `table`, which has a row for each of `labels`.

        `greedy` trees take the best split of all columns, and differ by the labels' weights.
        """
        generator = np.random.RandomState(int(torch.randint(2**31, ())))
        tried = int(np.clip(_TRIED_SHARE * table.shape[1], 1, _MOST_TRIED))
        settings = {
            "min_samples_leaf": 1 + (len(table) > _SMOOTHED_FROM),
            "random_state": generator,
        }
        model = ExtraTreeClassifier(max_features=tried, **settings)
        if greedy:
            model = DecisionTreeClassifier(**settings)
        classes, weights = labels.classes.numpy(), labels.weights.double().numpy()
        roots, splits, thresholds, votes = [0], [], [], []
        for _ in range(_FOREST):
            rows = generator.permutation(len(table))[:_MOST_LABELS]
            counts = weights[rows] * (
                generator.poisson(size=len(rows)) + _IF_LEFT_OUT if greedy else 1
            )
            # scikit-learn suspects a regression where there is about one label to a class.
            with (
                warnings.catch_warnings(action="ignore", category=UserWarning),
                config_context(skip_parameter_validation=True, assume_finite=True),
            ):
                tree = model.fit(table[rows], classes[rows], counts, check_input=False).tree_
            children = roots[-1] + np.column_stack([tree.children_left, tree.children_right])
            splits.append(np.column_stack([tree.feature.clip(-1), children]))
            thresholds.append(tree.threshold)
            shares = np.zeros((tree.node_count, labels.count), np.float32)
            shares[:, model.classes_] = tree.value[:, 0] * (tree.feature < 0)[:, None]
            votes.append(shares)
            roots.append(roots[-1] + tree.node_count)
        return cls(
            np.array(roots[:-1], np.int32),
            np.vstack(splits).astype(np.int32),
            np.concatenate(thresholds).astype(np.float32),
            sp.csr_array(np.vstack(votes)),
        )

    def __call__(self, table: np.ndarray) -> Tensor:
        leaves, trees = np.empty((len(table), len(self.roots)), np.int32), len(self.roots)
        arrays = np.ascontiguousarray(table), self.roots, self.splits, self.thresholds, leaves
        spread(find_leaves, len(table), _STEP_COST * trees, *arrays)
        reached = Pattern(
            trees * np.arange(len(table) + 1), leaves.ravel(), len(self.splits), "cpu"
        )
        even = torch.full((leaves.size, 1), 1 / trees)
        return aggregate(reached, even, torch.from_numpy(self.votes.toarray()))


@dataclass(frozen=True, eq=False)
class FittedTrees:
    """The `Scorer` that `Trees` leaves. Each of its `draws` of W is the vote of a few forests."""

    forests: list[Forest]
    rows: Tensor
    classes: Tensor
    draws: int
    attributed: bool

    def scores(self, sample: GraphSample, params: Params) -> Tensor:
        """See `Scorer`."""
        sample, count = sample.seen(self.attributed), self.forests[0].votes.shape[1]
        rows = torch.from_numpy(sample.nodes.rows_of(self.rows.numpy()))
        labels = LabelSet(rows[rows >= 0], self.classes[rows >= 0], count)
        return by_rows(self._voted, *_label_free(sample), _label_shares(sample, labels))

    def _voted(self, *blocks: Tensor) -> Tensor:
        table = torch.cat(blocks, dim=1).numpy()
        votes = torch.stack([forest(table) for forest in self.forests])
        turns = torch.arange(self.draws)[:, None] * _IN_A_DRAW + torch.arange(_IN_A_DRAW)
        drawn = one_hot(turns % len(self.forests), len(self.forests)).float().mean(1)
        mixes = pad(drawn, (0, 0, 1, 0), value=1 / len(self.forests))
        return vote_logits((mixes @ votes.flatten(1)).view(-1, *votes.shape[1:])).transpose(0, 1)


@dataclass(frozen=True)
class Trees:
    """Trees on roles, position, features with their neighbour means, and neighbours' labels."""

    attributed: bool = False

    def cross_fit(self, sample: GraphSample, labels: Labels) -> OutOfFoldScores:
        """A held-out label reaches a forest neither as target nor as neighbour."""
        sample = sample.seen(self.attributed)
        fixed = torch.cat([table[labels.rows] for table in _label_free(sample)], dim=1)
        forests, held_out = [], torch.zeros(len(labels.rows), labels.count)
        deals = _DEALS if labels.count <= MANY_CLASSES else 1
        for _ in range(deals):
            order = np.lexsort([torch.rand(len(labels.rows)).numpy(), labels.classes.numpy()])
            parts = torch.from_numpy(order.argsort() % _PARTS)
            for part in range(_PARTS):
                out = (parts == part) & labels.checkable
                seen = LabelSet(labels.rows[~out], labels.classes[~out], labels.count)
                table = torch.cat([fixed, _label_shares(sample, seen)[labels.rows]], dim=1)
                forests.append(Forest.grow(table[~out].numpy(), seen))
                held_out[out] += forests[-1](table[out].numpy()) / deals

        def keep(sets: Sequence[LabelSet]) -> FittedTrees:
            return FittedTrees(forests, labels.rows, labels.classes, len(sets) - 1, self.attributed)

        return OutOfFoldScores(keep([labels]).scores(sample, {})[:, 0], vote_logits(held_out), keep)


def _label_free(sample: GraphSample) -> list[Tensor]:
    return [sample.roles, position_table(sample)[:, :_POSITIONS], *hops_blocks(sample)]


def _label_shares(sample: GraphSample, labels: LabelSet) -> Tensor:
    """Return each class's share of a node's labelled neighbours, in each relation."""
    seeds = torch.zeros(sample.size, labels.count)
    seeds[labels.rows] = labels.indicators
    counts = sample.sums(sample.relations, seeds)
    return (counts / (counts.sum(2, keepdim=True) + 0.5)).flatten(1)


def vote_logits(shares: Tensor) -> Tensor:
    """Return the smoothed logarithm of the classes' `shares` of the votes."""
    return (shares + _SMOOTHING / shares.shape[-1]).log()
