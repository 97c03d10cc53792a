"""A joint move of the concentration α and the memberships that are too small to matter.

Their logarithms spread as 1/α, so given them α can hardly move. Here they are stretched with it.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import gammaln

from bgat_pyro.inference.engines.gibbs.blocks import FLOOR, Blocks
from bgat_pyro.inference.engines.gibbs.hyper_moves import STEP_DEVIATIONS
from bgat_pyro.inference.engines.gibbs.node_moves import Labels
from bgat_pyro.inference.engines.gibbs.terms import Terms, log_likelihood
from bgat_pyro.models.priors.distributions import LOG_FLOOR

LOG_SMALL = math.log(0.03)
"""A share this far below its node's largest hardly changes the likelihood."""


def rescale(
    blocks: Blocks,
    terms: Terms,
    labels: Labels,
    alpha: float,
    bounds: tuple[float, float],
    masses: np.ndarray,
    generator: Any,
) -> float:
    """Return the next α, where π_i ~ Dirichlet(α · masses), and change the memberships to suit."""
    rows = blocks.memberships
    # A zero stands for a share below the floor, whose logarithm is exponential there.
    hidden = (rows == 0) * generator.standard_exponential(rows.shape) / (alpha * masses)
    logs = np.log(np.maximum(rows, FLOOR)) - hidden
    ratios = logs - logs.max(1, keepdims=True)
    depths = np.maximum(LOG_SMALL - ratios, 0)
    small = np.count_nonzero(depths)
    informative = rows.size - len(rows) - small
    step = generator.standard_normal() * STEP_DEVIATIONS / math.sqrt(2 + informative)
    if not bounds[0] < (proposed := alpha * math.exp(step)) < bounds[1]:
        return alpha
    ratios -= depths * math.expm1(-step)
    ratios -= np.log(np.exp(np.maximum(ratios, 2 * LOG_FLOOR)) @ np.ones((len(masses), 1)))
    moved = replace(
        blocks, memberships=np.exp(np.maximum(ratios, LOG_FLOOR)) * (ratios > LOG_FLOOR)
    )

    def log_density(state: Blocks, logs: np.ndarray, shapes: np.ndarray) -> float:
        prior = len(logs) * (gammaln(shapes.sum()) - gammaln(shapes).sum()) + (logs @ shapes).sum()
        return prior + log_likelihood(state, terms) + labels.log_likelihood(state.memberships)

    gain = log_density(moved, ratios, proposed * masses) - log_density(blocks, logs, alpha * masses)
    if gain - small * step < -generator.standard_exponential():
        return alpha
    blocks.memberships = moved.memberships
    return proposed
