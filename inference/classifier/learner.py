"""Fitting q(W): one gradient step on each drawn graph."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from bgat_pyro.inference.adam import Descent
from bgat_pyro.inference.classifier.predictor import Predictor
from bgat_pyro.models.kernels.patterns import Adjacency
from bgat_pyro.models.settings import check_count, check_positive, describe

BATCH_NODES = 50_000
"""On a larger graph, each step sees the neighbourhoods of a few roots, up to this many nodes."""
_ROOTS = 512


@dataclass(frozen=True, repr=False)
class Training:
    """How the classifier is trained.

    Parameters
    ----------
    epochs
        Steps of Adam, each on a freshly drawn graph.
    learning_rate, weight_decay
        Adam's. The decay is the L2 penalty of the weights' Gaussian prior.
    warm_up
        Steps on the observed graph before the prior is fitted, from the classifier's softmax.
    refit_every
        Refit the prior from the classifier's softmax after this many steps. None fits it once.
    """

    epochs: int = 60
    learning_rate: float = 0.02
    weight_decay: float = 5e-4
    warm_up: int = 0
    refit_every: int | None = None

    __repr__ = describe

    def __post_init__(self) -> None:
        check_count("epochs", self.epochs)
        check_count("warm_up", self.warm_up, least=0)
        check_positive("learning_rate", self.learning_rate)
        if self.weight_decay:
            check_positive("weight_decay", self.weight_decay)
        if self.refit_every is not None:
            check_count("refit_every", self.refit_every)


@dataclass(frozen=True, repr=False)
class Guidance:
    """How the linear class beliefs Q inform the prior and the classifier (§IV-B).

    Parameters
    ----------
    offset
        The weight of Q's scores in the logits. The classifier learns what they miss.
    unlabelled
        The weight of a squared-error pull of every node's prediction towards Q.
    """

    offset: float = 1.0
    unlabelled: float = 2.0

    __repr__ = describe

    def __post_init__(self) -> None:
        for name in ("offset", "unlabelled"):
            if getattr(self, name):
                check_positive(name, getattr(self, name))


class Learner:
    """A predictor with its optimiser, the `labels` (-1 unknown) and soft `targets` to pull to."""

    def __init__(
        self,
        predictor: Predictor,
        training: Training,
        labels: np.ndarray,
        targets: Tensor,
        pull: float,
    ) -> None:
        self.predictor, self.targets, self.pull = predictor, targets, pull
        self.labels = torch.tensor(labels, device=predictor.device)
        self.labelled = np.flatnonzero(labels >= 0)
        self.optimiser = Descent(
            predictor.module.parameters(), training.learning_rate, training.weight_decay
        )

    def step(self, edges: np.ndarray, generator: np.random.Generator) -> None:
        """Take one step on the graph with these distinct undirected edges."""
        predictor, labels, targets = self.predictor, self.labels, self.targets
        graph = predictor.adjacency(edges)
        if graph.size > BATCH_NODES:
            rows, roots, inside = _neighbourhoods(graph, edges, self.labelled, generator)
            predictor = predictor.restricted(rows)
            graph, chosen = (
                predictor.adjacency(inside),
                torch.as_tensor(rows[:roots], device=labels.device),
            )
            labels, targets = labels[chosen], targets[chosen]
        predictor.module.train()
        logits = predictor.logits(graph)[: len(labels)]
        known = labels >= 0
        # Per label, this is the negative ELBO of q(W), the weights' prior being Adam's decay.
        loss = cross_entropy(logits[known], labels[known]) + predictor.divergence() / len(
            self.labelled
        )
        if self.pull:
            # Softmax is several times faster along the long axis of the transpose.
            gaps = logits.T.contiguous().softmax(0) - targets.T
            loss = loss + self.pull * gaps.square().sum() / len(labels)
        if not loss.isfinite():
            raise FloatingPointError("the classifier's loss is not finite: lower the learning rate")
        self.optimiser.step(loss)


def _neighbourhoods(
    graph: Adjacency, edges: np.ndarray, labelled: np.ndarray, generator: np.random.Generator
) -> tuple[np.ndarray, int, np.ndarray]:
    """Grow a batch outwards from labelled and random roots.

    Returns its rows with the roots first, the number of roots, and its edges by batch position.
    """
    some = generator.choice(labelled, min(len(labelled), _ROOTS), replace=False)
    rows = rim = np.union1d(some, generator.integers(graph.size, size=_ROOTS))
    roots, taken = len(rows), np.zeros(graph.size, bool)
    while len(rim) and len(rows) < BATCH_NODES:
        taken[rim] = True
        counts = graph.starts[rim + 1] - graph.starts[rim]
        arcs = np.arange(counts.sum()) + np.repeat(graph.starts[rim + 1] - counts.cumsum(), counts)
        reached = np.zeros(graph.size, bool)
        reached[graph.columns[arcs]] = True
        rim = generator.permutation(np.flatnonzero(reached & ~taken))[: BATCH_NODES - len(rows)]
        rows = np.append(rows, rim)
    place = np.full(graph.size, -1, np.int32)
    place[rows] = np.arange(len(rows))
    ends = place[edges]
    return rows, roots, ends[(ends[:, 0] >= 0) & (ends[:, 1] >= 0)]
