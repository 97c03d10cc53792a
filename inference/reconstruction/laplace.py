"""A normal approximation at the mode, for a model with few parameters and much data."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from pyro.infer.autoguide import init_to_value
from pyro.infer.mcmc.util import initialize_model
from scipy.optimize import minimize
from torch import Tensor

from bgat_pyro.inference.engines.target import unvalidated
from bgat_pyro.inference.isolation import isolated
from bgat_pyro.models.protocols import Draws, Params
from bgat_pyro.models.settings import describe

TOLERANCE = 3e-5
"""A step that gains less than this share of the log density ends the climb."""
LEAST_CURVATURE = 1.0
"""L-BFGS may stop short of the mode, where a direction can be flat or bend the wrong way."""


@dataclass(frozen=True, repr=False)
class Laplace:
    """Climb by at most `steps` of L-BFGS, and take `draws` there. One draw is the mode itself."""

    steps: int = 10
    draws: int = 100

    stochastic: ClassVar[bool] = False
    __repr__ = describe

    def run(self, model: Any, data: Any, start: Params, seed: int) -> Draws:
        """Fit ``model(data)``, in real coordinates."""
        with isolated(seed), unvalidated():
            free, potential, transforms, _ = initialize_model(
                model, (data,), max_plate_nesting=1, init_strategy=init_to_value(values=start)
            )

            def unpack(flat: Tensor) -> Params:
                parts = zip(
                    free.items(), flat.split([v.numel() for v in free.values()]), strict=True
                )
                return {name: part.view(value.shape) for (name, value), part in parts}

            def with_slope(position: np.ndarray) -> tuple[float, np.ndarray]:
                flat = torch.tensor(position, dtype=torch.float32, requires_grad=True)
                height = potential(unpack(flat))
                return height.item(), torch.autograd.grad(height, flat)[0].double().numpy()

            first = torch.cat([value.detach().ravel() for value in free.values()]).double().numpy()
            options = {"maxiter": self.steps, "ftol": TOLERANCE}
            found = minimize(with_slope, first, jac=True, method="L-BFGS-B", options=options)
            points = torch.tensor(found.x, dtype=torch.float32)[None]
            if self.draws > 1:
                hessian = torch.autograd.functional.hessian(
                    lambda x: potential(unpack(x)), points[0]
                )
                curvatures, axes = torch.linalg.eigh(hessian.double())
                noise = torch.randn(self.draws // 2, len(first))
                noise = noise @ (axes * curvatures.clamp(min=LEAST_CURVATURE).rsqrt()).T.float()
                points = points + torch.stack([noise, -noise], 1).flatten(0, 1)
            each = [unpack(point) for point in points]
            samples = {
                name: transforms[name].inv(torch.stack([draw[name] for draw in each])).numpy()[None]
                for name in free
            }
        return Draws(samples, "variational" if self.draws > 1 else "point")
