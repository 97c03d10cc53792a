"""Eq. 11 on a graph that has grown or changed, with nothing fitted again."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from bgat_pyro.graph import Graph, places_among
from bgat_pyro.inference.config import Config
from bgat_pyro.inference.predictor import Predictor, SampleSource
from bgat_pyro.inference.state import Learnt, State
from bgat_pyro.inference.training.assembly import assemble
from bgat_pyro.models.inputs.edge_attributes import WeightedEdges
from bgat_pyro.models.inputs.graph_sample import GraphSample
from bgat_pyro.models.inputs.nodes import Nodes, classified_nodes, observed_degrees


@dataclass(frozen=True, eq=False)
class EdgeMove:
    """Carries a graph drawn on the fitted nodes over to a changed one.

    Edges that have since been `removed` go, and `new` ones are taken as they are observed.
    `places` are the fitted nodes' rows now, or -1.
    """

    places: np.ndarray
    removed: np.ndarray
    new: np.ndarray
    size: int
    directed: bool

    def __call__(self, edges: np.ndarray) -> np.ndarray:
        ends = self.places[edges[places_among(edges, self.removed, len(self.places)) < 0]]
        ends = ends[(ends[:, 0] >= 0) & (ends[:, 1] >= 0)]
        ends = ends if self.directed else _ordered(ends)
        return np.vstack([ends[places_among(ends, self.new, self.size) < 0], self.new])


def predictor_for(
    graph: Graph, features: Any, fitted: Graph, state: State, config: Config
) -> Predictor:
    """Set the fitted parts on `graph`, whose `features` are in the columns of `fitted`."""
    learnt = state.learnt
    assert learnt is not None
    sample, known = sample_for(graph, features, fitted, learnt)
    nodes = sample.nodes
    weighting = replace(
        learnt.weighting,
        links=_with_doubts(sample.links, learnt.weighting.links, known),
        size=graph.num_nodes,
    )
    move = None
    if not (nodes.are_fitted and np.array_equal(graph.edges, fitted.edges)):
        removed = np.delete(fitted.edges, known[known >= 0], axis=0)
        places = nodes.rows_of(np.arange(fitted.num_nodes))
        move = EdgeMove(places, removed, graph.edges[known < 0], graph.num_nodes, graph.directed)
    source = SampleSource(sample, fitted, state.sampler, weighting, move)
    offset = config.guidance.offset if config.guidance else 0.0
    return Predictor(
        source,
        learnt.stack,
        offset,
        *_network(sample, fitted, state, learnt, config.device),
        learnt.task.classes,
        learnt.distilled,
        None if learnt.distilled is None else learnt.embedding.points(sample),
    )


def sample_for(
    graph: Graph, features: Any, fitted: Graph, learnt: Learnt
) -> tuple[GraphSample, np.ndarray]:
    """Return `graph` as the experts read it, and each edge's place among the fitted ones, or -1."""
    rows = fitted.ids.get_indexer(graph.ids)
    nodes = Nodes(
        features,
        observed_degrees(graph),
        learnt.transforms,
        rows,
        fitted.num_nodes,
        _classified(graph, fitted),
        fitted.directed,
    )
    ends = rows[graph.edges] if graph.directed else _ordered(rows[graph.edges])
    known = np.where(
        ends.min(axis=1, initial=0) < 0,
        -1,
        places_among(ends.clip(0), fitted.edges, fitted.num_nodes),
    )
    attributed = learnt.links.reading.links(graph)
    sample = GraphSample(
        nodes, _with_doubts(attributed, learnt.links, known), spectra=learnt.spectra
    )
    return sample, known


def labels_on(sample: GraphSample, learnt: Learnt) -> np.ndarray:
    """Return the fit's own labels on the nodes of `sample`."""
    return np.append(learnt.labels, -1)[sample.nodes.fitted_rows]


def _network(
    sample: GraphSample, fitted: Graph, state: State, learnt: Learnt, device: str
) -> tuple[Any, Any, Any]:
    parts = assemble(
        learnt.architecture, sample, fitted.features, labels_on(sample, learnt), learnt.task, device
    )
    parts[1].learnt.load_state_dict(
        {name: torch.tensor(value) for name, value in state.weights.items()}
    )
    return parts


def _with_doubts(
    attributed: WeightedEdges, fitted: WeightedEdges, known: np.ndarray
) -> WeightedEdges:
    """Give each edge what was inferred of it, and a new one the mean of the fitted edges."""

    def taken(values: np.ndarray, usual: float) -> np.ndarray:
        return np.append(values, values.mean() if len(values) else np.float32(usual))[known]

    return replace(
        attributed,
        trust=taken(fitted.trust, 1),
        affinity=taken(fitted.affinity, 1),
        evidence=taken(fitted.evidence, 0),
    )


def _classified(graph: Graph, fitted: Graph) -> np.ndarray:
    if fitted.node_types is None or fitted.node_type_names is None:
        return np.ones(graph.num_nodes, bool)
    if graph.node_type_names is None:
        if ((rows := fitted.ids.get_indexer(graph.ids)) < 0).any():
            raise ValueError("the fitted graph has several kinds of node, so new nodes need theirs")
        return classified_nodes(fitted)[rows]
    labelled = fitted.node_type_names[np.unique(fitted.node_types[classified_nodes(fitted)])]
    return graph.node_type_names.isin(labelled)[graph.node_types]


def _ordered(ends: np.ndarray) -> np.ndarray:
    return np.column_stack([np.minimum(*ends.T), np.maximum(*ends.T)])
