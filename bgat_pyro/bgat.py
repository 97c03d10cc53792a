"""The model that a user configures and fits."""

import os
import re
from dataclasses import dataclass

import joblib
import torch

from bgat_pyro import __version__
from bgat_pyro.fit import Fit
from bgat_pyro.given_shares import check_shares, with_shares
from bgat_pyro.graph import Graph
from bgat_pyro.inference.checkpoint import Checkpoint
from bgat_pyro.inference.classifier.settings import Guidance, Training
from bgat_pyro.inference.engines.map import MAP
from bgat_pyro.inference.equation_11 import Averaging
from bgat_pyro.inference.footprint import check_memory
from bgat_pyro.inference.isolation import usual_torch
from bgat_pyro.inference.names import resolve_engine, resolve_prior
from bgat_pyro.inference.pipeline import Pipeline
from bgat_pyro.inference.recipe import Recipe, drawing_of, priors_of
from bgat_pyro.inference.state import Start
from bgat_pyro.inference.survey import Survey
from bgat_pyro.models.edges.noise import EdgeNoise
from bgat_pyro.models.edges.unconditioned import Redraw
from bgat_pyro.models.experts.roster import check_experts
from bgat_pyro.models.networks.architectures import GAT, Architecture
from bgat_pyro.models.networks.residual import ResidualGAT
from bgat_pyro.models.priors.mmsbm import MMSBM
from bgat_pyro.models.priors.pairs import as_modelled
from bgat_pyro.models.settings import check_count, describe

_SETTINGS = {
    "sampler": (EdgeNoise, Redraw),
    "classifier": (Architecture, ResidualGAT),
    "guidance": (Guidance, type(None)),
    "training": (Training,),
    "averaging": (Averaging,),
}


@dataclass(frozen=True, repr=False)
class BGAT(Recipe):
    """A Bayesian graph attention network: Eq. 10, with each factor replaceable.

    Parameters
    ----------
    prior
        The family of graphs, by name or as an object (see `fit_prior`), or a list of them for the
        labels to weigh. By default the plain and the degree-corrected MMSBM.
    inference
        The engine that fits it: ``"svi"``, ``"gibbs"``, ``"nuts"``, ``"langevin"``, ``"map"`` or
        an object.
    sampler
        How graphs are drawn: `EdgeNoise` conditions on the observed edges and `Redraw` does not.
        Any function ``(params, graph, generator) -> edges`` also serves.
    classifier
        `ResidualGAT`, `DiffusedGAT`, `GAT`, a torch module that maps ``(x, edge_index)`` to logits,
        or a function ``(number of features, number of classes) -> module``.
    guidance
        How the experts' pool guides the classifier. With None the classifier answers alone and
        uncalibrated, on graphs from the first prior, which sees no label.
    training, averaging
        See `Training` and `Averaging`.
    device
        A torch device for the engine and the classifier, such as ``"cuda"``.
    experts
        Names, or objects of your own (see `Expert`). By default all that ship: ``"prior"``,
        ``"self-trained"``, ``"propagation"``, ``"neighbours"``, ``"roles"``, ``"position"``,
        ``"hops"`` and ``"trees"``.
    class_shares
        Each class's share of all nodes, if you know it. One class may be left out and take the
        rest, and one may have no label. By default the shares are inferred.

    Examples
    --------
    >>> triangles = [[0, 1], [1, 2], [0, 2], [2, 3], [3, 4], [4, 5], [3, 5]]
    >>> fit = BGAT().fit(Graph(triangles, labels={0: "left", 5: "right"}), seed=0)
    >>> fit.to_frame()["label"].tolist()
    ['left', 'left', 'left', 'right', 'right', 'right']
    """

    __repr__ = describe

    def __post_init__(self) -> None:
        if isinstance(self.prior, list | tuple):
            if not self.prior:
                raise ValueError("prior is an empty list: name at least one")
            object.__setattr__(self, "prior", tuple(self.prior))
        for prior in self.prior if isinstance(self.prior, tuple) else [self.prior]:
            resolve_prior(prior)  # type: ignore[arg-type]
        resolve_engine(self.inference)
        for name, allowed in _SETTINGS.items():
            value = getattr(self, name)
            if isinstance(value, type) and issubclass(value, allowed):
                raise TypeError(f"{name} must be an object, not a class: write {value.__name__}()")
            if not isinstance(value, allowed) and not (
                name in ("sampler", "classifier") and callable(value)
            ):
                raise TypeError(f"{value!r} cannot be the {name}: see help(BGAT) for what can")
        for name, check in (("experts", check_experts), ("class_shares", check_shares)):
            if (value := getattr(self, name)) is not None:
                if self.guidance is None:
                    raise ValueError(f"{name} needs the experts' pool, which guidance=None omits")
                object.__setattr__(self, name, check(value))

    @classmethod
    def paper(cls) -> "BGAT":
        """Return the published method with its published settings, as far as they are stated."""
        return cls(
            prior=MMSBM(concentration=1.0, off_diagonal=1e-4),
            inference=MAP(steps=20),
            sampler=Redraw(hardened=True),
            classifier=GAT(),
            guidance=None,
            training=Training(epochs=100, learning_rate=0.01, warm_up=200, refit_every=20),
            averaging=Averaging(parameters=1, graphs=10, weights=16),
        )

    def fit(
        self,
        graph: Graph,
        seed: int = 0,
        *,
        start: Fit | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
        progress: bool = False,
    ) -> Fit:
        """Infer the posterior over every node's class.

        Parameters
        ----------
        seed
            The same seed gives the same result, on any number of threads or workers.
        start
            An earlier fit, on these nodes or before the graph grew. `Fit.changed_labels` then
            compares with it. Its classifier's weights carry over, so stochastic attention can
            start from a trained deterministic network. A `ResidualGAT` always starts afresh.
        checkpoint
            A folder to keep progress in. After a kill, the same call goes on from there.
        progress
            Whether to show a progress bar.
        """
        return fit_model(self, graph, seed, start, checkpoint, progress)


@usual_torch()
def fit_model(
    model: BGAT,
    graph: Graph,
    seed: int,
    start: Fit | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: bool = False,
    survey: Survey | None = None,
) -> Fit:
    """Run `BGAT.fit`, on a `survey` of the same nodes and edges if one has been taken."""
    if not isinstance(graph, Graph):
        raise TypeError(f"graph must be a Graph, not {type(graph).__name__}: use Graph(...)")
    check_count("seed", seed, least=0)
    graph, taught, shares = with_shares(graph, model.class_shares, seed)
    check_fittable(model, taught)
    begin = None if start is None else _carried(start, model, graph)

    def fingerprint() -> str:
        parts = graph.edges, graph.unobserved, graph.features, graph.labels, graph.directed
        marks = graph.weights, graph.edge_types, graph.node_types
        weights = None if begin is None else begin.weights
        return str(joblib.hash((__version__, parts, marks, _stable(model), seed, weights)))

    pipeline = Pipeline(model, taught, seed, shares, begin, Checkpoint(checkpoint, fingerprint))
    earlier = None if start is None else start.to_frame()[["id", "label", "confidence"]]
    return Fit(model, graph, int(seed), pipeline.run(progress, survey), earlier)


def check_fittable(model: BGAT, graph: Graph) -> None:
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
    for _, prior in priors_of(model):
        as_modelled(prior, graph)
        drawing_of(model).check(prior, graph)
    check_memory(model, graph)


def _carried(start: Fit, model: BGAT, graph: Graph) -> Start:
    earlier = start.graph
    if not earlier.ids.isin(graph.ids).any():
        raise ValueError("start is a fit on other nodes: the two graphs have no id in common")
    # Draws of ζ carry over only where their sites keep their shapes and meanings.
    alike = (start.model.prior, start.model.guidance) == (model.prior, model.guidance)
    alike &= earlier.ids.equals(graph.ids) and earlier.classes.equals(graph.classes)
    alike &= earlier.directed == graph.directed
    weights = start.state.weights if getattr(start.model.classifier, "hands_on", True) else {}
    return Start(weights, start.state.priors[0].draws if alike else None)


def _stable(model: BGAT) -> str:
    """Describe a model without the memory addresses that differ from one run to the next."""
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(model))
