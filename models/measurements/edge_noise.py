"""One list of edges as a measurement of the true network."""

import copy
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
import pyro
import pyro.distributions as dist
import torch
from scipy.special import betaincinv
from torch import Tensor

from bgat_pyro.graph import Graph
from bgat_pyro.models.priors.pairs import TINY, among, count_pairs
from bgat_pyro.models.protocols import Params
from bgat_pyro.models.settings import describe

MISSING_SHAPES = (1.0, 7.0)
"""The Beta prior of a missing rate that is not given: 1 to 35%, with probability 0.9."""

FALSE_PRIOR_EDGES = 10.0
"""The prior of the false rate is worth this many checked edges."""

FALSE_FITTED_EDGES = 30.0
"""So is a fitted one, however long the list: an unusual tie looks just like a false one."""

LOG_EXCESS = (-2.0, 2.0)
"""A labelled node gets 1 + e times the false edges of another, as tampering aims at the labels.
These are the prior's mean and deviation of log e."""


@dataclass(frozen=True, repr=False)
class EdgeNoise:
    """Each true tie may be left off the list, and any other pair may be put on it.

    A rate that is not given keeps a wide posterior, as one list says little about either.

    Parameters
    ----------
    missing_rate
        The share of true ties that are not in the list.
    spurious_level
        The prior mean of `false_rate`, if that is not given.
    false_rate
        The share of the list that is not true.
    """

    missing_rate: float | None = None
    spurious_level: float = 0.01
    false_rate: float | None = field(default=None, kw_only=True)

    __repr__ = describe

    def __post_init__(self) -> None:
        for name, rate in vars(self).items():
            level = name == "spurious_level"
            if rate is None and not level:
                continue
            if not isinstance(rate, Real):
                raise TypeError(f"{name} must be a number, not {rate!r}")
            if not 0 <= float(rate) < 1 or (level and rate == 0):
                raise ValueError(f"{name} must be in {'(' if level else '['}0, 1), not {rate}")

    def bound(self, graph: Graph) -> Self:
        """Return this measurement of `graph`."""
        made = copy.copy(self)
        object.__setattr__(made, "_list", _List(graph))
        return made

    def model(self, graph: Graph) -> None:
        """Draw each rate that is not given, and how far false edges favour labelled nodes."""
        if self.missing_rate is None:
            pyro.sample("missing_rate", dist.Beta(*MISSING_SHAPES))
        if self.false_rate is None:
            shapes = FALSE_PRIOR_EDGES * torch.tensor(
                [self.spurious_level, 1 - self.spurious_level]
            )
            pyro.sample("false_rate", dist.Beta(*shapes))
            if 0 < (graph.labels >= 0).mean() < 1:
                pyro.sample("labelled_excess", dist.LogNormal(*LOG_EXCESS))

    def start(self, start: Params, graph: Graph) -> Params:
        """Start with enough false edges for their rate to have a gradient."""
        usual = {"missing_rate": MISSING_SHAPES[0] / sum(MISSING_SHAPES), "false_rate": 0.05}
        start = {name: torch.tensor(usual[name]) for name in usual if getattr(self, name) is None}
        return start | {"labelled_excess": torch.tensor(1.0)}

    def log_likelihoods(
        self, params: Params, source: Tensor, target: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return log p(listed or not) for each pair if there is no tie, and if there is one."""
        missed, invented = self._chances(params)
        listed, absent, labelled = self._seen.marks(source, target)
        if (excess := params.get("labelled_excess")) is not None:
            tilt = (1 + excess * labelled) / (1 + excess * self._seen.labelled.mean())
            invented = (invented * tilt).clamp(max=0.99)
        return (
            listed * invented.clamp(min=TINY).log() + absent * (-invented).log1p(),
            listed * (-missed).log1p() + absent * missed.clamp(min=TINY).log(),
        )

    def shares(self, params: Params) -> tuple[Tensor, Tensor]:
        """Return one draw's missing and false rates."""
        missing, false = (
            params[name] if rate is None else torch.tensor(float(rate))
            for name, rate in (("missing_rate", self.missing_rate), ("false_rate", self.false_rate))
        )
        return missing, false

    def rates(self, params: Params) -> pd.DataFrame:
        """Return the chances that a tie is listed, and that a pair without one is."""
        missed, invented = map(float, self._chances(params))
        index = pd.Index(["edges"], name="layer")
        return pd.DataFrame({"hit_rate": 1 - missed, "false_rate": invented}, index)

    def wide_rates(
        self, fitted: dict[str, np.ndarray], shape: tuple[int, int], generator: np.random.Generator
    ) -> dict[str, np.ndarray]:
        """Return draws of the rates that are not given, in place of the `fitted` ones.

        A sparser network and a higher missing rate explain the list equally well. An engine that
        fits one mode does not travel along that ridge, and would claim to know the rates.
        """
        shapes = {"missing_rate": MISSING_SHAPES} if self.missing_rate is None else {}
        if self.false_rate is None:
            mean = max(
                np.median(fitted["false_rate"]),
                self.spurious_level * FALSE_PRIOR_EDGES / FALSE_FITTED_EDGES,
            )
            shapes["false_rate"] = FALSE_FITTED_EDGES * mean, FALSE_FITTED_EDGES * (1 - mean)
        levels = (np.arange(np.prod(shape)) + 0.5) / np.prod(shape)
        return {
            name: betaincinv(a, b, generator.permutation(levels)).reshape(shape).astype(np.float32)
            for name, (a, b) in shapes.items()
        }

    def _chances(self, params: Params) -> tuple[Tensor, Tensor]:
        missing, false = self.shares(params)
        edges, pairs = self._seen.graph.num_edges, self._seen.pairs
        untied = pairs - (1 - false) * edges / (1 - missing)
        return missing, false * edges / untied.maximum(false * edges + 1)

    @property
    def _seen(self) -> "_List":
        if "_list" not in vars(self):
            raise ValueError("EdgeNoise does not know the list of edges: call bound(graph) first")
        return vars(self)["_list"]


class _List:
    """Which pairs were listed, and which could have been."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self.pairs = graph, possible_pairs(graph)
        self.labelled = graph.labels >= 0
        self._last: tuple[Any, ...] = (None, None, None)

    def marks(self, source: Tensor, target: Tensor) -> Tensor:
        """Return rows for: is listed, was looked at and is not, and the share of labelled ends."""
        last, graph = self._last, self.graph
        if last[0] is not source or last[1] is not target:
            pairs = torch.stack([source, target], 1).numpy(force=True)
            pairs = pairs if graph.directed else np.sort(pairs)
            listed = among(pairs, graph.edges, graph.num_nodes)
            seen = graph.possible(pairs) & ~among(pairs, graph.unobserved, graph.num_nodes)
            rows = np.array([listed, seen & ~listed, self.labelled[pairs.T].mean(0)], np.float32)
            marks = torch.as_tensor(rows, device=source.device)
            self._last = last = source, target, marks
        return last[2]


def possible_pairs(graph: Graph) -> int:
    """Return how many pairs were looked at, of the kinds of node that are ever linked."""
    total = count_pairs(graph)
    if graph.node_types is not None and graph.linked_kinds is not None:
        sizes = np.bincount(graph.node_types, minlength=len(graph.linked_kinds))
        ordered = (np.outer(sizes, sizes) - np.diag(sizes))[graph.linked_kinds].sum()
        total = int(ordered) // (1 if graph.directed else 2)
    return total - int(graph.possible(graph.unobserved).sum())
