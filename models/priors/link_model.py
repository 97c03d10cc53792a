"""The default link model: a pair's odds of a tie, given all else that was observed."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import pyro
import pyro.distributions as dist
import torch
from torch import Tensor
from torch.nn.functional import silu, softplus

from bgat_pyro.graph import Graph
from bgat_pyro.models.priors.link_terms import Evidence, LinkTerms
from bgat_pyro.models.protocols import Params

UNITS = 16
LEVEL_SCALE, LINEAR_SCALE, UNIT_SCALE = 10.0, 1.4, 0.5
"""The priors' deviations: of the intercept, of each input's own weight, and around the units."""
CEILING = 2.0
"""The prior mean of c. Without a ceiling, each absent pair that resembles the surest edges would
be taken for a missing one."""
PATH_STEPS = 32
"""The points at which a gradient is integrated."""


@dataclass(frozen=True, eq=False, repr=False)
class LinkModel:
    """logit p(tie) = softmin(c, w · [1, z, silu(V [1, z])]), for a pair's whitened `LinkTerms` z.

    The terms come from the observed graph, so the likelihood is a pseudo-likelihood: it scores
    each pair given the others. The site ``weights`` holds w and then the ceiling c.

    Attributes
    ----------
    centre, axes
        z = (terms − centre) · axes.
    typical
        z for the mean pair of nodes.
    hidden
        V. Without it, it is a latent site too.
    """

    evidence: Evidence
    centre: np.ndarray
    axes: np.ndarray
    typical: np.ndarray
    hidden: np.ndarray | None = None

    uses_edges: ClassVar[bool] = True

    def bound(self, graph: Graph) -> Self:
        """Return this model, ready to measure the pairs of `graph`."""
        known = vars(self).get("_terms")
        if known is not None and known.graph.edges is graph.edges:
            return self
        return self.measuring(LinkTerms(graph, self.evidence))

    def measuring(self, terms: LinkTerms) -> Self:
        """Return this model, bound to the graph of `terms`."""
        made = copy.copy(self)
        object.__setattr__(made, "_terms", terms)
        return made

    @property
    def terms(self) -> LinkTerms:
        """The terms of the graph to which this model is bound."""
        return vars(self)["_terms"]

    def model(self, graph: Graph) -> None:
        """Draw w and c, and V unless it is fixed."""
        width = len(self.centre)
        if self.hidden is None:
            pyro.sample("hidden", dist.Normal(torch.zeros(1 + width, UNITS), UNIT_SCALE).to_event())
        scales = [LEVEL_SCALE] + [LINEAR_SCALE] * width + [UNIT_SCALE] * UNITS + [LINEAR_SCALE]
        pyro.sample("weights", dist.Normal(0.0, torch.tensor(scales)).to_event())

    def near(self, share: float) -> Params:
        """Return random small weights, at which about this `share` of the pairs are ties."""
        width = len(self.centre)
        weights = 0.02 * torch.randn(width + UNITS + 2)
        weights[0] = np.log(share)
        return {"weights": weights, "hidden": torch.randn(1 + width, UNITS) / width**0.5}

    def edge_probabilities(self, params: Params, source: Tensor, target: Tensor) -> Tensor:
        """Return the probability of a tie for each pair of row positions."""
        inputs = self.inputs(torch.stack([source, target], 1).numpy(force=True))
        return self.log_odds(params, inputs).sigmoid()

    def inputs(self, pairs: np.ndarray, paths: np.ndarray | None = None) -> Tensor:
        """Return z for each of the (M, 2) `pairs`."""
        return self.whitened(self.terms.table(pairs, paths))

    def whitened(self, table: np.ndarray) -> Tensor:
        """Return z for each row of terms."""
        return torch.from_numpy((table - self.centre) @ self.axes)

    def log_odds(self, params: Params, inputs: Tensor) -> Tensor:
        """Return each pair's log odds. With a row of weights for each draw, a row for each."""
        hidden = params["hidden"] if self.hidden is None else torch.tensor(self.hidden)
        level, linear, outer, ceiling = params["weights"].split([1, inputs.shape[1], UNITS, 1], -1)
        units = silu(torch.addmm(hidden[0], inputs, hidden[1:]))
        odds = level + linear @ inputs.T + outer @ units.T
        return odds - softplus(odds - CEILING - ceiling)

    def contributions(self, params: Params, pairs: np.ndarray) -> dict[str, np.ndarray]:
        """Split the log odds into those of the mean pair, and each term's integrated gradient."""
        typical = torch.tensor(self.typical)
        gaps = self.inputs(pairs) - typical
        steps = (torch.arange(PATH_STEPS) + 0.5) / PATH_STEPS
        path = (typical + steps[:, None, None] * gaps).requires_grad_()
        [slopes] = torch.autograd.grad(self.log_odds(params, path.flatten(0, 1)).sum(), path)
        parts = (slopes.mean(0).numpy() @ self.axes.T) * (gaps.numpy() @ np.linalg.inv(self.axes))
        names = np.array(self.terms.names)
        found = {"any pair": np.full(len(pairs), float(self.log_odds(params, typical[None])))}
        return found | {name: parts[:, names == name].sum(1) for name in names.tolist()}

    def __repr__(self) -> str:
        return "LinkModel()"


def sociality(graph: Graph) -> Callable[[Tensor, Tensor], Tensor]:
    """A plain prior, under which reports are weighed before the link model reads them."""
    usual = np.log((graph.num_edges + 1) / graph.num_nodes**2)
    level = pyro.sample("link_level", dist.Normal(float(usual), 2.0))
    with pyro.plate("nodes", graph.num_nodes):
        pull = pyro.sample("link_sociality", dist.Normal(0.0, 0.7))
    return lambda source, target: torch.sigmoid(level + pull[source] + pull[target])
