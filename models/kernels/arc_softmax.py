"""Attention weights: a softmax over each node's arcs, with gradients."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from bgat_pyro.models.kernels import message_kernels as kernels
from bgat_pyro.models.kernels.fused import as_array, fused, room
from bgat_pyro.models.kernels.patterns import Adjacency


class _Attend(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, graph: Adjacency, source: Tensor, target: Tensor, bias: Tensor | None
    ) -> Tensor:
        weights = room(len(graph.columns), source.shape[1])
        ctx.graph, ctx.group = graph, (0,) if source.shape[1] % kernels.LANES else kernels.EIGHT
        ctx.cost = kernels.LANES * source.shape[1] // len(ctx.group)
        source, target = source.contiguous(), target.contiguous()
        added = room(0, 0) if bias is None else bias
        arrays = map(as_array, (source, target, added, weights))
        graph.run(kernels.shifted_scores, ctx.cost, graph.columns, *arrays, ctx.group)
        graph.run(kernels.normalise_rows, ctx.cost, weights.exp_().numpy(), ctx.group)
        ctx.save_for_backward(source, target, weights)
        return weights

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        graph, (source, target, weights) = ctx.graph, ctx.saved_tensors
        by_arc, by_end = room(*weights.shape), room(2, *source.shape)
        by_bias = room(*weights.shape) if ctx.needs_input_grad[3] else room(0, 0)
        arrays = map(as_array, (source, target, weights, gradient, by_arc, by_bias))
        graph.run(kernels.softmax_backward, ctx.cost, graph.columns, *arrays, ctx.group)
        sums = graph.opposite, by_arc.numpy(), by_end.numpy()
        graph.run(kernels.end_sums, ctx.cost, *sums, ctx.group)
        return None, *by_end, by_bias if ctx.needs_input_grad[3] else None


def attend(graph: Adjacency, source: Tensor, target: Tensor, bias: Tensor | None = None) -> Tensor:
    """Eq. 3: ``α[(i, j), h] = softmax_j (LeakyReLU(source[j, h] + target[i, h]) + bias)``.

    `source` and `target` are (N, heads). `bias` is (arcs, heads), or broadcasts to that.
    """
    if bias is not None:
        bias = bias.to(source).expand(len(graph.columns), source.shape[1])
    if fused(source):
        return _Attend.apply(graph, source, target, bias)
    from torch_geometric.utils import softmax

    columns, rows = graph.index
    scores = functional.leaky_relu(source[columns] + target[rows], kernels.SLOPE)
    return softmax(scores if bias is None else scores + bias, rows, num_nodes=graph.size)
