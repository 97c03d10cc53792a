"""Giving Eq. 11's average the confidence that the stack's held-out scores have earned.

The stack's weights were fitted to held-out labels, so its logits already allow for the experts'
errors. Averaging over draws of W counts those errors again, and one power takes that back.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import softmax

from bgat_pyro.inference.stacking.shares import matching_intercepts
from bgat_pyro.models.budget import thinned

_POWERS = np.geomspace(0.5, 4, 48)
_CELLS = 50_000


@dataclass(frozen=True, eq=False)
class Calibration:
    """``p ∝ raw^power · exp(intercepts)``. Only given class shares set the intercepts."""

    power: float
    intercepts: np.ndarray

    @classmethod
    def learn(
        cls, raw: np.ndarray, logits: np.ndarray, shares: np.ndarray | None, temperature: float
    ) -> Calibration:
        """Match the mean confidence of `raw` to that of the mean `logits`, times `temperature`."""
        step = 1 + raw.size // _CELLS
        logs = _logs(thinned(raw, step))
        wanted = softmax(thinned(logits, step), axis=1).max(axis=1).mean()
        gaps = np.ascontiguousarray(logs.T - logs.max(axis=1), np.float32)
        reached = [(1 / np.exp(np.float32(power) * gaps).sum(axis=0)).mean() for power in _POWERS]
        power = temperature * float(np.interp(wanted, reached, _POWERS))
        if shares is None:
            return cls(power, np.zeros(raw.shape[1]))
        return cls(
            power,
            matching_intercepts(torch.tensor(power * _logs(raw)), torch.tensor(shares)).numpy(),
        )

    def __call__(self, raw: np.ndarray) -> np.ndarray:
        return softmax(self.power * _logs(raw) + self.intercepts, axis=1)


def _logs(probabilities: np.ndarray) -> np.ndarray:
    return np.log(probabilities.clip(1e-30))
