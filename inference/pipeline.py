"""The one place where the prior, the engine, the graph sampler and the classifier meet."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from tqdm import tqdm

from bgat_pyro.graph import Graph, pair_keys
from bgat_pyro.inference.checkpoint import Checkpoint
from bgat_pyro.inference.classifier.learner import Guidance, Learner
from bgat_pyro.inference.classifier.predictor import Predictor, build_module, input_matrix
from bgat_pyro.inference.engines.draws import count, infer, params_at, spread
from bgat_pyro.inference.equation_11 import equation_11
from bgat_pyro.inference.isolation import child_seed, isolated
from bgat_pyro.inference.pooling.calibration import calibrated, fit_scale
from bgat_pyro.inference.recipe import (
    Recipe,
    Start,
    State,
    beliefs_of,
    engine_of,
    noise_of,
    prior_of,
    sampler_of,
)
from bgat_pyro.inference.survey import Survey, restart_of, survey
from bgat_pyro.models.edges.samplers import Conditioned, Redrawn, undirected
from bgat_pyro.models.experts.features import Matrix, balanced
from bgat_pyro.models.networks.architectures import Network
from bgat_pyro.models.protocols import Draws, GraphSampler, Params

_SAVE_EVERY = 10
# Graphs drawn to estimate edge probabilities under a user's own sampler.
_COUNTED_GRAPHS = 100


def run(
    recipe: Recipe,
    graph: Graph,
    seed: int,
    start: Start | None,
    checkpoint: Checkpoint,
    progress: bool,
) -> State:
    """Fit every factor of Eq. 10, and evaluate Eq. 11. Each stage and step has its own seed."""
    training = recipe.training
    # A classifier that is already trained needs no warm-up, and half the steps.
    warm_up = 0 if start else training.warm_up
    epochs = -(-training.epochs // 2) if start else training.epochs
    with tqdm(total=warm_up + epochs, desc="Survey", leave=False, disable=not progress) as bar:
        features = None if graph.features is None else balanced(graph.features)
        if features is not None and not features.shape[1]:
            features = None
        look = partial(
            survey, graph, features, noise_of(recipe), child_seed(seed, 0), recipe.device
        )
        seen = checkpoint.once("survey", look)
        prior, engine = prior_of(recipe, seen), engine_of(recipe)
        sampler = sampler_of(recipe, prior, graph, seen)
        draw_graph = partial(_draw, sampler, graph)
        with isolated(child_seed(seed, 1)):
            learner = _learner(recipe, graph, features, seen, start)
        predictor, observed = learner.predictor, undirected(graph.edges, graph)

        first, draws = 0, start.draws if start else None
        if (saved := checkpoint.read("training")) is not None:
            first, draws = saved["step"], saved["draws"]
            predictor.module.load_state_dict(saved["module"])
            learner.optimiser.state = saved["optimiser"]
        parameters = _parameters(recipe, draws) if draws else []
        bar.update(first)
        for step in range(first, warm_up + epochs):
            drawn, step_seed = step - warm_up, child_seed(seed, 2, step)
            refit = drawn >= 0 and drawn % (training.refit_every or epochs) == 0
            if refit:
                bar.set_description("Prior")
                guess = (
                    predictor.probabilities(observed)
                    if step or (start and training.warm_up)
                    else None
                )
                draws = infer(
                    prior,
                    graph,
                    engine,
                    step_seed,
                    memberships=guess,
                    previous=draws,
                    device=recipe.device,
                )
                parameters = _parameters(recipe, draws)
            bar.set_description("Training", refresh=False)
            generator = np.random.default_rng(step_seed)
            with isolated(step_seed):
                edges = observed
                if drawn >= 0:
                    edges = draw_graph(parameters[drawn % len(parameters)], generator)
                learner.step(edges, generator)
            if refit or (step + 1) % _SAVE_EVERY == 0:
                parts = {
                    "module": predictor.module.state_dict(),
                    "optimiser": learner.optimiser.state,
                }
                checkpoint.write("training", {"step": step + 1, "draws": draws} | parts)
            bar.update()

        bar.set_description("Averaging")
        average = equation_11(
            predictor, draw_graph, parameters, recipe.averaging, child_seed(seed, 3)
        )

    assert draws is not None
    scale = fit_scale(seen.held_out, graph.labels[graph.labels >= 0])
    probabilities = average.mean
    if recipe.guidance is not None:
        probabilities = calibrated(average.mean, seen.scores, scale)
    with isolated(child_seed(seed, 4)), torch.no_grad():
        chances = _chances(
            sampler, graph, seen.evidence.candidates, parameters, child_seed(seed, 4)
        )
        attention = _attention(predictor, observed)
    weights = {name: value.cpu().numpy() for name, value in predictor.module.state_dict().items()}
    return State(seen, draws, weights, average, scale, probabilities, *chances, attention)


def _learner(
    recipe: Recipe, graph: Graph, features: Matrix | None, seen: Survey, start: Start | None
) -> Learner:
    matrix = input_matrix(recipe.classifier, graph, features, seen.points)
    module = build_module(
        recipe.classifier, matrix.shape[1], graph.num_classes, restart_of(seen.trust)
    )
    if start is not None:
        fresh = module.state_dict()
        fitting = {
            name: torch.tensor(value)
            for name, value in start.weights.items()
            if name in fresh and value.shape == fresh[name].shape
        }
        if not fitting:
            raise ValueError("start is a fit with another classifier: none of its weights fit")
        module.load_state_dict(fitting, strict=False)
    guidance = recipe.guidance or Guidance(offset=0, unlabelled=0)
    offsets, targets = (
        torch.as_tensor(array, dtype=torch.float32, device=recipe.device)
        for array in (guidance.offset * seen.scores, np.asfortranarray(beliefs_of(seen)))
    )
    predictor = Predictor(module.to(recipe.device), matrix, offsets)
    return Learner(predictor, recipe.training, graph.labels, targets, guidance.unlabelled)


def _parameters(recipe: Recipe, draws: Draws) -> list[Params]:
    chosen = spread(draws, min(recipe.averaging.parameters, count(draws)))
    return [params_at(draws, index) for index in chosen]


def _draw(
    sampler: GraphSampler, graph: Graph, params: Params, generator: np.random.Generator
) -> np.ndarray:
    """Draw a graph as the classifier needs it: distinct undirected edges within range."""
    edges = sampler(params, graph, generator)
    if not isinstance(sampler, Conditioned | Redrawn):
        edges = graph.with_edges(edges).edges
    return undirected(edges, graph)


def _attention(predictor: Predictor, edges: np.ndarray) -> np.ndarray | None:
    if not isinstance(predictor.module, Network):
        return None
    predictor.draw_weights(False)
    weights = predictor.module.attention_weights(predictor.features, predictor.adjacency(edges))
    return None if weights is None else weights.cpu().numpy()


def _chances(
    sampler: GraphSampler,
    graph: Graph,
    candidates: np.ndarray,
    parameters: Sequence[Params],
    seed: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the posterior probability of each observed edge and of each candidate."""
    generator, place = np.random.default_rng(seed), [graph.num_nodes, 1]

    def counted(params: Params) -> tuple[np.ndarray, np.ndarray]:
        keys = pair_keys(
            np.asarray(sampler(params, graph, generator)), graph.num_nodes, graph.directed
        )
        return np.isin(graph.edges @ place, keys), np.isin(candidates @ place, keys)

    exact = isinstance(sampler, Conditioned | Redrawn)
    rounds = len(parameters) if exact else _COUNTED_GRAPHS
    real, absent = np.zeros(graph.num_edges), np.zeros(len(candidates))
    for index in range(rounds):
        params = parameters[index % len(parameters)]
        held, added = (
            sampler.chances(params, graph)
            if isinstance(sampler, Conditioned | Redrawn)
            else counted(params)
        )
        real += held
        absent += added
    return (real / rounds).astype(np.float32), (absent / rounds).astype(np.float32)
