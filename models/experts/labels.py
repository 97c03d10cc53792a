"""The given labels, their folds, and the other label sets that experts are refitted to."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

FOLDS = 5
MANY_CLASSES = 32
"""Past this many classes, each table of scores is so wide that a fit makes fewer of them."""
# However rare its class, a label weighs no more than this many of the commonest.
_HEAVIEST_LABEL = 20.0


@dataclass(frozen=True, eq=False)
class LabelSet:
    """Labelled `rows` and their `classes`, of `count` classes in all."""

    rows: Tensor
    classes: Tensor
    count: int

    @cached_property
    def sizes(self) -> Tensor:
        """The number of labels in each class."""
        return torch.bincount(self.classes, minlength=self.count)

    @cached_property
    def weights(self) -> Tensor:
        """A weight for each label, of mean 1, under which the classes count alike.

        Experts say what a class looks like. How common it is, stacking infers.
        """
        weights = (self.sizes.max() / self.sizes[self.classes]).clamp(max=_HEAVIEST_LABEL)
        return weights / weights.mean()

    @cached_property
    def indicators(self) -> Tensor:
        """(L, K): 1 for each label's class."""
        return one_hot(self.classes, self.count).float()

    def thinned(self, most: int) -> LabelSet:
        """Return about `most` of the labels, if there are more, with some of every class."""
        order = self.classes.argsort(stable=True)
        place = order.argsort() - (self.sizes.cumsum(0) - self.sizes)[self.classes]
        kept = place % (self.sizes * self.count / most).ceil()[self.classes] == 0
        kept |= len(self.rows) <= most
        return LabelSet(self.rows[kept], self.classes[kept], self.count)

    def by_node(self, size: int) -> np.ndarray:
        """Return each of `size` nodes' class, or -1."""
        labels = np.full(size, -1)
        labels[self.rows.numpy()] = self.classes.numpy()
        return labels


@dataclass(frozen=True, eq=False)
class Labels(LabelSet):
    """The given labels, with the fold in which each is held out.

    A class's only label cannot be checked: its fold is `FOLDS`, and it is never held out.
    Labels that a model `asked` for are no sample of their class.
    """

    folds: Tensor
    asked: Tensor

    @classmethod
    def deal(cls, labels: np.ndarray, count: int, asked: np.ndarray | None = None) -> Labels:
        """Deal each class's `labels` (-1 unknown) round the folds, in random order."""
        rows = np.flatnonzero(labels >= 0)
        classes, folds = labels[rows], np.empty(len(rows), np.int64)
        folds[np.lexsort([torch.randperm(len(rows)).numpy(), classes])] = (
            np.arange(len(rows)) % FOLDS
        )
        folds[np.bincount(classes)[classes] == 1] = FOLDS
        chosen = torch.zeros(len(rows)).bool() if asked is None else torch.tensor(asked[rows])
        return cls(torch.tensor(rows), torch.tensor(classes), count, torch.tensor(folds), chosen)

    @property
    def checkable(self) -> Tensor:
        """Which labels are ever held out."""
        return self.folds < FOLDS

    @cached_property
    def log_frequencies(self) -> Tensor:
        """(L, K): the classes' log counts among the labels that came the same way as each."""
        counts = torch.stack([self.indicators[self.asked == way].sum(0) for way in (False, True)])
        return counts.clamp_min(0.5).log()[self.asked.long()]

    @cached_property
    def sets(self) -> list[LabelSet]:
        """The labels left without each fold, if any can be held out, and last all of them."""
        kept = [self.folds != fold for fold in range(FOLDS * bool(self.checkable.any()))]
        return [*(LabelSet(self.rows[k], self.classes[k], self.count) for k in kept), self]

    def held_out(self, scores: Tensor) -> Tensor:
        """From (L, `sets`, K) scores of the labelled nodes, pick those that did not see each."""
        return scores[torch.arange(len(self.rows)), self.folds.clamp(max=scores.shape[1] - 1)]

    def redrawn(self, classes: np.ndarray, generator: np.random.Generator) -> LabelSet:
        """Pick as many labels of each class as were given, from nodes of these `classes`.

        A class that has too few nodes there keeps its given labels.
        """
        order = generator.permutation(len(classes))
        order = order[np.argsort(classes[order], kind="stable")]
        starts = np.searchsorted(classes[order], np.arange(self.count + 1))
        rows = self.rows.clone()
        for index, size in enumerate(self.sizes.tolist()):
            if size <= starts[index + 1] - starts[index]:
                rows[self.classes == index] = torch.tensor(order[starts[index] :][:size])
        return LabelSet(rows, self.classes, self.count)
