"""Priors as experts: where a prior, the labels and an engine meet (§IV-B).

A prior's held-out scores come from the same kind of fit as the ζ that then predicts.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np
import torch
from joblib import Parallel, delayed
from torch import Tensor

from bgat_pyro.graph import Graph
from bgat_pyro.inference.engines.draws import count, infer, params_at, spread
from bgat_pyro.inference.isolation import child_seed, isolated
from bgat_pyro.models.experts.blocks import FittedBlocks, guess_blocks, observed_labels
from bgat_pyro.models.experts.cross_fitting import OutOfFoldScores, Scorer
from bgat_pyro.models.experts.labels import Labels, LabelSet
from bgat_pyro.models.experts.linear import ridge, scored
from bgat_pyro.models.experts.readout import ANCHORS, FittedReadout, node_table
from bgat_pyro.models.experts.registry import BLOCK_LOG_PRIOR, OWN_LOG_PRIOR, Candidate, log_prior
from bgat_pyro.models.inputs.graph_sample import GraphSample
from bgat_pyro.models.observations.edge_attributes import ObservedAttributes
from bgat_pyro.models.observations.labels import naming_table
from bgat_pyro.models.priors.abilities import states_same_model
from bgat_pyro.models.priors.block_model import BlockModel
from bgat_pyro.models.priors.degree_corrected import DegreeCorrected
from bgat_pyro.models.priors.mmsbm import MMSBM
from bgat_pyro.models.priors.pairs import as_modelled
from bgat_pyro.models.protocols import (
    Draws,
    Engine,
    HasBlocks,
    HasMemberships,
    Informable,
    Observation,
    Params,
    Prior,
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
    cut_short: bool = False
    draws: Draws | None = None
    observations: tuple[Observation, ...] = field(default=(), init=False)
    start: np.ndarray | None = field(default=None, init=False)
    beliefs: np.ndarray | None = field(default=None, init=False)
    _settled: bool = field(default=False, init=False)
    """Whether `draws` are the ones that were weighed, and so must be the ones that predict."""

    def fit(self, seed: int, memberships: np.ndarray | None = None) -> Draws:
        """Run the engine on from its latest draws, or from `memberships`. Not inside `isolated`."""
        if self._settled and memberships is None:
            return self.result
        self.draws = infer(
            self.prior,
            self.graph,
            self.engine,
            seed,
            memberships=self.start if memberships is None else memberships,
            previous=self.draws,
            observations=self.observations,
            device=self.device,
        )
        return self.draws

    @property
    def result(self) -> Draws:
        """The latest draws, once there are any."""
        assert self.draws is not None
        return self.draws

    def candidate(self, sample: GraphSample) -> Candidate:
        """Return this prior as stacking meets it."""
        raise NotImplementedError

    def prepare(self, sample: GraphSample, labels: Labels, seed: int) -> None:
        """Do whatever fitting must come before its held-out scores. Not inside `isolated`."""

    def hear(self, beliefs: np.ndarray) -> None:
        """Take in the stack's class probabilities before the final fit, if the prior has a use."""


@dataclass(eq=False)
class BlockExpert(PriorFitter):
    """A block model that observes the labels. Message passing starts its engine on each fold."""

    attributed: bool = False
    _scores: OutOfFoldScores = field(init=False)

    def candidate(self, sample: GraphSample) -> Candidate:
        weight = log_prior(BLOCK_LOG_PRIOR[self._corrected], sample, self.attributed)
        return Candidate(self.name, self, weight, edges_only=True, is_prior=True)

    def prepare(self, sample: GraphSample, labels: Labels, seed: int) -> None:
        sample, communities = sample.seen(self.attributed), self.prior.num_communities(self.graph)
        naming = naming_table(communities, labels.count)
        with isolated(child_seed(seed, 0)), torch.no_grad():
            scores, starts = guess_blocks(sample, labels, naming, self._corrected)
        observed = [
            (observed_labels(sample, each, naming), *self._attributes(sample))
            for each in labels.sets
        ]
        self.start, self.observations = starts[:, -1].clone().numpy(), observed[-1]
        scorer: Scorer = FittedBlocks(self.prior, naming, self.attributed)
        if not self._links_by_blocks_alone:
            weights = torch.cat([naming, torch.zeros(1, labels.count)])[None]
            scorer = FittedReadout(self.prior, np.empty(0, np.int64), weights)
        if not passes_messages(self.prior):
            folds = Parallel(max_nbytes=None)(
                delayed(infer)(
                    self.prior,
                    self.graph,
                    self.engine,
                    child_seed(seed, 1, index),
                    memberships=starts[:, index].numpy(),
                    observations=each,
                    device=self.device,
                )
                for index, each in enumerate(observed)
            )
            self.draws, self._settled = folds[-1], True
            each = [_mean_over(fold, lambda zeta: scorer.scores(sample, zeta)) for fold in folds]
            scores = torch.cat(each, 1)
        held_out = labels.held_out(scores[labels.rows])
        self._scores = OutOfFoldScores(scores[:, -1].clone(), held_out, lambda sets: scorer)

    def cross_fit(self, sample: GraphSample, labels: Labels) -> OutOfFoldScores:
        """See `CrossFittedExpert`."""
        return self._scores

    def _attributes(self, sample: GraphSample) -> list[Observation]:
        links, seen = sample.links, as_modelled(self.prior, self.graph)
        if (
            self.attributed
            and links.reading.code_count > 1
            and seen.directed == self.graph.directed
        ):
            return [ObservedAttributes(links.codes, links.reading.code_count)]
        return []

    @property
    def _corrected(self) -> bool:
        return isinstance(self.prior, DegreeCorrected)

    @property
    def _links_by_blocks_alone(self) -> bool:
        """Whether `FittedBlocks` is this prior's likelihood. If not, its memberships are read."""
        return any(states_same_model(self.prior, family) for family in (MMSBM, DegreeCorrected))


@dataclass(eq=False)
class ReadoutExpert(PriorFitter):
    """Any other prior, fitted to the edges alone. Classes are regressed on its draws."""

    def candidate(self, sample: GraphSample) -> Candidate:
        return Candidate(self.name, self, log_prior(OWN_LOG_PRIOR, sample), is_prior=True)

    def prepare(self, sample: GraphSample, labels: Labels, seed: int) -> None:
        self.fit(child_seed(seed, 0))
        self._settled = True

    def hear(self, beliefs: np.ndarray) -> None:
        """Inform a prior that asks for it, unless that would move the memberships just weighed."""
        if isinstance(self.prior, Informable) and not isinstance(self.prior, HasMemberships):
            self.prior, self.beliefs = self.prior.informed_by(beliefs), beliefs
            self.draws, self._settled = None, False

    def cross_fit(self, sample: GraphSample, labels: Labels) -> OutOfFoldScores:
        """See `CrossFittedExpert`."""
        anchors = torch.randperm(sample.size)[:ANCHORS].numpy()

        def table() -> Tensor:
            return _mean_over(
                self.result, lambda p: node_table(self.prior, p, anchors, sample.size)
            )

        def keep(sets: Sequence[LabelSet]) -> FittedReadout:
            return FittedReadout(self.prior, anchors, ridge(table(), sets, _RIDGE))

        known = table()
        return OutOfFoldScores(*scored(known, ridge(known, labels.sets, _RIDGE), labels), keep)


def _mean_over(draws: Draws, function: Callable[[Params], Tensor]) -> Tensor:
    chosen = spread(draws, min(_AVERAGED_DRAWS, count(draws)))
    with isolated(0), torch.no_grad():
        return torch.stack([function(params_at(draws, index)) for index in chosen]).mean(0)


def has_blocks(prior: Prior) -> bool:
    """Return whether `prior` is a block model of the edges alone, which it has yet to see."""
    others = getattr(prior, "uses_edges", False) or getattr(prior, "features", False) is True
    return isinstance(prior, HasBlocks) and not others


def passes_messages(prior: Any) -> bool:
    """Return whether message passing may stand in for the fits of `prior` to the folds.

    It knows K and degree correction, and nothing else. So it serves only the two block models as
    they ship, on which a test holds its scores equal to the engine's.
    """
    return any(
        states_same_model(prior, family)
        and prior.communities != "auto"
        and all(
            getattr(prior, each.name) == each.default
            for each in fields(family)
            if each.name not in ("communities", "assortative", "directed") and each.compare
        )
        for family in (MMSBM, DegreeCorrected)
    )


def with_full_blocks(prior: Any) -> Any:
    """Return a block model with every entry of B free, so that classes may link to each other."""
    return replace(prior, assortative=False) if isinstance(prior, BlockModel) else prior
