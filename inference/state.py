"""What a fit leaves: its answers, and the fitted parts that can answer for another graph."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from bgat_pyro.graph import Graph
from bgat_pyro.inference.config import Config
from bgat_pyro.inference.equation_11 import Marginals
from bgat_pyro.inference.samplers import FittedSampler
from bgat_pyro.inference.stacking.calibration import Calibration
from bgat_pyro.inference.stacking.stack import Stack
from bgat_pyro.inference.stacking.trust import Trust
from bgat_pyro.models.experts.self_trained import FittedViews
from bgat_pyro.models.inputs.edge_attributes import WeightedEdges
from bgat_pyro.models.inputs.edge_weighting import EdgeWeighting
from bgat_pyro.models.inputs.nodes import FeatureTransforms
from bgat_pyro.models.inputs.position import Spectrum
from bgat_pyro.models.networks.architectures import Task
from bgat_pyro.models.networks.distilled import Distilled
from bgat_pyro.models.protocols import Draws, Engine, Observation, Prior


@dataclass(frozen=True, eq=False)
class FittedPrior:
    """A prior as it was fitted, with its engine, its draws of ζ and any `beliefs` it was told.

    `cut_short` is set where the default's short run gave the draws, and they can be run on from.
    """

    name: str
    prior: Prior
    engine: Engine
    draws: Draws
    beliefs: np.ndarray | None
    observations: tuple[Observation, ...] = ()
    cut_short: bool = False


@dataclass(frozen=True, eq=False)
class ExpertRecord:
    """How one expert fared. `share` is its part of the stack's weight."""

    name: str
    share: float
    log_score: float
    is_prior: bool
    edges_only: bool


@dataclass(frozen=True, eq=False)
class Attribution:
    """What the experts and the stack said.

    Attributes
    ----------
    chance
        The held-out log score of guessing by the labels' frequencies.
    margins
        (N, experts with weight + 2): what each adds to the log odds of a node's label over the
        runner-up. The last two are the class shares and the network.
    without_prior
        (N,), each node's label with the priors' terms taken out.
    """

    experts: list[ExpertRecord]
    chance: float
    margins: np.ndarray
    without_prior: np.ndarray


@dataclass(frozen=True, eq=False)
class EdgeAnswers:
    """The share of drawn graphs that hold each observed edge, and the chance of tampering.

    A fit in format 1 or 2 holds no reconstruction. It has instead the `candidates` for missing
    edges with their `p_missing`, and the draws of its nodes' spurious `rates`.
    """

    p_real: np.ndarray
    tampered: float
    candidates: np.ndarray | None = None
    p_missing: np.ndarray | None = None
    rates: Draws | None = None


@dataclass(frozen=True, eq=False)
class Learnt:
    """The fitted transforms and weights, from which `Fit.predict` scores any graph.

    `embedding` is the view in which novelty is measured. `labels` are those that the network reads.
    """

    transforms: FeatureTransforms | None
    spectra: dict[bool, Spectrum]
    links: WeightedEdges
    weighting: EdgeWeighting
    stack: Stack | None
    architecture: Any
    task: Task
    labels: np.ndarray
    calibration: Calibration | None
    embedding: FittedViews
    distilled: Distilled | None = None


@dataclass(frozen=True, eq=False)
class State:
    """Everything that a fit learnt and answered.

    Attributes
    ----------
    priors
        The first is the heaviest, whose ζ `sampler` is given.
    weights
        The classifier's ``state_dict``.
    held_out
        (L, K) logits of each labelled node, from the other labels, with all classes equally common.
    points
        (N, D) unit-length coordinates in the view of most weight.
    attention
        A weight for each arc of the observed graph's `Adjacency`, if the classifier reports any.
    attribution, learnt
        None in a fit that was saved in format 1.
    asked
        The rows that a model put forward to be labelled, with an answer or without.
    """

    priors: list[FittedPrior]
    sampler: FittedSampler
    weights: dict[str, np.ndarray]
    marginals: Marginals
    probabilities: np.ndarray
    held_out: np.ndarray
    points: np.ndarray
    novelty: np.ndarray
    trust: Trust
    edges: EdgeAnswers
    attention: np.ndarray | None
    attribution: Attribution | None
    learnt: Learnt | None
    asked: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))


class Start(NamedTuple):
    """What carries over from an earlier fit."""

    weights: dict[str, np.ndarray]
    draws: Draws | None


@dataclass(frozen=True, repr=False, eq=False)
class FitRecord:
    """A `state`, with the `model`, `graph` and `seed` that made it."""

    model: Config
    graph: Graph
    seed: int
    state: State
