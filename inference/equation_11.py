"""Eq. 11, with the variance that each level of its draws contributes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from joblib import Parallel, delayed, effective_n_jobs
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


class _OverWeights(NamedTuple):
    """Eq. 11's innermost sum, for one ζ and one graph. Tables are (K, N)."""

    mean: Tensor
    logs: Tensor
    variance: Tensor
    entropy: Tensor
    kept: list[np.ndarray]


def _over_weights(
    logits: Callable[[int], Tensor], count: int, seed: int, keep: np.ndarray
) -> _OverWeights:
    moments, kept = _Moments(), []
    entropy = total = torch.zeros(())
    for s in range(count):
        with isolated(child_seed(seed, 1, s)), torch.no_grad():
            logs = logits(s).T.contiguous().log_softmax(0)
            moments.add(probabilities := logs.exp())
            entropy, total = entropy - (probabilities * logs).sum(0), logs.add_(total)
        if keep[s]:
            kept.append(probabilities.T.cpu().numpy())
    return _OverWeights(moments.mean, total / count, moments.variance, entropy / count, kept)


def _on_graph(
    model: Predictor, draws: Sequence[Zeta], a: int, seed: int, keep: np.ndarray
) -> list[_OverWeights]:
    """Draw the graph numbered `a` for each ζ, and sum over W. `keep` marks (ζ, W) draws to keep.

    A graph's random numbers do not depend on ζ, nor W's on either. So a level that changes nothing
    gives the very same probabilities, and has a variance of exactly 0.
    """
    found, graph_seed = list[_OverWeights](), child_seed(seed, 0, a)
    for zetas in model.source.sharing_graphs(draws):
        with isolated(graph_seed), torch.no_grad():
            each = model.on(model.source.draw(zetas[0], np.random.default_rng(graph_seed)), zetas)
        for _ in zetas:
            with isolated(graph_seed), torch.no_grad():
                logits = next(each)
            found.append(_over_weights(logits, keep.shape[1], seed, keep[len(found)]))
    return found


def equation_11(
    model: Predictor, draws: Sequence[Zeta], sizes: Averaging, seed: int, certain: bool = False
) -> tuple[Marginals, np.ndarray]:
    """Average p(Z | W_s, G_a, X) over the V `draws` of ζ, N_G graphs and S draws of W.

    Also return the (N, K) mean logits. Each graph is one joblib task. If ζ is `certain`, its one
    draw shows its whole variance, which is 0.
    """
    shape = model.source.sample.size, model.classes
    keep = np.zeros((sizes.graphs, len(draws), sizes.weights), bool)
    kept_count = min(keep.size, KEPT_BYTES // (4 * shape[0] * shape[1]))
    keep.flat[np.arange(kept_count) * keep.size // max(kept_count, 1)] = True
    # Only as many graphs' results are held at once as there are workers.
    batches = np.array_split(range(sizes.graphs), -(-sizes.graphs // effective_n_jobs(None)))
    results = (
        Parallel(max_nbytes=None)(delayed(_on_graph)(model, draws, a, seed, keep[a]) for a in batch)
        for batch in batches
    )
    over_graphs, kept = [_Moments() for _ in draws], []
    logits = among_weights = entropy = np.zeros(1, np.float32)
    for found in chain.from_iterable(results):
        for moments, each in zip(over_graphs, found, strict=True):
            with isolated(0):
                moments.add(each.mean)
            logits, among_weights, entropy = (
                total + part.cpu().numpy() / keep[..., 0].size
                for total, part in zip((logits, among_weights, entropy), each[1:4], strict=True)
            )
            kept += each.kept
    with isolated(0):
        overall = _Moments()
        for moments in over_graphs:
            overall.add(moments.mean)
        among_graphs = torch.stack([moments.variance for moments in over_graphs]).mean(0)
        levels = np.stack([overall.variance.cpu(), among_graphs.cpu(), among_weights])
    probabilities = overall.mean.T.cpu().numpy().astype(np.float64, order="C")
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    counts = np.array([np.inf if certain else len(draws), sizes.graphs, sizes.weights])
    variances, error = _split(levels, counts, probabilities, centred=model.stack is not None)
    single = np.array(kept, np.float32).reshape(-1, *shape)
    return Marginals(probabilities, variances, entropy, error, single), logits.T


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
