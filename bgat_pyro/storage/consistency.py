"""Checking that a loaded fit's arrays belong to its graph."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bgat_pyro.graph import Graph
from bgat_pyro.inference.reconstruction.ties import TieState
from bgat_pyro.inference.samplers import Reconstructed
from bgat_pyro.inference.state import State
from bgat_pyro.models.inputs.undirected import undirected
from bgat_pyro.models.protocols import Draws


def check_fit(graph: Graph, state: State, **others: Any) -> None:
    """Raise a `ValueError` that names the first array of the wrong shape."""
    nodes, classes, marginals, edges = (
        graph.num_nodes,
        graph.num_classes,
        state.marginals,
        state.edges,
    )
    taught = graph.labels if state.learnt is None else state.learnt.labels
    pairs = len(undirected(graph.edges, graph))
    expected: dict[str, tuple[np.ndarray | None, tuple[int | None, ...]]] = {
        "probabilities": (state.probabilities, (nodes, classes)),
        "raw probabilities": (marginals.mean, (nodes, classes)),
        "variances": (marginals.variances, (4, nodes)),
        "entropies": (marginals.expected_entropy, (nodes,)),
        "Monte Carlo errors": (marginals.error, (nodes,)),
        "single draws": (marginals.kept, (None, nodes, classes)),
        "held-out scores": (state.held_out, (int((taught >= 0).sum()), classes)),
        "points": (state.points, (nodes, None)),
        "novelty scores": (state.novelty, (nodes,)),
        "attention weights": (state.attention, (nodes + 2 * pairs,)),
        "p_real": (edges.p_real, (graph.num_edges,)),
    }
    if isinstance(state.sampler, Reconstructed):
        check_reconstruction(graph, state.sampler.state)
    if edges.candidates is not None:
        expected["candidate edges"] = edges.candidates, (None, 2)
        expected["p_missing"] = edges.p_missing, (len(edges.candidates),)
        if ((edges.candidates < 0) | (edges.candidates >= nodes)).any():
            raise ValueError("its candidate edges name nodes that its graph does not have")
    if edges.rates is not None:
        expected["spurious rates"] = edges.rates.samples["spurious_rate"], (None, None, nodes)
    if (evidence := getattr(state.sampler, "evidence", None)) is not None:
        expected["likelihood ratios"] = evidence.ratios, (pairs,)
        expected["candidates' odds"] = evidence.odds, (len(evidence.candidates),)
    _check_shapes(expected)
    check_posterior(graph, state.priors[0].draws)


def check_posterior(graph: Graph, draws: Draws, **others: Any) -> None:
    """Raise a `ValueError` if the draws are of other nodes."""
    shape = None, None, graph.num_nodes, None
    _check_shapes({name: (draws.samples.get(name), shape) for name in ("memberships", "positions")})


def check_reconstruction(graph: Graph, state: TieState) -> None:
    """Raise a `ValueError` if the probabilities are of other edges."""
    _check_shapes({"p_real": (state.p_real, (graph.num_edges,))})
    check_posterior(graph, state.draws)


def _check_shapes(expected: dict[str, Any]) -> None:
    for name, (array, shape) in expected.items():
        if array is not None and not _fits(array.shape, shape):
            raise ValueError(f"its {name} have shape {array.shape}, which does not fit its graph")


CHECKS: dict[str, Callable[..., None]] = {
    "fit": check_fit,
    "posterior": check_posterior,
    "reconstruction": check_reconstruction,
}
"""By what a file holds."""


def _fits(found: tuple[int, ...], wanted: tuple[int | None, ...]) -> bool:
    return len(found) == len(wanted) and all(
        w in (None, f) for f, w in zip(found, wanted, strict=True)
    )
