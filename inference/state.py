"""What a fit leaves: its answers, and the fitted parts that can answer for another graph."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bgat_pyro.inference.equation_11 import Marginals
from bgat_pyro.inference.pooling.calibration import Calibration
from bgat_pyro.inference.pooling.pool import Pool
from bgat_pyro.inference.trust import Trust
from bgat_pyro.models.edges.drawn_links import Dressing
from bgat_pyro.models.edges.marks import Links
from bgat_pyro.models.experts.nodes import FeatureTransforms
from bgat_pyro.models.experts.position import Spectrum
from bgat_pyro.models.experts.self_trained import FittedViews
from bgat_pyro.models.networks.architectures import Task
from bgat_pyro.models.protocols import BoundSampler, Draws, Engine, Prior


@dataclass(frozen=True, eq=False)
class FittedPrior:
    """A prior as it was fitted, with its engine, its draws of ζ and any `beliefs` it was told."""

    name: str
    prior: Prior
    engine: Engine
    draws: Draws
    beliefs: np.ndarray | None


@dataclass(frozen=True, eq=False)
class ExpertRecord:
    """How one expert fared. `share` is its part of the pool's weight."""

    name: str
    share: float
    log_score: float
    is_prior: bool
    edges_only: bool


@dataclass(frozen=True, eq=False)
class Testimony:
    """What the experts and the pool said.

    Attributes
    ----------
    chance
        The held-out log score of guessing by the labels' frequencies.
    sampled
        The probability that the labels are a random sample of the nodes.
    margins
        (N, experts with weight + 2): what each adds to the log odds of a node's label over the
        runner-up. The last two are the class shares and the network.
    without_prior
        (N,), each node's label with the priors' terms taken out.
    """

    experts: list[ExpertRecord]
    chance: float
    sampled: float
    margins: np.ndarray
    without_prior: np.ndarray


@dataclass(frozen=True, eq=False)
class EdgeAnswers:
    """The share of drawn graphs that hold each observed edge, and each of the `candidates`.

    `noisy` and `tampered` are those of `EdgeDoubts`. `undecidable` is set where neither the edges
    nor the labels tell the graph from a random one. `rates` are the draws of the noise model.
    """

    p_real: np.ndarray
    candidates: np.ndarray
    p_missing: np.ndarray
    rates: Draws | None
    noisy: float
    tampered: float
    undecidable: bool


@dataclass(frozen=True, eq=False)
class Learnt:
    """The fitted transforms and weights, from which `Fit.predict` scores any graph.

    `lens` is the view in which novelty is measured, and `labels` are those that the network reads.
    """

    transforms: FeatureTransforms | None
    spectra: dict[bool, Spectrum]
    links: Links
    dressing: Dressing
    pool: Pool | None
    architecture: Any
    task: Task
    labels: np.ndarray
    calibration: Calibration | None
    lens: FittedViews


@dataclass(frozen=True, eq=False)
class State:
    """Everything that a fit learnt and answered.

    Attributes
    ----------
    priors
        The first is the one that `sampler` draws graphs from.
    weights
        The classifier's ``state_dict``.
    held_out
        (L, K) logits of each labelled node, from the other labels, with all classes equally common.
    points
        (N, D) unit-length coordinates in the view of most weight.
    attention
        A weight for each arc of the observed graph's `Adjacency`, if the classifier reports any.
    testimony, learnt
        None in a fit that was saved in format 1.
    """

    priors: list[FittedPrior]
    sampler: BoundSampler
    weights: dict[str, np.ndarray]
    marginals: Marginals
    probabilities: np.ndarray
    held_out: np.ndarray
    points: np.ndarray
    novelty: np.ndarray
    trust: Trust
    edges: EdgeAnswers
    attention: np.ndarray | None
    testimony: Testimony | None
    learnt: Learnt | None


class Start(NamedTuple):
    """What carries over from an earlier fit."""

    weights: dict[str, np.ndarray]
    draws: Draws | None
