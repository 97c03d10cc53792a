"""Families of random graphs, p(G | ζ) · p(ζ), and their likelihoods."""
