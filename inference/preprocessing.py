"""All that a fit learns without any node's class. Cross-validation's folds share it."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from bgat_pyro.graph import Graph
from bgat_pyro.inference.config import Config, engine_of, measurement_of, priors_of
from bgat_pyro.inference.engines.svi import SVI
from bgat_pyro.inference.isolation import child_seed, isolated
from bgat_pyro.inference.reconstruction.fitting import infer_ties
from bgat_pyro.inference.reconstruction.ties import Ties
from bgat_pyro.models.experts.views import island_bridges, smoothness
from bgat_pyro.models.inputs.edge_attributes import AttributeCoding
from bgat_pyro.models.inputs.edge_weighting import EdgeWeighting, doubted
from bgat_pyro.models.inputs.graph_sample import GraphSample
from bgat_pyro.models.inputs.nodes import Nodes
from bgat_pyro.models.inputs.position import Spectrum
from bgat_pyro.models.priors.abilities import has_independent_edges
from bgat_pyro.models.protocols import Engine, Prior, has_likelihood

_SHORT_RUN = SVI(steps=100, draws=50)
# Where doubt takes less than this share of the edges' weight, positions are not found again.
_HARDLY_DOUBTED = 0.02


@dataclass(frozen=True, eq=False)
class Preprocessed:
    """The observed `sample`, the `weighting` of drawn edges, and any posterior over the `ties`."""

    sample: GraphSample
    weighting: EdgeWeighting
    ties: Ties | None
    tampered: float = 0.0
    """The probability that false edges were aimed at one fit's labelled nodes."""


def preprocess(config: Config, graph: Graph, seed: int) -> Preprocessed:
    """Learn the features' transforms, judge the edges, and place the nodes by the sound ones."""
    classes = graph.num_classes
    with isolated(child_seed(seed, 0)), torch.no_grad():
        reading = AttributeCoding.learn(graph, np.random.default_rng(child_seed(seed, 0)))
        plain = GraphSample(Nodes.learn(graph), reading.links(graph))
        if plain.nodes.transforms is None:
            plain.spectra[False] = Spectrum.learn(plain, classes)
    links, weighting, ties = plain.links, EdgeWeighting(plain.links, 1.0, graph.num_nodes), None
    if (measurement := measurement_of(config, graph)) is not None:
        prior, engine = _for_ties(config, graph)
        ties = infer_ties(graph, prior, engine, measurement, child_seed(seed, 1), plain.nodes)
        links, weighting = doubted(links, ties.p_real, graph.num_nodes)
    with isolated(child_seed(seed, 2)), torch.no_grad():
        sample = replace(plain, links=links).laid_out_as(plain)
        smooth, bridges = smoothness(sample, classes), island_bridges(sample, classes)
        sample = replace(sample, smoothness=smooth, bridges=bridges).laid_out_as(plain)
        if not sample.spectra or (len(links.edges) and links.trust.mean() < 1 - _HARDLY_DOUBTED):
            sample.spectra[False] = Spectrum.learn(sample, classes)
        if reading.names:
            sample.spectra[True] = Spectrum.learn(sample.with_attributes, classes)
    if sample.is_large:
        sample.nodes.shed()
    return Preprocessed(sample, weighting, ties)


def _for_ties(config: Config, graph: Graph) -> tuple[Prior | None, Engine | None]:
    """Return the first prior that the user named and that can be measured, with its engine.

    Without one, the default link model serves. No fast sampler knows a measurement, so unless the
    user chose SVI's settings, the run is a short one.
    """
    named = [] if config.prior is None else priors_of(config, graph)
    for _, prior in named:
        if has_likelihood(prior) and has_independent_edges(prior):
            engine = engine_of(config)
            chosen = config.inference is not None and isinstance(engine, SVI)
            return prior, engine if chosen else _SHORT_RUN
    return None, None
