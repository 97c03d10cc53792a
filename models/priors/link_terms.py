"""The terms of the default link model. None of a pair's terms has seen that pair."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import scipy.sparse as sp
import torch

from bgat_pyro.graph import Graph
from bgat_pyro.models.budget import affordable
from bgat_pyro.models.inputs.embedding import unit_rows
from bgat_pyro.models.inputs.nodes import Nodes
from bgat_pyro.models.kernels.neighbours import nearest_pairs
from bgat_pyro.models.kernels.row_dots import row_dots
from bgat_pyro.models.priors.link_blocks import HeldOutBlocks
from bgat_pyro.models.priors.link_paths import Neighbourhoods, entries

DIRECTIONS = 48
ROWS = 2**10
ALIKE = 10
RELEARNT_NODES = 10_000


@dataclass(frozen=True, eq=False)
class Likeness:
    """The nodes' features as unit `vectors`, and as rows of `words` if they are sparse."""

    vectors: np.ndarray
    words: sp.csr_array | None

    @classmethod
    def of(cls, nodes: Nodes) -> Self | None:
        """Return the features of `nodes`, if they have any."""
        if nodes.transforms is None:
            return None
        vectors = nodes.components * nodes.transforms.principal.variances**0.25
        words = nodes.balanced if sp.issparse(nodes.balanced) else None
        return cls(unit_rows(vectors[:, :DIRECTIONS]).numpy(force=True), words)


@dataclass(frozen=True, eq=False)
class Evidence:
    """What the terms are read from: each observed edge's weight, the blocks and the features."""

    weights: np.ndarray
    blocks: HeldOutBlocks
    likeness: Likeness | None


class LinkTerms:
    """Measures pairs of a graph's nodes."""

    def __init__(self, graph: Graph, evidence: Evidence, around: Neighbourhoods | None = None):
        self.graph, self.evidence, self.likeness = graph, evidence, evidence.likeness
        self.around = around or Neighbourhoods(graph, evidence.weights)
        if self.likeness is not None:
            self._contexts = self.likeness.vectors + self.around.either @ self.likeness.vectors

    @classmethod
    def learn(cls, graph: Graph, weights: np.ndarray, likeness: Likeness | None) -> Self:
        """Fit the blocks to `graph` with these edge `weights`. Draws from torch's seed."""
        around = Neighbourhoods(graph, weights)
        return cls(graph, Evidence(weights, HeldOutBlocks.learn(around.arcs), likeness), around)

    @property
    def names(self) -> list[str]:
        """The term to which each column of `table` belongs."""
        terms = self.columns(self.graph.edges[:0], None)
        return [name for name, columns in terms.items() for _ in columns]

    @cached_property
    def alike(self) -> np.ndarray | None:
        """Pairs of each node and a few like it, in their own and their neighbours' features."""
        if self.likeness is None:
            return None
        vectors = self.likeness.vectors
        contexts = unit_rows(torch.from_numpy(vectors + self.around.either.sign() @ vectors))
        points = unit_rows(contexts.add_(torch.from_numpy(vectors)))
        return nearest_pairs(points, affordable(8 * len(points), ALIKE // 2, ALIKE))

    def reweighted(self, weights: np.ndarray) -> "LinkTerms":
        """Return these terms, read from other edge `weights`. A large graph keeps its blocks."""
        if self.graph.num_nodes <= RELEARNT_NODES:
            terms = LinkTerms.learn(self.graph, weights, self.likeness)
        else:
            terms = LinkTerms(self.graph, replace(self.evidence, weights=weights))
        vars(terms)["alike"] = self.alike
        return terms

    def table(self, pairs: np.ndarray, paths: np.ndarray | None = None) -> np.ndarray:
        """Return a row for each of the (M, 2) `pairs`, whose `paths` may be counted already."""
        terms = self.columns(pairs, paths).values()
        return np.array([column for columns in terms for column in columns], np.float32).T

    def columns(self, pairs: np.ndarray, paths: np.ndarray | None) -> dict[str, list[np.ndarray]]:
        """Return the columns of `table`, by term."""
        around, kinds = self.around, self.graph.node_types
        paths = (around.paths(pairs) if paths is None else paths).T
        own = entries(around.either, pairs)
        degrees = (around.degrees[pairs.T, 0] - own).clip(0)
        low, high = np.minimum(*degrees), np.maximum(*degrees)
        typical = around.typical
        terms = {
            "communities": self.evidence.blocks.log_lifts(pairs),
            "degrees": [np.log(low + 0.5), np.log(high + 0.5)],
            "shared neighbours": [
                np.log1p(2 * paths[0]),
                np.log1p(4 * typical * paths[1]),
                np.sqrt(paths[0] / (low + 0.5)),
                np.sqrt(paths[0] / (high + 0.5)),
                paths[4],
            ],
            "paths of three steps": [
                np.log1p(4 * typical**2 * paths[2]),
                np.log1p(4 * typical * paths[3]),
                np.sqrt(paths[3] / np.sqrt((low + 0.5) * (high + 0.5))),
            ],
        }
        if around.directed:
            ahead, back = entries(around.arcs, pairs), entries(around.arcs, pairs[:, ::-1])
            source, target = around.degrees[pairs.T, 1:].transpose(0, 2, 1)
            sides = source[0] - ahead, target[1] - ahead, source[1] - back, target[0] - back
            terms["degrees"] += [np.log(side.clip(0) + 0.5) for side in sides]
            terms["shared neighbours"].append(np.log1p(typical * paths[5]))
            terms["paths of three steps"].append(np.log1p(4 * typical * paths[6]))
            terms["the tie back"] = [back]
        if kinds is not None:
            ends = kinds[pairs.T]
            terms["kinds of node"] = [
                column
                for kind in np.argsort(-np.bincount(kinds))[:4]
                for column in ((ends == kind).sum(0), ((ends == kind) * np.log1p(degrees)).sum(0))
            ]
        if self.likeness is not None:
            direct, *contexts = self._likeness(self.likeness.vectors, pairs, own)
            terms["features"], terms["neighbours' features"] = [direct], contexts
            if self.likeness.words is not None:
                terms["features"].append(np.sqrt(row_dots(self.likeness.words, pairs).clip(0)))
        return terms

    def _likeness(self, vectors: np.ndarray, pairs: np.ndarray, own: np.ndarray) -> np.ndarray:
        """Return the cosine of two nodes, of their neighbourhoods, and of each with the other's."""
        found = np.empty((3, len(pairs)), np.float32)
        for first in range(0, len(pairs), ROWS):
            rows = slice(first, first + ROWS)
            ends = torch.from_numpy(vectors.take(pairs[rows].T, 0))
            others = ends.flip(0)
            near = torch.from_numpy(self._contexts.take(pairs[rows].T, 0))
            near = unit_rows(near.addcmul_(torch.from_numpy(own[rows, None]), others, value=-1))
            found[0, rows] = (ends[0] * ends[1]).sum(1)
            found[1, rows] = (near[0] * near[1]).sum(1)
            found[2, rows] = (near * others).sum(2).mean(0)
        return found
