"""The measurement and observations that a user asks for, as parts of the joint model."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bgat_pyro.graph import Graph
from bgat_pyro.inference.isolation import isolated
from bgat_pyro.models.inputs.edge_attributes import AttributeCoding
from bgat_pyro.models.inputs.undirected import undirected
from bgat_pyro.models.measurements.reporters import Reporters
from bgat_pyro.models.observations.edge_attributes import ObservedAttributes
from bgat_pyro.models.observations.labels import ObservedLabels, naming_table
from bgat_pyro.models.priors.abilities import bound
from bgat_pyro.models.priors.sites import run_model
from bgat_pyro.models.protocols import HasBlocks, HasMemberships, Measurement, Observation, Prior
from bgat_pyro.models.settings import label


def resolve_measurement(measurement: Any, graph: Graph) -> Measurement | None:
    """Return the measurement ready for `graph`. Without one, a list of edges is taken as true."""
    if measurement is None and graph.reports is not None:
        measurement = Reporters()
    if isinstance(measurement, type) or not isinstance(measurement, Measurement | None):
        raise TypeError(
            "measurement must be an object with the methods model and log_likelihoods, such as "
            f"EdgeNoise(), not {measurement!r}"
        )
    return bound(measurement, graph)


def resolve_observations(
    observations: Sequence[str | Observation], prior: Prior, graph: Graph
) -> tuple[Observation, ...]:
    """Return an `Observation` for each name or object."""
    found = []
    for each in [observations] if isinstance(observations, str) else observations:
        if isinstance(each, str) and each in _NAMED:
            each = _NAMED[each](prior, graph)
        if not isinstance(each, Observation):
            raise TypeError(
                f"an observation must be one of {list(_NAMED)} or an object with the method "
                f"observe, not {each!r}"
            )
        found.append(each)
    return tuple(found)


def _labels(prior: Prior, graph: Graph) -> Observation:
    if not isinstance(prior, HasMemberships):
        raise ValueError(f"labels are observed through memberships, and {label(prior)} has none")
    if not graph.num_classes:
        raise ValueError("the graph has no labels to observe")
    with isolated(0):
        communities = prior.memberships(run_model(prior, graph)).shape[1]
    naming = naming_table(communities, graph.num_classes).numpy()
    return ObservedLabels.of(graph.labels, undirected(graph.edges, graph), naming)


def _edge_attributes(prior: Prior, graph: Graph) -> Observation:
    if not isinstance(prior, HasBlocks):
        raise ValueError(f"edge attributes need a block model, and {label(prior)} is none")
    coding = AttributeCoding.learn(graph, np.random.default_rng(0))
    if coding.code_count == 1:
        raise ValueError("the edges have no weights or types that follow a pattern")
    return ObservedAttributes(coding.links(graph).codes, coding.code_count)


_NAMED = {"labels": _labels, "edge attributes": _edge_attributes}
