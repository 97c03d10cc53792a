"""Telling the author of a prior what is wrong with it."""

from collections.abc import Callable, Iterator
from typing import Any

import networkx as nx
import numpy as np
import torch
from pyro import poutine
from pyro.poutine.util import site_is_subsample
from torch import Tensor

from bgat_pyro.checks.diagnosis import Diagnosis, Finding
from bgat_pyro.graph import Graph
from bgat_pyro.inference.engines.alignment import PROBED_PAIRS, probed_pairs
from bgat_pyro.inference.engines.gibbs.sweepers import sweeper_for
from bgat_pyro.inference.engines.target import Target, unvalidated
from bgat_pyro.inference.isolation import isolated
from bgat_pyro.inference.names import PRIORS, resolve_prior
from bgat_pyro.models import protocols
from bgat_pyro.models.joint import JointModel
from bgat_pyro.models.priors.abilities import (
    Resolvable,
    has_fast_draws,
    has_fast_likelihood,
    has_independent_edges,
)
from bgat_pyro.models.priors.likelihood import ObservedPairs
from bgat_pyro.models.priors.pairs import all_pairs, among, as_modelled, count_pairs, density
from bgat_pyro.models.priors.redraw import pair_probabilities, redraw_edges
from bgat_pyro.models.priors.sites import run_model
from bgat_pyro.models.protocols import DrawsGraphs, Params, Prior
from bgat_pyro.models.settings import label

CHECKED_NODES = 300

DRAWN_GRAPHS = 200
"""Enough to show an error of a few per cent in the number of edges."""

SIMULATIONS, SWEEPS = 40, 3
"""Graphs simulated to try a sampler, and its sweeps on each. They show gross errors only."""


def check_prior(prior: str | Prior, graph: Graph | None = None) -> Diagnosis:
    """Try a prior on a small graph, and say what breaks the contract of docs/priors.md.

    Parameters
    ----------
    graph
        A graph of at most 300 nodes, with whatever features the prior needs. By default the
        karate club, with two classes and three random features.

    Examples
    --------
    >>> check_prior("mmsbm")
    No problems found.
    """
    try:
        prior = resolve_prior(prior)
    except TypeError as error:
        advice = "Give it model(self, graph) and edge_probabilities(self, params, source, target)."
        return Diagnosis((Finding("methods", f"{error}.", advice),))
    graph = as_modelled(prior, _example(prior) if graph is None else graph)
    prior = resolve_prior(prior, graph)
    if not 2 <= graph.num_nodes <= CHECKED_NODES:
        raise ValueError(
            f"check_prior visits every pair, so it takes a graph of 2 to {CHECKED_NODES} nodes, "
            f"not {graph.num_nodes:,}"
        )
    # Each check assumes those before it, so the first that finds something ends the search.
    for name, check in _CHECKS.items():
        with isolated(0):
            try:
                findings = tuple(Finding(name, *fault) for fault in check(prior, graph))
            except Exception as error:
                message = f"It raised {type(error).__name__}: {str(error).partition(chr(10))[0]}."
                findings = (Finding(name, message, "Fix that error first."),)
        if findings:
            return Diagnosis(findings)
    return Diagnosis()


def require_sound(prior: Prior, graph: Graph) -> None:
    """Refuse a prior that would give a wrong fit to `graph`, by checks that stay cheap."""
    if type(prior) in map(type, PRIORS.values()) or graph.num_nodes < 2:
        return
    graph = as_modelled(prior, graph)
    for name in _BEFORE_A_FIT:
        with isolated(0):
            for message, advice in _CHECKS[name](prior, graph):
                raise ValueError(f"the prior {label(prior)} fails on {name}. {message} {advice}")


def _example(prior: Prior) -> Graph:
    club = nx.karate_club_graph()
    features = np.random.default_rng(0).normal(size=(len(club), 3))
    labels = [club.nodes[node]["club"] for node in club]
    return Graph(list(club.edges), features, labels, directed=bool(getattr(prior, "directed", 0)))


def _probed(graph: Graph) -> tuple[Tensor, Tensor]:
    source, target = torch.as_tensor(probed_pairs(graph, PROBED_PAIRS).T.copy())
    return source, target


def _typical(prior: Prior, graph: Graph) -> Params:
    """Return ζ near its median. In a vague prior's tails, sound code may overflow."""
    sites = Target(prior.model, graph, {}, classes=True).latent
    return run_model(prior, graph, {name: site["value"] for name, site in sites.items()})


Faults = Iterator[tuple[str, str]]


def _model(prior: Prior, graph: Graph) -> Faults:
    trace = poutine.trace(prior.model).get_trace(graph)
    for name in trace.param_nodes:
        yield f"{name!r} is a pyro.param, which no engine fits.", "Draw it with pyro.sample."
    sites: dict[str, Any] = trace.nodes
    for name, site in sites.items():
        if site["type"] != "sample" or site["infer"].get("_deterministic"):
            continue
        if site_is_subsample(site):
            if len(site["value"]) < site["fn"].size:
                yield f"The plate {name!r} subsamples.", "Remove it: the library samples pairs."
        elif site["is_observed"] and site["fn"].support.is_discrete:
            size = site["value"].numel()
            if size > graph.num_nodes and size in (count_pairs(graph), graph.num_nodes**2):
                yield f"{name!r} observes every pair.", "Leave the edges to the library."


def _probabilities(prior: Prior, graph: Graph) -> Faults:
    source, target = _probed(graph)
    for _ in range(2):
        params = _typical(prior, graph)
        chance = prior.edge_probabilities(params, source, target)
        if not isinstance(chance, Tensor) or chance.shape != source.shape:
            found = tuple(chance.shape) if isinstance(chance, Tensor) else type(chance).__name__
            yield (
                f"It returned {found} for {len(source)} pairs.",
                "Return one tensor of shape (M,).",
            )
            return
        if not ((chance >= 0) & (chance <= 1 + 1e-6)).all():
            message = f"Its values run from {chance.min():.3g} to {chance.max():.3g}."
            yield message, "Return probabilities, with torch.sigmoid for example."
            return
    if not _close(prior.edge_probabilities(params, source[::3], target[::3]), chance[::3]):
        message = "A pair's probability changes between calls, or with the other pairs."
        yield message, "Draw everything random in model, and treat each pair by itself."
    elif not graph.directed and not _close(
        prior.edge_probabilities(params, target, source), chance
    ):
        yield "(i, j) and (j, i) differ.", "Make it symmetric, or set directed = True."


def _gradients(prior: Prior, graph: Graph) -> Faults:
    target = Target(prior.model, graph, {}, classes=True)
    free = {name: value.requires_grad_() for name, value in target.free_start().items()}
    if not free or target.classes or not protocols.has_likelihood(prior):
        return
    with unvalidated():
        params = run_model(prior, graph, target.constrain(free))
        total = prior.edge_probabilities(params, *_probed(graph)).sum()
    if not total.requires_grad:
        message = "The edge probabilities have no gradient in any site."
        yield message, "Compute them from params with torch, not with NumPy, .item() or .detach()."
        return
    gradients = torch.autograd.grad(total, list(free.values()), materialize_grads=True)
    for name, gradient in zip(free, gradients, strict=True):
        if not gradient.isfinite().all():
            yield f"The gradient in {name!r} is not finite.", "Look for sqrt(0), log(0) or 0/0."


def _memberships(prior: Prior, graph: Graph) -> Faults:
    if isinstance(prior, protocols.HasMemberships):
        rows = prior.memberships(run_model(prior, graph))
        shaped = rows.ndim == 2 and len(rows) == graph.num_nodes
        if not shaped or rows.min() < 0 or not _close(rows.sum(1), torch.ones(len(rows))):
            yield "They are not (N, K) probabilities.", "Return one row a node, that sums to 1."


def _fast_likelihood(prior: Prior, graph: Graph) -> Faults:
    if not has_independent_edges(prior):
        if not isinstance(prior, protocols.FastLikelihood) or not isinstance(prior, DrawsGraphs):
            message = "Dependent edges cannot be scored or drawn pair by pair."
            yield message, "Give the prior both log_likelihood and draw_edges."
    elif has_fast_likelihood(prior) and graph.num_nodes <= CHECKED_NODES:
        params = _typical(prior, graph)
        for seen in (graph, graph.with_edges(graph.edges, graph.edges[::2])):
            pairs = ObservedPairs(seen)
            fast = pairs.log_likelihood(prior, params)
            exact = pairs.exact(prior.edge_probabilities, params)
            if not _close(fast, exact):
                message = f"It gives {fast:.6g}, and the sum over all pairs gives {exact:.6g}."
                yield message, "Count each pair once, and leave the unobserved pairs out."
                return


def _draws(prior: Prior, graph: Graph) -> Faults:
    if not has_fast_draws(prior) or not has_independent_edges(prior):
        return
    params, generator, repeats = run_model(prior, graph), np.random.default_rng(0), DRAWN_GRAPHS
    pairs = np.vstack(list(all_pairs(graph)))
    pairs = pairs[graph.possible(pairs)]
    chance = pair_probabilities(prior, params, pairs)
    drawn = np.array(
        [
            among(pairs, redraw_edges(prior, params, graph, generator), graph.num_nodes)
            for _ in range(repeats)
        ]
    )
    # Totals over likely and unlikely pairs, with an error that allows for dependent edges.
    for group in (chance > density(graph), chance <= density(graph)):
        totals, expected = drawn[:, group].sum(1), chance[group].sum()
        if abs(totals.mean() - expected) > 5 * np.sqrt((totals.var() + 1) / repeats):
            message = f"It draws {totals.mean():.1f} edges where {expected:.1f} are expected."
            yield message, "Make it agree with edge_probabilities."
            return


def _alignment(prior: Prior, graph: Graph) -> Faults:
    if isinstance(prior, protocols.Alignable):
        ends = _probed(graph)
        for _ in range(5):
            params: Params = run_model(prior, graph)
            aligned = prior.align(params, run_model(prior, graph))
            if not _close(*(prior.edge_probabilities(value, *ends) for value in (params, aligned))):
                yield "It changes the edge probabilities.", "Relabel every site in the same way."
                return


def _sweeps(prior: Prior, graph: Graph) -> Faults:
    """Simulate ζ and a graph: sweeps from that ζ must on average keep the likelihood as it is."""
    if sweeper_for(JointModel(prior, ObservedPairs(graph))) is None:
        return
    generator, changes = np.random.default_rng(0), []
    for _ in range(SIMULATIONS):
        truth = run_model(prior, graph)
        # A prior with beliefs may read the density, which must stay that of the simulation.
        fixed = prior.resolved(graph) if isinstance(prior, Resolvable) else prior
        drawn = graph.with_edges(redraw_edges(prior, truth, graph, generator))
        model = JointModel(fixed, ObservedPairs(drawn))
        latent = {name: truth[name] for name in Target(model, drawn, truth, classes=True).latent}
        make: Any = sweeper_for(model)
        sweeper = make(latent, generator)
        for _ in range(SWEEPS):
            sweeper.sweep()
        values = {name: torch.as_tensor(value) for name, value in sweeper.values().items()}
        if {n: v.shape for n, v in values.items()} != {n: v.shape for n, v in latent.items()}:
            yield "Its values are not the model's latent sites.", "Return each, in its own shape."
            return
        before, after = (model.observed.log_likelihood(fixed, truth | p) for p in (latent, values))
        changes.append((after - before).item())
    if not abs(np.mean(changes)) <= 5 * np.std(changes) / np.sqrt(SIMULATIONS):
        message = f"From the truth, sweeps change the log-likelihood by {np.mean(changes):.3g}."
        yield message, "Make each sweep leave the posterior invariant."


def _close(first: Tensor, second: Tensor) -> bool:
    return torch.allclose(first.double(), second.double(), rtol=2e-3, atol=1e-5)


_CHECKS: dict[str, Callable[[Prior, Graph], Faults]] = {
    "model": _model,
    "edge_probabilities": _probabilities,
    "log_likelihood": _fast_likelihood,
    "gradients": _gradients,
    "memberships": _memberships,
    "draw_edges": _draws,
    "align": _alignment,
    "sweeper": _sweeps,
}
_BEFORE_A_FIT = "model", "edge_probabilities", "log_likelihood", "gradients", "memberships"
