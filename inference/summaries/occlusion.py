"""Running a fitted model on one node's surroundings, with one thing taken out."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.sparse as sp
import torch

from bgat_pyro.graph import Graph
from bgat_pyro.inference.config import Config
from bgat_pyro.inference.isolation import isolated
from bgat_pyro.inference.prediction import predictor_for
from bgat_pyro.inference.predictor import zetas
from bgat_pyro.inference.state import State
from bgat_pyro.inference.training.batches import reachable
from bgat_pyro.models.inputs.undirected import undirected
from bgat_pyro.models.kernels.patterns import Adjacency

_NEAREST_NODES = 600


class Surroundings:
    """The nodes nearest to `row`, on which the log odds of one class over another are measured."""

    def __init__(
        self, graph: Graph, state: State, config: Config, row: int, contest: tuple[int, int]
    ) -> None:
        self.fitted, self.state, self.config, self.row, self.contest = (
            graph,
            state,
            config,
            row,
            contest,
        )
        whole = Adjacency(undirected(graph.edges, graph), graph.num_nodes)
        self.rows = reachable(whole, np.array([row]), _NEAREST_NODES, np.random.default_rng(0))
        linked = whole.columns[whole.starts[row] + 1 : whole.starts[row + 1]]
        self.neighbours = self.rows[np.isin(self.rows, linked)]
        self.graph = _among(graph, self.rows)
        self.features = None if graph.features is None else graph.features[self.rows]
        [self.zeta] = zetas(state.priors, 1)
        self.whole = self._log_odds(self.graph, self.features)

    def without_edge_to(self, neighbour: int) -> float:
        """Return what the log odds lose without the edges between the node and `neighbour`."""
        kept = ~np.isin(self.rows[self.graph.edges], [self.row, neighbour]).all(axis=1)
        return self.whole - self._log_odds(
            self.graph.with_edges(self.graph.edges[kept]), self.features
        )

    def without_column(self, column: int, blank: float) -> float:
        """Return what the log odds lose with `blank` in `column`, at the node and around it."""
        assert self.features is not None
        rows = np.arange(1 + len(self.neighbours))
        gaps = blank - sp.csr_array(self.features[:, [column]]).toarray()[rows, 0]
        change = sp.csr_array((gaps, (rows, np.full(len(rows), column))), self.features.shape)
        return self.whole - self._log_odds(
            self.graph, (self.features + change).astype(self.features.dtype)
        )

    def _log_odds(self, graph: Graph, features: Any) -> float:
        with isolated(0), torch.no_grad():
            model = predictor_for(graph, features, self.fitted, self.state, self.config)
            logits = model.at_mean(self.zeta)
            return float(logits[0, self.contest[0]] - logits[0, self.contest[1]])


def _among(graph: Graph, rows: np.ndarray) -> Graph:
    """Return the graph among `rows`, in order, with its attributes and without its features."""
    place = np.full(graph.num_nodes, -1)
    place[rows] = np.arange(len(rows))
    inside = ((ends := place[graph.edges]) >= 0).all(axis=1)

    def named(codes: np.ndarray | None, names: Any, which: np.ndarray) -> Any:
        return None if codes is None else names[codes[which]].to_numpy()

    return Graph(
        ends[inside],
        ids=graph.ids[rows],
        directed=graph.directed,
        weights=None if graph.weights is None else graph.weights[inside],
        edge_types=named(graph.edge_types, graph.edge_type_names, inside),
        node_types=named(graph.node_types, graph.node_type_names, rows),
    )
