"""Adam on a list of tensors.

``torch.optim``'s classes import the compiler on first use, which takes as long as a whole fit and
adds a warning filter.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam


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


class Descent:
    """``torch.optim.Adam`` at its usual settings. `state` holds all that it remembers."""

    def __init__(self, tensors: Iterable[Tensor], rate: float, decay: float) -> None:
        self.tensors = [tensor for tensor in tensors if tensor.requires_grad]
        self.rate, self.decay = rate, decay
        self.state = [
            (torch.zeros_like(tensor), torch.zeros_like(tensor), tensor.new_zeros(()).float())
            for tensor in self.tensors
        ]

    def step(self, loss: Tensor) -> None:
        """Move each tensor that `loss` depends on down its gradient."""
        for tensor in self.tensors:
            tensor.grad = None
        loss.backward()
        used = [
            (tensor, tensor.grad, *state)
            for tensor, state in zip(self.tensors, self.state, strict=True)
            if tensor.grad is not None
        ]
        tensors, gradients, means, squares, steps = map(list, zip(*used, strict=True))
        usual: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "fused": True}
        usual |= {"amsgrad": False, "maximize": False, "lr": self.rate, "weight_decay": self.decay}
        with torch.no_grad():
            adam(tensors, gradients, means, squares, [], steps, **usual)
