"""A block model as an expert: a node's class is named by the community that explains its edges."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from bgat_pyro.models.budget import affordable
from bgat_pyro.models.experts.belief_propagation import edge_scores, node_sizes, propagate
from bgat_pyro.models.experts.labels import Labels, LabelSet
from bgat_pyro.models.experts.linear import applied, standardised
from bgat_pyro.models.experts.plain import TABLES, Linear
from bgat_pyro.models.inputs.graph_sample import GraphSample
from bgat_pyro.models.kernels.by_rows import by_rows
from bgat_pyro.models.observations.edge_attributes import attribute_matrices
from bgat_pyro.models.observations.labels import ObservedLabels
from bgat_pyro.models.protocols import Params

# Turns scores with a spread of 1 into the first beliefs.
_START_SHARPNESS = 2.0
# Without degree correction, blocks tell hubs from other nodes, so roles lead the first guess.
_ROLES_IN_START = 2.0
# In message passing, the likelihood of a label under the other classes' blocks.
_OTHER_BLOCKS = 1e-6


@dataclass(frozen=True, eq=False)
class FittedBlocks:
    """The `Scorer` of a block model: the likelihood of a node's edges in G, given a draw of ζ."""

    prior: Any
    naming: Tensor
    attributed: bool

    def scores(self, sample: GraphSample, params: Params) -> Tensor:
        """See `Scorer`."""
        sample = sample.seen(self.attributed)
        relations, rates = _relations(sample), self.prior.block_matrix(params)[None]
        if sample.attributed:
            if "attribute_shares" in params:
                rates = rates * attribute_matrices(params["attribute_shares"], rates.shape[1])
            rates = torch.cat([rates, rates.mT]) if sample.links.reading.directed else rates
        else:
            rates = rates + rates.mT
        sizes = node_sizes(sample, relations, "log_weights" in params)
        memberships = sample.carried(self.prior.memberships(params))
        volumes = sizes.sum(1) @ memberships / sizes.sum().clamp_min(1e-9)
        rates = rates / (rates @ volumes @ volumes).clamp_min(1e-30)[:, None, None]
        scores = edge_scores(sample, relations, memberships[:, None], rates[:, None], sizes)
        return class_scores(scores, self.naming)


def guess_blocks(
    sample: GraphSample, labels: Labels, naming: Tensor, corrected: bool
) -> tuple[Tensor, Tensor]:
    """Return class scores and memberships by message passing, (N, ``labels.sets``, ...)."""
    communities, sets, relations = len(naming), labels.sets, _relations(sample)
    jitter = torch.zeros(())
    if communities > labels.count:  # Communities that share a class would otherwise stay identical.
        noise = sample.position @ torch.randn(sample.position.shape[1], communities)
        jitter = standardised(noise)[:, None] / 2
    guess = _first_guess(sample, corrected)

    def together(some: Sequence[LabelSet]) -> tuple[Tensor, Tensor]:
        evidence = torch.ones(sample.size, len(some), communities)
        for index, each in enumerate(some):
            evidence[each.rows, index] = naming.T[each.classes] + _OTHER_BLOCKS
        start = by_rows(_posterior, _START_SHARPNESS * (guess(some) @ naming.T + jitter), evidence)
        found = propagate(sample, relations, evidence, start, corrected)
        return class_scores(found, naming), by_rows(_posterior, found, evidence)

    size = affordable(4 * sample.size * communities, 1, len(sets))
    parts = [together(sets[at : at + size]) for at in range(0, len(sets), size)]
    scores, memberships = (torch.cat(each, 1) for each in zip(*parts, strict=True))
    return scores, memberships


def _posterior(scores: Tensor, evidence: Tensor) -> Tensor:
    return (scores + evidence.log()).softmax(2)


def observed_labels(sample: GraphSample, labels: LabelSet, naming: Tensor) -> ObservedLabels:
    """Return the labels as the Pyro model observes them: each as often as its node has edges."""
    return ObservedLabels.of(labels.by_node(sample.size), sample.edges, naming.numpy())


def class_scores(scores: Tensor, naming: Tensor) -> Tensor:
    """Turn (N, sets, communities) log-likelihoods into class scores with a spread of about 1.

    A hub's many edges are not the independent witnesses that the model takes them for, so large
    scores are compressed.
    """
    communities, classes = naming.shape
    if communities < classes:
        scores = scores[..., torch.arange(classes) % communities]
    elif communities > classes:
        scores = torch.stack([scores[..., k::classes].logsumexp(-1) for k in range(classes)], -1)
    return standardised(scores).asinh()


def _relations(sample: GraphSample) -> Tensor:
    if not sample.attributed:
        return sample.relations
    links = sample.links
    return sample.by_relation(links.trust, links.codes, links.reading.code_count)


def _first_guess(sample: GraphSample, corrected: bool) -> Callable[[Sequence[LabelSet]], Tensor]:
    tables = {name: TABLES[name](sample) for name in ("position", "roles")}

    def by(name: str, sets: Sequence[LabelSet]) -> Tensor:
        return standardised(applied(tables[name], Linear(name).weights(sample, sets, tables[name])))

    if corrected:
        return partial(by, "position")
    return lambda sets: standardised(by("position", sets) + _ROLES_IN_START * by("roles", sets))
