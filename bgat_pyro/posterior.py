"""Fitting a graph prior on its own, and what can be asked of the result."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bgat_pyro.graph import Graph
from bgat_pyro.inference.fitting import count, infer, params_at, shape, spread
from bgat_pyro.inference.isolation import isolated
from bgat_pyro.inference.names import resolve_engine, resolve_prior
from bgat_pyro.models.protocols import Draws, Engine, HasMemberships, Prior
from bgat_pyro.models.redraw import pair_probabilities, redraw_edges
from bgat_pyro.models.settings import check_count


def fit_prior(
    prior: str | Prior,
    graph: Graph,
    inference: str | Engine = "svi",
    seed: int = 0,
    *,
    device: str = "cpu",
    align: bool = True,
) -> "Posterior":
    """Infer p(ζ | G_obs) from the edges. No labels or features are needed.

    Parameters
    ----------
    prior
        ``"mmsbm"``, ``"degree-corrected"``, ``"latent-space"``, ``"node-copying"``,
        ``"directed"``, ``"observed"``, or an object such as ``MMSBM(communities=2)``.
    inference
        ``"svi"``, ``"nuts"``, ``"langevin"``, ``"map"``, or an object such as ``NUTS(chains=2)``.
    align
        Whether to undo label switching between draws, without which their mean is meaningless.

    Examples
    --------
    >>> import bgat_pyro as bp
    >>> triangles = bp.Graph([[0, 1], [1, 2], [0, 2], [3, 4], [4, 5], [3, 5]])
    >>> bp.fit_prior(bp.MMSBM(communities=2), triangles, "map").memberships.shape
    (6, 2)
    """
    prior, engine = resolve_prior(prior), resolve_engine(inference)
    if not isinstance(graph, Graph):
        raise TypeError(f"graph must be a Graph, not {type(graph).__name__}: wrap it in Graph(...)")
    draws = infer(prior, graph, engine, seed, device=device, align=align)
    return Posterior(prior, graph, draws, engine)


@dataclass(frozen=True, repr=False, eq=False)
class Posterior:
    """Draws of ζ given a graph's edges, as `fit_prior` returns them."""

    prior: Prior
    graph: Graph
    draws: Draws
    engine: Engine

    @cached_property
    def memberships(self) -> np.ndarray:
        """The posterior mean of π, (N, K)."""
        if not isinstance(self.prior, HasMemberships):
            raise AttributeError(
                f"{type(self.prior).__name__} has no communities, so no memberships"
            )
        size = count(self.draws)
        each = (self.prior.memberships(params_at(self.draws, index)) for index in range(size))
        total = sum(value.double().numpy(force=True) for value in each)
        return np.asarray(total) / size

    def edge_probabilities(self, pairs: Any = None, draws: int = 200) -> np.ndarray:
        """Return the posterior mean probability of an edge for each pair.

        Parameters
        ----------
        pairs
            (M, 2) row positions. By default, the graph's edges.
        draws
            The most draws of ζ to average over.
        """
        check_count("draws", draws)
        rows = self.graph.edges if pairs is None else _read_rows(pairs, self.graph)
        chosen = spread(self.draws, min(draws, count(self.draws)))
        total = np.zeros(len(rows))
        with isolated(0):
            for index in chosen:
                total += pair_probabilities(self.prior, params_at(self.draws, index), rows)
        return np.where(rows[:, 0] == rows[:, 1], 0, total / len(chosen))

    def sample_graphs(self, n: int, seed: int = 0) -> list[Graph]:
        """Return `n` graphs redrawn whole from the posterior predictive, on the same nodes."""
        check_count("n", n, least=0)
        check_count("seed", seed, least=0)
        generator = np.random.default_rng(seed)
        order = np.resize(generator.permutation(count(self.draws)), n)
        with isolated(seed):
            return [
                self.graph.with_edges(
                    redraw_edges(self.prior, params_at(self.draws, index), self.graph, generator)
                )
                for index in order
            ]

    def __repr__(self) -> str:
        chains, length = shape(self.draws)
        return f"Posterior({self.prior!r}, {self.engine!r}, {chains} × {length:,} draws)"


def _read_rows(pairs: Any, graph: Graph) -> np.ndarray:
    graph.with_edges(pairs)  # refuses wrong shapes, fractions and positions out of range
    return np.asarray(pairs, np.int64).reshape(-1, 2)
