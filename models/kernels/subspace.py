"""Leading eigenvectors, by subspace iteration."""

from collections.abc import Callable

import torch
from torch import Tensor


def eigen(symmetric: Tensor) -> tuple[Tensor, Tensor]:
    """Return a positive semi-definite matrix's eigenvalues, largest first, and eigenvectors.

    In single precision, LAPACK can fail on the near-zero rows of a matrix of low rank.
    """
    values, vectors = torch.linalg.eigh(symmetric.double())
    return values.flip(0).float().clamp_min(0), vectors.flip(1).float()


def leading_subspace(apply: Callable[[Tensor], Tensor], start: Tensor, rounds: int) -> Tensor:
    """Return an orthonormal basis of the directions that a symmetric map stretches most."""
    basis = start
    for _ in range(rounds):
        basis = apply(basis)
        # Orthonormalising through the Gram matrix is far cheaper than a tall QR.
        energy, axes = eigen(basis.T @ basis)
        basis = basis @ (axes * (energy + 1e-6 * energy[0] + 1e-30).rsqrt())
    return basis


def leading_vectors(
    apply: Callable[[Tensor], Tensor], start: Tensor, rounds: int
) -> tuple[Tensor, Tensor]:
    """Return the leading eigenvectors and eigenvalues of a positive semi-definite map."""
    basis = leading_subspace(apply, start, rounds)
    values, rotation = eigen(basis.T @ apply(basis))
    return basis @ rotation, values
