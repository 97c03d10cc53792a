"""`Reporters`: how often each layer and reporter names a true tie, and a false one."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import pyro
import pyro.distributions as dist
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from bgat_pyro.graph import Graph
from bgat_pyro.models.priors.likelihood import ObservedPairs, pair_terms
from bgat_pyro.models.priors.pairs import count_pairs
from bgat_pyro.models.protocols import Params
from bgat_pyro.models.settings import describe

LEVELS = 8
"""A layer's strengths are cut into at most this many, by rank, so their unit does not matter."""

Rates = tuple[Tensor, Tensor]
"""For each rater, the log chance of a yes, and of a no."""


@dataclass(frozen=True, repr=False)
class Reporters:
    """The measurement of `Reports`: hit rates and false rates, pooled over layers and reporters.

    A reporter names any pair with chance f, and besides notices a true tie with chance d. So the
    hit rate, f + (1 − f)·d, exceeds the false rate f. The log odds of each are a layer's effect
    plus a reporter's.

    Parameters
    ----------
    returns
        Whether people who report their own ties may return a nomination just because they got it.
    strengths
        Whether the strengths of true reports may differ from those of false ones.
    """

    returns: bool = True
    strengths: bool = True
    reports: Any = field(default=None, compare=False, kw_only=True)

    def __repr__(self) -> str:
        return describe(replace(self, reports=None))

    def bound(self, graph: Graph) -> Self:
        """Return this measurement of the reports in `graph`."""
        if graph.reports is None:
            raise ValueError("Reporters needs a graph of reports: build it as Graph(Reports(...))")
        return replace(self, reports=graph.reports)

    def model(self, graph: Graph) -> None:
        """Draw the effects of layers and reporters, the return rates and the strengths' slopes."""
        layers, reporters = len(self.reports.layers), len(self.reports.reporters)
        usual = _normal("usual_logits", [-math.log(graph.num_nodes), 0.5], [3.0, 1.0])
        spread = _spread("layer_spread", 2)
        _normal("layer_logits", usual[..., None, :], spread[..., None, :], layers)
        if reporters:
            _spread("reporter_spread", 3)
            _normal("reporter_effects", [[0.0, 0.0]], 1.0, reporters)
        if self._has_returns:
            pyro.sample("return_rate", dist.Beta(torch.full((layers,), 0.5), 4.0).to_event(1))
        if self._has_strengths:
            _normal("strength_slopes", [[-0.5, 0.0]], 1.0, layers)

    def start(self, start: Params, graph: Graph) -> Params:
        """Start where most reports are true, and all raters alike."""
        reports = self.reports
        sample = np.random.default_rng(0).integers(graph.num_nodes, size=(2, 1000))
        chances = (reports.slot[reports.rater] == reports.no_slot).sum()
        if reports.no_slot:
            chances += reports.count(*sample)[1].mean() * count_pairs(graph)
        share = (reports.reported.sum() + 1) / (chances + reports.reported.sum() + 2)
        usual = torch.tensor([math.log(share / 5), 0.5])
        return {
            "usual_logits": usual,
            "layer_logits": usual.repeat(len(self.reports.layers), 1),
            "reporter_effects": torch.zeros(len(self.reports.reporters), 2),
        }

    def log_likelihoods(
        self, params: Params, source: Tensor, target: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return log p(all that was said of each pair) if there is no tie, and if there is one."""
        reports, rates, found = self.reports, self.log_rates(params), []
        place, slots = self._look_up(source, target)
        implicit = torch.as_tensor(reports.slot != reports.no_slot, device=source.device)
        for tie, (yes, no) in enumerate(rates):
            # Every slot is first taken as silent, so a yes in one has to take back its no.
            silence = _sums(no * implicit, reports.slot, reports.no_slot + 1)
            rows = _take(torch.cat([no, yes - no * implicit]), self._outcomes)
            listed = _sums(rows, self._places, len(reports.listed) + 1)
            for places, terms in self._further_terms(params, rates, tie):
                listed = listed + _sums(terms, places, len(listed))
            found.append(_take(listed, place) + _take(silence, slots).sum(0))
        return found[0], found[1]

    def log_likelihood(self, prior: Any, params: Params, pairs: ObservedPairs) -> Tensor:
        """Sum over the listed pairs where they are all, since a sample of pairs would miss them."""
        terms = pair_terms(prior.edge_probabilities, self)
        if self.reports.no_slot:
            return pairs.total(terms, params)
        source, target = torch.as_tensor(self.reports.listed.T.copy(), device=pairs.device)
        return terms(params, source, target, torch.empty(0)).sum()

    def log_rates(self, params: Params) -> tuple[Rates, Rates]:
        """Return each rater's `Rates` for a pair without a tie, and for one with."""
        false, notice = (_take(each, self.reports.layer) for each in params["layer_logits"].T)
        if "reporter_effects" in params:
            # A rater that is a whole layer has the reporter -1, which finds the row of zeros.
            effects = torch.nn.functional.pad(params["reporter_effects"].T, (1, 0))
            eagerness, skill = (_take(each, self.reports.reporter + 1) for each in effects)
            spread = params["reporter_spread"]
            false = false + spread[0] * eagerness
            notice = notice + spread[1] * eagerness + spread[2] * skill
        yes, no = logsigmoid(false), logsigmoid(-false)
        return (yes, no), (torch.logaddexp(yes, no + logsigmoid(notice)), no + logsigmoid(-notice))

    def rates(self, params: Params) -> pd.DataFrame:
        """Return one draw's chances that a tie is reported, and that a pair without one is.

        A row is a layer or a reporter, or both where it takes both to tell the rows apart.
        Nominations that were only returned count in neither rate.
        """
        false, hit = (yes.exp().numpy(force=True) for yes, _ in self.log_rates(params))
        return pd.DataFrame({"hit_rate": hit, "false_rate": false}, self.reports.rater_names)

    def _further_terms(
        self, params: Params, rates: tuple[Rates, Rates], tie: int
    ) -> Iterator[tuple[np.ndarray, Tensor]]:
        """Yield places in ``reports.listed``, and what strengths and returns add there."""
        if "strength_slopes" in params:
            places, levels, log_shares, scores = self._strengths
            slopes = params["strength_slopes"][:, tie, None]
            tilted = log_shares.to(slopes) + slopes * scores.to(slopes)
            yield places, _take(tilted.log_softmax(1).ravel(), levels)
        if "return_rate" in params:
            rate = _take(params["return_rate"], self.reports.layer)
            alone, mutual = self._nominations
            yield alone["place"], _take(torch.log1p(-rate), alone["rater"])
            # Either of the two may have stayed silent but for the other: the odds of silence.
            odds = torch.cat([(no - yes).exp() for yes, no in (rates[tie], rates[1])])
            either = _take(odds, mutual["rater"]) + _take(odds, mutual["other"])
            share = torch.as_tensor(mutual["share"]).to(rate)
            yield mutual["place"], share * torch.log1p(_take(rate, mutual["rater"]) * either)

    def _look_up(self, source: Tensor, target: Tensor) -> tuple[np.ndarray, np.ndarray]:
        """Return the pairs' places and slots, which are kept since a fit asks for them again."""
        last = vars(self).get("_last")
        if last is None or not (torch.equal(last[0], source) and torch.equal(last[1], target)):
            ends = torch.stack([source, target])
            pairs = ends.numpy(force=True).T
            last = vars(self)["_last"] = (
                *ends,
                self.reports.locate(pairs),
                self.reports.slots(pairs),
            )
        return last[2:]

    @cached_property
    def _places(self) -> np.ndarray:
        return self.reports.locate(self.reports.pairs)

    @cached_property
    def _outcomes(self) -> np.ndarray:
        return self.reports.rater + len(self.reports.layer) * self.reports.reported

    @cached_property
    def _strengths(self) -> tuple[np.ndarray, np.ndarray, Tensor, Tensor]:
        """The rows' places and levels, and each level's log share of its layer and normal score."""
        reports = self.reports
        rows = np.flatnonzero(reports.reported & np.isfinite(reports.strength))
        layer = reports.layer[reports.rater[rows]]
        ranks = pd.Series(reports.strength[rows]).groupby(layer).rank(method="min") - 1
        levels = layer * LEVELS + (LEVELS * ranks.to_numpy() // np.bincount(layer)[layer]).astype(
            int
        )
        counts = np.bincount(levels, minlength=len(reports.layers) * LEVELS).reshape(-1, LEVELS)
        shares = torch.as_tensor((counts + 1e-6) / (counts + 1e-6).sum(1, keepdims=True))
        scores = torch.special.ndtri(shares.cumsum(1) - shares / 2).clamp(-4, 4)
        return self._places[rows], levels, shares.log(), scores

    @cached_property
    def _has_strengths(self) -> bool:
        given = pd.Series(self.reports.strength[self.reports.reported])
        return self.strengths and given.nunique() > 1

    @cached_property
    def _has_returns(self) -> bool:
        """One report of each directed tie cannot tell a returned nomination from a mutual tie."""
        own = np.unique(self.reports.layer[self.reports.node >= 0])
        return self.returns and len(own) > self.reports.directed

    @cached_property
    def _nominations(self) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        """The nominations that could have been returned: those that were not, and those that were.

        The two of a mutual pair share one term. If they concern two directed ties, it goes to the
        one with fewer reports in all, and the other is taken to be true.
        """
        reports, size = self.reports, self.reports.covered.shape[1]
        rows = np.flatnonzero(reports.reported & (reports.node[reports.rater] >= 0))
        pairs, rater = reports.pairs[rows], reports.rater[rows]
        own = np.flatnonzero(reports.node >= 0)
        raters = pd.Index(reports.layer[own] * size + reports.node[own])
        at = raters.get_indexer(reports.layer[rater] * size + pairs.sum(1) - reports.node[rater])
        other, (said, asked) = own[at], reports.by_rater(pairs[:, ::-1])
        could, did = ((at >= 0) & (each[np.arange(len(at)), other] > 0) for each in (asked, said))
        behind = np.sign(said.sum(1) - reports.count(*pairs.T)[0])
        other = other + len(reports.layer) * (behind > 0)
        columns = {"place": self._places[rows], "rater": rater, "other": other}
        columns["share"] = (1 + behind) / 2
        alone, mutual = ({k: v[kept] for k, v in columns.items()} for kept in (could & ~did, did))
        return alone, mutual


def _normal(name: str, mean: Any, spread: Any, rows: int | None = None) -> Tensor:
    """Draw a pair of values, for no tie and for a tie, or `rows` such pairs."""
    normal = dist.Normal(torch.as_tensor(mean), torch.as_tensor(spread))
    if rows is None:
        return pyro.sample(name, normal.to_event(1))
    return pyro.sample(name, normal.expand([*normal.batch_shape[:-2], rows, 2]).to_event(2))


def _spread(name: str, size: int) -> Tensor:
    return pyro.sample(name, dist.LogNormal(torch.full((size,), -0.5), 0.5).to_event(1))


def _take(values: Tensor, at: np.ndarray) -> Tensor:
    return values.index_select(0, torch.as_tensor(at.ravel(), device=values.device)).view(at.shape)


def _sums(values: Tensor, at: np.ndarray, size: int) -> Tensor:
    return values.new_zeros(size).index_add(0, torch.as_tensor(at, device=values.device), values)
