"""From a graph, a prior and a measurement to the posterior over the true network."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bgat_pyro.graph import Graph
from bgat_pyro.inference.engines.draws import count, infer, params_at, shape
from bgat_pyro.inference.engines.svi import SVI
from bgat_pyro.inference.isolation import child_seed, isolated, usual_torch
from bgat_pyro.inference.reconstruction.laplace import Laplace
from bgat_pyro.inference.reconstruction.learning import learn_links
from bgat_pyro.inference.reconstruction.odds import PairOdds, mean_chance
from bgat_pyro.inference.reconstruction.ties import Ties, TieState
from bgat_pyro.inference.reconstruction.training_pairs import MOST_EDGES
from bgat_pyro.models.inputs.nodes import Nodes
from bgat_pyro.models.measurements.edge_noise import EdgeNoise
from bgat_pyro.models.priors.abilities import bound, states_same_model
from bgat_pyro.models.priors.function import FunctionPrior
from bgat_pyro.models.priors.link_model import LinkModel, sociality
from bgat_pyro.models.priors.link_terms import Likeness, LinkTerms
from bgat_pyro.models.priors.pairs import as_modelled
from bgat_pyro.models.priors.sites import run_model
from bgat_pyro.models.protocols import Draws, Engine, has_likelihood
from bgat_pyro.models.settings import check_count, label

DRAWS = 100
FIRST_STEPS, JOINT_STEPS = 200, 400
"""SVI's steps for reports: under the plain prior, and then under the link model."""
BINS = 128
NOISY = 0.05
"""From this false rate on, the false edges spoil the terms enough to fit again."""


@usual_torch()
def infer_ties(
    graph: Graph,
    prior: Any,
    engine: Engine | None,
    measurement: Any,
    seed: int,
    nodes: Nodes | Likeness | None = None,
    advance: Callable[[], Any] = lambda: None,
) -> Ties:
    """Fit `prior`, or else the link model, under `measurement`. Call it outside `isolated`.

    `nodes` are the graph's features, if they have been transformed already. `advance` is called
    after each of three stages.
    """
    check_count("seed", seed, least=0)
    if prior is not None and not has_likelihood(prior):
        raise ValueError(
            f"{label(prior)} gives a pair no probability of a tie, so it cannot say which ties are "
            "real: choose another prior, or none"
        )
    one_list = states_same_model(measurement, EdgeNoise)
    if prior is not None:
        engine = engine or SVI()
        draws = infer(prior, graph, engine, seed, measurement=measurement)
    else:
        with isolated(child_seed(seed, 0)), torch.no_grad():
            nodes = nodes or Nodes.learn(graph)
            likeness = Likeness.of(nodes) if isinstance(nodes, Nodes) else nodes
        fit = _links_from_list if one_list else _links_from_reports
        prior, engine, draws = fit(graph, likeness, measurement, engine, seed)
    advance()
    matched = False, False
    if one_list:
        draws, matched = _with_wide_rates(graph, prior, measurement, draws, seed)
    odds = PairOdds(graph, prior, measurement, draws, seed)
    with isolated(0):
        shifts = _shifts(odds, *matched)
        advance()
        p_real = mean_chance(odds.edges, shifts[0])
    advance()
    return Ties(graph, TieState(prior, measurement, engine, draws, int(seed), shifts, p_real), odds)


def _links_from_list(
    graph: Graph, likeness: Likeness | None, noise: EdgeNoise, engine: Engine | None, seed: int
) -> tuple[LinkModel, Engine, Draws]:
    """Fit to the list as it is. If much of it is false, read the terms again without that part."""
    start, engine = noise.start({}, graph), engine or Laplace()
    if noise.missing_rate is None:  # The terms' weights could make up for any.
        noise = replace(noise, missing_rate=float(start.pop("missing_rate")))
    noise = noise.bound(graph)
    with isolated(child_seed(seed, 1)):
        terms = LinkTerms.learn(graph, np.ones(graph.num_edges, np.float32), likeness)
    for is_last in (False, True):
        link, draws, floor = learn_links(terms, noise, start, engine, seed)
        if "false_rate" in draws.samples:
            rates = floor.false_rates(draws.samples["false_rate"], noise.spurious_level)
            draws = replace(draws, samples=draws.samples | {"false_rate": rates})
        found = params_at(draws, 0)
        if is_last or noise.shares(found)[1] < NOISY:
            break
        weights = _edge_chances(graph, link, noise, draws, seed)
        with isolated(child_seed(seed, 1)):
            terms = terms.reweighted(weights)
        start = {name: found.get(name, value) for name, value in start.items()}
    return link, engine, draws


def _links_from_reports(
    graph: Graph, likeness: Likeness | None, measurement: Any, engine: Engine | None, seed: int
) -> tuple[LinkModel, Engine, Draws]:
    """Weigh each reported pair under a plain prior, and read the terms from those weights."""
    plain, measurement = FunctionPrior(sociality), bound(measurement, graph)
    first = infer(plain, graph, SVI(FIRST_STEPS, DRAWS), seed, measurement=measurement)
    weights = _edge_chances(graph, plain, measurement, first, seed)
    with isolated(child_seed(seed, 1)):
        terms = LinkTerms.learn(graph, weights, likeness)
        sites = {name: first.samples[name] for name in run_model(measurement, graph)}
    rates = {name: torch.tensor(array.mean((0, 1))) for name, array in sites.items()}
    is_large = graph.num_edges > MOST_EDGES
    engine = engine or (Laplace() if is_large else SVI(JOINT_STEPS, restarts=1, learning_rate=0.08))
    link, draws, _ = learn_links(terms, measurement, rates, engine, seed, trusted=True)
    if is_large:
        size = shape(draws)
        sites = {name: np.resize(each, (*size, *each.shape[2:])) for name, each in sites.items()}
        draws = replace(draws, samples=draws.samples | sites)
    return link, engine, draws


def _edge_chances(
    graph: Graph, prior: Any, measurement: Any, draws: Draws, seed: int
) -> np.ndarray:
    with isolated(0):
        return PairOdds(graph, prior, measurement, draws, seed).edges.sigmoid().mean(0).numpy()


def _with_wide_rates(
    graph: Graph, prior: Any, noise: EdgeNoise, draws: Draws, seed: int
) -> tuple[Draws, tuple[bool, bool]]:
    """Return draws that own up to the rates' doubt, and which totals must be made to agree."""
    # A pseudo-likelihood has no exact posterior, and nor has a prior that ignores direction.
    rough = isinstance(prior, LinkModel) or as_modelled(prior, graph) is not graph
    if draws.kind == "mcmc" and not rough:
        return draws, (False, False)
    size = shape(draws) if count(draws) > 1 else (1, DRAWS)
    wide = noise.wide_rates(draws.samples, size, np.random.default_rng(child_seed(seed, 3)))
    matched = rough or "false_rate" in wide, rough or bool(wide)
    return replace(draws, samples=draws.samples | wide), matched


def _shifts(odds: PairOdds, listed: bool, absent: bool) -> np.ndarray:
    """Return `TieState.shifts`, for the `listed` pairs and the `absent` ones if they need them."""
    shifts = np.zeros((2, len(odds.chosen)))
    if listed or absent:
        shares = [odds.measurement.shares(params_at(odds.draws, index)) for index in odds.chosen]
        missing, false = np.array(shares, float).T
        edges = odds.graph.num_edges
        if listed:
            shifts[0] = -_shift_to(-odds.edges, torch.ones(edges), false * edges)
        if absent:
            lost = (1 - false) * edges * missing / (1 - missing)
            shifts[1] = _shift_to(odds.pool.odds, 1 / odds.pool.chance, lost)
    return shifts


def _shift_to(table: Tensor, weights: Tensor, totals: np.ndarray) -> np.ndarray:
    """Return, for each draw, the s at which Σ weight · sigmoid(log odds + s) is its total."""
    shifts = np.zeros(len(totals))
    for row, odds in enumerate(table.numpy() if len(weights) else ()):
        mass, bounds = np.histogram(odds.astype(float), BINS, weights=weights.numpy())
        tried = np.linspace(-25 - bounds[-1], 10 - bounds[0], BINS)
        reached = torch.tensor(tried[:, None] + (bounds[1:] + bounds[:-1]) / 2).sigmoid().numpy()
        wanted = np.log(totals[row :: len(table)] + 1e-30)
        shifts[row :: len(table)] = np.interp(wanted, np.log(reached @ mass), tried, left=-1e3)
    return shifts
