"""Priors as a user would write them, and a planted graph, for the tests of the prior side."""

import numpy as np
import pyro
import pyro.distributions as dist
import torch

import bgat_pyro as bp


class Popularity:
    """The prior of notebook 4: popular nodes link more."""

    def model(self, graph):
        level = pyro.sample("level", dist.Normal(-1.0, 1.0))
        with pyro.plate("nodes", graph.num_nodes):
            pyro.sample("popularity", dist.Normal(level, 1.0))

    def edge_probabilities(self, params, source, target):
        return torch.sigmoid(params["popularity"][source] + params["popularity"][target])


class Coin:
    """Every pair is an edge with one Beta(2, 3) probability, so the posterior is a Beta too."""

    def model(self, graph):
        pyro.sample("rate", dist.Beta(2.0, 3.0))

    def edge_probabilities(self, params, source, target):
        return params["rate"].expand(len(source))


class Overlap:
    """Communities, with no word on how to relabel them."""

    def model(self, graph):
        pyro.sample("mix", dist.Dirichlet(torch.full((graph.num_nodes, 2), 0.2)).to_event(1))
        pyro.sample("strength", dist.Beta(torch.ones(2), 1.0).to_event(1))

    def edge_probabilities(self, params, source, target):
        return (params["mix"][source] * params["mix"][target]) @ params["strength"]

    def memberships(self, params):
        return params["mix"]


def planted(nodes, rates, seed=0, directed=False):
    """Draw a block model's graph pair by pair. Node i is in block i mod K."""
    blocks = np.arange(nodes) % len(rates)
    links = np.random.default_rng(seed).random((nodes, nodes)) < np.array(rates)[blocks][:, blocks]
    edges = np.argwhere(links if directed else np.triu(links))
    return bp.Graph(edges, labels=blocks, directed=directed)
