"""What an analyst would try in ten minutes with scikit-learn. None of it uses our model."""

import numpy as np
import scipy.sparse as sp
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import QuantileTransformer, normalize, scale
from sklearn.utils.extmath import randomized_svd

from bgat_pyro.graph import Graph

_DIRECTIONS = 64


class Rivals:
    """Six quick classifiers on one graph, sharing the tables that need no labels."""

    def __init__(self, graph: Graph) -> None:
        size = graph.num_nodes
        links = sp.csr_array((np.ones(graph.num_edges), tuple(graph.edges.T)), (size, size))
        self.links = ((links + links.T) > 0).astype(float)
        self.degrees = self.links.sum(axis=1)
        self.walk = normalize(self.links, "l1")
        regularised = self._normalised(self.degrees.mean())
        self.position = _leading(regularised, min(_DIRECTIONS, size // 4))
        self.roles = scale(self._with_hops(np.log1p(self.degrees)[:, None]))
        self.own = None if graph.features is None else _prepared(sp.csr_array(graph.features))

    @property
    def names(self) -> list[str]:
        """The rivals that can run on this graph."""
        always = ["propagation", "position", "roles", "trees"]
        return always if self.own is None else [*always, "features", "hops"]

    def probabilities(self, name: str, labels: np.ndarray) -> np.ndarray:
        """Return one rival's (N, K) probabilities from `labels`, -1 being unknown."""
        known = labels >= 0
        seeds = np.eye(labels.max() + 1)[labels] * known[:, None]
        if name == "propagation":
            return self._propagated(seeds)
        hops = [] if self.own is None else [self._with_hops(self.own)]
        if name == "trees":
            counts = self.links @ seeds
            counts /= counts.sum(axis=1, keepdims=True) + 1
            table = np.hstack([self.roles, self.position[:, :32], counts, *hops])
            leaf = 1 + int(known.sum() > 500)
            model = ExtraTreesClassifier(
                200, min_samples_leaf=leaf, max_features=0.2, random_state=0
            )
        else:
            tables = {"position": [self.position], "roles": [self.roles], "features": [self.own]}
            [table] = tables.get(name, hops)
            model = LogisticRegression(C={"position": 10, "roles": 1}.get(name, 0.5), max_iter=1000)
        return model.fit(table[known], labels[known]).predict_proba(table)

    def _normalised(self, added: float) -> sp.csr_array:
        root = sp.diags_array(np.maximum(self.degrees + added, 1e-9) ** -0.5)
        return root @ self.links @ root

    def _with_hops(self, table: np.ndarray) -> np.ndarray:
        near = self.walk @ table
        return np.hstack([table, near, self.walk @ near])

    def _propagated(self, seeds: np.ndarray) -> np.ndarray:
        step, mass = self._normalised(0), seeds
        for _ in range(30):
            mass = 0.9 * (step @ mass) + 0.1 * seeds
        return normalize(mass + 1e-12, "l1")


def _leading(matrix: sp.csr_array, count: int) -> np.ndarray:
    vectors, values, _ = randomized_svd(matrix, count, n_iter=5, random_state=0)
    return normalize(vectors * values)


def _prepared(features: sp.csr_array) -> np.ndarray:
    """Reduce words to their leading TF-IDF directions, and rank-scale any other columns."""
    rows, columns = features.shape
    if columns > 100 and features.nnz < 0.3 * rows * columns:
        return 4 * _leading(TfidfTransformer().fit_transform(abs(features)), _DIRECTIONS)
    return scale(
        QuantileTransformer(n_quantiles=100, random_state=0).fit_transform(features.toarray())
    )
