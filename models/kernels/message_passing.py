"""Sparse products, attention weights and dropout, with gradients.

Each operation is defined in plain torch, which is also the path for other devices and
precisions. Single-precision CPU tensors take the Numba kernels instead.
"""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch.nn import functional

from bgat_pyro.models.kernels import message_kernels as kernels
from bgat_pyro.models.kernels.fused import as_array

# The number of values from which NumPy asks for huge pages.
_HUGE = 2**20


def fused(tensor: Tensor) -> bool:
    """Return whether the Numba kernels serve this tensor."""
    return tensor.is_cpu and tensor.dtype == torch.float32


def _empty(*shape: int) -> Tensor:
    """Return room for a kernel's output, starting at a cache line.

    NumPy asks for huge pages and torch does not, which on a large graph costs a page fault for
    every few rows.
    """
    size = math.prod(shape)
    if size < _HUGE:
        return torch.empty(shape, dtype=torch.float32, device="cpu")
    room = np.empty(size + 16, np.float32)
    return torch.from_numpy(room[-room.ctypes.data % 64 // 4 :][:size].reshape(shape))


class Pattern:
    """Where a sparse matrix has entries, called arcs: CSR row `starts` and `columns`."""

    def __init__(self, starts: np.ndarray, columns: np.ndarray, width: int, device: Any) -> None:
        self.starts = starts.astype(np.int64, copy=False)
        self.columns = columns.astype(np.int32, copy=False)
        self.size, self.width, self.device = len(starts) - 1, width, device

    @cached_property
    def index(self) -> Tensor:
        """Each arc's column and row, (2, arcs): PyG's ``edge_index``."""
        rows = np.repeat(np.arange(self.size), np.diff(self.starts))
        return torch.as_tensor(np.stack([self.columns, rows]), device=self.device)

    @cached_property
    def transposed(self) -> tuple[Pattern, np.ndarray]:
        """The transposed pattern, and the position here of each of its arcs."""
        arcs = np.arange(len(self.columns), dtype=np.int32)
        flipped = sp.csr_array((arcs, self.columns, self.starts), (self.size, self.width)).tocsc()
        return Pattern(flipped.indptr, flipped.indices, self.size, self.device), flipped.data


class Adjacency(Pattern):
    """An undirected graph with a self-loop at each node, from (E, 2) distinct edges."""

    def __init__(self, edges: np.ndarray, size: int, device: Any = "cpu") -> None:
        starts, columns, self.opposite, self.first = kernels.symmetric_rows(
            np.ascontiguousarray(edges, np.int64), size
        )
        super().__init__(starts, columns, size, device)

    @property
    def transposed(self) -> tuple[Pattern, np.ndarray]:
        return self, self.opposite

    @cached_property
    def degrees(self) -> Tensor:
        """Each node's degree with its self-loop, (N, 1)."""
        return torch.as_tensor(
            np.diff(self.starts)[:, None], dtype=torch.float32, device=self.device
        )

    @cached_property
    def symmetric_weights(self) -> Tensor:
        """`normalised` for the unweighted graph."""
        return self.normalised()

    def arc_values(self, by_edge: np.ndarray | float, loop: float) -> np.ndarray:
        """Return a value for each arc: its edge's in both directions, and `loop` on self-loops."""
        values = np.full(len(self.columns), loop, np.float32)
        values[self.first] = values[self.opposite[self.first]] = by_edge
        return values

    def normalised(self, by_edge: np.ndarray | float = 1.0, loop: float = 1.0) -> Tensor:
        """Return the (arcs, 1) weights of D^(-1/2) (A + loop I) D^(-1/2)."""
        values = self.arc_values(by_edge, loop)
        scale = np.maximum(np.add.reduceat(values, self.starts[:-1]), 1e-12) ** -0.5
        values *= scale[self.columns] * np.repeat(scale, np.diff(self.starts))
        return torch.as_tensor(values[:, None], device=self.device)


def _weighted_sum(
    pattern: Pattern, order: np.ndarray | None, weights: Tensor, values: Tensor
) -> Tensor:
    out = _empty(pattern.size, *values.shape[1:])
    kernels.weighted_sum(
        pattern.starts, pattern.columns, as_array(weights), order, as_array(values), out.numpy()
    )
    return out


class _Aggregate(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, pattern: Pattern, weights: Tensor, values: Tensor) -> Tensor:
        ctx.pattern = pattern
        ctx.save_for_backward(weights, values)
        return _weighted_sum(pattern, None, weights, values)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        pattern, (weights, values) = ctx.pattern, ctx.saved_tensors
        gradient, by_weight = gradient.contiguous(), None
        if ctx.needs_input_grad[1]:
            by_weight = _empty(*weights.shape)
            kernels.arc_dots(
                pattern.starts, pattern.columns, *map(as_array, (gradient, values, by_weight))
            )
        flipped, order = pattern.transposed
        return None, by_weight, _weighted_sum(flipped, order, weights, gradient)


def pad_lanes(values: Tensor) -> Tensor:
    """Pad the last dimension with zeros to whole vectors. Repeated products need it only once."""
    spare = -values.shape[-1] % kernels.LANES
    return functional.pad(values, (0, spare)) if spare else values


def aggregate(pattern: Pattern, weights: Tensor, values: Tensor) -> Tensor:
    """Eq. 2's sum: ``out[i, h] = Σ_j weights[(i, j), h] * values[j, h]``.

    `weights` is (arcs, heads). `values` is (N, heads, width), or (N, width) for one head.
    """
    if values.dim() == 2:
        return aggregate(pattern, weights, values.unsqueeze(1)).squeeze(1)
    if fused(values):
        padded = pad_lanes(values)
        out = _Aggregate.apply(pattern, weights, padded)
        return out if padded is values else out[..., : values.shape[-1]]
    columns, rows = pattern.index
    out = values.new_zeros((pattern.size, *values.shape[1:]))
    return out.index_add(0, rows, weights.unsqueeze(-1) * values[columns])


def diffuse(graph: Adjacency, weights: Tensor, values: Tensor, hops: int, restart: float) -> Tensor:
    """Repeat ``h ← (1 - restart) · aggregate(h) + restart · values`` for `hops` steps."""
    state = start = pad_lanes(values).unsqueeze(1)
    for _ in range(hops):
        state = aggregate(graph, weights, state).lerp_(start, restart)
    return state[:, 0, : values.shape[1]]


class _Attend(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, graph: Adjacency, source: Tensor, target: Tensor) -> Tensor:
        weights = _empty(len(graph.columns), source.shape[1])
        ctx.graph, ctx.group = graph, (0,) if source.shape[1] % kernels.LANES else kernels.EIGHT
        source, target = source.contiguous(), target.contiguous()
        kernels.shifted_scores(
            graph.starts, graph.columns, *map(as_array, (source, target, weights)), ctx.group
        )
        kernels.normalise_rows(graph.starts, weights.exp_().numpy(), ctx.group)
        ctx.save_for_backward(source, target, weights)
        return weights

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        graph, (source, target, weights) = ctx.graph, ctx.saved_tensors
        by_arc, by_end = _empty(*weights.shape), _empty(2, *source.shape)
        arrays = map(as_array, (source, target, weights, gradient, by_arc))
        kernels.softmax_backward(graph.starts, graph.columns, *arrays, ctx.group)
        kernels.end_sums(graph.starts, graph.opposite, by_arc.numpy(), by_end.numpy(), ctx.group)
        return None, *by_end


def attend(graph: Adjacency, source: Tensor, target: Tensor) -> Tensor:
    """Eq. 3: ``α[(i, j), h] = softmax_j LeakyReLU(source[j, h] + target[i, h])``."""
    if fused(source):
        return _Attend.apply(graph, source, target)
    from torch_geometric.utils import softmax

    columns, rows = graph.index
    scores = functional.leaky_relu(source[columns] + target[rows], kernels.SLOPE)
    return softmax(scores, rows, num_nodes=graph.size)


class _Drop(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, rate: float, seed: int) -> Tensor:
        ctx.rate, ctx.seed = rate, seed
        dropped = _empty(*values.shape)
        kernels.drop(as_array(values).ravel(), rate, seed, dropped.numpy().ravel())
        return dropped

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        return _Drop.apply(gradient, ctx.rate, ctx.seed), None, None


def dropout(values: Tensor, rate: float, active: bool = True) -> Tensor:
    """``torch.nn.functional.dropout``, drawing its seed from torch's generator."""
    if not active or rate == 0:
        return values
    if fused(values):
        return _Drop.apply(values, rate, int(torch.randint(2**62, (), device="cpu")))
    return functional.dropout(values, rate)


class SparseFeatures:
    """A sparse (N, F) matrix that multiplies and drops out like a dense tensor."""

    def __init__(self, pattern: Pattern, values: Tensor) -> None:
        self.pattern, self.values = pattern, values
        self.shape, self.device = (pattern.size, pattern.width), values.device

    def __matmul__(self, weight: Tensor) -> Tensor:
        return aggregate(self.pattern, self.values, weight)

    @cached_property
    def T(self) -> SparseFeatures:
        """The transpose."""
        pattern, order = self.pattern.transposed
        return SparseFeatures(pattern, self.values[torch.as_tensor(order, device=self.device)])

    def to_dense(self) -> Tensor:
        """Return the same matrix as a dense tensor."""
        columns, rows = self.pattern.index
        return self.values.new_zeros(self.shape).index_put((rows, columns), self.values[:, 0])


Features = Tensor | SparseFeatures


def as_features(matrix: np.ndarray | sp.csr_array, device: Any = "cpu") -> Features:
    """Move a dense or CSR matrix to `device`, in single precision."""
    if isinstance(matrix, np.ndarray):
        return torch.as_tensor(matrix, dtype=torch.float32, device=device)
    pattern = Pattern(matrix.indptr, matrix.indices, matrix.shape[1], device)
    values = torch.as_tensor(matrix.data[:, None], dtype=torch.float32, device=device)
    return SparseFeatures(pattern, values)


def drop_features(features: Features, rate: float, active: bool = True) -> Features:
    """Apply dropout to the stored values alone: a dropped zero is still zero."""
    if isinstance(features, Tensor):
        return dropout(features, rate, active)
    return SparseFeatures(features.pattern, dropout(features.values, rate, active))
