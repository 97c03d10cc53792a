"""What the block models share: starts, beliefs, block densities and matching of labels."""

from operator import itemgetter

import numpy as np
import scipy.sparse as sp
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from bgat_pyro.graph import Graph
from bgat_pyro.models.kernels.subspace import leading_vectors

SMALLEST_CONCENTRATION = 0.05
"""Below this, torch's Dirichlet and Beta draws underflow and are silently wrong."""

POWER_ROUNDS = 30
"""Of subspace iteration, two hops each. With fewer, a sparse graph's clusters are still noisy."""

SPARE_DIRECTIONS = 4
"""Iterated beside those wanted, which then converge faster."""

SHIFT = 0.5
"""Added to the eigenvalues, so that the negative ones of bipartite parts are never the largest."""

K_MEANS_STEPS, K_MEANS_TRIES = 15, 4
"""Enough for a start, which the engine refines."""

DOUBT = 0.1
"""The share of a spectral start that is spread over all communities, so that nodes can move."""


def check_beliefs(beliefs: np.ndarray, name: str = "beliefs") -> np.ndarray:
    """Return (N, K) non-negative weights as single-precision rows that sum to 1."""
    array = np.asarray(beliefs, np.float32)
    if array.ndim != 2 or not array.size:
        raise ValueError(f"{name} must have shape (N, K), not {array.shape}")
    totals = array.sum(1, keepdims=True)
    broken = ~(np.isfinite(totals[:, 0]) & (totals[:, 0] > 0) & (array >= 0).all(1))
    if broken.any():
        raise ValueError(f"{name} must be probabilities, but row {broken.argmax()} is not")
    return array / totals


def check_rows(array: np.ndarray, graph: Graph, name: str = "beliefs") -> None:
    """Refuse an array that has not one row for each node."""
    if len(array) != graph.num_nodes:
        raise ValueError(f"{name} has {len(array):,} rows, for {graph.num_nodes:,} nodes")


def regroup(beliefs: np.ndarray, communities: int) -> np.ndarray:
    """Turn beliefs about C classes into beliefs about K communities.

    With more communities, community k takes an equal share of class k mod C. With fewer, the
    K − 1 largest classes keep a community each, and the rest share the last.
    """
    classes = beliefs.shape[1]
    if communities >= classes:
        parent = np.arange(communities) % classes
        return beliefs[:, parent] / np.bincount(parent)[parent].astype(beliefs.dtype)
    by_size = np.argsort(-beliefs.sum(0), kind="stable")
    kept, pooled = np.sort(by_size[: communities - 1]), by_size[communities - 1 :]
    return np.column_stack([beliefs[:, kept], beliefs[:, pooled].sum(1)])


def adjacency(graph: Graph) -> sp.csr_array:
    """Return the sparse adjacency matrix, symmetric unless the graph is directed."""
    ones = np.ones(graph.num_edges, np.float32)
    matrix = sp.csr_array((ones, tuple(graph.edges.T)), shape=(graph.num_nodes,) * 2)
    return matrix if graph.directed else matrix + matrix.T


def undirected_adjacency(graph: Graph) -> sp.csr_array:
    """Return the symmetric adjacency matrix, in which a pair linked both ways counts twice."""
    links = adjacency(graph)
    return sp.csr_array(links + links.T) if graph.directed else links


def block_totals(
    graph: Graph, memberships: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (K, K) edges between communities, and their pairs under (N, 2) `weights`."""
    links = memberships.T @ (adjacency(graph) @ memberships)
    senders, receivers = weights[:, :1] * memberships, weights[:, 1:] * memberships
    sizes = (side.sum(0, dtype=np.float64) for side in (senders, receivers))
    return links, np.maximum(np.outer(*sizes) - senders.T @ receivers, 0)


def as_matrix(entries: Tensor, size: int, full: bool | None = None) -> Tensor:
    """Return a value for each block, (K, K, ...), from an upper triangle or the `full` matrix."""
    if entries.ndim == 2 if full is None else full:
        return entries
    rows, columns = torch.triu_indices(size, size, device=entries.device)
    place = rows.new_zeros(size, size)
    place[rows, columns] = place[columns, rows] = torch.arange(len(rows), device=entries.device)
    return entries.index_select(0, place.ravel()).view(size, size, *entries.shape[1:])


def as_entries(matrix: Tensor, directed: bool) -> Tensor:
    """Undo `as_matrix`."""
    return matrix if directed else matrix[tuple(torch.triu_indices(*matrix.shape[:2]))]


def spectral_points(
    graph: Graph, size: int, assortative: bool, generator: np.random.Generator
) -> np.ndarray:
    """Return a unit vector for each node, from up to `size` eigenvectors of the adjacency."""
    links = undirected_adjacency(graph)
    degrees = links.sum(1)
    # Adding the mean degree keeps dangling chains from taking the leading directions.
    scale = ((degrees + degrees.mean() + 1e-6) ** -0.5)[:, None]
    shape = graph.num_nodes, min(size + SPARE_DIRECTIONS, graph.num_nodes)
    start = torch.from_numpy(generator.standard_normal(shape, np.float32))
    shift = SHIFT if assortative else 0

    def twice(basis: Tensor) -> Tensor:
        rows = basis.numpy()
        for _ in range(2):
            rows = scale * (links @ (scale * rows)) + shift * rows
        return torch.from_numpy(rows)

    points = leading_vectors(twice, start, POWER_ROUNDS)[0][:, :size].numpy()
    return points / (np.linalg.norm(points, axis=1, keepdims=True) + 1e-12)


def spectral_clusters(
    graph: Graph,
    size: int,
    assortative: bool,
    generator: np.random.Generator,
    tries: int = K_MEANS_TRIES,
) -> np.ndarray:
    """Return each node's cluster, by k-means on `spectral_points`."""
    return cluster_points(
        spectral_points(graph, size, assortative, generator), size, generator, tries
    )


def cluster_points(
    points: np.ndarray, size: int, generator: np.random.Generator, tries: int = K_MEANS_TRIES
) -> np.ndarray:
    """Return each unit vector's cluster, from the best of `tries` runs of k-means."""
    return min((_k_means(points, size, generator) for _ in range(tries)), key=itemgetter(0))[1]


def spectral_memberships(
    graph: Graph, communities: int, assortative: bool, generator: np.random.Generator
) -> np.ndarray:
    """Return soft memberships from regularised spectral clustering of the edges alone."""
    return softened(spectral_clusters(graph, communities, assortative, generator), communities)


def softened(clusters: np.ndarray, communities: int) -> np.ndarray:
    """Return (N, K) memberships that put most of each node in its cluster."""
    return (1 - DOUBT) * np.eye(communities, dtype=np.float32)[clusters] + DOUBT / communities


def _k_means(
    points: np.ndarray, clusters: int, generator: np.random.Generator
) -> tuple[float, np.ndarray]:
    """Cluster unit vectors from k-means++ seeds; return the cost and each point's cluster."""
    centres = np.zeros((clusters, points.shape[1]), points.dtype)
    distance = np.ones(len(points))
    for k in range(clusters):
        centres[k] = points[generator.choice(len(points), p=distance / distance.sum())]
        distance = np.minimum(distance, np.maximum(1 - points @ centres[k], 1e-9))
    for _ in range(K_MEANS_STEPS):
        similarity = points @ centres.T
        nearest = similarity.argmax(1)
        centres = np.column_stack([np.bincount(nearest, axis, clusters) for axis in points.T])
        centres /= np.linalg.norm(centres, axis=1, keepdims=True) + 1e-12
    return -float(similarity.max(1).sum()), nearest


def count_occupied(memberships: Tensor) -> int:
    """Return the number of communities that are some node's largest."""
    return len(memberships.argmax(1).unique())


def matching_order(memberships: Tensor, reference: Tensor) -> Tensor:
    """Return the order of the columns of `memberships` that best overlaps `reference`."""
    overlap = (reference.T @ memberships).cpu().numpy()
    return torch.as_tensor(linear_sum_assignment(overlap, maximize=True)[1])
