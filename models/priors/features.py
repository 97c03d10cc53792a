"""p(X | ζ): the nodes' features, as a block model with ``features=True`` generates them."""

from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pyro
import pyro.distributions as dist
import scipy.sparse as sp
import torch
from torch import Tensor

from bgat_pyro.graph import Graph
from bgat_pyro.models.inputs.features import Matrix, Scales, as_dense, balanced
from bgat_pyro.models.priors.pairs import TINY
from bgat_pyro.models.priors.sites import per_draw, run_model
from bgat_pyro.models.protocols import Params

DIRECTIONS = 128
"""More words, or more numbers, than this are reduced to so many directions."""

POWER_STEPS = 5
"""Steps of subspace iteration on the features. Any basis near the leading one will do."""

LEAST_NOISE, MOST_NOISE = 0.25, 1.25
"""Of a standardised number within a community. Without a least, ties would outweigh all edges."""

# Each start of a fit asks for them, and their reduction must not run again.
_observed: WeakKeyDictionary[Graph, "ObservedFeatures"] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class ObservedFeatures:
    """A node picks a community from its memberships, and the community draws its features.

    Attributes
    ----------
    numbers, known
        (N, D) standardised numbers, normal about the community's means, and 0 at each gap.
    counts
        (N, C) Poisson counts. For a category's indicators that amounts to a categorical.
    prominence
        (D,) How far each number varied beside the others that were reduced with it, or else 1.
    """

    numbers: Tensor
    known: Tensor
    prominence: Tensor
    counts: Tensor

    def observe(self, prior: Any, params: Params, graph: Graph) -> None:
        """Add the communities' ``feature_*`` sites, and the likelihood ``features``."""
        beliefs = self._beliefs(prior.memberships(params).shape[-1])
        drawn = {name: pyro.sample(name, belief.to_event()) for name, belief in beliefs.items()}

        def total(draw: Params) -> Tensor:
            shares = prior.memberships(draw).clamp(min=TINY).log()
            return (shares + self.log_likelihoods(draw)).logsumexp(1).sum()

        shapes = {name: belief.mean for name, belief in beliefs.items()}
        pyro.factor(
            "features", per_draw(total, params | drawn, lambda: run_model(prior, graph) | shapes)
        )

    def log_likelihoods(self, params: Params) -> Tensor:
        """Return log p(x_i | community k), (N, K), up to a constant."""
        terms = []
        if (means := params.get("feature_means")) is not None:
            numbers, known, noise = (
                self.numbers.to(means),
                self.known.to(means),
                params["feature_noise"],
            )
            own = numbers.square() @ noise**-2 / 2 + known @ noise.log()
            pull = means / noise**2
            terms.append(numbers @ pull.T - known @ (pull * means).T / 2 - own[:, None])
        if (rates := params.get("feature_rates")) is not None:
            terms.append(self.counts.to(rates) @ rates.log().T - rates.sum(1))
        return sum(terms[1:], terms[0])

    def start(self, start: Params, graph: Graph) -> Params:
        """Return each site at the value that suits the memberships in `start`."""
        soft, found = start["memberships"].cpu(), {}
        if self.numbers.numel():
            sizes = soft.T @ self.known + 1
            means = found["feature_means"] = soft.T @ self.numbers / sizes
            residual = self.numbers.square().sum(0) - (sizes * means**2).sum(0)
            variance = (residual / self.known.sum(0).clamp(min=1)).clamp(min=0)
            found["feature_noise"] = variance.sqrt().clamp(1.1 * LEAST_NOISE, 1)
        if self.counts.numel():
            totals = soft.T @ self.counts + 1
            found["feature_rates"] = totals / (soft.sum(0)[:, None] + 1 / self.counts.mean(0))
        return found

    def _beliefs(self, communities: int) -> dict[str, Any]:
        beliefs: dict[str, Any] = {}
        if width := self.numbers.shape[1]:
            beliefs["feature_means"] = dist.Normal(torch.zeros(communities, width), 1.0)
            beliefs["feature_noise"] = dist.Uniform(torch.full((width,), LEAST_NOISE), MOST_NOISE)
        if width := self.counts.shape[1]:
            ones = torch.ones(communities, width)
            beliefs["feature_rates"] = dist.Gamma(ones, 1 / self.counts.mean(0).to(ones))
        return beliefs


def observed_features(graph: Graph) -> ObservedFeatures:
    """Sort the graph's columns into numbers and counts, and reduce either kind if it is wide."""
    if graph not in _observed:
        if graph.features is None:
            raise ValueError("features=True needs features, and the graph has none")
        features = graph.features
        low, high = (as_dense(extreme(axis=0)).ravel() for extreme in (features.min, features.max))
        filled = as_dense((features != 0).sum(axis=0)).ravel()
        indicator = np.isclose(as_dense(features.sum(axis=0, dtype=float)).ravel(), high * filled)
        counted = (low == 0) & (indicator | (filled <= graph.num_nodes / 2))
        numbers = as_dense(features[:, (low < high) & ~counted])
        counts = features[:, (low < high) & counted]
        if not numbers.size and not counts.shape[1]:
            raise ValueError("features=True needs features that differ between nodes")
        # A reader centres each column of numbers, and writes a blank as exactly 0.
        blocks = [_standardised(numbers, (numbers != 0) | (graph.transforms is None))]
        if numbers.shape[1] > DIRECTIONS:
            blocks = [_reduced(blocks[0][0], numbers)]
        if counts.shape[1] > DIRECTIONS:
            blocks.append(_reduced(balanced(counts), counts))
            counts = counts[:, :0]
        counts = as_dense(counts)
        usual = counts.sum(0) / (counts > 0).sum(0)
        parts = (*map(np.hstack, zip(*blocks, strict=True)), np.log2(1 + counts / usual))
        _observed[graph] = ObservedFeatures(*(torch.tensor(part).float() for part in parts))
    return _observed[graph]


def leading_directions(matrix: Matrix, directions: int) -> np.ndarray:
    """Return centred rows in the matrix's leading singular directions, at unit length."""
    basis = np.eye(matrix.shape[1], directions)[:, : matrix.shape[1]]
    if matrix.shape[1] > directions:
        basis = np.random.default_rng(0).standard_normal(basis.shape)
        for _ in range(POWER_STEPS):
            basis = np.linalg.qr(matrix.T @ (matrix @ basis)).Q
    points = matrix @ basis.astype(np.float32)
    points -= points.mean(0)
    return (points / (np.linalg.norm(points, axis=1, keepdims=True) + 1e-12)).astype(np.float32)


def _reduced(matrix: Matrix, given: Matrix) -> tuple[np.ndarray, ...]:
    """Reduce `matrix`. A node that was `given` nothing but zeros is a gap."""
    points = leading_directions(matrix, min(DIRECTIONS, matrix.shape[0] // 4 + 1))
    filled = np.diff(sp.csr_array(given).indptr) > 0
    scaled, known, _ = _standardised(points, np.broadcast_to(filled[:, None], points.shape))
    return scaled, known, points.std(0) / (points.std(0).max() + TINY)


def _standardised(numbers: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, ...]:
    scaled = np.zeros(numbers.shape, np.float32)
    for column, rows in enumerate(known.T):
        values = numbers[rows, column, None]
        scaled[rows, column] = Scales.learn(values)(values)[:, 0]
    return scaled, known, np.ones(numbers.shape[1])
