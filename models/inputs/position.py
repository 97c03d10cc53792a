"""Where each node stands in the graph, by the adjacency's leading singular directions."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from bgat_pyro.models.inputs.embedding import Principal
from bgat_pyro.models.inputs.graph_sample import GraphSample
from bgat_pyro.models.kernels.products import aggregate
from bgat_pyro.models.kernels.subspace import leading_vectors

_FEWEST, _MOST = 32, 256
# Directions beyond those kept, which speed the convergence of the last ones.
_SPARE = 8
_ROUNDS = 5


@dataclass(frozen=True, eq=False)
class Spectrum:
    """Leading singular `vectors` of the stacked relations, which place the nodes of any graph.

    Singular values ignore sign, so classes that link to each other count like classes that link
    to themselves. With several relations a node has a place in each, and `joint` merges them.
    """

    vectors: Tensor
    values: Tensor
    joint: Principal | None = None

    @classmethod
    def learn(cls, sample: GraphSample, classes: int) -> Spectrum:
        """Find two directions for each class, within limits."""
        count, weights = min(max(_FEWEST, 2 * classes), _MOST), _regularised(sample)
        back = weights[sample.adjacency.opposite]

        def there_and_back(basis: Tensor) -> Tensor:
            heard = aggregate(sample.adjacency, back, sample.sums(weights, basis))
            return heard[:, 0] if heard.shape[1] == 1 else heard.sum(1)

        start = torch.randn(sample.size, min(count + _SPARE, sample.size))
        vectors, energy = leading_vectors(
            lambda basis: there_and_back(there_and_back(basis)), start, _ROUNDS
        )
        spectrum = cls(vectors[:, :count].contiguous(), energy[:count] ** 0.25)
        if weights.shape[1] == 1:
            return spectrum
        return cls(spectrum.vectors, spectrum.values, Principal.learn(spectrum._blocks(sample)))

    @property
    def variances(self) -> Tensor:
        """How much each coordinate should count, falling as principal variances do."""
        if self.joint is not None:
            return self.joint.variances
        return (self.values / self.values[0].clamp_min(1e-12)) ** 4 + 1e-9

    def place(self, sample: GraphSample) -> Tensor:
        """Return whitened coordinates, from each node's neighbours in `sample`."""
        if self.joint is not None:
            return self.joint(self._blocks(sample))
        heard = sample.sums(_regularised(sample), sample.carried(self.vectors))[:, 0]
        return heard.mul_(len(self.vectors) ** 0.5 / self.values.clamp_min(1e-3))

    def _blocks(self, sample: GraphSample) -> list[Tensor]:
        heard = sample.sums(_regularised(sample), sample.carried(self.vectors))
        return list((heard * self.values).unbind(1))


def _regularised(sample: GraphSample) -> Tensor:
    """Normalise by degree plus mean degree, which keeps fringes from taking the leading vectors."""
    graph, weights = sample.adjacency, sample.relations
    sent, heard = (
        (degrees + degrees.mean(0).clamp_min(1)).rsqrt().numpy()
        for degrees in (sample.degrees, sample.totals(weights[graph.opposite]))
    )
    scale = np.repeat(sent, np.diff(graph.starts), axis=0) * heard[graph.columns]
    return weights * torch.from_numpy(scale)
