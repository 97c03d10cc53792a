"""Checks of a fit to several reports: does it reproduce them, and can its rates be believed?"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch

from bgat_pyro.checks.diagnosis import Diagnosis, Finding
from bgat_pyro.inference.engines.draws import params_at, spread
from bgat_pyro.inference.isolation import isolated
from bgat_pyro.models.measurements.reporters import Reporters

SAMPLE = 100_000
"""At most so many pairs with a row, and so many without, are reported again."""

MOST_REPORTS, MOST_SOURCES = 10, 24
DRAWS, REPEATS = 5, 4

ERRORS, GAP = 3.5, 0.05
"""Agreement is suspect if it is too high by so many standard errors, and by this share."""

COPIED, FEWEST_PAIRS = 0.97, 30
"""Two sources with this share of their pairs in common are suspect, if they have so many."""

LEAST_CORRELATION = 0.03
"""Two reports of a pair that are less correlated than this show no network behind them."""


def report_counts(posterior: Any, draws: int, seed: int) -> tuple[pd.Series, pd.DataFrame]:
    """Return how many of the pairs asked about got 0, 1, 2... reports: as seen, and by draw."""
    replay = _Replay(posterior, seed)
    most = min(replay.asked.sum(1).max(), MOST_REPORTS)
    names = [f"pairs with {count} report{'s' * (count != 1)}" for count in range(most + 1)]
    names[-1] += " or more" * int(most < replay.asked.sum(1).max())
    tables = [replay.said, *(said for said, _ in replay.replicates(draws))]
    rows = [np.bincount(said.sum(1).clip(max=most), replay.weights, most + 1) for said in tables]
    return pd.Series(rows[0], names), pd.DataFrame(rows[1:], columns=names)


def report_findings(posterior: Any) -> Diagnosis:
    """Find rates that the reports cannot identify, and reports that share their errors."""
    if not isinstance(posterior.measurement, Reporters):
        return Diagnosis()
    replay = _Replay(posterior, 0)
    return Diagnosis((*_unidentified(replay), *_shared_errors(replay)))


def _unidentified(replay: "_Replay") -> Iterator[Finding]:
    said, asked, weights = replay.said.sum(1), replay.asked.sum(1), replay.weights
    share = weights @ said / (weights @ asked)
    both = weights @ (said * (said - 1)) / max(weights @ (asked * (asked - 1)), 1)
    if (chances := np.median(asked[said > 0])) < 3:
        cause = f"A pair could typically get {chances:g} of the 3 reports that rates need"
    elif both - share**2 < LEAST_CORRELATION * share * (1 - share):
        cause = "The reports agree little more than chance would have it"
    else:
        return
    message = f"{cause}, so the rates and the number of ties rest on the prior."
    advice = "Trust the order of the pairs more than their probabilities, or add a layer."
    yield Finding("rates not identified", message, advice)


def _shared_errors(replay: "_Replay") -> Iterator[Finding]:
    """Compare, for each two layers or observers, the pairs that both reported."""
    reports = replay.reports
    layers = np.array([*map(repr, reports.layers)])[reports.layer]
    observers = (reports.node < 0) & (reports.reporter >= 0)
    source, names = pd.factorize(np.where(observers, [*map(repr, reports.rater_names)], layers))
    busiest = np.argsort(-np.bincount(source, replay.said.sum(0)))[:MOST_SOURCES]
    members = sp.csr_array((np.ones(len(source)), (np.arange(len(source)), source)))[:, busiest]
    first, second = np.triu_indices(len(busiest), 1)

    def agreement(said: sp.csr_array, prior: np.ndarray) -> np.ndarray:
        """Return the number in common, their share of both's pairs, and their mean prior."""
        named = (said @ members).sign()
        both, likely = (
            (named.T @ (named * (replay.weights * each)[:, None])).toarray() for each in (1, prior)
        )
        common, own = both[first, second], both.diagonal()
        either = (own[first] + own[second] - common).clip(1)
        return np.array([common, common / either, likely[first, second] / common.clip(1)])

    tables = [
        [agreement(each, prior) for each in (replay.said, said)]
        for said, prior in replay.replicates(DRAWS, REPEATS)
    ]
    seen, drawn = np.swapaxes(tables, 0, 1)
    least = np.maximum(ERRORS * (seen - drawn).std(0), GAP * drawn.mean(0))
    common, share, _ = seen[0]
    odd = ((seen - drawn).mean(0) > least)[1:].any(0) | (share > COPIED)
    if not (odd & (common >= FEWEST_PAIRS)).any():
        return
    # The fit takes two that err alike for the truth, so the excess shows among the others.
    closest = np.argmax(share * (common >= FEWEST_PAIRS))
    one, other = names[busiest[[first[closest], second[closest]]]]
    message = (
        "The reports agree in ways that independent errors do not explain. The most alike are "
        f"{one} and {other}, with {share[closest]:.0%} of their pairs in common."
    )
    advice = "Reports that share errors look more reliable than they are: merge them or drop one."
    yield Finding("shared errors", message, advice)


class _Replay:
    """A weighted sample of the pairs that were asked about, to be reported again."""

    def __init__(self, posterior: Any, seed: int) -> None:
        self.posterior, self.reports = posterior, posterior.measurement.reports
        self.generator = np.random.default_rng(seed)
        # Both orders of a pair go together, since one may return the other's nomination.
        pairs, weights = replace(self.reports, directed=False).sample(SAMPLE, self.generator)
        if self.reports.directed:
            pairs, weights = np.vstack([pairs, pairs[:, ::-1]]), np.tile(weights, 2)
        said, asked = self.reports.by_rater(pairs)
        kept = np.flatnonzero(asked.sum(1))
        self.pairs, self.weights = pairs[kept], weights[kept]
        self.said, self.asked = said[kept], asked[kept]

    def replicates(self, draws: int, repeats: int = 1) -> Iterator[tuple[sp.csr_array, np.ndarray]]:
        """Draw ties from the posterior and report them again. Also yield the prior's chances."""
        posterior, reports, asked = self.posterior, self.reports, self.asked.tocoo()
        measurement, ends = posterior.measurement, torch.as_tensor(self.pairs.T.copy())
        layer, node = reports.layer[asked.col], reports.node[asked.col]
        # A nomination is returned within an exchange: one layer's questions to the same two people.
        pairs = self.pairs[asked.row]
        role = reports.directed & (node == pairs[:, 0])
        dyad = np.sort(pairs) @ [posterior.graph.num_nodes, 1]
        exchange = pd.factorize(2 * (dyad * len(reports.layers) + layer) + role)[0]
        for index in spread(posterior.draws, draws):
            params = params_at(posterior.draws, index)
            with isolated(0):
                prior = posterior.prior.edge_probabilities(params, *ends).double()
            no_tie, tie = measurement.log_likelihoods(params, *ends)
            chance = torch.sigmoid(prior.logit(1e-12) + tie - no_tie).numpy()
            hit, false = measurement.rates(params).to_numpy().T[:, asked.col]
            for _ in range(repeats):
                ties = self.generator.random(len(chance)) < chance
                said = self.generator.binomial(asked.data, np.where(ties[asked.row], hit, false))
                if "return_rate" in params:
                    got = (node >= 0) & (np.bincount(exchange, said)[exchange] > 0)
                    said += self.generator.binomial(
                        asked.data - said, got * params["return_rate"].numpy()[layer]
                    )
                yield sp.csr_array((said, asked.coords), asked.shape), prior.numpy()
