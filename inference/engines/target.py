"""A Pyro model as the engines see it: latent sites, a start and a log-density."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import pyro
import torch
from pyro.distributions.util import scale_and_mask
from pyro.poutine.messenger import Messenger
from pyro.poutine.util import site_is_subsample
from torch import Tensor
from torch.distributions import Beta, Dirichlet, Distribution, Independent, biject_to

from bgat_pyro.inference.engines import simplex
from bgat_pyro.inference.engines.setbacks import PATIENCE
from bgat_pyro.models.protocols import Params

Model = Callable[[Any], Any]
Site = dict[str, Any]


@contextmanager
def unvalidated() -> Iterator[None]:
    """Skip the argument checks of Pyro and torch, which cost more than a step's arithmetic."""
    before = Distribution._validate_args
    try:
        with pyro.validation_enabled(False):
            yield
    finally:
        Distribution.set_default_validate_args(before)


def base_distribution(site: Site) -> Distribution:
    """Return a site's distribution without its ``to_event`` wrappers."""
    distribution = site["fn"]
    while isinstance(distribution, Independent):
        distribution = distribution.base_dist
    return distribution


def has_family(site: Site, *families: type) -> bool:
    """Return whether a site is drawn from one of `families`, unscaled and unmasked."""
    plain = site["mask"] is None and not torch.is_tensor(site["scale"]) and site["scale"] == 1
    return plain and isinstance(base_distribution(site), families)


def log_prob(site: Site) -> Tensor:
    """Return a site's term in the log-density."""
    terms = site["fn"].log_prob(site["value"])
    return scale_and_mask(terms, site["scale"], site["mask"]).sum()


class _Replay(Messenger):
    """Give latent sites their values, choose typical ones for the rest, and keep every site."""

    def __init__(self, values: Params) -> None:
        self.values = values
        self.sites: dict[str, Site] = {}

    def _pyro_sample(self, site: Any) -> None:
        if not site["is_observed"] and not site_is_subsample(site):
            site["value"] = self.values.get(site["name"])

    def _pyro_post_sample(self, site: Any) -> None:
        if not site_is_subsample(site):
            self.sites[site["name"]] = site


class _Begin(_Replay):
    def _pyro_sample(self, site: Any) -> None:
        super()._pyro_sample(site)
        if site["is_observed"] or site_is_subsample(site):
            return
        name, distribution = site["name"], site["fn"]
        if distribution.support.is_discrete:
            raise ValueError(
                f"the site {name!r} is discrete: sum it out, as engines need gradients"
            )
        if site["value"] is not None:
            if site["value"].shape != distribution.shape():
                found, wanted = tuple(site["value"].shape), tuple(distribution.shape())
                raise ValueError(f"the start of {name!r} has shape {found}, not {wanted}")
        elif has_family(site, Dirichlet):
            site["value"] = (distribution.sample() + distribution.mean) / 2
        else:
            # The median of a few draws avoids both the tails and the symmetric point of the mean.
            transform = biject_to(distribution.support)
            site["value"] = transform(transform.inv(distribution.sample((7,))).median(0).values)


class Target:
    """The posterior of ``model(data)``. Build it inside `isolated`: it draws missing starts.

    Attributes
    ----------
    latent : dict
        Each latent site as it stood at the start.
    transforms : dict
        For each latent site but the Dirichlet ones, the map from real numbers to its support.
    sticks : list
        The names of the Dirichlet and Beta sites.
    """

    def __init__(self, model: Model, data: Any, start: Params) -> None:
        self.model, self.data = model, data
        with torch.no_grad():
            sites = self._begin(start)
        self.latent = {name: site for name, site in sites.items() if not site["is_observed"]}
        self.derived = [name for name, site in sites.items() if site["infer"].get("_deterministic")]
        self.sticks = [name for name in self.latent if has_family(sites[name], Dirichlet, Beta)]
        self.transforms = {
            name: biject_to(site["fn"].support)
            for name, site in self.latent.items()
            if not has_family(site, Dirichlet)
        }

    def sites(self, values: Params) -> dict[str, Site]:
        """Run the model at `values`, and return the sites that have a density."""
        sites = self._run(_Replay(values))
        return {name: site for name, site in sites.items() if name not in self.derived}

    def completed(self, values: Params) -> Params:
        """Return `values` with the model's deterministic sites added."""
        if not self.derived:
            return values
        with torch.no_grad():
            sites = self._run(_Replay(values))
        return values | {name: sites[name]["value"] for name in self.derived}

    def free_start(self) -> Params:
        """Return the start in real coordinates, which for `sticks` are those of `simplex`."""
        return {
            name: simplex.coordinates(as_shares(site))
            if name in self.sticks
            else self.transforms[name].inv(site["value"]).detach().clone()
            for name, site in self.latent.items()
        }

    def constrain(self, free: Params) -> Params:
        """Map real coordinates to the sites' values."""
        return self._place(free)[0]

    def log_density(self, free: Params) -> Tensor:
        """Return the log-density of real coordinates, up to a constant."""
        values, logs, terms = self._place(free)
        for name, site in self.sites(values).items():
            if name in logs:
                alpha = concentration(site)
                terms.append((alpha * logs[name]).sum())
                if alpha.requires_grad:
                    terms.append(alpha.sum(-1).lgamma().sum() - alpha.lgamma().sum())
            else:
                terms.append(log_prob(site))
        return sum(terms[1:], terms[0])

    def from_shares(self, name: str, shares: Tensor) -> Tensor:
        """Undo `as_shares` for the site `name`."""
        return shares[..., 0].clamp(max=1 - 1e-7) if name in self.transforms else shares

    def _begin(self, start: Params) -> dict[str, Site]:
        for _ in range(PATIENCE):
            sites = self._run(_Begin(start))
            observed = (name for name, site in sites.items() if site["is_observed"])
            broken = [name for name in observed if not log_prob(sites[name]).isfinite()]
            if not broken:
                return sites
        raise ValueError(f"the log-probability of {broken[0]!r} is not finite at the start")

    def _place(self, free: Params) -> tuple[Params, Params, list[Tensor]]:
        values, logs, jacobians = {}, {}, []
        for name, value in free.items():
            if name in self.sticks:
                shares, logs[name], jacobian = simplex.place(value)
                values[name] = self.from_shares(name, shares)
            else:
                values[name] = self.transforms[name](value)
                jacobian = self.transforms[name].log_abs_det_jacobian(value, values[name]).sum()
            jacobians.append(jacobian)
        return values, logs, jacobians

    def _run(self, replay: _Replay) -> dict[str, Site]:
        with replay:
            self.model(self.data)
        return replay.sites


class FlatTarget:
    """A `Target` as a function of one vector, which spares a sampler its loops over the sites."""

    def __init__(self, target: Target) -> None:
        self.target, self.start = target, target.free_start()

    def displaced_start(self) -> Tensor:
        """Return the start, moved by up to a half in each coordinate, so that chains differ."""
        flat = torch.cat([value.reshape(-1) for value in self.start.values()])
        return flat + torch.rand_like(flat) - 0.5

    def log_density(self, position: Tensor) -> Tensor:
        """Return `Target.log_density`."""
        return self.target.log_density(self._unpack(position))

    def values(self, position: Tensor) -> Params:
        """Return the value of every latent and deterministic site."""
        return self.target.completed(self.target.constrain(self._unpack(position.detach())))

    def _unpack(self, position: Tensor) -> Params:
        parts = position.split([value.numel() for value in self.start.values()])
        return {
            name: part.view(value.shape)
            for (name, value), part in zip(self.start.items(), parts, strict=True)
        }


def concentration(site: Site) -> Tensor:
    """Return α of a Dirichlet site, or (a, b) of a Beta site along a last axis."""
    distribution: Any = base_distribution(site)
    if isinstance(distribution, Beta):
        return torch.stack([distribution.concentration1, distribution.concentration0], -1)
    return distribution.concentration


def as_shares(site: Site) -> Tensor:
    """Return the value of a Dirichlet site, or (x, 1 − x) of a Beta site along a last axis."""
    value = site["value"]
    return torch.stack([value, 1 - value], -1) if has_family(site, Beta) else value
