"""Carrying on after a rare draw whose density or gradient is not finite."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from bgat_pyro.inference.adam import finite

PATIENCE = 20
"""This many failed steps in a row are a fault of the model, and no rare draw."""


def finite_gradients(objective: Tensor, tensors: Sequence[Tensor]) -> list[Tensor]:
    """Return the gradients of `objective`, with 0 for each entry that is not finite."""
    if not objective.requires_grad:
        return [torch.zeros_like(tensor) for tensor in tensors]
    gradients = torch.autograd.grad(objective, tensors, materialize_grads=True)
    return [finite(gradient) for gradient in gradients]


@dataclass
class NonFiniteRetry:
    """Counts the steps in a row at which the `quantity` that an engine follows was not finite."""

    quantity: str
    in_a_row: int = 0

    def spoil(self, value: float) -> bool:
        """Return whether the step that gave `value` must be dropped."""
        self.in_a_row = 0 if math.isfinite(value) else self.in_a_row + 1
        if self.in_a_row >= PATIENCE:
            raise FloatingPointError(
                f"the {self.quantity} was {value} at {PATIENCE} steps in a row, so the model gives "
                "no finite density where the fit has taken it"
            )
        return self.in_a_row > 0
