"""A block model with hard memberships and labels, fitted by message passing and EM.

It gives the engine its start and the stack its held-out scores. Rates here are relative to a
random graph with the same node `sizes`: the degrees if the model corrects for them, else equal.
"""

import numpy as np
import torch
from torch import Tensor

from bgat_pyro.models.budget import thinned
from bgat_pyro.models.experts.labels import MANY_CLASSES
from bgat_pyro.models.experts.views import SMOOTH
from bgat_pyro.models.inputs.graph_sample import GraphSample
from bgat_pyro.models.kernels.belief_kernels import sweep_beliefs
from bgat_pyro.models.kernels.by_rows import ROWS, by_rows
from bgat_pyro.models.kernels.products import aggregate, pad_lanes

# Rounds of EM, and sweeps in each.
_ROUNDS, _SWEEPS = 6, 3
_CAVITY_ROUNDS, _CAVITY_SWEEPS = 14, 2
# From the labels alone, rates start this far past the point at which blocks become detectable, and
# stay there for a few rounds, while the labels' influence grows.
_PAST_THRESHOLD, _FROZEN_ROUNDS = 1.2, 4
# A node hears its own echo in about 1/degree of a message, which matters below this mean degree.
_SPARSE_DEGREE = 16
# Arcs × (blocks + 3)², past which leaving out the echo costs too much time. With degree correction
# it is twice this, so that the two default priors do not give it up at the same size.
_CAVITY_WORK = 8_000_000
# Each block rate is shrunk towards a random graph's by this many edges.
_PRIOR_EDGES = 0.5
_DAMPING = 0.5
# The sweeps end once they move the beliefs by less than this.
_SETTLED = 0.03


def propagate(
    sample: GraphSample, relations: Tensor, evidence: Tensor, start: Tensor, corrected: bool
) -> Tensor:
    """Return the log-likelihood of each node's edges under each block, (N, sets, blocks).

    `evidence` is the likelihood of each node's label, and `start` the first beliefs, in that shape.
    """
    arcs, blocks = len(relations), evidence.shape[2]
    limit = _CAVITY_WORK * (2 if corrected else 1)
    sparse = arcs <= _SPARSE_DEGREE * sample.size and arcs * (blocks + 3) ** 2 <= limit
    # Where features are smooth across edges, other experts know more than blocks ever will.
    if not sparse or relations.shape[1] > 1 or sample.smoothness >= SMOOTH or blocks == 1:
        return _mean_field(sample, relations, evidence, start, corrected)
    sizes = node_sizes(sample, relations, corrected)[:, 0].double().numpy() + 1e-12
    found, homophilies = [], [0, 1, -1]
    for known, guess in zip(evidence.unbind(1), start.unbind(1), strict=True):
        tried = [
            _cavity(sample, relations[:, 0].numpy(), sizes, known, guess, way)
            for way in homophilies
        ]
        # The first set of labels settles how the others start.
        best = int(np.argmax([run[0] for run in tried]))
        homophilies, scores = [homophilies[best]], tried[best][1]
        found.append(torch.from_numpy(scores).float())
    return torch.stack(found, dim=1)


def edge_scores(
    sample: GraphSample, relations: Tensor, beliefs: Tensor, rates: Tensor, sizes: Tensor
) -> Tensor:
    """Return log p(a node's edges and non-edges | its block, the others' `beliefs`).

    `beliefs` is (N, sets, blocks), `rates` (R, sets, own block, other's block), and `sizes` (N, R).
    """
    volumes = (sizes / sizes.sum(0).clamp_min(1e-9)).T @ beliefs.flatten(1)
    field = torch.einsum("rsl,rskl->rsk", volumes.unflatten(1, beliefs.shape[1:]), rates).flatten(1)

    def told(rows: Tensor) -> Tensor:
        expected = torch.einsum("nsl,rskl->nrsk", rows, rates)
        return pad_lanes(expected.clamp_min_(1e-12).log_().flatten(2))

    def summed(heard: Tensor, size: Tensor) -> Tensor:
        return heard.sum(1)[:, : field.shape[1]].addmm(size, field, alpha=-1)

    heard = aggregate(sample.adjacency, relations, by_rows(told, beliefs))
    return by_rows(summed, heard, sizes).unflatten(1, beliefs.shape[1:])


def node_sizes(sample: GraphSample, relations: Tensor, corrected: bool) -> Tensor:
    """Return the (N, R) number of edges that each node is expected to have in each relation."""
    degrees = sample.totals(relations)
    total = degrees.sum(1, keepdim=True)
    shares = degrees.sum(0) / total.sum().clamp_min(1e-9)
    return (total if corrected else total.mean().expand_as(total)) * shares


def _shrunk(pairs: Tensor, volumes: Tensor) -> Tensor:
    """Turn (..., blocks, blocks) edge counts into relative rates, given blocks' shares of size."""
    chance = pairs.sum((-2, -1), keepdim=True) * volumes[..., :, None] * volumes[..., None, :]
    return (pairs + _PRIOR_EDGES) / (chance + _PRIOR_EDGES)


def _mean_field(
    sample: GraphSample, relations: Tensor, evidence: Tensor, start: Tensor, corrected: bool
) -> Tensor:
    sizes, logs, beliefs = node_sizes(sample, relations, corrected), evidence.log(), start
    shares = sizes.sum(1) / sizes.sum().clamp_min(1e-9)
    rounds, sweeps = _ROUNDS if sample.smoothness < SMOOTH else _ROUNDS // 2, _SWEEPS
    if start.shape[2] > MANY_CLASSES:
        rounds = sweeps = 1
    some = thinned(torch.arange(sample.size), 1 + sample.size // ROWS)
    for turn in range(rounds):
        near = sample.sums(relations, beliefs.flatten(1)).unflatten(2, beliefs.shape[1:])
        pairs = torch.einsum("nsk,nrsl->rskl", beliefs, near)
        rates = _shrunk(pairs, torch.einsum("n,nsk->sk", shares, beliefs))
        for sweep in range(sweeps):
            scores = edge_scores(sample, relations, beliefs, rates, sizes)
            if (turn + 1, sweep + 1) == (rounds, sweeps):
                break
            before, beliefs = beliefs[some], by_rows(_damped, beliefs, logs, scores)
            moved = (beliefs[some] - before).abs_().sum(2).mean() / 2 / (1 - _DAMPING)
            if sample.is_large and moved < _SETTLED:
                return scores
    return scores


def _damped(beliefs: Tensor, logs: Tensor, scores: Tensor) -> Tensor:
    # Softmax is several times faster along the long axis of the transpose.
    latest = (logs + scores).permute(2, 0, 1).contiguous().softmax(0).permute(1, 2, 0)
    return beliefs.lerp(latest, 1 - _DAMPING)


def _cavity(
    sample: GraphSample,
    trust: np.ndarray,
    sizes: np.ndarray,
    evidence: Tensor,
    guess: Tensor,
    homophily: int,
) -> tuple[float, np.ndarray]:
    """Return Bethe's approximation to the log evidence, and the scores of one label set.

    With `homophily` 0 it starts at `guess`. Else it starts from the labels alone, assuming that
    blocks link to themselves (1) or to each other (-1), which finds far fainter blocks.
    """
    graph, count, known = (
        sample.adjacency,
        evidence.shape[1],
        evidence.double().contiguous().numpy(),
    )
    beliefs = (
        known / known.sum(1, keepdims=True) if homophily else guess.double().contiguous().numpy()
    )
    degrees = np.diff(graph.starts) - 1
    strength = (
        homophily * _PAST_THRESHOLD / max(degrees @ degrees / max(degrees.sum(), 1) - 1, 1) ** 0.5
    )
    rates = (1 + strength * (count * np.eye(count) - 1)).clip(0.02)
    sent, volumes = beliefs.repeat(degrees + 1, axis=0), sizes @ beliefs / sizes.sum()
    # On a map, the borders between blocks go on moving slowly. A small graph can wait for them.
    tolerance = _SETTLED * min(len(trust) * (count + 3) ** 2 / _CAVITY_WORK, 1)
    for turn in range(_CAVITY_ROUNDS):
        if turn >= _FROZEN_ROUNDS * abs(homophily):
            back = sent.take(graph.opposite, axis=0)
            weights = trust / np.einsum("ak,ak->a", sent, back @ rates)
            pairs = rates * ((sent.T * weights) @ back)
            rates = _shrunk(torch.from_numpy(pairs), torch.from_numpy(volumes)).numpy()
        if not turn:
            heard = 1 + trust[:, None] * (sent[graph.opposite] @ rates - 1)
        arrays = trust, sizes, known, rates, heard, beliefs, sent, np.tile(volumes @ rates, (3, 1))
        before = beliefs.copy()
        for _ in range(_CAVITY_SWEEPS):
            sweep_beliefs(graph.starts, graph.opposite, *arrays)
        volumes = sizes @ beliefs / sizes.sum()
        # Faint beliefs that are still growing move little, so the change is relative to their size.
        moved, held = (np.abs(beliefs - other).sum() for other in (before, volumes))
        if turn > _FROZEN_ROUNDS * abs(homophily) and moved < tolerance * held:
            break
    scores = np.add.reduceat(np.log(heard), graph.starts[:-1]) - np.outer(sizes, volumes @ rates)
    by_node = torch.from_numpy(scores + np.log(known)).logsumexp(1).sum().item()
    by_arc = np.log(np.einsum("ak,ak->a", sent, heard)).sum()
    return by_node - by_arc / 2 + sizes.sum() * (volumes @ rates @ volumes) / 2, scores
