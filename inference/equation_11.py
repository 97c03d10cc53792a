"""Eq. 11, with the variance that each level of its draws contributes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from joblib import Parallel, delayed
from torch import Tensor

from bgat_pyro.inference.isolation import child_seed, isolated
from bgat_pyro.inference.predictor import Predictor, Zeta
from bgat_pyro.inference.settings import Averaging

KEPT_BYTES = 32 * 2**20
"""Draws of the class probabilities are thinned to fit in this."""


@dataclass(frozen=True, eq=False)
class Marginals:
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


def _given_zeta(
    model: Predictor, zeta: Zeta, sizes: Averaging, seed: int, keep: set[int]
) -> tuple[Tensor, Tensor, Tensor, list[np.ndarray]]:
    """Run Eq. 11's two inner sums for one ζ.

    A graph's random numbers do not depend on ζ, nor W's on either. So a level that changes nothing
    gives the very same probabilities, and has a variance of exactly 0.
    """
    over_graphs, kept, passes = _Moments(), [], sizes.graphs * sizes.weights
    within, entropy, mean_logs = (torch.zeros((), device=model.inputs.device) for _ in range(3))
    for a in range(sizes.graphs):
        over_weights = _Moments()
        with isolated(child_seed(seed, 0, a)), torch.no_grad():
            sample = model.source.draw(zeta, np.random.default_rng(child_seed(seed, 0, a)))
            logits = model.on(sample, zeta)
        for s in range(sizes.weights):
            with isolated(child_seed(seed, 1, s)), torch.no_grad():
                logs = logits(s).T.contiguous().log_softmax(0)
                over_weights.add(probabilities := logs.exp())
                entropy = entropy - (probabilities * logs).sum(0) / passes
                mean_logs = mean_logs + logs / passes
            if a * sizes.weights + s in keep:
                kept.append(probabilities.T.cpu().numpy())
        with isolated(0):
            over_graphs.add(over_weights.mean)
            within = within + over_weights.variance / sizes.graphs
    return over_graphs.mean, mean_logs, torch.stack([over_graphs.variance, within, entropy]), kept


def equation_11(
    model: Predictor, draws: Sequence[Zeta], sizes: Averaging, seed: int, certain: bool = False
) -> tuple[Marginals, np.ndarray]:
    """Average p(Z | W_s, G_a, X) over the V `draws` of ζ, N_G graphs and S draws of W.

    Also return the (N, K) mean logits. Each ζ is one joblib task. If ζ is `certain`, its one draw
    shows its whole variance, which is 0.
    """
    each, shape = sizes.graphs * sizes.weights, (model.source.sample.size, model.classes)
    kept_count = min(len(draws) * each, KEPT_BYTES // (4 * shape[0] * shape[1]))
    keep = np.arange(kept_count) * len(draws) * each // max(kept_count, 1)
    tasks = (
        delayed(_given_zeta)(model, zeta, sizes, seed, set(keep - v * each))
        for v, zeta in enumerate(draws)
    )
    means, logs, spreads, kept = zip(*Parallel(max_nbytes=None)(tasks), strict=True)
    with isolated(0):
        overall = _Moments()
        for mean in means:
            overall.add(mean)
        among_graphs, among_weights, entropy = torch.stack(spreads).mean(0).cpu().numpy()
        levels = np.stack([overall.variance.cpu().numpy(), among_graphs, among_weights])
        logits = torch.stack(logs).mean(0).T.cpu().numpy()
    probabilities = overall.mean.T.cpu().numpy().astype(np.float64, order="C")
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    counts = np.array([np.inf if certain else len(draws), sizes.graphs, sizes.weights])
    variances, error = _split(levels, counts, probabilities, centred=model.stack is not None)
    single = np.array([draw for some in kept for draw in some], np.float32).reshape(-1, *shape)
    return Marginals(probabilities, variances, entropy, error, single), logits


def _split(
    levels: np.ndarray, counts: np.ndarray, mean: np.ndarray, centred: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return each level's variance with the remainder, and the error of `mean`.

    Draws of W that are `centred` on their mean leave an error of the second order alone.
    """
    shares = np.where(counts[:, None] > 1, levels, np.nan)
    remainder = (1 - np.square(mean).sum(axis=1) - np.nansum(shares, axis=0)).clip(0)
    repeated = (counts[np.isfinite(counts)] > 1).any()
    squares = levels ** np.array([[1], [1], [1 + centred]]) / counts[:, None]
    error = np.sqrt(squares.sum(axis=0)) if repeated else np.full(len(mean), np.nan)
    return np.vstack([shares, remainder]).astype(np.float32), error.astype(np.float32)
