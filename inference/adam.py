"""Adam on a list of tensors. ``torch.optim`` takes longer to import than a whole fit to run."""

from collections.abc import Sequence

import torch
from torch import Tensor


class Ascent:
    """Adam with a short memory, since gradients shrink fast in the first steps of a fit."""

    def __init__(self, tensors: Sequence[Tensor]) -> None:
        self.tensors = list(tensors)
        self.means = [torch.zeros_like(tensor) for tensor in tensors]
        self.squares = [torch.zeros_like(tensor) for tensor in tensors]
        self.steps = 0

    def step(self, gradients: Sequence[Tensor | None], rate: float) -> None:
        """Move each tensor up its gradient, by about `rate` at most."""
        self.steps += 1
        rate *= (1 - 0.99**self.steps) ** 0.5 / (1 - 0.8**self.steps)
        with torch.no_grad():
            for tensor, gradient, mean, square in zip(
                self.tensors, gradients, self.means, self.squares, strict=True
            ):
                if gradient is not None:
                    mean.lerp_(gradient, 0.2)
                    square.mul_(0.99).addcmul_(gradient, gradient, value=0.01).add_(1e-20)
                    tensor.addcdiv_(mean, square.sqrt(), value=rate)
