"""Where a sparse matrix or a graph has its entries."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from bgat_pyro.models.kernels import message_kernels as kernels
from bgat_pyro.models.kernels.threads import spread


class Pattern:
    """Where a sparse matrix has entries, called arcs: CSR row `starts` and `columns`."""

    def __init__(self, starts: np.ndarray, columns: np.ndarray, width: int, device: Any) -> None:
        self.starts = starts.astype(np.int64, copy=False)
        self.columns = columns.astype(np.int32, copy=False)
        self.size, self.width, self.device = len(starts) - 1, width, device

    def run(self, kernel: Callable[..., None], cost: int, *arguments: Any) -> None:
        """Call a kernel on every row, with `starts` first. It handles `cost` values an arc."""
        spread(kernel, self.starts, cost, self.starts, *arguments)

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
    """An undirected graph with a self-loop at each node, from (E, 2) distinct edges.

    Each row starts with its self-loop. `opposite` is the position of each arc's reverse, and
    `first` that of each edge (i, j) in row i.
    """

    def __init__(self, edges: np.ndarray, size: int, device: Any = "cpu") -> None:
        edges = np.ascontiguousarray(edges, np.int64).reshape(-1, 2)
        starts = np.append(0, np.cumsum(np.bincount(edges.ravel(), minlength=size) + 1))
        if len(starts) != size + 1:
            raise IndexError(f"an edge names node {edges.max()}, but there are {size} nodes")
        columns, self.opposite = (np.empty(starts[-1], np.int32) for _ in range(2))
        self.first, loops = np.empty(len(edges), np.int32), starts[:-1]
        columns[loops], self.opposite[loops] = np.arange(size), loops
        kernels.place_arcs(edges, loops + 1, columns, self.opposite, self.first)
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
