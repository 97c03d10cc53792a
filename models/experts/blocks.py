"""A block model as an expert: a node's class is named by the community that explains its edges."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from bgat_pyro.models.experts.belief_propagation import edge_scores, node_sizes, propagate
from bgat_pyro.models.experts.labels import Labels, LabelSet
from bgat_pyro.models.experts.linear import applied, standardised
from bgat_pyro.models.experts.plain import TABLES, Linear
from bgat_pyro.models.inputs.graph_sample import GraphSample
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
    communities, sets = len(naming), labels.sets
    evidence = torch.ones(sample.size, len(sets), communities)
    for index, each in enumerate(sets):
        evidence[each.rows, index] = naming.T[each.classes] + _OTHER_BLOCKS
    guess = _first_guess(sample, sets, corrected) @ naming.T
    if communities > labels.count:
        # Communities that share a class would otherwise stay identical.
        guess += (
            standardised(sample.position @ torch.randn(sample.position.shape[1], communities))[
                :, None
            ]
            / 2
        )
    start = (_START_SHARPNESS * guess + evidence.log()).softmax(2)
    found = propagate(sample, _relations(sample), evidence, start, corrected)
    return class_scores(found, naming), (found + evidence.log()).softmax(2)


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


def _first_guess(sample: GraphSample, sets: Sequence[LabelSet], corrected: bool) -> Tensor:
    def guess(name: str) -> Tensor:
        table = TABLES[name](sample)
        return standardised(applied(table, Linear(name).weights(sample, sets, table)))

    by_position = guess("position")
    return (
        by_position if corrected else standardised(by_position + _ROLES_IN_START * guess("roles"))
    )
