"""How much more a pair of nodes looks like a real edge than like a random pair.

Labels play no part here, so cross-validation on them stays honest.
"""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
import torch
from scipy.optimize import minimize
from scipy.special import expit
from torch import Tensor

from bgat_pyro.models.inputs.embedding import unit_rows
from bgat_pyro.models.inputs.features import Matrix
from bgat_pyro.models.kernels.patterns import Adjacency
from bgat_pyro.models.kernels.products import aggregate
from bgat_pyro.models.kernels.row_dots import row_dots

# Edges and random pairs that the comparison is fitted on.
_SAMPLE = 10_000
_CHUNK = 4096
# The share of real edges that look exactly like random pairs. No edge is certainly false.
_LOOKALIKES = 0.05
_RIDGE, _FLOOR_PRICE = 0.1, 0.01
_FLOOR_RANGE = (0.01, 0.9)
# The logarithm of a count of common neighbours bends at a third of one.
_COMMON_GAIN = 3.0


@dataclass(frozen=True, eq=False)
class PairEvidence:
    """What features and neighbourhoods say about pairs of nodes, with direction dropped.

    Attributes
    ----------
    edges, ratios
        The observed edges, and each one's likelihood ratio, real against random.
    candidates, odds
        The likeliest absent pairs, and the odds that pairs like them are observed edges.
    random_pairs
        Random pairs with the degrees of the observed edges' ends.
    """

    edges: np.ndarray
    ratios: np.ndarray
    candidates: np.ndarray
    odds: np.ndarray
    random_pairs: np.ndarray


class PairJudge:
    """Likelihood ratios, real edge against random pair, learnt from one graph.

    A pair is measured by its common neighbours, by the likeness of its two ends' features, and by
    the likeness of their neighbourhoods *with the edge left out*. Random pairs join the ends of
    two different edges, so they have the degrees of real edges and lose one neighbour likewise.

    Parameters
    ----------
    edges
        The (E, 2) undirected observed edges.
    features
        Balanced features, or None.
    points
        Unit-length coordinates from the features or, without any, from the edges.

    Attributes
    ----------
    ratios
        Each observed edge's likelihood ratio.
    separation
        By how many deviations edges differ from random pairs, in the measure that differs most.
    context
        Each node's coordinates, summed with its neighbourhood's.
    """

    def __init__(
        self,
        edges: np.ndarray,
        graph: Adjacency,
        features: Matrix | None,
        points: Tensor,
        generator: np.random.Generator,
    ) -> None:
        self.edges, self.features, self.points, self.size = edges, features, points, graph.size
        self.degrees = np.diff(graph.starts) - 1
        arcs = graph.arc_values(1.0, loop=0.0)
        values = arcs * (np.log(2 + self.degrees) ** -0.5).astype(np.float32)[graph.columns]
        self.neighbours = sp.csr_array(
            (values, graph.columns.copy(), graph.starts), (self.size,) * 2
        )
        self.neighbours.sort_indices()

        # Coordinates made from the edges have seen each edge already, and get no second hop.
        ones = torch.as_tensor(arcs[:, None], device=graph.device)
        self.inner = (
            points if features is None else unit_rows(points + aggregate(graph, ones, points))
        )
        self.context = points + aggregate(graph, ones, self.inner)

        # An end is a position in edges.ravel(); the other end of its edge is at position ^ 1.
        nodes, ends = edges.ravel(), generator.integers(edges.size, size=(_SAMPLE, 2))
        ends = ends[(nodes[ends[:, 0]] != nodes[ends[:, 1]]) & (ends[:, 0] != ends[:, 1] ^ 1)]
        self.random_pairs = nodes[ends]
        observed = self._measure(edges, left_out=edges[:, ::-1])
        random = self._measure(self.random_pairs, left_out=nodes[ends ^ 1])
        self.coefficients = _fit_tilt(observed[generator.permutation(len(edges))[:_SAMPLE]], random)
        # Measures that have not seen the edge: without features, only the common neighbours.
        blind = slice(None) if features is not None else slice(1)
        gaps = observed[:, blind].mean(axis=0) - random[:, blind].sum(axis=0) / max(len(random), 1)
        self.separation = float((abs(gaps) / (observed[:, blind].std(axis=0) + 1e-3)).max())
        self.ratios = (_LOOKALIKES + (1 - _LOOKALIKES) * self._tilt(observed)).astype(np.float32)

    def absent_odds(self, pairs: np.ndarray) -> np.ndarray:
        """Return the odds that pairs measured like these absent ones are observed edges."""
        by_chance = (self.degrees[pairs] + 0.5).prod(axis=1) / (self.edges.size + self.size)
        return by_chance * self._tilt(self._measure(pairs, left_out=None))

    def _tilt(self, measures: np.ndarray) -> np.ndarray:
        return np.exp((self.coefficients[0] + measures @ self.coefficients[1:]).clip(-20, 15))

    def _measure(self, pairs: np.ndarray, left_out: np.ndarray | None) -> np.ndarray:
        """Return a row of measures for each pair, whose ends ignore their `left_out` neighbours."""

        def rows(table: Tensor, nodes: np.ndarray, at: int) -> Tensor:
            chunk = torch.as_tensor(nodes[at : at + _CHUNK].T.ravel(), device=table.device)
            return table.index_select(0, chunk)

        def likeness(ends: Tensor) -> np.ndarray:
            return torch.mul(*ends.chunk(2)).sum(1).cpu().numpy()

        out = np.zeros((len(pairs), 4), np.float32)
        out[:, 0] = np.log1p(_COMMON_GAIN * row_dots(self.neighbours, pairs))
        if sp.issparse(self.features):
            out[:, 1] = np.sqrt(row_dots(self.features, pairs).clip(0))
        for at in range(0, len(pairs), _CHUNK):
            rest = rows(self.context, pairs, at)
            if left_out is not None:
                rest -= rows(self.inner, left_out, at)
            out[at : at + _CHUNK, 2] = likeness(rest.div_(rest.norm(dim=1, keepdim=True) + 1e-3))
            if self.features is not None:
                out[at : at + _CHUNK, 3] = likeness(rows(self.points, pairs, at))
        return out


def _fit_tilt(observed: np.ndarray, random: np.ndarray) -> np.ndarray:
    """Fit density(observed) / density(random) = ε + (1 - ε) exp(c₀ + c · measures); return c.

    The floor ε lets random edges among the observed ones pass without blunting the tilt. Where the
    measures say little, ε is not identified, and a small price on it settles for "no evidence".
    """
    if len(random) == 0:
        return np.zeros(1 + observed.shape[1])
    design = np.column_stack([np.ones(len(observed) + len(random)), np.vstack([observed, random])])
    is_edge = np.arange(len(design)) < len(observed)
    share = np.where(is_edge, 1 / len(observed), 1 / len(random))
    ridge, price = _RIDGE / len(observed), _FLOOR_PRICE

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        floor, coefficients = parameters[0], parameters[1:]
        tilt = np.exp((design @ coefficients).clip(-30, 30))
        ratio = floor + (1 - floor) * tilt
        value = share @ (np.log1p(ratio) - is_edge * np.log(ratio))
        slope = share * (expit(np.log(ratio)) - is_edge) / ratio
        by_coefficient = (1 - floor) * (slope * tilt) @ design + 2 * ridge * coefficients
        value += price * floor + ridge * coefficients @ coefficients
        return value, np.append(slope @ (1 - tilt) + price, by_coefficient)

    start = np.append(_LOOKALIKES, np.zeros(design.shape[1]))
    bounds = [_FLOOR_RANGE] + [(None, None)] * design.shape[1]
    found = minimize(loss, start, jac=True, bounds=bounds, method="L-BFGS-B", tol=1e-6)
    return found.x[1:]
