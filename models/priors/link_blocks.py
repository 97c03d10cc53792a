"""Degree-corrected block models that have not seen the pair which they are asked about."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch.nn.functional import normalize

from bgat_pyro.models.budget import affordable
from bgat_pyro.models.kernels.patterns import Pattern
from bgat_pyro.models.kernels.products import aggregate
from bgat_pyro.models.kernels.subspace import leading_subspace
from bgat_pyro.models.kernels.threads import in_threads

Product = Callable[[Tensor], Tensor]
"""Multiplication by a sparse matrix."""
FOLDS = 3, 5
BLOCKS, NODES_PER_BLOCK = (16, 32), 8
ROUNDS = 4
FRESH_NODES = 10_000
"""Clusters start afresh on a much smaller graph. On a much larger one they go on from the low-rank
basis, without which they would need many more rounds."""
SHARPNESS = 12.0
PRIOR_EDGES = 0.5
"""Each pair of blocks is taken to have had this many edges, and to have been expected to."""


@dataclass(frozen=True, eq=False)
class HeldOutBlocks:
    """The pairs are dealt into folds, and each fold has a model fitted without its edges.

    Attributes
    ----------
    rows, forms
        Each fold has two models, which score the pair (i, j) as ``rows[i] @ form @ rows[j]``. The
        first has memberships, and the edges between two blocks over what their degrees imply.
        The second is a low-rank approximation of the graph, which is finer where it is dense.
    """

    rows: np.ndarray
    forms: np.ndarray

    @classmethod
    def learn(cls, arcs: sp.csr_array) -> Self:
        """Fit each fold's model by mean field from spectral clusters. Draws from torch's seed."""
        nodes, directed = arcs.shape[0], (arcs != arcs.T).nnz > 0
        size = max(min(nodes // NODES_PER_BLOCK, affordable(4 * nodes, *BLOCKS)), 2)
        both = (arcs + 1j * arcs.T).tocsr()  # One layout, with each entry's weight either way.
        pattern = Pattern(both.indptr, both.indices, nodes, "cpu")
        count = affordable(12 * nodes, *FOLDS)
        folds = fold_of(np.column_stack(both.nonzero()), count)
        rows = np.empty((count, 2, nodes, size), np.float16)
        forms = np.empty((count, 2, size, size), np.float32)

        def times(weights: np.ndarray) -> Product:
            return partial(aggregate, pattern, torch.from_numpy(weights.astype("f4"))[:, None])

        def fit(fold: int, seed: int) -> None:
            kept, generator = both.data * (folds != fold), torch.Generator().manual_seed(seed)
            ahead, either = times(kept.real), times(kept.real + kept.imag)
            behind = times(kept.imag) if directed else None
            start = torch.randn(nodes, size, generator=generator)
            basis = _leading(either, start) * nodes**0.5
            forms[fold, 1] = (basis.T @ ahead(basis) / (kept.real.sum() + 1)).numpy()
            shares = _spectral_clusters(either, basis + FRESH_NODES / nodes * start, generator)
            shares, forms[fold, 0] = _mean_field(ahead, behind, shares)
            torch.from_numpy(rows[fold]).copy_(torch.stack([shares, basis]))

        in_threads(fit, range(count), torch.randint(2**31, (count,)).tolist())
        return cls(rows, forms)

    def log_lifts(self, pairs: np.ndarray) -> list[np.ndarray]:
        """Return the blocks' log odds for each pair, and its low-rank entry on a like scale."""
        found, folds = np.empty((2, len(pairs)), np.float32), fold_of(pairs, len(self.rows))
        for fold, (rows, forms) in enumerate(zip(self.rows, self.forms, strict=True)):
            chosen = np.flatnonzero(folds == fold)
            source, target = (
                torch.from_numpy(rows.take(end, 1)).float() for end in pairs[chosen].T
            )
            found[:, chosen] = (source @ torch.tensor(forms)).mul_(target).sum(2).numpy()
        return [np.log(found[0]), np.arcsinh(found[1])]


def fold_of(pairs: np.ndarray, count: int) -> np.ndarray:
    """Return each pair's fold of `count`, by a hash that ignores direction."""
    mixed = (pairs.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed ^= mixed >> np.uint64(29)
    return ((mixed[:, 0] * mixed[:, 1]) >> np.uint64(40)) % np.uint64(count)


def _leading(symmetric: Product, start: Tensor) -> Tensor:
    # The more nodes, the less a random start has in common with any one direction.
    rounds = max(ROUNDS, round(np.log10(len(start))))
    return leading_subspace(lambda axes: symmetric(symmetric(axes)), start, rounds)


def _spectral_clusters(either: Product, start: Tensor, generator: torch.Generator) -> Tensor:
    nodes, size = start.shape
    degrees = either(torch.ones(nodes, 1))
    soft = (degrees + degrees.mean() + 1e-3).rsqrt()
    points = normalize(_leading(lambda axes: either(soft * axes).mul_(soft), start))
    chosen = torch.multinomial(degrees[:, 0] + 1e-6, size, nodes < size, generator=generator)
    centres = points[chosen]
    for _ in range(ROUNDS):
        shares = (SHARPNESS * centres @ points.T).softmax(0)
        centres = normalize(shares @ points)
    return shares.T.contiguous()


def _mean_field(
    forwards: Product, backwards: Product | None, shares: Tensor
) -> tuple[Tensor, np.ndarray]:
    """Without `backwards` the graph is undirected, and each edge is heard once."""
    ways = [forwards] if backwards is None else [forwards, backwards]
    degrees = [way(torch.ones(len(shares), 1))[:, 0] for way in ways]
    total = degrees[0].sum() + 1e-6
    for _ in range(ROUNDS):
        heard, sent, received = forwards(shares), degrees[0] @ shares, degrees[-1] @ shares
        lifts = (shares.T @ heard + PRIOR_EDGES) / (sent.outer(received) / total + PRIOR_EDGES)
        field = torch.addmm((shares.sum(0) + 1).log()[:, None], lifts.log(), heard.T)
        field.addr_(lifts @ received / -total, degrees[0])
        if backwards is not None:
            field.addmm_(lifts.log().T, backwards(shares).T).addr_(
                sent @ lifts / -total, degrees[1]
            )
        shares = shares.lerp_(field.softmax(0).T, 0.5)
    return shares, lifts.numpy()
