"""Eq. 11, with the variance that each level of its draws contributes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from joblib import Parallel, delayed
from torch import Tensor

from bgat_pyro.inference.classifier.predictor import Predictor
from bgat_pyro.inference.isolation import child_seed, isolated
from bgat_pyro.models.protocols import Params
from bgat_pyro.models.settings import check_count, describe

KEPT_BYTES = 32 * 2**20
"""Draws of the class probabilities are thinned to fit in this."""

DrawGraph = Callable[[Params, np.random.Generator], np.ndarray]


@dataclass(frozen=True, repr=False)
class Averaging:
    """The numbers of draws in Eq. 11.

    Parameters
    ----------
    parameters
        V, draws of ζ. No more are used than the engine gave, so MAP uses one.
    graphs
        N_G, graphs for each ζ.
    weights
        S, dropout draws for each graph.
    """

    parameters: int = 4
    graphs: int = 3
    weights: int = 3

    __repr__ = describe

    def __post_init__(self) -> None:
        for name in ("parameters", "graphs", "weights"):
            check_count(name, getattr(self, name))


@dataclass(frozen=True, eq=False)
class Average:
    """Eq. 11's result.

    Attributes
    ----------
    mean
        (N, K) class probabilities.
    variances
        (4, N), summed over classes: the variance of a node's class due to ζ, the graph and the
        weights, and what remains. NaN marks a level with one draw, whose share falls to the next.
    expected_entropy
        (N,), the mean entropy of single draws.
    error
        (N,), the Monte Carlo standard error of `mean`, as a length over classes.
    kept
        (draws, N, K), evenly thinned single draws.
    """

    mean: np.ndarray
    variances: np.ndarray
    expected_entropy: np.ndarray
    error: np.ndarray
    kept: np.ndarray


class _Moments:
    """The running mean of (K, N) draws and their variance summed over classes, after Welford."""

    def __init__(self) -> None:
        self.count = 0

    def add(self, draw: Tensor) -> None:
        self.count += 1
        if self.count == 1:
            self.mean, self.squares = draw.clone(), draw.new_zeros(draw.shape[1])
            return
        gap = draw - self.mean
        self.mean.add_(gap, alpha=1 / self.count)
        self.squares += gap.square_().sum(0) * (1 - 1 / self.count)

    @property
    def variance(self) -> Tensor:
        return self.squares / max(self.count - 1, 1)


def _given_parameters(
    predictor: Predictor,
    draw_graph: DrawGraph,
    params: Params,
    sizes: Averaging,
    seed: int,
    keep: set[int],
) -> tuple[Tensor, Tensor, list[np.ndarray]]:
    """Run Eq. 11's two inner sums for one ζ."""
    generator, over_graphs, kept = np.random.default_rng(seed), _Moments(), []
    within, entropy = predictor.offsets.new_zeros((2, len(predictor.offsets)))
    with isolated(seed), torch.no_grad():
        predictor.draw_weights(True)
        for a in range(sizes.graphs):
            graph, over_weights = predictor.adjacency(draw_graph(params, generator)), _Moments()
            for s in range(sizes.weights):
                logs = predictor.logits(graph).T.contiguous().log_softmax(0)
                probabilities = logs.exp()
                over_weights.add(probabilities)
                entropy -= (probabilities * logs).sum(0) / (sizes.graphs * sizes.weights)
                if a * sizes.weights + s in keep:
                    kept.append(probabilities.T.cpu().numpy())
            over_graphs.add(over_weights.mean)
            within += over_weights.variance / sizes.graphs
        return over_graphs.mean, torch.stack([over_graphs.variance, within, entropy]), kept


def equation_11(
    predictor: Predictor,
    draw_graph: DrawGraph,
    draws: Sequence[Params],
    sizes: Averaging,
    seed: int,
) -> Average:
    """Average p(Z | W_s, G_a, X) over the V `draws` of ζ, N_G graphs and S dropout masks.

    Each ζ is one joblib task. Memory holds a few (N, K) arrays, whatever V · N_G · S is.
    """
    each, shape = sizes.graphs * sizes.weights, predictor.offsets.shape
    total = len(draws) * each
    kept_count = min(total, KEPT_BYTES // (4 * shape.numel()))
    keep = np.arange(kept_count) * total // max(kept_count, 1)
    tasks = (
        delayed(_given_parameters)(
            predictor, draw_graph, params, sizes, child_seed(seed, v), set(keep - v * each)
        )
        for v, params in enumerate(draws)
    )
    overall, kept = _Moments(), []
    inner = predictor.offsets.new_zeros((3, shape[0]))
    for mean, spreads, some in Parallel(return_as="generator", max_nbytes=None)(tasks):
        with isolated(0):
            overall.add(mean)
            inner += spreads / len(draws)
        kept += some

    between, (among_graphs, among_weights, entropy) = (
        overall.variance.cpu().numpy(),
        inner.cpu().numpy(),
    )
    probabilities = overall.mean.T.cpu().numpy().astype(np.float64, order="C")
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    counts = np.array([len(draws), sizes.graphs, sizes.weights])
    variances, error = _split(
        np.stack([between, among_graphs, among_weights]), counts, probabilities
    )
    return Average(
        probabilities, variances, entropy, error, np.array(kept, np.float32).reshape(-1, *shape)
    )


def _split(
    observed: np.ndarray, counts: np.ndarray, mean: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Turn the variances among each level's means into its own share, and the error of `mean`.

    A mean of n draws still carries 1/n of their variance, which is taken off the level above.
    """
    shares, carried = np.full(observed.shape, np.nan), np.zeros(observed.shape[1])
    for level in (2, 1, 0):
        if counts[level] > 1:
            shares[level] = (observed[level] - carried).clip(0)
            carried = observed[level] / counts[level]
    remainder = (1 - np.square(mean).sum(axis=1) - np.nansum(shares, axis=0)).clip(0)
    error = np.sqrt(carried) if counts.max() > 1 else np.full(len(mean), np.nan)
    return np.vstack([shares, remainder]).astype(np.float32), error.astype(np.float32)
