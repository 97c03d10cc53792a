"""Fitting the default link model, on a weighted sample of pairs."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from bgat_pyro.graph import Graph
from bgat_pyro.inference.engines.draws import infer, params_at
from bgat_pyro.inference.isolation import child_seed, isolated
from bgat_pyro.inference.reconstruction.floor import Floor, find_floor
from bgat_pyro.inference.reconstruction.laplace import Laplace
from bgat_pyro.inference.reconstruction.training_pairs import TrainingPairs
from bgat_pyro.models.priors.link_model import LinkModel
from bgat_pyro.models.priors.link_terms import LinkTerms
from bgat_pyro.models.protocols import Draws, Engine, Params

LEAST_LOG = -80.0
CLIMB = 50
"""Steps of L-BFGS. Longer runs found no more hidden edges."""


@dataclass(frozen=True, eq=False)
class OnSample:
    """A `measurement` whose sum over pairs is taken on a fixed sample, at any `known` rates."""

    measurement: Any
    source: Tensor
    target: Tensor
    inputs: Tensor
    weights: Tensor
    known: Params | None = None

    def model(self, graph: Graph) -> None:
        """Draw the rates, unless they are known."""
        if self.known is None:
            self.measurement.model(graph)

    def log_likelihoods(self, params: Params, source: Tensor, target: Tensor) -> Any:
        """Return the measurement's."""
        return self.measurement.log_likelihoods(params | (self.known or {}), source, target)

    def log_likelihood(self, prior: LinkModel, params: Params, pairs: Any) -> Tensor:
        """Return Σ weight · log(p·L₁ + (1 − p)·L₀)."""
        odds = prior.log_odds(params, self.inputs)
        no_tie, tie = self._fixed or self.log_likelihoods(params, self.source, self.target)
        # Unlike logaddexp, softplus keeps the tiny terms of a sparse graph's many absent pairs.
        no_tie = no_tie.clamp(min=LEAST_LOG)
        return self.weights @ (no_tie + softplus(odds + tie - no_tie) - softplus(odds))

    @cached_property
    def _fixed(self) -> Any:
        return self.known is not None and self.log_likelihoods({}, self.source, self.target)


def learn_links(
    terms: LinkTerms,
    measurement: Any,
    rates: Params,
    engine: Engine,
    seed: int,
    *,
    trusted: bool = False,
) -> tuple[LinkModel, Draws, Floor]:
    """Find the hidden units' mode, and then fit the weights and the rates by `engine`.

    The `rates` are a start, unless an earlier fit found them and they can be `trusted`. They then
    stay fixed while the units are found, and throughout if only some edges are trained on.
    """
    graph = terms.graph
    with isolated(child_seed(seed, 2)):
        rows = TrainingPairs.draw(terms, np.random.default_rng(child_seed(seed, 0)), trusted)
        link = LinkModel(terms.evidence, *rows.whitening()).measuring(terms)
        start = link.near((rows.edges + 0.5) / (rows.weights.sum() + 1))
        source, target = torch.as_tensor(rows.pairs.T.copy())
        inputs, counts = link.whitened(rows.table), torch.tensor(rows.weights, dtype=torch.float32)
    sample = OnSample(measurement, source, target, inputs, counts)
    known = replace(sample, known=rates) if trusted else sample
    start = rates | params_at(_fit(link, graph, Laplace(CLIMB, 1), known, rates | start, seed), 0)
    hidden = start.pop("hidden").numpy()
    link = replace(link, hidden=hidden).measuring(terms)
    draws = _fit(
        link, graph, engine, known if rows.edges < graph.num_edges else sample, start, seed
    )
    with isolated(0):
        odds = link.log_odds(start, inputs).numpy()
    return link, draws, find_floor(terms, rows, odds, hidden.size)


def _fit(
    link: LinkModel, graph: Graph, engine: Engine, sample: OnSample, start: Params, seed: int
) -> Draws:
    begun = Draws({name: value.numpy()[None, None] for name, value in start.items()}, "point")
    return infer(link, graph, engine, seed, previous=begun, measurement=sample, align=False)
