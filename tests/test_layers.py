"""The fused kernels against PyG and plain torch, outputs and gradients."""

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from torch.distributions import Normal, kl_divergence
from torch.testing import assert_close
from torch_geometric import nn as pyg

import bgat_pyro as bp
from bgat_pyro.benchmark.baselines import BASELINES, Chebyshev, Dense
from bgat_pyro.inference.adam import Descent
from bgat_pyro.inference.isolation import isolated
from bgat_pyro.models.kernels import arc_softmax, fused, products
from bgat_pyro.models.kernels.dropout import dropout
from bgat_pyro.models.kernels.patterns import Adjacency
from bgat_pyro.models.kernels.row_dots import row_dots
from bgat_pyro.models.kernels.sparse_features import as_features
from bgat_pyro.models.networks.architectures import Task
from bgat_pyro.models.networks.attention import Attention, AttentionLayer
from bgat_pyro.models.networks.layers import Convolution
from bgat_pyro.models.networks.network import NetworkInput

RANDOM = np.random.default_rng(0)
# The last five nodes are isolated, and node 0 is a hub.
EDGES = np.vstack([RANDOM.integers(45, size=(90, 2)), [[0, j] for j in range(40)]])
X = sp.random_array((50, 13), density=0.3, rng=RANDOM, format="csr", dtype=np.float32)
GRAPH = bp.Graph(EDGES, X, [0, 1, 2] + [-1] * 47)
DATA = GRAPH.to_pyg()


@pytest.fixture(autouse=True)
def seeded():
    with isolated(0):
        yield


@pytest.fixture(params=["numba", "torch"])
def path(request, monkeypatch):
    if request.param == "torch":
        monkeypatch.setattr(fused, "PRECISION", None)


def assert_same(ours, theirs, pairs, features):
    """Give `theirs` our weights, then compare the outputs and the weights' gradients."""
    for own, other, reshape in pairs:
        torch.nn.init.normal_(own, std=0.5)
        other.data = reshape(own.data).clone()
    mine, reference = ours(features, Adjacency(GRAPH.edges, 50)), theirs(DATA.x, DATA.edge_index)
    assert_close(mine, reference, atol=1e-5, rtol=1e-4)
    direction = torch.randn_like(mine)
    (mine * direction).sum().backward()
    (reference * direction).sum().backward()
    for own, other, reshape in pairs:
        assert_close(reshape(own.grad), other.grad, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("heads, width", [(1, 7), (3, 5), (8, 8), (8, 16), (16, 3), (1, 43)])
@pytest.mark.parametrize("features", [X, X.toarray()], ids=["sparse", "dense"])
def test_attention_layer_equals_gatconv(path, heads, width, features):
    ours, theirs = AttentionLayer(13, heads, width, 0.0), pyg.GATConv(13, width, heads)
    pairs = [
        (ours.weight, theirs.lin.weight, torch.t),
        (ours.bias, theirs.bias, torch.clone),
        (ours.attention.source, theirs.att_src, lambda vector: vector[None]),
        (ours.attention.target, theirs.att_dst, lambda vector: vector[None]),
    ]
    assert_same(ours, theirs, pairs, as_features(features))


def test_a_graph_that_outgrows_the_cache_gives_the_same_sums(monkeypatch):
    size = 60_000
    edges = bp.Graph(np.random.default_rng(1).integers(size, size=(size, 2))).edges
    graph, direction = Adjacency(edges, size), torch.randn(size, 5, 8)
    weights = torch.rand(len(graph.columns), 5, requires_grad=True)
    values = torch.randn(size, 5, 8, requires_grad=True)

    def run():
        out = products.aggregate(graph, weights, values)
        return out, *torch.autograd.grad(out, (weights, values), direction)

    fast = run()
    monkeypatch.setattr(fused, "PRECISION", None)
    assert_close(fast, run())


@pytest.mark.parametrize("heads", [1, 3, 8])
def test_a_bias_joins_each_score_after_the_leaky_relu(path, heads):
    graph = Adjacency(GRAPH.edges, 50)
    columns, rows = graph.index
    inputs = [torch.randn(size, heads, requires_grad=True) for size in (50, 50, len(rows))]
    source, target, bias = inputs
    scores = torch.nn.functional.leaky_relu(source[columns] + target[rows], 0.2) + bias
    dense = torch.full((50, 50, heads), -torch.inf).index_put((rows, columns), scores)
    ours, expected = arc_softmax.attend(graph, *inputs), dense.softmax(1)[rows, columns]
    assert_close(ours, expected)
    direction = torch.randn_like(ours)
    assert_close(*(torch.autograd.grad(out, inputs, direction) for out in (ours, expected)))


def test_a_product_with_constant_values_is_not_transposed():
    features = as_features(X)
    features.values.requires_grad_()
    (features @ torch.ones(13, 2)).sum().backward()
    assert_close(features.values.grad, torch.full((X.nnz, 1), 2.0))
    assert "transposed" not in vars(features.pattern)


def test_convolution_equals_gcnconv(path):
    ours, theirs = Convolution(13, 6), pyg.GCNConv(13, 6)
    assert_same(ours, theirs, [(ours.weight, theirs.lin.weight, torch.t)], as_features(X))


def test_chebyshev_equals_chebconv():
    ours, theirs = Chebyshev(13, 6), pyg.ChebConv(13, 6, K=3)
    pairs = [(own, lin.weight, torch.t) for own, lin in zip(ours.weights, theirs.lins, strict=True)]
    assert_same(ours, lambda x, e: theirs(x, e, lambda_max=2.0), pairs, as_features(X))


def test_propagation_equals_appnp():
    ours, linear = Dense(13, 6, hops=10), torch.nn.Linear(13, 6, bias=False)
    pairs = [(ours.weight, linear.weight, torch.t)]
    assert_same(ours, lambda x, e: pyg.APPNP(10, 0.1)(linear(x), e), pairs, as_features(X))


def test_label_propagation_equals_pyg():
    known = torch.nn.functional.one_hot(DATA.y + 1)[:, 1:].float()
    mass = pyg.LabelPropagation(50, 0.9)(known, DATA.edge_index, post_step=lambda y: y)
    reached = mass.sum(1) > 0
    ours = BASELINES["Label propagation"](GRAPH, 0)[reached]
    np.testing.assert_allclose(ours, (mass / mass.sum(1, keepdim=True))[reached], atol=1e-4)


def test_uniform_attention_makes_the_diffused_network_appnp(path):
    inputs = NetworkInput(X, GRAPH.edges, torch.tensor(GRAPH.labels))
    network = bp.DiffusedGAT(hops=6).build(inputs, Task(3, 3, restart=0.2)).eval()
    expected = pyg.APPNP(6, 0.2)((DATA.x @ network.hidden).relu() @ network.scores, DATA.edge_index)
    assert_close(network(inputs), expected)


def test_dropout_is_unbiased_independent_and_reused_backwards():
    ones = torch.ones(400, 500, requires_grad=True)
    first, second = dropout(ones, 0.3), dropout(ones, 0.3)
    first.sum().backward()
    assert_close(ones.grad, first.detach())
    assert_close(first.unique(), torch.tensor([0, 1 / 0.7]))
    kept, error = (first > 0).numpy().ravel(), 4 / np.sqrt(ones.numel())
    assert abs(kept.mean() - 0.7) < error
    for other in (np.roll(kept, 1), np.roll(kept, 512), (second > 0).numpy().ravel()):
        assert abs(np.corrcoef(kept, other)[0, 1]) < error


def test_attention_divergence_is_the_gaussian_one():
    attention = Attention(2, 3, prior_scale=0.4)
    for parameter in attention.parameters():
        torch.nn.init.normal_(parameter)
    posterior = Normal(torch.stack([attention.source, attention.target]), attention.log_scale.exp())
    assert_close(attention.divergence(), kl_divergence(posterior, Normal(0, 0.4)).sum())


def test_stochastic_attention_varies_around_uniform():
    graph, values = Adjacency(GRAPH.edges, 50), torch.randn(50, 1, 4)
    attention, uniform = Attention(1, 4, prior_scale=0.1), 1 / graph.degrees[graph.index[1]]
    assert not torch.equal(attention(values, graph), attention(values, graph))
    assert_close(attention.eval()(values, graph), uniform)


def test_row_dots_equal_the_matrix_product():
    matrix = sp.csr_array(np.vstack([np.ones(400), RANDOM.random((30, 400)) < 0.02]), dtype="f4")
    pairs = np.indices((31, 31)).reshape(2, -1).T
    np.testing.assert_allclose(row_dots(matrix, pairs), (matrix @ matrix.T).toarray().ravel())


def test_descent_equals_torchs_adam():
    ours, theirs = (torch.linspace(-1, 1, 5).requires_grad_() for _ in range(2))
    unused = torch.ones(2, requires_grad=True)
    descent, adam = (
        Descent([ours, unused], 0.1, 0.01),
        torch.optim.Adam([theirs], 0.1, weight_decay=0.01),
    )
    for _ in range(10):
        descent.step(ours.exp().sum())
        adam.zero_grad()
        theirs.exp().sum().backward()
        adam.step()
    torch.testing.assert_close(ours, theirs)
    assert unused.tolist() == [1, 1]
