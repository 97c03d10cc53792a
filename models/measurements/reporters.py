"""`Reporters`: how often each layer and reporter names a true tie, and a false one."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import pyro
import pyro.distributions as dist
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid, normalize, pad

from bgat_pyro.graph import Graph
from bgat_pyro.models.priors.likelihood import LEAST_SAMPLE, ObservedPairs, pair_terms
from bgat_pyro.models.protocols import Params
from bgat_pyro.models.settings import describe

LEVELS = 8
"""A layer's strengths are cut into at most this many, by rank, so their unit does not matter."""

BATCH = 100_000
"""A stochastic engine's step sees at most so many pairs with a row, and so many without."""

Rows = dict[str, np.ndarray]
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
        reports, layers = self.reports, len(self.reports.layers)
        # Each last axis holds the value for a pair without a tie, and for one with.
        usual = _normal("usual_logits", [-math.log(graph.num_nodes), 0.5], [3.0, 1.0], 1)
        spread = _spread("layer_spread", 1, 2)
        _normal("layer_logits", usual, spread, layers)
        if reports.reporters:
            _spread("reporter_spread", 3)
            _normal("reporter_effects", [0.0, 0.0], 1.0, len(reports.reporters))
        if self._has_returns:
            pyro.sample("return_rate", dist.Beta(torch.full((layers,), 0.5), 4.0).to_event(1))
        if self._has_strengths:
            _normal("strength_slopes", [-0.5, 0.0], 1.0, layers)

    def start(self, start: Params, graph: Graph) -> Params:
        """Start where four reports in five are true, and all raters alike."""
        pairs, weights = self.reports.sample(LEAST_SAMPLE, np.random.default_rng(0))
        said, asked = self.reports.count(*pairs.T)
        usual = torch.tensor([[math.log((weights @ said + 1) / (weights @ asked + 2) / 5), 0.5]])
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
        slots, at, outcomes, yeses = self._look_up(source, target)
        implicit = torch.as_tensor(reports.slot != reports.no_slot, device=source.device)
        for tie, (yes, no) in enumerate(rates):
            # Every slot is first taken as silent, so a yes in one has to take back its no.
            silence = _add(no.new_zeros(reports.no_slot + 1), reports.slot, no * implicit)
            rows = _take(torch.cat([no, yes - no * implicit]), outcomes)
            total = _add(_take(silence, slots).sum(0), at, rows)
            if self._has_strengths and "strength_slopes" in params:
                total = _add(total, yeses["at"], self._strength_terms(params, tie, yeses))
            if self._has_returns and "return_rate" in params:
                total = _add(total, yeses["at"], self._return_terms(params, rates, tie, yeses))
            found.append(total)
        return found[0], found[1]

    def log_likelihood(self, prior: Any, params: Params, pairs: ObservedPairs) -> Tensor:
        """Sum over the pairs that were asked about, or over a sample if the engine allows."""
        reports, terms = self.reports, pair_terms(prior.edge_probabilities, self)
        if reports.no_slot and (pairs.small or not pairs.may_sample):
            return pairs.total(terms, params)
        size = max(2 * len(reports.listed), 2 * pairs.graph.num_nodes, LEAST_SAMPLE)
        size = min(size, BATCH) if pairs.may_sample else size
        chosen, weights = reports.sample(size, np.random.default_rng(int(torch.randint(2**62, ()))))
        source, target = torch.as_tensor(chosen.T.copy(), device=pairs.device)
        each = terms(params, source, target, torch.empty(0))
        return torch.as_tensor(weights).to(each) @ each

    def log_rates(self, params: Params) -> tuple[Rates, Rates]:
        """Return each rater's `Rates` for a pair without a tie, and for one with."""
        false, notice = (_take(each, self.reports.layer) for each in params["layer_logits"].T)
        if "reporter_effects" in params:
            # A rater that is a whole layer has the reporter -1, which finds the row of zeros.
            effects = pad(params["reporter_effects"].T, (1, 0))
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

    def _strength_terms(self, params: Params, tie: int, yeses: Rows) -> Tensor:
        """Return log p(each yes's level of strength): its layer's shares, tilted by a slope."""
        slopes = params["strength_slopes"][:, tie, None]
        shares = self._levels[1].to(slopes)
        scores = torch.special.ndtri((shares.cumsum(1) - shares / 2).clamp(1e-4, 1 - 1e-4))
        tilted = (shares.log() + slopes * scores).log_softmax(1)
        return _take(pad(tilted.ravel(), (1, 0)), yeses["level"] + 1)

    def _return_terms(
        self, params: Params, rates: tuple[Rates, Rates], tie: int, yeses: Rows
    ) -> Tensor:
        """Return what each nomination adds for being returned, or for not being."""
        rate = _take(params["return_rate"], self.reports.layer[yeses["rater"]])
        alone, mutual = (torch.as_tensor(yeses[name]).to(rate) for name in ("alone", "mutual"))
        # Either of two may have stayed silent but for the other, so the odds of silence count.
        odds = torch.cat([(no - yes).exp() for yes, no in (rates[tie], rates[1])])
        either = _take(odds, yeses["rater"]) + _take(odds, yeses["other"])
        return alone * torch.log1p(-rate) + mutual * torch.log1p(rate * either)

    def _look_up(self, source: Tensor, target: Tensor) -> tuple[Any, ...]:
        """Return the pairs' slots and rows. They are kept, since a fit asks for them again."""
        ends, reports = torch.stack([source, target]), self.reports
        if "_last" not in vars(self) or not torch.equal(vars(self)["_last"][0], ends):
            pairs = ends.numpy(force=True).T
            at, rows = reports.rows_about(pairs)
            rater, said = reports.rater[rows], reports.reported[rows]
            yeses = {"at": at[said], "rater": rater[said]}
            if self._has_strengths:
                yeses["level"] = self._levels[0][rows[said]]
            if self._has_returns:
                yeses |= {name: column[rows[said]] for name, column in self._nominations.items()}
            outcomes = rater + len(reports.layer) * said
            vars(self)["_last"] = ends, reports.slots(pairs), at, outcomes, yeses
        return vars(self)["_last"][1:]

    @cached_property
    def _has_strengths(self) -> bool:
        return self.strengths and pd.Series(self.reports.strength).nunique() > 1

    @cached_property
    def _has_returns(self) -> bool:
        """One report of each directed tie cannot tell a returned nomination from a mutual tie."""
        own = np.unique(self.reports.layer[self.reports.node >= 0])
        return self.returns and len(own) > self.reports.directed

    @cached_property
    def _levels(self) -> tuple[np.ndarray, Tensor]:
        """Each row's layer and level of strength as one number or -1, and each layer's shares."""
        layer = self.reports.layer[self.reports.rater]
        ranks = pd.Series(self.reports.strength).groupby(layer).rank(pct=True)
        levels = (layer * LEVELS + np.ceil(LEVELS * ranks) - 1).fillna(-1).to_numpy(np.int64)
        counts = np.bincount(levels + 1, minlength=len(self.reports.layers) * LEVELS + 1)[1:]
        return levels, normalize(torch.as_tensor(counts + 1e-6).view(-1, LEVELS), p=1)

    @cached_property
    def _nominations(self) -> Rows:
        """For each row: the other end as a rater, and whether it named back, if it was asked.

        The two of a mutual pair share one term. If they concern two directed ties, it goes to the
        one with fewer reports in all, and the other is taken to be true.
        """
        reports, size = self.reports, self.reports.covered.shape[1]
        layer, node = reports.layer[reports.rater], reports.node[reports.rater]
        own = np.flatnonzero(reports.node >= 0)
        raters = pd.Index(reports.layer[own] * size + reports.node[own])
        at = raters.get_indexer(np.where(node < 0, -1, layer * size + reports.pairs.sum(1) - node))
        said, asked = reports.by_rater(reports.pairs[:, ::-1])
        could, did = ((at >= 0) & (each[np.arange(len(at)), own[at]] > 0) for each in (asked, said))
        behind = np.sign(said.sum(1) - reports.count(*reports.pairs.T)[0])
        other = own[at] + len(reports.layer) * (behind > 0)
        return {"other": other, "alone": could & ~did, "mutual": did * (1 + behind) / 2}


def _normal(name: str, mean: Any, spread: Any, rows: int) -> Tensor:
    normal = dist.Normal(torch.as_tensor(mean), torch.as_tensor(spread))
    return pyro.sample(name, normal.expand([*normal.batch_shape[:-2], rows, 2]).to_event(2))


def _spread(name: str, *shape: int) -> Tensor:
    return pyro.sample(name, dist.LogNormal(torch.full(shape, -0.5), 0.5).to_event())


def _take(values: Tensor, at: np.ndarray) -> Tensor:
    return values.index_select(0, torch.as_tensor(at.ravel(), device=values.device)).view(at.shape)


def _add(total: Tensor, at: np.ndarray, values: Tensor) -> Tensor:
    return total.index_add(0, torch.as_tensor(at, device=total.device).long(), values)
