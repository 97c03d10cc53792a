"""Gathering a fit's answers from its fitted parts."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch

from bgat_pyro.inference.equation_11 import Marginals
from bgat_pyro.inference.forecaster import Forecaster, Zeta
from bgat_pyro.inference.isolation import isolated
from bgat_pyro.inference.novelty import lens_of, novelty
from bgat_pyro.inference.pooling.calibration import Calibration
from bgat_pyro.inference.pooling.council import Council
from bgat_pyro.inference.pooling.prior_experts import PriorFitter
from bgat_pyro.inference.pooling.reach import view_shares
from bgat_pyro.inference.pooling.stacking import held_out_log_score
from bgat_pyro.inference.state import (
    EdgeAnswers,
    ExpertRecord,
    FittedPrior,
    Learnt,
    State,
    Testimony,
)
from bgat_pyro.inference.survey import Survey
from bgat_pyro.inference.trust import summarise
from bgat_pyro.models.networks.architectures import Task

# The log likelihood ratio over chance, on all held-out labels, from which edges predict them.
_TELLING = 6.0
# The least part of its confidence that an answer keeps when the labelled nodes' edges look altered.
_LEAST_FAITH = 0.05


def conclude(
    model: Forecaster,
    task: Task,
    survey: Survey,
    council: Council,
    priors: Sequence[PriorFitter],
    draws: Sequence[Zeta],
    marginals: Marginals,
    logits: np.ndarray,
    shares: np.ndarray | None,
    seed: int,
) -> State:
    """Calibrate Eq. 11's `marginals`, whose mean `logits` are given, and answer everything else."""
    scene, labels, probabilities, calibration = survey.scene, council.labels, marginals.mean, None
    with isolated(seed), torch.no_grad():
        if model.pool is not None:
            rows = scene.nodes.classified
            calibration = Calibration.learn(
                probabilities[rows], logits[rows], shares, _faith(survey)
            )
            probabilities = calibration(probabilities)
        testimony = _testimony(
            model, council, {each.name for each in priors}, probabilities, logits
        )
        lens = lens_of(scene, view_shares(council), labels.count)
        points = lens.points(scene)
        model.network.draw_weights(False)
        attention = model.network.attention_weights(model.stage)
        return State(
            priors=[
                FittedPrior(each.name, each.prior, each.engine, each.result, each.beliefs)
                for each in priors
            ],
            sampler=model.source.sampler,
            weights={
                name: value.cpu().numpy()
                for name, value in model.network.learnt.state_dict().items()
            },
            marginals=marginals,
            probabilities=probabilities,
            held_out=(council.held_out + council.labelled_shift - labels.sizes.log()).numpy(),
            points=points.numpy(),
            novelty=novelty(points, labels, scene.adjacency, task.restart).numpy(),
            trust=summarise(council, scene, probabilities.argmax(axis=1)),
            edges=_edge_answers(model, survey, draws, _edges_tell(council, testimony), seed),
            attention=None if attention is None else attention.cpu().numpy(),
            testimony=testimony,
            learnt=Learnt(
                scene.nodes.transforms,
                scene.spectra,
                scene.links,
                survey.dressing,
                model.pool,
                model.architecture,
                task,
                labels.by_node(scene.size),
                calibration,
                lens,
            ),
        )


def _faith(survey: Survey) -> float:
    """Without features, labels reach other nodes only by their edges, so all rests on those."""
    if survey.scene.nodes.transforms is not None:
        return 1.0
    return max(1 - survey.doubts.tampered, _LEAST_FAITH)


def _testimony(
    model: Forecaster,
    council: Council,
    fitted: set[str],
    probabilities: np.ndarray,
    logits: np.ndarray,
) -> Testimony:
    pair = torch.from_numpy(probabilities).topk(2).indices

    def margin(table: torch.Tensor) -> torch.Tensor:
        return torch.sub(*table.expand(len(pair), -1).gather(1, pair).unbind(1))

    total, gain = float(council.weights.sum()), model.offset * model.network.pool_share
    mean, records, margins = torch.from_numpy(logits), [], []
    without_prior = mean.clone()
    for index, (seat, opinion) in enumerate(zip(council.seats, council.opinions, strict=True)):
        weight = float(council.weights[index]) * (model.pool is not None)
        share = weight / total if weight else 0.0
        records.append(
            ExpertRecord(
                seat.name, share, council.log_scores[index], seat.is_prior, seat.edges_only
            )
        )
        if weight:
            term = gain * weight * council.units[index] * opinion.scores
            margins.append(margin(term))
            without_prior -= term * (seat.name in fitted)
    margins.append(margin(gain * council.intercepts))
    margins.append(margin(mean) - sum(margins))
    chance = held_out_log_score(torch.zeros_like(council.held_out), council.labels)
    table = torch.stack(margins, dim=1).half().numpy()
    return Testimony(records, chance, council.sampled, table, without_prior.argmax(1).int().numpy())


def _edges_tell(council: Council, testimony: Testimony) -> bool:
    """Return whether any expert that sees the edges alone predicts the held-out labels."""
    count = int(council.labels.checkable.sum())
    gains = [
        count * (each.log_score - testimony.chance) for each in testimony.experts if each.edges_only
    ]
    return any(gain > _TELLING for gain in gains)


def _edge_answers(
    model: Forecaster, survey: Survey, draws: Sequence[Zeta], edges_tell: bool, seed: int
) -> EdgeAnswers:
    source, doubts, generator = model.source, survey.doubts, np.random.default_rng(seed)
    each = [
        source.sampler.chances(next(iter(zeta.values())), source.graph, generator) for zeta in draws
    ]
    real, absent = (np.stack(rows).mean(0, np.float32) for rows in zip(*each, strict=True))
    undecidable = source.sampler.judges_edges and doubts.alike and not edges_tell
    if undecidable:
        real = np.full_like(real, 0.5)
    found = doubts.rates, doubts.noisy, doubts.tampered, undecidable
    return EdgeAnswers(real, doubts.evidence.candidates, absent, *found)
