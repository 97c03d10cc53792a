"""The paper's optimiser: preconditioned stochastic gradients in the expanded-mean form."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.distributions import Beta

from bgat_pyro.inference.adam import ShortDescent
from bgat_pyro.inference.engines.chains import Chain, LossTrace, progress, run_chains
from bgat_pyro.inference.engines.retry import NonFiniteRetry, finite_gradients
from bgat_pyro.inference.engines.target import (
    Model,
    Site,
    Target,
    as_shares,
    concentration,
    has_family,
    log_prob,
)
from bgat_pyro.models.protocols import Draws, Params
from bgat_pyro.models.settings import check_count, check_positive, describe

SMALLEST_SHARE = 1e-10
"""A weight stays above this share of its row's largest, since one at zero could never grow."""

LARGEST_LOSS = 0.5
"""The share of a weight that one step may remove."""


@dataclass(frozen=True, repr=False)
class MAP:
    """Find one most probable ζ, as the paper does (§V-C).

    Each Dirichlet or Beta site is written as normalised weights θ_k ~ Gamma(c_k, ρ), and

        θ ← θ + ε_t · (c − 1 − ρθ + θ ∂log p(G_obs | ζ)/∂θ),    ε_t = ε0 (τ + t)^−κ.

    Any other site takes Adam steps of size ε_t in real coordinates.

    Parameters
    ----------
    steps
        The number of updates.
    batch
        n, the rows (nodes) of a Dirichlet site that a step updates. ``None`` updates all.
    epsilon, tau, kappa
        ε0, τ and κ of the step size.
    eta, alpha
        c for Beta and for Dirichlet sites. By default the model's own, raised to at least 1 since
        a smaller one has no mode. For the default `MMSBM` that gives the paper's η = α = 1.
    rho
        ρ, the rate of the weights' Gamma priors.
    """

    steps: int = 500
    batch: int | None = 500
    epsilon: float = 1.0
    tau: float = 1024.0
    kappa: float = 0.5
    eta: float | None = None
    alpha: float | None = None
    rho: float = 0.001

    stochastic: ClassVar[bool] = True
    __repr__ = describe

    def __post_init__(self) -> None:
        check_count("steps", self.steps)
        if self.batch is not None:
            check_count("batch", self.batch)
        for name in ("epsilon", "tau", "kappa", "rho"):
            check_positive(name, getattr(self, name))
        for name in ("eta", "alpha"):
            if (value := getattr(self, name)) is not None:
                check_positive(name, value)
                if value < 1:
                    raise ValueError(f"{name} must be at least 1 for a mode to exist, not {value}")

    def run(self, model: Model, data: Any, start: Params, seed: int) -> Draws:
        """Return the last step as a single draw. The history holds ``objective``."""
        return run_chains(self._ascend, [(model, data, start)], seed, None, "point")

    def loss_trace(self, draws: Draws) -> LossTrace:
        """Return the log-density at each step."""
        return LossTrace("log-density", draws.history["objective"], np.array([False]))

    def _ascend(self, target: Target, number: int) -> Chain:
        shares = {name: as_shares(target.latent[name]) for name in target.sticks}
        weights = {name: rows.clamp(min=SMALLEST_SHARE) for name, rows in shares.items()}
        free = {name: value for name, value in target.free_start().items() if name not in weights}
        descent = ShortDescent([value.requires_grad_() for value in free.values()], 0)
        objectives = np.empty(self.steps)
        retry = NonFiniteRetry("log-density")
        for step in progress(self.steps, "MAP"):
            leaves = {name: value.detach().requires_grad_() for name, value in weights.items()}
            objective, sites = _objective(target, leaves, free)
            while retry.spoil(objective.item()):
                objective, sites = _objective(target, leaves, free)
            objectives[step] = objective.item()
            gradients = finite_gradients(objective, [*leaves.values(), *free.values()])
            size = self.epsilon * (self.tau + step) ** -self.kappa
            for name, gradient in zip(leaves, gradients, strict=False):
                weights[name] = self._update(weights[name], gradient, sites[name], size)
            for value, gradient in zip(free.values(), gradients[len(leaves) :], strict=True):
                value.grad = -gradient
            descent.rate = size
            descent.step()
        chain = Chain(history={"objective": objectives})
        chain.store(0, 1, target.completed(_values(target, weights, free)))
        return chain

    def _update(self, weights: Tensor, gradient: Tensor, site: Site, size: float) -> Tensor:
        is_beta = has_family(site, Beta)
        fixed = self.eta if is_beta else self.alpha
        shape = fixed or concentration(site).detach().clamp(min=1)
        change = size * (shape - 1 + weights * (gradient - self.rho))
        if self.batch and not is_beta and weights.ndim > 1 and len(weights) > self.batch:
            change[torch.randperm(len(weights))[self.batch :]] = 0
        # The likelihood sees only a row's proportions, so its total is free and acts as an inverse
        # step size. Where a step would overshoot zero, the total grows until the step is stable.
        loss = (-change / weights).amax(-1, keepdim=True)
        weights = weights * torch.where(loss > LARGEST_LOSS, 2 * loss / LARGEST_LOSS, 1)
        weights = weights + torch.minimum(change, weights)
        return torch.maximum(weights, SMALLEST_SHARE * weights.amax(-1, keepdim=True))


def _objective(target: Target, weights: Params, free: Params) -> tuple[Tensor, dict[str, Site]]:
    """Return the log-density without the Gamma priors, which `MAP._update` adds, and the sites."""
    values = _values(target, weights, free)
    sites = target.sites(values)
    terms = [log_prob(site) for name, site in sites.items() if name not in weights]
    terms += [
        target.transforms[name].log_abs_det_jacobian(value, values[name]).sum()
        for name, value in free.items()
    ]
    # A concentration that is itself latent needs the gradient of its site's density to learn from.
    for name in weights:
        if concentration(sites[name]).requires_grad:
            density = sites[name]["fn"].log_prob(values[name].detach()).sum()
            terms.append(density - density.detach())
    return torch.stack(terms).sum(), sites


def _values(target: Target, weights: Params, free: Params) -> Params:
    shares = {name: rows / rows.sum(-1, keepdim=True) for name, rows in weights.items()}
    return target.constrain(free) | {
        name: target.from_shares(name, shares[name]) for name in shares
    }
