"""Giving a mean-field guide's few global values their full width, by linear response.

Independent factors are as narrow as each value is given all the others. The model's mean curvature
under the guide says how the others would follow it (Giordano, Broderick and Jordan 2015). That
curvature is measured along the global values, and along the directions in which they pull the rest.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from bgat_pyro.inference.engines.target import value_and_gradient
from bgat_pyro.inference.isolation import isolated

DEPTH = 4
"""Sets of directions: the global values, how they pull the rest, how that pulls, and so on."""

CURVATURE_DRAWS, SLOPE_DRAWS = 4, 48
STEP = 0.1
"""Of a finite difference, in standard deviations. Fast likelihoods have no second derivative."""

LEAST_PULL = 0.02
"""A new direction that is pulled less than this changes no width."""

LEAST_CURVATURES = (1e-4, 1e-2, 0.1)
"""Floors to try in turn, since a posterior far from normal bears less widening."""

TOLERATED_LOSS = 1.0
"""About the error with which the change in the ELBO is estimated."""

LARGEST_BASIS = 2**27
"""The most numbers that the directions may take, half a GiB."""


@dataclass(frozen=True)
class Response:
    """Moves standard noise by `shift`, and scales it along each of the orthonormal `axes`."""

    axes: Tensor
    scales: Tensor
    shift: Tensor

    def __call__(self, noise: Tensor) -> Tensor:
        return noise + (self.shift + (self.scales - 1) * (self.axes @ noise)) @ self.axes

    def draws(self, count: int) -> Iterator[Tensor]:
        """Yield moved noise. Along the axes its mean and covariance are exact, if `count` allows.

        Chance alone would put the width of an interval from 200 draws out by 6%.
        """
        along = torch.randn(count, len(self.axes), device=self.axes.device)
        if count > 2 * len(self.axes):
            left, _, right = torch.linalg.svd(along - along.mean(0), full_matrices=False)
            along = count**0.5 * left @ right
        for row in along:
            noise = torch.randn_like(self.axes[0])
            yield self(noise + (row - self.axes @ noise) @ self.axes)


def linear_response(
    log_density: Callable[[Tensor], Tensor], movable: Tensor, few: Tensor
) -> Response | None:
    """Return a map of standard noise that suits `log_density` better, if there is one.

    It takes a Newton step, and is kept only if the ELBO does not fall. `movable` and `few` mark
    the coordinates that may change, and the global ones.
    """
    places = few.nonzero()[: LARGEST_BASIS // (DEPTH * max(len(few), 1))]
    if not len(places):
        return None
    seed = int(torch.randint(2**31, ()))

    def at(draw: int, change: Callable[[Tensor], Tensor] = torch.clone) -> tuple[float, Tensor]:
        # A draw always has the same noise and sampled pairs. Odd draws mirror even ones.
        with isolated(seed + draw // 2):
            noise = (-1) ** draw * torch.randn(len(few), device=few.device)
            value, gradient = value_and_gradient(log_density, change(noise))
        return value, gradient * movable

    def curvature(direction: Tensor) -> Tensor:
        steps = [STEP * (-1) ** draw for draw in range(CURVATURE_DRAWS)]
        rises = [(at(n, (h * direction).add)[1] - slopes[n]) / h for n, h in enumerate(steps)]
        return -torch.stack(rises).mean(0)

    values, slopes = zip(*map(at, range(SLOPE_DRAWS)), strict=True)
    first = torch.zeros(len(places), len(few), device=few.device).scatter_(1, places, 1)
    curvatures, axes = _principal_axes(curvature, first)
    slope = axes @ sum(slopes) / SLOPE_DRAWS
    for least in LEAST_CURVATURES:
        floored = curvatures.abs().clamp(min=least)
        response = Response(axes, floored.rsqrt(), slope / floored)
        gain = sum(at(draw, response)[0] - value for draw, value in enumerate(values))
        if gain / SLOPE_DRAWS + response.scales.log().sum() > -TOLERATED_LOSS:
            return response
    return None


def _principal_axes(curvature: Callable[[Tensor], Tensor], block: Tensor) -> tuple[Tensor, Tensor]:
    """Return the eigenvalues and axes of `curvature` within the Krylov space of `block`'s rows."""
    basis = products = block[:0]
    for _ in range(DEPTH):
        pulls = torch.stack([curvature(direction) for direction in block])
        basis, products = torch.cat([basis, block]), torch.cat([products, pulls])
        for _ in range(2):  # Once leaves the rounding errors of a stiff direction.
            pulls = pulls - pulls @ basis.T @ basis
        _, sizes, directions = torch.linalg.svd(pulls, full_matrices=False)
        if not len(block := directions[sizes > LEAST_PULL]):
            break
    projected = (basis @ products.T).double()
    values, vectors = torch.linalg.eigh((projected + projected.T) / 2)
    return values.float(), vectors.T.float() @ basis
