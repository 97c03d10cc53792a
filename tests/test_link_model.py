"""The link model's terms, the samples of pairs that it learns from, and its engine."""

from itertools import permutations

import networkx as nx
import numpy as np
import pyro
import pyro.distributions as dist
import pytest
import torch

import bgat_pyro as bp
from bgat_pyro.inference.isolation import isolated
from bgat_pyro.inference.reconstruction.floor import are_bridges
from bgat_pyro.inference.reconstruction.laplace import Laplace
from bgat_pyro.inference.reconstruction.learning import OnSample
from bgat_pyro.inference.reconstruction.proposals import propose
from bgat_pyro.models.inputs.nodes import Nodes
from bgat_pyro.models.priors import link_paths
from bgat_pyro.models.priors.link_blocks import HeldOutBlocks
from bgat_pyro.models.priors.link_model import UNITS
from bgat_pyro.models.priors.link_paths import Neighbourhoods
from bgat_pyro.models.priors.link_terms import Evidence, Likeness, LinkTerms
from bgat_pyro.models.priors.pairs import all_pairs, among

either_way = pytest.mark.parametrize("directed", [False, True])


def random_graph(directed, nodes=14, density=0.3):
    edges = list(nx.gnp_random_graph(nodes, density, 1, directed).edges)
    features = np.random.default_rng(0).normal(size=(nodes, 12))
    return bp.Graph(edges, features, directed=directed)


def terms_of(graph):
    with isolated(0):
        around = Neighbourhoods(graph, np.ones(graph.num_edges))
        blocks, likeness = HeldOutBlocks.learn(around.arcs), Likeness.of(Nodes.learn(graph))
    return LinkTerms(graph, Evidence(np.ones(graph.num_edges), blocks, likeness))


@either_way
def test_path_counts_agree_with_enumeration(directed):
    graph = random_graph(directed)
    around = Neighbourhoods(graph, np.random.default_rng(0).uniform(0.2, 1, graph.num_edges))
    a, u = around.arcs.toarray(), around.either.toarray()
    d, pairs = u.sum(1).clip(1), np.vstack(list(all_pairs(graph)))
    for (i, j), found in zip(pairs, around.paths(pairs), strict=True):
        others = np.setdiff1d(np.arange(len(d)), [i, j])
        k, m = np.transpose(list(permutations(others, 2)))
        three = u[i, k] * u[k, m] * u[m, j]
        wanted = [
            u[i] @ u[j],
            u[i] @ (u[j] / d),
            (three / d[k] / d[m]).sum(),
            (three / np.sqrt(d[k] * d[m])).sum(),
            a[i] @ (a[:, j] / np.sqrt(d)),
            (a[i, k] * a[m, k] * a[m, j] / np.sqrt(d[k] * d[m])).sum(),
        ]
        assert np.delete(found, 4) == pytest.approx(wanted, abs=1e-5)


def test_ties_among_shared_neighbours_tell_a_squares_diagonals_apart():
    graph = bp.Graph([[0, 1], [1, 2], [2, 3], [3, 0], [0, 2]])
    found = Neighbourhoods(graph, np.ones(5)).paths(np.array([[0, 2], [1, 3]]))
    assert found[:, 4] == pytest.approx([0, 1], abs=1e-2)


@either_way
def test_no_term_of_a_pair_has_seen_that_pair(directed):
    graph = random_graph(directed, nodes=40, density=0.15)
    for row in range(0, graph.num_edges, 25):
        pair, rest = graph.edges[[row]], graph.with_edges(np.delete(graph.edges, row, 0))
        assert terms_of(graph).table(pair) == pytest.approx(terms_of(rest).table(pair), 0.01, 1e-4)


def test_the_blocks_find_communities():
    graph = bp.Graph(nx.planted_partition_graph(4, 40, 0.3, 0.01, seed=0))
    pairs = np.vstack(list(all_pairs(graph)))
    lifts, inside = (
        terms_of(graph).evidence.blocks.log_lifts(pairs)[0],
        np.ptp(pairs // 40, axis=1) == 0,
    )
    assert lifts[inside].mean() > 0.5 > -1 > lifts[~inside].mean()


def test_paths_avoid_a_hub_that_would_cost_too_much(monkeypatch):
    monkeypatch.setattr(link_paths, "FREE_STEPS", 0)
    graph = bp.Graph(nx.wheel_graph(1000))
    around = Neighbourhoods(graph, np.ones(graph.num_edges))
    assert around.paths(np.array([[1, 3], [1, 500], [0, 5]]))[:, 0].tolist() == [1, 0, 2]


@either_way
def test_each_pair_is_proposed_as_often_as_its_chance_says(directed):
    graph, generator = random_graph(directed, nodes=30, density=0.1), np.random.default_rng(0)
    terms, rounds = terms_of(graph), 400
    counts, chances = np.zeros((2, 30, 30))
    for _ in range(rounds):
        pairs, chance, _ = propose(graph, terms.around, 200, generator, terms.alike)
        counts[tuple(pairs.T)] += 1
        chances[tuple(pairs.T)] = chance
    pairs = np.vstack(list(all_pairs(graph)))
    listed = among(pairs, graph.edges, 30)
    assert not counts[tuple(pairs[listed].T)].any()
    counts, chances = (each[tuple(pairs[~listed].T)] for each in (counts, chances))
    errors = (counts - rounds * chances) / np.sqrt(rounds * chances * (1 - chances))
    assert abs(errors).max() < 4.5
    assert errors.std() == pytest.approx(1, abs=0.15)


def test_laplace_is_exact_for_a_normal_posterior():
    def model(seen):
        value = pyro.sample("value", dist.Normal(torch.zeros(2), 0.5).to_event())
        pyro.sample("sum", dist.Normal(value.sum(), 0.5), obs=seen)

    values = Laplace(20, 4000).run(model, torch.tensor(3.0), {}, 0).samples["value"][0]
    assert values.mean(0) == pytest.approx([1, 1], abs=1e-3)
    assert np.cov(values.T) == pytest.approx(np.array([[2, -1], [-1, 2]]) / 12, abs=0.02)


def test_the_curvature_is_finite_where_some_pairs_are_all_but_impossible():
    graph = bp.load_dataset("karate")
    link = bp.reconstruct(graph).state.prior
    ends = torch.as_tensor(graph.edges.T.copy())
    noise, inputs = bp.EdgeNoise(0.1, false_rate=0.01).bound(graph), link.inputs(graph.edges)
    sample = OnSample(noise, *ends, inputs, torch.ones(len(inputs)))
    weights = torch.zeros(inputs.shape[1] + UNITS + 2)
    weights[0] = -200
    hessian = torch.autograd.functional.hessian(
        lambda each: sample.log_likelihood(link, {"weights": each}, None), weights
    )
    assert hessian.isfinite().all()


@pytest.mark.parametrize("edges", [0, 20, 45, 70])
def test_bridges_are_those_of_networkx(edges):
    network = nx.gnm_random_graph(50, edges, seed=edges)
    graph = bp.Graph(network)
    found = graph.edges[are_bridges(graph)].tolist()
    assert found == sorted(map(sorted, nx.bridges(network)))


@pytest.mark.parametrize("triangles", [0, 150])
def test_the_branches_of_a_tree_are_not_taken_for_false_edges(triangles):
    parents = np.random.default_rng(0).integers(np.arange(1, 1000))
    branches = np.c_[parents, 1:1000]
    closing = [(parents[parent - 1], child) for parent, child in branches[-triangles:] if parent]
    graph = bp.Graph(np.vstack([branches, *closing[:triangles]]))
    assert bp.reconstruct(graph).observed_edges()["p_real"].mean() > 0.96


def test_degrees_alone_make_no_edge_false():
    generator = np.random.default_rng(0)
    pairs = generator.integers(500, size=(20_000, 2))
    in_core = (pairs < 100).sum(1)
    graph = bp.Graph(pairs[generator.random(len(pairs)) < np.array([0.02, 0.1, 0.4])[in_core]])
    assert bp.reconstruct(graph).observed_edges()["p_real"].mean() > 0.96
