"""The state of a chain, as the moves see it."""

import math
from dataclasses import dataclass

import numpy as np

from bgat_pyro.models.priors.distributions import LOG_FLOOR

FLOOR = math.exp(LOG_FLOOR)
"""A share below this is held as zero, and its density is replaced by the chance of being below."""

RATE_LIMITS = (1e-15, 1 - 1e-7)
"""Between these, a rate stored in single precision has a finite density."""

HAZARDS, OWN, OWN_HAZARDS, TABLES = range(4)
"""Positions in `Blocks.matrices`."""


@dataclass
class Blocks:
    """Memberships and rates, in double precision, for the A communities that hold any weight.

    Attributes
    ----------
    memberships
        π, (N, A).
    weights
        θ, (N, 2): as a sender and as a receiver. Equal without direction, and 1 in the MMSBM.
        They carry the prior's ceiling, so that B here stays below 1.
    own
        (A, A): the part of B that is not the `background`.
    background
        A learnt δ, or else 0.
    shares
        (attributes, A, A): how each block divides its edges among the attributes.
    odds
        Whether θ_i θ_j π_iᵀBπ_j is an edge's odds, and not its probability.
    """

    memberships: np.ndarray
    weights: np.ndarray
    own: np.ndarray
    background: float
    shares: np.ndarray
    odds: bool
    directed: bool

    @property
    def rates(self) -> np.ndarray:
        """B."""
        return self.background + (1 - self.background) * self.own

    @property
    def hazards(self) -> np.ndarray:
        """Λ, for which exp(−θ_i θ_j π_iᵀΛπ_j) is a lower bound on the chance of no edge."""
        return self.rates if self.odds else -np.log1p(-self.rates)

    @property
    def tables(self) -> np.ndarray:
        """B, followed by each attribute's part of it."""
        rates = self.rates[None]
        return np.concatenate([rates, rates * self.shares]) if len(self.shares) else rates

    @property
    def matrices(self) -> np.ndarray:
        """Λ, `own` and its hazards, and then the `tables`, in one array for a kernel."""
        return np.concatenate([[self.hazards, self.own, -np.log1p(-self.own)], self.tables])

    @property
    def totals(self) -> np.ndarray:
        """Σθπ, (2, A), over the nodes that a sender can meet, and then those a receiver can."""
        return np.ascontiguousarray((self.weights.T @ self.memberships)[::-1])

    def weighted(self, side: int) -> np.ndarray:
        """Return θπ, for the senders (0) or the receivers (1)."""
        return self.weights[:, side, None] * self.memberships if self.odds else self.memberships
