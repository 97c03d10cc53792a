"""The stages of a fit, in order: survey, experts, priors, network, Eq. 11."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import torch
from tqdm import tqdm

from bgat_pyro.graph import Graph
from bgat_pyro.inference.answers import conclude
from bgat_pyro.inference.checkpoint import Checkpoint
from bgat_pyro.inference.classifier.assembly import DrawnStages, assemble, guide_of
from bgat_pyro.inference.classifier.learner import Learner, watched_rows
from bgat_pyro.inference.classifier.training import TrainingRun
from bgat_pyro.inference.equation_11 import equation_11
from bgat_pyro.inference.forecaster import Forecaster, SceneSource, is_certain, zetas
from bgat_pyro.inference.isolation import child_seed, isolated
from bgat_pyro.inference.pooling.council import Council, convene
from bgat_pyro.inference.pooling.pool import Pool
from bgat_pyro.inference.pooling.prior_experts import PriorFitter
from bgat_pyro.inference.pooling.reach import restart_of
from bgat_pyro.inference.pooling.seating import prior_fitters, seating
from bgat_pyro.inference.recipe import Recipe, architecture_of, drawing_of, priors_of
from bgat_pyro.inference.state import Start, State
from bgat_pyro.inference.survey import Survey, take_survey
from bgat_pyro.models.experts.labels import Labels
from bgat_pyro.models.networks.architectures import Task

SURVEY, FOLDS, PRIORS, EXPERTS, POOL, NETWORK, TRAINING, AVERAGING, ANSWERS = range(9)
"""Each stage's own stream of random numbers."""

# Where the labelled nodes' edges were tampered with, their held-out scores still count this much.
_LEAST_WORTH = 0.05


def survey_for(recipe: Recipe, graph: Graph, seed: int, checkpoint: Checkpoint) -> Survey:
    """Run the one stage that needs no node's class."""
    drawing = drawing_of(recipe)
    models = [drawing.noise_model(prior) for _, prior in priors_of(recipe)]
    return take_survey(
        graph, next(filter(None, models), None), child_seed(seed, SURVEY), checkpoint
    )


@dataclass(eq=False)
class Pipeline:
    """One fit. `shares` are the classes' given shares, if any."""

    recipe: Recipe
    graph: Graph
    seed: int
    shares: np.ndarray | None
    start: Start | None
    checkpoint: Checkpoint
    _fitters: list[PriorFitter] = field(default_factory=list, init=False)

    def run(self, progress: bool, survey: Survey | None = None) -> State:
        """Fit every factor of Eq. 10, and evaluate Eq. 11."""
        with tqdm(total=1, desc="Survey", leave=False, disable=not progress) as bar:
            survey = survey or survey_for(self.recipe, self.graph, self.seed, self.checkpoint)
            bar.set_description("Experts")
            council = self._convene(survey)
            bar.set_description("Priors")
            priors = self._fit_priors(council)
            pool = self._pool(council, survey)
            bar.set_description("Training")
            model, task = self._assemble(survey, council, priors[0], pool)
            self._train(model, task, council, priors, bar)
            bar.set_description("Averaging")
            sizes = self.recipe.averaging
            draws = zetas(priors, sizes.parameters)
            found = equation_11(model, draws, sizes, self._seed(AVERAGING), is_certain(priors))
            return conclude(
                model,
                task,
                survey,
                council,
                priors,
                draws,
                *found,
                self.shares,
                self._seed(ANSWERS),
            )

    def _seed(self, *path: int) -> int:
        return child_seed(self.seed, *path)

    def _convene(self, survey: Survey) -> Council:
        self._fitters = prior_fitters(self.recipe, self.graph, survey.scene)
        for index, fitter in enumerate(self._fitters):
            fitter.prepare(self._seed(PRIORS, index))
        with isolated(self._seed(FOLDS)):
            labels = Labels.deal(self.graph.labels, self.graph.num_classes)
        shares = None if self.shares is None else torch.tensor(self.shares)
        seats = seating(self.recipe, self._fitters, survey.scene, labels, self._seed(EXPERTS))
        worth = max(1 - survey.doubts.tampered, _LEAST_WORTH)
        return convene(seats, survey.scene, labels, shares, worth, self._seed(EXPERTS))

    def _fit_priors(self, council: Council) -> list[PriorFitter]:
        """Run the engine for each prior that has weight. The heaviest draws the graphs."""
        if self.recipe.guidance is None:
            self._fitters[0].draws = self.start.draws if self.start else None
            return self._fitters
        standing = council.standing
        ranked = sorted(self._fitters, key=lambda each: -standing.get(each.name, 0))
        chosen = ranked[:1] + [each for each in ranked[1:] if council.has_weight(each.name)]
        with isolated(0):
            beliefs = council.logits.softmax(1).numpy()
        for fitter in chosen:
            index = self._fitters.index(fitter)
            fitter.hear(beliefs)
            fit = partial(fitter.fit, self._seed(PRIORS, index))
            fitter.draws = self.checkpoint.once(f"prior-{index}", fit)
        return chosen

    def _pool(self, council: Council, survey: Survey) -> Pool | None:
        if self.recipe.guidance is None:
            return None
        draws = self.recipe.averaging.weights
        return council.pool(survey.scene, draws, self.shares is not None, self._seed(POOL))

    def _assemble(
        self, survey: Survey, council: Council, lead: PriorFitter, pool: Pool | None
    ) -> tuple[Forecaster, Task]:
        recipe, graph = self.recipe, self.graph
        task = Task(graph.num_classes, len(council.labels.rows))
        if pool is not None:
            task = task._replace(restart=restart_of(council))
        sampler = drawing_of(recipe).sampler(lead.prior, survey.doubts)
        source = SceneSource(survey.scene.fresh(), graph, sampler, survey.dressing)
        offset = recipe.guidance.offset if recipe.guidance else 0.0
        with isolated(self._seed(NETWORK)):
            parts = assemble(
                architecture_of(recipe),
                survey.scene,
                graph.features,
                graph.labels,
                task,
                recipe.device,
            )
        return Forecaster(source, pool, offset, *parts, task.classes), task

    def _train(
        self, model: Forecaster, task: Task, council: Council, priors: list[PriorFitter], bar: tqdm
    ) -> None:
        recipe, training, labels = self.recipe, self.recipe.training, self.graph.labels
        schedule = model.architecture.schedule(task.lessons)
        warm_up, epochs = training.warm_up, training.epochs or schedule.epochs
        carried = self.start is not None and model.network.take_over(self.start.weights)
        if carried:  # A classifier that is already trained needs no warm-up, and half the steps.
            warm_up, epochs = 0, -(-epochs // 2)
        training = replace(training, learning_rate=training.learning_rate * schedule.pace)
        watched = np.empty(0, np.int64)
        if schedule.stops_early:
            watched = watched_rows(labels, np.random.default_rng(self._seed(TRAINING)))
        with isolated(0):
            learner = Learner(model.network, training, labels, guide_of(council, recipe), watched)
        refits = range(warm_up, warm_up + epochs, training.refit_every or epochs)
        if recipe.guidance is not None and not warm_up:  # The pool has just fitted the prior.
            refits = refits[1:]
        draw = DrawnStages(model, priors[0], recipe.averaging.parameters, self._seed(TRAINING))
        steps, trained = warm_up + epochs, carried and bool(training.warm_up)
        run = TrainingRun(learner, model.stage, draw, priors[0], warm_up, steps, refits, trained)
        run.run(self._seed(TRAINING), self.checkpoint, bar)
