"""Degree-corrected block models that have not seen the pair which they are asked about."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp
import torch

from bgat_pyro.models.kernels.subspace import leading_subspace

FOLDS = 5
MOST_BLOCKS, NODES_PER_BLOCK = 32, 8
MOST_CELLS = 2**23
"""A graph of more than 262,144 nodes gets fewer blocks, down to 8, to keep within this."""
ROUNDS = 4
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
        nodes, listed = arcs.shape[0], arcs.tocoo()
        size = int(
            np.clip(min(nodes // NODES_PER_BLOCK, max(MOST_CELLS // nodes, 8)), 2, MOST_BLOCKS)
        )
        folds = fold_of(np.column_stack(listed.coords))
        rows = np.empty((FOLDS, 2, nodes, size), np.float16)
        forms = np.empty((FOLDS, 2, size, size), np.float32)
        for fold in range(FOLDS):
            rest = arcs.copy()
            rest.data[folds == fold] = 0
            rest.eliminate_zeros()
            positions, forms[fold, 1] = _low_rank(rest, size)
            shares, forms[fold, 0] = _mean_field(rest, _spectral_clusters(rest + rest.T, size))
            torch.from_numpy(rows[fold]).copy_(torch.stack([shares, positions]))
        return cls(rows, forms)

    def log_lifts(self, pairs: np.ndarray) -> list[np.ndarray]:
        """Return the blocks' log odds for each pair, and its low-rank entry on a like scale."""
        found, folds = np.empty((2, len(pairs)), np.float32), fold_of(pairs)
        for fold, (rows, forms) in enumerate(zip(self.rows, self.forms, strict=True)):
            chosen = np.flatnonzero(folds == fold)
            source, target = (
                torch.from_numpy(rows.take(end, 1)).float() for end in pairs[chosen].T
            )
            found[:, chosen] = (source @ torch.tensor(forms)).mul_(target).sum(2).numpy()
        return [np.log(found[0]), np.arcsinh(found[1])]


def fold_of(pairs: np.ndarray) -> np.ndarray:
    """Return each pair's fold, by a hash that ignores direction."""
    mixed = (pairs.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed ^= mixed >> np.uint64(29)
    return ((mixed[:, 0] * mixed[:, 1]) >> np.uint64(40)) % np.uint64(FOLDS)


def _leading(symmetric: sp.csr_array, size: int) -> torch.Tensor:
    def twice(axes: torch.Tensor) -> torch.Tensor:
        return torch.from_numpy(symmetric @ (symmetric @ axes.numpy()))

    return leading_subspace(twice, torch.randn(symmetric.shape[0], size), ROUNDS)


def _low_rank(arcs: sp.csr_array, size: int) -> tuple[torch.Tensor, np.ndarray]:
    """Return U and F for which U F Uᵀ is near `arcs` over its density."""
    basis = _leading(arcs + arcs.T, size) * arcs.shape[0] ** 0.5
    return basis, basis.numpy().T @ (arcs @ basis.numpy()) / (arcs.sum() + 1)


def _spectral_clusters(either: sp.csr_array, size: int) -> torch.Tensor:
    degrees = either.sum(1)
    soft = sp.diags_array((degrees + degrees.mean() + 1e-3) ** np.float32(-0.5))
    points = torch.nn.functional.normalize(_leading((soft @ either @ soft).tocsr(), size))
    centres = points[torch.multinomial(torch.from_numpy(degrees) + 1e-6, size, len(points) < size)]
    for _ in range(ROUNDS):
        shares = (SHARPNESS * points @ centres.T).softmax(1)
        centres = torch.nn.functional.normalize(shares.T @ points)
    return shares


def _mean_field(arcs: sp.csr_array, shares: torch.Tensor) -> tuple[torch.Tensor, np.ndarray]:
    out, into = (torch.from_numpy(arcs.sum(axis)) for axis in (1, 0))
    total, backwards = out.sum() + 1e-6, arcs.T.tocsr()
    weight = 0.5 if (arcs != backwards).nnz == 0 else 1.0  # An undirected edge is listed twice.
    for _ in range(ROUNDS):
        ahead = torch.from_numpy(arcs @ shares.numpy())
        behind = ahead if weight < 1 else torch.from_numpy(backwards @ shares.numpy())
        sent, received = out @ shares, into @ shares
        lifts = (shares.T @ ahead + PRIOR_EDGES) / (sent.outer(received) / total + PRIOR_EDGES)
        field = (ahead @ lifts.log().T).addmm_(behind, lifts.log())
        field.addr_(out, lifts @ received / -total).addr_(into, sent @ lifts / -total)
        shares = shares.lerp(field.mul_(weight).add_((shares.sum(0) + 1).log()).softmax(1), 0.5)
    return shares, lifts.numpy()
