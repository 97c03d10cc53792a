"""One Markov chain on a block model's posterior, with any labels and attributes, in O(N·K² + E·K).

A sweep draws the latent `terms` that stand for all non-edges, then moves every node, small
clusters of them, the block rates and the hyperparameters. With ``"auto"`` it also tries to merge or
split communities, and works only on those that hold any weight.
"""

import math
from typing import Any

import numpy as np
import torch

from bgat_pyro.inference.engines.gibbs import hyper_moves
from bgat_pyro.inference.engines.gibbs.blocks import FLOOR, RATE_LIMITS, Blocks
from bgat_pyro.inference.engines.gibbs.cluster_moves import clusterings, move_clusters
from bgat_pyro.inference.engines.gibbs.merge_split import Regrouping
from bgat_pyro.inference.engines.gibbs.node_moves import Labels, move_nodes
from bgat_pyro.inference.engines.gibbs.rate_moves import (
    Entries,
    draw_counts,
    free_entries,
    move_rates,
)
from bgat_pyro.inference.engines.gibbs.rescaling import rescale
from bgat_pyro.inference.engines.gibbs.terms import Augmentation, Terms
from bgat_pyro.models.observations.edge_attributes import ObservedAttributes, attribute_matrices
from bgat_pyro.models.observations.labels import ObservedLabels
from bgat_pyro.models.priors.communities import as_matrix
from bgat_pyro.models.priors.distributions import LOG_FLOOR, shapes_about
from bgat_pyro.models.protocols import Params

DISPLACED = 0.2
"""This share of the nodes begins with another node's memberships, so that chains differ."""

CLUSTERED_NODES = 150
"""A graph with no more nodes has few clusters that are not communities, and moves none."""

RESCALING_PERIOD = 2
"""Sweeps between joint moves of α and the memberships, each of which costs about half of one."""

REGROUPING_PERIOD = 10
"""Sweeps between attempts to merge or split, each of which costs about two."""


class BlockChain:
    """The chain of the MMSBM. `scalars` holds the present value of each scalar site."""

    odds = False

    def __init__(self, model: Any, start: Params, generator: np.random.Generator) -> None:
        self.prior, self.graph, self.generator = model.prior, model.graph, generator
        observed = {type(each): each for each in model.observations}
        attributes = observed.get(ObservedAttributes)
        self.augmentation, self.sweeps = Augmentation(self.graph, attributes), 0
        self.scalars = {name: value.item() for name, value in start.items() if value.ndim == 0}
        nodes, size = start["memberships"].shape
        self.labels = Labels.of(observed.get(ObservedLabels), nodes, size)
        self.level_means = self.prior.level_means(self.graph)
        self.free = self._free_entries(size)
        self.log_masses = start.get("community_weights", torch.ones(size)).double().log().numpy()
        self.log_masses[self.log_masses < LOG_FLOOR + 1] = 2 * LOG_FLOOR  # Stored at the floor.
        self.memberships = self._first_memberships(
            start["memberships"].double().contiguous().numpy()
        )
        self.weights, self.mean_weight = np.ones((nodes, 2)), math.sqrt(self.prior.ceiling)
        self.own, self.shares = self._first_rates(start, size), np.empty((0, size, size))
        if attributes is not None:
            self.shares = (
                attribute_matrices(start["attribute_shares"], size).double().numpy().copy()
            )
        self.clusterings = clusterings(self.graph, generator) if nodes > CLUSTERED_NODES else []
        self.informed = None
        if self.prior.beliefs is not None:
            self.informed = self.prior.informed_concentration.astype(np.float64)

    def displace(self) -> None:
        """Give some nodes the memberships of others."""
        rows = np.flatnonzero(self.generator.random(len(self.memberships)) < DISPLACED)
        self.memberships[rows] = self.generator.choice(self.memberships, len(rows))

    def sweep(self) -> None:
        """Update every site once."""
        active = self._active()
        blocks, labels = self._blocks(active), self._labels(active)
        terms = self._draw_terms(blocks)
        weight_prior = math.log(self.mean_weight) - self._spread() ** 2 / 2, self._spread()
        move_nodes(blocks, terms, self._alpha(active), labels, weight_prior, self.generator)
        if self.clusterings:
            clusters = self.clusterings[self.sweeps % len(self.clusterings)]
            move_clusters(blocks, terms, self._alpha(active), labels, clusters, self.generator)
        self._move_rates(blocks, terms)
        if self.prior.learns_concentration and self.sweeps % RESCALING_PERIOD == 0:
            alpha = self.scalars["concentration"]
            bounds = self.prior.concentration_bounds(self.graph)
            given = alpha, bounds, np.exp(self.log_masses[active]), self.generator
            self.scalars["concentration"] = rescale(blocks, terms, labels, *given)
        self._keep(blocks, active)
        self._move_hyperparameters(blocks, active)
        self.sweeps += 1
        if self.prior.automatic and self.sweeps % REGROUPING_PERIOD == 0:
            self._merge_or_split(terms)

    def values(self) -> dict[str, np.ndarray]:
        """Return the value of each site."""
        values = {"memberships": np.maximum(self.memberships, FLOOR), **self.scalars}
        full = self.graph.directed and not self.prior.assortative
        values["block_rates"] = self.own if full else self.own[self.free]
        if self.prior.automatic:
            values["community_weights"] = np.maximum(np.exp(self.log_masses), FLOOR)
        if len(self.shares):
            shares = self.shares.transpose(1, 2, 0)
            upper = np.triu_indices(len(shares))
            values["attribute_shares"] = shares if self.graph.directed else shares[upper]
        return {name: np.array(value, np.float32) for name, value in values.items()}

    def _draw_terms(self, blocks: Blocks) -> Terms:
        return self.augmentation.draw(blocks, self.generator)

    def _spread(self) -> float:
        """Return the standard deviation of log θ."""
        return 0.0

    def _move_rates(self, blocks: Blocks, terms: Terms) -> None:
        counts = draw_counts(blocks, terms, self.generator)
        entries = self._free_entries(len(blocks.own))
        background = None
        if self.prior.has_background:
            background = shapes_about(self.level_means["between_rate"])
        shapes = self._shapes(entries)
        move_rates(blocks, terms, counts.sum(0), entries, shapes, background, self.generator)
        if len(blocks.shares):
            blocks.shares = self._draw_shares(counts[1:])

    def _move_hyperparameters(self, blocks: Blocks, active: np.ndarray) -> None:
        """Move them given the active communities, whose rates then inform those of the others."""
        prior, scalars, generator = self.prior, self.scalars, self.generator
        if prior.learns_within:
            rows, columns = self._free_entries(len(active))
            for name in ("within_rate", "between_rate")[: 1 if prior.assortative else 2]:
                rates = blocks.own[rows, columns][(rows == columns) == (name == "within_rate")]
                mean = self.level_means[name]
                scalars[name] = hyper_moves.move_level(scalars[name], mean, rates, generator)
        if len(active) < len(self.own):
            self._redraw_idle(active)
        if prior.learns_concentration or prior.automatic:
            self._move_membership_prior(hyper_moves.membership_totals(self.memberships))

    def _move_membership_prior(self, totals: np.ndarray) -> None:
        prior, given = self.prior, (totals, self.graph.num_nodes, self.generator)
        alpha = float(prior.concentration or self.scalars["concentration"])
        if prior.automatic:
            mass = float(prior.community_mass)
            hyper_moves.move_community_weights(self.log_masses, mass, alpha, *given)
        if prior.learns_concentration:
            bounds, weights = prior.concentration_bounds(self.graph), np.exp(self.log_masses)
            alpha = hyper_moves.move_concentration(alpha, bounds, weights, *given)
            self.scalars["concentration"] = alpha

    def _redraw_idle(self, active: np.ndarray) -> None:
        """Draw from their priors the rates and shares of blocks that no pair of nodes can use."""
        idle = np.ones(self.own.shape, bool)
        idle[active[:, None], active] = False
        rows, columns = (axis[idle[self.free]] for axis in self.free)
        rates = np.clip(self.generator.beta(*self._shapes((rows, columns))), *RATE_LIMITS)
        self.own[rows, columns] = rates
        if not self.graph.directed:
            self.own[columns, rows] = rates
        if len(self.shares):
            self.shares[:, idle] = self._draw_shares(np.zeros(self.shares.shape))[:, idle]

    def _merge_or_split(self, terms: Terms) -> None:
        generator, size, active = self.generator, len(self.own), self._active()
        splitting = generator.random() < 0.5
        if len(active) == (size if splitting else 1):
            return
        if splitting:
            active = np.append(active, generator.choice(np.setdiff1d(np.arange(size), active)))
            pair = [int(generator.integers(len(active) - 1)), len(active) - 1]
        else:
            pair = generator.choice(len(active), 2, replace=False).tolist()
        rows, columns = self._free_entries(len(active))
        changed = np.isin(rows, pair) | np.isin(columns, pair)
        entries = rows[changed], columns[changed]
        move = Regrouping(
            self._blocks(active),
            terms,
            self._labels(active),
            pair,
            self.log_masses[active[pair]],
            entries,
            self._shapes(entries),
            alpha=self.prior.concentration or self.scalars["concentration"],
            shape=self.prior.community_mass / size,
            generator=generator,
        )
        if moved := move.attempt(splitting, math.log((size - len(active) + 1) / len(active))):
            self._keep(moved[0], active)
            self.log_masses[active[pair]] = moved[1]

    def _active(self) -> np.ndarray:
        return np.flatnonzero(self.log_masses > LOG_FLOOR)

    def _blocks(self, active: np.ndarray) -> Blocks:
        background = self.scalars["between_rate"] if self.prior.has_background else 0.0
        rows, own, shares = self.memberships, self.own, self.shares
        if self.prior.automatic:
            rows = rows.take(active, 1)
            own, shares = (array.take(active, -1).take(active, -2) for array in (own, shares))
        return Blocks(rows, self.weights, own, background, shares, self.odds, self.graph.directed)

    def _keep(self, blocks: Blocks, active: np.ndarray) -> None:
        if self.prior.automatic:
            self.memberships[:, active] = blocks.memberships
            self.own[active[:, None], active] = blocks.own
            self.shares[:, active[:, None], active] = blocks.shares
        else:
            self.memberships, self.own, self.shares = blocks.memberships, blocks.own, blocks.shares
        if self.prior.has_background:
            self.scalars["between_rate"] = blocks.background

    def _labels(self, active: np.ndarray) -> Labels:
        return Labels(*self.labels[:2], self.labels.naming.take(active, 1))

    def _alpha(self, active: np.ndarray) -> np.ndarray:
        if self.informed is not None:
            return self.informed
        alpha = self.prior.concentration or self.scalars["concentration"]
        return alpha * np.exp(self.log_masses[None, active])

    def _free_entries(self, size: int) -> Entries:
        return free_entries(size, self.prior.assortative, self.graph.directed)

    def _shapes(self, entries: Entries) -> np.ndarray:
        """Return the (2, M) parameters of these entries' Betas."""
        if self.prior.learns_within:
            kinds = [shapes_about(self.scalars[name]) for name in ("within_rate", "between_rate")]
        else:
            kinds = self.prior.fixed_shapes(self.graph)
        return np.array(kinds, np.float64).T.take(entries[0] != entries[1], 1)

    def _draw_shares(self, counts: np.ndarray) -> np.ndarray:
        weights = np.maximum(self.generator.standard_gamma(1 + counts), FLOOR)
        if not self.graph.directed:
            weights = np.triu(weights) + np.triu(weights, 1).swapaxes(1, 2)
        return weights / weights.sum(0)

    def _first_memberships(self, start: np.ndarray) -> np.ndarray:
        rows = start * (self.log_masses > LOG_FLOOR) * (start > 2 * FLOOR)
        return rows / rows.sum(1, keepdims=True)

    def _first_rates(self, start: Params, size: int) -> np.ndarray:
        rates = start["block_rates"].double().clamp(*RATE_LIMITS)
        if not self.prior.assortative:
            return as_matrix(rates, size).numpy().copy()
        between = 0 if self.prior.has_background else self.prior.fixed_between(self.graph.num_nodes)
        return np.where(np.eye(size, dtype=bool), rates.numpy(), between)


class WeightedChain(BlockChain):
    """The chain of the degree-corrected model."""

    odds = True

    def __init__(self, model: Any, start: Params, generator: np.random.Generator) -> None:
        super().__init__(model, start, generator)
        self.weights *= self.mean_weight * np.exp(start["log_weights"].numpy()).reshape(
            len(self.weights), -1
        )

    def sweep(self) -> None:
        """Update every site once."""
        super().sweep()
        if self.prior.degree_spread is None:
            given = self.prior.spread_range, self._log_weights(), self.generator
            self.scalars["degree_spread"] = hyper_moves.move_spread(self._spread(), *given)

    def values(self) -> dict[str, np.ndarray]:
        """Return the value of each site."""
        return super().values() | {"log_weights": self._log_weights().astype(np.float32)}

    def _spread(self) -> float:
        return float(self.prior.degree_spread or self.scalars["degree_spread"])

    def _log_weights(self) -> np.ndarray:
        weights = self.weights if self.graph.directed else self.weights[:, 0]
        return np.log(weights / self.mean_weight)


class ClosureChain(WeightedChain):
    """The chain of the model with triadic closure. Which edges closed a triangle is latent."""

    def __init__(self, model: Any, start: Params, generator: np.random.Generator) -> None:
        super().__init__(model, start, generator)
        self.offers = self.prior.offers(self.graph)

    def _draw_terms(self, blocks: Blocks) -> Terms:
        odds, (to_edges, declined) = self.augmentation.odds(blocks), self.offers
        offered = to_edges > 0
        offers, their_odds = to_edges[offered], odds[offered]
        cost = declined + 1 / self.prior.typical_introductions

        def log_density(rate: float) -> float:
            return (
                math.log(rate) - cost * rate + np.log(their_odds - np.expm1(-rate * offers)).sum()
            )

        rate = self.scalars["introductions"]
        rate = hyper_moves.move_positive(
            log_density, rate, (FLOOR, 1 / FLOOR), len(offers), self.generator
        )
        self.scalars["introductions"], closing = rate, -np.expm1(-rate * to_edges)
        closed = self.generator.random(len(odds)) * (odds + closing) < closing
        return self.augmentation.draw(blocks, self.generator, closed)
