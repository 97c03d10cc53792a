"""Ridge regression on a table too wide to form, by conjugate gradients on the labelled rows."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from bgat_pyro.models.experts.labels import LabelSet


class DualRidge:
    """Solves for all `sets` together, on the `rows` that any one labels. Classes weigh alike."""

    def __init__(self, sets: Sequence[LabelSet]) -> None:
        self.rows, places = torch.cat([labels.rows for labels in sets]).unique(return_inverse=True)
        self.weights = torch.zeros(len(self.rows), len(sets), 1)
        self.targets = torch.zeros(len(self.rows), len(sets), sets[0].count)
        sizes = [len(labels.rows) for labels in sets]
        for index, (labels, at) in enumerate(zip(sets, places.split(sizes), strict=True)):
            self.weights[at, index, 0], self.targets[at, index] = labels.weights, labels.indicators

    def solve(
        self,
        times: Callable[[Tensor], Tensor],
        transposed_times: Callable[[Tensor], Tensor],
        penalty: float,
        steps: int,
    ) -> tuple[Tensor, Tensor]:
        """Return (columns, sets · K) slopes and (sets, K) intercepts.

        The two functions multiply by the table's labelled `rows`, and by their transpose.
        """
        roots = self.weights.sqrt()
        residual = direction = roots * (self.targets - self._mean(self.targets))
        energy, slopes, fitted = residual.square().sum(0), torch.zeros(()), torch.zeros(())
        for _ in range(steps):
            spread = roots * direction
            change = transposed_times(
                (spread - self.weights * spread.sum(0) / self.weights.sum(0)).flatten(1)
            )
            moved = times(change).reshape(direction.shape)
            image = roots * (moved - self._mean(moved)) + penalty * direction
            step = energy / (direction * image).sum(0).clamp_min(1e-20)
            slopes, fitted = slopes + step.flatten() * change, fitted + step * moved
            residual = residual - step * image
            before, energy = energy, residual.square().sum(0)
            direction = residual + energy / before.clamp_min(1e-20) * direction
        return slopes, -self._mean(fitted)

    def _mean(self, values: Tensor) -> Tensor:
        return (self.weights * values).sum(0) / self.weights.sum(0)
