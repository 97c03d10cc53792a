"""The whole generative model, stated once. Every engine fits it, and `pyro_model` returns it.

::

    ζ        ~ prior                    communities, positions, effects of covariates
    G        ~ p(G | ζ)                 the true network
    reports  ~ p(reports | G, rates)    the measurement; without one, G is what was observed
    Y, X     ~ p(Y, X | ζ)              observations: labels, edge attributes, features
"""

from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyro
import pyro.distributions as dist
import torch
from torch import Tensor

from bgat_pyro.graph import Graph
from bgat_pyro.models.priors.abilities import has_independent_edges, implied_observations
from bgat_pyro.models.priors.likelihood import EXACT_NODES, ObservedPairs, pair_terms
from bgat_pyro.models.priors.pairs import among
from bgat_pyro.models.priors.redraw import redraw_edges
from bgat_pyro.models.priors.sites import per_draw, run_model
from bgat_pyro.models.protocols import Measurement, Observation, Params
from bgat_pyro.models.settings import label


@dataclass(frozen=True, eq=False)
class JointModel:
    """A Pyro model of the pairs that were `observed`. Each part is already `bound` to their graph.

    With `by_pair`, the site ``edges`` or ``reports`` has a term for each of `pairs`. Without, it
    is one factor that holds their sum, which a fast path or a sample of pairs may compute.
    """

    prior: Any
    observed: ObservedPairs
    measurement: Measurement | None = None
    observations: tuple[Observation, ...] = ()
    by_pair: bool = False

    def __call__(self, observed: bool | Graph = True) -> Tensor | None:
        """Run the model. With ``observed=False``, draw ζ and the true network G, and return G."""
        device = self.observed.device
        # The device context slows every operation, so the CPU goes without it.
        with nullcontext() if device == "cpu" else torch.device(device):
            params = self.latent()
            if observed is False:
                return self._draw_network(params)
            self._observe_network(params)
            for observation in self.observations:
                observation.observe(self.prior, params, self.graph)
        return None

    def latent(self, given: Params | None = None) -> Params:
        """Draw ζ and the measurement's rates, except for the sites that are `given`."""
        params = run_model(self.prior, self.graph, given)
        if self.measurement is not None:
            params |= run_model(self.measurement, self.graph, given)
        return params

    def _observe_network(self, params: Params) -> None:
        """Observe G itself, or else the reports with G summed out."""
        name = "edges" if self.measurement is None else "reports"
        total = partial(self.observed.log_likelihood, self.prior, measurement=self.measurement)
        if not self.by_pair:
            pyro.factor(name, per_draw(total, params, self.latent))
        elif not has_independent_edges(self.prior):
            density, linked = (
                per_draw(total, params, self.latent),
                self.observed.every_pair[2].float(),
            )
            pyro.sample(name, dist.Delta(linked.expand(*density.shape, -1), density, 1), obs=linked)
        elif self.measurement is None:
            self._edges(params, self.observed.every_pair[2].float())
        else:
            terms = pair_terms(self.prior.edge_probabilities, self.measurement)
            each = per_draw(lambda p: terms(p, *self.observed.every_pair), params, self.latent)
            with pyro.plate("pairs", each.shape[-1]):
                pyro.factor(name, each)

    def _edges(self, params: Params, linked: Tensor | None) -> Tensor:
        ends = self.observed.every_pair[:2]
        chance = per_draw(lambda p: self.prior.edge_probabilities(p, *ends), params, self.latent)
        with pyro.plate("pairs", chance.shape[-1]):
            return pyro.sample("edges", dist.Bernoulli(chance.clamp(max=1)), obs=linked)

    def _draw_network(self, params: Params) -> Tensor:
        if not self.by_pair:
            raise ValueError(
                f"drawing every pair is limited to {EXACT_NODES:,} nodes; the graph has "
                f"{self.graph.num_nodes:,}. simulate_graph and sample_graphs draw larger graphs"
            )
        if has_independent_edges(self.prior):
            return self._edges(params, None)

        def whole(draw: Params) -> Tensor:
            generator = np.random.default_rng(int(torch.randint(2**62, ())))
            edges = redraw_edges(self.prior, draw, self.graph, generator)
            return torch.as_tensor(among(self.pairs, edges, self.graph.num_nodes)).float()

        return pyro.deterministic("edges", per_draw(whole, params, self.latent), event_dim=0)

    def __post_init__(self) -> None:
        if self.measurement is not None and not has_independent_edges(self.prior):
            raise ValueError(
                f"the edges of {label(self.prior)} depend on each other, so a true tie cannot be "
                f"summed out under {label(self.measurement)}: choose a prior with independent pairs"
            )
        implied = implied_observations(self.prior, self.graph)
        object.__setattr__(self, "observations", (*self.observations, *implied))

    @property
    def graph(self) -> Graph:
        """The graph as the prior sees it."""
        return self.observed.graph

    @property
    def pairs(self) -> np.ndarray:
        """The (M, 2) row positions of the plate ``pairs``."""
        return torch.stack(self.observed.every_pair[:2], 1).numpy(force=True)
