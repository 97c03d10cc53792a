"""How poorly each node fits every labelled class."""

import torch
from torch import Tensor

from bgat_pyro.models.experts.labels import LabelSet
from bgat_pyro.models.experts.self_trained import FittedView, FittedViews, described
from bgat_pyro.models.experts.views import BESIDE, POSITION, VIEWS
from bgat_pyro.models.inputs.embedding import broad
from bgat_pyro.models.inputs.graph_sample import GraphSample
from bgat_pyro.models.kernels.arc_softmax import attend
from bgat_pyro.models.kernels.patterns import Adjacency
from bgat_pyro.models.kernels.products import diffuse

_RIDGE = 2.0
_ROUNDS = 3
# The whole graph weighs this many times the labelled nodes.
_CROWD = 3.0
# A node joins a class once it scores this share of what the class's labelled nodes score.
_JOINS_FROM = 0.6
_HOPS = 10
# The summed score at which novelty is a half, and how steeply it falls past that.
_MIDDLE, _STEEPNESS = 0.5, 4.0


def embedding_of(sample: GraphSample, shares: dict[str, float], classes: int) -> FittedViews:
    """Return the view with most of these `shares`, in which nodes are compared with each other."""
    usual = POSITION if sample.nodes.transforms is None else BESIDE
    best = max([usual, *VIEWS.values()], key=lambda view: shares.get(view.name, 0))
    [(view, principal, _, variances)] = described(sample, [best])
    emphases, unused = broad(variances, classes)[None], torch.empty(0)
    fitted = FittedView(view.name, view.restart, view.hops, principal, emphases, unused)
    return FittedViews([fitted], sample.bridges, attributed=False)


def novelty(points: Tensor, labels: LabelSet, graph: Adjacency, restart: float) -> Tensor:
    """Return a score from 0 to 1 that is high far from every class. It is not a probability.

    Each class is regressed against the whole crowd, not against the other classes, so a node can
    score low for all of them. The scores are summed, which keeps a node between two known classes
    from looking new, and averaged over the node's neighbourhood.
    """
    known, truth = points[labels.rows], labels.indicators
    weight = _CROWD * len(known) / len(points)
    gram = known.T @ known + weight * points.T @ points
    inverse = torch.linalg.inv(gram + _RIDGE * torch.eye(len(gram), device=gram.device))
    moment = known.T @ truth
    for _ in range(_ROUNDS + 1):
        scores = points @ (inverse @ moment)
        scores /= ((scores[labels.rows] * truth).sum(0) / truth.sum(0).clamp_min(1)).clamp_min(1e-6)
        best = scores.amax(1, keepdim=True)
        joined = (scores == best) & (best > _JOINS_FROM)
        moment = known.T @ truth + weight * points.T @ joined.float()
    total = scores.sum(1, keepdim=True)
    uniform = attend(graph, torch.zeros_like(total), torch.zeros_like(total))
    return torch.sigmoid(
        _STEEPNESS * (_MIDDLE - diffuse(graph, uniform, total, _HOPS, restart)[:, 0])
    )
