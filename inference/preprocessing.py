"""All that a fit learns without any node's class. Cross-validation's folds share it."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from bgat_pyro.graph import Graph
from bgat_pyro.inference.checkpoint import Checkpoint
from bgat_pyro.inference.isolation import child_seed, isolated
from bgat_pyro.inference.noise_rates import draw_rates, estimate_rates
from bgat_pyro.models.experts.views import island_bridges, smoothness
from bgat_pyro.models.inputs.edge_attributes import AttributeCoding
from bgat_pyro.models.inputs.embedding import broad, unit_rows
from bgat_pyro.models.inputs.graph_sample import GraphSample
from bgat_pyro.models.inputs.nodes import Nodes
from bgat_pyro.models.inputs.position import Spectrum
from bgat_pyro.models.kernels.neighbours import nearest_pairs
from bgat_pyro.models.measurements.doubts import EdgeDoubts, signs_of_noise
from bgat_pyro.models.measurements.edge_weighting import EdgeWeighting, doubted
from bgat_pyro.models.measurements.evidence import PairEvidence, PairJudge
from bgat_pyro.models.measurements.noise import Conditioning, Seen

# Each node proposes this many missing edges. The best few are all that a sparse graph can lack.
_PROPOSED, _KEPT_PER_NODE, _KEPT_AT_LEAST = 5, 2, 20_000
# Edges are like random pairs if no measure sets them this many deviations apart, beyond so many
# standard errors. That takes enough edges.
_SEPARATED, _ERRORS, _ENOUGH_EDGES = 0.1, 2.0, 200
# Where doubt takes less than this share of the edges' weight, positions are not found again.
_HARDLY_DOUBTED = 0.02


@dataclass(frozen=True, eq=False)
class Preprocessed:
    """The observed `sample`, the `doubts` about its edges, and the `weighting` of drawn ones."""

    sample: GraphSample
    doubts: EdgeDoubts
    weighting: EdgeWeighting


def preprocess(
    graph: Graph, noise: Conditioning | None, seed: int, checkpoint: Checkpoint
) -> Preprocessed:
    """Learn the features' transforms, judge the edges, and place the nodes by the sound ones."""
    classes = graph.num_classes
    with isolated(child_seed(seed, 0)), torch.no_grad():
        reading = AttributeCoding.learn(graph, np.random.default_rng(child_seed(seed, 0)))
        plain = GraphSample(Nodes.learn(graph), reading.links(graph))
        if plain.nodes.transforms is None:
            plain.spectra[False] = Spectrum.learn(plain, classes)
    doubts = checkpoint.once(
        "doubts", lambda: _doubt_edges(graph, plain, noise, child_seed(seed, 1))
    )
    links, weighting = doubted(plain.links, graph, doubts)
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
    return Preprocessed(sample, doubts, weighting)


def _doubt_edges(
    graph: Graph, sample: GraphSample, noise: Conditioning | None, seed: int
) -> EdgeDoubts:
    edges, labelled = sample.edges, graph.labels >= 0
    if not len(edges):
        nothing = np.empty(0, np.float32)
        return EdgeDoubts(PairEvidence(edges, nothing, edges, nothing, edges), nothing)
    with isolated(seed), torch.no_grad():
        evidence, separation = _weigh_pairs(graph, sample, np.random.default_rng(seed))
    doubts = EdgeDoubts(evidence, np.ones(len(edges), np.float32))
    if noise is None:
        return doubts
    seen = Seen(
        *map(torch.as_tensor, (*edges.T.copy(), evidence.ratios, labelled.astype(np.int64)))
    )
    with isolated(0):
        estimate = estimate_rates(noise, seen)
    careless, tampered = signs_of_noise(evidence, typical := estimate.p_real.numpy(), labelled)
    return replace(
        doubts,
        typical=typical,
        rates=draw_rates(noise, seen, estimate, child_seed(seed, 1)),
        alike=len(edges) >= _ENOUGH_EDGES and separation < _SEPARATED + _ERRORS / len(edges) ** 0.5,
        careless=careless,
        tampered=tampered,
    )


def _weigh_pairs(
    graph: Graph, sample: GraphSample, generator: np.random.Generator
) -> tuple[PairEvidence, float]:
    nodes, edges, features = sample.nodes, sample.edges, None
    if nodes.transforms is None:
        components, variances = sample.position, sample.spectra[False].variances
    else:
        components, variances = nodes.components, nodes.transforms.principal.variances
        features = nodes.balanced
    points = unit_rows(components * broad(variances, graph.num_classes))
    judge = PairJudge(edges, sample.adjacency, features, points, generator)
    near = nearest_pairs(unit_rows(judge.context), _PROPOSED, edges)
    near = near[graph.possible(near) | graph.possible(near[:, ::-1])]
    odds = judge.absent_odds(near).astype(np.float32)
    best = np.sort(np.argsort(-odds)[: max(_KEPT_PER_NODE * graph.num_nodes, _KEPT_AT_LEAST)])
    evidence = PairEvidence(edges, judge.ratios, near[best], odds[best], judge.random_pairs)
    return evidence, judge.separation
