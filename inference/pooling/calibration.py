"""Calibrating Eq. 11's average on the training labels alone, through their held-out scores."""

import numpy as np
from scipy.special import softmax

_SCALES = np.geomspace(0.05, 10, 60)
_SCORED_LABELS = 2000
# The share of labels assumed wrong, so that one of them cannot flatten every prediction.
_WRONG_LABELS = 0.01


def fit_scale(held_out: np.ndarray, classes: np.ndarray) -> float:
    """Return the posterior geometric mean of the factor from class scores to log-probabilities.

    A few dozen held-out labels fix it only roughly, so it has a prior: Student's t with 2 degrees
    of freedom on its logarithm, centred where the tuning graphs put it, lower for fewer labels.
    The heavy tails let the labels overrule it when the scores are useless or nearly perfect.
    """
    size = held_out.shape[1]
    centre = np.log(1.9) - 0.45 * np.sqrt(size / len(classes))
    log_weights = -1.5 * np.log1p(((np.log(_SCALES) - centre) / 0.18) ** 2 / 2)
    rows = np.flatnonzero(np.bincount(classes)[classes] > 1)
    rows = rows[:: 1 + len(rows) // _SCORED_LABELS]
    for index, scale in enumerate(_SCALES if len(rows) else []):
        right = softmax(scale * held_out[rows], axis=1)[np.arange(len(rows)), classes[rows]]
        log_weights[index] += np.log((1 - _WRONG_LABELS) * right + _WRONG_LABELS / size).sum()
    return float(np.exp(softmax(log_weights) @ np.log(_SCALES)))


def calibrated(raw: np.ndarray, scores: np.ndarray, scale: float) -> np.ndarray:
    """Temper `raw` to the spread of `scores` times `scale`. No node's best class changes."""
    logs = np.log(raw.clip(1e-30))
    logs -= logs.mean(axis=1, keepdims=True)
    return softmax(logs * (scale * scores.std() / max(logs.std(), 1e-3)), axis=1)
