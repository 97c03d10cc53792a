"""Comparing graph priors on pairs, and labels, that the fits never saw."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.stats import rankdata

from bgat_pyro.bgat import BGAT
from bgat_pyro.graph import Graph
from bgat_pyro.inference.engines.draws import count, params_at, spread
from bgat_pyro.inference.isolation import child_seed, isolated
from bgat_pyro.inference.names import resolve_engine, resolve_prior
from bgat_pyro.models.priors.abilities import bound, has_independent_edges
from bgat_pyro.models.priors.likelihood import pair_terms
from bgat_pyro.models.priors.pairs import among, as_modelled, count_pairs, uniform_pairs
from bgat_pyro.models.protocols import Engine, Prior, has_likelihood
from bgat_pyro.models.settings import check_count, check_graph, check_positive, label
from bgat_pyro.posterior import Posterior, fit_prior

LOO_PAIRS, LOO_DRAWS = 5_000, 100
"""ArviZ's LOO is slow with more pairs than the first, and unreliable with fewer draws."""

NON_EDGES_PER_EDGE = 20
"""More masked non-edges than this for each masked edge hardly lower a score's error."""

DOUBTFUL_PARETO_K = 0.7

SCORED_DRAWS = 200


def compare_priors(
    priors: Sequence[str | Prior] | Mapping[str, str | Prior],
    graph: Graph,
    inference: str | Engine | Sequence[str | Engine] | Mapping[str, str | Engine] = "svi",
    seed: int = 0,
    *,
    held_out: float = 0.1,
    classify: bool = True,
) -> pd.DataFrame:
    """Fit each prior with the same pairs masked, and score it on those pairs.

    Parameters
    ----------
    priors
        Names, objects or Pyro functions, or a mapping from a name for the row to any of them.
    graph
        If it holds `Reports`, all reports of the masked pairs are hidden, and those are scored.
    inference
        One engine, a list with one for each prior, or a mapping from some rows' names to theirs.
    held_out
        The share of the edges to mask. A uniform sample of the non-edges is masked with them.
    classify
        Whether, on a graph with labels, to hide half of each class and fit ``BGAT(prior=...)``.

    Returns
    -------
    pandas.DataFrame
        A row for each prior, the best first. ``log_score`` estimates the log predictive
        probability of the whole graph, per edge; ``behind`` is its gap to the first row; ``auc``
        ranks masked edges against masked non-edges; ``loo`` (small graphs only) is ArviZ's, of the
        pairs that were fitted; ``accuracy`` is on the hidden labels. Each has a standard error,
        ``*_se``. A score that a prior cannot have is NaN.
    """
    check_count("seed", seed, least=0)
    check_positive("held_out", held_out, below=1)
    check_graph(graph)
    named = _named(priors)
    engines = _engines(inference, list(named))
    seen = [as_modelled(prior, graph) for prior in named.values()]
    if len({view.directed for view in seen}) > 1:
        raise ValueError(
            "directed and undirected likelihoods describe different data and cannot be ranked "
            "together: compare the two kinds separately"
        )
    split = HeldOut.of(seen[0], held_out, np.random.default_rng(child_seed(seed, 0)))
    rows: dict[str, dict[str, float]] = {}
    terms = {}
    for name, prior in named.items():
        posterior = fit_prior(prior, split.training, engines[name], seed)
        chance = posterior.row_probabilities(split.pairs)
        rows[name] = _with_error("auc", *split.auc(chance))
        if has_likelihood(prior):
            measured = posterior.measurement is not None
            terms[name] = (
                _report_terms(posterior, seen[0], split) if measured else split.log_terms(chance)
            )
            rows[name] |= _with_error("log_score", *split.total(terms[name])) | _loo(posterior)
        if classify and graph.num_classes > 1:
            rows[name] |= _accuracy(prior, graph, seed)
    for name, own in terms.items():
        best = max(terms, key=lambda other: rows[other]["log_score"])
        rows[name] |= _with_error("behind", *split.total(terms[best] - own))
    return _table(rows)


@dataclass(frozen=True)
class HeldOut:
    """A graph with some pairs masked, and the chance that an edge or a non-edge was among them."""

    training: Graph
    pairs: np.ndarray
    linked: np.ndarray
    asked: np.ndarray
    edge_share: float
    non_edge_share: float

    @classmethod
    def of(cls, graph: Graph, share: float, generator: np.random.Generator) -> "HeldOut":
        """Mask `share` of the edges, and as large a share of non-edges, up to 20 for each edge."""
        size = round(share * graph.num_edges)
        edges = graph.edges[generator.permutation(graph.num_edges)[:size]]
        wanted = min(round(share * count_pairs(graph)), NON_EDGES_PER_EDGE * size)
        others = uniform_pairs(graph, wanted, generator)
        others = others[~among(others, graph.edges, graph.num_nodes)]
        if min(size, len(others)) < 2 or size == graph.num_edges:
            raise ValueError(
                f"held_out={share} masks {size} of {graph.num_edges} edges and {len(others)} "
                "non-edges: a comparison needs two of each, and edges left to fit"
            )
        pairs = np.vstack([edges, others])
        non_edges = count_pairs(graph) - len(graph.unobserved) - graph.num_edges
        training = graph.with_edges(graph.edges, np.vstack([graph.unobserved, pairs]))
        linked = np.arange(len(pairs)) < size
        asked = linked | (graph.reports is None or graph.reports.count(*pairs.T)[1] > 0)
        return cls(training, pairs, linked, asked, size / graph.num_edges, len(others) / non_edges)

    def log_terms(self, chance: np.ndarray) -> np.ndarray:
        """Return each pair's log score, after undoing the density lost by masking more edges."""
        raised = chance * (1 - self.non_edge_share) / (1 - self.edge_share)
        chance = raised / (raised + 1 - chance)
        return np.log(np.maximum(np.where(self.linked, chance, 1 - chance), 1e-12))

    def total(self, terms: np.ndarray) -> tuple[float, float]:
        """Return the sum per edge, weighted by inverse chance of inclusion, and its error."""
        edges = self.linked.sum() / self.edge_share
        strata = [terms[self.linked] / self.edge_share, terms[~self.linked] / self.non_edge_share]
        variance = sum(len(stratum) * stratum.var(ddof=1) for stratum in strata)
        return sum(stratum.sum() for stratum in strata) / edges, np.sqrt(variance) / edges

    def auc(self, chance: np.ndarray) -> tuple[float, float]:
        """Return the area under the ROC curve, and DeLong's standard error."""
        chance, linked = chance[self.asked], self.linked[self.asked]
        ranks = rankdata(chance)
        beaten = [
            (ranks[side] - rankdata(chance[side])) / (~side).sum() for side in (linked, ~linked)
        ]
        return beaten[0].mean(), np.sqrt(sum(part.var(ddof=1) / len(part) for part in beaten))


def _named(priors: Any) -> dict[str, Prior]:
    if isinstance(priors, str) or not isinstance(priors, Mapping | Sequence) or not priors:
        raise ValueError(f"priors must be a list or mapping of at least one prior, not {priors!r}")
    if not isinstance(priors, Mapping):
        names = [
            prior if isinstance(prior, str) else label(resolve_prior(prior)) for prior in priors
        ]
        if len(set(names)) < len(names):
            raise ValueError(f"two priors print alike in {names}: name them, as in {{'a': prior}}")
        priors = dict(zip(names, priors, strict=True))
    named = {name: resolve_prior(prior) for name, prior in priors.items()}
    for name, prior in named.items():
        if getattr(prior, "uses_edges", False):
            raise ValueError(
                f"{name} holds beliefs formed from the whole graph, so the masked edges would leak "
                "into its fit: pass it without them"
            )
    return named


def _engines(inference: Any, names: list[str]) -> dict[str, Engine]:
    if isinstance(inference, list | tuple):
        if len(inference) != len(names):
            raise ValueError(f"inference lists {len(inference)} engines for {len(names)} priors")
        inference = dict(zip(names, inference, strict=True))
    if not isinstance(inference, Mapping):
        inference = dict.fromkeys(names, inference)
    if strange := [name for name in inference if name not in names]:
        raise ValueError(f"inference names {strange[0]!r}, but the priors are {names}")
    return {name: resolve_engine(inference.get(name, "svi")) for name in names}


def _report_terms(posterior: Posterior, graph: Graph, split: HeldOut) -> np.ndarray:
    """Return the log predictive probability of all that `graph` reports of each masked pair."""
    terms = pair_terms(posterior.prior.edge_probabilities, bound(posterior.measurement, graph))
    pairs, draws = (*torch.tensor(split.pairs.T), torch.tensor(split.linked)), posterior.draws
    chosen, total = spread(draws, min(count(draws), SCORED_DRAWS)), -np.inf
    with isolated(0):
        for index in chosen:
            total = np.logaddexp(total, terms(params_at(draws, index), *pairs).double().numpy())
    return total - np.log(len(chosen))


def _with_error(name: str, value: float, error: float) -> dict[str, float]:
    return {name: float(value), f"{name}_se": float(error)}


def _loo(posterior: Posterior) -> dict[str, float]:
    suitable = count_pairs(posterior.graph) <= LOO_PAIRS and count(posterior.draws) >= LOO_DRAWS
    if (
        not suitable
        or posterior.measurement is not None
        or not has_independent_edges(posterior.prior)
    ):
        return {}
    from bgat_pyro.inference.summaries.arviz_versions import arviz

    with warnings.catch_warnings(), np.errstate(all="ignore"):
        # ArviZ warns of large Pareto k, which the table reports as a column.
        warnings.simplefilter("ignore")
        result = arviz.loo(posterior.to_arviz(), pointwise=True, reff=1.0)
    value = result.elpd_loo if arviz.__version__.startswith("0.") else result.elpd
    doubtful = float((result.pareto_k > DOUBTFUL_PARETO_K).mean())
    return _with_error("loo", value, result.se) | {"loo_doubtful": doubtful}


def _accuracy(prior: Prior, graph: Graph, seed: int) -> dict[str, float]:
    order = np.random.default_rng(child_seed(seed, 1)).permutation(graph.num_nodes)
    order = order[graph.labels[order] >= 0]
    hidden = pd.Series(order).groupby(graph.labels[order]).cumcount().to_numpy() % 2 == 1
    if not hidden.any():
        return {}
    fit = BGAT(prior=prior).fit(graph.keep_labels(order[~hidden]), seed=seed)
    right = fit.probabilities[order[hidden]].argmax(1) == graph.labels[order[hidden]]
    return _with_error("accuracy", right.mean(), right.std() / np.sqrt(len(right)))


def _table(rows: dict[str, dict[str, float]]) -> pd.DataFrame:
    scores = ("log_score", "behind", "auc", "loo", "accuracy")
    columns = [name + suffix for name in scores for suffix in ("", "_se")]
    columns.insert(columns.index("accuracy"), "loo_doubtful")
    table = pd.DataFrame.from_dict(rows, orient="index").reindex(columns=columns)
    table = table.sort_values(["log_score", "auc"], ascending=False).rename_axis("prior")
    return table.loc[:, table.notna().any() | table.columns.isin(["log_score"])]
