"""Label-free tests of whether edge attributes follow a pattern, against a shuffle of them."""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp

# Deviations from the shuffles' mean past which attributes count as patterned.
_SIGNIFICANT = 5.0
_SHUFFLES = 12
# Columns of noise that are smoothed along the edges, and the rounds of that.
_SIGNALS, _SMOOTHINGS = 8, 3
_POWER_STEPS = 12


def values_have_a_pattern(
    edges: np.ndarray, values: np.ndarray, generator: np.random.Generator
) -> bool:
    """Test whether `values` gather at some nodes, inside communities, or between hidden groups."""
    centred, likeness = values - values.mean(), _likeness(edges, generator)
    growth = _growth(edges, 1, generator)

    def statistics(order: np.ndarray) -> list[float]:
        return [_unevenness(edges.ravel(), order.repeat(2)), order @ likeness, growth(order)]

    shuffles = [statistics(generator.permutation(centred)) for _ in range(_SHUFFLES)]
    return _stands_out(statistics(centred), shuffles)


def direction_has_a_pattern(edges: np.ndarray, generator: np.random.Generator) -> bool:
    """Test whether in- and out-degrees, or flows between hidden groups, differ from coin flips'."""
    if not len(edges):
        return False
    growth = _growth(edges, -1, generator)

    def statistics(signs: np.ndarray) -> list[float]:
        return [_unevenness(edges.ravel(), np.column_stack([signs, -signs]).ravel()), growth(signs)]

    flips = [statistics(generator.choice([-1.0, 1.0], len(edges))) for _ in range(_SHUFFLES)]
    return _stands_out(statistics(np.ones(len(edges))), flips)


def _stands_out(observed: list[float], shuffled: list[list[float]]) -> bool:
    gaps = abs(observed - np.mean(shuffled, axis=0))
    return bool((gaps > _SIGNIFICANT * np.std(shuffled, axis=0, ddof=1) + 1e-9).any())


def _unevenness(ends: np.ndarray, values: np.ndarray) -> float:
    """Return the spread of nodes' sums of `values`, over what their degrees alone would give."""
    return float((np.bincount(ends, values) ** 2 / np.bincount(ends).clip(1)).sum())


def _likeness(edges: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """Return how far each edge lies inside a community, whose nodes get like smoothed noise."""
    degrees = np.bincount(edges.ravel()).clip(1)[:, None]
    links = sp.csr_array((np.ones(len(edges)), tuple(edges.T)), (len(degrees),) * 2)
    signal = generator.standard_normal((len(degrees), _SIGNALS))
    for _ in range(_SMOOTHINGS):
        signal = (signal + (links @ signal + links.T @ signal) / degrees) / 2
        signal -= signal.mean(axis=0)
    signal /= np.linalg.norm(signal, axis=1, keepdims=True) + 1e-30
    return np.einsum("ed,ed->e", signal[edges[:, 0]], signal[edges[:, 1]])


def _growth(
    edges: np.ndarray, backwards: int, generator: np.random.Generator
) -> Callable[[np.ndarray], float]:
    """Return a function from the edges' values to about the norm of the matrix that they fill.

    An edge counts `backwards` times its value in the other direction. Groups whose edges share a
    sign raise the norm above that of random signs, even if the edges themselves are random.
    """
    degrees = np.bincount(edges.ravel())
    scale = (degrees + degrees.mean())[edges].prod(axis=1) ** -0.5
    start = generator.standard_normal(len(degrees))

    def norm(values: np.ndarray) -> float:
        matrix, vector = sp.coo_array((scale * values, tuple(edges.T)), start.shape * 2), start
        for _ in range(_POWER_STEPS):
            vector = vector / (np.linalg.norm(vector) + 1e-30)
            vector = matrix @ vector + backwards * (vector @ matrix)
        return float(np.linalg.norm(vector))

    return norm
