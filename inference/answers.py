"""Gathering a fit's answers from its fitted parts."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch

from bgat_pyro.inference.equation_11 import Marginals
from bgat_pyro.inference.isolation import isolated
from bgat_pyro.inference.predictor import Predictor, SampleSource, Zeta
from bgat_pyro.inference.preprocessing import Preprocessed
from bgat_pyro.inference.stacking.calibration import Calibration
from bgat_pyro.inference.stacking.prior_experts import PriorFitter
from bgat_pyro.inference.stacking.stacker import Stacker
from bgat_pyro.inference.stacking.trust import summarise
from bgat_pyro.inference.stacking.weights import held_out_log_score
from bgat_pyro.inference.state import (
    Attribution,
    EdgeAnswers,
    ExpertRecord,
    FittedPrior,
    Learnt,
    State,
)
from bgat_pyro.inference.summaries.novelty import novelty
from bgat_pyro.models.experts.self_trained import FittedViews
from bgat_pyro.models.networks.architectures import Task

# The least part of its confidence that an answer keeps when the labelled nodes' edges look altered.
_LEAST_TEMPERATURE = 0.05


def conclude(
    model: Predictor,
    task: Task,
    embedding: FittedViews,
    preprocessed: Preprocessed,
    stacker: Stacker,
    priors: Sequence[PriorFitter],
    draws: Sequence[Zeta],
    marginals: Marginals,
    logits: np.ndarray,
    shares: np.ndarray | None,
    seed: int,
) -> State:
    """Calibrate Eq. 11's `marginals`, whose mean `logits` are given, and answer everything else."""
    sample, labels, probabilities, calibration = (
        preprocessed.sample,
        stacker.labels,
        marginals.mean,
        None,
    )
    with isolated(seed), torch.no_grad():
        if model.stack is not None:
            rows = sample.nodes.classified
            calibration = Calibration.learn(
                probabilities[rows], logits[rows], shares, _temperature(preprocessed)
            )
            probabilities = calibration(probabilities)
        attribution = _attribution(
            model, stacker, {each.name for each in priors}, probabilities, logits
        )
        points = model.points
        assert points is not None
        model.network.draw_weights(False)
        attention = model.network.attention_weights(model.inputs)
        return State(
            priors=[
                FittedPrior(
                    each.name,
                    each.prior,
                    each.engine,
                    each.result,
                    each.beliefs,
                    each.observations,
                    each.cut_short,
                )
                for each in priors
            ],
            sampler=model.source.sampler,
            weights={
                name: value.cpu().numpy()
                for name, value in model.network.learnt.state_dict().items()
            },
            marginals=marginals,
            probabilities=probabilities,
            held_out=(stacker.held_out - stacker.shares.logs).numpy(),
            points=points.numpy(),
            novelty=novelty(points, labels, sample.adjacency, task.restart).numpy(),
            trust=summarise(stacker, sample, probabilities.argmax(axis=1)),
            edges=_edge_answers(model.source, preprocessed, draws, seed),
            attention=None if attention is None else attention.cpu().numpy(),
            attribution=attribution,
            learnt=Learnt(
                sample.nodes.transforms,
                sample.spectra,
                sample.links,
                preprocessed.weighting,
                model.stack,
                model.architecture,
                task,
                labels.by_node(sample.size),
                calibration,
                embedding,
                model.distilled,
            ),
        )


def _temperature(preprocessed: Preprocessed) -> float:
    """Without features, labels reach other nodes only by their edges, so all rests on those."""
    if preprocessed.sample.nodes.transforms is not None:
        return 1.0
    return max(1 - preprocessed.tampered, _LEAST_TEMPERATURE)


def _attribution(
    model: Predictor,
    stacker: Stacker,
    fitted: set[str],
    probabilities: np.ndarray,
    logits: np.ndarray,
) -> Attribution:
    pair = torch.from_numpy(probabilities).topk(2).indices

    def margin(table: torch.Tensor) -> torch.Tensor:
        return torch.sub(*table.expand(len(pair), -1).gather(1, pair).unbind(1))

    total, gain = float(stacker.weights.sum()), model.stack_weight * model.network.stack_share
    # What the network gives in the experts' place is theirs all the same.
    whole = gain if model.distilled is None else model.network.stack_share
    mean, records, margins = torch.from_numpy(logits), [], []
    without_prior = mean.clone()
    for index, (candidate, cross_fit) in enumerate(
        zip(stacker.candidates, stacker.cross_fits, strict=True)
    ):
        weight = float(stacker.weights[index]) * (model.stack is not None)
        share = weight / total if weight else 0.0
        records.append(
            ExpertRecord(
                candidate.name,
                share,
                stacker.log_scores[index],
                candidate.is_prior,
                candidate.edges_only,
            )
        )
        if weight:
            term = weight * stacker.units[index] * cross_fit.scores
            margins.append(margin(gain * term))
            without_prior -= whole * term * (candidate.name in fitted)
    margins.append(margin(gain * stacker.shares.intercepts))
    margins.append(margin(mean) - sum(margins))
    chance = held_out_log_score(torch.zeros_like(stacker.held_out), stacker.labels)
    table = torch.stack(margins, dim=1).half().numpy()
    return Attribution(records, chance, table, without_prior.argmax(1).int().numpy())


def _edge_answers(
    source: SampleSource, preprocessed: Preprocessed, draws: Sequence[Zeta], seed: int
) -> EdgeAnswers:
    generator = np.random.default_rng(seed)
    each = [source.sampler.chances(next(iter(z.values())), source.graph, generator) for z in draws]
    return EdgeAnswers(np.mean(each, 0), preprocessed.tampered)
