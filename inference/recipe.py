"""The parts of Eq. 10 as a user chose them, and what fitting them leaves."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from bgat_pyro.graph import Graph
from bgat_pyro.inference.classifier.learner import Guidance, Training
from bgat_pyro.inference.engines.svi import SVI
from bgat_pyro.inference.equation_11 import Average, Averaging
from bgat_pyro.inference.names import resolve_engine, resolve_prior
from bgat_pyro.inference.survey import Survey
from bgat_pyro.models.edges.noise import EdgeNoise
from bgat_pyro.models.edges.samplers import Conditioned, Redraw, Redrawn
from bgat_pyro.models.networks.architectures import DiffusedGAT
from bgat_pyro.models.protocols import (
    Draws,
    Engine,
    GraphSampler,
    Informable,
    Prior,
    has_likelihood,
)

# Scores have a spread of about 1; this sharpens them into memberships and training targets.
_SHARPNESS = 3.0
_INFORMED_STEPS = 50


@dataclass(frozen=True, eq=False)
class State:
    """Everything that a fit learnt, in NumPy arrays.

    Attributes
    ----------
    draws
        Draws of ζ.
    weights
        The classifier's ``state_dict``.
    scale
        The factor that turns the survey's scores into log-probabilities.
    p_real, p_missing
        The share of drawn graphs that hold each observed edge, and each of the survey's candidates.
    attention
        A weight for each arc of the observed graph's `Adjacency`, if the classifier reports any.
    """

    survey: Survey
    draws: Draws
    weights: dict[str, np.ndarray]
    average: Average
    scale: float
    probabilities: np.ndarray
    p_real: np.ndarray
    p_missing: np.ndarray
    attention: np.ndarray | None


class Start(NamedTuple):
    """What carries over from an earlier fit."""

    weights: dict[str, np.ndarray]
    draws: Draws | None


@dataclass(frozen=True, repr=False)
class Recipe:
    """The settings of `BGAT`, and the parts that they stand for."""

    prior: str | Prior = "mmsbm"
    inference: str | Engine = "svi"
    sampler: EdgeNoise | Redraw | GraphSampler = EdgeNoise()
    classifier: Any = DiffusedGAT()
    guidance: Guidance | None = Guidance()
    training: Training = Training()
    averaging: Averaging = Averaging()
    device: str = "cpu"


def beliefs_of(survey: Survey) -> np.ndarray:
    """Return Q, (N, K)."""
    return softmax(_SHARPNESS * survey.scores, axis=1)


def noise_of(recipe: Recipe) -> EdgeNoise | None:
    """Return the noise model, unless graphs are drawn without one."""
    conditioned = isinstance(recipe.sampler, EdgeNoise) and has_likelihood(
        resolve_prior(recipe.prior)
    )
    return recipe.sampler if conditioned else None  # type: ignore[return-value]


def _is_informed(recipe: Recipe) -> bool:
    return recipe.guidance is not None and isinstance(resolve_prior(recipe.prior), Informable)


def prior_of(recipe: Recipe, survey: Survey) -> Prior:
    """Return the prior, informed by Q where both it and the recipe allow."""
    prior: Any = resolve_prior(recipe.prior)
    return prior.informed_by(beliefs_of(survey)) if _is_informed(recipe) else prior


def engine_of(recipe: Recipe) -> Engine:
    """Return the engine. Plain ``"svi"`` is a short run for a prior that starts from Q."""
    if recipe.inference == "svi" and _is_informed(recipe):
        return SVI(steps=_INFORMED_STEPS, draws=max(recipe.averaging.parameters, 8))
    return resolve_engine(recipe.inference)


def sampler_of(recipe: Recipe, prior: Prior, graph: Graph, survey: Survey) -> GraphSampler:
    """Return p(G | ζ)."""
    if not isinstance(recipe.sampler, EdgeNoise | Redraw):
        return recipe.sampler
    if (noise := noise_of(recipe)) is None:
        hardened = isinstance(recipe.sampler, Redraw) and recipe.sampler.hardened
        return Redrawn(prior, hardened, survey.evidence.candidates)
    no_edges = np.zeros((1, graph.num_nodes), np.float32)
    rates = no_edges if survey.noise is None else survey.noise.samples["spurious_rate"][0]
    return Conditioned(prior, graph, survey.evidence, rates, noise.missing_rate)
