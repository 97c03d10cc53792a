"""Priors as experts: where a prior, the labels and an engine meet (§IV-B)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, is_dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bgat_pyro.graph import Graph
from bgat_pyro.inference.engines.draws import count, infer, params_at, spread
from bgat_pyro.inference.isolation import child_seed, isolated
from bgat_pyro.models.experts.blocks import FittedBlocks, guess_blocks, observed_labels
from bgat_pyro.models.experts.cross_fitting import OutOfFoldScores
from bgat_pyro.models.experts.labels import Labels, LabelSet
from bgat_pyro.models.experts.linear import ridge, scored
from bgat_pyro.models.experts.readout import ANCHORS, FittedReadout, node_table
from bgat_pyro.models.experts.registry import BLOCK_LOG_PRIOR, OWN_LOG_PRIOR, Candidate, log_prior
from bgat_pyro.models.inputs.graph_sample import GraphSample
from bgat_pyro.models.observations.edge_attributes import ObservedAttributes
from bgat_pyro.models.observations.labels import ObservedLabels, naming_table
from bgat_pyro.models.priors.pairs import as_modelled
from bgat_pyro.models.protocols import (
    Draws,
    Engine,
    HasBlocks,
    HasMemberships,
    Informable,
    Prior,
    has_likelihood,
)

_RIDGE = 0.5
_AVERAGED_DRAWS = 8


@dataclass(eq=False)
class PriorFitter:
    """A prior with its engine, what they observe, and their latest `draws` of ζ.

    On its own it observes the edges alone, as in the published method.
    """

    name: str
    prior: Any
    engine: Engine
    graph: Graph
    device: str
    draws: Draws | None = None
    labels: ObservedLabels | None = field(default=None, init=False)
    attributes: ObservedAttributes | None = field(default=None, init=False)
    start: np.ndarray | None = field(default=None, init=False)
    beliefs: np.ndarray | None = field(default=None, init=False)

    def fit(self, seed: int, memberships: np.ndarray | None = None) -> Draws:
        """Run the engine on from its latest draws, or from `memberships`. Not inside `isolated`."""
        self.draws = infer(
            self.prior,
            self.graph,
            self.engine,
            seed,
            memberships=self.start if memberships is None else memberships,
            previous=self.draws,
            observations=[each for each in (self.labels, self.attributes) if each is not None],
            device=self.device,
        )
        return self.draws

    @property
    def result(self) -> Draws:
        """The latest draws, once there are any."""
        assert self.draws is not None
        return self.draws

    def candidate(self, sample: GraphSample) -> Candidate:
        """Return this prior as the pool meets it."""
        raise NotImplementedError

    def prepare(self, seed: int) -> None:
        """Do whatever fitting must come before an opinion."""

    def hear(self, beliefs: np.ndarray) -> None:
        """Take in the pool's class probabilities before the final fit, if the prior has a use."""


@dataclass(eq=False)
class BlockExpert(PriorFitter):
    """A block model with a full B. Message passing scores the folds, and starts the engine."""

    attributed: bool = False

    def candidate(self, sample: GraphSample) -> Candidate:
        log_prior_weight = log_prior(BLOCK_LOG_PRIOR[self._corrected], sample, self.attributed)
        return Candidate(self.name, self, log_prior_weight, edges_only=True, is_prior=True)

    def cross_fit(self, sample: GraphSample, labels: Labels) -> OutOfFoldScores:
        """See `CrossFittedExpert`."""
        sample, links = sample.seen(self.attributed), sample.links
        communities = self.prior.num_communities(self.graph)
        guess = guess_blocks(sample, labels, communities, self._corrected)
        self.start, self.labels = guess.memberships, guess.observed
        keeps_edges = as_modelled(self.prior, self.graph).directed == self.graph.directed
        if self.attributed and links.reading.code_count > 1 and keeps_edges:
            self.attributes = ObservedAttributes(links.codes, links.reading.code_count)
        scorer = FittedBlocks(self.prior, naming_table(communities, labels.count), self.attributed)
        return OutOfFoldScores(guess.scores, guess.held_out, lambda sets: scorer)

    @property
    def _corrected(self) -> bool:
        return hasattr(self.prior, "degree_spread")


@dataclass(eq=False)
class ReadoutExpert(PriorFitter):
    """Any other prior. Its folds are scored on a fit to the edges alone, which no label reaches.

    If it has memberships, its final fit goes on from there with the labels observed.
    """

    _settled: bool = field(default=False, init=False)

    def candidate(self, sample: GraphSample) -> Candidate:
        return Candidate(self.name, self, log_prior(OWN_LOG_PRIOR, sample), is_prior=True)

    def prepare(self, seed: int) -> None:
        self.draws = None
        super().fit(child_seed(seed, 0))
        self._settled = True

    def fit(self, seed: int, memberships: np.ndarray | None = None) -> Draws:
        if self._settled and memberships is None and self.draws is not None:
            return self.draws
        return super().fit(seed, memberships)

    def hear(self, beliefs: np.ndarray) -> None:
        if isinstance(self.prior, Informable):
            self.prior, self.beliefs = self.prior.informed_by(beliefs), beliefs
            self.draws, self.labels, self._settled = None, None, False

    def cross_fit(self, sample: GraphSample, labels: Labels) -> OutOfFoldScores:
        """See `CrossFittedExpert`."""
        anchors = torch.randperm(sample.size)[:ANCHORS].numpy()
        table = self._table(anchors)
        if has_likelihood(self.prior) and isinstance(self.prior, HasMemberships):
            naming = table[labels.rows].T @ labels.indicators + 1 / labels.count
            self.labels = observed_labels(sample, labels, naming / naming.sum(1, keepdim=True))
            self._settled = False

        def keep(sets: Sequence[LabelSet]) -> FittedReadout:
            return FittedReadout(self.prior, anchors, ridge(self._table(anchors), sets, _RIDGE))

        return OutOfFoldScores(*scored(table, ridge(table, labels.sets, _RIDGE), labels), keep)

    def _table(self, anchors: np.ndarray) -> Tensor:
        chosen = spread(self.result, min(_AVERAGED_DRAWS, count(self.result)))
        with isolated(0), torch.no_grad():
            each = (params_at(self.result, index) for index in chosen)
            tables = [
                node_table(self.prior, params, anchors, self.graph.num_nodes) for params in each
            ]
        return torch.stack(tables).mean(0)


def has_blocks(prior: Prior) -> bool:
    """Return whether message passing can stand in for `prior`: a block model yet to see edges."""
    return isinstance(prior, HasBlocks) and not getattr(prior, "uses_edges", False)


def with_full_blocks(prior: Any) -> Any:
    """Return a block model with every entry of B free, so that classes may link to each other."""
    settable = is_dataclass(prior) and "assortative" in {each.name for each in fields(prior)}
    return replace(prior, assortative=False) if settable else prior
