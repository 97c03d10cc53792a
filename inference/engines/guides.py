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
from torch.distributions import Categorical

from bgat_pyro.inference.engines import dirichlet
from bgat_pyro.inference.engines.discrete import class_scores
from bgat_pyro.inference.engines.target import Site, Target, concentration, log_prob
from bgat_pyro.models.priors.pairs import TINY
from bgat_pyro.models.protocols import Params

SEEN = 2
"""A Dirichlet factor starts as if after this many observations, besides any that its site names."""

FIRST_SCALE = 0.1
"""A normal factor starts narrow, so that the first gradients are those of the start."""

FIRST_LOGIT = 3.0
"""By this much a categorical factor favours the class that it starts with."""


class MeanField:
    """Dirichlet, categorical or transformed normal factors, as suits each site.

    Where a Dirichlet site's own parameters are latent, its factor adds counts to them, as the
    exact posterior would. `jitter` is the standard deviation by which the start is moved.
    """

    def __init__(self, target: Target, jitter: float = 0.0) -> None:
        self.target, self.following = target, target.following
        self.log_counts: Params = {}
        self.logits: Params = {}
        self.means: Params = {}
        self.log_scales: Params = {}
        for name, site in target.latent.items():
            self._add_factor(name, site)
        centres = [*self.log_counts.values(), *self.means.values()]
        for centre in [*centres, *self.logits.values()] if jitter else []:
            centre += jitter * torch.randn_like(centre)
        self.tensors = [tensor.requires_grad_() for tensor in [*centres, *self.log_scales.values()]]

    def _add_factor(self, name: str, site: Site) -> None:
        if name in self.target.classes:
            if site["value"].shape != (getattr(self.target.data, "num_nodes", None),):
                raise ValueError(f"the site {name!r} is discrete, but not a class for each node")
            self.logits[name] = FIRST_LOGIT * (site["value"][:, None] == self.target.classes[name])
        elif name in self.target.transforms:
            self.means[name] = self.target.transforms[name].inv(site["value"]).detach().clone()
            self.log_scales[name] = torch.full_like(self.means[name], math.log(FIRST_SCALE))
        else:
            # The conjugate update after observations that agree with the start.
            prior = concentration(site)
            seen = site["infer"].get("observations", 0) + SEEN + prior.sum(-1, keepdim=True)
            counts = seen * site["value"] + (TINY if name in self.following else prior)
            self.log_counts[name] = counts.log()

    def elbo(self) -> Tensor:
        """Return a one-draw estimate of the ELBO, with the Dirichlet divergences exact."""
        values, concentrations, terms = self._draw()
        sites = self.target.sites(values)
        self.latest = {name: sites[name]["value"].detach() for name in values}
        for name, site in sites.items():
            if name in concentrations:
                terms.append(-dirichlet.divergence(concentrations[name], concentration(site)))
            else:
                terms.append(log_prob(site))
        return torch.stack(terms).sum()

    def update_classes(self, rate: float) -> None:
        """Take a natural-gradient step on the categorical factors, given `elbo`'s latest draw."""
        model: Any = self.target.model
        for name, logits in self.logits.items():
            moved, scores = class_scores(model, self.latest, name, self.target.classes[name])
            logits[moved] = logits[moved].lerp(scores[moved].log_softmax(1), min(rate, 1))

    def sample(self) -> Params:
        """Return one draw of every latent site."""
        return self.target.settled(self._draw()[0])

    def _draw(self) -> tuple[dict[str, Any], Params, list[Tensor]]:
        """Return values for `Target.sites`, the Dirichlet factors' parameters, and entropies."""
        values: dict[str, Any] = {}
        concentrations = {name: log.exp() for name, log in self.log_counts.items()}

        def follow(site: Site) -> Tensor:
            concentrations[site["name"]] = concentrations[site["name"]] + concentration(site)
            return dirichlet.draw(concentrations[site["name"]])

        for name, value in concentrations.items():
            values[name] = follow if name in self.following else dirichlet.draw(value)
        entropies = []
        for name, logits in self.logits.items():
            factor = Categorical(logits=logits)
            values[name] = self.target.classes[name][factor.sample()]
            entropies.append(factor.entropy().sum())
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

    def update_classes(self, rate: float) -> None:
        """Do nothing: Pyro's ELBO has a gradient for any discrete site in the guide."""

    def sample(self) -> Params:
        """Return one draw of every latent site."""
        sites = poutine.trace(self.guide).get_trace(self.target.data).nodes
        missing = [name for name in self.target.latent if name not in sites]
        if missing:
            raise ValueError(f"the guide does not draw the model's sites {missing}")
        return {name: torch.as_tensor(sites[name]["value"]) for name in self.target.latent}
