"""How fits in formats 1 and 2 draw their graphs. They hold no reconstruction."""

from dataclasses import dataclass

import numpy as np

from bgat_pyro.graph import Graph
from bgat_pyro.models.inputs.undirected import pair_of_edge
from bgat_pyro.models.priors.redraw import pair_probabilities
from bgat_pyro.models.protocols import Params, Prior


@dataclass(frozen=True, eq=False)
class PairEvidence:
    """The `edges` with their likelihood `ratios`, and absent `candidates` with their `odds`."""

    edges: np.ndarray
    ratios: np.ndarray
    candidates: np.ndarray
    odds: np.ndarray
    random_pairs: np.ndarray


@dataclass(frozen=True, eq=False)
class Conditioned:
    """Keep each observed edge with its posterior probability, and add plausible missing ones.

    An edge's odds of being typical multiply its evidence, its ends' spurious rates and how much
    likelier ζ finds it than a random pair. An untypical edge is false with probability `noisy`,
    and otherwise merely unusual. Each graph takes its own draw of the `rates`.
    """

    prior: Prior
    evidence: PairEvidence
    rates: np.ndarray
    missing: float
    noisy: float
    tempering: float
    highest_odds: float

    judges_edges = True

    def __call__(self, params: Params, graph: Graph, generator: np.random.Generator) -> np.ndarray:
        ratios, absent = self._given(params, graph)
        real = self._real(self.rates[generator.integers(len(self.rates))], ratios)
        kept = generator.random(len(real), np.float32) < real
        added = self.evidence.candidates[generator.random(len(absent), np.float32) < absent]
        if graph.directed:
            added = np.vstack([added, added[:, ::-1]])
        pairs = pair_of_edge(graph, self.evidence.edges)
        return np.vstack([graph.edges.compress(kept[pairs], axis=0), added])

    def _real(self, rates: np.ndarray, ratios: np.ndarray) -> np.ndarray:
        edges = self.evidence.edges
        clean = (1 - rates[edges[:, 0]]) * (1 - rates[edges[:, 1]])
        typical = clean * ratios / (clean * ratios + 1 - clean)
        return typical + (1 - self.noisy) * (1 - typical)

    def _given(self, params: Params, graph: Graph) -> tuple[np.ndarray, np.ndarray]:
        """Return the edges' ratios and the candidates' probabilities."""
        evidence = self.evidence
        edges, candidates, random = (
            self._either_way(params, pairs, graph) + 1e-12
            for pairs in (evidence.edges, evidence.candidates, evidence.random_pairs)
        )
        usual = random.mean() if len(random) else 1.0
        ratios = (evidence.ratios * (edges / usual) ** self.tempering).astype(np.float32)
        return ratios, self._absent(candidates, graph).astype(np.float32)

    def _absent(self, chances: np.ndarray, graph: Graph) -> np.ndarray:
        """Return each candidate's probability of being a missing edge, from its `chances` by ζ."""
        evidence = self.evidence
        # The candidates' odds already count their likeness, so ζ only shifts weight among them.
        typical = np.average(chances, weights=evidence.odds + 1e-30) if len(chances) else 1.0
        odds = evidence.odds * (chances / typical) ** self.tempering
        odds = odds / (1 + odds / self.highest_odds)
        unseen = self.missing / (1 - self.missing)
        absent = unseen * odds / (1 + unseen * odds)
        absent *= min(1, unseen * len(evidence.edges) / max(absent.sum(), 1e-30))
        if len(graph.unobserved):
            # Nobody looked at these pairs, so their absence says nothing.
            place = [graph.num_nodes, 1]
            masked = np.isin(evidence.candidates @ place, np.sort(graph.unobserved) @ place)
            absent[masked] = (odds / (1 + odds))[masked]
        return absent

    def _either_way(self, params: Params, pairs: np.ndarray, graph: Graph) -> np.ndarray:
        chance = pair_probabilities(self.prior, params, pairs)
        if graph.directed:
            chance += pair_probabilities(self.prior, params, pairs[:, ::-1])
        return chance
