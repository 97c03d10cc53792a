"""The model that a user configures and fits."""

import os
import re
from dataclasses import dataclass

import joblib
import psutil
import torch

from bgat_pyro import __version__
from bgat_pyro.fit import Fit
from bgat_pyro.graph import Graph
from bgat_pyro.inference.checkpoint import Checkpoint
from bgat_pyro.inference.classifier.learner import Guidance, Training
from bgat_pyro.inference.engines.map import MAP
from bgat_pyro.inference.equation_11 import Averaging
from bgat_pyro.inference.footprint import peak_bytes
from bgat_pyro.inference.names import resolve_engine, resolve_prior
from bgat_pyro.inference.pipeline import run
from bgat_pyro.inference.recipe import Recipe, Start, noise_of
from bgat_pyro.models.edges.noise import EdgeNoise
from bgat_pyro.models.edges.redraw import check_drawable
from bgat_pyro.models.edges.samplers import Redraw
from bgat_pyro.models.networks.architectures import GAT, Architecture
from bgat_pyro.models.priors.mmsbm import MMSBM
from bgat_pyro.models.priors.pairs import as_modelled
from bgat_pyro.models.settings import check_count, describe


@dataclass(frozen=True, repr=False)
class BGAT(Recipe):
    """A Bayesian graph attention network: Eq. 10, with each factor replaceable.

    Parameters
    ----------
    prior
        The family of graphs, by name or as an object. See `fit_prior`.
    inference
        The engine that fits it: ``"svi"``, ``"nuts"``, ``"langevin"``, ``"map"`` or an object.
    sampler
        How graphs are drawn: `EdgeNoise` conditions on the observed edges and `Redraw` does not.
        Any function ``(params, graph, generator) -> edges`` also serves.
    classifier
        `DiffusedGAT`, `GAT`, a torch module that maps ``(x, edge_index)`` to logits, or a function
        ``(number of features, number of classes) -> module``.
    guidance
        How linear class beliefs inform the fit, and calibrate it. None does without both.
    training, averaging
        See `Training` and `Averaging`.
    device
        A torch device, such as ``"cuda"``.

    Examples
    --------
    >>> triangles = [[0, 1], [1, 2], [0, 2], [2, 3], [3, 4], [4, 5], [3, 5]]
    >>> fit = BGAT().fit(Graph(triangles, labels={0: "left", 5: "right"}), seed=0)
    >>> fit.to_frame()["label"].tolist()
    ['left', 'left', 'left', 'right', 'right', 'right']
    """

    __repr__ = describe

    def __post_init__(self) -> None:
        resolve_prior(self.prior)
        resolve_engine(self.inference)
        kinds = {
            "sampler": (EdgeNoise, Redraw),
            "classifier": (Architecture,),
            "guidance": (Guidance, type(None)),
            "training": (Training,),
            "averaging": (Averaging,),
        }
        for name, allowed in kinds.items():
            value = getattr(self, name)
            if isinstance(value, type) and issubclass(value, allowed):
                raise TypeError(f"{name} must be an object, not a class: write {value.__name__}()")
            if not isinstance(value, allowed) and not (
                name in ("sampler", "classifier") and callable(value)
            ):
                raise TypeError(f"{value!r} cannot be the {name}: see help(BGAT) for what can")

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
            averaging=Averaging(parameters=1, graphs=20, weights=3),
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
            An earlier fit on the same nodes to begin from. Its classifier's weights carry over, so
            stochastic attention can start from a trained deterministic network.
        checkpoint
            A folder to keep progress in. After a kill, the same call goes on from there.
        progress
            Whether to show a progress bar.
        """
        self._check(graph, seed)
        begin = None
        if start is not None:
            if not start.graph.ids.equals(graph.ids):
                raise ValueError("start is a fit on other nodes")
            # Draws of ζ carry over only where their sites keep their shapes and meanings.
            alike = (start.model.prior, start.model.guidance) == (self.prior, self.guidance)
            alike &= start.graph.classes.equals(graph.classes)
            alike &= start.graph.directed == graph.directed
            begin = Start(start.state.weights, start.state.draws if alike else None)

        def fingerprint() -> str:
            arrays = graph.edges, graph.unobserved, graph.features, graph.labels, graph.directed
            weights = None if begin is None else begin.weights
            return str(joblib.hash((__version__, arrays, _stable(self), seed, weights)))

        state = run(self, graph, seed, begin, Checkpoint(checkpoint, fingerprint), progress)
        return Fit(self, graph, int(seed), state)

    def _check(self, graph: Graph, seed: int) -> None:
        if not isinstance(graph, Graph):
            raise TypeError(f"graph must be a Graph, not {type(graph).__name__}: use Graph(...)")
        check_count("seed", seed, least=0)
        if graph.num_classes == 0:
            raise ValueError("the graph has no labels: label at least one node of each class")
        if graph.num_classes == 1:
            raise ValueError(
                f"every label is {graph.classes.tolist()[0]!r}: with one class there is nothing to "
                "decide, so label a node of another class"
            )
        try:
            torch.empty(1, device=self.device)
        except (RuntimeError, AssertionError) as error:
            raise ValueError(f"device {self.device!r} cannot be used: {error}") from None
        prior = resolve_prior(self.prior)
        as_modelled(prior, graph)
        if isinstance(self.sampler, EdgeNoise | Redraw) and noise_of(self) is None:
            check_drawable(prior, graph)
        needed, free = peak_bytes(self, graph), psutil.virtual_memory().available
        if needed > free:
            raise MemoryError(
                f"fitting {graph} needs about {needed / 2**30:.1f} GiB, and {free / 2**30:.1f} GiB "
                "is free: use fewer classes, features or nodes, or a larger machine"
            )


def _stable(model: BGAT) -> str:
    """Describe a model without the memory addresses that differ from one run to the next."""
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(model))
