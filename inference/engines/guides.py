"""Variational families: the default mean-field one, and a wrapper for a user's Pyro guide."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import pyro
import torch
from pyro import poutine
from pyro.infer import Trace_ELBO
from pyro.infer.autoguide import AutoGuide, init_to_value
from torch import Tensor

from bgat_pyro.inference.engines import dirichlet
from bgat_pyro.inference.engines.target import Target, concentration, log_prob
from bgat_pyro.models.protocols import Params


class MeanField:
    """Dirichlet factors for Dirichlet sites, and transformed normal factors for all others.

    `jitter` is the standard deviation by which the start is moved, in real coordinates.
    """

    def __init__(self, target: Target, jitter: float = 0.0) -> None:
        self.target = target
        self.log_concentrations: Params = {}
        self.means: Params = {}
        self.log_scales: Params = {}
        for name, site in target.latent.items():
            if name in target.transforms:
                self.means[name] = target.transforms[name].inv(site["value"]).detach().clone()
                self.log_scales[name] = torch.full_like(self.means[name], math.log(0.1))
            else:
                # The conjugate update after a few observations that agree with the start.
                prior = concentration(site)
                seen = 2 + prior.sum(-1, keepdim=True)
                self.log_concentrations[name] = (prior + seen * site["value"]).log()
        centres = [*self.log_concentrations.values(), *self.means.values()]
        for centre in centres if jitter else []:
            centre += jitter * torch.randn_like(centre)
        self.tensors = [tensor.requires_grad_() for tensor in [*centres, *self.log_scales.values()]]

    def elbo(self) -> Tensor:
        """Return a one-draw estimate of the ELBO, with the Dirichlet divergences exact."""
        values, concentrations, terms = self._draw()
        for name, site in self.target.sites(values).items():
            if name in concentrations:
                terms.append(-dirichlet.divergence(concentrations[name], concentration(site)))
            else:
                terms.append(log_prob(site))
        return torch.stack(terms).sum()

    def sample(self) -> Params:
        """Return one draw of every latent site."""
        return self._draw()[0]

    def _draw(self) -> tuple[Params, Params, list[Tensor]]:
        concentrations = {name: log.exp() for name, log in self.log_concentrations.items()}
        values = {name: dirichlet.draw(value) for name, value in concentrations.items()}
        entropies = []
        for name, transform in self.target.transforms.items():
            log_scale = self.log_scales[name]
            free = self.means[name] + log_scale.exp() * torch.randn_like(log_scale)
            values[name] = transform(free)
            entropies.append((log_scale + 0.5 * math.log(2 * math.pi * math.e)).sum())
            entropies.append(transform.log_abs_det_jacobian(free, values[name]).sum())
        return values, concentrations, entropies


class OwnGuide:
    """A Pyro guide function, or an ``AutoGuide`` class to be built on the model."""

    def __init__(self, target: Target, guide: Callable[..., Any]) -> None:
        self.target = target
        maker = guide.func if isinstance(guide, partial) else guide
        if isinstance(maker, type) and issubclass(maker, AutoGuide):
            start = {name: site["value"] for name, site in target.latent.items()}
            self.guide = guide(target.model, init_loc_fn=init_to_value(values=start))
        else:
            self.guide = guide
        self.sample()
        self.elbo()
        self.tensors = [tensor for _, tensor in pyro.get_param_store().named_parameters()]
        if not self.tensors:
            raise ValueError("the guide has nothing to fit: it calls pyro.param nowhere")

    def elbo(self) -> Tensor:
        """Return Pyro's one-draw estimate of the ELBO."""
        return -Trace_ELBO().differentiable_loss(self.target.model, self.guide, self.target.data)

    def sample(self) -> Params:
        """Return one draw of every latent site."""
        sites = poutine.trace(self.guide).get_trace(self.target.data).nodes
        missing = [name for name in self.target.latent if name not in sites]
        if missing:
            raise ValueError(f"the guide does not draw the model's sites {missing}")
        return {name: torch.as_tensor(sites[name]["value"]) for name in self.target.latent}
