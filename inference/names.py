"""Priors and engines by name."""

from collections.abc import Mapping
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

from bgat_pyro.graph import Graph
from bgat_pyro.inference.engines.gibbs.engine import Gibbs
from bgat_pyro.inference.engines.langevin import Langevin
from bgat_pyro.inference.engines.map import MAP
from bgat_pyro.inference.engines.nuts import NUTS
from bgat_pyro.inference.engines.svi import SVI
from bgat_pyro.models.priors.abilities import bound
from bgat_pyro.models.priors.closure import TriadicClosure
from bgat_pyro.models.priors.copying import NodeCopying, ObservedGraph
from bgat_pyro.models.priors.covariates import Covariates
from bgat_pyro.models.priors.degree_corrected import DegreeCorrected
from bgat_pyro.models.priors.function import FunctionPrior
from bgat_pyro.models.priors.latent_space import LatentSpace
from bgat_pyro.models.priors.mmsbm import MMSBM
from bgat_pyro.models.priors.pairs import as_modelled
from bgat_pyro.models.priors.terms import NodeTerm
from bgat_pyro.models.protocols import Engine, Prior

PRIORS: dict[str, Prior] = {
    "mmsbm": MMSBM(),
    "degree-corrected": DegreeCorrected(),
    "latent-space": LatentSpace(),
    "node-copying": NodeCopying(),
    "directed": MMSBM(assortative=False, directed=True),
    "observed": ObservedGraph(),
    "triadic-closure": TriadicClosure(),
}
ENGINES: dict[str, Engine] = {
    "svi": SVI(),
    "gibbs": Gibbs(),
    "nuts": NUTS(),
    "langevin": Langevin(),
    "map": MAP(),
}

SAVED_KINDS: dict[str, type] = {
    "mmsbm": MMSBM,
    "degree-corrected": DegreeCorrected,
    "latent-space": LatentSpace,
    "node-copying": NodeCopying,
    "observed": ObservedGraph,
    "triadic-closure": TriadicClosure,
    "covariates": Covariates,
    "node-term": NodeTerm,
    "svi": SVI,
    "gibbs": Gibbs,
    "nuts": NUTS,
    "langevin": Langevin,
    "map": MAP,
}
"""The classes that a saved fit can name. These names, and the classes' fields, are its format."""


def resolve_prior(prior: Any, graph: Graph | None = None) -> Prior:
    """Return the prior that a name, an object or a Pyro function stands for, ready for `graph`."""
    if callable(prior) and not isinstance(prior, type) and not hasattr(prior, "edge_probabilities"):
        prior = FunctionPrior(prior)
    if isinstance(prior, Covariates) and prior.base is not None:
        prior = replace(prior, base=resolve_prior(prior.base))
    prior = _resolve(prior, "prior", PRIORS, ("model", "edge_probabilities"))
    return prior if graph is None else bound(prior, as_modelled(prior, graph))


def resolve_engine(engine: str | Engine) -> Engine:
    """Return the engine with this name, or the object itself if it is an engine."""
    return _resolve(engine, "inference engine", ENGINES, ("run",))


def _resolve(value: Any, kind: str, known: Mapping[str, Any], methods: tuple[str, ...]) -> Any:
    names = ", ".join(map(repr, known))
    if isinstance(value, str):
        if value not in known:
            close = get_close_matches(value.lower(), known, 1)
            hint = f" (did you mean {close[0]!r}?)" if close else ""
            raise ValueError(f"unknown {kind} {value!r}{hint}: choose from {names}")
        return known[value]
    if isinstance(value, type):
        raise TypeError(f"the {kind} must be an object, not a class: write {value.__name__}()")
    missing = [method for method in methods if not callable(getattr(value, method, None))]
    if missing:
        raise TypeError(
            f"{type(value).__name__} is no {kind}: it lacks the method {' and '.join(missing)}. "
            f"The names that can stand for one are {names}"
        )
    return value
