"""Torch's Adam step without ``torch.optim``'s classes.

Their first use in a process imports torch's compiler, which takes longer than a default fit
(docs/benchmarks-priors.md) and adds a warning filter.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam

LARGEST_GRADIENT = 1e15
"""Its square is still finite in single precision."""


class Descent:
    """``torch.optim.Adam`` at its usual settings. `state` holds all that it remembers."""

    betas = 0.9, 0.999

    def __init__(self, tensors: Iterable[Tensor], rate: float, decay: float = 0.0) -> None:
        self.tensors = [tensor for tensor in tensors if tensor.requires_grad]
        self.rate, self.decay = rate, decay
        self.state = [
            (torch.zeros_like(tensor), torch.zeros_like(tensor), tensor.new_zeros(()).float())
            for tensor in self.tensors
        ]

    def step(self, loss: Tensor | None = None) -> None:
        """Move each tensor down the gradient of `loss`, or else down the one that it holds."""
        if loss is not None:
            for tensor in self.tensors:
                tensor.grad = None
            loss.backward()
        used = [
            (tensor, self._gradient(tensor.grad), *state)
            for tensor, state in zip(self.tensors, self.state, strict=True)
            if tensor.grad is not None
        ]
        if not used:
            return
        tensors, gradients, means, squares, steps = map(list, zip(*used, strict=True))
        usual: dict[str, Any] = {"beta1": self.betas[0], "beta2": self.betas[1], "eps": 1e-8}
        usual |= {"amsgrad": False, "maximize": False, "lr": self.rate, "weight_decay": self.decay}
        with torch.no_grad():
            adam(tensors, gradients, means, squares, [], steps, fused=True, **usual)

    def _gradient(self, gradient: Tensor) -> Tensor:
        return gradient


class ShortDescent(Descent):
    """The engines' Adam, with a short memory: gradients shrink fast in a fit's first steps."""

    betas = 0.8, 0.99

    def _gradient(self, gradient: Tensor) -> Tensor:
        return finite(gradient)


def finite(gradient: Tensor) -> Tensor:
    """Return a gradient with 0 for each entry that a rare draw has made infinite or NaN."""
    return gradient.nan_to_num(0.0, 0.0, 0.0).clamp_(-LARGEST_GRADIENT, LARGEST_GRADIENT)


def fading(step: int, steps: int) -> float:
    """Return a learning rate's factor: 1, and then falling to zero over the last third."""
    return min(1, 3 * (1 - step / steps))
