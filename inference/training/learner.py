"""Fitting q(W) of the network: one gradient step on each drawn graph."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from bgat_pyro.inference.adam import Descent
from bgat_pyro.inference.settings import Training
from bgat_pyro.inference.training.batches import BATCH_NODES, is_batched, neighbourhoods, reachable
from bgat_pyro.models.networks.network import Network, NetworkInput

# The share of the labels that decide when to stop, the steps between looks at them, and the looks
# without gain after which training ends.
_SLICE, _LOOK_EVERY, _PATIENCE = 0.15, 5, 6
# On a large graph a network is dear to evaluate, so it is kept only if it gains this many nats for
# each watched label.
_WORTHWHILE = 0.02
# The share of the labels that a network which reads labels may see in one step.
_SHOWN = 0.5
# Past this many labels, they outweigh the pull towards the stack.
_PULL_FADES = 100


@dataclass(frozen=True, eq=False)
class Guide:
    """The stack's (N, K) logits: held out at the labelled nodes. And the `pull` towards them."""

    offsets: Tensor
    targets: Tensor
    pull: float


class Learner:
    """A network with its optimiser, trained on `labels` (-1 unknown) beside a `guide`.

    `watched` rows are left out of training. The weights that predict them best are kept.
    """

    def __init__(
        self,
        network: Network,
        training: Training,
        labels: np.ndarray,
        guide: Guide,
        watched: np.ndarray,
    ) -> None:
        self.network, self.guide, self.watched = network, guide, watched
        self.given = torch.tensor(labels, device=guide.offsets.device)
        self.labels = self.given.index_fill(
            0, torch.as_tensor(watched, device=self.given.device), -1
        )
        self.labelled = np.setdiff1d(np.flatnonzero(labels >= 0), watched)
        self.optimiser = Descent(
            network.parameters(), training.learning_rate, training.weight_decay
        )
        self.best: dict[str, Any] = {"loss": np.inf, "step": 0, "weights": {}}
        self._watching: tuple[Tensor, NetworkInput] | None = None

    def step(self, inputs: NetworkInput, generator: np.random.Generator) -> None:
        """Take one step on this graph."""
        shown, targets = self._split(generator)
        rows: Any = slice(None)
        if is_batched(len(inputs.labels), len(self.labelled), depth := self.network.depth):
            batch, roots = neighbourhoods(inputs.graph, self.labelled, depth, generator)
            inputs, shown, rows = inputs.restricted(batch), shown[batch], batch[:roots]
            offsets, targets = self.guide.offsets[batch], targets[rows]
        else:
            offsets = self.guide.offsets
        self.network.train()
        logits = self.network.beside(offsets, inputs.showing(shown, 1 / _SHOWN))[: len(targets)]
        known = targets >= 0
        # Per label, this is the negative ELBO of q(W), the weights' prior being Adam's decay.
        loss = cross_entropy(logits[known], targets[known])
        loss = loss + self.network.divergence() / len(self.labelled)
        if pull := self.guide.pull * min(_PULL_FADES / len(self.labelled), 1) ** 2:
            # Softmax is several times faster along the long axis of the transpose.
            gaps = logits.T.contiguous().softmax(0) - self.guide.targets[rows].T
            loss = loss + pull * (gaps.square().sum(0) * (self.given[rows] < 0)).mean()
        if not loss.isfinite():
            raise FloatingPointError("the classifier's loss is not finite: lower the learning rate")
        self.optimiser.step(loss)

    def has_peaked(self, step: int, observed: NetworkInput, last: bool = False) -> bool:
        """Score the watched labels now and then, and say whether they have stopped improving."""
        if not len(self.watched) or (step % _LOOK_EVERY and not last):
            return False
        if self._watching is None:
            size, generator = len(observed.labels), np.random.default_rng(0)
            rows = reachable(observed.graph, self.watched, size, generator, self.network.depth)
            self._watching = (
                self.guide.offsets[rows],
                observed.showing(self.labels).restricted(rows),
            )
        with torch.no_grad():
            self.network.draw_weights(False)
            logits = self.network.beside(*self._watching)[: len(self.watched)]
            loss = cross_entropy(logits, self.given[self.watched]).item()
        if not step and len(observed.labels) > BATCH_NODES:
            loss -= _WORTHWHILE
        if loss < self.best["loss"]:
            weights = {name: value.clone() for name, value in self.network.state_dict().items()}
            self.best = {"loss": loss, "step": step, "weights": weights}
        return step - self.best["step"] >= _LOOK_EVERY * _PATIENCE + self.best["step"] // 4

    def finish(self) -> None:
        """Go back to the best weights, if any labels were watched."""
        if self.best["weights"]:
            self.network.load_state_dict(self.best["weights"])

    def _split(self, generator: np.random.Generator) -> tuple[Tensor, Tensor]:
        """Return the labels that the network may read in one step, and those that it must give."""
        if not self.network.sees_labels:
            return self.labels, self.labels
        order = generator.permutation(self.labelled)
        shown, targets = self.labels.clone(), self.labels.clone()
        count = int(_SHOWN * len(order))
        shown[order[count:]], targets[order[:count]] = -1, -1
        return shown, targets


def watched_rows(labels: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """Return a random slice of the labelled rows."""
    rows = np.flatnonzero(labels >= 0)
    return generator.permutation(rows)[: int(_SLICE * len(rows))]
