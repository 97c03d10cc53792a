"""Variational families: the default mean-field one, and a wrapper for a user's Pyro guide."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import pyro
import pyro.distributions as dist
import torch
from pyro import poutine
from pyro.infer.autoguide import AutoGuide, init_to_value
from pyro.infer.autoguide.effect import AutoMessenger
from pyro.poutine.guide import GuideMessenger
from torch import Tensor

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

COORDINATES = "_coordinates"
"""The auxiliary site that holds all normal factors, so that one optimiser serves them."""

GLOBAL_VALUES = 48
"""The smallest sites without an axis of nodes count as global, up to this many values in all."""


class MeanField(GuideMessenger):
    """A Pyro guide with Dirichlet, categorical or transformed normal factors, as suits each site.

    Where a Dirichlet site's own parameters are latent, its factor adds counts to them, as the
    exact posterior would.
    """

    def __init__(self, target: Target) -> None:
        super().__init__(target.model)
        self.target = target
        self.logits = {
            name: FIRST_LOGIT * (target.latent[name]["value"][:, None] == options)
            for name, options in target.classes.items()
        }
        self.log_counts = {
            name: self._first_counts(site).log().requires_grad_()
            for name, site in target.latent.items()
            if name not in target.transforms and name not in target.classes
        }
        free = {name: t.inv(target.latent[name]["value"]) for name, t in target.transforms.items()}
        self.shapes = {name: value.shape for name, value in free.items()}
        self.loc = torch.cat([value.ravel() for value in free.values()] or [torch.empty(0)])
        self.loc = self.loc.detach().requires_grad_()
        self.log_scale = torch.full_like(self.loc, math.log(FIRST_SCALE), requires_grad=True)

    @property
    def model(self) -> Callable[..., Any]:
        """The target's model, after a site that draws every normal factor."""
        return self._with_coordinates

    @contextmanager
    def fitting(self) -> Iterator[Callable[..., Any]]:
        """Give the guide for Pyro's ``SVI``."""
        yield self

    def get_posterior(self, name: str, prior: Any) -> Any:
        """Return a site's factor."""
        if name == COORDINATES:
            scale = pyro.param("log_scale", self.log_scale).exp()
            return dist.Normal(pyro.param("loc", self.loc), scale).to_event(1)
        if name in self.shapes:
            return self.normal_values[name]
        if name in self.logits:
            value, factor = self._draw_class(name), dist.Categorical(logits=self.logits[name])
            density = -factor.entropy().sum()
        else:
            pyro.param(f"{name}_log_counts", self.log_counts[name])
            site = {"name": name, "fn": prior.base_dist}  # Without the mask.
            counts = self._counts(site)
            value = dirichlet.draw(counts)
            density = dirichlet.divergence(counts, concentration(site))
        shared = (density / max(prior.batch_shape.numel(), 1)).expand(prior.batch_shape)
        return dist.Delta(value, shared, prior.event_dim)

    def update_classes(self, rate: float) -> None:
        """Take a natural-gradient step on the categorical factors, given the latest draw."""
        model: Any = self.target.model
        sites: Any = self.trace.nodes
        for name, logits in self.logits.items():
            latest = {site: sites[site]["value"].detach() for site in self.target.latent}
            moved, scores = class_scores(model, latest, name, self.target.classes[name])
            logits[moved] = logits[moved].lerp(scores[moved].log_softmax(1), min(rate, 1))

    def sample(self, noise: Tensor | None = None) -> Params:
        """Return one draw of every latent site, given any standard `noise` of the normal ones."""
        noise = torch.randn_like(self.loc) if noise is None else noise
        return self.target.settled(self._draw(noise)[0])

    def log_density(self, noise: Tensor) -> Tensor:
        """Return the density of the normal factors' standard `noise`, at a draw of the others."""
        values, terms = self._draw(noise)
        sites = self.target.sites(values).items()
        return sum([log_prob(site) for name, site in sites if name not in self.log_counts], terms)

    def responsive(self) -> tuple[Tensor, Tensor]:
        """Return which coordinates `log_density` describes in full, and which of those are global.

        A Dirichlet factor moves with the sites that it follows, which that density leaves out.
        """
        movable, few = (torch.zeros_like(self.loc, dtype=torch.bool) for _ in range(2))
        nodes = getattr(self.target.data, "num_nodes", None)
        for name in sorted(self.shapes, key=lambda name: self.shapes[name].numel()):
            if name not in self.target.followed:
                self._split(movable)[name].fill_(True)
                room = few.sum() + self.shapes[name].numel() <= GLOBAL_VALUES
                self._split(few)[name].fill_(room and nodes not in self.shapes[name])
        return movable, few

    def _with_coordinates(self, data: Any) -> None:
        flat = dist.Normal(self.loc.detach(), 1).to_event(1).mask(False)
        self.normal_values, jacobian = self._constrain(pyro.sample(COORDINATES, flat))
        pyro.factor(f"{COORDINATES}_jacobian", jacobian)
        self.target.model(data)

    def _pyro_sample(self, site: Any) -> None:
        if site["name"] in self.log_counts:
            site["fn"] = site["fn"].mask(False)  # The factor's exact divergence has this term.
        super()._pyro_sample(site)

    def _draw(self, noise: Tensor) -> tuple[dict[str, Any], Tensor]:
        """Return values for `Target.sites`, and the log-Jacobian of the normal factors."""
        values, jacobian = self._constrain(self.loc + self.log_scale.exp() * noise)
        values |= {name: self._draw_class(name) for name in self.logits}
        for name in self.log_counts:
            follows = name in self.target.following
            values[name] = self._shares if follows else self._shares(self.target.latent[name])
        return values, jacobian

    def _split(self, flat: Tensor) -> Params:
        parts = flat.split([shape.numel() for shape in self.shapes.values()] or 1)
        return {name: p.view(s) for (name, s), p in zip(self.shapes.items(), parts, strict=False)}

    def _constrain(self, flat: Tensor) -> tuple[dict[str, Any], Tensor]:
        values, jacobian = {}, flat.new_zeros(())
        for name, free in self._split(flat).items():
            values[name] = (transform := self.target.transforms[name])(free)
            jacobian = jacobian + transform.log_abs_det_jacobian(free, values[name]).sum()
        return values, jacobian

    def _draw_class(self, name: str) -> Tensor:
        return self.target.classes[name][dist.Categorical(logits=self.logits[name]).sample()]

    def _shares(self, site: Site) -> Tensor:
        return dirichlet.draw(self._counts(site).detach())

    def _counts(self, site: Site) -> Tensor:
        counts = self.log_counts[site["name"]].exp()
        return counts + concentration(site) if site["name"] in self.target.following else counts

    def _first_counts(self, site: Site) -> Tensor:
        """Return the conjugate update after observations that agree with the start."""
        prior = concentration(site)
        seen = site["infer"].get("observations", 0) + SEEN + prior.sum(-1, keepdim=True)
        return seen * site["value"] + (TINY if site["name"] in self.target.following else prior)


class OwnGuide:
    """A Pyro guide function, or an ``AutoGuide`` class to be built on the model."""

    def __init__(self, target: Target, guide: Callable[..., Any]) -> None:
        self.target = target
        maker = guide.func if isinstance(guide, partial) else guide
        if isinstance(maker, type) and issubclass(maker, AutoGuide | AutoMessenger):
            start = {name: site["value"] for name, site in target.latent.items()}
            self.guide = guide(target.model, init_loc_fn=init_to_value(values=start))
        else:
            self.guide = guide

    @contextmanager
    def fitting(self) -> Iterator[Callable[..., Any]]:
        """Give the guide for Pyro's ``SVI``. Its tensors may be the user's, so they are reset."""
        self.sample()
        store = pyro.get_param_store()
        initial = [(tensor, tensor.detach().clone()) for _, tensor in store.named_parameters()]
        if not initial:
            raise ValueError("the guide has nothing to fit: it calls pyro.param nowhere")
        try:
            yield self.guide
        finally:
            for tensor, value in initial:
                tensor.detach().copy_(value)

    def update_classes(self, rate: float) -> None:
        """Do nothing: Pyro's ELBO has a gradient for any discrete site in the guide."""

    def sample(self) -> Params:
        """Return one draw of every latent site."""
        sites = poutine.trace(self.guide).get_trace(self.target.data).nodes
        missing = [name for name in self.target.latent if name not in sites]
        if missing:
            raise ValueError(f"the guide does not draw the model's sites {missing}")
        return {name: torch.as_tensor(sites[name]["value"]) for name in self.target.latent}
