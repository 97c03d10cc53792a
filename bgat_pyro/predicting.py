"""`Fit.predict`: matching a changed graph to the fitted one, and saying when a refit is due."""

from __future__ import annotations

import copy
import warnings

import numpy as np
import pandas as pd
import torch

from bgat_pyro.frames import node_frame
from bgat_pyro.graph import Graph
from bgat_pyro.graph.arrays import kind_of
from bgat_pyro.graph.changes import check_old_nodes
from bgat_pyro.inference.equation_11 import equation_11
from bgat_pyro.inference.fitting import fit_model
from bgat_pyro.inference.isolation import child_seed, isolated, usual_torch
from bgat_pyro.inference.pipeline import AVERAGING
from bgat_pyro.inference.prediction import labels_on, predictor_for
from bgat_pyro.inference.predictor import is_certain, zetas
from bgat_pyro.inference.state import FitRecord
from bgat_pyro.inference.summaries.novelty import novelty
from bgat_pyro.models.experts.labels import LabelSet
from bgat_pyro.models.inputs.nodes import Nodes
from bgat_pyro.readers.matching import features_like

# A refit is advised once this share of the nodes is new, or once enough new nodes are this many of
# the old nodes' deviations more novel, or less sure, than those.
_MOSTLY_NEW, _SHIFT, _ENOUGH_NEW = 0.5, 0.6, 20
# Or once their mean features lie this many deviations away, which a mere change of class shares
# seldom does.
_FEATURES_APART = 3.0


@usual_torch()
def predict(fit: FitRecord, graph: Graph) -> pd.DataFrame:
    """See `Fit.predict`."""
    if not isinstance(graph, Graph):
        raise TypeError(f"graph must be a bgat_pyro.Graph, not {kind_of(graph)}: use Graph(...)")
    notes: list[str] = []
    if fit.state.learnt is None:
        _warn(
            notes,
            "This fit was saved by 0.1.0, which kept no transforms, so its graph was fitted again.",
        )
        fit = fit_model(fit.model, fit.graph, fit.seed)
    own_ids, fitted, state = graph.ids, fit.graph, fit.state
    graph = _with_direction_of(graph.spelt_like(fitted), fitted)
    assert state.learnt is not None
    features, unseen = features_like(graph, fitted)
    check_old_nodes(graph, features, fitted)
    with isolated(0), torch.no_grad():
        model = predictor_for(graph, features, fitted, state, fit.model)
        sample, labels = (
            model.source.sample,
            torch.tensor(labels_on(model.source.sample, state.learnt)),
        )
        known = LabelSet((labels >= 0).nonzero()[:, 0], labels[labels >= 0], fitted.num_classes)
        novel = novelty(
            state.learnt.embedding.points(sample),
            known,
            sample.adjacency,
            state.learnt.task.restart,
        )
    sizes, seed = fit.model.averaging, child_seed(fit.seed, AVERAGING)
    draws = zetas(state.priors, sizes.parameters)
    marginals, _ = equation_11(model, draws, sizes, seed, is_certain(state.priors))
    calibrate = state.learnt.calibration
    probabilities = marginals.mean if calibrate is None else calibrate(marginals.mean)
    graph.ids = own_ids  # So that the results join onto the caller's table.
    frame = node_frame(
        graph, fitted.classes, probabilities, marginals, novel.numpy(), sample.nodes.classified
    )
    new = sample.nodes.fitted_rows < 0
    notes += [f"{new.sum():,} of {len(new):,} nodes are new.", *unseen]
    if added := int(((graph.labels >= 0) & (labels.numpy() < 0)).sum()):
        notes.append(
            f"{added:,} labels that the fit did not have are not used. A refit would use them."
        )
    if cause := _drift(frame, new, sample.nodes):
        _warn(notes, f"{cause}, so these predictions may be poor: fit the grown graph again.")
    frame.attrs["account"] = "\n".join(notes)
    return frame


def _warn(notes: list[str], message: str) -> None:
    notes.append(message)
    warnings.warn(message, stacklevel=5)


def _with_direction_of(graph: Graph, fitted: Graph) -> Graph:
    """Refuse a graph that lacks what the fit relies on, and drop a direction that it never saw."""
    if fitted.directed and not graph.directed:
        raise ValueError("the fitted graph is directed, so this one must be read as directed too")
    for name in ("weights", "edge_types"):
        if (
            getattr(fitted, name) is not None
            and getattr(graph, name) is None
            and graph.num_edges > 1
        ):
            raise ValueError(
                f"the fitted graph has {name.replace('_', ' ')}, and this one has none"
            )
    if graph.directed == fitted.directed:
        return graph
    names = graph.edge_type_names
    types = None if names is None else names[graph.edge_types].tolist()
    folded = Graph(graph.edges, ids=graph.ids, edge_types=types)
    plain = copy.copy(graph)
    plain.directed = False
    plain = plain.with_edges(graph.edges)
    plain.edge_types, plain.edge_type_names = folded.edge_types, folded.edge_type_names
    return plain


def _drift(frame: pd.DataFrame, new: np.ndarray, nodes: Nodes) -> str | None:
    """Return how the new nodes differ from the fitted ones, if by enough to matter."""
    if new.mean() > _MOSTLY_NEW:
        return f"{new.mean():.0%} of the nodes are new"
    if new.sum() >= _ENOUGH_NEW:
        if (apart := _feature_gap(nodes, new)) > _FEATURES_APART:
            return f"The new nodes' features lie {apart:.1f} deviations from the fitted ones'"
        for column, sign, how in (
            ("novelty", 1, "fit the known classes worse"),
            ("confidence", -1, "are less clear"),
        ):
            old, young = frame[column][~new], frame[column][new]
            if sign * (young.mean() - old.mean()) > _SHIFT * old.std():
                figures = f"{column} {young.mean():.2f} against {old.mean():.2f}"
                return f"The new nodes {how} than the fitted ones ({figures})"
    return None


def _feature_gap(nodes: Nodes, new: np.ndarray) -> float:
    """Return how far the new nodes' mean lies in the fit's whitened components, beyond chance."""
    if nodes.transforms is None:
        return 0.0
    with isolated(0):
        points = nodes.components.numpy()
    gap = points[new].mean(0) - points[~new].mean(0)
    return float(np.sqrt(max(gap @ gap - len(gap) / new.sum(), 0)))
