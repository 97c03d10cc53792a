"""A Metropolis–Hastings move that splits a community of ``"auto"`` in two, or merges two.

A split shares the community's weight β with an empty one, as w and 1 − w. Each node's membership
is divided by a fraction from Beta(αβw, αβ(1 − w)), its prior, tilted towards the side that the
edges suggest. The two communities' rates are proposed near their densities. A merge is the reverse.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.special import betaln, expit, logit, xlog1py, xlogy

from bgat_pyro.inference.engines.gibbs.blocks import FLOOR, RATE_LIMITS, Blocks
from bgat_pyro.inference.engines.gibbs.node_moves import Labels
from bgat_pyro.inference.engines.gibbs.rate_moves import Entries, folded
from bgat_pyro.inference.engines.gibbs.terms import (
    Terms,
    dots,
    exposure,
    log_likelihood,
    subtract_rows,
)
from bgat_pyro.models.priors.distributions import LOG_FLOOR

POWER_STEPS, SHARPENING_STEPS = 12, 3
"""Steps towards the leading direction of the community's modularity, and of mean field after."""

LEAST_STRENGTH = 0.01
"""An edge with a smaller share in the community is left out of the proposal, to save time."""

LARGEST_EVIDENCE = 6.0
"""In log-odds. The bound keeps a merge possible when a node is on the unexpected side."""


@dataclass
class Regrouping:
    """One attempt on the communities in `pair`, which are positions in `blocks`.

    Attributes
    ----------
    log_masses
        log β of the pair.
    entries, shapes
        The free entries of B in the pair's rows and columns, and their Betas' (2, M) parameters.
    alpha, shape
        The total concentration of π, and the concentration of β on each community.
    """

    blocks: Blocks
    terms: Terms
    labels: Labels
    pair: list[int]
    log_masses: np.ndarray
    entries: Entries
    shapes: np.ndarray
    alpha: float
    shape: float
    generator: Any

    def attempt(self, splitting: bool, log_odds: float) -> tuple[Blocks, np.ndarray] | None:
        """Return the new state and log β of the pair, if the move is accepted.

        `log_odds` is the log of the chance of choosing this merge over that of this split.
        """
        held = self.blocks.memberships[:, self.pair].sum(1)
        log_total, evidence = np.logaddexp(*self.log_masses), self._evidence(held)
        sides = 1 + held @ expit(evidence), 1 + held @ expit(-evidence)
        if splitting:
            share = self.generator.beta(*sides)
            fractions = self._fractions(share, self.alpha * math.exp(log_total), evidence)
            log_masses = log_total + np.log([share, 1 - share])
            if log_masses.min() <= LOG_FLOOR:
                return None
        else:
            share = min(expit(self.log_masses[0] - self.log_masses[1]), 1 - FLOOR)
            fractions = self.blocks.memberships[:, self.pair[0]] / np.maximum(held, FLOOR)
            emptied = LOG_FLOOR - self.generator.standard_exponential() / self.shape
            log_masses = np.array([log_total, emptied])
        # How much likelier the split's β and fractions are under the prior than as a proposal.
        tilted = expit(logit(share) + evidence)
        tilts = tilted * fractions / share + (1 - tilted) * (1 - fractions) / (1 - share)
        log_odds += math.log(self.shape) + self.shape * (log_total - LOG_FLOOR)
        log_odds += (self.shape - 1) * math.log(share * (1 - share)) - _log_beta(share, *sides)
        log_odds -= np.log(tilts[held > 0]).sum()
        moved = self._divided(held, fractions if splitting else np.ones(len(held)))
        gain = self._log_weight(moved, draw=True) - self._log_weight(self.blocks, draw=False)
        gain += log_odds if splitting else -log_odds
        return (moved, log_masses) if gain > -self.generator.standard_exponential() else None

    def _evidence(self, held: np.ndarray) -> np.ndarray:
        """Return each node's log-odds for the first side, from the merged community alone."""
        terms, nodes = self.terms, len(held)
        strength = terms.power * held[terms.source] * held[terms.target]
        kept = strength > LEAST_STRENGTH
        ends = terms.source[kept], terms.target[kept]
        half = sp.csr_array((strength[kept], ends), shape=(nodes, nodes))
        links = half + half.T
        degrees = links.sum(1)
        volume = degrees.sum() + FLOOR

        def pull(sides: np.ndarray) -> np.ndarray:
            return links @ sides - degrees * (degrees @ sides) / volume

        sides = self.generator.standard_normal(nodes) * held
        for _ in range(POWER_STEPS):
            sides = sides / 2 + pull(sides) / (degrees + 1)
        sides = np.sign(sides)
        for _ in range(SHARPENING_STEPS):
            agreement = sides @ pull(sides) / (volume + 2)
            evidence = 2 * math.atanh(np.clip(agreement, 0, 1 - FLOOR)) * pull(sides)
            sides = np.tanh(evidence / 2)
        return np.clip(evidence, -LARGEST_EVIDENCE, LARGEST_EVIDENCE)

    def _fractions(self, share: float, concentration: float, evidence: np.ndarray) -> np.ndarray:
        first = self.generator.random(len(evidence)) < expit(logit(share) + evidence)
        shapes = concentration * np.array([share, 1 - share]) + np.column_stack([first, ~first])
        logs = np.log(self.generator.standard_gamma(shapes + 1))
        logs -= self.generator.standard_exponential(shapes.shape) / shapes
        return expit(logs[:, 0] - logs[:, 1])

    def _divided(self, held: np.ndarray, fractions: np.ndarray) -> Blocks:
        parts = held[:, None] * np.column_stack([fractions, 1 - fractions])
        memberships = self.blocks.memberships.copy()
        memberships[:, self.pair] = parts * (parts > FLOOR)
        return replace(self.blocks, memberships=memberships, own=self.blocks.own.copy())

    def _log_weight(self, blocks: Blocks, draw: bool) -> float:
        """Return the likelihood times the rates' prior over their proposal, after any `draw`."""
        proposal = self._rate_proposal(blocks)
        if draw:
            self._set_rates(blocks, self.generator.beta(*proposal))
        rates = blocks.own[self.entries]
        total = (_log_beta(rates, *self.shapes) - _log_beta(rates, *proposal)).sum()
        total += self.labels.log_likelihood(blocks.memberships)
        return total + log_likelihood(blocks, self.terms)

    def _rate_proposal(self, blocks: Blocks) -> tuple[np.ndarray, np.ndarray]:
        """Return Betas from steps of EM, which begin at no value that the move changes."""
        terms, rows = self.terms, blocks.memberships
        pairs = np.maximum(folded(exposure(blocks, terms), blocks.directed)[self.entries], 0)
        trial = replace(blocks, own=blocks.own.copy())
        self._set_rates(trial, self.shapes[0] / self.shapes.sum(0))
        for _ in range(SHARPENING_STEPS):
            chance, met = dots(rows @ trial.rates, rows, *terms[:2]), np.zeros_like(rows)
            subtract_rows(met, rows, terms.source, terms.target, -terms.power / chance)
            edges = folded(rows.T @ met * trial.own, blocks.directed)[self.entries]
            edges *= 1 - blocks.background
            a = self.shapes[0] + edges
            b = self.shapes[1] + (np.maximum(pairs - edges, 0) if blocks.odds else pairs)
            self._set_rates(trial, a / (a + b))
        return a, b

    def _set_rates(self, blocks: Blocks, rates: np.ndarray) -> None:
        blocks.own[self.entries] = rates = np.clip(rates, *RATE_LIMITS)
        if not blocks.directed:
            blocks.own[self.entries[::-1]] = rates


def _log_beta(value: Any, a: Any, b: Any) -> Any:
    return xlogy(a - 1, value) + xlog1py(b - 1, -value) - betaln(a, b)
