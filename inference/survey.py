"""A first, linear look at a graph: which edges look wrong, and what the labels suggest."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from bgat_pyro.graph import Graph
from bgat_pyro.inference.isolation import child_seed, isolated
from bgat_pyro.inference.noise_rates import draw_rates, estimate_rates
from bgat_pyro.inference.novelty import novelty
from bgat_pyro.inference.pooling.beliefs import Labels, form_beliefs
from bgat_pyro.models.edges.evidence import EdgeEvidence
from bgat_pyro.models.edges.neighbours import nearest_pairs
from bgat_pyro.models.edges.noise import EdgeNoise, Measurement
from bgat_pyro.models.edges.samplers import PairEvidence, undirected
from bgat_pyro.models.experts.embedding import emphasis, feature_coordinates, principal, unit_rows
from bgat_pyro.models.experts.features import Matrix
from bgat_pyro.models.experts.views import View, describe, positions, smoothness
from bgat_pyro.models.kernels.patterns import Adjacency
from bgat_pyro.models.kernels.sparse_features import as_features
from bgat_pyro.models.protocols import Draws

# A false edge does more harm than a true one does good, so views weight edges by p_real⁴.
CAUTION = 4
_CANDIDATES = 5


@dataclass(frozen=True, repr=False)
class Trust:
    """What a fit inferred about the worth of the edges.

    Attributes
    ----------
    views
        The posterior weight of each way of combining features and edges.
    own_share
        How much a node's own features count against what reaches it over edges, from 0 to 1.
    reach
        The mean number of hops that a class score travels in the network.
    agreement
        How much more often than chance linked nodes get one class: 1 always, 0 as by chance,
        negative if linked nodes tend to differ. Propagation itself raises it.
    smoothness
        The correlation between a node's leading feature components and its neighbours'.
    """

    views: dict[str, float]
    own_share: float
    reach: float
    agreement: float
    smoothness: float

    def __repr__(self) -> str:
        best = max(self.views, key=lambda name: self.views[name])
        kind = "agree" if self.agreement > 0.05 else "differ" if self.agreement < -0.05 else None
        links = f"tend to {kind}" if kind else "agree no more than by chance"
        return (
            f"Best view: {best} (weight {self.views[best]:.0%}). A node's own features count for "
            f"{self.own_share:.0%}, and scores travel {self.reach:.1f} hops on average. "
            f"Linked nodes {links} ({self.agreement:+.2f})."
        )


@dataclass(frozen=True, eq=False)
class Survey:
    """The result of `survey`, in NumPy arrays. See `Beliefs` for the first three."""

    scores: np.ndarray
    held_out: np.ndarray
    points: np.ndarray
    novelty: np.ndarray
    trust: Trust
    evidence: PairEvidence
    noise: Draws | None
    """Draws of the spurious rates, if edges are doubted."""


def survey(
    graph: Graph, features: Matrix | None, noise: EdgeNoise | None, seed: int, device: str
) -> Survey:
    """Score the edges without labels, then form class beliefs on the edges that look real."""
    edges, classes = undirected(graph.edges, graph), graph.num_classes
    adjacency = Adjacency(edges, graph.num_nodes, device)
    with isolated(child_seed(seed, 0)), torch.no_grad():
        coordinates = (
            None if features is None else feature_coordinates(as_features(features, device))
        )
        components, variances = (
            positions(adjacency, 1.0, classes) if coordinates is None else principal(coordinates)
        )
        smooth = 0.0 if coordinates is None else smoothness(adjacency, components[:, :classes])
        points = unit_rows(components * emphasis(variances, 2 * classes, 3))
        del components
        evidence = _weigh_pairs(graph, edges, adjacency, features, points, child_seed(seed, 1))
        del points

    weights, rates = np.ones(len(edges), np.float32), None
    if noise is not None and len(edges):
        arrays = *edges.T.copy(), evidence.ratios, (graph.labels >= 0).astype(np.int64)
        seen = Measurement(*(torch.as_tensor(array, device=device) for array in arrays))
        with isolated(0):
            estimate = estimate_rates(noise, seen)
        weights = estimate.p_real.cpu().numpy() ** CAUTION
        rates = draw_rates(noise, seen, estimate, child_seed(seed, 2))

    with isolated(child_seed(seed, 3)), torch.no_grad():
        labels, arc_weights = Labels.split(graph.labels, device), adjacency.normalised(weights)
        views = describe(adjacency, edges, weights, coordinates, classes)
        beliefs = form_beliefs(views, adjacency, arc_weights, labels, smooth)
        guesses = beliefs.scores.argmax(1).cpu().numpy()
        trust = _trust(beliefs.weights, guesses[edges], smooth)
        novel = novelty(beliefs.points, labels, adjacency, restart_of(trust))
    scores, held_out, best, novel_scores = (
        tensor.cpu().numpy() for tensor in (beliefs.scores, beliefs.held_out, beliefs.points, novel)
    )
    return Survey(scores, held_out, best, novel_scores, trust, evidence, rates)


def restart_of(trust: Trust) -> float:
    """Return the restart probability whose walks are `trust.reach` hops long on average."""
    return 1 / (1 + trust.reach)


def _weigh_pairs(
    graph: Graph,
    edges: np.ndarray,
    adjacency: Adjacency,
    features: Matrix | None,
    points: Tensor,
    seed: int,
) -> PairEvidence:
    if not len(edges):
        return PairEvidence(np.empty(0, np.float32), edges, np.empty(0, np.float32), edges)
    evidence = EdgeEvidence(edges, adjacency, features, points, np.random.default_rng(seed))
    near = nearest_pairs(unit_rows(evidence.context), _CANDIDATES, edges)
    odds = evidence.absent_odds(near).astype(np.float32)
    # The best few for each node are all that a sparse graph can be missing.
    best = np.sort(np.argsort(-odds)[: max(2 * graph.num_nodes, 20_000)])
    return PairEvidence(evidence.ratios, near[best], odds[best], evidence.random_pairs)


def _trust(weights: dict[View, float], end_classes: np.ndarray, smooth: float) -> Trust:
    agreement = 0.0
    if len(end_classes):
        chance = np.square(np.bincount(end_classes.ravel()) / end_classes.size).sum()
        same = (end_classes[:, 0] == end_classes[:, 1]).mean()
        agreement = float((same - chance) / max(1 - chance, 1e-9))
    # The network's propagation assumes agreement, so the other views count as staying put.
    restart = sum(w * (max(view.restart, 0.1) if view.agrees else 1) for view, w in weights.items())
    own = sum(weight * view.restart for view, weight in weights.items())
    names = {view.name: weight for view, weight in weights.items()}
    return Trust(names, own, max(1 / restart - 1, 0.0), agreement, smooth)
