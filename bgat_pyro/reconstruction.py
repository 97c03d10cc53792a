"""Which ties are real and which are missing: the posterior over the true network."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit
from tqdm import tqdm

from bgat_pyro.checks.diagnosis import Diagnosis
from bgat_pyro.checks.tie_checks import diagnose_ties
from bgat_pyro.frames import pair_frame
from bgat_pyro.graph import Graph
from bgat_pyro.graph.node_values import rows_of
from bgat_pyro.inference.names import resolve_engine, resolve_prior
from bgat_pyro.inference.parts import resolve_measurement
from bgat_pyro.inference.reconstruction.fitting import infer_ties
from bgat_pyro.inference.reconstruction.statistics import rehearse, summarise
from bgat_pyro.inference.reconstruction.ties import Ties, TieState
from bgat_pyro.models.measurements.edge_noise import EdgeNoise
from bgat_pyro.models.priors.pairs import among
from bgat_pyro.models.protocols import Engine, Measurement
from bgat_pyro.models.settings import check_count, check_graph, check_positive, label
from bgat_pyro.posterior import Posterior, pair_ends
from bgat_pyro.storage.archive import save


def reconstruct(
    graph: Graph,
    prior: Any = None,
    inference: str | Engine | None = None,
    seed: int = 0,
    *,
    measurement: Measurement | None = None,
    progress: bool = False,
) -> "Reconstruction":
    """Infer the true network from the observed one. No labels or features are needed.

    Parameters
    ----------
    prior
        As for `fit_prior`. By default the link model, which weighs communities, shared neighbours,
        short paths and any features.
    inference
        As for `fit_prior`. By default SVI, or for the link model a normal approximation.
    measurement
        How ties came to be observed. By default ``EdgeNoise()``, or ``Reporters()`` for `Reports`.
    progress
        Whether to show a bar while fitting, and while `Reconstruction.statistic` draws graphs.

    Examples
    --------
    >>> import bgat_pyro as bp
    >>> bp.reconstruct(bp.load_dataset("karate")).missing_edges(3).columns.tolist()
    ['source', 'target', 'p_missing']
    """
    check_graph(graph)
    prior = None if prior is None else resolve_prior(prior, graph)
    engine = None if inference is None else resolve_engine(inference)
    measurement = resolve_measurement(measurement, graph) or EdgeNoise().bound(graph)
    with tqdm(desc="Reconstructing", total=3, leave=False, disable=not progress) as bar:
        ties = infer_ties(graph, prior, engine, measurement, seed, advance=bar.update)
    return Reconstruction(graph, ties, progress)


@dataclass(frozen=True, eq=False)
class PairExplanation:
    """Why two nodes have their `probability` of a tie.

    `terms` add up to its log odds. `neighbours` are the shared ones, the most telling first.
    """

    source: Any
    target: Any
    observed: bool
    probability: float
    terms: pd.Series
    neighbours: list[Any]

    def __repr__(self) -> str:
        seen = "observed" if self.observed else "not observed"
        shared = ", ".join(map(repr, self.neighbours[:10])) + ", …" * (len(self.neighbours) > 10)
        return (
            f"{self.source!r} and {self.target!r}, {seen}, are tied with probability "
            f"{self.probability:.3g}. Log odds:\n{self.terms.round(2).to_string()}\n"
            f"Shared neighbours: {shared or 'none'}"
        )


class Reconstruction:
    """The posterior over the true network, as `reconstruct` returns it. Nodes go by their ids."""

    def __init__(self, graph: Graph, state: TieState | Ties, progress: bool = False) -> None:
        self.ties = state if isinstance(state, Ties) else Ties(graph, state)
        self.graph, self.state, self.seed = graph, self.ties.state, self.ties.state.seed
        self._progress = progress

    def links(self, pairs: Any) -> pd.DataFrame:
        """Return whether each pair was ``observed``, and its ``probability`` of being a tie.

        `pairs` lists (source, target) ids, or is a table with those columns. Their order is kept.
        """
        given, rows = self._rows(pairs)
        observed = among(rows, self.graph.edges, self.graph.num_nodes)
        chances = self.ties.probabilities(rows)
        return pair_frame(self.graph, given, observed=observed, probability=chances)

    def observed_edges(self) -> pd.DataFrame:
        """Return each observed edge with ``p_real``, the probability that it is a tie."""
        return pair_frame(self.graph, self.graph.edges, p_real=self.state.p_real)

    def missing_edges(self, k: int = 10, node: Any = None) -> pd.DataFrame:
        """Return the `k` absent pairs likeliest to be ties, with ``p_missing``.

        With `node`, they are that node's. It is the ``source``, unless the graph is directed.
        """
        check_count("k", k, least=0)
        row = None if node is None else int(rows_of(self.graph.ids, [node])[0])
        pairs, chances = self.ties.likeliest(k, row)
        if row is not None and not self.graph.directed:
            pairs = np.where(pairs[:, :1] == row, pairs, pairs[:, ::-1])
        return pair_frame(self.graph, pairs, p_missing=chances)

    def terms(self, pairs: Any) -> pd.DataFrame:
        """Return a row for each pair, whose columns add up to its log odds of a tie.

        ``measurement`` is what being observed, or not, adds to the prior's terms.
        """
        _, rows = self._rows(pairs)
        frame = pd.DataFrame(self.ties.odds.contributions(rows))
        chances = self.ties.probabilities(rows).clip(1e-30, 1 - 1e-9)
        return frame.assign(measurement=logit(chances) - frame.sum(axis=1))

    def explain(self, source: Any, target: Any) -> PairExplanation:
        """Return the `terms` that make a tie likely or unlikely, and the shared neighbours."""
        pair, around = [(source, target)], self.ties.odds.around
        link, ends = self.links(pair).iloc[0], self._rows(pair)[1][0]
        shared = np.intersect1d(*(around.either[[end]].indices for end in ends))
        ids = self.graph.ids[shared[np.argsort(around.counts[shared], kind="stable")]].tolist()
        observed, chance = bool(link["observed"]), float(link["probability"])
        return PairExplanation(source, target, observed, chance, self.terms(pair).iloc[0], ids)

    def statistic(
        self, function: Callable[[Any], Any], level: float = 0.9, *, draws: int = 48, seed: int = 0
    ) -> Any:
        """Return the ``mean`` of a function of the true network, between ``low`` and ``high``.

        Parameters
        ----------
        function
            From a NetworkX graph to a number, which gives a Series. If it returns a dict, such as
            a value for each node or several statistics, the result has a row for each key.
        draws
            The number of graphs. Under the default model, up to 13 more measure its bias.
        """
        if not callable(function):
            raise TypeError(f"function must be a function of a NetworkX graph, not {function!r}")
        check_positive("level", level, below=1)
        check_count("draws", draws, least=2)
        check_count("seed", seed, least=0)
        bar = tqdm(
            self.ties.graphs(draws, seed), "Graphs", draws, False, disable=not self._progress
        )
        found = summarise(
            lambda edges: _values(function(self.graph.with_edges(edges).to_networkx())),
            self.graph.edges,
            bar,
            self._rehearsed,
            level,
        )
        return found.iloc[0].rename(None) if found.index.tolist() == [_NUMBER] else found

    def totals(self, level: float = 0.9) -> pd.DataFrame:
        """Return the numbers of ``false`` edges and of ``missing`` ties, with intervals."""
        check_positive("level", level, below=1)
        expected = self.ties.totals()
        counts = np.random.default_rng(0).poisson(expected.repeat(20, axis=1))
        low, high = np.quantile(counts, [(1 - level) / 2, (1 + level) / 2], axis=1)
        columns = {"mean": expected.mean(1), "low": low, "high": high}
        return pd.DataFrame(columns, ["false", "missing"])

    def rates(self, level: float = 0.9) -> pd.DataFrame:
        """Return each layer's or reporter's rates, each with its ``_low`` and ``_high``.

        ``hit_rate`` is the chance that a tie is reported. ``false_rate`` is the chance that a pair
        without a tie is reported, which is far less than the share of reports that are false.
        """
        check_positive("level", level, below=1)
        draws = self.ties.rates()
        columns: dict[str, np.ndarray] = {}
        for name in ("hit_rate", "false_rate"):
            values = np.array([draw[name] for draw in draws])
            low, high = np.quantile(values, [(1 - level) / 2, (1 + level) / 2], axis=0)
            columns |= {name: values.mean(0), f"{name}_low": low, f"{name}_high": high}
        return pd.DataFrame(columns, draws[0].index)

    def sample_graphs(self, n: int, seed: int = 0) -> list[Graph]:
        """Return `n` networks from the posterior, on the same nodes."""
        check_count("n", n, least=0)
        check_count("seed", seed, least=0)
        return [self.graph.with_edges(edges) for edges in self.ties.graphs(n, seed)]

    @cached_property
    def posterior(self) -> Posterior:
        """The draws of ζ and of the measurement's rates."""
        state, odds = self.state, self.ties.odds
        parts = odds.prior, self.graph, state.draws, state.engine
        return Posterior(*parts, measurement=odds.measurement)

    def diagnose(self) -> Diagnosis:
        """Check the fit, and say in plain words what limits the answers."""
        return self.posterior.diagnose(misfit=False) + diagnose_ties(self.ties)

    def to_arviz(self) -> Any:
        """Return `Posterior.to_arviz`, which includes the measurement's rates."""
        return self.posterior.to_arviz()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file, which `load` opens."""
        save(path, "reconstruction", self.graph, state=self.state)

    def __repr__(self) -> str:
        false, missing = self.ties.totals().mean(1)
        return (
            f"Reconstruction({self.graph.num_edges:,} edges observed, about {false:,.0f} false and "
            f"{missing:,.0f} missing; {label(self.state.prior)}, {label(self.state.measurement)})"
        )

    @cached_property
    def _rehearsed(self) -> list[np.ndarray]:
        return list(rehearse(self.ties))

    def _rows(self, pairs: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return the pairs' row positions as given, and as the graph orders a pair's ends."""
        rows = rows_of(self.graph.ids, pair_ends(pairs)).reshape(-1, 2)
        return rows, rows if self.graph.directed else np.sort(rows)


_NUMBER = object()


def _values(result: Any) -> pd.Series:
    """Return what a statistic's function gave, with a key for each number."""
    keyed = isinstance(result, Iterable) and getattr(result, "ndim", 1) > 0
    try:
        values = dict(result) if keyed else {_NUMBER: result}
        return pd.Series(
            [float(v) for v in values.values()], pd.Index(list(values), tupleize_cols=False)
        )
    except (TypeError, ValueError):
        raise TypeError(
            f"the function must return a number or a dict of numbers, not {type(result).__name__}"
        ) from None
