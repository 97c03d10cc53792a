"""Scores of predicted probabilities against true classes."""

import numpy as np

_BINS = 15


def scores(probabilities: np.ndarray, classes: np.ndarray) -> dict[str, float]:
    """Return accuracy in %, calibration error over 15 equal bins, log loss and Brier score."""
    confidence, right = probabilities.max(axis=1), probabilities.argmax(axis=1) == classes
    true = probabilities[np.arange(len(classes)), classes]
    bins = np.minimum(confidence * _BINS, _BINS - 1).astype(int)
    return {
        "accuracy": 100 * float(right.mean()),
        "calibration error": float(
            np.abs(np.bincount(bins, confidence - right)).sum() / len(classes)
        ),
        "log loss": float(-np.log(true.clip(1e-12)).mean()),
        "Brier score": float((np.square(probabilities).sum(axis=1) - 2 * true + 1).mean()),
    }
