"""The stages of a fit, in order: preprocessing, experts, priors, network, Eq. 11."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import torch
from tqdm import tqdm

from bgat_pyro.graph import Graph
from bgat_pyro.inference.answers import conclude
from bgat_pyro.inference.checkpoint import Checkpoint
from bgat_pyro.inference.config import Config, architecture_of, sampler_of
from bgat_pyro.inference.equation_11 import equation_11
from bgat_pyro.inference.isolation import child_seed, isolated
from bgat_pyro.inference.predictor import Predictor, SampleSource, is_certain, zetas
from bgat_pyro.inference.preprocessing import Preprocessed, preprocess
from bgat_pyro.inference.reconstruction.tampering import tampering
from bgat_pyro.inference.stacking.candidates import candidates_for, prior_fitters
from bgat_pyro.inference.stacking.prior_experts import PriorFitter
from bgat_pyro.inference.stacking.reach import restart_of, view_shares
from bgat_pyro.inference.stacking.stack import Stack
from bgat_pyro.inference.stacking.stacker import Stacker, fit_stacker
from bgat_pyro.inference.state import Start, State
from bgat_pyro.inference.summaries.novelty import embedding_of
from bgat_pyro.inference.training.assembly import (
    DrawnInputs,
    assemble,
    distil,
    distilled_share,
    guide_of,
)
from bgat_pyro.inference.training.learner import Learner, watched_rows
from bgat_pyro.inference.training.loop import TrainingRun
from bgat_pyro.models.experts.labels import Labels
from bgat_pyro.models.networks.architectures import Task

PREPROCESSING, FOLDS, PRIORS, EXPERTS, STACK, NETWORK, TRAINING, AVERAGING, ANSWERS = range(9)
"""Each stage's own stream of random numbers.

Beside a stack, only the priors' and Eq. 11's follow the seed. The others start iterations, deal
folds and break ties, and are the same in every fit. So what the seed moves is a reported error.
"""

# Where the labelled nodes' edges were tampered with, their held-out scores still count this much.
_LEAST_WORTH = 0.05


def preprocess_for(config: Config, graph: Graph, seed: int) -> Preprocessed:
    """Run the one stage that needs no node's class. Only a named prior's engine gets the seed."""
    return preprocess(config, graph, child_seed(0 if config.prior is None else seed, PREPROCESSING))


@dataclass(eq=False)
class Pipeline:
    """One fit. `shares` are the classes' given shares, if any. See `State` for `asked`."""

    config: Config
    graph: Graph
    seed: int
    shares: np.ndarray | None
    asked: np.ndarray
    start: Start | None
    checkpoint: Checkpoint
    _fitters: list[PriorFitter] = field(default_factory=list, init=False)

    def run(self, progress: bool, preprocessed: Preprocessed | None = None) -> State:
        """Fit every factor of Eq. 10, and evaluate Eq. 11."""
        with tqdm(total=1, desc="Preprocessing", leave=False, disable=not progress) as bar:
            preprocessed = preprocessed or preprocess_for(self.config, self.graph, self.seed)
            if (ties := preprocessed.ties) is not None:
                given = self.graph.labels >= 0
                given[self.asked] = False  # A model asks about the nodes with weak edges.
                preprocessed = replace(preprocessed, tampered=tampering(ties, given))
            bar.set_description("Experts")
            stacker = self._fit_stacker(preprocessed)
            bar.set_description("Priors")
            priors = self._fit_priors(stacker)
            stack = self._stack(stacker, preprocessed)
            bar.set_description("Training")
            model, task = self._assemble(preprocessed, stacker, priors[0], stack)
            self._train(model, task, stacker, priors, bar)
            bar.set_description("Averaging")
            sizes = self.config.averaging
            draws = zetas(priors, sizes.parameters)
            with isolated(0), torch.no_grad():
                sample = preprocessed.sample
                embedding = embedding_of(sample, view_shares(stacker), task.classes)
                model = replace(model, points=embedding.points(sample))
                if share := distilled_share(model, stacker, self.config):
                    model = replace(model, distilled=distil(model, stacker, draws[0], share))
            found = equation_11(model, draws, sizes, self._seed(AVERAGING), is_certain(priors))
            state = conclude(
                model,
                task,
                embedding,
                preprocessed,
                stacker,
                priors,
                draws,
                *found,
                self.shares,
                self._seed(ANSWERS),
            )
        return replace(state, asked=self.asked)

    def _seed(self, *path: int) -> int:
        follows = self.config.guidance is None or path[0] in (PRIORS, AVERAGING, ANSWERS)
        return child_seed(self.seed if follows else 0, *path)

    def _fit_stacker(self, preprocessed: Preprocessed) -> Stacker:
        self._fitters = prior_fitters(self.config, self.graph, preprocessed.sample)
        asked = np.isin(np.arange(self.graph.num_nodes), self.asked)
        with isolated(self._seed(FOLDS)):
            labels = Labels.deal(self.graph.labels, self.graph.num_classes, asked)
        for index, fitter in enumerate(self._fitters):
            fitter.prepare(preprocessed.sample, labels, self._seed(PRIORS, index))
        shares = None if self.shares is None else torch.tensor(self.shares)
        candidates = candidates_for(self.config, self._fitters, preprocessed.sample, labels)
        worth = max(1 - preprocessed.tampered, _LEAST_WORTH)
        return fit_stacker(
            candidates, preprocessed.sample, labels, shares, worth, self._seed(EXPERTS)
        )

    def _fit_priors(self, stacker: Stacker) -> list[PriorFitter]:
        """Run the engine for each prior that has weight. The heaviest comes first."""
        if self.config.guidance is None:
            self._fitters[0].draws = self.start.draws if self.start else None
            return self._fitters
        standing = stacker.standing
        ranked = sorted(self._fitters, key=lambda each: -standing.get(each.name, 0))
        chosen = ranked[:1] + [each for each in ranked[1:] if stacker.has_weight(each.name)]
        with isolated(0):
            beliefs = stacker.logits.softmax(1).numpy()
        for fitter in chosen:
            index = self._fitters.index(fitter)
            fitter.hear(beliefs)
            fit = partial(fitter.fit, self._seed(PRIORS, index))
            fitter.draws = self.checkpoint.once(f"prior-{index}", fit)
        return chosen

    def _stack(self, stacker: Stacker, preprocessed: Preprocessed) -> Stack | None:
        if self.config.guidance is None:
            return None
        draws = self.config.averaging.weights
        return stacker.stack(preprocessed.sample, draws, self.shares is not None, self._seed(STACK))

    def _assemble(
        self, preprocessed: Preprocessed, stacker: Stacker, lead: PriorFitter, stack: Stack | None
    ) -> tuple[Predictor, Task]:
        config, graph = self.config, self.graph
        task = Task(graph.num_classes, len(stacker.labels.rows))
        if stack is not None:
            task = task._replace(restart=restart_of(stacker))
        sampler = sampler_of(config, lead.prior, preprocessed.ties)
        source = SampleSource(preprocessed.sample.fresh(), graph, sampler, preprocessed.weighting)
        offset = config.guidance.offset if config.guidance else 0.0
        with isolated(self._seed(NETWORK)):
            parts = assemble(
                architecture_of(config),
                preprocessed.sample,
                graph.features,
                graph.labels,
                task,
                config.device,
            )
        return Predictor(source, stack, offset, *parts, task.classes), task

    def _train(
        self, model: Predictor, task: Task, stacker: Stacker, priors: list[PriorFitter], bar: tqdm
    ) -> None:
        config, training, labels = self.config, self.config.training, self.graph.labels
        schedule = model.architecture.schedule(task.effective_labels)
        warm_up, epochs = training.warm_up, training.epochs or schedule.epochs
        carried = self.start is not None and model.network.take_over(self.start.weights)
        if carried:  # A classifier that is already trained needs no warm-up, and half the steps.
            warm_up, epochs = 0, -(-epochs // 2)
        training = replace(training, learning_rate=training.learning_rate * schedule.pace)
        watched = np.empty(0, np.int64)
        if schedule.stops_early:
            watched = watched_rows(labels, np.random.default_rng(self._seed(TRAINING)))
        with isolated(0):
            learner = Learner(
                model.network, training, labels, guide_of(stacker, model, config), watched
            )
        refits = range(warm_up, warm_up + epochs, training.refit_every or epochs)
        if config.guidance is not None and not warm_up:  # The stack has just fitted the prior.
            refits = refits[1:]
        draw = DrawnInputs(model, priors[0], config.averaging.parameters, self._seed(TRAINING))
        steps, trained = warm_up + epochs, carried and bool(training.warm_up)
        run = TrainingRun(learner, model.inputs, draw, priors[0], warm_up, steps, refits, trained)
        run.run(self._seed(TRAINING), self.checkpoint, bar)
