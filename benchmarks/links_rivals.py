"""Rivals at finding missing edges. Each gives a function from some rows to their scores."""

import json
import os
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import QuantileTransformer, normalize
from sklearn.utils.extmath import randomized_svd
from torch_geometric.nn import GAE, GCN

import bgat_pyro as bp

Scores = Callable[[np.ndarray], np.ndarray]


def adjacency(edges: np.ndarray, size: int) -> sp.csr_array:
    """Return the symmetric adjacency matrix."""
    half = sp.csr_array((np.ones(len(edges), np.float32), tuple(edges.T)), (size, size))
    return half + half.T


def top_pairs(scores: Scores, graph: bp.Graph, k: int) -> np.ndarray:
    """Return the `k` best of all absent pairs."""
    size, keys, values = graph.num_nodes, [], []
    linked = adjacency(graph.edges, size)
    for rows in np.array_split(np.arange(size), 1 + size // 500):
        absent = (linked[rows].toarray() == 0) & (rows[:, None] < np.arange(size))
        flat = np.where(absent, scores(rows), -np.inf).ravel()
        best = np.argpartition(-flat, k)[:k]
        keys.append(best + rows[0] * size), values.append(flat[best])
    return np.column_stack(np.divmod(np.hstack(keys)[np.argsort(-np.hstack(values))[:k]], size))


def reduced_features(graph: bp.Graph) -> np.ndarray | None:
    """Return words as 64 TF-IDF directions, and other columns as normal scores."""
    if graph.features is None:
        return None
    x = sp.csr_matrix(graph.features)
    if x.shape[1] > 100 and x.nnz < 0.3 * np.prod(x.shape):
        left, values, _ = randomized_svd(
            TfidfTransformer().fit_transform(abs(x)), 64, random_state=0
        )
        z = left * values
    else:
        z = QuantileTransformer(n_quantiles=100, output_distribution="normal").fit_transform(
            x.toarray()
        )
        z = z.clip(-3, 3) / (z.clip(-3, 3).std(0) + 1e-9)
    return np.float32(z - z.mean(0))


def usual_scores(graph: bp.Graph) -> dict[str, Scores]:
    """Return the one-line scores, by name."""
    a = adjacency(graph.edges, graph.num_nodes)
    d = a.sum(1)
    root = sp.diags_array(d.clip(1) ** -0.5)
    s = (root @ a @ root).tocsr()
    left, values, right = randomized_svd(a, min(32, len(d) // 6), random_state=0)

    def shared(weights: np.ndarray) -> Scores:
        return lambda rows: (a[rows] @ sp.diags_array(weights) @ a).toarray()

    def jaccard(rows: np.ndarray) -> np.ndarray:
        common = (a[rows] @ a).toarray()
        return common / (d[rows, None] + d - common + 1e-9)

    def walk(rows: np.ndarray) -> np.ndarray:
        mass = start = np.float32(np.arange(len(d))[:, None] == rows)
        for _ in range(6):
            mass = 0.85 * (s @ mass) + start
        return mass.T

    def dots(first: np.ndarray, second: np.ndarray) -> Scores:
        return lambda rows: first[rows] @ second.T

    found = {
        "Adamic-Adar": shared(1 / np.log(d + 2)),
        "resource allocation": shared(1 / d.clip(1)),
        "Jaccard": jaccard,
        "paths of three": lambda rows: (a @ (s @ a[rows].toarray().T)).T,
        "random walk": walk,
        "low rank": dots(left * values, right.T),
    }
    if (z := reduced_features(graph)) is not None:
        own = normalize(z)
        near = normalize(own + s @ own + s @ (s @ own))
        found |= {"features": dots(own, own), "smoothed features": dots(near, near)}
    return found


def autoencoder(graph: bp.Graph, seed: int) -> Scores:
    """PyG's GAE, as in its example: a GCN of 32 and 16 units, and 200 epochs of Adam at 0.01."""
    torch.manual_seed(seed)
    data = graph.to_pyg()
    x = torch.eye(graph.num_nodes) if data.x is None else data.x / data.x.abs().amax(0).clamp(min=1)
    x = x.to_sparse() if x.shape[1] > 100 else x
    model = GAE(GCN(x.shape[1], 32, 2, 16, cached=True))
    optimiser = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(200):
        optimiser.zero_grad()
        random = torch.randint(graph.num_nodes, data.edge_index.shape)
        model.recon_loss(model.encode(x, data.edge_index), data.edge_index, random).backward()
        optimiser.step()
    z = model.encode(x, data.edge_index).detach().numpy()
    return lambda rows: z[rows] @ z.T


def graph_tool(graph: bp.Graph, seed: int) -> Scores:
    """The mean expected edges of graph-tool's degree-corrected block model, over its posterior."""
    job = {"nodes": graph.num_nodes, "edges": graph.edges.tolist(), "seed": seed}
    a, factors = adjacency(graph.edges, graph.num_nodes), []
    for blocks in in_graph_tool("links_graph_tool.py", job):
        members = np.float32(np.unique(blocks)[None] == np.array(blocks)[:, None])
        between = members.T @ (a @ members) + 0.5
        weights = members * (a.sum(1)[:, None] + 0.5) / between.sum(1)
        factors.append((weights @ between, weights))
    left, right = map(np.hstack, zip(*factors, strict=True))
    return lambda rows: left[rows] @ right.T


def measured_blocks(graph: bp.Graph, seed: int) -> Scores:
    """The share of sweeps of graph-tool's MeasuredBlockState that hold each pair."""
    rows = np.column_stack([graph.edges, np.ones((graph.num_edges, 2), int)]).tolist()
    job = {"nodes": graph.num_nodes, "directed": False, "rows": rows, "seed": seed}
    source, target, share = np.array(in_graph_tool("reports_graph_tool.py", job)).T
    found = sp.csr_array((share, (source.astype(int), target.astype(int))), (graph.num_nodes,) * 2)
    return lambda rows: (found + found.T)[rows].toarray()


def in_graph_tool(script: str, job: dict[str, Any]) -> Any:
    """Return what a script makes of `job`, in the Python that GRAPH_TOOL_PYTHON names."""
    python = os.environ.get("GRAPH_TOOL_PYTHON", "/usr/bin/python3")
    command = [python, "-W", "ignore", Path(__file__).with_name(script)]
    return json.loads(subprocess.check_output(command, input=json.dumps(job), text=True))
