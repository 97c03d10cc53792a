"""The parts of Eq. 10 as a user chose them, and the objects that they stand for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bgat_pyro.graph import Graph
from bgat_pyro.inference.engines.svi import SVI
from bgat_pyro.inference.names import resolve_engine, resolve_prior
from bgat_pyro.inference.parts import resolve_measurement
from bgat_pyro.inference.reconstruction.ties import Ties
from bgat_pyro.inference.samplers import (
    FittedSampler,
    OwnGraphs,
    Reconstructed,
    Redraw,
    WholeGraphs,
)
from bgat_pyro.inference.settings import Averaging, Guidance, Training
from bgat_pyro.models.budget import affordable
from bgat_pyro.models.measurements.edge_noise import EdgeNoise
from bgat_pyro.models.networks.own import OwnArchitecture
from bgat_pyro.models.networks.residual import ResidualGAT
from bgat_pyro.models.protocols import (
    Engine,
    Expert,
    GraphSampler,
    Measurement,
    Prior,
    has_likelihood,
)
from bgat_pyro.models.settings import label

USUAL_PRIORS = ("mmsbm", "degree-corrected")
"""The experts among the priors, where none is named."""

# From message passing's start, longer runs let mixed memberships drift away from the classes.
_STARTED_STEPS, _STARTED_RATE, _STARTED_DRAWS = (2, 20), 0.07, (1, 8)


@dataclass(frozen=True, repr=False)
class Config:
    """The settings of `BGAT`."""

    prior: str | Prior | Sequence[str | Prior] | None = None
    inference: str | Engine | None = None
    sampler: Measurement | Redraw | GraphSampler | None = None
    classifier: Any = ResidualGAT()
    guidance: Guidance | None = Guidance()
    training: Training = Training()
    averaging: Averaging = Averaging()
    device: str = "cpu"
    experts: Sequence[str | Expert] | None = None
    class_shares: Mapping[Any, float] | None = None


def given_priors(config: Config) -> Sequence[Any]:
    """Return the priors as the user wrote them."""
    given = USUAL_PRIORS if config.prior is None else config.prior
    return given if isinstance(given, list | tuple) else [given]


def priors_of(config: Config, graph: Graph) -> list[tuple[str, Prior]]:
    """Return each prior with its name. Without guidance nothing weighs them, so only the first."""
    given = given_priors(config)
    priors = [resolve_prior(each, graph) for each in given]
    named = [(g if isinstance(g, str) else label(p), p) for g, p in zip(given, priors, strict=True)]
    return named if config.guidance else named[:1]


def engine_of(config: Config, started: Graph | None = None) -> Engine:
    """Return the engine. By default SVI: a short run on a graph that message passing `started`."""
    if config.inference is None and started is not None:
        cost = 8 * (started.num_nodes * started.num_classes + started.num_edges)
        draws = max(config.averaging.parameters, affordable(cost, *_STARTED_DRAWS))
        return SVI(affordable(cost, *_STARTED_STEPS), draws, learning_rate=_STARTED_RATE)
    return resolve_engine(config.inference or "svi")


def measurement_of(config: Config, graph: Graph) -> Measurement | None:
    """Return how ties came to be observed, unless the graphs are drawn without regard to that."""
    fitted = any(has_likelihood(prior) for _, prior in priors_of(config, graph))
    if not fitted or not isinstance(config.sampler, Measurement | None):
        return None
    return resolve_measurement(config.sampler, graph) or EdgeNoise().bound(graph)


def sampler_of(config: Config, prior: Prior, ties: Ties | None) -> FittedSampler:
    """Return p(G | ζ). A prior without a likelihood draws its graphs from the observed one."""
    if ties is not None and has_likelihood(prior):
        return Reconstructed(ties.state, _ties=ties)
    if callable(config.sampler):
        return OwnGraphs(config.sampler)
    return WholeGraphs(prior, isinstance(config.sampler, Redraw) and config.sampler.hardened)


def architecture_of(config: Config) -> Any:
    """Return the classifier's settings, with the methods of `Architecture`."""
    given = config.classifier
    return OwnArchitecture(classifier=given) if callable(given) else given
