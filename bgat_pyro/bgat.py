"""The model that a user configures and fits."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import joblib
import numpy as np

from bgat_pyro import __version__
from bgat_pyro.fit import Fit
from bgat_pyro.graph import Graph, rows_of
from bgat_pyro.inference.config import Config, engine_of
from bgat_pyro.inference.engines.map import MAP
from bgat_pyro.inference.fitting import fit_model
from bgat_pyro.inference.names import resolve_prior
from bgat_pyro.inference.samplers import Redraw
from bgat_pyro.inference.settings import Averaging, Guidance, Training
from bgat_pyro.inference.stacking.given_shares import check_shares
from bgat_pyro.inference.state import Start
from bgat_pyro.models.experts.registry import check_experts
from bgat_pyro.models.networks.architectures import GAT, Architecture
from bgat_pyro.models.networks.residual import ResidualGAT
from bgat_pyro.models.priors.mmsbm import MMSBM
from bgat_pyro.models.protocols import Measurement
from bgat_pyro.models.settings import check_graph, describe
from bgat_pyro.storage.checkpoint import FolderCheckpoint

_SETTINGS = {
    "sampler": (Measurement, Redraw, type(None)),
    "classifier": (Architecture, ResidualGAT),
    "guidance": (Guidance, type(None)),
    "training": (Training,),
    "averaging": (Averaging,),
}


@dataclass(frozen=True, repr=False)
class BGAT(Config):
    """A Bayesian graph attention network: Eq. 10, with each factor replaceable.

    Parameters
    ----------
    prior
        The family of graphs, by name or as an object (see `fit_prior`), or a list of them for the
        labels to weigh. The first says which ties are real. By default the link model of
        `reconstruct` does that, and block models label the nodes.
    inference
        The engine that fits it: ``"svi"``, ``"gibbs"``, ``"nuts"``, ``"langevin"``, ``"map"`` or
        an object. By default SVI, cut short where message passing has all but found the answer.
    sampler
        How graphs are drawn. With a measurement, as in `reconstruct`, they come from the posterior
        over the true network: by default `EdgeNoise`, or `Reporters` for `Reports`. `Redraw`
        ignores the observed edges. Any function ``(params, graph, generator) -> edges`` serves too.
    classifier
        `ResidualGAT`, `DiffusedGAT`, `GAT`, a torch module that maps ``(x, edge_index)`` to logits,
        or a function ``(number of features, number of classes) -> module``.
    guidance
        How the experts' stack guides the classifier. With None the classifier answers alone and
        uncalibrated, on graphs from the first prior, which sees no label.
    training, averaging
        See `Training` and `Averaging`.
    device
        A torch device for the engine and the classifier, such as ``"cuda"``.
    experts
        Names, or objects of your own (see `Expert`). By default ``"prior"``, ``"self-trained"``,
        ``"process"``, ``"columns"``, ``"propagation"``, ``"neighbours"``, ``"roles"`` and
        ``"trees"``. There are also ``"position"`` and ``"hops"``.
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
            if prior is not None:
                resolve_prior(prior)
        engine_of(self)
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
                    raise ValueError(f"{name} needs the experts' stack, which guidance=None omits")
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
        asked: Iterable[Any] | None = None,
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
        asked
            The ids of nodes that a model put forward, as `Fit.ranking` and `Fit.suggest_labels` do.
            Their labels are taken for no sample of their class, and those that got none are not
            suggested again. By default, the nodes that have gained a label since `start`. Those
            of `start` itself always count.
        """
        check_graph(graph)
        if not isinstance(start, Fit | None):
            raise TypeError(f"start must be an earlier Fit, not {type(start).__name__}")
        start = None if start is None else replace(start, graph=start.graph.spelt_like(graph))
        carried = None if start is None else _carried(start, self, graph)
        rows, kept = _asked_rows(graph, start, asked), None
        if checkpoint is not None:
            kept = FolderCheckpoint(checkpoint, _fingerprint(self, graph, seed, carried, rows))
        made = fit_model(self, graph, seed, carried, kept, progress, asked=rows)
        earlier = None if start is None else start.to_frame()[["id", "label", "confidence"]]
        return Fit(self, made.graph, made.seed, made.state, earlier)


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


def _asked_rows(graph: Graph, start: Fit | None, asked: Iterable[Any] | None) -> np.ndarray:
    if isinstance(asked, str) or not isinstance(asked, Iterable | None):
        raise TypeError(f"asked must be a list of ids, not {type(asked).__name__}")
    rows = rows_of(graph.ids, [] if asked is None else list(asked))
    if start is not None:
        before = start.graph.ids.get_indexer(graph.ids)
        gained = (before >= 0) & (start.graph.labels[before] < 0) & (graph.labels >= 0)
        earlier = np.isin(before, start.state.asked) | (gained & (asked is None))
        rows = np.append(rows, np.flatnonzero(earlier))
    return np.unique(rows).astype(np.int64)


def _fingerprint(
    model: BGAT, graph: Graph, seed: int, start: Start | None, asked: np.ndarray
) -> str:
    parts = graph.edges, graph.unobserved, graph.features, graph.labels, graph.directed
    attributes = graph.weights, graph.edge_types, graph.node_types, asked
    # Memory addresses differ from one run to the next.
    settings = re.sub(r" at 0x[0-9a-fA-F]+", "", repr(model))
    return str(
        joblib.hash((__version__, parts, attributes, settings, seed, start and start.weights))
    )
