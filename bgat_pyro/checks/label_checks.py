"""Whether the labelled nodes can speak for the others.

The given labels are set beside label sets of the same shape, drawn at random from the classes that
the fit believes in. Where the fit is right about the other nodes, the given set is one like those.
Labels that a model asked for are known to be no sample, so they only help to fill the gaps.
"""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from bgat_pyro.checks.diagnosis import Diagnosis, Finding
from bgat_pyro.inference.isolation import isolated
from bgat_pyro.inference.state import FitRecord
from bgat_pyro.inference.summaries.estimates import open_rows, sample_labels
from bgat_pyro.models.experts.labels import Labels
from bgat_pyro.models.inputs.nodes import classified_nodes
from bgat_pyro.models.inputs.undirected import undirected
from bgat_pyro.models.kernels.patterns import Adjacency
from bgat_pyro.models.kernels.products import diffuse

_SETS = 48
# Deviations from the drawn sets' mean past which the given labels stand out.
_GAP_LIMIT, _LIMIT = 1.3, 3.5
# With very many labels any difference is significant, so no more than this many are compared.
_COMPARED_LABELS, _COMPARED_NODES = 200, 1500
# The checks need this many unlabelled nodes for each class, and for each label compared.
_OPEN_PER_CLASS, _OPEN_PER_LABEL = 10, 1
# The gap is measured on this share of the nodes, those furthest from any label.
_FURTHEST = 0.3
_HOPS, _RESTART = 3, 0.2
_NO_CLAIM = "Neither cross-validation nor the estimated accuracy holds for the other nodes."


def check_labels(fit: FitRecord) -> Diagnosis:
    """Look for classes that are predicted nowhere, and for labels unlike the other nodes."""
    graph, rows = fit.graph, open_rows(fit)
    if len(rows) < _OPEN_PER_CLASS * graph.num_classes:
        return Diagnosis()
    counts = np.bincount(fit.state.probabilities[rows].argmax(axis=1), minlength=graph.num_classes)
    findings = []
    if len(unused := graph.classes[counts == 0].tolist()):
        listed = ", ".join(map(repr, unused[:5])) + (
            f" and {len(unused) - 5} more" * (len(unused) > 5)
        )
        findings.append(
            Finding(
                "class_predicted_nowhere",
                f"No unlabelled node is given the class {listed}.",
                "If it is rare, rank the nodes by its probability. Otherwise label more of it.",
            )
        )
    with isolated(fit.seed), torch.no_grad():
        measures = _standing(fit, rows)
    return Diagnosis((*findings, *_findings(measures, bool(len(fit.state.asked)))), measures)


def _findings(measures: dict[str, float], asked: bool) -> list[Finding]:
    how = None
    if measures["label_closeness"] > _LIMIT:
        how = "they lie close together in the graph, as if from one region"
    elif abs(measures["label_degree"]) > _LIMIT:
        how = f"they have {'more' if measures['label_degree'] > 0 else 'fewer'} edges"
    elif measures["label_gap"] < -_LIMIT and not asked:
        how = "they are spread more evenly than random ones"
    if how:
        message = f"The labelled nodes are unlike the others: {how}. {_NO_CLAIM}"
        return [Finding("labels_unlike_other_nodes", message, "Label some nodes drawn at random.")]
    if measures["label_gap"] > _GAP_LIMIT:
        message = f"A group of nodes is far from every label, and may be a new class. {_NO_CLAIM}"
        return [
            Finding("nodes_fit_no_class", message, "Label a few of the nodes of highest novelty.")
        ]
    return []


def _standing(fit: FitRecord, rows: np.ndarray) -> dict[str, float]:
    """Return by how many deviations the given labels exceed drawn ones, in each statistic."""
    graph, generator = fit.graph, np.random.default_rng(fit.seed)
    most = min(_COMPARED_LABELS, len(rows) // _OPEN_PER_LABEL)
    shown = np.full(graph.num_nodes, -1)
    asked = fit.state.asked[graph.labels[fit.state.asked] >= 0]
    sampled = np.setdiff1d(np.flatnonzero(graph.labels >= 0), asked)
    chosen = generator.permutation(sampled if len(sampled) > 1 else np.append(sampled, asked))[
        :most
    ]
    shown[chosen] = graph.labels[chosen]
    given = Labels.deal(shown, graph.num_classes)
    drawn = [given.redrawn(classes, generator) for classes in sample_labels(fit, _SETS, fit.seed)]
    sets = torch.stack([each.rows for each in (given, *drawn)])
    adjacency = Adjacency(undirected(graph.edges, graph), graph.num_nodes)
    filled = torch.cat([sets, torch.tensor(asked[:most]).expand(len(sets), -1)], dim=1)
    some = generator.permutation(np.flatnonzero(classified_nodes(graph)))
    statistics = {
        "label_gap": _gaps(torch.tensor(fit.state.points), filled, some[:_COMPARED_NODES]),
        "label_closeness": _closeness(adjacency, sets[:, torch.randperm(sets.shape[1])]),
        "label_degree": adjacency.degrees[sets, 0].log().mean(1),
    }
    return {
        name: float((values[0] - values[1:].mean()) / (values[1:].std() + 1e-6))
        for name, values in statistics.items()
    }


def _gaps(points: Tensor, sets: Tensor, rows: np.ndarray) -> Tensor:
    """Return, for each label set, how far the furthest nodes are from any other that it labels."""
    some, own = points[rows], torch.tensor(rows)[:, None]
    likeness = [(some @ points[each].T).masked_fill_(own == each, -1).amax(1) for each in sets]
    furthest = max(int(_FURTHEST * len(rows)), 1)
    return (1 - torch.stack(likeness)).topk(furthest, dim=1).values.mean(1)


def _closeness(graph: Adjacency, sets: Tensor) -> Tensor:
    """Return, for each label set, the log overlap of short walks from its two halves."""
    seeds = torch.zeros(graph.size, len(sets))
    seeds[sets[:, ::2], torch.arange(len(sets))[:, None]] = 1
    mass = diffuse(graph, graph.symmetric_weights, seeds, 2 * _HOPS, _RESTART)
    reached = mass[sets[:, 1::2], torch.arange(len(sets))[:, None]]
    return (reached + 0.1 * mass.mean()).log().nan_to_num().mean(1).nan_to_num()
