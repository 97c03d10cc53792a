"""Fitting a graph prior on its own, and what can be asked of the result."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from html import escape
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor

from bgat_pyro.checks.contract import require_sound
from bgat_pyro.checks.diagnosis import Diagnosis
from bgat_pyro.checks.engine_checks import diagnose
from bgat_pyro.checks.predictive import (
    MISFIT_EDGES,
    MISFIT_GRAPHS,
    PredictiveCheck,
    Statistics,
    compare_graphs,
    gross_misfit,
    prior_graphs,
    true_graph,
)
from bgat_pyro.checks.report_checks import report_counts, report_findings
from bgat_pyro.graph import Graph, rows_of
from bgat_pyro.inference.engines.draws import count, infer, over_draws, params_at, shape, spread
from bgat_pyro.inference.engines.record import PosteriorRecord
from bgat_pyro.inference.isolation import child_seed, isolated
from bgat_pyro.inference.names import resolve_engine, resolve_prior
from bgat_pyro.inference.parts import resolve_measurement, resolve_observations
from bgat_pyro.models.joint import JointModel
from bgat_pyro.models.measurements.reporters import Reporters
from bgat_pyro.models.observations.labels import NAMING
from bgat_pyro.models.priors.communities import count_occupied
from bgat_pyro.models.priors.likelihood import EXACT_NODES, ObservedPairs
from bgat_pyro.models.priors.pairs import as_modelled
from bgat_pyro.models.priors.redraw import is_cheap_to_draw, pair_probabilities, redraw_edges
from bgat_pyro.models.protocols import (
    Engine,
    HasMemberships,
    Measurement,
    Observation,
    Params,
    Prior,
    has_likelihood,
)
from bgat_pyro.models.settings import check_count, check_graph, check_positive, label
from bgat_pyro.storage.archive import save

MAJORITY = 0.5
"""A community takes the name of a class that it names more often than this."""


def fit_prior(
    prior: str | Prior,
    graph: Graph,
    inference: str | Engine = "svi",
    seed: int = 0,
    *,
    device: str = "cpu",
    align: bool = True,
    measurement: Measurement | None = None,
    observations: Sequence[str | Observation] = (),
) -> "Posterior":
    """Infer p(ζ | G_obs) from the edges. No labels or features are needed.

    Parameters
    ----------
    prior
        ``"mmsbm"``, ``"degree-corrected"``, ``"triadic-closure"``, ``"latent-space"``,
        ``"node-copying"``, ``"directed"``, ``"observed"``, or an object such as
        ``MMSBM(communities="auto")`` or `Covariates`, or a Pyro function.
    inference
        ``"svi"``, ``"gibbs"``, ``"nuts"``, ``"langevin"``, ``"map"``, or an object such as
        ``NUTS(chains=2)``.
    align
        Whether to undo label switching between draws, without which their mean is meaningless.
    measurement
        How ties came to be reported, such as ``EdgeNoise()``. Without one the edges are the truth.
    observations
        What else ζ explains: ``"labels"``, ``"edge attributes"`` or objects of your own.

    Examples
    --------
    >>> import bgat_pyro as bp
    >>> triangles = bp.Graph([[0, 1], [1, 2], [0, 2], [3, 4], [4, 5], [3, 5]])
    >>> bp.fit_prior(bp.MMSBM(communities=2), triangles, "map").memberships.shape
    (6, 2)
    """
    check_graph(graph)
    prior, engine = resolve_prior(prior, graph), resolve_engine(inference)
    require_sound(prior, graph)
    parts = _parts(prior, graph, measurement, observations)
    draws = infer(prior, graph, engine, seed, device=device, align=align, **parts)
    return Posterior(prior, graph, draws, engine, **parts)


def _parts(prior: Prior, graph: Graph, measurement: Any, observations: Any) -> dict[str, Any]:
    seen = as_modelled(prior, graph)
    return {
        "measurement": resolve_measurement(measurement, seen),
        "observations": resolve_observations(observations, prior, seen),
    }


def pyro_model(
    prior: str | Prior,
    graph: Graph,
    *,
    measurement: Measurement | None = None,
    observations: Sequence[str | Observation] = (),
) -> JointModel:
    """Return the model that `fit_prior` fits, given the same arguments, for Pyro's own tools.

    The model takes one optional argument, ``observed=True``. It draws the prior's sites, and then
    the site ``edges`` in the plate ``pairs``, whose (M, 2) row positions are ``model.pairs``. With
    ``observed=False`` the edges are drawn too. Past 3,000 nodes ``edges`` is a factor, an unbiased
    estimate from sampled pairs, which suits ``SVI`` only.

    Examples
    --------
    >>> import bgat_pyro as bp
    >>> from pyro.infer import Predictive
    >>> model = bp.pyro_model("mmsbm", bp.load_dataset("karate"))
    >>> Predictive(model, num_samples=5)(observed=False)["edges"].shape
    torch.Size([5, 561])
    """
    check_graph(graph)
    prior = resolve_prior(prior, graph)
    if not has_likelihood(prior):
        raise ValueError(f"{label(prior)} gives the edges no probability, so it has no such model")
    by_pair = graph.num_nodes <= EXACT_NODES
    pairs = ObservedPairs(as_modelled(prior, graph), may_sample=not by_pair)
    return JointModel(
        prior, pairs, **_parts(prior, graph, measurement, observations), by_pair=by_pair
    )


@dataclass(frozen=True, repr=False, eq=False)
class Posterior(PosteriorRecord):
    """Draws of ζ given a graph's edges, as `fit_prior` returns them.

    `community_names` are the classes, where the communities stand for them, and otherwise ``None``.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.community_names is None:
            object.__setattr__(self, "community_names", self._named_classes())

    def _named_classes(self) -> pd.Index | None:
        """Return each community's class, if observed labels or beliefs pair the two off."""
        samples, classes = self.draws.samples, self.graph.classes
        if NAMING in samples:
            naming = samples[NAMING][0, 0]
            named = naming.argmax(1)
            paired = sorted(named) == list(range(len(classes))) and naming.max(1).min() > MAJORITY
            return classes[named] if paired and naming.shape[1] == len(classes) else None
        beliefs = getattr(self.prior, "beliefs", None)
        if beliefs is None or "memberships" not in samples:
            return None
        sizes = {np.shape(beliefs)[1], samples["memberships"].shape[-1], len(classes)}
        return classes if len(sizes) == 1 else None

    @cached_property
    def memberships(self) -> np.ndarray:
        """The posterior mean of π, (N, K). With ``"auto"``, of the occupied communities only."""
        mean = self._mean_memberships[:, self.kept_communities]
        return mean / mean.sum(1, keepdims=True)

    @cached_property
    def kept_communities(self) -> np.ndarray:
        """Where in the draws each column of `memberships` is. ``"auto"`` drops the empty ones."""
        mean = self._mean_memberships
        automatic = getattr(self.prior, "automatic", False)
        return np.unique(mean.argmax(1)) if automatic else np.arange(mean.shape[1])

    def occupied_communities(self) -> pd.Series:
        """Return the posterior probability of each number of occupied communities.

        A community is occupied in a draw if it is some node's largest.
        """
        counts = self.derive(lambda params: count_occupied(self._memberships_of(params)))
        shares = pd.Series(counts.ravel()).value_counts(normalize=True).sort_index()
        return shares.rename("probability").rename_axis("communities")

    def effects(self, level: float = 0.9) -> pd.DataFrame:
        """Return each effect of `Covariates` on the log odds of an edge, for one unit of its term.

        The columns are ``mean``, and ``low`` and ``high`` of the central interval at `level`.
        A single point, as ``"map"`` gives, has no interval.
        """
        check_positive("level", level, below=1)
        if (effects := getattr(self.prior, "effects", None)) is None:
            raise ValueError(
                f"{label(self.prior)} has no effects: make it the base of Covariates, or read its "
                "own sites with derive"
            )
        each = (effects(params_at(self.draws, index)) for index in range(count(self.draws)))
        drawn = pd.DataFrame({name: float(value) for name, value in row.items()} for row in each)
        low, high = (drawn.quantile(end) for end in ((1 - level) / 2, (1 + level) / 2))
        if len(drawn) == 1:
            low = high = low * np.nan
        return pd.DataFrame({"mean": drawn.mean(), "low": low, "high": high}).rename_axis("term")

    def derive(self, function: Callable[[Params], Any]) -> np.ndarray:
        """Return ``function(params)`` for every draw, of shape (chains, draws, ...).

        `params` holds a tensor for each site. Quantiles of the result give an interval.
        """
        return over_draws(self.draws, function)

    @cached_property
    def _mean_memberships(self) -> np.ndarray:
        size = count(self.draws)
        each = (self._memberships_of(params_at(self.draws, index)) for index in range(size))
        return np.asarray(sum(value.double().numpy(force=True) for value in each)) / size

    def _memberships_of(self, params: Params) -> Tensor:
        if not isinstance(self.prior, HasMemberships):
            raise AttributeError(
                f"{type(self.prior).__name__} has no communities, so no memberships"
            )
        return self.prior.memberships(params)

    def edge_probabilities(self, pairs: Any = None, draws: int = 200) -> np.ndarray:
        """Return the posterior mean probability of an edge for each pair.

        Parameters
        ----------
        pairs
            (source, target) ids, or a table with those columns. By default, the graph's edges.
            Where no id reads as a number, whole numbers can only be row positions, and are.
        draws
            The most draws of ζ to average over.
        """
        if pairs is None:
            return self.row_probabilities(self.graph.edges, draws)
        ends, ids = pair_ends(pairs), self.graph.ids
        whole = pd.api.types.infer_dtype(ends) == "integer"
        if whole and pd.to_numeric(ids.astype(str), errors="coerce").isna().all():
            ids = pd.RangeIndex(len(ids))
        return self.row_probabilities(rows_of(ids, ends).reshape(-1, 2), draws)

    def row_probabilities(self, rows: np.ndarray, draws: int = 200) -> np.ndarray:
        """Return `edge_probabilities` for (M, 2) row positions, such as ``graph.edges``."""
        check_count("draws", draws)
        chosen = spread(self.draws, min(draws, count(self.draws)))
        total = np.zeros(len(rows))
        with isolated(0):
            for index in chosen:
                total += pair_probabilities(self.prior, params_at(self.draws, index), rows)
        return np.where(rows[:, 0] == rows[:, 1], 0, total / len(chosen))

    def sample_graphs(self, n: int, seed: int = 0) -> list[Graph]:
        """Return `n` graphs redrawn whole from the posterior predictive, on the same nodes."""
        check_count("n", n, least=0)
        return list(self._graphs(n, seed))

    def predictive_check(
        self,
        draws: int = 100,
        seed: int = 0,
        *,
        kind: str = "posterior",
        statistics: Statistics = None,
    ) -> PredictiveCheck:
        """Compare the graph's density, degrees, triangles and more with those of drawn graphs.

        Under a measurement the true network takes the graph's place, drawn given the reports.

        Parameters
        ----------
        draws
            The number of graphs to draw.
        kind
            ``"posterior"``, or ``"prior"`` for graphs drawn without regard to the observed edges.
        statistics
            Your own, by name: functions of a NetworkX graph whose nodes are the ids.
        """
        check_count("draws", draws, least=2)
        check_count("seed", seed, least=0)
        if kind not in ("posterior", "prior"):
            raise ValueError(f'kind must be "posterior" or "prior", not {kind!r}')
        seen = as_modelled(self.prior, self.graph)
        observed = [seen] if self.measurement is None else self._true_graphs(seen, draws, seed)
        forwards = prior_graphs(self.prior, seen, draws, seed)
        drawn = forwards if kind == "prior" else self._graphs(draws, seed)
        check = compare_graphs(kind, observed, drawn, statistics)
        if kind == "posterior" and isinstance(self.measurement, Reporters):
            return check.joined(*report_counts(self, draws, seed))
        return check

    def diagnose(self, *, misfit: bool = True) -> Diagnosis:
        """Check the fit, and say in plain words what is wrong and what to change.

        With `misfit`, it also draws a few graphs, to see if they are grossly unlike this one.
        """
        found, seen = diagnose(self) + report_findings(self), as_modelled(self.prior, self.graph)
        if misfit and has_likelihood(self.prior) and self._is_cheap_to_draw(seen):
            found += gross_misfit(self.predictive_check(MISFIT_GRAPHS), seen)
        return found

    def _is_cheap_to_draw(self, seen: Graph) -> bool:
        if seen.num_edges > MISFIT_EDGES or not is_cheap_to_draw(self.prior, seen):
            return False
        own = getattr(self.prior, "is_cheap_to_draw", None)
        return own is None or own(params_at(self.draws, 0), seen)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write this posterior to one file, which `load` opens."""
        parts = "prior", "draws", "engine", "measurement", "observations"
        save(path, "posterior", self.graph, **{name: getattr(self, name) for name in parts})

    def pyro_model(self) -> JointModel:
        """Return the model whose posterior this is, with its measurement and observations."""
        parts: Any = {"measurement": self.measurement, "observations": self.observations}
        return pyro_model(self.prior, self.graph, **parts)

    def to_arviz(self) -> Any:
        """Return the draws as an ``InferenceData`` on ArviZ 0.23, or a ``DataTree`` on 1.x."""
        from bgat_pyro.inference.summaries.arviz_groups import (
            export,
        )  # ArviZ takes seconds to import

        return export(self, {})

    def _graphs(self, n: int, seed: int) -> Iterator[Graph]:
        check_count("seed", seed, least=0)
        generator = np.random.default_rng(seed)
        for number, index in enumerate(np.resize(generator.permutation(count(self.draws)), n)):
            with isolated(child_seed(seed, number)):
                edges = redraw_edges(
                    self.prior, params_at(self.draws, int(index)), self.graph, generator
                )
            yield self.graph.with_edges(edges)

    def _true_graphs(self, seen: Graph, n: int, seed: int) -> Iterator[Graph]:
        generator = np.random.default_rng(child_seed(seed, n))
        for index in spread(self.draws, n):
            with isolated(child_seed(seed, n, index)):
                params = params_at(self.draws, index)
                graph = true_graph(self.prior, self.measurement, params, seen, generator)
            yield graph

    def _summary(self) -> dict[str, str]:
        chains, length = shape(self.draws)
        fitted = has_likelihood(self.prior)
        return {
            "prior": label(self.prior),
            "engine": label(self.engine) if fitted else "no engine",
            "draws": f"{chains} × {length:,} draws" if fitted else "nothing to fit",
        }

    def __repr__(self) -> str:
        return f"Posterior({', '.join(self._summary().values())})"

    def _repr_html_(self) -> str:
        rows = self._summary() | {"graph": repr(self.graph)}
        if isinstance(self.prior, HasMemberships):
            sizes = np.sort(self.memberships.sum(0))[::-1]
            shown = ", ".join(f"{size:,.1f}" for size in sizes[:10])
            rows["community sizes"] = shown + (", …" if len(sizes) > 10 else "")
        cells = (f"<tr><th>{name}</th><td>{escape(text)}</td></tr>" for name, text in rows.items())
        return f"<table><caption>Posterior</caption>{''.join(cells)}</table>"


def pair_ends(pairs: Any) -> list[Any]:
    """Return the ids in (source, target) `pairs`, or in a table with those columns, in turn."""
    if isinstance(pairs, pd.DataFrame):
        named = {"source", "target"} <= set(pairs.columns)
        pairs = (pairs[["source", "target"]] if named else pairs).itertuples(index=False)
    if isinstance(pairs, str) or not isinstance(pairs, Iterable):
        raise TypeError(f"pairs must list (source, target) ids, not {pairs!r}")
    ends: list[Any] = []
    for place, pair in enumerate(pairs.tolist() if hasattr(pairs, "tolist") else pairs):
        if isinstance(pair, str) or not hasattr(pair, "__len__") or len(pair) != 2:
            raise ValueError(f"pairs[{place}] is {pair!r}, not a (source, target) pair of ids")
        ends += list(pair)
    return ends
