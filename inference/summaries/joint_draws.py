"""Drawing all nodes' classes together, so that totals and other derived figures get honest spread.

Each node's class is the largest of its log probabilities plus Gumbel noise, so its marginal is
exactly the fit's. The noise is shared between nodes in three ways, through a Gaussian copula:

- Eq. 11's own draws say which nodes move together.
- The classifier may favour a class everywhere, which no number of unlabelled nodes averages out.
- It may be too sure, or too unsure, everywhere.

The last two shrink as the held-out labels pin them down.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from bgat_pyro.inference.isolation import child_seed, isolated

# A shared error takes the part c / (c + n) of the noise's variance, n being the information in
# the labels about it. Each c was set for 90% intervals to cover on the tuning graphs.
_SHARE, _SURENESS = 0.5, 1.2
# However many labels there are, the model is not exactly right.
_LEAST_SHARED = 0.002
_MOST_SHARED = 0.45
_FEWEST_KEPT = 4


@dataclass(frozen=True, eq=False)
class JointDraws:
    """Draws the classes of some unlabelled nodes.

    Attributes
    ----------
    probabilities, kept
        Theirs, (N, K), and Eq. 11's single draws of those, (draws, N, K).
    labels
        The number of given labels.
    shares_given
        Whether the classes' shares were given, and so are not in doubt.
    """

    probabilities: np.ndarray
    kept: np.ndarray
    labels: float
    shares_given: bool

    def __call__(self, count: int, seed: int) -> Iterator[np.ndarray]:
        """Yield `count` draws of the (N,) classes."""
        with isolated(0):
            chances = torch.tensor(self.probabilities.T, dtype=torch.float32).contiguous()
            by_class, by_sureness = self._shared_parts(chances)
            moves, epistemic = self._moves(chances)
            left = 1 - by_class**2 - by_sureness**2
            by_move, by_node = (left * epistemic).sqrt(), (left * (1 - epistemic)).sqrt()
        classes = torch.arange(len(chances))
        for number in range(count):
            with isolated(child_seed(seed, number)):
                noise = torch.randn_like(chances).mul_(by_node)
                noise += by_class * torch.randn(len(chances), 1) + by_sureness * torch.randn(())
                # A draw of its own for each class keeps the classes' noise independent.
                noise += by_move * moves[torch.randint(len(moves), classes.shape), classes]
                drawn = chances.div(torch.special.ndtr(noise).clamp_(1e-30, 1 - 1e-7).log_().neg_())
            yield drawn.numpy().argmax(axis=0)

    def _shared_parts(self, chances: Tensor) -> tuple[Tensor, Tensor]:
        """Return the deviations of the noise shared by a class, and by all best classes."""

        def part(scale: float, spread: Tensor) -> Tensor:
            shared = scale / (scale + self.labels * spread) + _LEAST_SHARED
            return shared.clamp(max=_MOST_SHARED).sqrt()

        best = chances.amax(0)
        by_class = torch.zeros(len(chances), 1)
        if not self.shares_given:
            by_class = part(_SHARE, (chances * (1 - chances)).mean(1, keepdim=True))
        is_best = torch.zeros_like(chances).scatter_(0, chances.argmax(0, keepdim=True), 1)
        return by_class, is_best * part(_SURENESS, (best * (1 - best)).mean())

    def _moves(self, chances: Tensor) -> tuple[Tensor, Tensor]:
        """Return Eq. 11's draws as normal scores, and their part in each node's doubt."""
        if len(self.kept) < _FEWEST_KEPT:
            return torch.zeros(1, *chances.shape), torch.zeros(chances.shape[1])
        kept = torch.tensor(self.kept).permute(0, 2, 1)
        epistemic = kept.var(0).sum(0) / (1 - kept.mean(0).square().sum(0)).clamp_min(1e-6)
        levels = torch.special.ndtri((torch.arange(len(kept)) + 0.5) / len(kept))
        return (levels / levels.std(correction=0))[kept.argsort(0).argsort(0)], epistemic.clamp(
            0, 1
        )
