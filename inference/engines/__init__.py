"""Ways to approximate the posterior of any Pyro model."""
