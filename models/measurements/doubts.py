"""Whether a graph's untypical edges are false, or merely unusual.

Both look like random pairs. But unusual edges are made as the others are, so a node has them in
step with its degree. Careless edges fall evenly on all nodes, and tampering falls on the labelled.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from bgat_pyro.models.measurements.evidence import PairEvidence
from bgat_pyro.models.protocols import Draws

# The probability of noise in a graph that shows no sign of it.
_UNSEEN_NOISE = 0.1
# Each sign is a logistic curve, given by its middle and its width. The middles lie between what
# untouched and what corrupted tuning graphs give.
_FOLLOWS_DEGREE = (0.5, 0.06)
_BUNCHING = (1.0, 0.3)
_LOG_RATIO_AT_LABELS = (5.0, 0.5)
_ERRORS_AT_LABELS = (4.0, 0.3)
# The share of the edges, those with the least evidence, that count as weak.
_WEAK = 0.1
# With fewer untypical edges than this, or a smaller share, their pattern means nothing.
_FEWEST, _SMALLEST_SHARE = 10, 0.01


@dataclass(frozen=True, eq=False)
class EdgeDoubts:
    """What was inferred about the edges without any node's class.

    Attributes
    ----------
    typical
        For each of ``evidence.edges``, the probability that it was made as most edges are.
    rates
        Draws of each node's rate of untypical edges, if edges are judged.
    alike
        Whether the edges, taken together, measure just as random pairs do.
    careless, tampered
        The probabilities that untypical edges are false and spread evenly, or aimed at the labels.
    """

    evidence: PairEvidence
    typical: np.ndarray
    rates: Draws | None = None
    alike: bool = False
    careless: float = 0.0
    tampered: float = 0.0

    @property
    def noisy(self) -> float:
        """The probability that untypical edges are false."""
        return 1 - (1 - _UNSEEN_NOISE) * (1 - self.careless) * (1 - self.tampered)


def signs_of_noise(
    evidence: PairEvidence, typical: np.ndarray, labelled: np.ndarray
) -> tuple[float, float]:
    """Return `EdgeDoubts`' ``careless`` and ``tampered``."""
    edges, odd, size = evidence.edges, 1 - typical.astype(float), len(labelled)
    if odd.sum() < max(_FEWEST, _SMALLEST_SHARE * len(odd)):
        return 0.0, 0.0
    counts, degrees = (np.bincount(edges.ravel(), each.repeat(2), size) for each in (odd, typical))
    # 0 if a node's untypical edges do not depend on its degree, and 1 if they are in proportion.
    following = (counts @ degrees / counts.sum() - degrees.mean()) * degrees.mean()
    following /= max(degrees.var(), 1e-9)
    # 0 for Poisson counts.
    bunching = (counts.var() - counts.mean()) / counts.mean() ** 2
    careless = _below(following, *_FOLLOWS_DEGREE) * _below(bunching, *_BUNCHING)
    near = labelled[edges].any(axis=1)
    if near.all() or not near.any():
        return careless, 0.0
    ratio = (odd[near].mean() + 1e-9) / (odd[~near].mean() + 1e-9)
    # `typical` gave the labelled nodes a rate of their own, which chance alone can drive far apart.
    beyond_chance = 1 - _below(_weak_edges_at(labelled, evidence), *_ERRORS_AT_LABELS)
    return careless, beyond_chance * (1 - _below(np.log(ratio), *_LOG_RATIO_AT_LABELS))


def _weak_edges_at(labelled: np.ndarray, evidence: PairEvidence) -> float:
    """Return by how many standard errors these nodes have more weak edges than random nodes."""
    weak = evidence.ratios <= np.quantile(evidence.ratios, _WEAK)
    excess = np.bincount(evidence.edges.ravel(), (weak - weak.mean()).repeat(2), len(labelled))
    variance = excess.var() * labelled.sum() * (1 - labelled.mean())
    return float(excess[labelled].sum() / np.sqrt(variance + 1e-9))


def _below(value: float, middle: float, width: float) -> float:
    return float(expit((middle - value) / width))
