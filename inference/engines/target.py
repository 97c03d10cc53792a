"""A Pyro model as the engines see it: latent sites, a start and a log-density."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import takewhile
from typing import Any

import pyro
import torch
from pyro.distributions.util import scale_and_mask
from pyro.poutine.messenger import Messenger
from pyro.poutine.util import site_is_subsample
from torch import Tensor
from torch.distributions import Beta, Dirichlet, Distribution, biject_to

from bgat_pyro.inference.engines import simplex
from bgat_pyro.inference.engines.retry import PATIENCE, finite_gradients
from bgat_pyro.models.priors.distributions import LOG_FLOOR, base_distribution
from bgat_pyro.models.protocols import Params

Model = Callable[[Any], Any]
Site = dict[str, Any]

USUAL_CONCENTRATION = 0.5
"""Below about this, a Dirichlet's logits spread out as 1/α."""

MEDIAN_OF = 7
"""The median of so few draws avoids both a prior's tails and the symmetric point of its mean."""

NO_CLASS = (
    "the site {!r} is discrete, and only a class for each node can be fitted. Make it continuous: "
    "a Beta for a Bernoulli, a Dirichlet that weighs the options for a Categorical, or a Gamma for "
    "a count"
)


@contextmanager
def unvalidated() -> Iterator[None]:
    """Skip the argument checks of Pyro and torch, which cost more than a step's arithmetic."""
    before = Distribution._validate_args
    try:
        with pyro.validation_enabled(False):
            yield
    finally:
        Distribution.set_default_validate_args(before)


def has_family(site: Site, *families: type) -> bool:
    """Return whether a site is drawn from one of `families`, unscaled and unmasked."""
    plain = site["mask"] is None and not torch.is_tensor(site["scale"]) and site["scale"] == 1
    return plain and isinstance(base_distribution(site), families)


def log_prob(site: Site) -> Tensor:
    """Return a site's term in the log-density."""
    terms = site["fn"].log_prob(site["value"])
    return scale_and_mask(terms, site["scale"], site["mask"]).sum()


class _Enough(Exception):
    """The sites that were wanted have all been reached."""


class _Replay(Messenger):
    """Give latent sites their values, which may be functions of the site, and keep each site."""

    def __init__(self, values: Mapping[str, Any], until: str | None = None) -> None:
        self.values, self.until = values, until
        self.sites: dict[str, Site] = {}

    def _pyro_sample(self, site: Any) -> None:
        if not site["is_observed"] and not site_is_subsample(site):
            value = self.values.get(site["name"])
            site["value"] = value(site) if callable(value) else value

    def _pyro_post_sample(self, site: Any) -> None:
        if not site_is_subsample(site):
            self.sites[site["name"]] = site
        if site["name"] == self.until:
            raise _Enough


class _Begin(_Replay):
    """Choose typical values for the sites that have none."""

    def _pyro_sample(self, site: Any) -> None:
        super()._pyro_sample(site)
        if site["is_observed"] or site_is_subsample(site):
            return
        name, distribution = site["name"], site["fn"]
        if site["value"] is not None:
            if site["value"].shape != distribution.shape():
                found, wanted = tuple(site["value"].shape), tuple(distribution.shape())
                raise ValueError(f"the start of {name!r} has shape {found}, not {wanted}")
        elif distribution.support.is_discrete:
            site["value"] = distribution.sample()
        elif has_family(site, Dirichlet):
            site["value"] = (distribution.sample() + distribution.mean) / 2
        else:
            transform = biject_to(distribution.support)
            drawn = transform.inv(distribution.sample((MEDIAN_OF,)))
            site["value"] = transform(drawn.median(0).values)


class Target:
    """The posterior of ``model(data)``. Build it inside `isolated`: it draws missing starts.

    Discrete sites are refused unless `classes`.

    Attributes
    ----------
    latent : dict
        Each latent site as it stood at the start.
    constants : dict
        The values of the deterministic sites that come before every latent one.
    derived : list
        The names of the other deterministic sites.
    classes : dict
        For each discrete site, the values that its elements can take.
    transforms : dict
        For each continuous site but the Dirichlet ones, the map from real numbers to its support.
    sticks : list
        The names of the Dirichlet and Beta sites.
    following, followed : list
        The names of the Dirichlet sites whose parameters depend on other sites, and of those sites.
    """

    def __init__(self, model: Model, data: Any, start: Params, classes: bool = False) -> None:
        self.model, self.data = model, data
        with torch.no_grad():
            sites = self._begin(start)
        self.latent = {name: site for name, site in sites.items() if not site["is_observed"]}
        self.constants = constant_values(sites)
        fixed = [name for name, site in sites.items() if site["infer"].get("_deterministic")]
        self.derived = [name for name in fixed if name not in self.constants]
        self.classes = {
            name: _options(site, classes, getattr(data, "num_nodes", None))
            for name, site in self.latent.items()
            if site["fn"].support.is_discrete
        }
        self.sticks = [name for name in self.latent if has_family(sites[name], Dirichlet, Beta)]
        self.transforms = {
            name: biject_to(site["fn"].support)
            for name, site in self.latent.items()
            if not has_family(site, Dirichlet) and name not in self.classes
        }
        self.following, self.followed = self._find_following()

    def sites(self, values: Mapping[str, Any], until: str | None = None) -> dict[str, Site]:
        """Run the model at `values`, as far as the site `until`. Return those with a density."""
        sites = self._run(_Replay(values, until))
        return {name: s for name, s in sites.items() if not s["infer"].get("_deterministic")}

    def completed(self, values: Params) -> Params:
        """Return `values` with the model's `derived` sites added."""
        if not self.derived:
            return values
        with torch.no_grad():
            sites = self._run(_Replay(values, self.derived[-1]))
        return values | {name: sites[name]["value"] for name in self.derived}

    def free_start(self) -> Params:
        """Return the continuous sites' start in real coordinates: for `sticks`, `simplex`'s."""
        free = {}
        for name, site in self.latent.items():
            if name in self.sticks:
                unit = _unit(site) if name in self.following else 1
                free[name] = simplex.coordinates(as_shares(site)) / unit
            elif name not in self.classes:
                free[name] = self.transforms[name].inv(site["value"]).detach().clone()
        return free

    def constrain(self, free: Params, classes: Params | None = None) -> Params:
        """Map real coordinates to the sites' values."""
        return self.settled(self._place(free)[0] | (classes or {}))

    def settled(self, values: dict[str, Any]) -> Params:
        """Return `values`, with each function of a `following` site replaced by its result."""
        waiting = [name for name in self.following if name in values]
        sites = self.sites(values, waiting[-1]) if waiting else {}
        return values | {name: sites[name]["value"] for name in waiting}

    def log_density(self, free: Params, classes: Params | None = None) -> Tensor:
        """Return the log-density of real coordinates and any `classes`, up to a constant."""
        values, logs, terms = self._place(free)
        for name, site in self.sites(values | (classes or {})).items():
            if name in logs:
                alpha = concentration(site)
                terms.append((alpha * logs[name]).sum())
                if alpha.requires_grad:
                    alpha = alpha.double()  # A sparse graph's rates have shapes in the millions.
                    terms.append((alpha.sum(-1).lgamma().sum() - alpha.lgamma().sum()).float())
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

    def _find_following(self) -> tuple[list[str], list[str]]:
        names = [name for name in self.sticks if name not in self.transforms]
        if not names:
            return [], []
        values = {
            name: site["value"].detach().requires_grad_(name not in self.classes)
            for name, site in self.latent.items()
        }
        with torch.enable_grad():
            sites = self.sites(values, names[-1])
            following = [name for name in names if concentration(sites[name]).requires_grad]
            for name in following:
                concentration(sites[name]).sum().backward(retain_graph=True)
        return following, [name for name, value in values.items() if value.grad is not None]

    def _place(self, free: Params) -> tuple[dict[str, Any], Params, list[Tensor]]:
        """Return values for `sites`, which completes the exact log-shares and the log-Jacobians."""
        values: dict[str, Any] = {}
        logs, jacobians = {}, []

        def break_stick(name: str, logits: Tensor) -> Tensor:
            logs[name] = simplex.log_shares(logits)
            return self.from_shares(name, logs[name].clamp(min=LOG_FLOOR).exp())

        def follow(site: Site) -> Tensor:
            own, unit = free[site["name"]], _unit(site)
            logits, jacobian = simplex.logits(own * unit)
            jacobians.append(jacobian + own.shape[-1] * unit.log().sum())
            return break_stick(site["name"], logits)

        for name, value in free.items():
            if name in self.following:
                values[name] = follow
            elif name not in self.sticks:
                values[name] = self.transforms[name](value)
                jacobian = self.transforms[name].log_abs_det_jacobian(value, values[name])
                jacobians.append(jacobian.sum())
        if sticks := [name for name in free if name not in values]:
            # In a small model each operation costs more than its arithmetic, so sites share them.
            logits, jacobian = simplex.logits(torch.cat([free[name].ravel() for name in sticks]))
            jacobians.append(jacobian)
            parts = logits.split([free[name].numel() for name in sticks])
            for name, part in zip(sticks, parts, strict=True):
                values[name] = break_stick(name, part.view(free[name].shape))
        return values, logs, jacobians

    def _run(self, replay: _Replay) -> dict[str, Site]:
        with suppress(_Enough), replay:
            self.model(self.data)
        return replay.sites


def _unit(site: Site) -> Tensor:
    """Return the unit of a `following` site's coordinates, for each row.

    Their spread grows as 1/√α. In this unit α can move without all of them moving too.
    """
    alpha = concentration(site)
    return (1 + USUAL_CONCENTRATION * alpha.shape[-1] / alpha.sum(-1, keepdim=True)).sqrt()


def constant_values(sites: Mapping[str, Site]) -> Params:
    """Return the deterministic sites that come before every latent one, and so cannot vary."""
    early = takewhile(lambda site: site["is_observed"], sites.values())
    return {site["name"]: site["value"] for site in early if site["infer"].get("_deterministic")}


def _options(site: Site, allowed: bool, nodes: int | None) -> Tensor:
    distribution, name = base_distribution(site), site["name"]
    if not distribution.has_enumerate_support or site["value"].shape != (nodes,):
        raise ValueError(NO_CLASS.format(name))
    if not allowed:
        raise ValueError(
            f"the site {name!r} is discrete, and this engine needs gradients. "
            'Use inference="svi", which fits a class for each node'
        )
    return distribution.enumerate_support(expand=False).ravel()


def value_and_gradient(
    function: Callable[[Tensor], Tensor], position: Tensor
) -> tuple[float, Tensor]:
    """Return a log-density at `position`, and its `finite_gradients`."""
    with torch.enable_grad():
        value = function(leaf := position.detach().requires_grad_())
        return value.item(), finite_gradients(value, [leaf])[0]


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
