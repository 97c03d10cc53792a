"""From a model's settings and a graph to a fit, refusing first what cannot be fitted."""

import numpy as np
import torch

from bgat_pyro.graph import Graph
from bgat_pyro.inference.checkpoint import Checkpoint
from bgat_pyro.inference.config import Config, given_priors, priors_of
from bgat_pyro.inference.footprint import check_memory
from bgat_pyro.inference.isolation import usual_torch
from bgat_pyro.inference.pipeline import Pipeline
from bgat_pyro.inference.preprocessing import Preprocessed
from bgat_pyro.inference.samplers import Redraw
from bgat_pyro.inference.stacking.given_shares import with_shares
from bgat_pyro.inference.state import FitRecord, Start
from bgat_pyro.models.priors.covariates import Covariates
from bgat_pyro.models.priors.redraw import check_drawable
from bgat_pyro.models.protocols import has_likelihood
from bgat_pyro.models.settings import check_count


@usual_torch()
def fit_model(
    model: Config,
    graph: Graph,
    seed: int,
    start: Start | None = None,
    checkpoint: Checkpoint | None = None,
    progress: bool = False,
    preprocessed: Preprocessed | None = None,
    asked: np.ndarray | None = None,
) -> FitRecord:
    """Run `BGAT.fit`, from the same nodes and edges already `preprocessed`, if they have been.

    `asked` are the rows that a model put forward.
    """
    check_count("seed", seed, least=0)
    graph, taught, shares = with_shares(graph, model.class_shares, seed)
    check_fittable(model, taught)
    asked = np.empty(0, np.int64) if asked is None else asked
    pipeline = Pipeline(model, taught, seed, shares, asked, start, checkpoint or Checkpoint())
    return FitRecord(model, graph, int(seed), pipeline.run(progress, preprocessed))


def check_fittable(model: Config, graph: Graph) -> None:
    """Refuse, before any work, a graph that `model` cannot fit."""
    if graph.num_classes == 0:
        raise ValueError("the graph has no labels: label at least one node of each class")
    if graph.num_classes == 1:
        raise ValueError(
            f"every label is {graph.classes.tolist()[0]!r}: with one class there is nothing to "
            "decide, so label a node of another class, or give this one's share of all nodes"
        )
    try:
        torch.empty(1, device=model.device)
    except (RuntimeError, AssertionError) as error:
        raise ValueError(f"device {model.device!r} cannot be used: {error}") from None
    column = graph.roles.get("label")
    for prior in given_priors(model):
        if isinstance(prior, Covariates) and column in prior.columns:
            raise ValueError(
                f"a term of {prior!r} reads {column!r}, the column of labels, so it would see the "
                "held-out ones: leave that term out of BGAT, and ask about it with fit_prior"
            )
    for _, prior in priors_of(model, graph):
        if isinstance(model.sampler, Redraw) or not has_likelihood(prior):
            check_drawable(prior, graph)
    check_memory(model, graph)
