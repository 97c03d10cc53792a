"""The feature scalings with which a GCN or a GAT is usually run."""

import numpy as np
import scipy.sparse as sp

from bgat_pyro.models.inputs.features import Balance, Matrix, Scales, as_dense, stored


def row_normalised(features: Matrix | None, num_nodes: int, like: Matrix | None = None) -> Matrix:
    """Return rows that sum to 1, or one-hot nodes.

    Features with negative values are not counts, and are standardised by column instead, on the
    scales of the features `like` if those are given.
    """
    if features is None:
        return sp.eye_array(num_nodes, dtype=np.float32, format="csr")
    like = features if like is None else like
    if like.min() >= 0:
        return stored(sp.diags_array(1 / np.maximum(features.sum(axis=1), 1e-30)) @ features)
    if isinstance(like, np.ndarray):
        return Scales.learn(like, compress=False)(as_dense(features))
    return Balance.learn(like, compress=False)(features)


def column_scaled(features: Matrix | None, num_nodes: int) -> Matrix:
    """Return `row_normalised`'s alternative: counts with each column's largest value at 1."""
    if features is None or features.min() < 0:
        return row_normalised(features, num_nodes)
    largest = as_dense(features.max(axis=0)).ravel()
    return stored(features @ sp.diags_array(1 / np.maximum(largest, 1e-30)))
