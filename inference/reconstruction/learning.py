"""Fitting the default link model, on a weighted sample of pairs."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor
from torch.nn.functional import logsigmoid

from bgat_pyro.graph import Graph
from bgat_pyro.inference.engines.draws import infer, params_at
from bgat_pyro.inference.isolation import child_seed, isolated
from bgat_pyro.inference.reconstruction.laplace import Laplace
from bgat_pyro.inference.reconstruction.proposals import Proposal, propose
from bgat_pyro.models.priors.link_blocks import HeldOutBlocks
from bgat_pyro.models.priors.link_model import UNITS, LinkModel
from bgat_pyro.models.priors.link_paths import Neighbourhoods
from bgat_pyro.models.priors.link_terms import Evidence, Likeness, LinkTerms
from bgat_pyro.models.priors.pairs import among
from bgat_pyro.models.protocols import Draws, Engine, Params

MOST_EDGES, PROPOSED, KEPT_ABSENT = 6000, 80_000, 5000
"""The edges to train on, the absent pairs that are measured, and those of them that are kept."""
CLIMB = 50
"""Steps of L-BFGS. Longer runs found no more hidden edges."""
EDGES_PER_WEIGHT = 8
"""With fewer, the units explain false edges away, and a linear model has to find the floor."""
UNLIKELY = 0.3
"""The floor is measured on at least this share of the pairs."""
NO_STRUCTURE = (0.7, 0.9)
"""Over this range of its upper bound, the floor fades to zero."""
SHRINKAGE = 0.05
"""Added to each variance before the terms are whitened, so that no noise is blown up."""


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
        return self.weights @ (torch.logaddexp(no_tie, tie + odds) + logsigmoid(-odds))

    @cached_property
    def _fixed(self) -> Any:
        return self.known is not None and self.log_likelihoods({}, self.source, self.target)


def learn_links(
    graph: Graph,
    weights: np.ndarray,
    likeness: Likeness | None,
    measurement: Any,
    rates: Params,
    engine: Engine,
    seed: int,
    *,
    trusted: bool = False,
) -> tuple[LinkModel, Draws, float]:
    """Find the hidden units' mode, and then fit the weights and the rates by `engine`.

    The `rates` are a start, unless an earlier fit found them and they can be `trusted`. They then
    stay fixed while the units are found, and throughout if only some edges are trained on.
    The last result is the edges' `_floor`.
    """
    generator = np.random.default_rng(child_seed(seed, 0))
    with isolated(child_seed(seed, 1)):
        around = Neighbourhoods(graph, weights)
        evidence = Evidence(weights, HeldOutBlocks.learn(around.arcs), likeness)
        terms = LinkTerms(graph, evidence, around)
        pairs, table, stand_for, edges = _sample(graph, terms, generator, thin=not trusted)
        link = LinkModel(evidence, *_whitening(table, stand_for)).measuring(terms)
        source, target = torch.as_tensor(pairs.T.copy())
        counts = torch.tensor(stand_for, dtype=torch.float32)
        sample = OnSample(measurement, source, target, link.whitened(table), counts)
        width = table.shape[1]
        level = np.log((weights.mean() * edges + 0.5) / (stand_for.sum() + 1)) if edges else -10.0
        start = {
            "hidden": torch.randn(1 + width, UNITS) / width**0.5,
            "weights": torch.cat(
                [torch.tensor([float(level)]), 0.02 * torch.randn(width + UNITS + 1)]
            ),
        }
    known = replace(sample, known=rates) if trusted else sample
    mode = _fit(link, graph, Laplace(CLIMB, 1), known, start | ({} if trusted else rates), seed)
    start = rates | params_at(mode, 0)
    link = replace(link, hidden=start.pop("hidden").numpy()).measuring(terms)
    draws = _fit(link, graph, engine, known if edges < graph.num_edges else sample, start, seed)
    odds = link.log_odds(start, sample.inputs).numpy()
    if edges < EDGES_PER_WEIGHT * (1 + width) * UNITS:
        odds = table @ _pilot(table[:edges], table[edges:])[1:]
    return link, draws, _floor(odds, stand_for, edges)


def _floor(odds: np.ndarray, stand_for: np.ndarray, edges: int) -> float:
    """Return the largest share of the edges that could have fallen on pairs at random.

    Such edges reach the least likely pairs as often as any. Where nearly all edges could be such,
    the graph has no structure to judge them by, and the answer fades to zero.
    """
    if not 0 < edges < len(odds):
        return 0.0
    order = np.argsort(odds)
    listed, pairs = np.cumsum(order < edges), np.cumsum(stand_for[order]) / stand_for.sum()
    bounds = (listed + 2 * np.sqrt(listed) + 2) / pairs / edges
    best = np.where(pairs < UNLIKELY, np.inf, bounds).argmin()
    return float(listed[best] / pairs[best] / edges * np.interp(bounds[best], NO_STRUCTURE, (1, 0)))


def _fit(
    link: LinkModel, graph: Graph, engine: Engine, sample: OnSample, start: Params, seed: int
) -> Draws:
    begun = Draws({name: value.numpy()[None, None] for name, value in start.items()}, "point")
    return infer(link, graph, engine, seed, previous=begun, measurement=sample, align=False)


def _sample(
    graph: Graph, terms: LinkTerms, generator: np.random.Generator, thin: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """Return pairs, their terms, how many pairs each stands for, and how many are edges."""
    edges = graph.edges[generator.permutation(graph.num_edges)[:MOST_EDGES]]
    if thin or graph.reports is None or graph.reports.no_slot:
        absent = propose(graph, terms.around, PROPOSED, generator, terms.alike)
    else:  # Nobody was asked about any other pair.
        noes = graph.reports.listed[~among(graph.reports.listed, graph.edges, graph.num_nodes)]
        share = min(1, PROPOSED / max(len(noes), 1))
        noes = noes[generator.random(len(noes)) < share]
        absent = Proposal(noes, np.full(len(noes), share), terms.around.paths(noes))
    listed, table = terms.table(edges), terms.table(absent.pairs, absent.paths)
    chance = np.ones(len(table))
    if len(edges) and len(table) > KEPT_ABSENT and (thin or len(edges) < graph.num_edges):
        # The pairs that are most like edges teach the most.
        slopes = _pilot(listed, table)
        appeal = expit(slopes[0] + table @ slopes[1:])
        chance = (KEPT_ABSENT * (0.8 * appeal / appeal.sum() + 0.2 / len(table))).clip(max=1)
    kept = generator.random(len(table)) < chance
    stand_for = (len(edges) + 1e-9) / (graph.num_edges + 1e-9) / (absent.chance * chance)[kept]
    return (
        np.vstack([edges, absent.pairs[kept]]),
        np.vstack([listed, table[kept]]),
        np.append(np.ones(len(edges)), stand_for),
        len(edges),
    )


def _pilot(listed: np.ndarray, absent: np.ndarray) -> np.ndarray:
    """Return the intercept and slopes of a rough logistic regression of edges against the rest."""
    rows = np.vstack([listed, absent[:: max(len(absent) // KEPT_ABSENT, 1)]]).astype(float)
    rows, is_edge = np.c_[np.ones(len(rows)), rows], np.arange(len(rows)) < len(listed)
    slopes = np.zeros(rows.shape[1])
    for _ in range(4):
        chance = expit(rows @ slopes)
        curvature = (rows.T * (chance * (1 - chance))) @ rows + np.eye(len(slopes))
        slopes += np.linalg.solve(curvature, (is_edge - chance) @ rows - slopes)
    return slopes


def _whitening(table: np.ndarray, stand_for: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return `LinkModel`'s centre, axes and typical pair."""
    size = max(len(table), 1)
    centre = table.sum(0, dtype=float) / size
    gaps = table - centre
    spreads = np.sqrt(np.square(gaps).sum(0) / size) + 1e-2
    variances, axes = np.linalg.eigh(gaps.T @ gaps / size / np.outer(spreads, spreads))
    axes = axes / np.sqrt(variances + SHRINKAGE) / spreads[:, None]
    typical = stand_for @ gaps @ axes / max(stand_for.sum(), 1e-9)
    return tuple(each.astype(np.float32) for each in (centre, axes, typical))
